//! A pool's last rollouts, kept in its PoolRollout.

use std::collections::BTreeMap;

use agent_api::text::shorten;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::halt::Halt;
use super::record::Record;
use crate::render::changes::{FieldChange, Revision};

const MAX_ENTRIES: usize = 10;
/// It is written with every decision.
const MAX_BYTES: usize = 48 << 10;
const MAX_LISTED: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct History {
    /// Oldest first.
    pub entries: Vec<HistoryEntry>,
}

/// One rollout in a pool's history.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HistoryEntry {
    pub revision: u64,
    pub config: String,
    pub cause: Cause,
    /// `None` for one from before the history was kept.
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub outcome: Outcome,
    /// Why it halted.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// Every node in reach has run it without a halt, so it can be gone back to without a canary.
    pub proven: bool,
    /// Those that changed come first.
    pub sources: Vec<SourceEdit>,
    pub changes: Vec<FieldChange>,
    /// How many changes are not listed.
    pub more_changes: usize,
}

/// What started a rollout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Undo,
    Revert,
    Restart,
    #[default]
    Sources,
}

/// How a rollout ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    #[default]
    InProgress,
    Completed,
    Halted,
    Reverted,
    Undone,
    Superseded,
}

/// One object that a config was rendered from, and how it had changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceEdit {
    #[serde(flatten)]
    pub revision: Revision,
    /// Against the last good config.
    pub edit: EditKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EditKind {
    Added,
    Changed,
    Removed,
    #[default]
    Unchanged,
}

impl History {
    /// Release 0.1.0 stored values that a plan masks.
    pub(crate) fn mask_secrets(&mut self) {
        for change in self.entries.iter_mut().flat_map(|entry| &mut entry.changes) {
            change.mask_secrets();
        }
    }

    /// The configs that have completed, newest first.
    pub fn proven(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().rev().filter(|entry| entry.proven).map(|entry| entry.config.as_str())
    }

    /// The last that had this config.
    pub fn revision_of(&self, config: &str) -> Option<u64> {
        self.entries.iter().rfind(|entry| entry.config == config).map(|entry| entry.revision)
    }

    pub fn is_at(&self, config: &str) -> bool {
        self.entries.last().is_some_and(|last| last.config == config)
    }

    /// Ends the last entry, and begins one for the record's config.
    pub fn begin(
        &mut self,
        record: &Record,
        cause: Cause,
        sources: Vec<Revision>,
        mut changes: Vec<FieldChange>,
        now: Timestamp,
    ) {
        if let Some(config) = record.last_good.clone().filter(|it| self.entries.is_empty() && *it != record.config) {
            let outcome = Outcome::Completed;
            self.entries.push(HistoryEntry { revision: 1, config, outcome, proven: true, ..HistoryEntry::default() });
        }
        let sources = if cause == Cause::Sources { self.compared(sources, record) } else { Vec::new() };
        let mut revision = 1;
        if let Some(last) = self.entries.last_mut() {
            revision = last.revision.saturating_add(1);
            last.outcome = match (cause, last.outcome) {
                (Cause::Undo, _) => Outcome::Undone,
                (Cause::Revert, _) => Outcome::Reverted,
                (Cause::Sources | Cause::Restart, Outcome::InProgress) => Outcome::Superseded,
                (Cause::Sources | Cause::Restart, outcome) => outcome,
            };
            last.ended = last.ended.or(last.started.and(Some(whole_second(now))));
        }
        let more_changes = changes.len().saturating_sub(MAX_LISTED);
        changes.truncate(MAX_LISTED);
        let (config, started) = (record.config.clone(), Some(whole_second(now)));
        self.entries.push(HistoryEntry {
            revision,
            config,
            cause,
            started,
            sources,
            changes,
            more_changes,
            ..HistoryEntry::default()
        });
        while self.entries.len() > MAX_ENTRIES || self.entries.len() > 1 && json!(self).to_string().len() > MAX_BYTES {
            self.entries.remove(0);
        }
    }

    /// Says of each source how it differs from the last good config's.
    fn compared(&self, sources: Vec<Revision>, record: &Record) -> Vec<SourceEdit> {
        let from_sources = || self.entries.iter().rev().filter(|entry| entry.cause == Cause::Sources);
        let last_good = record.last_good.as_ref().filter(|last_good| **last_good != record.config);
        let earlier = from_sources().find(|entry| Some(&entry.config) == last_good).or_else(|| from_sources().next());
        let earlier = earlier.iter().flat_map(|entry| &entry.sources).filter(|source| source.edit != EditKind::Removed);
        let mut earlier: BTreeMap<_, _> = earlier.map(|source| (source.revision.title(), &source.revision)).collect();
        let mut compared = Vec::new();
        for revision in sources {
            let edit = match earlier.remove(&revision.title()) {
                None => EditKind::Added,
                Some(old) if old.digest != revision.digest => EditKind::Changed,
                Some(_) => EditKind::Unchanged,
            };
            compared.push(SourceEdit { revision, edit });
        }
        // Whoever removed it is not known.
        let removed =
            |old: &Revision| Revision { kind: old.kind.clone(), name: old.name.clone(), ..Revision::default() };
        compared.extend(earlier.values().map(|old| SourceEdit { revision: removed(old), edit: EditKind::Removed }));
        compared.sort_by_key(|source| source.edit == EditKind::Unchanged);
        compared.truncate(MAX_LISTED);
        compared
    }

    /// Brings the last entry up to date.
    pub fn follow(&mut self, record: &Record, halt: Option<&Halt>, now: Timestamp) {
        let Some(last) = self.entries.last_mut().filter(|last| last.config == record.config) else { return };
        let (outcome, detail) = match halt.filter(|halt| halt.stops(&record.config)) {
            Some(halt) => (Outcome::Halted, format!("{}: {}", halt.node, halt.cause.message)),
            None if record.is_finished() => (Outcome::Completed, String::new()),
            None => (Outcome::InProgress, String::new()),
        };
        if outcome != last.outcome {
            last.ended = (outcome != Outcome::InProgress).then(|| whole_second(now));
        }
        last.outcome = outcome;
        last.proven =
            outcome == Outcome::Completed || record.is_finished() && record.last_good.as_ref() == Some(&last.config);
        last.detail = shorten(&detail, 400);
    }

    /// The objects whose edits led to the last entry.
    pub fn last_edited(&self) -> impl Iterator<Item = &Revision> {
        let sources = self.entries.last().into_iter().flat_map(|entry| &entry.sources);
        sources.filter(|source| source.edit != EditKind::Unchanged).map(|source| &source.revision)
    }
}

fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
