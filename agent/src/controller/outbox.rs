//! What the last pass decided for nodes, and has yet to be sent. Any surprise voids it.

use std::collections::VecDeque;

use serde_json::json;

use super::write::Write;
use crate::cluster::collection::Collection;
use crate::cluster::fleet::api::Edit;
use crate::cluster::fleet::mirror::Mirror;
use crate::rollout::Decision;
use crate::rollout::node::Node;
use crate::rollout::queue::Queue;

/// Events are taken in again after this many nodes, so that a failure stops even a wide rollout early.
const BATCH: usize = 32;

#[derive(Default)]
pub(super) struct Outbox {
    ready: VecDeque<Write>,
    queues: Vec<Queue>,
}

impl Outbox {
    pub(super) fn fill(&mut self, decision: Decision, mirror: &Mirror) {
        self.ready.extend(decision.assignments.iter().map(|(node, config)| Write::assign(node, config.as_deref())));
        self.ready.extend(decision.started.iter().filter_map(|node| lift_startup_taint(mirror, node)));
        self.queues.push(decision.queue);
    }

    pub(super) fn clear(&mut self) {
        self.ready.clear();
        self.queues.clear();
    }

    /// Whether a node's change is plain progress, which leaves the decisions standing.
    pub(super) fn absorb(&mut self, old: &Node, new: &Node) -> bool {
        self.queues.iter_mut().any(|queue| queue.absorb(old, new))
    }

    pub(super) fn next_batch(&mut self) -> Vec<Write> {
        let mut writes: Vec<Write> = self.ready.drain(..self.ready.len().min(BATCH)).collect();
        for queue in &mut self.queues {
            while writes.len() < BATCH
                && let Some(node) = queue.pop()
            {
                writes.push(Write::assign(&node, Some(&queue.config)));
            }
        }
        writes
    }
}

fn lift_startup_taint(mirror: &Mirror, node: &str) -> Option<Write> {
    let taints = mirror.nodes.get(node)?.taints_once_started.as_ref()?;
    // Taints can only be replaced as a whole, hence the version.
    let patch = json!({"metadata": {"resourceVersion": mirror.nodes.version(node)?}, "spec": {"taints": taints}});
    Some(Write::new(Collection::Nodes, node, Edit::Patch(patch)).saying(format!("lifted the start-up taint of {node}")))
}
