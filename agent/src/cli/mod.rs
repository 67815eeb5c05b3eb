//! Arguments and printing, a file per command.

mod check;
pub mod input;
mod manifests;
pub mod output;
pub mod plan_view;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;
use clap::{Parser, Subcommand};

use output::Exit;

const EXIT_STATUS: &str = "Exit status: 0 it worked, or would; 1 it failed (and was rolled back); 2 usage; \
                           3 the config was refused and nothing was touched.";

/// Change a kubelet's configuration in seconds, without a reboot. Prove that it took effect, or put the old one back.
#[derive(Parser)]
#[command(name = "kubelet-agent", version, after_help = EXIT_STATUS)]
pub struct Cli {
    /// Where the host's file system is mounted, as in a pod. Every path is resolved under it
    #[arg(long, global = true, env = "KUBELET_AGENT_ROOT", value_name = "DIR", help_heading = "Global options")]
    root: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Validate a config offline, and with --against show what it would change
    Check(check::Args),
    /// Print RBAC and workloads, for `kubectl apply -f -`
    Manifests(manifests::Args),
}

async fn dispatch(command: Option<Command>) -> anyhow::Result<Exit> {
    match command {
        Some(command) => match command {
            Command::Check(args) => check::run(args).await,
            Command::Manifests(args) => manifests::run(args).await,
        },
        None => Ok(Exit::Usage),
    }
}

pub fn main() -> ExitCode {
    match start(Cli::parse()) {
        Ok(exit) => exit.into(),
        Err(error) => {
            output::complain(&format!("{error:#}"));
            Exit::Failed.into()
        }
    }
}

fn start(cli: Cli) -> anyhow::Result<Exit> {
    if let Some(root) = &cli.root {
        nix::unistd::chroot(root)
            .and_then(|()| nix::unistd::chdir("/"))
            .with_context(|| format!("cannot enter {} (--root needs a folder, and CAP_SYS_CHROOT)", root.display()))?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let exit = runtime.block_on(dispatch(cli.command));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    exit
}
