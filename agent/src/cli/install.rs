//! `install`: puts this binary and its units on the host, by hand or from the DaemonSet's pod.

use std::os::unix::process::CommandExt as _;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context as _;

use super::on_host;
use super::output::{self, Exit};
use crate::apply::report::report;
use crate::cluster::link::Link;
use crate::cluster::own_node::OwnNode;
use crate::cluster::reporting;
use crate::contract::reason::{Code, Reason};
use crate::contract::report::Report;
use crate::daemon;
use crate::host::identity::Identity;
use crate::host::installation::{DAEMON_UNIT, GATE_UNIT, Installation, RECOVER_UNIT};
use crate::host::layout::owner;
use crate::host::settings_files;
use crate::host::systemd::{self, Job, Systemd};
use crate::state::store::Store;
use crate::telemetry::logging;

/// As in the daemon's unit.
const SMALL_HEAP: [(&str, &str); 2] = [("MALLOC_ARENA_MAX", "1"), ("MALLOC_TRIM_THRESHOLD_", "131072")];

#[derive(clap::Args)]
pub struct Args {
    /// What the DaemonSet runs: leave out the daemon's unit, and become the daemon instead
    #[arg(long)]
    pod: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    if args.pod {
        return in_pod().await;
    }
    on_host::require_root("install")?;
    anyhow::ensure!(
        systemd::is_running(),
        "this host does not run systemd, which the agent needs to restart the kubelet"
    );
    let (host, systemd) = (Installation::of_host(), Systemd::default());
    let binary = match host.packaged() {
        // What a pod or an earlier `install` left would hide the package's files.
        Some(binary) => host.remove_copies().map(|_| binary)?,
        None => host.place(&own_program()?, &[DAEMON_UNIT, GATE_UNIT, RECOVER_UNIT])?.binary,
    };
    systemd.enable(&[DAEMON_UNIT, RECOVER_UNIT]).await?;
    systemd.reload().await?;
    let started = systemd.complete(Job::Restart, DAEMON_UNIT).await?;
    anyhow::ensure!(started.active_state == "active", "{DAEMON_UNIT} did not start; see `journalctl -u {DAEMON_UNIT}`");
    output::print(&format!("Installed {}, and started {DAEMON_UNIT}.\n", binary.display()))?;
    Ok(Exit::Done)
}

/// This link works also after `--root`, where no path leads to the image.
fn own_program() -> anyhow::Result<Vec<u8>> {
    std::fs::read("/proc/self/exe").context("cannot read this program from /proc/self/exe (a pod needs hostPID)")
}

async fn in_pod() -> anyhow::Result<Exit> {
    logging::init()?;
    if owner::foreign().is_some() || !systemd::is_running() {
        // The daemon only reports such a host as unsupported, so nothing is left on it.
        daemon::run(daemon::Options::default()).await?;
        return Ok(Exit::Done);
    }
    let error = match equip_host().await {
        // The host's copy runs on the host's libraries, and is the version that `recover` is.
        Ok(binary) => {
            let error = Command::new(&binary).arg("run").env_remove("KUBELET_AGENT_ROOT").envs(SMALL_HEAP).exec();
            anyhow::Error::new(error).context(format!("cannot run {}", binary.display()))
        }
        Err(error) => error,
    };
    let message = format!("the pod cannot install the agent on the host: {error:#}. Repair that; the pod tries again");
    tell_node(Reason::new(Code::HostError, message)).await;
    Err(error)
}

/// Leaves what recovers the node if this pod dies while the kubelet is down. Returns the host's binary.
async fn equip_host() -> anyhow::Result<PathBuf> {
    let (host, systemd) = (Installation::of_host(), Systemd::default());
    if let Some(binary) = host.as_unit().or_else(|| host.packaged()) {
        log::info!("this host has its own {}, which runs in place of the image's", binary.display());
        systemd.enable(&[RECOVER_UNIT]).await?;
        return Ok(binary);
    }
    let placed = host.place(&own_program()?, &[GATE_UNIT, RECOVER_UNIT])?;
    systemd.enable(&[RECOVER_UNIT]).await?;
    // Not at every start: a reload applies each container's device rules again, which can take its GPU away.
    if placed.units_changed {
        systemd.reload().await?;
    }
    Ok(placed.binary)
}

async fn tell_node(reason: Reason) {
    let link = Link::new(Identity::find(&settings_files::load().unwrap_or_default(), None).credentials);
    let state = Store::new(crate::state::FOLDER).peek().unwrap_or_default();
    let report = |node: &OwnNode| Report {
        observed_config: node.desired_config().map(str::to_owned),
        ..report(&state, Some(reason), Vec::new())
    };
    if let Err(error) = reporting::publish_once(&link, report).await {
        log::warn!("cannot report this on the Node: {error}");
    }
}
