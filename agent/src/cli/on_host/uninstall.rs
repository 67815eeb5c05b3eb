//! `uninstall`: takes the agent off this host. It may be run again after any failure.

use agent_node::apply::{Request, commands, revisions};
use agent_node::host::installation::Installation;
use agent_node::install::Removal;

use super::change::{ChangeOptions, OpenHost};
use super::ending::give_up;
use super::root::require_root;
use super::terminal::Terminal;
use crate::cli::output::{self, Exit, Format, Output};

const TEXT: Output = Output { format: Format::Text };

#[derive(clap::Args)]
pub(crate) struct Args {
    /// First put back the config that the agent found, with the usual drain, verification and rollback
    #[arg(long)]
    restore: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    require_root("uninstall")?;
    match commands::require_own_files() {
        Ok(()) => {}
        Err(reason) if args.restore => return give_up(reason, TEXT),
        Err(_) => output::tell(
            "If a NodeDisruptionPolicy still names the gate, remove that entry, or the next change will fail.",
        ),
    }
    let terminal = Terminal::default();
    let removal = Removal::begin(&terminal).await?;
    let restored = if args.restore { restore().await } else { Ok(Exit::Done) };
    if !matches!(restored, Ok(Exit::Done)) {
        removal.call_off().await?;
        output::complain("nothing was removed. Try again without --restore");
        return restored;
    }
    removal.finish(&terminal).await?;
    let packaged = Installation::on_this_host().packaged().is_some();
    let rest = if packaged { " The package's files go with the package." } else { "" };
    output::print(&format!(
        "Uninstalled. The kubelet's files stay as they are, as does {}.{rest}\n",
        agent_node::state::STATE_DIR
    ))?;
    Ok(Exit::Done)
}

async fn restore() -> anyhow::Result<Exit> {
    let host = match OpenHost::new(&ChangeOptions::default()).await {
        Ok(host) => host,
        Err(reason) => return give_up(reason, TEXT),
    };
    if host.local.store.history().numbers()?.is_empty() {
        output::tell("The agent never changed this kubelet, so there is nothing to restore.");
        return Ok(Exit::Done);
    }
    let original = revisions::read_numbered(&host.local.store, 0)?;
    let prepared = host.prepare(Request::Restore(original)).await;
    host.finish(prepared, TEXT).await
}
