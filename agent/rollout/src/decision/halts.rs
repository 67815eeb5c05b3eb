//! When a halt begins and ends, and where it takes a node or the pool.

use std::time::Duration;

use agent_api::order::OrderPurpose;
use jiff::Timestamp;

use super::{Decision, PoolFacts};
use crate::census::Census;
use crate::evidence::{Cause, CauseCode};
use crate::halt::Halt;
use crate::node::{Node, Progress};
use crate::node_action::{Assignment, NodeAction};
use crate::policy::OnFailure;
use crate::pool::Pool;
use crate::record::{Record, Stage, later};
use crate::render::rendered::Rendered;

/// How long a node that is told to try again may still show its earlier failure.
const RETRY_GRACE: Duration = Duration::from_secs(15);

impl Record {
    /// Until when failures are taken to be from before the last `rollout retry`.
    pub(crate) fn retry_grace(&self, now: Timestamp) -> Option<Timestamp> {
        self.findings.retried_at.map(|time| later(time, RETRY_GRACE)).filter(|end| now < *end)
    }

    fn shares_an_edit_with(&self, other: &Self) -> bool {
        self.change
            .as_ref()
            .zip(other.change.as_ref())
            .is_some_and(|(a, b)| a.edits.iter().any(|it| b.edits.contains(it)))
    }
}

impl Decision {
    pub(super) fn is_halted(&self) -> bool {
        self.halt.as_ref().is_some_and(|halt| halt.stops(&self.record.config))
    }

    /// The first failure stands, unless a later one must send its node back.
    pub(super) fn halt_on(&mut self, node: &str, cause: Cause, sent_back_to: Option<String>) {
        let stands = |halt: &Halt| !halt.is_forecast() && (sent_back_to.is_none() || halt.sent_back_to.is_some());
        if !self.is_halted() || !self.halt.as_ref().is_some_and(stands) {
            self.halt = Some(Halt { sent_back_to, ..Halt::new(&self.record.config, node, cause) });
        }
    }

    /// Ends the stored halt if it is over, and looks for a new one on the nodes and in the other pools.
    pub(super) fn update_halt(&mut self, facts: PoolFacts) {
        let PoolFacts { pool, pools, nodes, now, .. } = facts;
        if pool.steering.retry {
            let findings = &mut self.record.findings;
            (findings.retried_at, findings.lost_canaries, findings.check_failing_since) = (Some(now), 0, None);
        }
        self.halt = self.halt.take().filter(|halt| !pool.steering.retry && still_stands(halt, facts, &self.record));
        if self.halt.is_some() && !self.halt.as_ref().is_some_and(Halt::is_forecast) {
            return;
        }
        self.record.confirm_completed(now);
        let record = &self.record;
        if record.is_pinned() || record.config.is_empty() {
            return;
        }
        let grace = record.retry_grace(now);
        let awaits_its_retry = |node: &Node| grace.is_some() || is_owed_a_retry(record, node);
        let counts = |node: &&&Node| {
            node.desired == record.config
                && !node.changes_only_its_override()
                && !has_joined_since_the_end(record, node)
        };
        let mut failures = nodes.iter().filter(counts).filter_map(|node| Some((node, node.rejection_reason()?)));
        if let Some((node, reason)) = failures.find(|(node, _)| !awaits_its_retry(node)) {
            self.halt_on(&node.name, Cause::new(CauseCode::NodeFailed, reason), None);
        } else if let Some(halt) = pools.iter().find_map(|other| share_halt(pool, record, other)) {
            self.halt = Some(halt);
        }
        self.wake_at(grace);
    }

    /// A node still shows the failure that `rollout retry` is to end.
    pub(super) fn is_retrying(&self, census: &Census, now: Timestamp) -> bool {
        census.rejecting().any(|node| self.record.retry_grace(now).is_some() || is_owed_a_retry(&self.record, node))
    }

    /// Reverts the pool if its policy says so, and rolls back a node whose agent sees nothing wrong.
    pub(super) fn respond_to_halt(&mut self, facts: PoolFacts) {
        let Some(halt) = self.halt.as_mut().filter(|halt| halt.stops(&self.record.config)) else { return };
        if halt.reverted_to.is_none() && !halt.is_forecast() {
            halt.reverted_to = revert_target(facts.pool, &self.record, facts.nodes);
        }
        let Some((node, config)) = facts.node(&halt.node).zip(halt.sent_back_to.clone()) else { return };
        let is_due = node.desired == halt.config || node.desired == config && node.progress() == Progress::Held;
        if is_due && (facts.exists)(&config) {
            self.act(node, NodeAction::Assign(Assignment::new(&config, OrderPurpose::Rollback)));
        }
    }

    /// The config to roll a node back to. `previous` is what it ran before, and is empty if that is not known.
    pub(super) fn rollback_target(&self, facts: PoolFacts, previous: &str) -> String {
        let mut known = [Some(previous), self.record.last_good.as_deref()].into_iter().flatten();
        let known = known.find(|config| !config.is_empty() && *config != self.record.config && (facts.exists)(config));
        known.map_or_else(|| Rendered::blank(facts.pool.name()).name, str::to_owned)
    }
}

/// A halt lasts until the config changes, or the node that failed succeeds with it.
fn still_stands(halt: &Halt, facts: PoolFacts, record: &Record) -> bool {
    let succeeds = |node: &&Node| halt.came_from(&node.name) && node.runs(&record.config) && !node.is_paused();
    let is_over = match &halt.other_pool {
        None => facts.nodes.iter().any(succeeds),
        // An undo there ends that pool's halt, and does not clear the edit.
        Some(name) => facts.pools.iter().any(|other| {
            let goes_on = |its: &Record| !its.is_pinned() && its.shares_an_edit_with(record);
            other.name() == name && other.halt.is_none() && other.record.as_ref().is_some_and(goes_on)
        }),
    };
    let has_reverted = facts.pool.pin().is_none() && halt.reverts(record.asked_for()) == Some(&record.config);
    halt.stops(&record.config) && !is_over || has_reverted
}

/// The halt of `other`, if `pool` is rolling out one of the edits that led to it. A retry overrules that.
fn share_halt(pool: &Pool, record: &Record, other: &Pool) -> Option<Halt> {
    let halt = other.halt.as_ref().filter(|halt| halt.other_pool.is_none() && !halt.is_forecast())?;
    let is_shared = other.name() != pool.name() && record.shares_an_edit_with(other.record.as_ref()?);
    (is_shared && !record.is_proven() && record.findings.retried_at.is_none()).then(|| Halt {
        other_pool: Some(other.name().to_owned()),
        ..Halt::new(&record.config, &halt.node, halt.cause.clone())
    })
}

/// The failure of such a node is its own: the whole pool runs the config.
fn has_joined_since_the_end(record: &Record, node: &Node) -> bool {
    let Stage::Finished { at } = record.stage else { return false };
    node.order_purpose() == Some(OrderPurpose::Join) || at.is_some_and(|end| node.created > end)
}

pub(super) fn is_owed_a_retry(record: &Record, node: &Node) -> bool {
    record.findings.retried_at.is_some_and(|time| node.order.as_ref().is_none_or(|order| order.given_at < time))
}

/// Where `onFailure: Revert` takes the pool, if anywhere. A config that has become the last good one stays.
fn revert_target(pool: &Pool, record: &Record, nodes: &[&Node]) -> Option<String> {
    if pool.policy.rules().on_failure != OnFailure::Revert {
        return None;
    }
    let is_the_first_config = || nodes.iter().all(|node| node.desired.is_empty() || node.desired == record.config);
    let target = record.last_good.clone().or_else(|| is_the_first_config().then(|| Rendered::blank(pool.name()).name));
    target.filter(|target| *target != record.config)
}
