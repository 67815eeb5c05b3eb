//! Reads this host for `status`, `history` and `explain`.

use agent_api::report::rfc3339;
use agent_client::link::with_short_deadline;
use agent_config::kubelet::effective::Effective;
use agent_config::kubelet::outward::Outward;
use agent_fleet::authorship::Authorship;
use agent_fleet::report::{Entry, KubeletState};
use agent_node::apply::{Host, LocalNode, Overrides, commands, find_ignored, node_input};
use agent_node::apply::{not_started_of_those_set, outward, running_config, why_closed};
use agent_node::host::facts;
use agent_node::host::layout::{self, Layout};
use agent_node::state::history::History;
use agent_node::state::lock::HostLock;
use agent_node::state::pause;

use super::change::{ChangeOptions, OpenHost};
use super::root::{NOT_A_NODE, require_root};
use crate::cli::explain::observation::Observation;
use crate::cli::output;
use crate::cli::status::view::{Kubelet, Status};

pub(crate) fn is_daemon_running() -> anyhow::Result<bool> {
    require_root("status")?;
    Ok(HostLock::Daemon.is_held())
}

pub(crate) async fn read_status() -> anyhow::Result<Status> {
    let daemon_running = is_daemon_running()?;
    let mut local = LocalNode::new(Overrides::default());
    let readable = local.store.load_read_only();
    let host = local.find_host().await.ok();
    anyhow::ensure!(host.is_some() || layout::has_traces_of_a_kubelet(), NOT_A_NODE);
    let daemons_report = if daemon_running { commands::read_daemons_report().await } else { None };
    let report = match daemons_report {
        Some(report) => report,
        None => commands::build_report(&mut local, readable, None).await,
    };
    Ok(Status {
        paused: pause::since().map(rfc3339),
        daemon_running,
        probation: local.state().probation.is_some(),
        failed_configs: local.state().past().bad_hashes(),
        kubelet: match host {
            Some(host) => Some(read_kubelet(host).await),
            None => None,
        },
        ..Status::new(local.connections.link.node_name(), report)
    })
}

async fn read_kubelet(host: Host) -> Kubelet {
    let state = host.status().await.map_or(KubeletState::Unknown, |status| KubeletState::from(&status.life));
    let Layout { unit, config_file, config_dir, kubeconfig, .. } = host.layout;
    Kubelet { unit, state, config_file, config_dir, kubeconfig }
}

pub(crate) fn read_history() -> anyhow::Result<Vec<Entry>> {
    require_root("history")?;
    let history = History::in_state_dir(agent_node::state::STATE_DIR.as_ref());
    let mut entries = Vec::new();
    for number in history.numbers()? {
        match history.read(number) {
            Ok(revision) => entries.push(Entry::from(revision)),
            Err(error) => output::tell(&format!("Left out: {error}")),
        }
    }
    Ok(entries)
}

pub(crate) async fn read_values() -> anyhow::Result<Observation> {
    require_root("explain")?;
    let open = OpenHost::new(&ChangeOptions { dry_run: true, ..Default::default() }).await?;
    let sizing = open.local.state().current.sizing.clone();
    let (host, kubelet) = (open.local.host(&open.kubelet.layout), open.kubelet);
    let applied_config = open.local.state().current.desired().and_then(|it| it.name.clone());
    let authorship = Authorship::new(&node_input(&host, open.local.state(), &kubelet), applied_config);
    let (disk, loaded) = (kubelet.at_next_start(), kubelet.loaded.clone());
    let (config, _) = Effective::as_far_as_possible(loaded.as_ref().unwrap_or(&disk));
    let mut not_started = not_started_of_those_set(&host, &config).await;
    not_started.extend(find_ignored(&host, open.local.state(), &kubelet));
    let configz = with_short_deadline(running_config(&host, &config)).await;
    Ok(Observation {
        outward: if configz.is_err() && kubelet.is_healthy() { outward(&host).await } else { Outward::default() },
        configz: configz.map_err(|error| why_closed(&error, config.version())),
        not_started,
        host: facts::cpus(),
        sizing,
        disk,
        loaded,
        masked: None,
        authorship,
    })
}
