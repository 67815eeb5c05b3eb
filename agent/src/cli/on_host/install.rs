//! `install`: puts this binary and its units on the host, by hand or from the DaemonSet's pod.

use agent_node::daemon;
use agent_node::host::installation::DAEMON_UNIT;
use agent_node::install::{self, pod};

use super::root::require_root;
use crate::cli::output::{self, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What the DaemonSet runs: stay, and show the daemon's log. That daemon takes new configs only while a pod stays
    #[arg(long)]
    pub pod: bool,
    /// What that pod's postStart hook runs: wait until its daemon has reached the API server
    #[arg(long, conflicts_with = "pod")]
    wait_for_pod: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    if args.pod {
        return in_pod().await;
    }
    require_root("install")?;
    if args.wait_for_pod {
        return pod::wait_until_ready().await.map(|()| Exit::Done);
    }
    let binary = install::by_hand().await?;
    output::print(&format!("Installed {}, and started {DAEMON_UNIT}.\n", binary.display()))?;
    Ok(Exit::Done)
}

async fn in_pod() -> anyhow::Result<Exit> {
    if pod::may_install() {
        pod::run().await?;
    } else {
        tokio::select! {
            result = daemon::run(daemon::Options::default()) => result?,
            Err(error) = pod::become_ready() => return Err(error),
        }
    }
    Ok(Exit::Done)
}
