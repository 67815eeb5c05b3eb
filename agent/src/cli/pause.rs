//! `pause` and `resume`.

use serde_json::json;

use super::on_host;
use super::output::{Exit, Output};
use crate::contract::report::rfc3339;
use crate::state::pause;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: Output,
}

pub async fn pause(args: Args) -> anyhow::Result<Exit> {
    on_host::require_root("pause")?;
    // First the switch, which cancels a drain; then the lock, which waits for a proof.
    pause::set()?;
    let (_lock, mut store) = on_host::lock_state().await?;
    // A manual change that failed while we waited has cleared it.
    pause::set()?;
    store.state.probation = None;
    store.save()?;
    on_host::publish(&store.state, None).await;
    let text = || "Paused: the daemon changes nothing on this node until `kubelet-agent resume`.\n".to_owned();
    args.output.show(&json!({"paused": pause::since().map(rfc3339)}), text)?;
    Ok(Exit::Done)
}

pub async fn resume(args: Args) -> anyhow::Result<Exit> {
    on_host::require_root("resume")?;
    let (_lock, mut store) = on_host::lock_state().await?;
    let forgiven = store.state.bad_hashes();
    store.state.forgive();
    store.save()?;
    pause::clear()?;
    on_host::publish(&store.state, None).await;
    args.output.show(&json!({"paused": null, "forgiven": forgiven}), || {
        let again: String =
            forgiven.iter().map(|hash| format!("{} had failed, and may be tried again.\n", hash.short())).collect();
        format!("Resumed: the daemon follows the desired config.\n{again}")
    })?;
    Ok(Exit::Done)
}
