//! `status`: this host, as the agent sees it. It changes nothing, and works with the API and the daemon down.

use std::path::PathBuf;

use serde::Serialize;

use super::on_host;
use super::output::{self, Exit, Output};
use crate::apply::{Engine, Host, Overrides};
use crate::contract::condition::Condition;
use crate::contract::digest::Digest;
use crate::contract::reason::NodeState;
use crate::contract::report::{Mode, rfc3339};
use crate::contract::text::some_of;
use crate::host::layout;
use crate::host::service::Life;
use crate::state::lock::HostLock;
use crate::state::pause;

#[derive(clap::Args)]
pub(super) struct Args {
    /// For probes: print nothing, and exit 1 unless a daemon is running on this host
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    node: String,
    state: NodeState,
    /// As in the annotation.
    reason: String,
    warnings: Vec<String>,
    conditions: Vec<Condition>,
    desired_config: Option<String>,
    current_config: Option<String>,
    config_hash: Option<Digest>,
    controller_version: Option<String>,
    agent_version: String,
    applied_at: Option<String>,
    mode: Mode,
    paused: Option<String>,
    overridden: Vec<String>,
    unverified: Vec<String>,
    ignored: Option<String>,
    daemon_running: bool,
    probation: bool,
    failed_configs: Vec<Digest>,
    kubelet: Option<Kubelet>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Kubelet {
    unit: String,
    state: &'static str,
    config_file: Option<PathBuf>,
    config_dir: Option<PathBuf>,
    kubeconfig: Option<PathBuf>,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    on_host::require_root("status")?;
    let daemon_running = HostLock::Daemon.is_held();
    if args.live {
        return Ok(if daemon_running { Exit::Done } else { Exit::Failed });
    }
    let mut engine = Engine::new(Overrides::default());
    let readable = engine.peek();
    let host = engine.find_host().await.ok();
    anyhow::ensure!(host.is_some() || layout::has_traces_of_a_kubelet(), on_host::NOT_A_NODE);
    let daemons_report = if daemon_running { Engine::daemons_report().await } else { None };
    let report = match daemons_report {
        Some(report) => report,
        None => engine.report_now(readable, None).await,
    };
    let state = engine.state();
    let status = Status {
        node: engine.link.node_name(),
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
        paused: pause::since().map(rfc3339),
        overridden: report.overridden,
        unverified: report.unverified,
        ignored: report.ignored,
        daemon_running,
        probation: state.probation.is_some(),
        failed_configs: state.bad_hashes(),
        kubelet: match host {
            Some(host) => Some(Kubelet::of(host).await),
            None => None,
        },
    };
    args.output.show(&status, || status.text())?;
    Ok(Exit::Done)
}

impl Kubelet {
    async fn of(host: Host) -> Self {
        let state = match host.status().await.map(|status| status.life) {
            Ok(Life::Running(_)) => "running",
            Ok(Life::Changing { .. } | Life::Killed) => "starting",
            Ok(Life::Crashed { .. }) => "crashed",
            Ok(Life::Stopped) => "stopped",
            Err(_) => "unknown",
        };
        let layout = host.layout;
        Self {
            unit: layout.unit,
            state,
            config_file: layout.config_file,
            config_dir: layout.config_dir,
            kubeconfig: layout.kubeconfig,
        }
    }
}

impl Status {
    fn text(&self) -> String {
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
            ("Kubelet", kubelet.map(|it| format!("{}, {}", it.unit, it.state))),
            ("Config file", kubelet.and_then(|it| path(it.config_file.as_ref()))),
            ("Drop-in folder", kubelet.and_then(|it| path(it.config_dir.as_ref()))),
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
