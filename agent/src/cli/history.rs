//! `history`: the configs that this host has had.

use serde::Serialize;

use super::on_host;
use super::output::{self, Exit, Output};
use crate::contract::digest::Digest;
use crate::contract::report::rfc3339;
use crate::contract::text::shorten;
use crate::state::history::{History, Revision, RevisionKind};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    output: Output,
}

/// Never the content, which can hold secrets.
#[derive(Serialize)]
struct Entry {
    revision: u64,
    at: String,
    kind: RevisionKind,
    config: Option<String>,
    hash: Digest,
    summary: String,
}

impl From<Revision> for Entry {
    fn from(Revision { number, at, kind, files, standing, summary, .. }: Revision) -> Self {
        let of_files = || Digest::of(files.main.iter().chain(&files.drop_in).map(|content| content.bytes()));
        let hash = standing.desired().map_or_else(of_files, |desired| desired.hash());
        let config = standing.desired().and_then(|desired| desired.name.clone());
        Self { revision: number, at: rfc3339(at), kind, config, hash, summary }
    }
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    on_host::require_root("history")?;
    let history = History::in_state_folder(crate::state::FOLDER.as_ref());
    let mut entries = Vec::new();
    for number in history.numbers()? {
        match history.read(number) {
            Ok(revision) => entries.push(Entry::from(revision)),
            Err(error) => output::tell(&format!("Left out: {error}")),
        }
    }
    args.output.show(&entries, || {
        if entries.is_empty() {
            return "There is no history yet: the agent has not run on this host.\n".to_owned();
        }
        let row = |entry: &Entry| {
            let kind = match entry.kind {
                RevisionKind::Unknown(_) => "unknown".to_owned(),
                known => format!("{known:?}").to_lowercase(),
            };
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
