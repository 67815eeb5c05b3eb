//! What the invariants see of the cluster, and the little history that several of them need.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use agent_api::annotations::openshift::DESIRED_CONFIG;
use agent_api::annotations::{CORDONED, CURRENT_CONFIG, OBSERVED_CONFIG, REASON, STATE};
use agent_config::machine_config::extract;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::api::{MACHINE_CONFIGS, NODES, Object, PODS, POOLS, ROLLOUTS};
use crate::events::Event;
use crate::host::Host;
use crate::kubelet::Loaded;
use crate::people::{Action, ClusterEvent, Command, SECOND_POOL};
use crate::world::world;

pub struct Node {
    pub host: Rc<Host>,
    pub object: Object,
}

impl Node {
    pub fn name(&self) -> &str {
        &self.host.name
    }

    /// The pool's part of [`Self::desired_config`].
    pub fn desired(&self) -> &str {
        self.desired_config().split(".override-").next().unwrap()
    }

    pub fn current(&self) -> &str {
        self.current_config().split(".override-").next().unwrap()
    }

    pub fn desired_config(&self) -> &str {
        self.object.annotation(DESIRED_CONFIG)
    }

    pub fn current_config(&self) -> &str {
        self.object.annotation(CURRENT_CONFIG)
    }

    pub fn changes_only_its_override(&self) -> bool {
        self.desired() == self.current() && self.desired_config() != self.current_config()
    }

    /// That of its reason, such as `RolledBack`. Empty when all is well.
    pub fn code(&self) -> &str {
        self.object.annotation(REASON).split(':').next().unwrap_or_default()
    }

    /// What docs/reference.md tells a program to wait for.
    pub fn says_done(&self) -> bool {
        let is_about_desired = self.current_config() == self.desired_config()
            && self.object.annotation(OBSERVED_CONFIG) == self.desired_config();
        self.object.annotation(STATE) == "Done" && !self.desired().is_empty() && is_about_desired
    }

    pub fn is_in_pool(&self) -> bool {
        self.object.label("node-role.kubernetes.io/control-plane").is_none()
    }

    pub fn is_cordoned_by_agent(&self) -> bool {
        !self.object.annotation(CORDONED).is_empty()
    }

    /// `None` while its kubelet is down.
    pub fn running(&self) -> Option<Rc<Loaded>> {
        self.host.serving_kubelet().map(|kubelet| kubelet.loaded.clone())
    }
}

/// One pool. Nodes that are in none count with `worker`.
#[derive(Default)]
pub struct View {
    pub pool_name: &'static str,
    pub nodes: Vec<Node>,
    /// The rendered configs that the pool has had, in order. The last is its present one.
    pub targets: Vec<String>,
    /// The pool's present config is one that it has had before, by someone's wish. Such a rollout has looser rules.
    pub is_going_back: bool,
    /// etcd has been restored since the last edit.
    pub is_restored: bool,
    /// Nodes that came after the first edit, with the first config that each has taken.
    first_configs: BTreeMap<String, String>,
    founders: BTreeSet<String>,
    values: RefCell<BTreeMap<String, Rc<Value>>>,
}

impl View {
    pub(super) fn new(pool_name: &'static str) -> Self {
        Self { pool_name, ..Self::default() }
    }

    pub(super) fn refresh(&mut self) {
        let world = world();
        let with_object = |host: Rc<Host>| Some(Node { object: world.api.get(NODES, &host.name)?, host });
        self.nodes = world.hosts().into_iter().filter_map(with_object).collect();
        self.nodes.retain(|node| node.host.machine.is_in_second_pool == (self.pool_name == SECOND_POOL));
        for node in &self.nodes {
            if self.targets.len() <= 1 {
                self.founders.insert(node.name().to_owned());
            } else if !self.founders.contains(node.name()) && node.current().is_empty() {
                self.first_configs.insert(node.name().to_owned(), node.desired().to_owned());
            }
        }
        let Some(pool) = world.api.get(POOLS, self.pool_name) else { return };
        if let Some(target) = pool["spec"]["configuration"]["name"].as_str().filter(|name| *name != self.target()) {
            self.is_going_back = !self.is_restored && self.targets.iter().any(|earlier| earlier == target);
            self.values(target);
            self.targets.push(target.to_owned());
        }
    }

    pub(super) fn take_in(&mut self, event: &Event) {
        match event {
            Event::Action(Action::Cluster(ClusterEvent::RestoreEtcd)) => self.is_restored = true,
            Event::Action(Action::Operator(Command::Edit(..) | Command::Undo)) => self.is_restored = false,
            _ => {}
        }
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name() == name)
    }

    pub fn members(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_in_pool())
    }

    /// A joining node takes its first config outside the pool's rollout.
    pub fn is_joining(&self, node: &Node) -> bool {
        self.first_configs.get(node.name()).is_some_and(|first| first == node.desired())
    }

    /// It is to run a config that the pool has had before its present one.
    pub fn is_sent_back(&self, node: &Node) -> bool {
        self.is_halted() && node.desired() != self.target() && self.rollout("/status/halt/sentBackTo") == node.desired()
    }

    pub fn pool(&self) -> Object {
        world().api.get(POOLS, self.pool_name).unwrap()
    }

    /// The value at this JSON pointer in its PoolRollout.
    pub fn rollout(&self, pointer: &str) -> Value {
        world().api.get(ROLLOUTS, self.pool_name).and_then(|it| it.pointer(pointer).cloned()).unwrap_or_default()
    }

    pub fn is_halted(&self) -> bool {
        !self.rollout("/status/halt").is_null()
    }

    pub fn is_pinned(&self) -> bool {
        !self.rollout("/spec/pinned").is_null()
    }

    pub fn target(&self) -> &str {
        self.targets.last().map_or("", String::as_str)
    }

    /// The values that a rendered config gives. None, for one that is not known.
    pub fn values(&self, config: &str) -> Rc<Value> {
        if let Some(values) = self.values.borrow().get(config) {
            return values.clone();
        }
        let Some(object) = world().api.get(MACHINE_CONFIGS, config) else { return Rc::new(json!({})) };
        let mut values = extract(&serde_json::from_value(Value::clone(&object)).unwrap()).unwrap().combined_overlays();
        values.retain(|key, _| !["apiVersion", "kind"].contains(&key.as_str()));
        self.values.borrow_mut().entry(config.to_owned()).or_insert(Rc::new(values.into())).clone()
    }

    /// Those of workloads, without any that have ended or are about to.
    pub fn pods(&self) -> Vec<Object> {
        let mut pods = world().api.list(PODS);
        pods.retain(|pod| pod.label("app").is_some() && !pod.has_finished() && !pod.is_terminating());
        pods
    }
}

/// The first field that `config` does not have as `values` gives it.
pub fn first_difference<'a>(values: &'a Value, config: &Value) -> Option<&'a str> {
    let differs = |(field, value): &(&String, &Value)| match value {
        Value::Object(_) => first_difference(value, &config[field]).is_some(),
        _ => config[field] != **value,
    };
    values.as_object()?.iter().find(differs).map(|(field, _)| field.as_str())
}

/// Tells a state that lasts from one that the product has had no time to notice.
#[derive(Default)]
pub struct Since(BTreeMap<String, Instant>);

impl Since {
    /// For how long `holds` has been true of `name` at every call.
    pub fn lasted(&mut self, name: &str, holds: bool) -> Duration {
        if holds {
            self.0.entry(name.to_owned()).or_insert_with(Instant::now).elapsed()
        } else {
            self.0.remove(name);
            Duration::ZERO
        }
    }

    pub fn get(&self, name: &str) -> Duration {
        self.0.get(name).map(Instant::elapsed).unwrap_or_default()
    }
}
