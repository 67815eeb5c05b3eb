//! `run`: the daemon.

use std::path::PathBuf;

use agent_node::daemon;
use anyhow::Context as _;

use crate::cli::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Follow this file instead of the Node's desiredConfig
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
    /// Credentials to use instead of the kubelet's
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// This node's name, where the kubelet's credentials and arguments do not show it
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
}

pub(super) async fn run(Args { source, kubeconfig, node_name }: Args) -> anyhow::Result<Exit> {
    anyhow::ensure!(
        source.as_ref().is_none_or(|path| path != "-"),
        "--source needs a file that can be watched, not standard input"
    );
    let absolute = |path: Option<PathBuf>| path.map(std::path::absolute).transpose().context("cannot resolve a path");
    daemon::run(daemon::Options { source: absolute(source)?, kubeconfig: absolute(kubeconfig)?, node_name }).await?;
    Ok(Exit::Done)
}
