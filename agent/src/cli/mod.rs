//! Arguments and printing, a file per command.

mod audit;
mod check;
mod credentials;
mod diff;
mod explain;
mod export;
mod fleet_view;
mod generate;
mod get;
mod help;
mod history;
mod input;
mod laptop;
mod manifests;
mod node_override;
mod nodes;
mod objects;
#[cfg_attr(not(target_os = "linux"), path = "not_linux.rs")]
mod on_host;
mod openshift;
pub(crate) mod output;
mod plan;
mod plan_view;
mod probe;
mod rollout;
mod schema;
mod sizing_view;
mod status;
mod verdict;
mod yaml;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use agent_client::telemetry::logging;
use anyhow::Context as _;
use clap::{CommandFactory as _, FromArgMatches as _, Parser, Subcommand};
use futures::FutureExt as _;
use futures::future::LocalBoxFuture;
use log::LevelFilter;
use output::{Exit, Printed};
use tokio::runtime::Builder;

const EXIT_STATUS: &str = "Exit status: 0 it worked, or would; 1 it failed (and was rolled back); 2 usage; \
                           3 the config was refused and nothing was touched.";

/// Change a kubelet's configuration in seconds, without a reboot. Verify that it took effect, or put the old one back.
#[derive(Parser)]
#[command(name = "kubelet-agent", version, after_help = EXIT_STATUS)]
pub struct Cli {
    /// Where the host's file system is mounted, as in a pod. Every path is resolved under it
    #[arg(long, global = true, env = "KUBELET_AGENT_ROOT", value_name = "DIR", help_heading = "Global options")]
    root: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the state, config and kubelet of this host, or of --node
    Status(status::Args),
    /// Show a field's value on this host or on --node, what set it, and the running value
    Explain(explain::Args),
    /// List the configs that this host, or --node, has had
    History(history::Args),
    /// Validate a config offline, and with --against show what it would change
    Check(check::Args),
    /// Print a JSON Schema, with which an editor completes and checks configs
    Schema(schema::Args),
    /// Show the fleet, or wait for a rollout
    Nodes(nodes::Args),
    /// Show what applying objects, or another kubelet version, would do to each node. It writes nothing
    Plan(plan::Args),
    /// Group the nodes by the value that they run with, or show where they disagree
    Get(get::Args),
    /// Show the fields in which two nodes' kubelets differ
    Diff(diff::Args),
    /// Check the values that the fleet runs with against CIS, the STIG or your own baseline
    Audit(audit::Args),
    /// Print what the nodes run as KubeletConfigs, ready for Git
    Export(export::Args),
    /// Watch a pool's rollout, steer it, undo it, or restart its kubelets
    Rollout(rollout::Args),
    /// Give one node values of its own, for a time
    Override(node_override::Args),
    /// On OpenShift, turn changes without a reboot on or off
    Openshift(openshift::Args),
    /// Print RBAC and workloads, for `kubectl apply -f -`
    Manifests(manifests::Args),
    #[command(flatten)]
    OnHost(on_host::Command),
    /// Write man pages and shell completions
    #[command(hide = true)]
    Generate(generate::Args),
    /// Wait for ever, since a DaemonSet's pod may not end
    #[command(hide = true)]
    Idle,
    /// Resolve the API's name, in the controller's probe pod
    #[command(hide = true)]
    Probe,
}

/// In a box, a command has code and a stack frame of its own, so the daemon keeps those of no other command resident.
fn dispatch(command: Command) -> LocalBoxFuture<'static, anyhow::Result<Exit>> {
    match command {
        Command::Status(args) => status::run(args).boxed_local(),
        Command::Explain(args) => explain::run(args).boxed_local(),
        Command::History(args) => history::run(args).boxed_local(),
        Command::Check(args) => check::run(args).boxed_local(),
        Command::Schema(args) => schema::run(args).boxed_local(),
        Command::Manifests(args) => manifests::run(args).boxed_local(),
        Command::Nodes(args) => nodes::run(args).boxed_local(),
        Command::Plan(args) => plan::run(args).boxed_local(),
        Command::Get(args) => get::run(args).boxed_local(),
        Command::Diff(args) => diff::run(args).boxed_local(),
        Command::Audit(args) => audit::run(args).boxed_local(),
        Command::Rollout(args) => rollout::run(args).boxed_local(),
        Command::Export(args) => export::run(args).boxed_local(),
        Command::Override(args) => node_override::run(args).boxed_local(),
        Command::Openshift(args) => openshift::run(args).boxed_local(),
        Command::Probe => probe::run().boxed_local(),
        Command::Generate(args) => generate::run(args, self::command()).boxed_local(),
        Command::OnHost(command) => command.run(),
        Command::Idle => std::future::pending().boxed_local(),
    }
}

pub fn main() -> ExitCode {
    let matches = command().get_matches_from(with_plugin_default(std::env::args_os().collect()));
    exit_status(Cli::from_arg_matches(&matches).map_err(anyhow::Error::from).and_then(start)).into()
}

/// The command line, with its help.
pub fn command() -> clap::Command {
    help::arrange(Cli::command())
}

/// Runs a command on the caller's runtime, as the simulator does, and returns what it would have printed.
pub async fn run_in_process(cli: Cli) -> (Exit, Printed) {
    output::capture(async { exit_status(dispatch(cli.command).await) }).await
}

fn exit_status(result: anyhow::Result<Exit>) -> Exit {
    result.unwrap_or_else(|error| {
        output::complain(&format!("{error:#}"));
        Exit::Failed
    })
}

/// `kubectl kubelet-agent [--wait]` means `nodes`.
fn with_plugin_default(mut words: Vec<OsString>) -> Vec<OsString> {
    let as_plugin = words.first().is_some_and(|program| PathBuf::from(program).ends_with("kubectl-kubelet_agent"));
    let first = words.get(1).map(|word| word.to_string_lossy());
    if as_plugin
        && first.is_none_or(|word| word.starts_with('-') && !["-h", "--help", "-V", "--version"].contains(&&*word))
    {
        words.insert(1, "nodes".into());
    }
    words
}

fn start(cli: Cli) -> anyhow::Result<Exit> {
    let _armed_from_the_environment = fail::has_failpoints().then(fail::FailScenario::setup);
    if let Some(root) = &cli.root {
        nix::unistd::chroot(root)
            .and_then(|()| nix::unistd::chdir("/"))
            .with_context(|| format!("cannot enter {} (--root needs a folder, and CAP_SYS_CHROOT)", root.display()))?;
    }
    let runs_for_good = matches!(&cli.command, Command::OnHost(command) if command.runs_for_good());
    logging::init(if runs_for_good { LevelFilter::Info } else { LevelFilter::Warn })?;
    if let Command::OnHost(command) = &cli.command
        && let Some(seconds) = command.deadline_seconds()
    {
        nix::unistd::alarm::set(seconds);
    }
    let mut builder = Builder::new_current_thread();
    if matches!(cli.command, Command::Plan(_) | Command::Get(_) | Command::Audit(_) | Command::Export(_)) {
        // A second thread fetches the next pages of a fleet while this one reads.
        builder = Builder::new_multi_thread();
        builder.worker_threads(1);
    }
    let runtime = builder.enable_all().build().context("cannot start")?;
    let exit = runtime.block_on(dispatch(cli.command));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    exit
}
