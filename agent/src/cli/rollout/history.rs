//! `rollout history`.

use agent_api::report::rfc3339;
use agent_api::text::{inert, some_of};
use agent_rollout::history::{Cause, EditKind, HistoryEntry, SourceEdit};
use serde::Serialize;

use super::session::Session;
use crate::cli::output::{Exit, Output, table};

#[derive(Serialize)]
struct HistoryListing<'a> {
    pool: &'a str,
    revisions: Vec<HistoryRow<'a>>,
}

#[derive(Serialize)]
struct HistoryRow<'a> {
    #[serde(flatten)]
    entry: &'a HistoryEntry,
    /// Its config has not been pruned.
    stored: bool,
}

pub(super) fn show(session: &Session, output: Output) -> anyhow::Result<Exit> {
    let pool = session.pool()?;
    let is_stored = |entry: &HistoryEntry| session.mirror().machine_configs.get(&entry.config).is_some();
    let revisions = pool.history.entries.iter().map(|entry| HistoryRow { entry, stored: is_stored(entry) }).collect();
    let listing = HistoryListing { pool: pool.name(), revisions };
    output.show(&listing, || listing.text())?;
    Ok(Exit::Done)
}

impl HistoryListing<'_> {
    fn text(&self) -> String {
        let header = ["REV", "STARTED", "ENDED", "OUTCOME", "CONFIG", "EDITS", "FIELDS"].map(String::from).to_vec();
        let rows: Vec<_> = [header].into_iter().chain(self.revisions.iter().map(HistoryRow::cells)).collect();
        let halted = self.revisions.iter().map(|row| row.entry).filter(|entry| !entry.detail.is_empty());
        let halts: String =
            halted.map(|it| format!("revision {} halted on {}\n", it.revision, inert(&it.detail))).collect();
        table(&rows) + if halts.is_empty() { "" } else { "\n" } + &halts
    }
}

impl HistoryRow<'_> {
    fn cells(&self) -> Vec<String> {
        let Self { entry, stored } = self;
        let edits: Vec<_> = entry.sources.iter().filter_map(edit).collect();
        let mut fields: Vec<_> = entry.changes.iter().map(ToString::to_string).collect();
        fields.resize(fields.len() + entry.more_changes.min(1000), String::new());
        let cells = [
            entry.revision.to_string(),
            entry.started.map(rfc3339).unwrap_or_default(),
            entry.ended.map(rfc3339).unwrap_or_default(),
            format!("{:?}", entry.outcome),
            format!("{}{}", entry.config, if *stored { "" } else { " (pruned)" }),
            match entry.cause {
                Cause::Sources => some_of(&edits, 3),
                Cause::Restart => "rollout restart".to_owned(),
                Cause::Undo => "rollout undo".to_owned(),
                Cause::Revert => "onFailure: Revert".to_owned(),
            },
            some_of(&fields, 4),
        ];
        cells.map(|cell| if cell.is_empty() { "-".to_owned() } else { cell }).to_vec()
    }
}

fn edit(SourceEdit { revision, edit }: &SourceEdit) -> Option<String> {
    let verb = match edit {
        EditKind::Added => "added",
        EditKind::Changed => "changed",
        EditKind::Removed => "removed",
        EditKind::Unchanged => return None,
    };
    let by = if revision.manager.is_empty() { String::new() } else { format!(" by {}", revision.manager) };
    Some(format!("{} {verb}{by}", revision.title()))
}
