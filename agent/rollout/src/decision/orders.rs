//! Withdraws the orders that the controller would not give now, and keeps canaries from the autoscalers.

use std::collections::BTreeSet;

use agent_api::order::{OrderPurpose, OrderState};

use super::overrides::is_giving_up_a_failed_override;
use super::{Decision, PoolFacts};
use crate::census::{Census, Member};
use crate::hold::Hold;
use crate::node::Node;
use crate::node_action::NodeAction;

const WITHDRAW: NodeAction = NodeAction::SetOrderState(OrderState::Withdrawn);

impl Decision {
    pub(super) fn tidy_orders(&mut self, facts: PoolFacts, census: &Census, hold: Option<Hold>) {
        let is_assignment = |action: &NodeAction| matches!(action, NodeAction::Assign(_) | NodeAction::Unassign);
        let assigned: BTreeSet<_> =
            self.actions.iter().filter(|it| is_assignment(&it.1)).map(|it| it.0.clone()).collect();
        for member @ Member { node, .. } in &census.members {
            let is_assigned = assigned.contains(&node.name);
            if !is_assigned && has_an_open_order(node) && self.would_not_order(facts, node, hold) {
                self.act(node, WITHDRAW);
            } else if !is_assigned && node.order.is_none() && member.is_updated() && node.applied_at().is_some() {
                self.act(node, NodeAction::SpendOrder);
            }
            // An agent that is uninstalled takes the marks with it.
            let has_the_config = (is_assigned || node.desired == self.record.config) && node.report.is_some();
            let mut canaries = self.record.trials.iter().filter(|trial| trial.is_canary && trial.is_under_way());
            match (has_the_config && canaries.any(|trial| *trial.node == *node.name), &node.canary_mark) {
                (true, None) => self.act(node, NodeAction::KeepFromAutoscalers),
                (false, Some(_)) => self.act(node, NodeAction::ReleaseToAutoscalers),
                _ => {}
            }
        }
    }

    /// For a pool that is invalid.
    pub(super) fn withdraw_unbegun_orders(&mut self, facts: PoolFacts) {
        for node in facts.nodes.iter().filter(|node| has_an_open_order(node) && !node.has_begun()) {
            self.act(node, WITHDRAW);
        }
    }

    fn would_not_order(&self, facts: PoolFacts, node: &Node, hold: Option<Hold>) -> bool {
        let is_rollback = node.order_purpose() == Some(OrderPurpose::Rollback);
        if node.desired != self.record.config && !node.changes_only_its_override() {
            // A node that has been sent back goes on, whatever holds the pool.
            return !is_rollback;
        }
        if is_giving_up_a_failed_override(facts, node) {
            return node.is_blocked();
        }
        // A pause and a halt also cancel a drain. The node that has failed may still show that the config works.
        let is_halted = self.is_halted() && !self.halt.as_ref().is_some_and(|halt| halt.came_from(&node.name));
        if hold == Some(Hold::Paused) || is_halted || node.is_blocked() {
            return true;
        }
        if is_rollback {
            return node.skip_reason_in_rollback().is_some();
        }
        let is_unanswered = node.report_lags() && node.is_order_overdue(facts.now);
        !node.has_begun() && (hold.is_some() || node.skip_reason().is_some() || is_unanswered)
    }
}

/// It may yet begin a change. A joining node is outside the budget, and keeps its order.
fn has_an_open_order(node: &Node) -> bool {
    node.order_state() == Some(OrderState::Given)
        && node.order_purpose() != Some(OrderPurpose::Join)
        && !node.has_its_desired_config()
}
