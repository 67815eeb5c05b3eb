//! Where each node of a pool stands in its rollout.

use jiff::{SignedDuration, Timestamp};

use super::amounts::IntOrPercent;
use super::node::{Node, Progress, Unready};
use super::pool::Pool;
use super::record::Record;
use crate::render::rendered::Rendered;

pub const NEVER_HAD_SOURCES: &str =
    "its pool has never had a KubeletConfig, so it keeps its values; apply one, or an empty one to remove them";

/// A node that has no config this long after its creation no longer counts as joining.
const JOIN_WINDOW: SignedDuration = SignedDuration::from_mins(15);

/// The nodes of one pool, each with its place in the rollout.
pub struct Census<'a> {
    pub members: Vec<Member<'a>>,
}

/// One node of a [`Census`].
pub struct Member<'a> {
    pub node: &'a Node,
    pub progress: Progress,
    /// Its desired config is the pool's, and it needs no new order.
    pub targeted: bool,
    /// It is new, and has yet to run its first config.
    pub joining: bool,
    /// It is new, and may still be coming up.
    pub young: bool,
    /// The pool goes back to a config that this node has yet to be given.
    awaits_rollback: bool,
    /// The pool's config would only take away its values, and the pool has never had a source.
    keeps_its_config: bool,
    /// It is blocked from the pool's config.
    pub deferred: bool,
    is_stuck: bool,
}

impl<'a> Member<'a> {
    pub(super) fn new(pool: &Pool, record: &Record, node: &'a Node, now: Timestamp) -> Self {
        let has_proven_config = record.is_past_its_canary() || record.last_good.is_some();
        let progress = node.progress();
        let young = record.founded.is_some_and(|founded| node.created > founded)
            && now.duration_since(node.created) < JOIN_WINDOW;
        let held = node.taints_once_started.is_some() && node.created >= pool.meta.created();
        // Its kubelet can run the config well before its network is up.
        let is_coming_up = node.is_starting() && matches!(progress, Progress::Done | Progress::Probation);
        let first_steps = node.current().is_empty() || is_coming_up;
        let joining =
            has_proven_config && (held || young && first_steps) && progress != Progress::Rejected && !node.is_paused();
        let is_assigned = !record.config.is_empty() && node.desired == record.config;
        let targeted = is_assigned && progress != Progress::Held;
        Self {
            node,
            progress,
            targeted,
            joining,
            young,
            awaits_rollback: record.rolling_back && !targeted,
            keeps_its_config: !is_assigned
                && !record.config.is_empty()
                && (Rendered::sets_nothing(&record.config) || record.is_only_a_restart())
                && pool.spares(node),
            deferred: is_assigned && node.is_deferred(),
            is_stuck: node.is_stuck(now),
        }
    }

    pub fn is_updated(&self) -> bool {
        self.targeted && self.progress == Progress::Done
    }

    pub(super) fn is_updating(&self) -> bool {
        // A node whose override has failed is about to be sent back.
        let is_working = matches!(self.progress, Progress::Busy | Progress::Probation)
            || self.progress == Progress::Rejected
                && self.node.changes_only_its_override()
                && self.node.desired_override.is_some();
        // A person's command pauses a node before it restarts the kubelet.
        let is_left_alone = self.node.follows_no_config() && !self.node.has_begun();
        !self.joining && is_working && !is_left_alone && !self.node.lacks_only_its_pod()
    }

    fn is_unavailable(&self) -> bool {
        let coming_up = self.joining || self.young && self.node.unready.is_some() && self.node.desired.is_empty();
        let stuck = self.targeted && self.progress == Progress::Impaired && !self.node.lacks_only_its_pod();
        let is_unknown = self.node.unreadable_report().is_some();
        !coming_up
            && !self.node.only_waits_for_disk()
            && (self.is_updating() || stuck || is_unknown || self.node.out_of_service_reason().is_some())
    }

    /// It has not been given the config, and could not take it now.
    fn is_absent(&self) -> bool {
        !self.targeted && matches!(self.node.unready, Some(Unready::Silent | Unready::Starting(_)))
    }

    /// Why the rollout skips this node.
    pub fn skipped(&self) -> Option<&'a str> {
        if self.is_updated() || self.joining {
            None
        } else if self.deferred {
            Some(self.node.reason())
        } else if self.keeps_its_config {
            Some(NEVER_HAD_SOURCES)
        } else if self.awaits_rollback {
            self.node.skip_reason_in_rollback()
        } else {
            self.node.skip_reason()
        }
    }
}

impl<'a> Census<'a> {
    pub fn take(pool: &Pool, record: &Record, nodes: &[&'a Node], now: Timestamp) -> Self {
        Self { members: nodes.iter().map(|node| Member::new(pool, record, node, now)).collect() }
    }

    /// How many more nodes must be given the config for `share` of the pool to have it.
    pub(crate) fn lacking(&self, share: IntOrPercent) -> usize {
        share.as_goal(self.members.len()).saturating_sub(self.nodes(|member| member.targeted).count())
    }

    fn nodes(&self, accept: fn(&Member) -> bool) -> impl Iterator<Item = &'a Node> {
        self.members.iter().filter(move |member| accept(member)).map(|member| member.node)
    }

    pub fn updated(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes(|member| member.is_updated())
    }

    /// The nodes that are applying a config, whether the pool's or an earlier one.
    pub fn updating(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes(|member| member.is_updating())
    }

    /// Those of them that the rollout waits for, before its next zone or step.
    pub(crate) fn in_flight(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes(|member| member.is_updating() && !member.is_stuck)
    }

    pub(crate) fn deferred(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes(|member| member.deferred)
    }

    /// The nodes that count against `maxUnavailable`.
    pub fn unavailable(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes(|member| member.is_unavailable())
    }

    pub fn degraded(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes(|member| match member.progress {
            Progress::Held => member.node.report.as_ref().is_some_and(|report| report.is_failure()),
            progress => matches!(progress, Progress::Rejected | Progress::Impaired),
        })
    }

    /// The nodes that were given an unproven config and whose reports cannot be read. It may have failed on them.
    pub(crate) fn unknown_outcomes(&self, record: &Record) -> impl Iterator<Item = &'a Node> {
        let members = if record.is_proven() { &[][..] } else { &self.members };
        members
            .iter()
            .filter(|member| member.targeted && member.node.unreadable_report().is_some())
            .map(|member| member.node)
    }

    /// The nodes on which the pool's config has failed.
    pub(crate) fn rejecting(&self) -> impl Iterator<Item = &'a Node> {
        self.nodes(|member| member.targeted && member.progress == Progress::Rejected)
    }

    /// The nodes that have yet to be assigned the pool's config.
    pub fn outdated(&self) -> impl Iterator<Item = &Member<'a>> {
        self.members.iter().filter(|member| !member.targeted && !member.joining && member.skipped().is_none())
    }

    /// Those of them that could take it now.
    pub fn due(&self) -> impl Iterator<Item = &Member<'a>> {
        self.outdated().filter(|member| !member.is_absent())
    }

    /// Some node runs the config, and so does every node that can be reached.
    pub fn is_finished(&self) -> bool {
        let is_left_out = |member: &Member| {
            // A node that says nothing of its order may have been lost to it.
            let is_down_by_itself = member.is_stuck && !member.node.report_lags();
            member.joining || member.skipped().is_some() || member.is_absent() || is_down_by_itself
        };
        self.updated().next().is_some() && self.members.iter().all(|member| member.is_updated() || is_left_out(member))
    }
}
