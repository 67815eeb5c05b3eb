//! `recover`: finishes or undoes an interrupted change, with neither daemon nor API.

use agent_node::apply::{LocalNode, Overrides, commands};
use agent_node::daemon;
use agent_node::lifecycle::Recovery;
use serde_json::json;

use super::root::require_root;
use super::terminal::Terminal;
use crate::cli::output::{Exit, Output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Stay until any probation is over, and watch over it whenever no daemon does
    #[arg(long)]
    guard: bool,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    require_root("recover")?;
    let recovery = commands::recover(&mut LocalNode::new(Overrides::default()), &Terminal::default()).await?;
    let (result, text) = match &recovery {
        Recovery::Nothing => ("nothing", "No change was interrupted.\n".to_owned()),
        Recovery::Finished => {
            ("applied", "The interrupted change is finished, and the kubelet is healthy.\n".to_owned())
        }
        Recovery::Undone(why) | Recovery::Unverified(why) => {
            ("failed", format!("The interrupted change failed. {why}\n"))
        }
        Recovery::RollbackPending(why) => {
            ("failed", format!("The interrupted change failed, and is not undone yet. {why}\n"))
        }
    };
    let reason = recovery.failure().map(ToString::to_string);
    args.output.show(&json!({"result": result, "reason": reason}), || text)?;
    if args.guard {
        // For the recovery unit, an undone change is a job well done.
        return daemon::watch_open_change().await.map(|()| Exit::Done);
    }
    Ok(if reason.is_some() { Exit::Failed } else { Exit::Done })
}
