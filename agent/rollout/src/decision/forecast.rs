//! How a rollout would go, for `plan`. It chooses canaries and orders nodes by the controller's own functions.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use agent_api::text::some_of;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::trials::DEFAULT_PROBATION;
use crate::census::Census;
use crate::node::Node;
use crate::outlook::Outlook;
use crate::policy::{Policy, Step, StepNumber};
use crate::pool::{Pool, PoolSettings};
use crate::record::{Record, TrialPhase, later};
use crate::state::{Rollout, RolloutState};
use crate::update_order::UpdateOrder;
use crate::window::Opening;

/// Until a node frees its slot. A drain takes a default grace period, and about as long for its pods to be `Ready`.
const RESTART: Duration = Duration::from_secs(5);
const DRAIN: Duration = Duration::from_secs(60);
/// A canary's two probes.
const PROBES: Duration = Duration::from_secs(10);

/// What one node would have to do for the config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeWork {
    Nothing,
    Restart,
    Drain,
    /// It would wait or refuse for a cause of its own, so the rollout passes over it.
    Blocked,
}

/// An item of `rollouts` in `plan -o json`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RolloutForecast {
    pub pool: String,
    /// In the order in which they start.
    pub canaries: Vec<String>,
    /// The nodes that follow, in order. Each group ends before the next begins.
    pub groups: Vec<NodeGroup>,
    pub max_unavailable: usize,
    pub waits: Vec<RolloutWait>,
    /// Without the waits whose end is not known.
    pub estimate_seconds: u64,
}

/// The nodes of one zone that go in one step.
#[derive(Debug, Serialize)]
pub struct NodeGroup {
    pub zone: Option<String>,
    pub nodes: Vec<String>,
}

/// Something that a rollout would wait for.
#[derive(Debug, PartialEq)]
pub enum RolloutWait {
    Resume,
    Retry,
    ValidPolicy(String),
    Window {
        opens: Timestamp,
    },
    /// These nodes use up `maxUnavailable`.
    FreeSlot(Vec<String>),
    Canary,
    /// No check can show the harm of this field.
    PromotionOf(String),
    Soak(Duration),
    Promotion(StepNumber),
    Pause(StepNumber, Duration),
    NodeForStep(StepNumber),
    Checks(Vec<String>),
    BlockedNodes(Vec<String>),
}

impl fmt::Display for RolloutWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resume => f.write_str("the end of its pause"),
            Self::Retry => f.write_str("`rollout retry`, since this config has halted it"),
            Self::ValidPolicy(why) => write!(f, "a RolloutPolicy that it can follow: {why}"),
            Self::Window { opens } => write!(f, "its window, which opens at {opens:.0}"),
            Self::FreeSlot(nodes) => write!(f, "a free slot, since {} use up maxUnavailable", some_of(nodes, 3)),
            Self::Canary => f.write_str("a node that the policy's canary.nodeSelector selects"),
            Self::PromotionOf(field) => write!(f, "`rollout promote` at the canary, since no check can judge {field}"),
            Self::Soak(length) => write!(f, "the canaries' soak of {}", show(*length)),
            Self::Promotion(step) => write!(f, "`rollout promote` at {step}"),
            Self::Pause(step, length) => write!(f, "a pause of {} at {step}", show(*length)),
            Self::NodeForStep(step) => write!(f, "a node that {step} selects"),
            Self::Checks(names) => write!(f, "the checks {}, before the first node and after each", some_of(names, 5)),
            Self::BlockedNodes(nodes) => write!(f, "what blocks {}; the other nodes go first", some_of(nodes, 3)),
        }
    }
}

impl Serialize for RolloutWait {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// About how long the rest of a rollout takes. `None` while it waits for a person, or for something that has no end.
/// `per_batch` is how long nodes have been seen to hold their slots.
pub fn time_left(rollout: &Rollout, per_batch: Option<Duration>, now: Timestamp) -> Option<Duration> {
    let Rollout { pool, record, census, state, .. } = rollout;
    let (settings, rules) = (pool.settings.as_ref().ok()?, pool.policy.rules());
    let from_now = |time: Timestamp| time.duration_since(now).try_into().unwrap_or(Duration::ZERO);
    let soak = settings.soak.unwrap_or(DEFAULT_PROBATION);
    let mut left = match state {
        RolloutState::Updated => return Some(Duration::ZERO),
        RolloutState::OutsideWindow { until } | RolloutState::Pausing { until, .. } => from_now(*until),
        RolloutState::Canary(_)
        | RolloutState::Assessing
        | RolloutState::Probing { .. }
        | RolloutState::Soaking { .. }
        | RolloutState::Rolling { .. }
        | RolloutState::RollingBack(_)
        | RolloutState::Waiting(_) => Duration::ZERO,
        _ => return None,
    };
    let soak_ends = record.soaking().map(|trial| match trial.phase {
        TrialPhase::Soaking { since: Some(since) } => from_now(later(since, soak)),
        _ => soak,
    });
    left += soak_ends.max().unwrap_or(if record.is_past_its_canary() { Duration::ZERO } else { PROBES + soak });
    let begun = record.step_progress().map_or(0, |it| it.index + usize::from(it.pausing_since.is_some()));
    for step in rules.steps.iter().skip(if record.is_proven() { usize::MAX } else { begun }) {
        match step {
            Step::Pause(length) => left = left.saturating_add(*length),
            Step::AwaitPromotion => return None,
            Step::Nodes(_) | Step::Selected(_) => {}
        }
    }
    let mut by_zone: BTreeMap<Option<&str>, usize> = BTreeMap::new();
    for node in census.due().map(|member| member.node).chain(census.updating().filter(|it| it.desired == record.config))
    {
        *by_zone.entry(node.zone()).or_default() += 1;
    }
    let budget = if record.rolling_back { pool.rollback_budget(*settings) } else { settings.max_unavailable };
    let slots = budget.as_budget(census.members.len()).max(1);
    let batches: usize = by_zone.values().map(|nodes| nodes.div_ceil(slots)).sum();
    Some(left.saturating_add(per_batch.unwrap_or(RESTART).saturating_mul(batches.try_into().unwrap_or(u32::MAX))))
}

/// Such as `1h 5m`.
pub fn show(length: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(length.as_secs().try_into().unwrap_or(i64::MAX)))
}

/// A rollout that is played through without a cluster.
pub struct Rehearsal<'a> {
    pub pool: &'a Pool,
    pub settings: PoolSettings,
    /// Pointed at the new config.
    pub record: Record,
    pub nodes: &'a [&'a Node],
    pub outlook: &'a Outlook,
    pub work: &'a dyn Fn(&Node) -> NodeWork,
    pub now: Timestamp,
}

impl Rehearsal<'_> {
    pub fn forecast(mut self) -> RolloutForecast {
        let Self { pool, nodes, work, now, .. } = self;
        let census = Census::take(pool, &self.record, nodes, now);
        let is_rollback = self.record.rolling_back;
        let budget = if is_rollback { pool.rollback_budget(self.settings) } else { self.settings.max_unavailable };
        let limit = budget.as_budget(nodes.len());
        let order = if is_rollback { UpdateOrder::rollback } else { UpdateOrder::forward };
        let (blocked, mut due): (Vec<_>, Vec<_>) =
            order(&census, nodes.len()).all().partition(|node| work(node) == NodeWork::Blocked);
        let mut forecast = RolloutForecast {
            pool: pool.name().to_owned(),
            canaries: Vec::new(),
            groups: Vec::new(),
            max_unavailable: limit,
            waits: Vec::from_iter(pool.is_paused().then_some(RolloutWait::Resume)),
            estimate_seconds: 0,
        };
        let mut slots = limit;
        if !is_rollback {
            let down: Vec<_> = census.unavailable().filter(|node| node.out_of_service_reason().is_some()).collect();
            slots = limit.saturating_sub(down.len()).max(1);
            self.add_holds(&mut forecast, (down.len() >= limit).then(|| names(&down)));
            self.add_canaries(&mut forecast, &mut due);
            self.add_steps(&mut forecast, &mut due, slots);
        }
        self.add_nodes(&mut forecast, &due, slots);
        forecast.waits.extend((!blocked.is_empty()).then(|| RolloutWait::BlockedNodes(names(&blocked))));
        forecast
    }

    fn add_holds(&self, forecast: &mut RolloutForecast, slots_taken_by: Option<Vec<String>>) {
        let (pool, rules) = (self.pool, self.pool.policy.rules());
        if pool.halt.as_ref().is_some_and(|halt| halt.stops(&self.record.config) && !halt.is_forecast()) {
            forecast.waits.push(RolloutWait::Retry);
        }
        if let Policy::Invalid(why) | Policy::Unknown(why) = &pool.policy {
            forecast.waits.push(RolloutWait::ValidPolicy(why.clone()));
        }
        if let Some(Opening::Closed { until }) = rules.window.as_ref().map(|window| window.at(self.now)) {
            forecast.waits.push(RolloutWait::Window { opens: until });
            forecast.takes(until.duration_since(self.now).unsigned_abs());
        }
        forecast.waits.extend(slots_taken_by.map(RolloutWait::FreeSlot));
        if !rules.checks.is_empty() {
            forecast.waits.push(RolloutWait::Checks(rules.checks.iter().map(|check| check.name.clone()).collect()));
        }
    }

    /// Those that the policy selects come first. Other kinds of node get theirs later.
    fn add_canaries(&mut self, forecast: &mut RolloutForecast, due: &mut Vec<&Node>) {
        if self.record.is_proven() {
            return;
        }
        let selector = if self.record.is_past_its_canary() { None } else { self.pool.policy.rules().canary.as_ref() };
        if selector.is_some_and(|selector| !self.nodes.iter().any(|node| node.is_selected_by(selector))) {
            forecast.waits.push(RolloutWait::Canary);
        }
        let under_way = self.record.trials.iter().filter(|trial| trial.is_canary && trial.is_under_way());
        forecast.canaries.extend(under_way.map(|trial| trial.node.clone()));
        // One that waits for its first probe has not been told yet.
        due.retain(|node| !forecast.canaries.iter().any(|canary| *canary == *node.name));
        let soak = self.settings.soak.unwrap_or(DEFAULT_PROBATION);
        let mut soaked = 0;
        for selector in [selector, None] {
            let is_selected = |node: &&Node| selector.is_none_or(|it| node.is_selected_by(it));
            while let Some(node) = self.record.choose_canary(self.outlook, due.iter().copied().filter(is_selected)) {
                let trial = self.record.new_trial(self.outlook, node, true, self.now);
                forecast.canaries.push(trial.node.clone());
                forecast.takes(self.time_of(node) + PROBES);
                self.record.trials.push(trial);
                due.retain(|other| other.name != node.name);
            }
            if std::mem::replace(&mut soaked, forecast.canaries.len()) < soaked {
                forecast.takes(soak);
            }
        }
        if !forecast.canaries.is_empty() {
            let uncheckable = self.record.change.as_ref().and_then(|change| change.uncheckable_field.clone());
            forecast.waits.extend(uncheckable.map(RolloutWait::PromotionOf));
            forecast.waits.extend((!soak.is_zero()).then_some(RolloutWait::Soak(soak)));
        }
    }

    fn add_steps(&self, forecast: &mut RolloutForecast, due: &mut Vec<&Node>, slots: usize) {
        let steps = &self.pool.policy.rules().steps;
        let done =
            if self.record.is_finished() { steps.len() } else { self.record.step_progress().map_or(0, |it| it.index) };
        let mut updated = forecast.canaries.len();
        for (index, step) in steps.iter().enumerate().skip(done) {
            let number = StepNumber { number: index + 1, total: steps.len() };
            let nodes: Vec<_> = match step {
                Step::Nodes(share) => {
                    due.drain(..share.as_goal(self.nodes.len()).saturating_sub(updated).min(due.len())).collect()
                }
                Step::Selected(selector) => {
                    let selects_none = !self.nodes.iter().any(|node| node.is_selected_by(selector));
                    forecast.waits.extend(selects_none.then_some(RolloutWait::NodeForStep(number)));
                    due.extract_if(.., |node| node.is_selected_by(selector)).collect()
                }
                Step::Pause(length) => {
                    forecast.waits.push(RolloutWait::Pause(number, *length));
                    forecast.takes(*length);
                    continue;
                }
                Step::AwaitPromotion => {
                    forecast.waits.push(RolloutWait::Promotion(number));
                    continue;
                }
            };
            updated += nodes.len();
            self.add_nodes(forecast, &nodes, slots);
        }
    }

    fn add_nodes(&self, forecast: &mut RolloutForecast, nodes: &[&Node], slots: usize) {
        let changing: Vec<_> = nodes.iter().copied().filter(|node| (self.work)(node) != NodeWork::Nothing).collect();
        for zone in changing.chunk_by(|a, b| a.zone() == b.zone()) {
            for batch in zone.chunks(slots.max(1)) {
                forecast.takes(batch.iter().map(|node| self.time_of(node)).max().unwrap_or_default());
            }
            let name = zone.first().and_then(|node| node.zone()).map(str::to_owned);
            forecast.groups.push(NodeGroup { zone: name, nodes: names(zone) });
        }
    }

    fn time_of(&self, node: &Node) -> Duration {
        if (self.work)(node) == NodeWork::Drain { DRAIN } else { RESTART }
    }
}

impl RolloutForecast {
    fn takes(&mut self, length: Duration) {
        self.estimate_seconds = self.estimate_seconds.saturating_add(length.as_secs());
    }
}

fn names(nodes: &[&Node]) -> Vec<String> {
    nodes.iter().map(|node| node.name.to_string()).collect()
}
