//! What `status` prints.

use std::path::PathBuf;

use agent_api::condition::Condition;
use agent_api::digest::Digest;
use agent_api::reason::NodeState;
use agent_api::report::{Mode, Report, rfc3339};
use agent_api::text::some_of;
use agent_fleet::report::{KubeletState, NodeReport};
use serde::Serialize;

use crate::cli::output;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status {
    pub node: String,
    pub state: NodeState,
    /// As in the annotation.
    pub reason: String,
    pub warnings: Vec<String>,
    pub conditions: Vec<Condition>,
    pub desired_config: Option<String>,
    pub current_config: Option<String>,
    pub config_hash: Option<Digest>,
    pub controller_version: Option<String>,
    pub agent_version: String,
    pub applied_at: Option<String>,
    pub mode: Mode,
    pub paused: Option<String>,
    pub overridden: Vec<String>,
    pub unverified: Vec<String>,
    pub ignored: Option<String>,
    pub daemon_running: bool,
    pub probation: bool,
    pub failed_configs: Vec<Digest>,
    pub kubelet: Option<Kubelet>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Kubelet {
    pub unit: String,
    pub state: KubeletState,
    pub config_file: Option<PathBuf>,
    pub config_dir: Option<PathBuf>,
    pub kubeconfig: Option<PathBuf>,
}

impl Status {
    /// Of a node whose daemon runs, and that has no kubelet and no past.
    pub(crate) fn new(node: String, report: Report) -> Self {
        Self {
            node,
            warnings: report.warnings(),
            conditions: report.conditions,
            state: report.state,
            reason: report.reason.map(|reason| reason.to_string()).unwrap_or_default(),
            desired_config: report.observed_config,
            current_config: report.current_config,
            config_hash: report.config_hash,
            controller_version: report.controller_version,
            agent_version: report.agent_version,
            applied_at: report.applied_at.map(rfc3339),
            mode: report.mode,
            paused: report.paused.map(rfc3339),
            overridden: report.overridden,
            unverified: report.unverified,
            ignored: report.ignored,
            daemon_running: true,
            probation: false,
            failed_configs: Vec::new(),
            kubelet: None,
        }
    }

    pub(super) fn from_report(node: String, NodeReport { agent, kubelet, past, .. }: NodeReport) -> Self {
        let kubelet = kubelet.map(|it| Kubelet {
            unit: it.unit,
            state: it.state,
            config_file: it.disk.config_file,
            config_dir: it.disk.config_dir,
            kubeconfig: it.kubeconfig,
        });
        Self { probation: past.probation, failed_configs: past.bad_hashes(), kubelet, ..Self::new(node, agent) }
    }

    pub(super) fn text(&self) -> String {
        let list = |items: &[String]| Some(items.join(", "));
        let kubelet = self.kubelet.as_ref();
        let path = |path: Option<&PathBuf>| path.map(|path| path.display().to_string());
        let daemon = if self.daemon_running { "running" } else { "not running" };
        let rows = [
            ("Node", Some(self.node.clone())),
            ("State", Some(format!("{}{}", self.state, if self.probation { " (on probation)" } else { "" }))),
            ("Reason", Some(self.reason.clone())),
            ("Paused since", self.paused.clone()),
            ("Desired config", self.desired_config.clone()),
            ("Current config", self.current_config.clone()),
            ("Hash", self.config_hash.as_ref().map(Digest::to_string)),
            ("Applied at", self.applied_at.clone()),
            ("Controller version", self.controller_version.clone()),
            ("Overridden", list(&self.overridden)),
            ("Unverified", list(&self.unverified)),
            ("Ignored", self.ignored.clone()),
            (
                "Failed configs",
                Some(some_of(&self.failed_configs.iter().rev().map(Digest::short).collect::<Vec<_>>(), 3)),
            ),
            ("Kubelet", kubelet.map(|it| format!("{}, {}", it.unit, it.state.word()))),
            ("Config file", kubelet.and_then(|it| path(it.config_file.as_ref()))),
            ("Drop-in directory", kubelet.and_then(|it| path(it.config_dir.as_ref()))),
            ("Agent", Some(format!("{}, {} mode, daemon {daemon}", self.agent_version, self.mode))),
        ];
        let warnings = self.warnings.iter().map(|warning| ("Warning", Some(warning.clone())));
        let shown = rows
            .into_iter()
            .chain(warnings)
            .filter_map(|(label, value)| Some(vec![label.to_owned(), value.filter(|it| !it.is_empty())?]));
        output::table(&shown.collect::<Vec<_>>())
    }
}
