//! What a rollout needs to know of a Node, and what its agent's report means.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::labels::Labels;
use crate::contract::annotations::{self, controller, openshift};
use crate::contract::object::{Meta, Object, View};
use crate::contract::reason::{Code, NodeState};

/// Autoscalers and cloud controllers put these on a node that is about to go.
const TERMINATION_TAINTS: [&str; 5] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.kubernetes.io/out-of-service",
];

/// A condition that has stood since this soon after a Node was created has never been otherwise.
const REGISTRATION: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: Rc<str>,
    pub labels: Labels,
    pub created: Timestamp,
    pub desired: String,
    /// `None` without an agent.
    pub report: Option<Report>,
    /// OpenShift's daemon manages it, and would delete every file that a config of ours lacks.
    pub foreign: bool,
    pub unready: Option<Unready>,
    pub cordoned: bool,
    pub terminating: bool,
    /// While it has a start-up taint of ours: its other taints.
    pub taints_once_started: Option<Vec<Value>>,
}

/// What a Node's conditions say against it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unready {
    /// It has yet to come up.
    Starting(&'static str),
    /// Its kubelet no longer reports.
    Silent,
    /// Its kubelet reports trouble, which its config may have caused.
    Unwell(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// `None` for a state that a newer agent invented.
    pub state: Option<NodeState>,
    pub code: Option<Code>,
    pub reason: String,
    /// The desired config that `state` and `reason` speak of.
    pub observed: String,
    pub current: String,
    pub paused: bool,
    pub agent_version: String,
    pub controller_version: String,
    pub overridden: String,
}

/// How far a node has come with the config that it was last given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    NoAgent,
    Busy,
    Done,
    /// The config was refused, or failed.
    Rejected,
    /// Something is wrong that is not the config's doing.
    Impaired,
}

impl View for Node {
    fn of(Object { metadata, spec, status }: Object, earlier: Option<&Self>) -> Self {
        let desired = metadata.annotation(openshift::DESIRED_CONFIG);
        let report = Report::of(&metadata, desired, earlier.and_then(|earlier| earlier.report.as_ref()));
        let taints = spec["taints"].as_array().map_or(&[][..], Vec::as_slice);
        let among = |taint: &Value, keys: &[&str]| keys.iter().any(|key| taint["key"] == *key);
        let is_ours = |taint: &Value| among(taint, &controller::STARTUP_TAINTS);
        Self {
            name: metadata.name.as_str().into(),
            labels: Labels::new(&metadata.labels),
            created: metadata.created(),
            desired: desired.to_owned(),
            foreign: match report {
                Some(_) => metadata.annotation(annotations::MODE) == "observe",
                None => !metadata.annotation(openshift::CURRENT_CONFIG).is_empty(),
            },
            report,
            unready: Unready::of(&status, metadata.created()),
            cordoned: spec["unschedulable"] == true,
            terminating: metadata.is_deleting() || taints.iter().any(|taint| among(taint, &TERMINATION_TAINTS)),
            taints_once_started: (taints.iter().any(is_ours))
                .then(|| taints.iter().filter(|taint| !is_ours(taint)).cloned().collect()),
        }
    }
}

impl Unready {
    /// As OpenShift judges it: only by the conditions that are present.
    fn of(status: &Value, created: Timestamp) -> Option<Self> {
        let conditions = status["conditions"].as_array()?;
        // Whatever else a silent node's conditions say is stale.
        if conditions.iter().any(|condition| condition["type"] == "Ready" && condition["status"] == "Unknown") {
            return Some(Self::Silent);
        }
        conditions.iter().find_map(|condition| {
            let words = match (condition["type"].as_str()?, condition["status"].as_str().unwrap_or_default()) {
                ("Ready", "True") | ("DiskPressure" | "NetworkUnavailable", "False") => return None,
                ("DiskPressure", "Unknown") => return Some(Self::Silent),
                ("DiskPressure", _) => return Some(Self::Unwell("disk pressure")),
                ("Ready", _) => "not ready",
                ("NetworkUnavailable", _) => "no network",
                _ => return None,
            };
            let since = condition["lastTransitionTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
            let was_up = since.is_some_and(|since| since.duration_since(created) > REGISTRATION);
            Some(if was_up { Self::Unwell(words) } else { Self::Starting(words) })
        })
    }

    fn words(self) -> &'static str {
        match self {
            Self::Starting(words) | Self::Unwell(words) => words,
            Self::Silent => "not ready",
        }
    }
}

impl Report {
    fn of(meta: &Meta, desired: &str, earlier: Option<&Self>) -> Option<Self> {
        let state = Some(meta.annotation(annotations::STATE)).filter(|state| !state.is_empty())?;
        let state = NodeState::parse(state);
        let reason = meta.annotation(annotations::REASON);
        let current = meta.annotation(annotations::CURRENT_CONFIG);
        let observed = match (meta.annotations.get(annotations::OBSERVED_CONFIG), earlier) {
            (Some(observed), _) => observed,
            // From a writer that does not say: a failure that has not changed still speaks of what it spoke of.
            (None, Some(earlier))
                if state != Some(NodeState::Done) && (earlier.state, &*earlier.reason) == (state, reason) =>
            {
                &earlier.observed
            }
            (None, _) => desired,
        };
        Some(Self {
            state,
            code: reason.split(':').next().and_then(|code| serde_json::from_value(code.into()).ok()),
            reason: reason.to_owned(),
            observed: observed.to_owned(),
            current: current.to_owned(),
            paused: !meta.annotation(annotations::PAUSED).is_empty(),
            agent_version: meta.annotation(annotations::AGENT_VERSION).to_owned(),
            controller_version: meta.annotation(annotations::CONTROLLER_VERSION).to_owned(),
            overridden: meta.annotation(annotations::OVERRIDDEN).to_owned(),
        })
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.state, Some(NodeState::Degraded | NodeState::Unreconcilable))
    }
}

/// No other config would have fared better. A code that we do not know is held against the config.
fn blames_the_host(code: &Code) -> bool {
    use Code::*;
    takes_no_config(code)
        || matches!(
            code,
            ConfigNotFound | ConfigUnreadable | ChangedInPlace | Drift | KubeletDown | KubeletChanged | HostError
        )
}

fn takes_no_config(code: &Code) -> bool {
    use Code::*;
    matches!(code, UnsupportedHost | InvalidSettings | StateTooNew | DiskUnusable | RuntimeDown)
}

impl Node {
    pub fn progress(&self) -> Progress {
        let Some(report) = &self.report else { return Progress::NoAgent };
        let has_config = !self.desired.is_empty();
        match report.state {
            _ if has_config && report.observed != self.desired => Progress::Busy,
            // The agent stays `Done`, since a rollback revives no pod. But the next node would lose its pods too.
            _ if report.code == Some(Code::PodsLost) && report.current == self.desired => Progress::Rejected,
            Some(NodeState::Done) if !has_config || report.current == self.desired => Progress::Done,
            _ if !report.is_failure() => Progress::Busy,
            _ if report.code.as_ref().is_some_and(blames_the_host) => Progress::Impaired,
            _ => Progress::Rejected,
        }
    }

    pub fn runs(&self, config: &str) -> bool {
        !config.is_empty() && self.desired == config && self.progress() == Progress::Done
    }

    /// Its desired config was rendered for a pool of this name.
    pub fn is_served_by(&self, pool: &str) -> bool {
        self.desired.strip_prefix("rendered-").and_then(|rest| rest.rsplit_once('-')).is_some_and(|it| it.0 == pool)
    }

    pub fn is_starting(&self) -> bool {
        matches!(self.unready, Some(Unready::Starting(_)))
    }

    pub fn current(&self) -> &str {
        self.report.as_ref().map_or("", |report| &report.current)
    }

    pub fn reason(&self) -> &str {
        self.report.as_ref().map_or("", |report| &report.reason)
    }

    fn code(&self) -> Option<&Code> {
        self.report.as_ref()?.code.as_ref()
    }

    /// It has failed on its desired config, and has yet to say how that ended.
    pub fn is_rolling_back(&self) -> bool {
        self.report
            .as_ref()
            .is_some_and(|report| report.code == Some(Code::RollingBack) && report.observed == self.desired)
    }

    pub fn is_paused(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.paused)
    }

    /// Why it cannot run pods. A Node stays `Ready` for a while after its kubelet has died, so the agent is heard too.
    pub fn down(&self) -> Option<&'static str> {
        let dead = matches!(self.code(), Some(Code::RollbackFailed | Code::KubeletDown | Code::RuntimeDown));
        self.unready.map(Unready::words).or(dead.then_some("kubelet down"))
    }

    /// Why it takes no new pods.
    pub fn out_of_service(&self) -> Option<&'static str> {
        self.down().or(self.cordoned.then_some("cordoned"))
    }

    /// Why it would be of no use to hand it a config.
    pub fn out_of_reach(&self) -> Option<&'static str> {
        match &self.report {
            _ if self.foreign => Some("managed by OpenShift's daemon"),
            None => Some("no agent"),
            Some(report) if report.paused => Some("paused"),
            Some(report) if report.code.as_ref().is_some_and(takes_no_config) => Some("its host needs repair"),
            Some(_) => None,
        }
    }

    /// What it is doing or what is wrong, for a message.
    pub fn activity(&self) -> &str {
        match &self.report {
            None => "no agent",
            Some(report) if !self.desired.is_empty() && report.observed != self.desired => "no word from its agent yet",
            Some(_) if self.progress() == Progress::Done => self.out_of_service().unwrap_or("done"),
            Some(report) if report.reason.is_empty() => "working",
            Some(report) => &report.reason,
        }
    }

    pub fn zone(&self) -> Option<&str> {
        self.labels.get("topology.kubernetes.io/zone")
    }
}
