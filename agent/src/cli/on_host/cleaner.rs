//! The two commands with which the Helm chart cleans the hosts: `run-cleaner` in its Job, and `clean-host` in each pod
//! of the cleaner. Other tools apply Helm's hooks at install time, so neither acts while the agent's DaemonSet exists.

use std::os::unix::process::CommandExt as _;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use agent_client::cleaner::{self, AgentDaemonSet, CleanerProgress};
use agent_client::client;
use anyhow::{Context as _, bail};
use kube::Client;
use tokio::time::{Instant, sleep};

use crate::cli::output::{self, Exit};

const JOB_POLL: Duration = Duration::from_secs(1);
/// Longer, since every node asks.
const POD_POLL: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub(crate) struct JobArgs {
    #[arg(long)]
    namespace: String,
    #[arg(long)]
    seconds: u32,
}

#[derive(clap::Args)]
pub(crate) struct PodArgs {
    #[arg(long)]
    namespace: String,
    /// Where the host is mounted. `--root` would hide the pod's token before the API is asked
    #[arg(long)]
    host: PathBuf,
}

enum Outcome {
    AgentInstalled,
    Clean,
    Waiting(String),
}

/// Starts the cleaner, waits until it has cleaned every node, and deletes it. Helm waits for no DaemonSet in a hook,
/// and would delete it also after a failure.
pub(super) async fn run_cleaner(JobArgs { namespace, seconds }: JobArgs) -> anyhow::Result<Exit> {
    let client = client::for_operator(None, None).await?;
    let give_up = Instant::now() + Duration::from_secs(seconds.into());
    loop {
        let cause = match advance(&client, &namespace).await {
            Ok(Outcome::AgentInstalled) => {
                output::print("The DaemonSet kubelet-agent exists, so the agent stays on its nodes.\n")?;
                return Ok(Exit::Done);
            }
            Ok(Outcome::Clean) => return output::print("Every node is clean.\n").map(|()| Exit::Done),
            Ok(Outcome::Waiting(cause)) => cause,
            Err(error) => format!("{error:#}"),
        };
        if Instant::now() >= give_up {
            bail!(
                "{cause}. The DaemonSet {} stays, and once started cleans each node when it can; `kubectl -n \
                 {namespace} get pods -o wide` shows which are left. Then run `kubectl -n {namespace} delete \
                 daemonset,rolebinding,role,serviceaccount {0}`",
                cleaner::NAME
            );
        }
        sleep(JOB_POLL).await;
    }
}

async fn advance(client: &Client, namespace: &str) -> anyhow::Result<Outcome> {
    match cleaner::observe_agent(client, namespace).await.context("cannot read the DaemonSet kubelet-agent")? {
        AgentDaemonSet::Exists => return Ok(Outcome::AgentInstalled),
        AgentDaemonSet::Deleting => {
            return Ok(Outcome::Waiting("the DaemonSet kubelet-agent is still being deleted".into()));
        }
        AgentDaemonSet::Gone => {}
    }
    Ok(match cleaner::observe_progress(client, namespace).await.context("cannot read the cleaner")? {
        CleanerProgress::Suspended => {
            cleaner::start(client, namespace).await.context("cannot start the cleaner")?;
            Outcome::Waiting("the cleaner has only just been started".into())
        }
        CleanerProgress::Starting => Outcome::Waiting("Kubernetes has yet to start the cleaner's pods".into()),
        CleanerProgress::NodesLeft(count) => Outcome::Waiting(format!("{count} of the nodes are not clean yet")),
        CleanerProgress::Finished => {
            let deleted = cleaner::delete(client, namespace).await;
            deleted.context("every node is clean, but the cleaner cannot be deleted")?;
            Outcome::Clean
        }
    })
}

/// Waits until the agent's DaemonSet is known to be gone, and then becomes `uninstall`. Each pod checks for itself,
/// because the cleaner of a failed uninstall may still be there when the agent is installed again.
pub(super) async fn clean_host(PodArgs { namespace, host }: PodArgs) -> anyhow::Result<Exit> {
    let client = client::for_operator(None, None).await?;
    loop {
        match cleaner::observe_agent(&client, &namespace).await {
            Ok(AgentDaemonSet::Gone) => break,
            Ok(AgentDaemonSet::Exists | AgentDaemonSet::Deleting) => {
                output::tell("Waiting: the DaemonSet kubelet-agent exists, so the agent stays on this node.");
            }
            Err(error) => output::tell(&format!("Waiting: cannot tell if the DaemonSet kubelet-agent exists: {error}")),
        }
        sleep(POD_POLL).await;
    }
    let program = std::env::current_exe().context("cannot find this program")?;
    Err(Command::new(program).arg("--root").arg(host).arg("uninstall").exec()).context("cannot run `uninstall`")
}
