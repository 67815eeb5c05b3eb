//! Where a KubeletOverride stands, and what the controller does about it next.

use agent_api::crd::kubelet_override::{OverridePhase, OverrideStatus};
use jiff::Timestamp;

use super::NodeOverride;
use crate::hold::Hold;
use crate::node::{Node, Progress};
use crate::pool::Pool;

/// What an override would do to its node.
#[derive(Clone, Debug)]
pub struct OverridePlan {
    /// Of the object that was assessed.
    pub uid: String,
    pub generation: i64,
    pub verdict: PlanVerdict,
    /// For people.
    pub lines: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlanVerdict {
    Accepted,
    Refused(String),
    Unknown(String),
}

/// What the controller does for one override.
#[derive(Debug, PartialEq, Eq)]
pub enum OverrideStep {
    /// It stores this status, and assesses the override if that is `Pending`.
    Report(OverrideStatus),
    /// It has ended, and its node has gone back.
    Delete,
}

impl NodeOverride {
    /// `pool` is the node's, if it has one that our controller manages. `plan` is the last assessment for the node.
    pub fn next_step(
        &self,
        node: Option<&Node>,
        pool: Option<&Pool>,
        plan: Option<&OverridePlan>,
        now: Timestamp,
    ) -> OverrideStep {
        use OverridePhase::{Ending, Failed, Pending, Refused};
        let stored = &self.status;
        let is_assessed = stored.id == self.id
            && match stored.phase {
                Pending | Ending => false,
                Refused => stored.observed_generation == self.meta.generation,
                _ => true,
            };
        let mut lines = if stored.id == self.id { stored.plan.clone() } else { Vec::new() };
        let has_yet_to_go_back = |node: &&Node| {
            let is_unwell =
                node.changes_only_its_override() && matches!(node.progress(), Progress::Busy | Progress::Impaired);
            node.desired_override.is_some() || node.current_override().is_some() || is_unwell
        };
        let (phase, message) = match (node, pool, &self.overlay) {
            _ if self.has_ended(now) => match node.filter(has_yet_to_go_back) {
                Some(node) => (Ending, explain_wait(node, None, pool, now)),
                None => return OverrideStep::Delete,
            },
            (.., Err(why)) => (Refused, why.clone()),
            _ if is_assessed && matches!(stored.phase, Refused | Failed) => (stored.phase, stored.message.clone()),
            (None, ..) if is_assessed => {
                (OverridePhase::Applying, "its Node is gone, and may register again".to_owned())
            }
            (None, ..) => (Refused, format!("there is no node {}; `kubelet-agent nodes` lists them", self.meta.name)),
            (Some(node), ..) if is_assessed => self.follow(node, pool, now),
            (Some(node), ..) if node.foreign => (
                Refused,
                "OpenShift's machine-config daemon owns this node's files; give it a pool of its own instead"
                    .to_owned(),
            ),
            (_, None, _) => (
                Refused,
                "the node is in no pool, or in several; an override goes on top of one pool's config".to_owned(),
            ),
            _ => match plan.filter(|it| it.uid == self.meta.uid && it.generation == self.meta.generation) {
                None => (Pending, "it is being assessed".to_owned()),
                Some(plan) => {
                    lines.clone_from(&plan.lines);
                    match &plan.verdict {
                        PlanVerdict::Accepted => (OverridePhase::Applying, "it has passed its assessment".to_owned()),
                        PlanVerdict::Refused(why) => (Refused, why.clone()),
                        PlanVerdict::Unknown(why) => (Pending, format!("it cannot be assessed yet: {why}")),
                    }
                }
            },
        };
        let (observed_generation, id) = (self.meta.generation, self.id.clone());
        OverrideStep::Report(OverrideStatus { observed_generation, id, phase, message, plan: lines })
    }

    /// For one that has passed its assessment.
    fn follow(&self, node: &Node, pool: Option<&Pool>, now: Timestamp) -> (OverridePhase, String) {
        let is_desired = node.desired_override.as_deref() == Some(&self.id);
        if is_desired
            && node.changes_only_its_override()
            && let Some(reason) = node.rejection_reason()
        {
            // The node's advice is for whoever owns a config.
            let cause = reason.split_once(". Correct the config;").map_or(&*reason, |(cause, _)| cause);
            return (OverridePhase::Failed, cause.to_owned());
        }
        // Whoever has just extended it waits for a fresh answer.
        let was_active =
            self.status.phase == OverridePhase::Active && self.status.observed_generation == self.meta.generation;
        let runs_it = node.current_override() == Some(&self.id)
            && (node.progress() == Progress::Done || was_active && node.progress() != Progress::Impaired);
        if !runs_it {
            return (OverridePhase::Applying, explain_wait(node, Some(&self.id), pool, now));
        }
        let is_named = |field: &str| node.overridden().split(", ").any(|it| it.split(' ').next() == Some(field));
        match self.values().iter().any(|(field, _)| is_named(field)) {
            true => (OverridePhase::Failed, format!("this is not in effect: {}", node.overridden())),
            false => (OverridePhase::Active, String::new()),
        }
    }
}

/// Why the node does not have the override `id`.
fn explain_wait(node: &Node, id: Option<&str>, pool: Option<&Pool>, now: Timestamp) -> String {
    if let Some(why) = node.skip_reason() {
        return format!("the node takes no config: {why}");
    }
    if node.desired_override.as_deref() == id && (node.progress() != Progress::Held || node.is_blocked()) {
        return node.activity();
    }
    let Some(pool) = pool else { return "the node is in no pool, and keeps what it has until it joins one".to_owned() };
    let record = pool.record_or_default();
    let status = format!("`kubelet-agent rollout status {}`", pool.name());
    match Hold::find(pool, &record, now) {
        _ if pool.halt.as_ref().is_some_and(|halt| halt.stops(&record.config)) => {
            format!("its pool is halted; {status} says why")
        }
        Some(Hold::Paused) => format!("its pool is paused; to go on, {}", pool.how_to_resume()),
        Some(Hold::OutsideWindow { until }) => format!("its pool's window opens at {until:.0}"),
        Some(_) => format!("its pool is held; {status} says why"),
        None if node.probation().is_some() && !node.changes_only_its_override() => {
            "its last change is still on probation, which lasts five minutes by default".to_owned()
        }
        None if let Some(check) = node.pending_check() => format!("its last change has yet to pass: {check}"),
        None => format!("it waits for its turn; {status} says what its pool does"),
    }
}
