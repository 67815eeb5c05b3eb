//! Answers "where is this pool's rollout?" for the pool's status, `nodes --wait` and `rollout status`.

use agent_api::crd::selector::Selector;
use agent_api::text::{shorten, some_of};
use jiff::Timestamp;

use super::census::Census;
use super::halt::Halt;
use super::hold::Hold;
use super::node::{Node, Progress};
use super::policy::StepNumber;
use super::pool::{Pool, PoolError, PoolSettings};
use super::record::{Record, Stage, TrialPhase, later};
use crate::decision::SHORTEST_DEFAULT_SOAK;
use crate::evidence::{Cause, CauseCode};

/// How many nodes a message names before it counts the rest.
pub(super) const MAX_NAMED: usize = 5;

/// One pool's rollout at one moment, worked out from the pool's stored record and its nodes.
pub struct Rollout<'a> {
    pub pool: &'a Pool,
    pub record: Record,
    pub census: Census<'a>,
    pub state: RolloutState<'a>,
    /// A failure that a node shows may be from before `rollout retry`.
    pub(crate) is_retrying: bool,
}

/// What a rollout is doing, or what it is waiting for.
pub enum RolloutState<'a> {
    /// Every node runs the pool's config, and is ready.
    Updated,
    /// The config that is being rolled out has failed.
    Halted(&'a Halt),
    /// A config has failed, and the pool has left it, as after `onFailure: Revert`.
    HaltedOnOtherConfig(&'a Halt),
    /// These nodes have failed on the config that the pool is rolling back to.
    RollbackFailed(Vec<&'a Node>),
    InvalidPool(&'a PoolError),
    RenderFailed,
    Paused,
    InvalidPolicy(&'a str),
    UnknownPolicy(&'a str),
    /// These nodes have the new config, and their reports cannot be read.
    UnknownNodeStatus(Vec<&'a Node>),
    Canary(Vec<&'a Node>),
    Assessing,
    /// A check is unknown, or fails and has yet to halt the pool.
    AwaitingEvidence(Vec<Cause>),
    /// All that is left are these nodes, each blocked by something of its own.
    NodesWaiting(Vec<&'a Node>),
    /// No node that can be updated matches the policy's canary selector.
    NoCanary(&'a Selector),
    Probing {
        step: Option<StepNumber>,
        node: String,
    },
    Soaking {
        canaries: Vec<String>,
        /// `None` while it lasts for their probation.
        until: Option<Timestamp>,
    },
    Rolling {
        step: Option<StepNumber>,
        nodes: Vec<&'a Node>,
    },
    RollingBack(Vec<&'a Node>),
    AwaitingPromotion(StepNumber),
    Pausing {
        step: StepNumber,
        until: Timestamp,
    },
    OutsideWindow {
        until: Timestamp,
    },
    /// These unavailable nodes use up `maxUnavailable`.
    Blocked {
        max_unavailable: usize,
        nodes: Vec<&'a Node>,
    },
    /// Nothing holds the rollout. The node is the first that does not run the config yet.
    Waiting(Option<&'a Node>),
}

impl<'a> Rollout<'a> {
    /// `nodes` are the pool's members.
    pub fn observe(pool: &'a Pool, nodes: &[&'a Node], now: Timestamp) -> Self {
        let record = pool.record_or_default();
        let census = Census::take(pool, &record, nodes, now);
        let state = find_state(pool, &record, &census, now);
        Self { pool, is_retrying: record.retry_grace(now).is_some(), record, census, state }
    }

    /// Such as "3 of 5 nodes run rendered-worker-1a2b".
    pub(crate) fn describe_progress(&self) -> String {
        match self.record.config.as_str() {
            "" => "no config is rendered yet".to_owned(),
            config => format!("{} of {} nodes run {config}", self.census.updated().count(), self.census.members.len()),
        }
    }

    fn hint_at_promotion(&self) -> String {
        match self.record.waits.iter().any(|wait| wait.code.is_promotable()) {
            true => format!("; if that lasts, `kubelet-agent rollout promote {}` goes on", self.pool.name()),
            false => String::new(),
        }
    }

    /// What the rollout waits for, and what a person can do about it. Empty once it is `Updated`.
    pub fn describe_state(&self) -> String {
        let pool = self.pool.name();
        match &self.state {
            RolloutState::Updated => String::new(),
            RolloutState::Halted(halt) | RolloutState::HaltedOnOtherConfig(halt) => halt.message(pool),
            RolloutState::RollbackFailed(nodes) => format!(
                "the rollback has failed on {}. Each such node keeps a slot; to go past them, run `kubelet-agent \
                 rollout undo {pool} --max-unavailable N`",
                describe_nodes(nodes)
            ),
            RolloutState::InvalidPool(error) => error.message().to_owned(),
            RolloutState::RenderFailed => "see RenderDegraded".to_owned(),
            RolloutState::Paused => format!("the pool is paused; to go on, {}", self.pool.how_to_resume()),
            RolloutState::InvalidPolicy(why) | RolloutState::UnknownPolicy(why) => (*why).to_owned(),
            RolloutState::UnknownNodeStatus(nodes) => {
                format!("no other node starts until these can be read: {}", describe_nodes(nodes))
            }
            RolloutState::Canary(nodes) | RolloutState::RollingBack(nodes) => {
                format!("waiting for {}{}", describe_nodes(nodes), self.hint_at_promotion())
            }
            RolloutState::Assessing => "the nodes' reports are being assessed".to_owned(),
            RolloutState::AwaitingEvidence(causes) => {
                let messages: Vec<_> = causes.iter().map(|cause| cause.message.as_str()).collect();
                let promote = format!("; to go on without that evidence, run `kubelet-agent rollout promote {pool}`");
                messages.join("; ") + if causes.iter().any(|cause| cause.code.is_promotable()) { &promote } else { "" }
            }
            RolloutState::NodesWaiting(nodes) => {
                format!("these take their turn when they can: {}", describe_nodes(nodes))
            }
            RolloutState::NoCanary(selector) => {
                format!("no node that can be updated has the canary's labels, {selector}; label one")
            }
            RolloutState::Probing { step, node } => format!("{}a probe pod runs on {node}", step_prefix(*step)),
            RolloutState::Soaking { canaries, until } => {
                let end = until.map_or_else(|| "its probation is over".to_owned(), |until| format!("{until:.0}"));
                let (first, others) = canaries.split_first().map_or(("", &[][..]), |(first, others)| (first, others));
                let beside =
                    if others.is_empty() { String::new() } else { format!(", as does {}", some_of(others, MAX_NAMED)) };
                format!("the canary {first} soaks until {end}{beside}")
            }
            RolloutState::Rolling { step, nodes } => {
                format!("{}waiting for {}{}", step_prefix(*step), describe_nodes(nodes), self.hint_at_promotion())
            }
            RolloutState::AwaitingPromotion(step) => format!("{step} waits for `kubelet-agent rollout promote {pool}`"),
            RolloutState::Pausing { step, until } => format!("{step} pauses until {until:.0}"),
            RolloutState::OutsideWindow { until } => format!("no change starts until the window opens at {until:.0}"),
            RolloutState::Blocked { max_unavailable, nodes } => {
                format!("maxUnavailable is {max_unavailable}, and these are unavailable: {}", describe_nodes(nodes))
            }
            RolloutState::Waiting(Some(node)) => {
                let awaits_its_turn = node.progress() == Progress::Done
                    && node.out_of_service_reason().is_none()
                    && node.desired != self.record.config;
                let why = match node.skip_reason() {
                    Some(reason) => reason.to_owned(),
                    None if awaits_its_turn => "it has yet to be given the config".to_owned(),
                    None => node.activity(),
                };
                format!("waiting for {} ({why})", node.name)
            }
            RolloutState::Waiting(None) => "waiting for nodes to become ready".to_owned(),
        }
    }
}

impl RolloutState<'_> {
    /// The documented reason of the pool's `Updating` condition.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Updated => "Updated",
            Self::Halted(_) | Self::HaltedOnOtherConfig(_) => "Halted",
            Self::RollbackFailed(_) | Self::RollingBack(_) => "GoingBack",
            Self::InvalidPool(error) => error.reason(),
            Self::RenderFailed => "RenderFailed",
            Self::Paused => "Paused",
            Self::InvalidPolicy(_) => "InvalidPolicy",
            Self::UnknownPolicy(_) => "UnknownPolicy",
            Self::UnknownNodeStatus(_) => "UnknownNodeStatus",
            Self::Canary(_) => "Canary",
            Self::Assessing => "Assessing",
            Self::AwaitingEvidence(_) => "AwaitingEvidence",
            Self::NodesWaiting(_) => "NodesWaiting",
            Self::Blocked { .. } => "Blocked",
            Self::NoCanary(_) => "NoCanary",
            Self::Probing { .. } => "Probing",
            Self::Soaking { .. } => "Soaking",
            Self::Rolling { .. } => "Rolling",
            Self::AwaitingPromotion(_) => "AwaitingPromotion",
            Self::Pausing { .. } => "Pausing",
            Self::OutsideWindow { .. } => "OutsideWindow",
            Self::Waiting(_) => "Waiting",
        }
    }

    /// The status of the pool's `Updating` condition: false once the rollout is over, and while it is stopped.
    pub(crate) fn is_updating(&self) -> bool {
        !matches!(
            self,
            Self::Updated
                | Self::Halted(_)
                | Self::HaltedOnOtherConfig(_)
                | Self::InvalidPool(_)
                | Self::RenderFailed
                | Self::Paused
                | Self::InvalidPolicy(_)
                | Self::UnknownPolicy(_)
                | Self::UnknownNodeStatus(_)
        )
    }
}

fn find_state<'a>(pool: &'a Pool, record: &Record, census: &Census<'a>, now: Timestamp) -> RolloutState<'a> {
    if is_updated(pool, record, census) {
        return RolloutState::Updated;
    }
    match &pool.halt {
        Some(halt) if halt.stops(&record.config) => return RolloutState::Halted(halt),
        _ if record.is_pinned() && census.rejecting().next().is_some() => {
            return RolloutState::RollbackFailed(census.rejecting().collect());
        }
        Some(halt) => return RolloutState::HaltedOnOtherConfig(halt),
        None => {}
    }
    let hold = Hold::find(pool, record, now);
    let settings = match (&pool.settings, hold) {
        (Err(error), _) => return RolloutState::InvalidPool(error),
        _ if pool.target().is_empty() => return RolloutState::RenderFailed,
        (_, Some(Hold::RenderFailed)) => return RolloutState::RenderFailed,
        (_, Some(Hold::Paused)) => return RolloutState::Paused,
        (_, Some(Hold::InvalidPolicy(why))) => return RolloutState::InvalidPolicy(why),
        (_, Some(Hold::UnknownPolicy(why))) => return RolloutState::UnknownPolicy(why),
        (Ok(settings), _) => *settings,
    };
    let unknown: Vec<&Node> = census.unknown_outcomes(record).collect();
    if !unknown.is_empty() {
        return RolloutState::UnknownNodeStatus(unknown);
    }

    let step = record.step_number(pool.policy.rules());
    let mut nodes: Vec<&Node> = census.updating().collect();
    if matches!(hold, Some(Hold::OutsideWindow { .. })) {
        // The checks of an earlier config may never end. What such a node waits for is its turn.
        nodes.retain(|node| node.desired == record.config || node.progress() != Progress::Probation);
    }
    // These two are part of every rollout.
    let is_routine = |wait: &Cause| matches!(wait.code, CauseCode::Assessing | CauseCode::NodeCheckPending);
    if !record.waits.iter().all(is_routine) {
        return RolloutState::AwaitingEvidence(record.waits.clone());
    }
    let probed_node = record.open_trial().map(|trial| &trial.node);
    let probed_node = probed_node.filter(|name| nodes.iter().all(|node| *node.name != **name));
    match (&record.stage, hold, step) {
        _ if let Some(node) = probed_node => RolloutState::Probing { step, node: node.clone() },
        _ if nodes.is_empty() && record.soaking().next().is_some() => find_soak(record, census, settings),
        _ if record.rolling_back && !nodes.is_empty() => RolloutState::RollingBack(nodes),
        (Stage::Canary, ..) if !nodes.is_empty() => RolloutState::Canary(nodes),
        (_, Some(Hold::AwaitingPromotion), Some(step)) => RolloutState::AwaitingPromotion(step),
        (_, Some(Hold::Pausing { until }), Some(step)) => RolloutState::Pausing { step, until },
        _ if !nodes.is_empty() => RolloutState::Rolling { step, nodes },
        (_, Some(Hold::OutsideWindow { until }), _) if census.outdated().next().is_some() => {
            RolloutState::OutsideWindow { until }
        }
        _ if record.waits.iter().any(|wait| wait.code == CauseCode::Assessing) => RolloutState::Assessing,
        _ => find_idle_state(pool, record, census, settings),
    }
}

fn find_soak<'a>(record: &Record, census: &Census, settings: PoolSettings) -> RolloutState<'a> {
    let canaries: Vec<_> = record.soaking().map(|trial| trial.node.clone()).collect();
    let mut nodes = census.members.iter().map(|member| member.node);
    let is_on_probation = nodes.any(|node| node.probation().is_some() && canaries.iter().any(|it| **it == *node.name));
    let ends = record.soaking().filter_map(|trial| match trial.phase {
        TrialPhase::Soaking { since } => Some(later(since?, settings.soak.unwrap_or(SHORTEST_DEFAULT_SOAK))),
        _ => None,
    });
    let until = if settings.soak.is_some() || !is_on_probation { ends.max() } else { None };
    RolloutState::Soaking { canaries, until }
}

fn is_updated(pool: &Pool, record: &Record, census: &Census) -> bool {
    if record.config.is_empty() || pool.halt.is_some() || pool.settings.is_err() || record.open_trial().is_some() {
        return false;
    }
    census.members.iter().all(|member| {
        // In a pool that autoscales, some node is always joining.
        if member.joining {
            member.targeted && member.node.unreadable_report().is_none()
        } else {
            member.is_updated() && member.node.out_of_service_reason().is_none()
        }
    })
}

/// The state of a rollout that nothing holds, and in which no node is updating.
fn find_idle_state<'a>(
    pool: &'a Pool,
    record: &Record,
    census: &Census<'a>,
    settings: PoolSettings,
) -> RolloutState<'a> {
    let deferred: Vec<&Node> = census.deferred().collect();
    if !deferred.is_empty() && census.due().next().is_none() {
        return RolloutState::NodesWaiting(deferred);
    }
    if record.stage == Stage::Canary
        && let Some(selector) = &pool.policy.rules().canary
        && !census.due().any(|member| member.node.is_selected_by(selector))
    {
        return RolloutState::NoCanary(selector);
    }
    let nodes: Vec<&Node> = census.unavailable().collect();
    if !nodes.is_empty() && !record.rolling_back {
        return RolloutState::Blocked {
            max_unavailable: settings.max_unavailable.as_budget(census.members.len()),
            nodes,
        };
    }
    RolloutState::Waiting(census.members.iter().find(|member| !member.is_updated()).map(|member| member.node))
}

fn step_prefix(step: Option<StepNumber>) -> String {
    step.map(|step| format!("{step}, ")).unwrap_or_default()
}

/// Names the first few of `nodes`, each with what it is doing.
pub(super) fn describe_nodes(nodes: &[&Node]) -> String {
    let described: Vec<_> =
        nodes.iter().map(|node| format!("{} ({})", node.name, shorten(&node.activity(), 600))).collect();
    some_of(&described, MAX_NAMED)
}
