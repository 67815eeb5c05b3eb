//! The nodes that wait for a slot. A rollout that goes well moves along it at a constant cost for each node, without
//! another look at the whole pool.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use super::node::{Node, Progress};

#[derive(Debug, Default)]
pub(crate) struct Queue {
    pub config: String,
    pub(super) limit: usize,
    pub(super) unavailable: usize,
    /// Nodes that are unavailable only because they are applying `config`.
    pub(super) updating: BTreeSet<Rc<str>>,
    pub(super) waiting: VecDeque<Rc<str>>,
}

impl Queue {
    /// The next node to be given `config`, if a slot is free.
    pub(crate) fn pop(&mut self) -> Option<Rc<str>> {
        if self.unavailable >= self.limit {
            return None;
        }
        let node = self.waiting.pop_front()?;
        self.unavailable += 1;
        self.updating.insert(node.clone());
        Some(node)
    }

    /// Takes note of a change to a node, if it is the plain progress of one that is updating. Otherwise it returns
    /// false, and the pool must be decided again before the queue is used.
    pub(crate) fn absorb(&mut self, old: &Node, new: &Node) -> bool {
        let plain = self.updating.contains(&new.name)
            && new.desired == self.config
            && new.labels == old.labels
            && !new.terminating
            && !new.is_rolling_back()
            && new.taints_once_started.is_none()
            && new.out_of_service().is_none()
            && new.out_of_reach().is_none();
        match new.progress() {
            Progress::Busy => plain,
            Progress::Done if plain => {
                self.updating.remove(&new.name);
                self.unavailable -= 1;
                // The end of the rollout is a decision.
                !self.waiting.is_empty()
            }
            _ => false,
        }
    }
}
