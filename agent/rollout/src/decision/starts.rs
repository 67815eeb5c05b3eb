//! Which nodes get the config now.

use agent_api::order::OrderPurpose;

use super::halts::is_owed_a_retry;
use super::{Decision, PoolFacts};
use crate::census::Census;
use crate::evidence::{Cause, CauseCode, Evidence};
use crate::joining;
use crate::node::{Node, Progress};
use crate::node_action::{Assignment, NodeAction};
use crate::outlook::Outlook;
use crate::policy::Step;
use crate::pool::PoolSettings;
use crate::probe::{ProbeCheck, ProbeOutcome};
use crate::queue::Queue;
use crate::record::{ProbeBaseline, Trial};
use crate::update_order::UpdateOrder;
use crate::window::Opening;

/// How many nodes are passed over for a trial because the probe does not work on them.
const MAX_UNPROBEABLE: usize = 2;

impl Decision {
    fn assignment(&self, facts: PoolFacts) -> Assignment {
        Assignment {
            has_checks: !facts.pool.policy.rules().checks.is_empty(),
            retried_at: self.record.findings.retried_at,
            ..Assignment::new(&self.record.config, OrderPurpose::Rollout)
        }
    }

    /// Joining nodes get a proven config at once.
    pub(super) fn assign_joining(&mut self, facts: PoolFacts, census: &Census, trusted: bool) {
        let (PoolFacts { pool, exists, .. }, record) = (facts, &self.record);
        let is_past_the_steps = record.current_step(pool.policy.rules()).is_none() && pool.policy.is_usable();
        let is_wanted = record.is_finished() || !pool.is_paused() && (is_past_the_steps || record.last_good.is_none());
        let is_tried = record.is_proven() || record.is_past_its_canary() && record.has_tried_every_field();
        let proven = is_tried && trusted && !record.is_held() && is_wanted;
        let offer = if proven { Some(&record.config) } else { record.last_good.as_ref() }.filter(|offer| exists(offer));
        for member in &census.members {
            let action = joining::assign_joining(pool, record, offer, member);
            self.actions.extend(action.map(|action| (member.node.name.clone(), action)));
        }
        self.offer = offer.cloned();
    }

    /// Gives a new order to the nodes that are to try the config again, after `rollout retry` or a retry of their own.
    pub(super) fn repeat_orders(&mut self, facts: PoolFacts, census: &Census) {
        let halt = if self.is_halted() { self.halt.as_ref() } else { None };
        let may_end_the_halt = halt.and_then(|halt| facts.node(&halt.node).filter(|node| halt.came_from(&node.name)));
        let waiting = may_end_the_halt.filter(|node| {
            node.desired == self.record.config && node.progress() == Progress::Held && !node.is_blocked()
        });
        let failed = census.rejecting().filter(|node| halt.is_none() && is_owed_a_retry(&self.record, node));
        for node in failed.chain(waiting).collect::<Vec<_>>() {
            self.act(node, NodeAction::Assign(self.assignment(facts)));
        }
    }

    /// Only the nodes that are going back count against the budget.
    pub(super) fn start_rollback(&mut self, census: &Census, limit: usize) {
        let UpdateOrder { ready, already_unavailable } = UpdateOrder::rollback(census, limit);
        let assignment = Assignment::new(&self.record.config, OrderPurpose::Rollback);
        for node in already_unavailable {
            self.act(node, NodeAction::Assign(assignment.clone()));
        }
        let config = &self.record.config;
        let is_rolling_back = |node: &&Node| node.desired == *config || node.progress() == Progress::Busy;
        let holds_a_slot = |node: &&Node| node.holds_a_slot_in_rollback() || node.still_reports_on(config);
        let going_back = census.updating().filter(is_rolling_back).filter(holds_a_slot);
        self.queue = Queue::rollback(assignment, limit, going_back.chain(census.rejecting()), &ready);
    }

    /// `outlook` is `None` for a proven config, and until the pool is assessed.
    pub(super) fn start_nodes(
        &mut self,
        facts: PoolFacts,
        census: &Census,
        settings: PoolSettings,
        outlook: Option<&Outlook>,
    ) {
        let rules = facts.pool.policy.rules();
        if let Some(Opening::Open { until }) = rules.window.as_ref().map(|window| window.at(facts.now)) {
            self.expires = Some(until);
        }
        let limit = settings.max_unavailable.as_budget(facts.nodes.len());
        let unavailable = census.unavailable().count();
        let has_a_free_slot = unavailable < limit;
        let mut order = UpdateOrder::forward(census, limit);
        match (&rules.canary, self.record.current_step(rules)) {
            (Some(selector), _) if !self.record.is_past_its_canary() => order.retain(|it| it.is_selected_by(selector)),
            (_, Some(Step::Selected(selector))) if !facts.nodes.iter().any(|node| node.is_selected_by(selector)) => {
                let message =
                    "the nodeSelector of this step matches none of the pool's nodes; correct the RolloutPolicy";
                return self.wait_for(Cause::new(CauseCode::StepSelectsNoNode, message));
            }
            (_, Some(Step::Selected(selector))) => order.retain(|node| node.is_selected_by(selector)),
            _ => {}
        }
        order.retain(|node| !node.is_proving_its_override());
        order.keep_to_zone_in_flight(census);
        if order.all().next().is_some() && !self.may_start(facts) || outlook.is_none() && !self.record.is_proven() {
            return self.postpone_unstarted_trial(facts);
        }
        if let Some(outlook) = outlook
            && self.start_trial(facts, outlook, &order, has_a_free_slot)
        {
            return;
        }
        order.keep_to_first_zone(has_a_free_slot);
        if let Some(Step::Nodes(share)) = self.record.current_step(rules) {
            order.truncate(census.lacking(*share));
        }
        for node in &order.already_unavailable {
            self.act(node, NodeAction::Assign(self.assignment(facts)));
        }
        let config = &self.record.config;
        let updating =
            census.updating().filter(|node| node.desired == *config && node.out_of_service_reason().is_none());
        // The nodes that were just assigned were unavailable before, so `unavailable` includes them.
        self.queue = Queue::forward(self.assignment(facts), limit, unavailable, updating, &order.ready);
    }

    /// No node starts beside evicted pods that have no place, nor unless the policy's checks pass.
    pub(super) fn may_start(&mut self, facts: PoolFacts) -> bool {
        let is_about_pods = |code| matches!(code, CauseCode::PodsUnscheduled | CauseCode::PodsUnknown);
        if self.record.waits.iter().any(|wait| is_about_pods(wait.code)) {
            return false;
        }
        match self.ask_checks(facts, &[]) {
            Evidence::Passed => return true,
            Evidence::Unknown(cause) => self.wait_for(cause),
            Evidence::Failed(Cause { code, message }) => {
                self.wait_for(Cause::new(code, format!("{message}; repair that, or change the RolloutPolicy")));
            }
        }
        false
    }

    /// Begins or continues a trial, if one is due. Returns whether the other nodes must wait.
    fn start_trial(&mut self, facts: PoolFacts, outlook: &Outlook, order: &UpdateOrder, has_a_free_slot: bool) -> bool {
        // Each turn that does not return has passed over a node.
        loop {
            let mut candidates = order.candidates(has_a_free_slot);
            let (mut trial, node) = match self.record.open_trial().cloned() {
                Some(trial) => match candidates.find(|node| *node.name == *trial.node) {
                    Some(node) => (trial, node),
                    None => {
                        self.postpone_unstarted_trial(facts);
                        if self.record.open_trial().is_some() {
                            return true;
                        }
                        continue;
                    }
                },
                None => {
                    let needs_a_canary = self.record.choose_canary(outlook, order.all()).is_some();
                    let next = if needs_a_canary {
                        self.record.choose_canary(outlook, candidates)
                    } else if self.record.is_trying() || !self.record.is_past_its_canary() {
                        None
                    } else if self.is_step_unprobed(facts) {
                        let unprobeable = &self.record.findings.unprobeable;
                        candidates.min_by_key(|node| unprobeable.iter().any(|name| **name == *node.name))
                    } else {
                        return false;
                    };
                    let Some(node) = next else { return true };
                    (self.record.new_trial(outlook, node, needs_a_canary, facts.now), node)
                }
            };
            self.record.trials.retain(|trial| !trial.is_open());
            let is_ready = self.take_baseline(facts, &mut trial, node);
            if is_ready && node.desired != self.record.config && self.passes_over(&trial, order) {
                continue;
            }
            if is_ready {
                self.record.findings.probe = None;
                self.act(node, NodeAction::Assign(self.assignment(facts)));
            }
            self.record.trials.push(trial);
            return true;
        }
    }

    fn is_step_unprobed(&self, facts: PoolFacts) -> bool {
        let has_steps = !facts.pool.policy.rules().steps.is_empty();
        facts.wants_probes() && has_steps && self.record.step_progress().is_some_and(|step| !step.is_probed)
    }

    /// What the probe should be able to show on a trial's node.
    fn wanted_probe_checks(&self) -> Vec<ProbeCheck> {
        let needed = self.record.change.iter().flat_map(|change| change.needed_probe_checks.iter().copied());
        [ProbeCheck::Start].into_iter().chain(needed).collect()
    }

    /// Probes the node before its change. Returns false while that runs.
    fn take_baseline(&mut self, facts: PoolFacts, trial: &mut Trial, node: &Node) -> bool {
        if trial.baseline.is_some() || !facts.wants_probes() {
            return true;
        }
        let outcome = match node.down() {
            Some(why) => Some(ProbeOutcome::Inconclusive(format!("no pod could start there ({why})"))),
            None => self.run_probe(facts, trial, true, self.wanted_probe_checks()),
        };
        trial.baseline =
            outcome.map(|outcome| ProbeBaseline { worked: outcome.passed().to_vec(), gaps: outcome.gaps() });
        trial.baseline.is_some()
    }

    /// Whether to try another node, because the probe does not work on this one.
    fn passes_over(&mut self, trial: &Trial, order: &UpdateOrder) -> bool {
        let Some(baseline) = &trial.baseline else { return false };
        let works = self.wanted_probe_checks().iter().all(|check| baseline.worked.contains(check));
        let unprobeable = &mut self.record.findings.unprobeable;
        let has_another =
            order.all().any(|it| *it.name != *trial.node && !unprobeable.iter().any(|name| **name == *it.name));
        let passes_over =
            !works && has_another && unprobeable.len() < MAX_UNPROBEABLE && !unprobeable.contains(&trial.node);
        if passes_over {
            unprobeable.push(trial.node.clone());
        }
        passes_over
    }

    /// Drops a trial whose node has no order yet. Its first probe would be stale by the node's turn.
    pub(super) fn postpone_unstarted_trial(&mut self, facts: PoolFacts) {
        let config = &self.record.config;
        let has_started = |trial: &Trial| facts.node(&trial.node).is_some_and(|node| node.desired == *config);
        self.record.trials.retain(|trial| !trial.is_open() || has_started(trial));
    }
}
