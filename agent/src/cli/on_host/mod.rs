//! The commands that run on a node or in a pod, and so only on Linux. `not_linux.rs` stands in for this folder elsewhere.

mod apply;
mod change;
mod cleaner;
mod controller;
mod ending;
mod gate;
mod inspect;
mod install;
mod pause;
mod prestart;
mod recover;
mod rollback;
mod root;
mod run;
mod terminal;
mod uninstall;

use futures::FutureExt as _;
use futures::future::LocalBoxFuture;

pub(super) use self::inspect::{is_daemon_running, read_history, read_status, read_values};
use super::output::Exit;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Run the node's daemon: follow the desired config, and report on the Node
    Run(run::Args),
    /// Apply a config to this host once, and verify it or roll it back
    Apply(apply::Args),
    /// Go back to an earlier config from the history
    Rollback(rollback::Args),
    /// Stop the daemon from changing this node
    Pause(pause::Args),
    /// Let the daemon go on, and let configs that failed be tried again
    Resume(pause::ResumeArgs),
    /// Verify the files that OpenShift's daemon has written, or put the old ones back
    Gate(gate::Args),
    /// Finish or undo a change that was interrupted
    Recover(recover::Args),
    /// Put the applied config back on a rewritten file, and keep failed configs out. systemd runs it before the kubelet
    Prestart(prestart::Args),
    /// Render pools and roll them out, where OpenShift's controller is absent
    Controller(controller::Args),
    /// Put this binary and its units on this host, and start the daemon
    Install(install::Args),
    /// Take the agent off this host. The kubelet's config and the history stay
    Uninstall(uninstall::Args),
    /// Start the Helm chart's cleaner and wait for it, unless the agent's DaemonSet exists
    #[command(hide = true)]
    RunCleaner(cleaner::JobArgs),
    /// Run `uninstall` in a pod of the cleaner, once the agent's DaemonSet is gone
    #[command(hide = true)]
    CleanHost(cleaner::PodArgs),
}

impl Command {
    pub(super) fn run(self) -> LocalBoxFuture<'static, anyhow::Result<Exit>> {
        match self {
            Self::Run(args) => run::run(args).boxed_local(),
            Self::Apply(args) => apply::run(args).boxed_local(),
            Self::Rollback(args) => rollback::run(args).boxed_local(),
            Self::Pause(args) => pause::pause(args).boxed_local(),
            Self::Resume(args) => pause::resume(args).boxed_local(),
            Self::Gate(args) => gate::run(args).boxed_local(),
            Self::Recover(args) => recover::run(args).boxed_local(),
            Self::Prestart(args) => prestart::run(args).boxed_local(),
            Self::Controller(args) => controller::run(args).boxed_local(),
            Self::Install(args) => install::run(args).boxed_local(),
            Self::Uninstall(args) => uninstall::run(args).boxed_local(),
            Self::RunCleaner(args) => cleaner::run_cleaner(args).boxed_local(),
            Self::CleanHost(args) => cleaner::clean_host(args).boxed_local(),
        }
    }

    pub(super) fn runs_for_good(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Controller(_) | Self::Install(install::Args { pod: true, .. }))
    }

    /// After this, the process is ended wherever it waits.
    pub(super) fn deadline_seconds(&self) -> Option<u32> {
        match self {
            Self::Prestart(_) => Some(prestart::DEADLINE_SECONDS),
            _ => None,
        }
    }
}
