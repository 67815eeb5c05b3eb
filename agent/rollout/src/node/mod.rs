//! What a rollout needs to know of a Node, and what its agent's report means for it.

mod orders;

use agent_api::crd::selector::Selector;
use agent_api::order::{Order, OrderState};
use std::sync::Arc;

use agent_api::annotations::{self, controller, openshift};
use agent_api::builtin::{ConditionStatus, NodeSpec, NodeStatus, Taint};
use agent_api::condition::{Blame, Condition, Severity};
use agent_api::configured::AgentHeartbeat;
use agent_api::crd::kubelet_override::{config_name, split_config_name};
use agent_api::object::{Object, View, typed};
use agent_api::probation::{PendingChecks, Pods};
use agent_api::reason::{Code, NodeState};
use agent_api::report::{PublishedReport, PublishedWarning, UnreadableReport};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::labels::Labels;

/// Autoscalers and cloud controllers put these on a node that is about to go.
const TERMINATION_TAINTS: [&str; 5] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.kubernetes.io/out-of-service",
];

/// A condition that last changed this soon after the Node's creation has had its status from the start.
const REGISTRATION: SignedDuration = SignedDuration::from_mins(1);

const DISK_PRESSURE: &str = "disk pressure";

/// A Node, reduced to what a rollout needs. The controller keeps one for each node of the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: Arc<str>,
    pub labels: Labels,
    pub created: Timestamp,
    /// The name of its desired config, without any override.
    pub desired: String,
    /// The ID of the override on top of that.
    pub desired_override: Option<Box<str>>,
    /// `None` unless our controller has set `desired`.
    pub order: Option<Order>,
    /// The annotations that keep it from autoscalers, and our note of which of them are ours.
    pub keep_annotations: Box<[&'static str]>,
    pub canary_mark: Option<Box<str>>,
    /// `None` without an agent.
    pub report: Option<PublishedReport>,
    /// Whoever keeps the node must check it against the clock.
    pub heartbeat: AgentHeartbeat,
    /// The MCD manages it, and would delete every file that a config of ours lacks.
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
    /// Its spec or status is not what we expect.
    Unreadable,
}

/// How far a node has come with the config that it was last given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    NoAgent,
    /// Its agent has seen that its order is withdrawn or spent, and begins nothing.
    Held,
    Busy,
    /// It says `Done`, but its pods are not verified yet, or another check is pending.
    Probation,
    Done,
    /// The config was refused, or failed.
    Rejected,
    /// Something is wrong that is not the config's doing, or its report cannot be read.
    Impaired,
}

impl View for Node {
    fn from_object(Object { metadata, spec, status }: Object) -> Self {
        let (desired, desired_override) = split_config_name(metadata.annotation(openshift::DESIRED_CONFIG));
        let report = PublishedReport::from_node(&metadata);
        let status = typed::<NodeStatus>(status);
        let heartbeat = status.as_ref().map(AgentHeartbeat::from_status).unwrap_or_default();
        let (spec, unready) = match (typed::<NodeSpec>(spec), status) {
            (Ok(spec), Ok(status)) => (spec, Unready::from_status(&status, metadata.created())),
            (spec, _) => (spec.unwrap_or_default(), Some(Unready::Unreadable)),
        };
        let is_ours = |taint: &&Taint| controller::STARTUP_TAINTS.contains(&taint.key.as_str());
        let (ours, others): (Vec<_>, Vec<_>) = spec.taints.iter().partition(is_ours);
        let is_leaving = others.iter().any(|taint| TERMINATION_TAINTS.contains(&taint.key.as_str()));
        Self {
            name: metadata.name.as_str().into(),
            labels: Labels::new(&metadata.labels),
            created: metadata.created(),
            desired: desired.to_owned(),
            desired_override: desired_override.map(Box::from),
            order: Order::from_annotations(&metadata.annotations),
            keep_annotations: controller::KEEP_FROM_AUTOSCALERS
                .into_iter()
                .filter(|key| metadata.annotations.contains_key(*key))
                .collect(),
            canary_mark: metadata.annotations.get(controller::CANARY).map(|mark| mark.as_str().into()),
            foreign: match report {
                Some(_) => metadata.annotation(annotations::MODE) == "observe",
                None => !metadata.annotation(openshift::CURRENT_CONFIG).is_empty(),
            },
            report,
            heartbeat,
            unready,
            cordoned: spec.unschedulable,
            terminating: metadata.is_deleting() || is_leaving,
            taints_once_started: (!ours.is_empty()).then(|| others.iter().map(|taint| json!(taint)).collect()),
        }
    }
}

impl Unready {
    /// As OpenShift judges it: only by the conditions that are present.
    fn from_status(status: &NodeStatus, created: Timestamp) -> Option<Self> {
        use ConditionStatus::{False, True, Unknown};
        // Whatever else a silent node's conditions say is stale.
        if status.ready().is_some_and(|ready| ready.status == Unknown) {
            return Some(Self::Silent);
        }
        status.conditions.iter().find_map(|condition| {
            let message = match (condition.kind.as_str(), condition.status) {
                ("Ready", True) | ("DiskPressure" | "NetworkUnavailable", False) => return None,
                ("DiskPressure", Unknown) => return Some(Self::Silent),
                ("DiskPressure", _) => return Some(Self::Unwell(DISK_PRESSURE)),
                ("Ready", _) => "not ready",
                ("NetworkUnavailable", _) => "no network",
                _ => return None,
            };
            let was_up = condition.since().is_some_and(|since| since.duration_since(created) > REGISTRATION);
            Some(if was_up { Self::Unwell(message) } else { Self::Starting(message) })
        })
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Starting(message) | Self::Unwell(message) => message,
            Self::Silent => "not ready",
            Self::Unreadable => "its Node cannot be read",
        }
    }
}

/// While one of these holds, no config can be tried on the host.
const NEEDS_REPAIR: [Code; 5] =
    [Code::UnsupportedHost, Code::InvalidSettings, Code::StateTooNew, Code::DiskUnusable, Code::RuntimeDown];
/// The DaemonSet's pod is gone, so the agent takes no new config.
const POD_IS_GONE: [Code; 2] = [Code::WaitingForPod, Code::NotFollowing];

impl Node {
    pub fn progress(&self) -> Progress {
        let Some(report) = &self.report else { return Progress::NoAgent };
        match report.state {
            _ if report.unreadable.is_some() => Progress::Impaired,
            _ if self.rejection().is_some() => Progress::Rejected,
            _ if self.heartbeat.has_stopped() => Progress::Impaired,
            // Before the next, since such an agent may never speak of a new config.
            _ if self.says(&[Code::NotFollowing]) => Progress::Impaired,
            _ if self.report_lags() => Progress::Busy,
            _ if self.says(&[Code::WaitingForPool]) => self.progress_while_awaiting_order(),
            _ if report.is_failure() => Progress::Impaired,
            _ if self.has_lost_its_pod() => Progress::Busy,
            Some(NodeState::Done) if self.is_on_desired() && self.pending_check().is_some() => Progress::Probation,
            Some(NodeState::Done) if self.is_on_desired() => Progress::Done,
            _ => Progress::Busy,
        }
    }

    /// Its agent has yet to see an order that is in force.
    fn progress_while_awaiting_order(&self) -> Progress {
        if self.has_an_order_in_force() { Progress::Busy } else { Progress::Held }
    }

    /// Set if its agent's report does not tell how its config is doing.
    pub fn unreadable_report(&self) -> Option<&UnreadableReport> {
        self.report.as_ref()?.unreadable.as_ref()
    }

    /// `None` once its current config has outlasted its probation.
    pub fn probation(&self) -> Option<&PendingChecks> {
        self.report.as_ref()?.probation.as_ref()
    }

    pub fn pending_check(&self) -> Option<&str> {
        self.check_of_its_agent().or(self.awaits_the_controller().then_some("its workloads have yet to be checked"))
    }

    pub(crate) fn check_of_its_agent(&self) -> Option<&str> {
        if self.order_state() == Some(OrderState::Promoted) { None } else { self.probation()?.describe() }
    }

    /// Whether this node counts against `maxUnavailable` during a rollback. It does not once its pods are verified, or
    /// while it is down and has not begun.
    pub(super) fn holds_a_slot_in_rollback(&self) -> bool {
        match self.progress() {
            Progress::Probation => self.probation().is_some_and(|checks| checks.pods != Pods::Proven),
            _ => !(self.unready.is_some() && self.report_lags()),
        }
    }

    /// Whether the only change since `old` is the end of a probation that had no pending check, and that no soak waits for.
    pub fn has_only_passed_probation(&self, old: &Self) -> bool {
        let mut passed = old.clone();
        if let Some(report) = &mut passed.report {
            report.probation = None;
        }
        old.pending_check().is_none() && self.canary_mark.is_none() && passed == *self
    }

    fn conditions(&self) -> &[Condition] {
        self.report.as_ref().map_or(&[], |report| &report.conditions)
    }

    fn says(&self, any_of: &[Code]) -> bool {
        self.conditions().iter().any(|condition| any_of.contains(&condition.code))
    }

    /// Its agent still is about an earlier config.
    pub fn report_lags(&self) -> bool {
        !self.desired.is_empty() && self.report.as_ref().is_some_and(|report| !self.is_desired(&report.observed))
    }

    /// Its report lags and is about `config`, so it will count again the moment that the node is given `config`.
    pub(super) fn still_reports_on(&self, config: &str) -> bool {
        self.report_lags() && self.report.as_ref().is_some_and(|report| split_config_name(&report.observed).0 == config)
    }

    fn is_on_desired(&self) -> bool {
        self.desired.is_empty() || self.has_its_desired_config()
    }

    /// The worst condition that blames its desired config.
    fn rejection(&self) -> Option<&Condition> {
        if self.report_lags() {
            return None;
        }
        // Lost pods and notes are about the config that runs.
        let is_about_it = |condition: &Condition| {
            condition.severity != Severity::Note && condition.code != Code::PodsLost || self.has_its_desired_config()
        };
        self.conditions().iter().find(|condition| condition.blame == Blame::Config && is_about_it(condition))
    }

    /// Why its desired config has failed. If the node's reason is a worse failure of the host, this names both.
    pub(crate) fn rejection_reason(&self) -> Option<String> {
        let rejection = self.rejection()?;
        if self.conditions().first() == Some(rejection) {
            Some(self.reason().to_owned())
        } else {
            Some(format!("{}, besides {}", rejection.code, self.reason()))
        }
    }

    pub fn has_lost_its_pod(&self) -> bool {
        self.says(&POD_IS_GONE)
    }

    /// Its DaemonSet pod has been gone for under a minute. After that, the agent says `NotFollowing`.
    pub(super) fn expects_its_pod_back(&self) -> bool {
        self.says(&[Code::WaitingForPod]) && !self.is_paused()
    }

    /// Nothing else is wrong, and the pod's return will start no change.
    pub(crate) fn lacks_only_its_pod(&self) -> bool {
        let is_harmless = |it: &Condition| it.severity == Severity::Note || POD_IS_GONE.contains(&it.code);
        self.has_lost_its_pod() && self.is_on_desired() && self.conditions().iter().all(is_harmless)
    }

    pub fn warnings(&self) -> &[PublishedWarning] {
        self.report.as_ref().map_or(&[], |report| &report.warnings)
    }

    pub fn has_warnings(&self) -> bool {
        !self.warnings().is_empty()
    }

    pub fn runs(&self, config: &str) -> bool {
        !config.is_empty() && self.desired == config && self.progress() == Progress::Done
    }

    /// It has a start-up taint and runs its config, so the taint can be removed.
    pub fn may_take_pods_now(&self) -> bool {
        self.taints_once_started.is_some() && self.runs(&self.desired)
    }

    /// Fields of its config that are not in effect, each with what overrides it.
    pub fn overridden(&self) -> &str {
        self.report.as_ref().map_or("", |report| &report.overridden)
    }

    /// Its desired config was rendered for a pool of this name.
    pub fn is_served_by(&self, pool: &str) -> bool {
        self.desired.strip_prefix("rendered-").and_then(|rest| rest.rsplit_once('-')).is_some_and(|it| it.0 == pool)
    }

    pub(crate) fn is_starting(&self) -> bool {
        matches!(self.unready, Some(Unready::Starting(_)))
    }

    /// The name of the config that it runs, without any override.
    pub fn current(&self) -> &str {
        split_config_name(self.current_config()).0
    }

    /// Also one that a person has applied by hand, which has no name.
    pub(crate) fn has_applied_a_config(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.applied_at.is_some())
    }

    /// The ID of the override that it runs.
    pub fn current_override(&self) -> Option<&str> {
        split_config_name(self.current_config()).1
    }

    /// Its annotation `currentConfig`.
    pub fn current_config(&self) -> &str {
        self.report.as_ref().map_or("", |report| &report.current)
    }

    /// Its annotation `desiredConfig`.
    pub fn desired_config(&self) -> String {
        config_name(&self.desired, self.desired_override.as_deref())
    }

    fn is_desired(&self, name: &str) -> bool {
        split_config_name(name) == (&self.desired, self.desired_override.as_deref())
    }

    pub(crate) fn has_its_desired_config(&self) -> bool {
        self.is_desired(self.current_config())
    }

    pub fn reason(&self) -> &str {
        self.report.as_ref().map_or("", |report| &report.reason)
    }

    /// It has failed on its desired config, and has yet to say how that ended.
    pub(crate) fn is_rolling_back(&self) -> bool {
        self.says(&[Code::RollingBack]) && self.report.as_ref().is_some_and(|report| self.is_desired(&report.observed))
    }

    /// Its desired config is failing, and its agent is about to report that.
    pub fn is_failing(&self) -> bool {
        let loses_pods = self.probation().is_some_and(|checks| checks.pods == Pods::Failing);
        self.is_rolling_back() || loses_pods && self.is_on_desired()
    }

    pub fn is_paused(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.paused)
    }

    fn only_reports(&self) -> bool {
        self.says(&[Code::ReportOnly])
    }

    /// A person has told its agent to follow no config, so it will not answer one that it has been given.
    pub(super) fn follows_no_config(&self) -> bool {
        self.is_paused() || self.only_reports()
    }

    /// Why it cannot run pods. A Node stays `Ready` for a while after its kubelet has died, so the agent is heard too.
    pub fn down(&self) -> Option<&'static str> {
        let dead = self.says(&[Code::RollbackFailed, Code::KubeletDown, Code::RuntimeDown]);
        self.unready.map(Unready::describe).or(dead.then_some("kubelet down"))
    }

    /// Why it takes no new pods.
    pub(crate) fn out_of_service_reason(&self) -> Option<&'static str> {
        self.down().or(self.cordoned.then_some("cordoned"))
    }

    /// Why assigning it a config would have no effect that we can see.
    pub fn skip_reason(&self) -> Option<&'static str> {
        self.skip_reason_in_rollback().or(self.has_lost_its_pod().then_some("its agent's pod is gone"))
    }

    /// An agent goes back to an earlier config without its pod, which the bad config may keep from running.
    pub(crate) fn skip_reason_in_rollback(&self) -> Option<&'static str> {
        match &self.report {
            _ if self.foreign => Some("managed by OpenShift's daemon"),
            None => Some("no agent"),
            Some(report) if report.unreadable.is_some() => Some("its agent's report cannot be read"),
            Some(report) if report.paused => Some("paused"),
            Some(_) if self.only_reports() => Some("its agent only reports"),
            Some(_) if self.heartbeat.has_stopped() => Some("its agent has stopped sending heartbeats"),
            Some(_) if self.says(&NEEDS_REPAIR) => Some("its host needs repair"),
            Some(_) => None,
        }
    }

    /// What it is doing or what is wrong, for a message.
    pub fn activity(&self) -> String {
        if let Some(unreadable) = self.unreadable_report() {
            return unreadable.to_string();
        }
        let activity = match &self.report {
            None => "no agent",
            Some(_) if self.heartbeat.has_stopped() => {
                "its agent has stopped sending heartbeats; start it, or delete the node"
            }
            Some(report) if self.only_reports() && self.report_lags() => &report.reason,
            Some(_) if self.report_lags() && self.unready.is_some() => {
                "not ready, and no word from its agent; repair the node, or delete it"
            }
            Some(_) if self.report_lags() && !self.has_lost_its_pod() => "no word from its agent yet",
            Some(_) if self.progress() == Progress::Done => self.out_of_service_reason().unwrap_or("done"),
            Some(_) if self.progress() == Progress::Probation => self.pending_check().unwrap_or_default(),
            Some(report) if report.reason.is_empty() => "working",
            Some(report) => &report.reason,
        };
        activity.to_owned()
    }

    pub(crate) fn is_selected_by(&self, selector: &Selector) -> bool {
        selector.selects_by(&|key| self.labels.get(key))
    }

    pub fn zone(&self) -> Option<&str> {
        self.labels.get("topology.kubernetes.io/zone")
    }
}
