//! `rollback`: back to a revision from the history.

use agent_node::apply::{Request, commands, revisions};

use super::change::{ChangeOptions, OpenHost};
use super::ending::give_up;
use super::root::require_root;
use crate::cli::output::{self, Exit, Output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A revision from `history`; 0 is the file found at the first start [default: the last good one before this]
    #[arg(value_name = "REV")]
    revision: Option<u64>,
    #[command(flatten)]
    options: ChangeOptions,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn run(Args { revision, options, output }: Args) -> anyhow::Result<Exit> {
    require_root("rollback")?;
    if !options.dry_run
        && let Err(reason) = commands::require_own_files()
    {
        return give_up(reason, output);
    }
    let host = match OpenHost::new(&options).await {
        Ok(host) => host,
        Err(reason) => return give_up(reason, output),
    };
    let (revision, request) = match revision {
        Some(number) => {
            let named = revisions::read_numbered(&host.local.store, number)?;
            (named.clone(), Request::Revert(named))
        }
        None => revisions::choose_previous(&host.local.store, &host.kubelet)?,
    };
    output::tell(&format!("Rolling back to revision {}, of {:.0}.", revision.number, revision.at));
    let prepared = host.prepare(request).await;
    host.finish(prepared, output).await
}
