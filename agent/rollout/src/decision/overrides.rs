//! Which node takes a KubeletOverride now, or gives one up. That is a change of its own, on the config that the node
//! has, and one node makes it at a time.

use agent_api::crd::kubelet_override::{OverridePhase, config_name};
use agent_api::order::OrderPurpose;

use super::{Decision, PoolFacts};
use crate::census::{Census, Member};
use crate::node::{Node, Progress};
use crate::node_action::{Assignment, NodeAction};
use crate::overrides::{self, Wanted};

impl Decision {
    /// `is_free` is false while the pool may start no change. Returns whether a node has been given an order.
    pub(super) fn change_overrides(&mut self, facts: PoolFacts, census: &Census, limit: usize, is_free: bool) -> bool {
        for member @ Member { node, progress, .. } in &census.members {
            let of_node = overrides::find(facts.overrides, &node.name);
            if of_node.is_none() && node.desired_override.is_none() && node.current_override().is_none() {
                continue;
            }
            let Some(Wanted { id, may_evict }) = overrides::wanted(of_node, facts.now) else { continue };
            let config = config_name(&node.desired, id);
            let is_on_trial = self.record.trials.iter().any(|it| it.is_under_way() && *it.node == *node.name);
            let is_settled = node.current() == node.desired && !member.joining && node.skip_reason().is_none();
            if !is_settled || is_on_trial || !(facts.exists)(&config) {
                continue;
            }
            let is_desired = node.desired_override.as_deref() == id;
            let is_due = if node.current_override() == id {
                // It has yet to begin a change that is no longer wanted, or has failed at one.
                !is_desired
            } else {
                let is_ordered = is_desired
                    && node.order.as_ref().is_some_and(|order| order.spares_pods != may_evict)
                    && (*progress != Progress::Held || node.is_blocked());
                let is_at_rest = matches!(progress, Progress::Done | Progress::Held)
                    || *progress == Progress::Rejected && node.changes_only_its_override();
                // A node that fails on probation goes back past every change since the last that has outlasted one.
                let is_proven = node.probation().is_none() || node.changes_only_its_override();
                !is_ordered
                    && is_proven
                    && is_at_rest
                    && (is_giving_up_a_failed_override(facts, node)
                        || is_free && has_a_slot(node, census, limit) && self.may_start(facts))
            };
            if is_due {
                let order = Assignment { spares_pods: !may_evict, ..Assignment::new(&config, OrderPurpose::Override) };
                self.act(node, NodeAction::Assign(order));
                return true;
            }
        }
        false
    }
}

/// That is a rollback, which waits for nothing.
pub(super) fn is_giving_up_a_failed_override(facts: PoolFacts, node: &Node) -> bool {
    node.changes_only_its_override()
        && overrides::find(facts.overrides, &node.name).is_some_and(|it| it.status.phase == OverridePhase::Failed)
}

fn has_a_slot(node: &Node, census: &Census, limit: usize) -> bool {
    census.in_flight().all(|it| it.name == node.name)
        && census.unavailable().filter(|it| it.name != node.name).count() < limit
}
