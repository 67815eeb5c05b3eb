//! Reads an agent's report back from its Node's annotations.

use std::fmt;

use jiff::Timestamp;

use crate::VERSION;
use crate::annotations::{self, PROBATION};
use crate::condition::Condition;
use crate::object::Meta;
use crate::probation::{OnProbation, PendingChecks};
use crate::reason::{NodeState, Reason};
use crate::text::shorten;

/// The parts of a [`Report`](super::Report) that the controller and the CLI read from a Node.
#[derive(Clone, Debug, PartialEq)]
pub struct PublishedReport {
    /// `None` for a state that this release does not know.
    pub state: Option<NodeState>,
    /// As `Code: message`, for people. Decisions go by `conditions`.
    pub reason: String,
    /// Worst first, without their messages and without the warnings. Empty if the report is `unreadable`.
    pub conditions: Box<[Condition]>,
    pub warnings: Box<[PublishedWarning]>,
    /// Set if nothing can be concluded from this report.
    pub unreadable: Option<UnreadableReport>,
    /// The desired config that `state` and `reason` are about.
    pub observed: String,
    pub current: String,
    pub paused: bool,
    /// Set while `current` is on probation.
    pub probation: Option<PendingChecks>,
    pub agent_version: String,
    pub controller_version: String,
    pub overridden: String,
    pub applied_at: Option<Timestamp>,
    /// As in the annotation `evicted`.
    pub evicted: Box<str>,
    /// `None` if its agent has not said.
    pub has_secrets: Option<bool>,
}

/// One entry of a Node's `warnings` annotation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublishedWarning {
    /// As `Code: message`.
    pub text: String,
    /// As in [`Condition`]. Empty if the agent gave none.
    pub cause: String,
    pub field: String,
}

/// Why a Node's annotations do not tell how its config is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnreadableReport {
    NoConditions,
    /// The annotation is damaged, or has a word that this release does not know.
    InvalidAnnotation {
        name: &'static str,
        error: Box<str>,
    },
    /// The worst condition is not the one that `state` and `reason` name.
    StaleConditions,
}

impl PublishedReport {
    /// `None` for a Node without an agent.
    pub fn from_node(meta: &Meta) -> Option<Self> {
        if meta.annotation(annotations::STATE).is_empty() {
            return None;
        }
        let (conditions, probation, unreadable) = match (read_conditions(meta), read_probation(meta)) {
            (Ok(conditions), Ok(probation)) => (conditions, probation, None),
            (Err(error), _) | (_, Err(error)) => (Vec::new(), None, Some(error)),
        };
        Some(Self {
            state: NodeState::parse(meta.annotation(annotations::STATE)),
            reason: meta.annotation(annotations::REASON).to_owned(),
            warnings: read_warnings(meta, &conditions),
            conditions: conditions.into_iter().filter(|condition| !condition.is_warning()).collect(),
            unreadable,
            observed: meta.annotation(annotations::OBSERVED_CONFIG).to_owned(),
            current: meta.annotation(annotations::CURRENT_CONFIG).to_owned(),
            paused: !meta.annotation(annotations::PAUSED).is_empty(),
            probation,
            agent_version: meta.annotation(annotations::AGENT_VERSION).to_owned(),
            controller_version: meta.annotation(annotations::CONTROLLER_VERSION).to_owned(),
            overridden: meta.annotation(annotations::OVERRIDDEN).to_owned(),
            applied_at: meta.annotation(annotations::APPLIED_AT).parse().ok(),
            evicted: meta.annotation(annotations::EVICTED).into(),
            has_secrets: meta.annotation(annotations::HAS_SECRETS).parse().ok(),
        })
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.state, Some(NodeState::Degraded | NodeState::Unreconcilable))
    }
}

/// The conditions, if they agree with the state and the reason.
fn read_conditions(meta: &Meta) -> Result<Vec<Condition>, UnreadableReport> {
    let state = meta.annotation(annotations::STATE);
    let state =
        NodeState::parse(state).ok_or_else(|| invalid(annotations::STATE, format!("unknown state `{state}`")))?;
    let conditions: Vec<Condition> = match meta.annotation(annotations::CONDITIONS) {
        "" => return Err(UnreadableReport::NoConditions),
        list => serde_json::from_str(list).map_err(|error| invalid(annotations::CONDITIONS, error))?,
    };
    let worst = conditions.iter().find(|condition| !condition.is_warning());
    let agrees = match (worst, Reason::parse(meta.annotation(annotations::REASON))) {
        (Some(worst), Some(reason)) => worst.code == reason.code && worst.severity.state() == state,
        (None, None) => state == NodeState::Done,
        _ => false,
    };
    if agrees { Ok(conditions) } else { Err(UnreadableReport::StaleConditions) }
}

/// The `conditions` annotation lists the warnings in the same order as the `warnings` annotation.
fn read_warnings(meta: &Meta, conditions: &[Condition]) -> Box<[PublishedWarning]> {
    let mut listed = conditions.iter().filter(|condition| condition.is_warning());
    let mut warnings = Vec::new();
    for text in meta.annotation(annotations::WARNINGS).split(annotations::WARNING_SEPARATOR) {
        let Some(reason) = Reason::parse(text) else { continue };
        let (cause, field) = match listed.next() {
            Some(condition) if condition.code == reason.code => (condition.cause.clone(), condition.field.clone()),
            _ => (String::new(), String::new()),
        };
        warnings.push(PublishedWarning { text: text.to_owned(), cause, field });
    }
    warnings.into()
}

fn read_probation(meta: &Meta) -> Result<Option<PendingChecks>, UnreadableReport> {
    match meta.annotation(PROBATION) {
        "" => Ok(None),
        text => match serde_json::from_str::<OnProbation>(text) {
            Ok(probation) => Ok(Some(probation.checks)),
            Err(error) => Err(invalid(PROBATION, error)),
        },
    }
}

fn invalid(name: &'static str, error: impl ToString) -> UnreadableReport {
    UnreadableReport::InvalidAnnotation { name, error: shorten(&error.to_string(), 200).into() }
}

impl fmt::Display for UnreadableReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoConditions => f.write_str("its agent lists no conditions")?,
            Self::InvalidAnnotation { name, error } => write!(f, "its annotation {name} cannot be read: {error}")?,
            Self::StaleConditions => f.write_str("its conditions do not match its state and reason")?,
        }
        write!(f, "; start an agent of release {VERSION} on it")
    }
}
