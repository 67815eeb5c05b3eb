//! Stands in for `on_host/` on a system that cannot be a node.

use agent_fleet::report::Entry;
use anyhow::bail;
use futures::future::LocalBoxFuture;

use super::explain::observation::Observation;
use super::output::Exit;
use super::status::view::Status;

const NOT_A_NODE: &str = "only Linux can be a node. Add `--node NODE` to ask about one from here";

#[derive(clap::Subcommand)]
pub(super) enum Command {}

impl Command {
    pub(super) fn run(self) -> LocalBoxFuture<'static, anyhow::Result<Exit>> {
        match self {}
    }

    pub(super) fn runs_for_good(&self) -> bool {
        match *self {}
    }

    pub(super) fn deadline_seconds(&self) -> Option<u32> {
        match *self {}
    }
}

pub(super) fn is_daemon_running() -> anyhow::Result<bool> {
    bail!(NOT_A_NODE)
}

pub(super) async fn read_status() -> anyhow::Result<Status> {
    bail!(NOT_A_NODE)
}

pub(super) fn read_history() -> anyhow::Result<Vec<Entry>> {
    bail!(NOT_A_NODE)
}

pub(super) async fn read_values() -> anyhow::Result<Observation> {
    bail!(NOT_A_NODE)
}
