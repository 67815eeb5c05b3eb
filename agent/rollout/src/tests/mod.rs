//! A pool that tests can step through.

mod blame;
mod budget;
mod canaries;
mod checks;
mod halts;
mod joining;
mod orders;
mod policy;
mod probation;
mod probes;
mod properties;
mod stored;

use std::collections::BTreeMap;

use agent_api::annotations::{self, controller, openshift};
use agent_api::condition::Severity;
use agent_api::crd::condition::{self, StatusCondition};
use agent_api::object::view;
use agent_api::reason::{Code, NodeState, Reason};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::checks::CheckRound;
use super::decision::{Decision, PoolFacts, decide};
use super::node::{Node, Progress};
use super::node_action::NodeAction;
use super::outlook::{NodeOutlook, Outlook};
use super::policy::{Policy, RolloutPolicy};
use super::pool::Pool;
use super::pool_rollout::PoolRollout;
use super::probe::{ProbeOutcome, ProbeRequest, Probes};
use super::queue::Queue;
use super::record::{ConfigChange, Record};
use super::*;
use crate::render::rendered::Effect;
use agent_api::builtin::UnscheduledPod;
use agent_api::order::OrderState;

const A: &str = "rendered-worker-a";
const B: &str = "rendered-worker-b";
const C: &str = "rendered-worker-c";

/// One pool, with the controller's part played by `step` and the agents' by the test.
#[derive(Clone)]
struct World {
    pool: Value,
    rollout: Value,
    /// Nodes that it lacks are not assessed.
    outlook: Outlook,
    unscheduled_pods: Vec<Value>,
    checks: Option<CheckRound>,
    nodes: BTreeMap<String, Value>,
    now: Timestamp,
    policy: Policy,
    /// `None` while probes are off.
    findings: Option<Vec<(ProbeRequest, ProbeOutcome)>>,
}

fn node(name: &str, created: Timestamp) -> Value {
    json!({"metadata": {"name": name, "creationTimestamp": created, "labels": {"pool": "x"}}})
}

fn pool(name: &str, label: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"nodeSelector": {"matchExpressions": [{"key": label, "operator": "Exists"}]}}})
}

/// The `state`, `reason` and `conditions` of an agent that has only this to say.
pub(crate) fn status_annotations(state: &str, reason: &str) -> [(&'static str, String); 3] {
    let severity = Severity::from_state(NodeState::parse(state).unwrap());
    let mut conditions = Vec::new();
    if let Some(Reason { code, .. }) = Reason::parse(reason) {
        let blame = match code {
            Code::RolledBack | Code::RollbackFailed | Code::PodsLost | Code::DrainFailed | Code::InvalidConfig => {
                "config"
            }
            Code::WaitingForPod | Code::NotFollowing | Code::ConfigNotFound => "cluster",
            _ if severity == Severity::Failure => "host",
            _ => "nobody",
        };
        conditions.push(json!({"code": code, "severity": severity, "blame": blame}));
    }
    [
        (annotations::STATE, state.to_owned()),
        (annotations::REASON, reason.to_owned()),
        (annotations::CONDITIONS, json!(conditions).to_string()),
    ]
}

impl World {
    /// Nodes n0, n1, … with idle agents.
    fn new(nodes: usize, max_unavailable: Value) -> Self {
        let mut world = Self {
            pool: pool("worker", "pool"),
            rollout: json!({"spec": {}, "status": {}}),
            outlook: Outlook::default(),
            unscheduled_pods: Vec::new(),
            checks: None,
            nodes: BTreeMap::new(),
            now: Timestamp::UNIX_EPOCH,
            policy: Policy::Absent,
            findings: None,
        };
        world.pool["spec"]["maxUnavailable"] = max_unavailable;
        for name in (0..nodes).map(|index| format!("n{index}")) {
            world.add(&name);
            world.report(&name, "Done", "NoDesiredConfig: none");
        }
        world.wait(3600);
        world
    }

    /// With A rolled out to every node.
    fn on_a(nodes: usize, max_unavailable: Value) -> Self {
        let mut world = Self::new(nodes, max_unavailable);
        world.aim(A);
        world.finish();
        world
    }

    fn add(&mut self, name: &str) {
        self.nodes.insert(name.to_owned(), node(name, self.now));
    }

    fn node(&mut self, name: &str) -> &mut Value {
        self.nodes.get_mut(name).unwrap()
    }

    fn annotate(&mut self, name: &str, key: &str, value: &str) {
        self.node(name)["metadata"]["annotations"][key] = value.into();
    }

    fn desired(&self, name: &str) -> String {
        view::<Node>(self.nodes[name].clone()).desired
    }

    fn set_reason(&mut self, name: &str, state: &str, reason: &str) {
        for (key, value) in status_annotations(state, reason) {
            self.annotate(name, key, &value);
        }
    }

    fn report(&mut self, name: &str, state: &str, reason: &str) {
        let desired = self.desired(name);
        self.set_reason(name, state, reason);
        self.annotate(name, annotations::OBSERVED_CONFIG, &desired);
        if state == "Done" || reason.starts_with("PodsLost") {
            self.annotate(name, annotations::CURRENT_CONFIG, &desired);
        }
    }

    fn done(&mut self, name: &str) {
        self.report(name, "Done", "");
    }

    /// `Done`, and on probation with these checks.
    fn done_with(&mut self, name: &str, checks: Value) {
        self.done(name);
        let mut probation = json!({"config": self.desired(name)});
        json_patch::merge(&mut probation, &checks);
        self.annotate(name, annotations::PROBATION, &probation.to_string());
    }

    /// Returns the nodes that are next.
    fn all_done(&mut self) -> Vec<String> {
        for name in self.nodes.clone().keys() {
            self.done(name);
        }
        self.step()
    }

    fn promote(&mut self) {
        let wait = self.record().promotable(self.policy.rules()).unwrap();
        self.rollout["spec"]["promoted"] = self.record().promotion(wait).into();
    }

    fn undo(&mut self, max_unavailable: Option<&str>) {
        let mut record = self.record();
        let config = undo::target(&self.views().0, &record, None).unwrap();
        let instead_of = record.asked_for().to_owned();
        record.roll_back_to(&config, &instead_of);
        self.rollout["spec"]["pinned"] =
            json!({"config": config, "insteadOf": instead_of, "maxUnavailable": max_unavailable});
        self.store(&record);
    }

    fn fail(&mut self, name: &str) {
        self.report(name, "Degraded", "RolledBack: the kubelet exited");
    }

    fn set_ready(&mut self, name: &str, ready: &str) {
        self.node(name)["status"] = json!({"conditions": [{"type": "Ready", "status": ready}]});
    }

    /// The kubelet reports this from now on.
    fn turn(&mut self, name: &str, kind: &str, status: &str) {
        let condition = json!({"type": kind, "status": status, "lastTransitionTime": self.now});
        self.node(name)["status"] = json!({"conditions": [condition]});
    }

    fn set_policy(&mut self, spec: Value) {
        self.policy = view::<RolloutPolicy>(json!({"metadata": {"name": "worker"}, "spec": spec})).to_policy();
    }

    fn record(&self) -> Record {
        self.views().0.record_or_default()
    }

    fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    fn views(&self) -> (Pool, Vec<Node>) {
        let mut nodes: Vec<Node> = self.nodes.values().cloned().map(view).collect();
        for node in &mut nodes {
            node.heartbeat.check(self.now);
        }
        let mut pool: Pool = view(self.pool.clone());
        pool.policy = self.policy.clone();
        pool.attach(Some(&view::<PoolRollout>(self.rollout.clone())));
        (pool, nodes)
    }

    fn store(&mut self, record: &Record) {
        self.rollout["status"]["rollout"] = json!(record);
        self.pool["spec"]["configuration"]["name"] = record.config.clone().into();
    }

    fn aim(&mut self, config: &str) {
        self.rollout["spec"]["pinned"] = Value::Null;
        let (pool, nodes) = self.views();
        let mut record = pool.record_or_default();
        let effect = if config.ends_with("empty") { Effect::SetsNothing } else { Effect::SetsSomething };
        record.start_rollout(config, effect, pool.halt.as_ref(), &nodes.iter().collect::<Vec<_>>());
        record
            .change
            .get_or_insert(ConfigChange { fields: ["a", "b"].map(String::from).into(), ..ConfigChange::default() });
        self.outlook.config = config.to_owned();
        self.store(&record);
    }

    fn decide(&self, exists: &dyn Fn(&str) -> bool) -> Decision {
        let (pool, nodes) = self.views();
        let members = membership::members(&[&pool], nodes.iter());
        let probes = self.findings.as_deref().map_or(Probes::Off, Probes::Available);
        let pods: Vec<UnscheduledPod> = self.unscheduled_pods.iter().cloned().map(view).collect();
        let facts = PoolFacts {
            pool: &pool,
            pools: &[&pool],
            nodes: &members["worker"].nodes,
            exists,
            probes,
            outlook: Some(&self.outlook),
            overrides: &[],
            unscheduled_pods: Ok(&Vec::from_iter(&pods)),
            checks: self.checks.as_ref(),
            now: self.now,
        };
        decide(facts, pool.record_or_default())
    }

    /// Returns the nodes whose desired config was set.
    fn step(&mut self) -> Vec<String> {
        let Decision { record, halt, mut actions, mut queue, .. } = self.decide(&|_| true);
        self.store(&record);
        self.rollout["status"]["halt"] = json!(halt);
        json_patch::merge(&mut self.rollout["spec"], &json!({"promoted": null, "retry": null}));
        actions.extend(std::iter::from_fn(|| queue.pop()));
        for (name, action) in &actions {
            let annotations = BTreeMap::from_iter(action.annotations(&view(self.nodes[&**name].clone()), self.now));
            json_patch::merge(self.node(name), &json!({"metadata": {"annotations": annotations}}));
        }
        actions.retain(|(_, action)| matches!(action, NodeAction::Assign(_) | NodeAction::Unassign));
        actions.iter().map(|(name, _)| name.to_string()).collect()
    }

    fn order_state(&self, name: &str) -> OrderState {
        view::<Node>(self.nodes[name].clone()).order.unwrap().state
    }

    /// Each condition is `Code severity blame`.
    fn list(&mut self, name: &str, conditions: &[&str]) {
        let condition = |text: &&str| {
            let message: Vec<_> = text.split(' ').collect();
            json!({"code": message[0], "severity": message[1], "blame": message[2]})
        };
        self.annotate(name, annotations::CONDITIONS, &Value::from_iter(conditions.iter().map(condition)).to_string());
    }

    /// The canary succeeds and soaks. Returns the next nodes.
    fn pass_canary(&mut self) -> Vec<String> {
        let canary = self.step();
        assert_eq!(canary.len(), 1);
        self.done(&canary[0]);
        assert!(self.step().is_empty());
        self.wait(60);
        self.step()
    }

    /// Returns the waves after the canary.
    fn finish(&mut self) -> Vec<Vec<String>> {
        let mut waves = vec![self.pass_canary()];
        while let Some(wave) = waves.last().filter(|wave| !wave.is_empty()).cloned() {
            for name in &wave {
                self.done(name);
            }
            waves.push(self.step());
        }
        waves.pop();
        waves
    }

    fn condition(&self, kind: &str) -> StatusCondition {
        let (pool, nodes) = self.views();
        let status = status::pool_status(&pool, &membership::members(&[&pool], nodes.iter())["worker"], self.now);
        condition::find(status.conditions(), kind).unwrap().clone()
    }

    #[track_caller]
    fn says(&self, kind: &str, text: &str) {
        let condition = self.condition(kind);
        assert!(condition.holds() && condition.message.contains(text), "{condition:?}");
    }
}

const NOBODY: [&str; 0] = [];
