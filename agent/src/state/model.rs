//! The content of state.json. Every later release must read what this one writes: add fields, with defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cluster::own_node::Health;
use crate::contract::digest::Digest;
use crate::contract::reason::{Code, Reason};
use crate::host::layout::Layout;
use crate::kubelet::content::Content;
use crate::kubelet::inputs::Inputs;
use crate::machine_config::desired::Desired;
use crate::plan::MergedOverlay;

const MOST_FAILURES_KEPT: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    pub standing: Standing,
    pub baseline: Option<Baseline>,
    /// The journal: a change that has begun and is not over.
    pub transaction: Option<Transaction>,
    pub probation: Option<Probation>,
    pub failed: Vec<FailedConfig>,
    /// The last that we heard, there was a desired config. It stands in for the API during an outage.
    pub managed: bool,
    /// The last value of the retry annotation that we acted on.
    pub retry: Option<String>,
    /// How often an operator has asked for another try.
    pub retries: u64,
    /// Something that happened to the standing config, and stays worth saying.
    pub note: Option<Reason>,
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedConfig {
    pub hash: Digest,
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
    /// It is not the config's, which is tried again later.
    Host(Code),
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
}

impl State {
    pub fn applied(&self) -> Option<&Applied> {
        self.standing.applied.as_ref()
    }

    pub fn failure_of(&self, hash: &Digest) -> Option<&Reason> {
        self.failed.iter().find(|failed| failed.hash == *hash).map(|failed| &failed.reason)
    }

    pub fn remember_failure(&mut self, desired: &Desired, reason: &Reason) {
        let (hash, provisional) = (desired.hash(), reason.code == Code::RollbackFailed);
        self.failed.retain(|failed| failed.hash != hash);
        self.failed.push(FailedConfig { hash, name: desired.name.clone(), reason: reason.clone(), provisional });
        self.failed.drain(..self.failed.len().saturating_sub(MOST_FAILURES_KEPT));
    }

    /// The hashes that there is evidence against.
    pub fn bad_hashes(&self) -> Vec<Digest> {
        self.failed.iter().filter(|failed| !failed.provisional).map(|failed| failed.hash.clone()).collect()
    }

    /// A note of lost pods halts the pool, so it stays in front until a person or a new config clears it.
    pub fn add_note(&mut self, note: Reason) {
        const ALSO: &str = ". Also, ";
        self.note = Some(match self.note.take_if(|old| old.code == Code::PodsLost) {
            Some(lost) => {
                let pods = lost.message.split(ALSO).next().unwrap_or_default();
                Reason::new(Code::PodsLost, format!("{pods}{ALSO}{note}"))
            }
            None => note,
        });
    }

    /// What `resume` and the retry annotation do.
    pub fn forgive(&mut self) {
        self.failed.clear();
        self.note = None;
        self.retries = self.retries.wrapping_add(1);
    }

    /// The kubelet's arguments when it was last healthy.
    pub fn remembered_args(&self) -> &[String] {
        self.baseline.as_ref().map_or(&[], |baseline| &baseline.inputs.args)
    }
}

impl Standing {
    /// This standing with `desired` in effect. The time stays where the bytes are the same.
    pub fn with(&self, desired: &Desired, merged: Option<MergedOverlay>, binary: Option<String>) -> Self {
        let hash = desired.hash();
        let applied = match self.applied.clone().filter(|applied| applied.desired.hash() == hash) {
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

impl Change {
    /// `inputs` as they are once the change is undone.
    pub fn undone(&self, inputs: &Inputs) -> Inputs {
        let mut inputs = inputs.clone();
        self.files.iter().for_each(|file| inputs.set(&file.path, file.old.clone()));
        inputs
    }
}
