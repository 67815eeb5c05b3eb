//! Joining nodes are outside the budget, so what each needs can be decided without a look at the others.

use std::sync::Arc;

use agent_api::order::{OrderPurpose, OrderState};
use jiff::{SignedDuration, Timestamp};

use super::census::Member;
use super::cluster::Cluster;
use super::membership::matching_pools;
use super::node::{Node, Progress};
use super::node_action::{Assignment, NodeAction};
use super::pool::Pool;
use super::record::Record;
use crate::render::rendered::Rendered;

/// A node that is in no pool this long after its creation has left one, rather than joined it by mistake.
const LATE_LABEL_WINDOW: SignedDuration = SignedDuration::from_mins(15);

/// What a joining node needs, if anything. `offer` is the pool's proven config.
pub(super) fn assign_joining(
    pool: &Pool,
    record: &Record,
    offer: Option<&String>,
    member: &Member,
) -> Option<NodeAction> {
    let Member { node, joining, progress, .. } = member;
    let no_agent = node.report.is_none();
    if node.foreign || node.has_lost_its_pod() {
        None
    } else if *joining {
        // An agent that is at work on a config finishes first, and then takes its turn like any other.
        let is_known = [Some(&record.config), record.last_good.as_ref()].contains(&Some(&node.desired));
        let is_occupied = !no_agent && (is_known || node.is_served_by(pool.name()) && node.current() == node.desired);
        let is_due = |offer: &&String| *progress == Progress::Held || !is_occupied && **offer != node.desired;
        offer.filter(is_due).map(|offer| NodeAction::Assign(Assignment::new(offer, OrderPurpose::Join)))
    } else {
        // The node never got an agent. It runs pods by now, so if it gets one, it must be rolled out like the others.
        let came_later = record.founded.is_some_and(|time| node.created > time);
        (no_agent && node.is_served_by(pool.name()) && came_later).then_some(NodeAction::Unassign)
    }
}

/// What the nodes that no pool manages need.
pub fn release_strays(cluster: &Cluster, now: Timestamp) -> Vec<(Arc<str>, NodeAction)> {
    let is_in = |node: &Node, pools: &[&str]| matching_pools(node, &cluster.pools) == pools;
    let mut actions = Vec::new();
    for node in cluster.nodes.iter().filter(|node| node.order.is_some() || node.canary_mark.is_some()) {
        let is_young = now.duration_since(node.created) < LATE_LABEL_WINDOW;
        let has_leftovers = node.canary_mark.is_some() || node.awaits_the_controller();
        if !(is_young || has_leftovers) || node.terminating || matching_pools(node, &cluster.pools).len() == 1 {
            continue;
        }
        let mut act = |action| actions.push((node.name.clone(), action));
        if node.canary_mark.is_some() {
            act(NodeAction::ReleaseToAutoscalers);
        }
        // As when kubeadm labels a control plane after it has registered. A pool that has lost all of its nodes has
        // more likely a typo in its selector.
        let left = cluster.pools.iter().find(|pool| node.is_served_by(pool.name()));
        let joined_by_mistake = left.filter(|pool| {
            is_young && is_in(node, &[]) && cluster.nodes.iter().any(|other| is_in(other, &[pool.name()]))
        });
        match joined_by_mistake.map(|pool| Rendered::blank(pool.name()).name) {
            Some(blank) if node.runs(&blank) || node.report.is_none() => act(NodeAction::Unassign),
            Some(blank) if node.desired != blank || node.progress() == Progress::Held => {
                act(NodeAction::Assign(Assignment::new(&blank, OrderPurpose::Rollback)));
            }
            _ if node.awaits_the_controller() => act(NodeAction::SetOrderState(OrderState::Promoted)),
            _ => {}
        }
    }
    actions
}

/// What to do after a change to a joining node.
pub struct JoinStep {
    pub action: Option<NodeAction>,
}

/// `None` unless the change from `old` is a plain step in joining the pool, which leaves its rollout as it is.
pub fn follow_joining(
    pool: &Pool,
    offer: Option<&String>,
    old: Option<&Node>,
    new: &Node,
    now: Timestamp,
) -> Option<JoinStep> {
    let record = pool.record.as_ref()?;
    let was_joining = old.is_none_or(|old| {
        let member = Member::new(pool, record, old, now);
        member.joining || record.is_finished() && member.young && member.progress == Progress::Probation
    });
    let member = Member::new(pool, record, new, now);
    let has_arrived = old.is_some()
        && matches!(member.progress, Progress::Done | Progress::Probation)
        && new.out_of_service_reason().is_none()
        && new.skip_reason().is_none();
    // Until the canary has soaked, any node with the config could be the one.
    let may_be_the_canary = member.targeted && !record.is_past_its_canary();
    let is_plain = !new.terminating && !new.is_failing() && new.unreadable_report().is_none() && !may_be_the_canary;
    (was_joining && is_plain && (member.joining || has_arrived))
        .then(|| JoinStep { action: assign_joining(pool, record, offer, &member) })
}
