//! The evidence that only the controller can gather after a node's change: whether the pods that it evicted have found
//! a place, and the policy's checks.

use std::time::Duration;

use agent_api::builtin::UnscheduledPod;
use agent_api::order::OrderState;
use agent_api::probation::Pods;
use agent_api::text::some_of;

use super::{Decision, PoolFacts};
use crate::checks::CheckRequest;
use crate::evidence::{CauseCode, Evidence};
use crate::node::{Node, Progress};
use crate::node_action::NodeAction;
use crate::record::later;

/// Long enough for an autoscaler to add a node.
const SCHEDULING_DEADLINE: Duration = Duration::from_mins(10);
/// Between our clock and the API server's, which also keeps only whole seconds.
const CLOCK_SKEW: Duration = Duration::from_secs(5);
const CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// Older answers count for nothing.
const CHECK_LIFETIME: Duration = Duration::from_secs(20);

impl Decision {
    /// Frees the slots of the nodes that have passed. Returns what the policy's checks say, as far as a soak goes.
    pub(super) fn check_workloads(&mut self, facts: PoolFacts) -> Evidence {
        let changed: Vec<&Node> =
            facts.nodes.iter().copied().filter(|it| it.progress() == Progress::Probation).collect();
        let is_due = |node: &&Node| node.awaits_the_controller() && node.check_of_its_agent().is_none();
        let due: Vec<&Node> = changed.iter().copied().filter(is_due).collect();
        let watched = due.iter().filter(|node| node.desired == self.record.config).map(|node| node.name.to_string());
        let watched = watched.chain(self.record.soaking().map(|trial| trial.node.clone())).next();
        let checks = if due.is_empty() && watched.is_none() { Evidence::Passed } else { self.ask_checks(facts, &due) };
        self.halt_on_lasting_failure(facts, &checks, watched.as_deref());

        for node in changed {
            let evidence = match node.check_of_its_agent() {
                Some(_) if node.probation().is_some_and(|checks| checks.pods != Pods::Proven) => continue,
                Some(check) => Evidence::unknown(CauseCode::NodeCheckPending, format!("on {}, {check}", node.name)),
                None if let Some(end) = node.settles_until().filter(|end| facts.now < *end) => {
                    self.wake_at(Some(end));
                    continue;
                }
                None => self.check_evicted_pods(facts, node).and(checks_after(facts, node, &checks)),
            };
            match evidence {
                Evidence::Passed => self.act(node, NodeAction::SetOrderState(OrderState::Passed)),
                Evidence::Unknown(cause) if self.is_promoted(facts.pool, cause.code) => {
                    self.act(node, NodeAction::SetOrderState(OrderState::Promoted));
                }
                // A node on an earlier config keeps its slot, and must not hold up the correction.
                _ if node.desired != self.record.config => {}
                lacking => self.wait_or_send_back(facts, node, lacking),
            }
        }
        // A blocked node has given up its slot, but not the pods that it evicted for an earlier config.
        for node in facts.nodes.iter().filter(|node| node.is_deferred()) {
            match self.check_evicted_pods(facts, node) {
                _ if node.desired != self.record.config => {}
                Evidence::Unknown(cause) if self.is_waived(facts.pool, cause.code) => {}
                evidence => self.wait_or_send_back(facts, node, evidence),
            }
        }
        checks
    }

    fn wait_or_send_back(&mut self, facts: PoolFacts, node: &Node, evidence: Evidence) {
        match evidence {
            Evidence::Passed => {}
            Evidence::Unknown(cause) => self.wait_for(cause),
            Evidence::Failed(cause) => {
                let trial = self.record.trials.iter().find(|trial| *trial.node == *node.name);
                let back = self.rollback_target(facts, trial.map_or("", |trial| &trial.previous));
                self.halt_on(&node.name, cause, Some(back));
            }
        }
    }

    fn check_evicted_pods(&mut self, facts: PoolFacts, node: &Node) -> Evidence {
        let Some(evictions) = node.unchecked_evictions() else { return Evidence::Passed };
        self.watches_pods = true;
        let pods = match facts.unscheduled_pods {
            Ok(pods) => pods,
            Err(cause) => return Evidence::Unknown(cause.clone()),
        };
        let changed_at = node.applied_at().unwrap_or(evictions.since);
        let is_successor = |pod: &&&UnscheduledPod| {
            later(pod.created, CLOCK_SKEW) >= evictions.since && evictions.workloads.contains(&pod.workload)
        };
        let successors: Vec<_> = pods.iter().filter(is_successor).collect();
        let Some(oldest) = successors.iter().map(|pod| pod.created).min() else { return Evidence::Passed };
        let names = some_of(&successors.iter().map(|pod| &pod.name).collect::<Vec<_>>(), 3);
        let deadline = later(oldest.max(changed_at), SCHEDULING_DEADLINE);
        if facts.now >= deadline {
            let message = format!("for ten minutes, no node has taken {names}, after their pods were evicted there");
            return Evidence::failed(CauseCode::PodsUnscheduled, message);
        }
        self.wake_at(Some(deadline));
        let message = format!("no node takes {names}, after the drain of {}; make room by {deadline:.0}", node.name);
        Evidence::unknown(CauseCode::PodsUnscheduled, message)
    }

    /// What the policy's checks say now. It asks them again when that is due, or when `changed` has a new node.
    pub(super) fn ask_checks(&mut self, facts: PoolFacts, changed: &[&Node]) -> Evidence {
        let PoolFacts { pool, now, .. } = facts;
        let checks = &pool.policy.rules().checks;
        if checks.is_empty() {
            return Evidence::Passed;
        }
        let nodes: Vec<_> =
            changed.iter().filter_map(|it| Some((it.name.clone(), it.order.as_ref()?.given_at))).collect();
        let round = facts.checks.filter(|it| it.request.checks == *checks && now < later(it.ended_at, CHECK_LIFETIME));
        let covering = round.filter(|round| nodes.iter().all(|node| round.request.nodes.contains(node)));
        match covering.map(|round| later(round.ended_at, CHECK_INTERVAL)).filter(|next| now < *next) {
            Some(next) => self.wake_at(Some(next)),
            None => drop(self.checks.get_or_insert(CheckRequest { checks: checks.clone(), nodes })),
        }
        let Some(round) = round else { return checks_are_running() };
        match round.evidence() {
            Evidence::Unknown(cause) if self.is_waived(pool, cause.code) => Evidence::Passed,
            unknown @ Evidence::Unknown(_) => unknown,
            known => {
                self.record.findings.waived.retain(|code| *code != CauseCode::CheckUnknown);
                known
            }
        }
    }

    /// `watched` is a node that has changed, and has yet to pass or to end its soak.
    fn halt_on_lasting_failure(&mut self, facts: PoolFacts, checks: &Evidence, watched: Option<&str>) {
        let since = &mut self.record.findings.check_failing_since;
        match (checks, watched) {
            (Evidence::Failed(cause), Some(node)) => {
                let since = *since.get_or_insert(facts.now);
                if facts.checks.is_some_and(|it| it.ended_at >= later(since, it.timeout().unwrap_or_default())) {
                    self.halt_on(node, cause.clone(), None);
                }
                self.wait_for(cause.clone());
            }
            (Evidence::Unknown(cause), Some(_)) => self.wait_for(cause.clone()),
            _ => *since = None,
        }
    }
}

fn checks_are_running() -> Evidence {
    Evidence::unknown(CauseCode::InProgress, "the policy's checks are running")
}

/// What the checks say of one node. Only answers from after its change count, and a failure has time to end.
fn checks_after(facts: PoolFacts, node: &Node, checks: &Evidence) -> Evidence {
    let Some(order) = node.order.as_ref().filter(|order| order.has_checks) else { return Evidence::Passed };
    let is_after = facts.checks.is_some_and(|it| it.request.nodes.contains(&(node.name.clone(), order.given_at)));
    match checks {
        _ if !facts.pool.policy.is_usable() => checks_are_running(),
        _ if facts.pool.policy.rules().checks.is_empty() => Evidence::Passed,
        Evidence::Failed(cause) | Evidence::Unknown(cause) => Evidence::Unknown(cause.clone()),
        Evidence::Passed if is_after => Evidence::Passed,
        Evidence::Passed => checks_are_running(),
    }
}
