//! `gate`: what the MCD starts in place of a reboot, once it has written the kubelet's file.

use agent_node::apply::{LocalNode, Overrides};
use agent_node::distro::openshift::{Gate, GateEnding};
use agent_node::lifecycle::Outcome;

use super::root::require_root;
use super::terminal::Terminal;
use crate::cli::output::{self, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: Args) -> anyhow::Result<Exit> {
    require_root("gate")?;
    let terminal = Terminal::default();
    if let Err(error) = terminal.hold_signals() {
        output::complain(&format!("{error:#}"));
    }
    let GateEnding { outcome, not_restored } = Gate::new(LocalNode::new(Overrides::default())).run(&terminal).await;
    let Some(why) = outcome.failure() else {
        // A failing exit would make the MCD take a verified file back.
        output::print("The kubelet is healthy on the new config.\n").unwrap_or_else(|error| log::warn!("{error:#}"));
        return Ok(Exit::Done);
    };
    output::complain(&why.to_string());
    if let Some(why) = not_restored {
        output::complain(&format!("could not restore the kubelet's files: {why}"));
    }
    Ok(if matches!(outcome, Outcome::Refused(_)) { Exit::Refused } else { Exit::Failed })
}
