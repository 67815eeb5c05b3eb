//! The things that a run is made of.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::cluster::PodKind;
use crate::host::Machine;

#[derive(Clone, Debug)]
pub enum Action {
    /// It needs the API server, and does nothing while that is down.
    Operator(Command),
    OnHost(Pick, HostEvent),
    Cluster(ClusterEvent),
}

/// Which host, among those that exist when the action is due.
#[derive(Clone, Copy, Debug)]
pub enum Pick {
    Nth(usize),
    Newest,
    /// The one that has most recently applied a config, such as the canary.
    LastChanged,
}

#[derive(Clone, Debug)]
pub enum Command {
    /// Runs `plan`, and then gives the named KubeletConfig these values. With none, it is deleted.
    Edit(&'static str, Value),
    /// Runs `plan`, deletes the named KubeletConfig, and 2 s later creates it under another name.
    Rename(&'static str, &'static str),
    Undo,
    Promote,
    Retry,
    Restart,
    /// These arguments follow `override`. The operator does not wait long for the result.
    Override(String),
    PausePool(bool),
    /// `rollout pause`, or `rollout resume`.
    PauseRollout(bool),
    /// Deletes the pool, and creates it again.
    RecreatePool,
    /// As `kubectl replace`, which drops the annotations that the manifest lacks.
    ReplacePool,
    /// The spec of the pool's RolloutPolicy.
    SetPolicy(Value),
    Deploy(PodKind, usize),
    DeleteBudgets,
    /// Takes the label that `PodKind::Selective` selects off every Node.
    RemoveDiskLabel,
}

#[derive(Clone, Debug)]
pub enum HostEvent {
    Reboot,
    /// The machine is destroyed.
    Remove,
    /// systemd starts it again after this time.
    KillAgent(Duration),
    RestartKubelet,
    StopKubelet,
    /// Past the soft eviction threshold, for this long.
    FillDisk(Duration),
    FreezeRuntime(Duration),
    FreezeRuntimeAtNextStart(Duration),
    Rename,
    /// The kubelet's binary becomes the next minor version. The running kubelet stays.
    ReplaceKubeletBinary,
    /// Someone sets these values in the kubelet's file, and restarts nothing.
    EditFile(Value),
    /// The host's own tool writes the file anew with these values, and restarts the kubelet.
    RewriteFile(Value),
    /// Someone adds a drop-in that is read after ours, and restarts the kubelet.
    AddDropIn(Value),
    DeleteDropIn,
    /// `kubelet-agent` with these arguments, as root.
    Run(&'static str),
}

#[derive(Clone, Debug)]
pub enum ClusterEvent {
    Join(Machine),
    /// As with kubeadm, the Node gets its role 3 s after it has registered.
    JoinControlPlane,
    ApiOutage(Duration),
    /// Watch events come this late from now on.
    LagWatches(Duration),
    RestartController,
    BackUpEtcd,
    RestoreEtcd,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator(Command::Edit(name, values)) => write!(f, "KubeletConfig {name} = {values}"),
            Self::Operator(Command::SetPolicy(spec)) => write!(f, "RolloutPolicy = {spec}"),
            Self::Operator(command) => write!(f, "{command:?}"),
            Self::OnHost(pick, event) => write!(f, "{event:?} on {pick:?}"),
            Self::Cluster(event) => write!(f, "{event:?}"),
        }
    }
}
