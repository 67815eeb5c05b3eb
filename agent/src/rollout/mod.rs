//! Decides which nodes of a pool get which config next. No I/O.

pub(crate) mod census;
mod labels;
pub(crate) mod membership;
pub(crate) mod node;
pub(crate) mod pool;
pub(crate) mod queue;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod status;
pub(crate) mod verdict;

use std::rc::Rc;

use jiff::Timestamp;
use serde_json::Map;

use self::census::{Census, Member};
use self::node::{Node, Progress, Unready};
use self::pool::{Pace, Pool};
use self::queue::Queue;
use self::record::{Halt, NodeFailure, Record, Stage};
use crate::render::rendered::Effect;

#[derive(Debug, Default)]
pub(crate) struct Decision {
    /// To be stored, with `halt`, before any node is touched.
    pub record: Record,
    pub halt: Option<Halt>,
    /// Values of `desiredConfig` to set now; `None` takes ours back.
    pub assignments: Vec<(Rc<str>, Option<String>)>,
    /// Nodes whose start-up taint is to be lifted.
    pub started: Vec<Rc<str>>,
    pub queue: Queue,
    /// When the soak ends.
    pub wake: Option<Timestamp>,
}

pub(crate) const HAS_A_PREDECESSOR: &str = "its nodes run the config of an earlier pool of this name, and deleting a pool \
    withdraws nothing; apply its KubeletConfigs again, or apply an empty one to withdraw their values";

impl Record {
    /// Starts on `config`, unless that is the config already.
    pub(crate) fn aim_at(&mut self, config: &str, effect: Effect, halt: Option<&Halt>, nodes: &[&Node]) {
        if self.config == config {
            return;
        }
        if self.finished && halt.is_none_or(|halt| !halt.stops(&self.config)) {
            self.last_good = Some(self.config.clone());
        }
        // A new pool that asks for nothing changes no node, so there is nothing to prove.
        if effect == Effect::SetsNothing && self.config.is_empty() && nodes.iter().all(|node| node.desired.is_empty()) {
            self.last_good = Some(config.to_owned());
        }
        self.stage = if self.last_good.as_deref() == Some(config) { Stage::Rolling } else { Stage::Canary };
        self.config = config.to_owned();
        self.finished = false;
    }

    /// Whether a first `config` that has no sources would take back what an earlier pool of this name handed out.
    pub(crate) fn would_undo_a_predecessor(&self, pool: &str, config: &str, nodes: &[&Node]) -> bool {
        self.config.is_empty() && nodes.iter().any(|node| node.is_served_by(pool) && node.desired != config)
    }
}

/// `exists` says whether a rendered config is there, and as we made it. No other is handed out.
pub(crate) fn decide(
    pool: &Pool,
    record: Record,
    nodes: &[&Node],
    exists: &dyn Fn(&str) -> bool,
    now: Timestamp,
) -> Decision {
    let mut decision = Decision { record, ..Decision::default() };
    let has_started = |node: &&&Node| node.taints_once_started.is_some() && node.runs(&node.desired);
    decision.started = nodes.iter().filter(has_started).map(|node| node.name.clone()).collect();
    if pool.has_unknown_rollout() {
        decision.halt = pool.halt.clone();
        return decision;
    }
    let record = &mut decision.record;
    if record.founded.is_none() && nodes.iter().any(|node| node.report.is_some()) {
        // By the API server's clock, like the times that it is compared with.
        record.founded = nodes.iter().map(|node| node.created).chain([pool.meta.created()]).max();
    }
    decision.halt = halt(pool.halt.as_ref(), &record.config, nodes);
    let Ok(pace) = pool.pace else { return decision };
    if decision.record.config.is_empty() {
        return decision;
    }

    decision.advance(nodes, pace, now);
    let census = Census::take(pool, &decision.record, nodes, now);
    // A rollback takes seconds and nearly always ends in a halt. No other node gets the config meanwhile.
    let trusted = decision.halt.is_none() && !census.members.iter().any(|it| it.targeted && it.node.is_rolling_back());
    decision.record.finished |= trusted && decision.record.stage == Stage::Rolling && census.is_finished();
    let trusted = trusted && !decision.record.is_held();
    decision.welcome(pool, &census, trusted, exists);
    if trusted && !pool.is_paused() && exists(&decision.record.config) {
        decision.hand_out(&census, pace.max_unavailable(nodes.len()));
    }
    decision
}

/// The first failure on `config` stands until the config changes, or that very node succeeds with it.
fn halt(standing: Option<&Halt>, config: &str, nodes: &[&Node]) -> Option<Halt> {
    let succeeds = |node: &Node| node.runs(config) && !node.is_paused();
    if let Some(halt) = standing
        && halt.stops(config)
        && !nodes.iter().any(|node| halt.came_from(&node.name) && succeeds(node))
    {
        return Some(halt.clone());
    }
    if config.is_empty() {
        return None;
    }
    nodes.iter().filter(|node| node.desired == config).find_map(|node| {
        let reason = node.rejection_reason()?;
        let node = node.name.to_string();
        Some(Halt::Failure(NodeFailure { config: config.to_owned(), node, reason, unknown: Map::new() }))
    })
}

impl Decision {
    /// From canary to soak to the rest, or back to the start when the canary is no longer healthy.
    fn advance(&mut self, nodes: &[&Node], pace: Pace, now: Timestamp) {
        let Record { config, stage, .. } = &mut self.record;
        let proves = |node: &Node| node.runs(config) && node.down().is_none() && !node.is_paused();
        if let Stage::Soaking { node: canary, .. } = stage
            && (self.halt.is_some() || !nodes.iter().any(|node| *node.name == **canary && proves(node)))
        {
            *stage = Stage::Canary;
        }
        if *stage == Stage::Canary
            && self.halt.is_none()
            && let Some(canary) = nodes.iter().find(|node| proves(node))
        {
            *stage = Stage::Soaking { node: canary.name.to_string(), since: now, unknown: Map::new() };
        }
        if let Stage::Soaking { since, .. } = stage {
            match since.checked_add(pace.soak).unwrap_or(Timestamp::MAX) {
                end if end <= now => *stage = Stage::Rolling,
                end => self.wake = Some(end),
            }
        }
    }

    /// Joining nodes get a proven config at once.
    fn welcome(&mut self, pool: &Pool, census: &Census, trusted: bool, exists: &dyn Fn(&str) -> bool) {
        let Record { config, last_good, stage, finished, founded, .. } = &self.record;
        let proven = *stage == Stage::Rolling && trusted && (*finished || !pool.is_paused());
        let offer = if proven { Some(config) } else { last_good.as_ref() }.filter(|offer| exists(offer));
        let takes_configs = |member: &&Member| !member.node.foreign && !member.node.has_lost_its_pod();
        for Member { node, joining, .. } in census.members.iter().filter(takes_configs) {
            let no_agent = node.report.is_none();
            if *joining {
                // An agent that is at work on either config finishes first.
                let occupied = !no_agent && [Some(config), last_good.as_ref()].contains(&Some(&node.desired));
                if let Some(offer) = offer.filter(|offer| !occupied && **offer != node.desired) {
                    self.assignments.push((node.name.clone(), Some(offer.clone())));
                }
            } else if no_agent && node.is_served_by(pool.name()) && founded.is_some_and(|time| node.created > time) {
                // Its agent never came. By now it runs pods, and must be rolled out like the rest when one does.
                self.assignments.push((node.name.clone(), None));
            }
        }
    }

    fn hand_out(&mut self, census: &Census, limit: usize) {
        let config = &self.record.config;
        let unavailable = census.unavailable().count();
        let Turns { ready, already_out } = Turns::of(census, limit);
        if self.record.stage == Stage::Rolling {
            self.assignments.extend(already_out.iter().map(|node| (node.name.clone(), Some(config.clone()))));
            let updating = census.updating().filter(|node| node.desired == *config && node.out_of_service().is_none());
            self.queue = Queue {
                config: config.clone(),
                limit,
                // Those just assigned are counted already.
                unavailable,
                updating: updating.map(|node| node.name.clone()).collect(),
                waiting: ready.iter().map(|node| node.name.clone()).collect(),
            };
        } else if census.canary().is_none() {
            let canary = ready.first().filter(|_| unavailable < limit).or(already_out.first());
            self.assignments.extend(canary.map(|node| (node.name.clone(), Some(config.clone()))));
        }
    }
}

/// The nodes that still need the config, in the order in which they get it.
struct Turns<'a> {
    /// Each of these takes a slot.
    ready: Vec<&'a Node>,
    /// These hold one already, and may have it now.
    already_out: Vec<&'a Node>,
}

impl<'a> Turns<'a> {
    fn of(census: &Census<'a>, limit: usize) -> Self {
        let mut outdated: Vec<&Member> = census.outdated().collect();
        // First those that an earlier config failed on: they need it most, and are the best test of a correction.
        outdated.sort_by_cached_key(|&&Member { node, progress, .. }| {
            let zone = node.zone();
            (progress != Progress::Rejected, zone.is_none(), zone, node.created, &*node.name)
        });
        let mut room = limit.saturating_sub(census.updating().count());
        let mut turns = Self { ready: Vec::new(), already_out: Vec::new() };
        for &Member { node, progress, .. } in outdated {
            let may_be_its_config = progress != Progress::Done || matches!(node.unready, Some(Unready::Unwell(_)));
            if progress == Progress::Busy {
                turns.already_out.push(node);
            } else if node.out_of_service().is_none() {
                turns.ready.push(node);
            } else if room > 0 && (node.unready.is_none() || may_be_its_config) {
                // Cordoned, or possibly broken by its config. One that is down for no such reason could prove nothing.
                room -= 1;
                turns.already_out.push(node);
            }
        }
        turns
    }
}

#[cfg(test)]
mod tests;
