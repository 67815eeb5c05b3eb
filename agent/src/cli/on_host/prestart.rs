//! `prestart`: what systemd runs before each start of the kubelet.

use agent_node::apply;

use super::root::require_root;
use crate::cli::output::{self, Exit};

/// Enough to ask a slow kubelet binary twice. The signal ends this process whatever it is doing.
pub(super) const DEADLINE_SECONDS: u32 = 25;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args) -> anyhow::Result<Exit> {
    require_root("prestart")?;
    if let Some(done) = apply::run_prestart_hook().await? {
        output::tell(&format!("kubelet-agent: {done}"));
    }
    Ok(Exit::Done)
}
