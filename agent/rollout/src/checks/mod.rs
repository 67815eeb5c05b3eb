//! A RolloutPolicy's own checks: what they ask, and what the answers mean.

mod answer;
pub mod cel;
pub mod prometheus;

use std::sync::Arc;
use std::time::Duration;

use agent_api::crd::rollout_policy::{CheckSpec, ObjectReference};
use jiff::Timestamp;

pub use self::answer::Answer;
use crate::amounts::parse_duration;
use crate::evidence::{CauseCode, Evidence};

pub const MAX_CHECKS: usize = 20;
const MAX_QUERY_BYTES: usize = 4096;
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub name: String,
    pub query: Query,
    /// How long it may keep failing after a change.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    Prometheus(String),
    Cel { object: ObjectReference, expression: String },
}

/// Asks all of a pool's checks once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckRequest {
    pub checks: Vec<Check>,
    /// The nodes that had made their change by then, each with the time of its order.
    pub nodes: Vec<(Arc<str>, Timestamp)>,
}

/// The answers to a [`CheckRequest`], in the order of its checks.
#[derive(Clone, Debug)]
pub struct CheckRound {
    pub request: CheckRequest,
    pub answers: Vec<Answer>,
    pub ended_at: Timestamp,
}

impl Check {
    pub(crate) fn from_spec(spec: &CheckSpec) -> Result<Self, String> {
        if spec.name.trim().is_empty() {
            return Err("it has no name; give it one, for the messages about it".to_owned());
        }
        let query = match (&spec.prometheus, &spec.object, &spec.cel) {
            (Some(query), None, None) if query.trim().is_empty() || query.len() > MAX_QUERY_BYTES => {
                return Err(format!("prometheus must be a PromQL query of up to {MAX_QUERY_BYTES} bytes"));
            }
            (Some(query), None, None) => {
                prometheus::check_brackets(query)?;
                Query::Prometheus(query.clone())
            }
            (None, Some(object), Some(expression)) => {
                validate_reference(object)?;
                cel::parse(expression)?;
                Query::Cel { object: object.clone(), expression: expression.clone() }
            }
            _ => return Err("a check has either `prometheus`, or `object` and `cel`".to_owned()),
        };
        let timeout = match &spec.timeout {
            None => DEFAULT_TIMEOUT,
            Some(text) => {
                parse_duration(text).ok_or_else(|| format!("timeout is {text:?}; use a duration such as 10m"))?
            }
        };
        Ok(Self { name: spec.name.clone(), query, timeout })
    }
}

/// The parts become a URL's path, so none may lead to another object.
fn validate_reference(ObjectReference { api_version, kind, namespace, name }: &ObjectReference) -> Result<(), String> {
    let is_segment = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
    };
    for (key, text, is_valid) in [
        ("apiVersion", api_version, api_version.splitn(2, '/').all(is_segment)),
        ("kind", kind, is_segment(kind)),
        ("namespace", namespace.as_ref().unwrap_or(name), namespace.as_deref().is_none_or(is_segment)),
        ("name", name, is_segment(name)),
    ] {
        if !is_valid {
            return Err(format!("object.{key} is {text:?}; write it as in the object's manifest"));
        }
    }
    if kind.eq_ignore_ascii_case("Secret") {
        return Err("a check may not read a Secret, since its result would tell the content".to_owned());
    }
    Ok(())
}

impl CheckRound {
    fn checks(&self) -> impl Iterator<Item = (&Check, &Answer)> {
        self.request.checks.iter().zip(&self.answers)
    }

    pub(crate) fn evidence(&self) -> Evidence {
        let evidence = |(Check { name, .. }, answer): (&Check, &Answer)| match answer {
            Answer::True => Evidence::Passed,
            Answer::False(why) => Evidence::failed(CauseCode::CheckFailed, format!("the check {name} fails: {why}")),
            Answer::Unknown(why) => {
                Evidence::unknown(CauseCode::CheckUnknown, format!("the check {name} is unknown: {why}"))
            }
        };
        self.checks().map(evidence).fold(Evidence::Passed, Evidence::and)
    }

    /// The shortest timeout among the checks that fail.
    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.checks().filter(|(_, answer)| matches!(answer, Answer::False(_))).map(|(check, _)| check.timeout).min()
    }
}
