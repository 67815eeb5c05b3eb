//! A live copy of the cluster's nodes, pools and configs, for the controller and for `nodes`.

pub mod api;
mod feed;
pub mod lease;
mod store;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt as _;
use futures::stream::{LocalBoxStream, SelectAll};
use kube::Client;
use tokio::sync::watch;
use tokio::time::timeout;

use self::feed::Update;
use self::store::{Put, Store};
use super::error::ApiError;
use super::kind::Kind;
use crate::contract::object::{Object, View};
use crate::render::inputs::{Inputs, KubeletConfig, MachineConfig};
use crate::rollout::node::Node;
use crate::rollout::pool::Pool;
use crate::rollout::verdict::Cluster;

pub struct Fleet {
    pub nodes: Store<Node>,
    pub pools: Store<Pool>,
    pub machine_configs: Store<MachineConfig>,
    pub kubelet_configs: Store<KubeletConfig>,
    singles: BTreeMap<Kind, Store<Object>>,
    states: BTreeMap<Kind, State>,
    feeds: SelectAll<LocalBoxStream<'static, (Kind, Update)>>,
    retry: watch::Sender<()>,
}

/// Only a `Live` collection is complete. A `Failed` one is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Loading,
    Live,
    Failed(ApiError),
}

pub enum Change {
    /// Nothing that we keep, as with a node's heartbeat.
    None,
    /// A node that was known, and what it was before.
    Node(Rc<str>, Box<Node>),
    Other,
}

impl Fleet {
    pub fn watch(client: &Client, kinds: &[Kind]) -> Self {
        let retry = watch::Sender::new(());
        Self {
            nodes: Store::default(),
            pools: Store::default(),
            machine_configs: Store::default(),
            kubelet_configs: Store::default(),
            singles: BTreeMap::new(),
            states: kinds.iter().map(|kind| (*kind, State::Loading)).collect(),
            feeds: kinds.iter().map(|kind| feed::follow(client.clone(), *kind, retry.subscribe())).collect(),
            retry,
        }
    }

    /// Waits for the next event and takes it in. Safe to cancel.
    pub async fn next(&mut self) -> Change {
        let Some((kind, update)) = self.feeds.next().await else { return std::future::pending().await };
        if matches!(kind, Kind::Definition(_)) {
            // The CRD that a feed has been missing may be there now.
            self.retry.send_replace(());
        }
        let state = match update {
            Update::Put(object) if self.is_live(kind) => return self.put(kind, object),
            Update::Put(object) => {
                self.put(kind, object);
                return Change::None;
            }
            Update::Gone(object) => {
                self.collection(kind).remove(&object);
                return Change::Other;
            }
            Update::Listed => State::Live,
            Update::Reset => State::Loading,
            Update::Failed(failure) => State::Failed(failure),
        };
        if state != State::Live {
            self.collection(kind).clear();
        }
        if self.states.insert(kind, state.clone()) == Some(state) { Change::None } else { Change::Other }
    }

    /// An event that has already arrived, if there is one.
    pub async fn backlog(&mut self) -> Option<Change> {
        // Connections are tasks of their own, and need a turn to hand over what they have read.
        timeout(Duration::from_millis(1), self.next()).await.ok()
    }

    /// Also for the answer to a write.
    pub fn put(&mut self, kind: Kind, object: Object) -> Change {
        if kind != Kind::Nodes {
            return if self.collection(kind).put(object) { Change::Other } else { Change::None };
        }
        match self.nodes.put(object) {
            Put::Outdated => Change::None,
            Put::Added => Change::Other,
            Put::Replaced(old) if self.nodes.get(&old.name) == Some(&old) => Change::None,
            Put::Replaced(old) => Change::Node(old.name.clone(), Box::new(old)),
        }
    }

    fn collection(&mut self, kind: Kind) -> &mut dyn Collection {
        match kind {
            Kind::Nodes => &mut self.nodes,
            Kind::Pools => &mut self.pools,
            Kind::MachineConfigs => &mut self.machine_configs,
            Kind::KubeletConfigs => &mut self.kubelet_configs,
            _ => self.singles.entry(kind).or_default(),
        }
    }

    /// The object of a kind of which only one is watched.
    pub fn single(&self, kind: Kind) -> Option<&Object> {
        self.singles.get(&kind)?.iter().next()
    }

    pub fn state(&self, kind: Kind) -> &State {
        self.states.get(&kind).unwrap_or(&State::Loading)
    }

    pub fn is_live(&self, kind: Kind) -> bool {
        *self.state(kind) == State::Live
    }

    /// It is known in full: live, or empty for lack of its CRD.
    pub fn is_known(&self, kind: Kind) -> bool {
        self.is_live(kind) || matches!(self.state(kind), State::Failed(failure) if failure.is_absent())
    }

    /// Without those that are being deleted.
    pub fn active_pools(&self) -> Vec<&Pool> {
        self.pools.iter().filter(|pool| !pool.meta.is_deleting()).collect()
    }

    pub fn snapshot(&self) -> Cluster<'_> {
        Cluster {
            nodes: self.nodes.iter().collect(),
            pools: self.active_pools(),
            machine_configs: self.machine_configs.iter().collect(),
            kubelet_configs: self.kubelet_configs.iter().collect(),
        }
    }

    pub fn inputs(&self, pool: &Pool) -> Inputs<'_> {
        Inputs::select(&pool.meta, &pool.spec, self.machine_configs.iter(), self.kubelet_configs.iter())
    }
}

/// A store of any kind.
trait Collection {
    /// Whether it was news.
    fn put(&mut self, object: Object) -> bool;
    fn remove(&mut self, object: &Object);
    fn clear(&mut self);
}

impl<T: View> Collection for Store<T> {
    fn put(&mut self, object: Object) -> bool {
        !matches!(Store::put(self, object), Put::Outdated)
    }

    fn remove(&mut self, object: &Object) {
        Store::remove(self, object);
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}
