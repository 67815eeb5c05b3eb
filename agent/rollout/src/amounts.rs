//! Numbers of nodes and lengths of time, as operators write them.

use std::fmt;
use std::time::Duration;

use agent_config::kubelet::duration;
use serde_json::Value;

/// A number of nodes, or a percentage of a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntOrPercent {
    Nodes(usize),
    Percent(usize),
}

impl IntOrPercent {
    pub(crate) fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            value => value.as_u64()?.try_into().ok().map(Self::Nodes),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().map(Self::Percent),
            None => text.parse().ok().map(Self::Nodes),
        }
    }

    /// As a `maxUnavailable` in OpenShift: a percentage rounds down, and 0 means 1.
    pub(crate) fn as_budget(self, nodes: usize) -> usize {
        match self {
            Self::Nodes(count) => count,
            Self::Percent(percent) => nodes.saturating_mul(percent) / 100,
        }
        .max(1)
    }

    /// As a step's goal: a percentage rounds up.
    pub(crate) fn as_goal(self, nodes: usize) -> usize {
        match self {
            Self::Nodes(count) => count.min(nodes),
            Self::Percent(percent) => nodes.saturating_mul(percent).div_ceil(100),
        }
    }

    /// Whether it is at least `other`, in a pool of any size.
    pub(crate) fn covers(self, other: Self) -> bool {
        match (self, other) {
            (Self::Nodes(this), Self::Nodes(other)) | (Self::Percent(this), Self::Percent(other)) => this >= other,
            (this, _) => this == Self::Percent(100),
        }
    }

    /// Some nodes, and no more than all.
    pub fn is_valid_step(self) -> bool {
        matches!(self, Self::Nodes(1..) | Self::Percent(1..=100))
    }
}

impl fmt::Display for IntOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// A duration of Go's, which may start with whole days.
pub(super) fn parse_duration(text: &str) -> Option<Duration> {
    let Some((days, rest)) = text.split_once('d') else { return duration::parse(text) };
    let rest = if rest.is_empty() { Duration::ZERO } else { duration::parse(rest)? };
    Duration::from_hours(24).checked_mul(days.parse().ok()?)?.checked_add(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_a_length_of_time() {
        let hours = |text| parse_duration(text).map(|time| time.as_secs() / 3600);
        assert_eq!(["1d", "2d12h", "3h"].map(hours), [Some(24), Some(60), Some(3)]);
        assert_eq!(["d", "1day", "-1d", "1h1d"].map(hours), [None; 4]);
    }
}
