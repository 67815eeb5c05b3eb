//! What the agent says about its node, and the annotations that carry it.

mod published;

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::published::{PublishedReport, PublishedWarning, UnreadableReport};
use crate::annotations::{self, openshift};
use crate::condition::Condition;
use crate::digest::Digest;
use crate::probation::OnProbation;
use crate::reason::{NodeState, Reason};
use crate::text::{inert, shorten};

const MAX_VALUE_BYTES: usize = 1024;
/// In the `warnings` annotation. With more, each would be too short to read.
const MAX_WARNINGS: usize = 10;
/// Kept free in the `conditions` annotation, so that `HostWarning` and `ConfigWarning` always fit without a cause.
const ROOM_FOR_BARE_WARNINGS: usize = 140;

/// Who writes the kubelet's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// We do.
    Apply,
    /// The MCD does.
    Observe,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Apply => "apply",
            Self::Observe => "observe",
        })
    }
}

/// What an agent says about its node. [`Report::annotations`] writes it, and [`PublishedReport`] reads it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub state: NodeState,
    pub reason: Option<Reason>,
    /// Worst first.
    #[serde(default)]
    pub conditions: Vec<Condition>,
    pub observed_config: Option<String>,
    pub current_config: Option<String>,
    pub config_hash: Option<Digest>,
    pub controller_version: Option<String>,
    pub agent_version: String,
    pub applied_at: Option<Timestamp>,
    pub mode: Mode,
    pub paused: Option<Timestamp>,
    #[serde(default)]
    pub probation: Option<OnProbation>,
    pub overridden: Vec<String>,
    pub unverified: Vec<String>,
    pub ignored: Option<String>,
    /// As in the annotation `evicted`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evicted: Vec<String>,
    /// `None` if the kubelet was not observed. The annotation then stays as it is.
    #[serde(skip)]
    pub has_secrets: Option<bool>,
}

/// Annotation values by name; `None` removes one.
pub type Annotations = BTreeMap<&'static str, Option<String>>;

impl Report {
    pub fn annotations(&self) -> Annotations {
        let bounded = |text: &str| Some(shorten(&inert(text), MAX_VALUE_BYTES));
        let or_empty = |text: Option<String>| bounded(&text.unwrap_or_default());
        let state = Some(self.state.to_string());
        let reason = or_empty(self.reason.as_ref().map(Reason::to_string));
        let current = or_empty(self.current_config.clone());
        let mut all = Annotations::from([
            (annotations::STATE, state.clone()),
            (annotations::REASON, reason.clone()),
            (annotations::WARNINGS, Some(self.warnings_as_text())),
            (annotations::CONDITIONS, Some(self.conditions_as_json())),
            (annotations::OBSERVED_CONFIG, or_empty(self.observed_config.clone())),
            (annotations::CURRENT_CONFIG, current.clone()),
            (annotations::CONFIG_HASH, or_empty(self.config_hash.as_ref().map(Digest::to_string))),
            (annotations::CONTROLLER_VERSION, or_empty(self.controller_version.clone())),
            (annotations::AGENT_VERSION, bounded(&self.agent_version)),
            (annotations::APPLIED_AT, or_empty(self.applied_at.map(rfc3339))),
            (annotations::MODE, Some(self.mode.to_string())),
            (annotations::PAUSED, self.paused.map(rfc3339)),
            (annotations::PROBATION, self.probation.as_ref().map(|probation| json!(probation).to_string())),
            (annotations::OVERRIDDEN, bounded(&self.overridden.join(", "))),
            (annotations::UNVERIFIED, bounded(&self.unverified.join(", "))),
            (annotations::IGNORED, or_empty(self.ignored.clone())),
            // Not shortened, since the controller needs them all. A node's pods bound it.
            (annotations::EVICTED, (!self.evicted.is_empty()).then(|| self.evicted.join(","))),
        ]);
        all.extend(self.has_secrets.map(|it| (annotations::HAS_SECRETS, Some(it.to_string()))));
        if self.mode == Mode::Apply {
            all.extend([(openshift::STATE, state), (openshift::REASON, reason), (openshift::CURRENT_CONFIG, current)]);
        }
        all
    }

    pub fn warnings(&self) -> Vec<String> {
        self.conditions.iter().filter(|condition| condition.is_warning()).map(ToString::to_string).collect()
    }

    /// The longest warnings are shortened first, so that each keeps its place in the list.
    fn warnings_as_text(&self) -> String {
        let separator = annotations::WARNING_SEPARATOR;
        let warnings: Vec<String> =
            self.warnings().iter().take(MAX_WARNINGS).map(|text| inert(text).replace(" |", " ¦")).collect();
        let room = MAX_VALUE_BYTES - separator.len() * warnings.len().saturating_sub(1);
        let longest =
            (0..=room).rfind(|longest| warnings.iter().map(|text| text.len().min(*longest)).sum::<usize>() <= room);
        warnings.iter().map(|text| shorten(text, longest.unwrap_or_default())).collect::<Vec<_>>().join(separator)
    }

    /// Lists the warnings with their causes, in the order of the `warnings` annotation, for as long as there is room.
    /// Any other condition is listed once for each code, severity and blame.
    fn conditions_as_json(&self) -> String {
        let mut items: Vec<String> = Vec::new();
        let mut room = MAX_VALUE_BYTES - "[]".len();
        let mut has_room_for_causes = true;
        for condition in &self.conditions {
            let mut item = json!(Condition { message: String::new(), ..condition.clone() }).to_string();
            if condition.is_warning() && item.len() + ROOM_FOR_BARE_WARNINGS >= room {
                has_room_for_causes = false;
            }
            if !(condition.is_warning() && has_room_for_causes) {
                item = json!({"code": condition.code, "severity": condition.severity, "blame": condition.blame})
                    .to_string();
                if item.len() >= room || items.contains(&item) {
                    continue;
                }
            }
            room -= item.len() + ",".len();
            items.push(item);
        }
        format!("[{}]", items.join(","))
    }

    /// One line for a log, an Event or `systemctl status`.
    pub fn headline(&self) -> String {
        match (&self.reason, &self.current_config, &self.config_hash) {
            (Some(reason), ..) => reason.to_string(),
            (None, Some(name), Some(hash)) => format!("the kubelet is running on {name} ({})", hash.short()),
            (None, None, Some(hash)) => format!("the kubelet is running on {}", hash.short()),
            (None, _, None) => "the kubelet is running on the config that it had".to_owned(),
        }
    }
}

pub fn rfc3339(time: Timestamp) -> String {
    format!("{time:.0}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::condition::Blame;
    use crate::object::Meta;
    use crate::reason::Code;

    fn report(mode: Mode) -> Report {
        Report {
            state: NodeState::Degraded,
            reason: Some(Reason::new(Code::RolledBack, "why")),
            conditions: vec![],
            observed_config: Some("new".into()),
            current_config: Some("old".into()),
            config_hash: None,
            controller_version: Some("v\n1".repeat(1000)),
            agent_version: crate::VERSION.into(),
            applied_at: Some("2030-01-02T03:04:05.678Z".parse().unwrap()),
            mode,
            paused: None,
            probation: None,
            overridden: vec![],
            unverified: vec![],
            ignored: None,
            evicted: vec![],
            has_secrets: None,
        }
    }

    #[test]
    fn openshifts_annotations_are_written_only_where_its_daemon_is_absent() {
        let applying = report(Mode::Apply).annotations();
        assert_eq!(applying[openshift::REASON].as_deref(), Some("RolledBack: why"));
        assert_eq!(applying[openshift::CURRENT_CONFIG].as_deref(), Some("old"));
        assert!(report(Mode::Observe).annotations().keys().all(|name| name.starts_with(annotations::PREFIX)));
    }

    #[test]
    fn conditions_are_listed_for_programs_and_warnings_for_people() {
        let warning = |text| Condition::warning(Reason::new(Code::HostWarning, text), Blame::Host);
        let failure = Condition::new(Reason::new(Code::RolledBack, "why"), Blame::Config);
        let all = Report {
            conditions: vec![failure, warning("a").with_cause("SwapOn", "failSwapOn"), warning("b")],
            ..report(Mode::Apply)
        }
        .annotations();
        assert_eq!(all[annotations::WARNINGS].as_deref(), Some("HostWarning: a | HostWarning: b"));
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(all[annotations::CONDITIONS].as_ref().unwrap()).unwrap(),
            json!([
                {"code": "RolledBack", "severity": "failure", "blame": "config"},
                {"code": "HostWarning", "severity": "warning", "blame": "host", "cause": "SwapOn", "field": "failSwapOn"},
                {"code": "HostWarning", "severity": "warning", "blame": "host"},
            ])
        );
    }

    #[test]
    fn many_long_warnings_are_read_back_with_their_own_causes_and_crowd_out_no_code() {
        let mut conditions = vec![Condition::new(Reason::new(Code::RolledBack, "why"), Blame::Config)];
        for index in 0..20 {
            let reason = Reason::new(Code::HostWarning, format!("number {index} | {}", "x".repeat(900)));
            conditions.push(Condition::warning(reason, Blame::Host).with_cause(format!("Cause{index}"), "maxPods"));
        }
        conditions
            .push(Condition::warning(Reason::new(Code::ConfigWarning, "last"), Blame::Config).with_cause("Last", ""));
        let mut node = Meta::default();
        for (name, value) in (Report { conditions, ..report(Mode::Apply) }).annotations() {
            node.annotations.insert(name.to_owned(), value.unwrap_or_default());
        }
        assert!(node.annotations.values().all(|value| value.len() <= 1024));
        assert!(node.annotation(annotations::CONDITIONS).contains("ConfigWarning"));

        let read = PublishedReport::from_node(&node).unwrap();
        assert_eq!((read.unreadable, read.warnings.len()), (None, MAX_WARNINGS));
        for (index, warning) in read.warnings.iter().enumerate() {
            assert!(warning.text.starts_with(&format!("HostWarning: number {index} ")), "{warning:?}");
            assert!(warning.cause == format!("Cause{index}") || index > 5 && warning.cause.is_empty(), "{warning:?}");
        }
    }

    #[test]
    fn values_are_bounded_single_lines() {
        let all = report(Mode::Apply).annotations();
        assert!(all.values().flatten().all(|value| value.len() <= 1024 && !value.contains('\n')));
        assert_eq!(all[annotations::APPLIED_AT].as_deref(), Some("2030-01-02T03:04:05Z"));
        assert_eq!(all[annotations::PAUSED], None);
    }
}
