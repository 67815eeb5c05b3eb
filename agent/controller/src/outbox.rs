//! The writes to Nodes that the last pass decided on and that are not sent yet. Any unexpected change drops them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use agent_client::fleet::mirror::Mirror;
use agent_rollout::decision::Decision;
use agent_rollout::node::Node;
use agent_rollout::node_action::NodeAction;
use agent_rollout::queue::Queue;
use agent_rollout::{joining, membership};
use jiff::Timestamp;

use super::write::Write;

/// Events are taken in again after this many nodes, so that a failure stops even a wide rollout early.
const BATCH: usize = 32;

#[derive(Default)]
pub(super) struct Outbox {
    ready: VecDeque<(Arc<str>, NodeAction)>,
    queues: Vec<Queue>,
    /// By pool, what a joining node gets.
    offers: BTreeMap<String, Option<String>>,
    /// When the first window closes.
    expires: Option<Timestamp>,
    /// A decision rests on the unscheduled pods.
    pub watches_pods: bool,
}

impl Outbox {
    pub(super) fn add(&mut self, actions: Vec<(Arc<str>, NodeAction)>) {
        self.ready.extend(actions);
    }

    pub(super) fn fill(&mut self, pool: String, decision: Decision) {
        self.add(decision.actions);
        self.watches_pods |= decision.watches_pods;
        self.queues.push(decision.queue);
        self.offers.insert(pool, decision.offer);
        self.expires = self.expires.into_iter().chain(decision.expires).min();
    }

    pub(super) fn clear(&mut self) {
        *self = Self::default();
    }

    pub(super) fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|end| now >= end)
    }

    /// Whether a node's change is normal progress, which leaves the decisions valid. `old` is `None` for a new node.
    pub(super) fn absorb(&mut self, mirror: &Mirror, old: Option<&Node>, new: &Node, now: Timestamp) -> bool {
        old.is_some_and(|old| {
            self.queues.iter_mut().any(|it| it.absorb(old, new)) || new.has_only_passed_probation(old)
        }) || self.follow_joining(mirror, old, new, now).is_some()
    }

    /// Does what a joining node needs, if that is all that its change calls for.
    fn follow_joining(&mut self, mirror: &Mirror, old: Option<&Node>, new: &Node, now: Timestamp) -> Option<()> {
        let pools = mirror.active_pools();
        let matching_pools = membership::matching_pools(new, &pools);
        let [name] = matching_pools[..] else { return None };
        let pool = mirror.pools.get(name).filter(|pool| pool.settings.is_ok())?;
        if old.is_some_and(|old| membership::matching_pools(old, &pools) != matching_pools) {
            return None;
        }
        let join_step = joining::follow_joining(pool, self.offers.get(name)?.as_ref(), old, new, now)?;
        // What was decided for it earlier is about a node that has changed since.
        self.ready.retain(|(node, _)| *node != new.name);
        self.ready.extend(join_step.action.map(|action| (new.name.clone(), action)));
        if new.may_take_pods_now() {
            self.ready.push_back((new.name.clone(), NodeAction::LiftStartupTaint));
        }
        Some(())
    }

    pub(super) fn next_batch(&mut self, mirror: &Mirror, now: Timestamp) -> Vec<Write> {
        let mut batch: Vec<(Arc<str>, Vec<NodeAction>)> = Vec::new();
        while batch.len() < BATCH
            && let Some((node, action)) = self.ready.pop_front().or_else(|| self.queues.iter_mut().find_map(Queue::pop))
        {
            match batch.iter_mut().find(|(name, _)| *name == node) {
                Some((_, actions)) => actions.push(action),
                None => batch.push((node, vec![action])),
            }
        }
        batch.iter().filter_map(|(node, actions)| Write::to_node(mirror, node, actions, now)).collect()
    }
}
