//! One change, from the journal to the end of its probation.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use agent_api::digest::Digest;
use agent_api::node::Health;
use agent_api::reason::{Code, Reason};
use agent_config::field;
use agent_config::kubelet::content::Content;
use agent_config::kubelet::inputs::Inputs;
use agent_config::plan::limits::Limit;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::applied_config::AppliedConfig;
use crate::host::layout::Layout;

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
    /// The daemon puts the applied config back.
    Repair,
    Manual,
    /// The MCD wrote the file.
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
    pub goal: AppliedConfig,
    pub previous: AppliedConfig,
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
    /// The UIDs of those among them that were `Ready`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ready_pods: Vec<String>,
    /// By `namespace/name`, the DaemonSet pods that the plan has said any restart ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaced_pods: Vec<String>,
    /// The resource version at which they were listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods_version: Option<String>,
    /// When the change began, and how often pods had been killed at a limit that they share by then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    pub shared_limit_hits: u64,
    /// The cgroup limits that the old or the new config sets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    /// The boot in which the change was last tried, and whether an earlier try ended in a reboot.
    pub boot: Option<String>,
    pub rebooted: bool,
}

impl Before {
    /// When the change began, if the API did not say which pods were running then.
    pub fn made_without_api(&self) -> Option<Timestamp> {
        if self.node.is_none() { self.at } else { None }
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
    /// Anything else. It is the config's if the old one then passes the whole verification, heartbeat included.
    Suspected,
    /// Something took too long, as it does under load. The second time, it counts as `Suspected`.
    Timeout,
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
    /// The kubelet's processes that have crashed.
    #[serde(default)]
    pub crashes: BTreeSet<String>,
}

impl Before {
    /// Nothing but a crash loop then counts against a change.
    pub(crate) fn kubelet_was_down() -> Self {
        Self {
            node: Some(Health { not_ready: Some("it was down".to_owned()), ..Health::default() }),
            ..Self::default()
        }
    }
}

impl Failure {
    /// `cost` is what a rollback would do.
    pub(crate) fn not_rolled_back(&self, cost: &str) -> Reason {
        let message = format!(
            "{}. The agent did not roll back, because that {cost}. Correct or remove the config, which is then planned \
             like any change; or keep it with `kubelet-agent resume`",
            self.what
        );
        Reason::new(Code::ProbationFailed, message)
    }
}

impl Probation {
    pub fn begun(change: Change, boot: String, began: Duration) -> Self {
        Self { change, boot, began, rebooted: false, crashes: BTreeSet::new() }
    }

    /// A config is good only once it has outlasted its probation. So a change on top of one that has not takes over its
    /// pending checks, and a rollback undoes both.
    pub fn inherit(&mut self, earlier: Self) {
        let (change, first) = (&mut self.change, earlier.change);
        let files = |layout: &Layout| (layout.config_file.clone(), layout.config_dir.clone());
        // The pre-start hook's probation is of a file that a tool has rewritten, which no later config's failure
        // undoes.
        let is_of_a_rewrite = first.origin == Origin::Repair && change.origin != Origin::Repair;
        if is_of_a_rewrite || files(&change.layout) != files(&first.layout) {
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
        let earlier_fields: Vec<_> = first.fields.into_iter().filter(|field| !change.fields.contains(field)).collect();
        change.fields.extend(earlier_fields);
        let earlier_limits = &first.before.limits;
        change
            .before
            .limits
            .retain(|it| earlier_limits.iter().all(|was| (&was.cgroup, &was.file) != (&it.cgroup, &it.file)));
        change.before.limits.extend(first.before.limits);
        change.before.served_tls |= first.before.served_tls;
        change.before.ready_pods.extend(first.before.ready_pods);
        change.before.ready_pods.sort_unstable();
        change.before.ready_pods.dedup();
        if let (Some(node), Some(earlier)) = (&mut change.before.node, &first.before.node) {
            if earlier.not_ready.is_none() {
                node.not_ready = None;
            }
            node.pressures.retain(|pressure| earlier.pressures.contains(pressure));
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
        Digest::sha256([content.bytes()])
    }
}

impl Origin {
    pub(crate) fn is_daemon(self) -> bool {
        matches!(self, Self::Daemon | Self::Repair)
    }
}

impl Change {
    pub(crate) fn touches_the_host(&self) -> bool {
        self.restart || !self.files.is_empty()
    }

    /// Whether it counts against the config that the host is now in `boot`. One reboot can be anyone's doing, unless
    /// the change moves a limit that the host's own daemons run under.
    pub(crate) fn took_the_host_down(&self, boot: &str) -> bool {
        let is_a_reservation = |field: &String| field.contains("Reserved") || field == field!("enforceNodeAllocatable");
        let moves_a_limit = !self.before.limits.is_empty() && self.fields.iter().any(is_a_reservation);
        self.before.boot.as_ref().is_some_and(|earlier| earlier != boot) && (self.before.rebooted || moves_a_limit)
    }

    pub(crate) fn can_roll_back(&self) -> bool {
        self.files.iter().any(|file| file.old != file.new)
    }

    /// `inputs` as they are once the change is made.
    pub fn done(&self, inputs: &Inputs) -> Inputs {
        let mut inputs = inputs.clone();
        for file in &self.files {
            inputs.set(&file.path, file.new.clone());
        }
        inputs
    }

    /// `inputs` as they are once the change is undone.
    pub fn undone(&self, inputs: &Inputs) -> Inputs {
        let mut inputs = inputs.clone();
        for file in &self.files {
            inputs.set(&file.path, file.old.clone());
        }
        inputs
    }
}
