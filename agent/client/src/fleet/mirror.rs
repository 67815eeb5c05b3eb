//! What is known of the cluster, and how completely. No I/O.

use std::collections::BTreeMap;

use agent_api::builtin::{Deployment, ForeignLease, UnscheduledPod};
use agent_api::crd::cluster_operator::ClusterOperator;
use agent_api::object::{Meta, Object};
use agent_rollout::cluster::Cluster;
use agent_rollout::node::Node;
use agent_rollout::overrides::NodeOverride;
use agent_rollout::policy::{Policy, RolloutPolicy};
use agent_rollout::pool::Pool;
use agent_rollout::pool_rollout::PoolRollout;
use agent_rollout::render::inputs::{Inputs, KubeletConfig, MachineConfig};
use jiff::Timestamp;

use super::store::{AnyStore, Put, Store};
use crate::clock;
use crate::collection::Collection;
use crate::error::ApiError;

/// The latest known state of every watched object.
#[derive(Default)]
pub struct Mirror {
    pub nodes: Store<Node>,
    pub pools: Store<Pool>,
    pub machine_configs: Store<MachineConfig>,
    pub kubelet_configs: Store<KubeletConfig>,
    pub policies: Store<RolloutPolicy>,
    pub rollouts: Store<PoolRollout>,
    pub overrides: Store<NodeOverride>,
    pub unscheduled_pods: Store<UnscheduledPod>,
    pub openshift_deployment: Store<Deployment>,
    pub openshift_lease: Store<ForeignLease>,
    pub cluster_operator: Store<ClusterOperator>,
    pub configz_role: Store<Object>,
    /// For a reader that need not be allowed to list RolloutPolicies: a pool whose record shows no policy then has
    /// none. The controller writes that record, so it must see for itself.
    pub policies_are_optional: bool,
    /// By the kind that each defines.
    definitions: BTreeMap<&'static str, Store<Meta>>,
    states: BTreeMap<Collection, State>,
}

/// Only a `Live` collection is complete. One that leaves that state is emptied, so that nobody acts on a gap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Loading,
    Live,
    Failed(ApiError),
}

/// What a watch event or a write has changed in the [`Mirror`].
pub enum Change {
    /// Nothing that we keep, as with a node's heartbeat.
    None,
    /// A node that was known, as it was before.
    Node(Box<Node>),
    /// The name of one that was not.
    NewNode(String),
    /// Among the unscheduled pods, which matters only after a drain.
    Pods,
    Other,
}

impl Change {
    fn to(collection: Collection) -> Self {
        if collection == Collection::UnscheduledPods { Self::Pods } else { Self::Other }
    }
}

impl Mirror {
    /// Also for the answer to a write.
    pub fn put(&mut self, collection: Collection, object: Object) -> Change {
        let change = match collection {
            Collection::Nodes => self.put_node(object),
            _ if self.store(collection).take_in(object) => Change::to(collection),
            _ => Change::None,
        };
        self.attach_to_pools(collection);
        // A list counts as one change, when it is complete.
        if self.is_live(collection) { change } else { Change::None }
    }

    fn put_node(&mut self, object: Object) -> Change {
        let name = object.metadata.name.clone();
        let put = self.nodes.put(object);
        if let Some(node) = self.nodes.get_mut(&name) {
            node.heartbeat.check(clock::now());
        }
        match put {
            Put::Outdated => Change::None,
            Put::Added => Change::NewNode(name),
            Put::Replaced(old) if self.nodes.get(&old.name) == Some(&old) => Change::None,
            Put::Replaced(old) => Change::Node(Box::new(old)),
        }
    }

    pub(super) fn remove(&mut self, collection: Collection, object: &Object) -> Change {
        self.store(collection).remove(object);
        self.attach_to_pools(collection);
        Change::to(collection)
    }

    /// Notes the agents whose heartbeat has stopped. No watch event tells of that.
    pub fn check_heartbeats(&mut self, now: Timestamp) {
        for node in self.nodes.iter_mut() {
            node.heartbeat.check(now);
        }
    }

    /// For an object that we have deleted ourselves.
    pub fn forget(&mut self, collection: Collection, name: &str) {
        self.store(collection).forget(name);
    }

    pub fn set_state(&mut self, collection: Collection, state: State) -> Change {
        if state != State::Live {
            self.store(collection).clear();
        }
        if *self.state(collection) == state {
            return Change::None;
        }
        self.states.insert(collection, state);
        self.attach_to_pools(collection);
        Change::to(collection)
    }

    /// After a change to `changed`, tells each pool its rollout and its policy.
    fn attach_to_pools(&mut self, changed: Collection) {
        if !matches!(changed, Collection::Pools | Collection::RolloutPolicies | Collection::PoolRollouts) {
            return;
        }
        let rollouts = self.state(Collection::PoolRollouts).clone();
        let state = self.state(Collection::RolloutPolicies).clone();
        for pool in self.pools.iter_mut() {
            match &rollouts {
                State::Failed(failure) if !failure.is_absent() => pool.attach_unknown(&format!(
                    "{failure}; use credentials that may list and watch poolrollouts, as kubelet-agent-reader may"
                )),
                State::Loading => pool.attach_unknown("it has yet to be listed"),
                _ => pool.attach(self.rollouts.get(pool.name())),
            }
            let has_one = pool.record.as_ref().is_some_and(|record| record.has_policy);
            pool.policy = match &state {
                State::Live => self.policies.get(pool.name()).map_or(Policy::Absent, RolloutPolicy::to_policy),
                // Without the CRD, no policy can exist.
                State::Failed(failure) if failure.is_absent() => Policy::Absent,
                State::Failed(failure) if failure.is_denied() && self.policies_are_optional && !has_one => {
                    Policy::Absent
                }
                State::Failed(failure) => Policy::Unknown(format!(
                    "its RolloutPolicy cannot be read: {failure}; check the RBAC of `kubelet-agent manifests`"
                )),
                State::Loading => Policy::Unknown("its RolloutPolicy has yet to be read".to_owned()),
            };
        }
    }

    fn store(&mut self, collection: Collection) -> &mut dyn AnyStore {
        match collection {
            Collection::Nodes => &mut self.nodes,
            Collection::Pools => &mut self.pools,
            Collection::MachineConfigs => &mut self.machine_configs,
            Collection::KubeletConfigs => &mut self.kubelet_configs,
            Collection::RolloutPolicies => &mut self.policies,
            Collection::PoolRollouts => &mut self.rollouts,
            Collection::Overrides => &mut self.overrides,
            Collection::UnscheduledPods => &mut self.unscheduled_pods,
            Collection::Definition(kind) => self.definitions.entry(kind).or_default(),
            Collection::OpenShiftDeployment => &mut self.openshift_deployment,
            Collection::OpenShiftLease => &mut self.openshift_lease,
            Collection::ClusterOperator => &mut self.cluster_operator,
            Collection::ConfigzRole => &mut self.configz_role,
        }
    }

    /// The CRD of `kind`.
    pub fn definition(&self, kind: &str) -> Option<&Meta> {
        self.definitions.get(kind)?.only()
    }

    /// Empty without the CRD.
    pub fn definition_uid(&self, kind: &str) -> &str {
        self.definition(kind).map_or("", |crd| &crd.uid)
    }

    pub fn state(&self, collection: Collection) -> &State {
        self.states.get(&collection).unwrap_or(&State::Loading)
    }

    pub fn is_live(&self, collection: Collection) -> bool {
        *self.state(collection) == State::Live
    }

    /// It is known in full: live, or empty for lack of its CRD.
    pub fn is_known(&self, collection: Collection) -> bool {
        self.is_live(collection) || matches!(self.state(collection), State::Failed(failure) if failure.is_absent())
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
        pool.inputs(&self.active_pools(), self.machine_configs.iter(), self.kubelet_configs.iter())
    }
}
