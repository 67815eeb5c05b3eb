//! The nodes that wait for a slot. A rollout that goes well moves along it at a constant cost for each node, without
//! another look at the whole pool.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use agent_api::order::OrderPurpose;

use super::node::{Node, Progress};
use super::node_action::{Assignment, NodeAction};

/// The nodes of one pool that wait for a slot, and the count of those that hold one.
#[derive(Debug, Default)]
pub struct Queue {
    /// What each waiting node gets. `None` in an empty queue.
    assignment: Option<Assignment>,
    limit: usize,
    unavailable: usize,
    /// Nodes that are unavailable only because they are applying that config.
    updating: BTreeSet<Arc<str>>,
    waiting: VecDeque<Arc<str>>,
}

impl Queue {
    pub(super) fn forward<'a>(
        assignment: Assignment,
        limit: usize,
        unavailable: usize,
        updating: impl Iterator<Item = &'a Node>,
        waiting: &[&Node],
    ) -> Self {
        Self {
            assignment: Some(assignment),
            limit,
            unavailable,
            updating: updating.map(|node| node.name.clone()).collect(),
            waiting: waiting.iter().map(|node| node.name.clone()).collect(),
        }
    }

    pub(super) fn rollback<'a>(
        assignment: Assignment,
        limit: usize,
        updating: impl Iterator<Item = &'a Node>,
        waiting: &[&Node],
    ) -> Self {
        let queue = Self::forward(assignment, limit, 0, updating, waiting);
        Self { unavailable: queue.updating.len(), ..queue }
    }

    /// The next node to be given the config, if a slot is free.
    pub fn pop(&mut self) -> Option<(Arc<str>, NodeAction)> {
        if self.unavailable >= self.limit {
            return None;
        }
        let node = self.waiting.pop_front()?;
        self.unavailable += 1;
        self.updating.insert(node.clone());
        Some((node, NodeAction::Assign(self.assignment.clone()?)))
    }

    /// Handles a change to a node, if it is the normal progress of a node that is updating. Otherwise it returns false,
    /// and the pool must be decided again before the queue is used.
    pub fn absorb(&mut self, old: &Node, new: &Node) -> bool {
        let Some(Assignment { config, purpose, .. }) = &self.assignment else { return false };
        let is_rollback = *purpose == OrderPurpose::Rollback;
        let plain = self.updating.contains(&new.name)
            && new.desired == *config
            && !new.is_blocked()
            && (!new.awaits_the_controller() || new.progress() == Progress::Busy)
            && new.labels == old.labels
            && !new.terminating
            && !new.is_failing()
            && new.taints_once_started.is_none()
            && new.out_of_service_reason().is_none()
            && new.skip_reason().is_none();
        match new.progress() {
            Progress::Busy => plain,
            Progress::Probation if !is_rollback || new.holds_a_slot_in_rollback() => plain,
            Progress::Done | Progress::Probation if plain => {
                self.updating.remove(&new.name);
                self.unavailable -= 1;
                // With an empty queue, decide again: a cordoned node may be next. A rollback needs that only at its
                // end.
                !self.waiting.is_empty() || is_rollback && !self.updating.is_empty()
            }
            _ => false,
        }
    }
}
