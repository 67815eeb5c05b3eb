//! Our ClusterOperator: the controller's health, and the sum of the agents'. It never says `Upgradeable`, so it
//! cannot block an upgrade.

use serde_json::{Value, json};

use super::health::Health;
use crate::cluster::kind::{CLUSTER_OPERATOR, Kind};
use crate::contract::VERSION;
use crate::contract::crd::GROUP;
use crate::contract::crd::condition::{self, Condition};
use crate::contract::crd::pool::PoolStatus;
use crate::contract::reason::NodeState;
use crate::contract::text::{shorten, some_of};
use crate::rollout::node::Node;

pub fn manifest() -> Value {
    json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": CLUSTER_OPERATOR}, "spec": {}})
}

#[derive(Default)]
pub struct Summary {
    done: usize,
    working: usize,
    failed: usize,
    missing: usize,
    troubles: Vec<String>,
    rollouts: Vec<String>,
}

impl Summary {
    pub fn of<'a>(nodes: impl Iterator<Item = &'a Node>, pools: &[(String, PoolStatus)]) -> Self {
        let mut summary = Self::default();
        for (name, status) in pools {
            for (kind, list) in [("Degraded", &mut summary.troubles), ("Updating", &mut summary.rollouts)] {
                let holding = condition::find(status.conditions(), kind).filter(|condition| condition.holds());
                list.extend(holding.map(|condition| format!("pool {name}: {}", shorten(&condition.message, 600))));
            }
        }
        for node in nodes.filter(|node| !node.terminating) {
            match &node.report {
                None => summary.missing += 1,
                Some(report) if report.is_failure() => {
                    summary.failed += 1;
                    summary.troubles.push(format!("node {}: {}", node.name, shorten(&report.reason, 600)));
                }
                Some(report) if report.state == Some(NodeState::Done) => summary.done += 1,
                Some(_) => summary.working += 1,
            }
        }
        summary
    }

    fn agents(&self) -> String {
        let Self { done, working, failed, missing, .. } = self;
        format!("agents: {done} done, {working} working, {failed} failed; nodes without one: {missing}")
    }

    pub fn conditions(&self, health: &Health) -> Vec<Condition> {
        let mut available = health.condition("Available");
        if available.holds() {
            available.message += &format!("; {}", self.agents());
        }
        let progressing = match self.rollouts.as_slice() {
            [] => Condition::new("Progressing", false, "AsExpected", ""),
            rollouts => Condition::new("Progressing", true, "RollingOut", some_of(rollouts, 5)),
        };
        let degraded = match (health, self.troubles.as_slice()) {
            (Health::Failing(cause), _) => Condition::new("Degraded", true, "ControllerFailed", cause),
            (_, []) => Condition::new("Degraded", false, "AsExpected", ""),
            (_, troubles) => Condition::new("Degraded", true, "RolloutFailed", some_of(troubles, 5)),
        };
        vec![available, progressing, degraded]
    }

    pub fn status(&self, conditions: &[Condition]) -> Value {
        let related = Kind::CONFIGS.map(|kind| json!({"group": GROUP, "resource": kind.plural(), "name": ""}));
        json!({
            "conditions": conditions,
            "versions": [{"name": "operator", "version": VERSION}],
            "relatedObjects": related,
            "extension": {"agents": {"done": self.done, "working": self.working, "failed": self.failed, "missing": self.missing}},
        })
    }
}
