//! A node's state, and the coded reason that goes with it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text;

const MAX_REASON_BYTES: usize = 1024;

/// The value of a Node's annotation `kubelet-agent.io/state`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeState {
    Working,
    Done,
    /// It failed.
    Degraded,
    /// The config was refused, and nothing was touched.
    Unreconcilable,
}

impl NodeState {
    pub const ALL: [Self; 4] = [Self::Working, Self::Done, Self::Degraded, Self::Unreconcilable];

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.to_string() == text)
    }
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

macro_rules! codes {
    ($($code:ident => $state:ident,)*) => {
        /// The word before the colon in a reason. docs/reasons.md explains each.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Code {
            $($code,)*
            /// A code of an agent that is newer than this program. Its condition still gives a severity and a blame.
            #[serde(untagged)]
            Unknown(String),
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code,)*];

            /// The state that a node is in for this reason.
            pub fn state(&self) -> NodeState {
                match self {
                    $(Self::$code => NodeState::$state,)*
                    Self::Unknown(_) => NodeState::Degraded,
                }
            }
        }
    };
}

codes! {
    NoDesiredConfig => Done,
    ReportOnly => Done,
    Paused => Done,
    ProvenWithoutApi => Done,
    PodsReplaced => Done,
    StateReset => Done,
    // These two are only ever warnings.
    ConfigWarning => Done,
    HostWarning => Done,
    // `Degraded` instead while the drift is not repaired.
    Drift => Done,
    Applying => Working,
    Draining => Working,
    RollingBack => Working,
    WaitingForApi => Working,
    WaitingForKubelet => Working,
    WaitingForOwner => Working,
    WaitingForPod => Working,
    WaitingForPool => Working,
    NodePressure => Working,
    DrainBlocked => Working,
    InvalidConfig => Unreconcilable,
    ProtectedChange => Unreconcilable,
    RestartUnsafe => Unreconcilable,
    DrainRefused => Unreconcilable,
    UnsupportedChange => Unreconcilable,
    ChangedInPlace => Unreconcilable,
    ConfigNotFound => Degraded,
    ConfigUnreadable => Degraded,
    RolledBack => Degraded,
    RollbackFailed => Degraded,
    ProbationFailed => Degraded,
    PodsLost => Degraded,
    LastGoodLoaded => Degraded,
    OwnerStuck => Degraded,
    DrainFailed => Degraded,
    KubeletDown => Degraded,
    KubeletChanged => Degraded,
    OverlayConflict => Degraded,
    RuntimeDown => Degraded,
    DiskUnusable => Degraded,
    UnsupportedHost => Degraded,
    HostError => Degraded,
    InvalidSettings => Degraded,
    StateTooNew => Degraded,
    NotFollowing => Degraded,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(code) => f.write_str(code),
            known => fmt::Debug::fmt(known, f),
        }
    }
}

/// What happened, why, and what to do. It prints as `Code: message`, on one line of at most 1 KiB.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub code: Code,
    pub message: String,
}

impl Reason {
    pub fn new(code: Code, message: impl AsRef<str>) -> Self {
        let room = MAX_REASON_BYTES.saturating_sub(format!("{code}: ").len());
        Self { code, message: text::shorten(&text::inert(message.as_ref()), room) }
    }

    /// The inverse of `to_string`, for what a Node's annotations hold. `None` for an empty text.
    pub fn parse(text: &str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        let (code, message) = text.split_once(": ").unwrap_or((text, ""));
        let code = serde_json::from_value(code.into()).unwrap_or_else(|_| Code::Unknown(code.to_owned()));
        Some(Self { code, message: message.to_owned() })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Reason {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_read_back_as_it_was_written() {
        for code in [Code::RolledBack, Code::Unknown("Haunted".into())] {
            let reason = Reason::new(code, "maxPods: too many. Also, Drift: edited");
            assert_eq!(Reason::parse(&reason.to_string()), Some(reason));
        }
        assert_eq!(Reason::parse(""), None);
    }

    #[test]
    fn a_reason_is_one_line_of_at_most_a_kibibyte() {
        let reason = Reason::new(Code::RolledBack, "é\n".repeat(2000)).to_string();
        assert!(reason.len() <= 1024 && reason.starts_with("RolledBack: é\\n") && !reason.contains('\n'));
    }
}
