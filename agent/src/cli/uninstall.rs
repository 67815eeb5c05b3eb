//! `uninstall`: takes the agent off this host. It may be run again after any failure.

use anyhow::Context as _;
use serde_json::{Map, Value, json};

use super::on_host::{self, ChangeOptions, Intent, Plain, Session};
use super::output::{self, Exit, Format, Output};
use super::rollback;
use crate::apply::change;
use crate::apply::site::Site;
use crate::cluster::error::ApiError;
use crate::cluster::link::Link;
use crate::cluster::own_node;
use crate::contract::annotations::{self, openshift};
use crate::contract::report::Mode;
use crate::host::identity::Identity;
use crate::host::installation::{DAEMON_UNIT, GATE_UNIT, Installation, RECOVER_UNIT};
use crate::host::layout::owner;
use crate::host::systemd::{self, Job, Systemd};
use crate::host::{processes, settings_files};
use crate::state::history::History;
use crate::state::lock;

const TEXT: Output = Output { format: Format::Text };

#[derive(clap::Args)]
pub struct Args {
    /// First put back the config that the agent found, with the usual drain, proof and rollback
    #[arg(long)]
    restore: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    on_host::require_root("uninstall")?;
    if owner::mode() == Mode::Observe {
        if args.restore {
            return on_host::give_up(change::owned_by_openshift(), TEXT);
        }
        output::tell(
            "If a NodeDisruptionPolicy still names the gate, remove that entry, or the next change will fail.",
        );
    }
    let systemd = systemd::is_running().then(Systemd::default);
    let _only_daemon = stop_daemon(systemd.as_ref()).await?;
    if args.restore
        && let failed @ (Exit::Failed | Exit::Refused) = restore().await?
    {
        output::complain(&format!("nothing was removed, and {DAEMON_UNIT} is stopped. Try again without --restore"));
        return Ok(failed);
    }

    let (_lock, mut store) = on_host::lock_state().await?;
    let settings = settings_files::load().unwrap_or_default();
    if let Some(systemd) = &systemd {
        if let Some(Err(reason)) = change::recover(&mut store, &settings, systemd, None, &Plain).await {
            output::tell(&format!("An interrupted change was undone first. {reason}"));
        }
        retire_units(systemd).await?;
    }
    (store.state.probation, store.state.managed) = (None, false);
    store.save()?;

    let layout = Site::discover(settings.clone(), &store.state).await.ok().map(|site| site.layout);
    let credentials = Identity::find(&settings, layout.as_ref()).credentials;
    if credentials.kubeconfig.is_some() {
        match clean_node(&Link::new(credentials)).await {
            Err(error) if !error.is_absent() => anyhow::bail!(
                "the agent is stopped and disabled, but its annotations and any cordon are still on the Node ({error}). \
                 Run this again when the API can be reached"
            ),
            _ => {}
        }
    }

    let host = Installation::of_host();
    if host.remove_copies()?
        && let Some(systemd) = &systemd
    {
        systemd.reload().await?;
    }
    let rest = if host.packaged().is_some() { " The package's files go with the package." } else { "" };
    output::print(&format!("Uninstalled. The kubelet's config stays, as does {}.{rest}\n", crate::state::FOLDER))?;
    Ok(Exit::Done)
}

/// Stopping waits for a running proof, and cancels a drain.
async fn stop_daemon(systemd: Option<&Systemd>) -> anyhow::Result<lock::Lock> {
    let unit = match systemd {
        Some(systemd) => systemd.unit(DAEMON_UNIT).await?,
        None => Default::default(),
    };
    // Also one that only stands by, since it would take over.
    if let Some(pid) = processes::agent_daemons().into_iter().find(|pid| *pid != unit.main_pid) {
        anyhow::bail!(
            "nothing was removed, because another agent runs here (PID {pid}). If that is the DaemonSet's, use \
             `kubelet-agent manifests --uninstall | kubectl apply -f -`"
        );
    }
    if let Some(systemd) = systemd.filter(|_| unit.load_state == "loaded") {
        systemd.complete(Job::Stop, DAEMON_UNIT).await?;
    }
    let waiting = || output::tell("Waiting for the daemon to end.");
    lock::Kind::Daemon.acquire(waiting).await.context("cannot keep the daemon from starting")
}

async fn restore() -> anyhow::Result<Exit> {
    let options = ChangeOptions::default();
    let session = match Session::open(&options).await {
        Ok(session) => session,
        Err(reason) => return on_host::give_up(reason, TEXT),
    };
    if History::in_state_folder(session.store.folder()).numbers()?.is_empty() {
        output::tell("The agent never changed this kubelet, so there is nothing to restore.");
        return Ok(Exit::Done);
    }
    let (planned, intent) = rollback::plan(&session, rollback::choose(&session, Some(0))?).await;
    session.finish(planned, Intent { pauses: false, ..intent }, &options, TEXT).await
}

/// The caller holds the change lock, so none of them is in the middle of a change.
async fn retire_units(systemd: &Systemd) -> anyhow::Result<()> {
    for name in [DAEMON_UNIT, GATE_UNIT, RECOVER_UNIT] {
        if systemd.unit(name).await?.load_state != "loaded" {
            continue;
        }
        if systemd.complete(Job::Stop, name).await?.active_state == "failed" {
            systemd.reset_failed(name).await?;
        }
        systemd.disable(name).await?;
    }
    Ok(())
}

async fn clean_node(link: &Link) -> Result<(), ApiError> {
    change::uncordon(link).await?;
    let node = own_node::get(link).await?;
    let mirrored = node.annotation(annotations::MODE) == Some("apply") && owner::mode() == Mode::Apply;
    let is_ours = |name: &&String| {
        name.starts_with(annotations::PREFIX)
            || mirrored && [openshift::STATE, openshift::REASON, openshift::CURRENT_CONFIG].contains(&name.as_str())
    };
    let gone: Map<_, _> = node.annotations.keys().filter(is_ours).map(|name| (name.clone(), Value::Null)).collect();
    own_node::patch(link, json!({"metadata": {"annotations": gone}})).await
}
