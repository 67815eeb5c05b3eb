//! `status`: a host, as the agent sees it. It changes nothing, and on the host it works with the API and the daemon
//! down.

pub(super) mod view;

use self::view::Status;
use super::laptop::Remote;
use super::on_host;
use super::output::{Exit, Output};

#[derive(clap::Args)]
pub(super) struct Args {
    /// For probes: print nothing, and exit 1 unless a daemon is running on this host
    #[arg(long, conflicts_with = "node")]
    live: bool,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    if args.live {
        return Ok(if on_host::is_daemon_running()? { Exit::Done } else { Exit::Failed });
    }
    let status = match args.remote.read().await? {
        Some((node, report)) => Status::from_report(node.place.name, report),
        None => on_host::read_status().await?,
    };
    args.output.show(&status, || status.text())?;
    Ok(Exit::Done)
}
