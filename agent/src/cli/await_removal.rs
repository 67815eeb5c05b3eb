//! `await-removal`: waits until the uninstalling DaemonSet has cleaned every node, and deletes it. Helm waits for no
//! DaemonSet in a hook, and would delete it also after a failure.

use std::time::Duration;

use anyhow::bail;
use tokio::time::{Instant, sleep};

use super::output::{self, Exit};
use crate::cluster::{client, daemon_set};

const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(long)]
    namespace: String,
    #[arg(long)]
    seconds: u32,
}

pub(super) async fn run(Args { namespace, seconds }: Args) -> anyhow::Result<Exit> {
    let client = client::for_operator(None, None).await?;
    let give_up = Instant::now() + Duration::from_secs(seconds.into());
    loop {
        let trouble = match daemon_set::pods_not_ready(&client, &namespace).await {
            Ok(Some(0)) => match daemon_set::delete(&client, &namespace).await {
                Ok(()) => return output::print("Every node is clean.\n").map(|()| Exit::Done),
                Err(error) => format!("every node is clean, but the DaemonSet cannot be deleted: {error}"),
            },
            Ok(Some(count)) => format!("{count} of the nodes are not clean yet"),
            Ok(None) => "Kubernetes has yet to start the DaemonSet".to_owned(),
            Err(error) => format!("the DaemonSet cannot be read: {error}"),
        };
        if Instant::now() >= give_up {
            bail!(
                "{trouble}. The DaemonSet kubelet-agent stays, and cleans each node when it can; `kubectl -n \
                 {namespace} get pods -o wide` shows which are left. Then delete it"
            );
        }
        sleep(POLL).await;
    }
}
