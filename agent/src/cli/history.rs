//! `history`: the configs that a host has had.

use agent_api::text::shorten;
use agent_fleet::report::Entry;

use super::laptop::Remote;
use super::on_host;
use super::output::{self, Exit, Output};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    let entries = match args.remote.read().await? {
        Some((_, report)) => report.history,
        None => on_host::read_history()?,
    };
    if entries.first().is_some_and(|first| first.revision > 0) {
        output::tell("These are the latest revisions. `kubelet-agent history` on the node lists all that it keeps.");
    }
    args.output.show(&entries, || {
        if entries.is_empty() {
            return "There is no history yet: the agent has not run on this host.\n".to_owned();
        }
        let row = |entry: &Entry| {
            let kind = format!("{:?}", entry.kind).to_lowercase();
            let config = entry.config.clone().unwrap_or_else(|| "-".into());
            vec![
                entry.revision.to_string(),
                entry.at.clone(),
                kind,
                config,
                entry.hash.short().to_owned(),
                shorten(&entry.summary, 100),
            ]
        };
        let header = ["REV", "TIME", "KIND", "CONFIG", "HASH", "SUMMARY"].map(str::to_owned).into();
        output::table(&std::iter::once(header).chain(entries.iter().map(row)).collect::<Vec<_>>())
    })?;
    Ok(Exit::Done)
}
