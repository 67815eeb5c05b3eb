//! The content of state.json. Every later release must read what this one writes: add fields, with defaults.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cluster::own_node::Health;
use crate::contract::digest::Digest;
use crate::contract::later::Later;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::contract::report::Mode;
use crate::host::layout::Layout;
use crate::host::machine::Machine;
use crate::kubelet::content::Content;
use crate::kubelet::inputs::Inputs;
use crate::machine_config::desired::Desired;
use crate::plan::MergedOverlay;
use crate::plan::limits::Limit;

const MOST_FAILURES_KEPT: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    /// Whose state it is.
    pub machine: Option<Machine>,
    pub standing: Standing,
    pub baseline: Option<Baseline>,
    /// The journal: a change that has begun and is not over.
    pub transaction: Option<Transaction>,
    pub probation: Option<Probation>,
    pub failed: Vec<FailedConfig>,
    /// The fingerprints of configs whose proof has timed out once. A second time counts against them.
    pub timed_out: Vec<Digest>,
    /// The fingerprints of files that the gate has refused, which OpenShift may still reboot on.
    pub turned_away: Vec<Digest>,
    /// The last that we heard, there was a desired config. It stands in for the API during an outage.
    pub managed: bool,
    /// The last value of the retry annotation that we acted on.
    pub retry: Option<String>,
    /// How often an operator has asked for another try.
    pub retries: u64,
    /// The host's own values of the cgroup limits that a config has set.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub original_limits: Vec<Limit>,
    #[serde(flatten)]
    pub notes: Notes,
}

/// What has happened to the standing config, and stays worth saying. There is one for each code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Notes {
    /// The first has a key of its own, which is all that some releases read.
    note: Option<Reason>,
    more_notes: Vec<Reason>,
}

/// What is in effect. A rollback restores it as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Standing {
    pub applied: Option<Applied>,
    pub merged: Option<MergedOverlay>,
    /// The last MachineConfig that was applied. A manual change leaves it in place.
    pub rendered: Option<Rendered>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    pub desired: Desired,
    pub at: Timestamp,
    /// The kubelet binary that it was checked against.
    pub binary: Option<String>,
    pub unverified: Vec<String>,
    /// Fields for which `/configz` shows another value, though no flag or drop-in explains it.
    pub contradicted: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendered {
    pub name: String,
    pub hash: Digest,
    pub ignored: BTreeMap<String, Digest>,
}

/// What a healthy kubelet loaded, which makes it the last good copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    /// systemd's InvocationID.
    pub process: String,
    pub inputs: Inputs,
    /// The files' stamp while they held `inputs`.
    pub stamp: Option<Digest>,
    /// The boot in which it ran.
    #[serde(default)]
    pub boot: Option<String>,
    /// For the guard of its next start, which cannot ask systemd.
    #[serde(default)]
    pub layout: Option<Layout>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedConfig {
    pub hash: Digest,
    /// Without one, the hash alone decides.
    #[serde(default)]
    pub fingerprint: Option<Digest>,
    pub name: Option<String>,
    pub reason: Reason,
    /// The old config failed too, so this is no evidence. It is held back only until the kubelet is healthy again.
    #[serde(default)]
    pub provisional: bool,
}

/// `None` is an absent file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: PathBuf,
    /// What a rollback leaves. That is the last good content, which need not be what was on disk.
    pub old: Option<Content>,
    pub new: Option<Content>,
    /// The hash of what was on disk when the change was planned, if there was anything.
    #[serde(default)]
    pub found: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    /// The daemon follows the desired config.
    Daemon,
    /// The daemon puts the standing config back.
    Repair,
    Manual,
    /// OpenShift's daemon wrote the file.
    Gate,
    #[serde(untagged)]
    Unknown(Later),
}

/// All that finishing or undoing a change needs, with neither discovery nor the API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub origin: Origin,
    pub layout: Layout,
    pub files: Vec<FileChange>,
    pub restart: bool,
    /// Set aside while the kubelet is stopped, in both directions.
    pub checkpoints: Vec<PathBuf>,
    /// The changed fields, to be compared with `/configz`.
    pub fields: Vec<String>,
    pub goal: Standing,
    pub previous: Standing,
    pub before: Before,
}

/// How things were before the change, so that it is blamed only for what is new.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Before {
    /// `None` if the API could not be asked.
    pub node: Option<Health>,
    pub served_tls: bool,
    /// The UIDs of the pods that were running.
    pub pods: Vec<String>,
    /// The cgroup limits that the old or the new config sets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    /// The boot in which the change was last tried, and whether an earlier try ended in a reboot.
    pub boot: Option<String>,
    pub rebooted: bool,
}

impl Before {
    /// Nothing but a crash loop then counts against a change.
    pub fn of_a_kubelet_that_was_down() -> Self {
        Self {
            node: Some(Health { not_ready: Some("it was down".to_owned()), ..Health::default() }),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transaction {
    pub change: Change,
    pub phase: Phase,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Forward, for the `attempt`th time: a kill, a reboot or someone else's restart starts another.
    Trying {
        attempt: u32,
    },
    RollingBack(Failure),
    /// It is rolled back, which is safe from any stage.
    #[serde(untagged)]
    Unknown(Later),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub what: String,
    pub fault: Fault,
    /// Whose log has the kubelet's own error.
    pub invocation: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    /// The kubelet exited by itself. It is the config's if the old one then works.
    Config,
    /// Anything else. It is the config's if the old one then passes the whole proof, heartbeat included.
    Suspected,
    /// Something took too long, as it does under load. The second time, it counts as `Suspected`.
    Timeout,
    /// It is not the config's, which is tried again later.
    Host(Code),
    /// It counts as `Suspected`.
    #[serde(untagged)]
    Unknown(Later),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probation {
    pub change: Change,
    pub boot: String,
    /// Time since that boot, because the wall clock may be stepped.
    pub began: Duration,
    /// It began anew, in a later boot than the change.
    pub rebooted: bool,
    /// The kubelet's processes that have crashed.
    #[serde(default)]
    pub crashes: BTreeSet<String>,
}

impl Probation {
    pub fn begun(change: Change, boot: String, began: Duration) -> Self {
        Self { change, boot, began, rebooted: false, crashes: BTreeSet::new() }
    }

    /// A config is good only once it has outlasted its probation. So a change on top of one that has not takes over its
    /// doubts, and its way back.
    pub fn inherit(&mut self, earlier: Self) {
        let (change, first) = (&mut self.change, earlier.change);
        let files = |layout: &Layout| (layout.config_file.clone(), layout.config_dir.clone());
        if files(&change.layout) != files(&first.layout) {
            return;
        }
        for file in first.files {
            match change.files.iter_mut().find(|later| later.path == file.path) {
                Some(later) => later.old = file.old,
                None => change.files.push(file),
            }
        }
        change.checkpoints.extend(first.checkpoints);
        change.checkpoints.sort();
        change.checkpoints.dedup();
        change.previous = first.previous;
        change.before.served_tls |= first.before.served_tls;
        if let (Some(node), Some(Health { not_ready: None, .. })) = (&mut change.before.node, &first.before.node) {
            node.not_ready = None;
        }
        if earlier.boot == self.boot {
            self.crashes = earlier.crashes;
        }
    }
}

impl FileChange {
    /// Whether the change was planned with `content` in mind. Anything else is another writer's.
    pub fn expects(&self, content: Option<&Content>) -> bool {
        content == self.old.as_ref() || content == self.new.as_ref() || content.map(Self::hash) == self.found
    }

    pub fn hash(content: &Content) -> Digest {
        Digest::of([content.bytes()])
    }
}

/// Adds to a list that must not grow without end.
pub fn remember(list: &mut Vec<Digest>, desired: &Desired) {
    let fingerprint = fingerprint(desired);
    if !list.contains(&fingerprint) {
        list.push(fingerprint);
        list.drain(..list.len().saturating_sub(MOST_FAILURES_KEPT));
    }
}

impl State {
    pub fn applied(&self) -> Option<&Applied> {
        self.standing.applied.as_ref()
    }

    /// A change is in the journal, or on probation.
    pub fn has_open_change(&self) -> bool {
        self.transaction.is_some() || self.probation.is_some()
    }

    pub fn failure_of(&self, desired: &Desired) -> Option<&FailedConfig> {
        self.failed.iter().find(|failed| failed.is(desired))
    }

    pub fn remember_failure(&mut self, desired: &Desired, reason: &Reason) {
        self.failed.retain(|failed| !failed.is(desired));
        self.failed.push(FailedConfig {
            hash: desired.hash(),
            fingerprint: Some(fingerprint(desired)),
            name: desired.name.clone(),
            reason: reason.clone(),
            provisional: reason.code == Code::RollbackFailed,
        });
        self.failed.drain(..self.failed.len().saturating_sub(MOST_FAILURES_KEPT));
    }

    /// The hashes that there is evidence against.
    pub fn bad_hashes(&self) -> Vec<Digest> {
        self.failed.iter().filter(|failed| !failed.provisional).map(|failed| failed.hash.clone()).collect()
    }

    /// Takes `desired` as the standing config, since the kubelet runs on its files already.
    pub fn adopt(&mut self, desired: &Desired, binary: Option<String>, mode: Mode) {
        let stood = self.standing.has_files_of(desired);
        let binary = self.applied().filter(|_| stood).map_or(binary, |applied| applied.binary.clone());
        let mut merged = self.standing.merged.clone();
        if mode == Mode::Observe {
            merged = None;
            self.notes.retain(|note| !is_the_gates_failure(note) && (stood || note.code != Code::ProbationFailed));
        }
        self.standing = self.standing.with(desired, merged, binary);
    }

    /// What `resume` and the retry annotation do.
    pub fn forgive(&mut self) {
        self.failed.clear();
        self.timed_out.clear();
        self.turned_away.clear();
        self.notes = Notes::default();
        self.retries = self.retries.wrapping_add(1);
    }

    /// The kubelet's arguments when it was last healthy.
    pub fn remembered_args(&self) -> &[String] {
        self.baseline.as_ref().map_or(&[], |baseline| &baseline.inputs.args)
    }
}

impl Notes {
    pub fn iter(&self) -> impl Iterator<Item = &Reason> {
        self.note.iter().chain(&self.more_notes)
    }

    pub fn add(&mut self, note: Reason) {
        self.retain(|old| old.code != note.code);
        match self.note {
            Some(_) => self.more_notes.push(note),
            None => self.note = Some(note),
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Reason) -> bool) {
        let mut kept = self.iter().filter(|note| keep(note)).cloned();
        *self = Self { note: kept.next(), more_notes: kept.collect() };
    }
}

/// Once OpenShift's config is in effect, such a note is of one that was withdrawn, or has since come by a reboot.
pub fn is_the_gates_failure(note: &Reason) -> bool {
    note.code.state() != NodeState::Done && note.code != Code::ProbationFailed
}

/// Unlike the hash, it tells a complete file from an overlay of the same bytes.
pub fn fingerprint(desired: &Desired) -> Digest {
    let complete = desired.complete.as_ref().map(|content| content.bytes().len());
    let overlays: Vec<_> = desired.overlays.values().map(|content| content.bytes().len().to_string()).collect();
    let shape = format!("{} {} {}", desired.hash(), complete.unwrap_or(0), overlays.join(" "));
    Digest::of([shape.as_bytes()])
}

impl FailedConfig {
    fn is(&self, desired: &Desired) -> bool {
        match &self.fingerprint {
            Some(known) => *known == fingerprint(desired),
            None => self.hash == desired.hash(),
        }
    }
}

impl Standing {
    /// Whether the files that `desired` asks for are what stands, under whatever name.
    pub fn has_files_of(&self, desired: &Desired) -> bool {
        self.desired().is_some_and(|standing| fingerprint(standing) == fingerprint(desired))
    }

    /// This standing with `desired` in effect. The time stays where the bytes are the same.
    pub fn with(&self, desired: &Desired, merged: Option<MergedOverlay>, binary: Option<String>) -> Self {
        let hash = desired.hash();
        let applied = match self.applied.clone().filter(|_| self.has_files_of(desired)) {
            Some(same) => Applied { desired: desired.clone(), binary, ..same },
            None => Applied {
                desired: desired.clone(),
                at: Timestamp::now(),
                binary,
                unverified: vec![],
                contradicted: vec![],
            },
        };
        let rendered = desired.name.clone().map(|name| Rendered { name, hash, ignored: desired.ignored_sections() });
        Self { applied: Some(applied), merged, rendered: rendered.or_else(|| self.rendered.clone()) }
    }

    pub fn desired(&self) -> Option<&Desired> {
        self.applied.as_ref().map(|applied| &applied.desired)
    }
}

impl Origin {
    pub fn is_daemon(self) -> bool {
        matches!(self, Self::Daemon | Self::Repair)
    }
}

impl Change {
    pub fn touches_the_host(&self) -> bool {
        self.restart || !self.files.is_empty()
    }

    pub fn has_a_way_back(&self) -> bool {
        self.files.iter().any(|file| file.old != file.new)
    }

    /// `inputs` as they are once the change is made.
    pub fn done(&self, inputs: &Inputs) -> Inputs {
        let mut inputs = inputs.clone();
        self.files.iter().for_each(|file| inputs.set(&file.path, file.new.clone()));
        inputs
    }

    /// `inputs` as they are once the change is undone.
    pub fn undone(&self, inputs: &Inputs) -> Inputs {
        let mut inputs = inputs.clone();
        self.files.iter().for_each(|file| inputs.set(&file.path, file.old.clone()));
        inputs
    }
}
