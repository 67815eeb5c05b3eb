//! The kinds of problem that a config can have.

use std::fmt;

use serde::Serialize;

/// What kind of [`Problem`](super::problem::Problem) something is. Code decides and groups by this, never by a message.
///
/// A variant's name is its text, in JSON and on the Node. Programs depend on it, so never rename one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ProblemCode {
    // A file or an object.
    /// It does not exist, or cannot be read.
    UnreadableFile,
    /// It is not YAML or JSON that the kubelet can parse.
    InvalidSyntax,
    /// A key is set twice.
    DuplicateKey,
    /// It holds something else than what was asked for.
    WrongKind,
    /// It holds no kubelet configuration.
    EmptyConfig,
    /// A KubeletConfig, MachineConfig or pool is malformed.
    InvalidObject,
    /// An audit's baseline is malformed.
    InvalidBaseline,
    /// A command's argument cannot be used.
    InvalidArgument,
    /// It has content that the agent does not apply.
    IgnoredContent,
    /// It has kubelet settings in a form that the command does not judge.
    NotChecked,

    // A field, on any node.
    /// The value has another type than the field.
    WrongType,
    /// The key is misspelled or misplaced, so the kubelet ignores it.
    IgnoredKey,
    /// No Kubernetes version that we know has the field.
    UnknownField,
    /// The kubelet does not accept the value.
    InvalidValue,
    /// No Kubernetes version that we know accepts this name as a value or as the key of a map.
    UnknownValue,
    /// The value does not go with that of another field.
    ConflictingFields,
    /// The feature gate is locked, removed or too new, or a field needs it.
    InvalidFeatureGate,
    /// No stock kubelet has the feature gate.
    UnknownFeatureGate,
    /// The kubelet's command line has a flag that this version does not.
    RemovedFlag,
    /// The Kubernetes version is outside those that we have facts of.
    UnknownVersion,
    /// The kubelet would be newer than the API server.
    VersionSkew,
    /// A percentage or an expression cannot be resolved.
    InvalidFormula,
    /// Setting the field changes nothing.
    NoEffect,
    /// The kubelet starts, but the value hurts pods or the node.
    HarmfulValue,
    /// The path does not outlast a boot.
    VolatilePath,
    /// Pods would be given a name server that they cannot reach.
    LoopbackDns,
    /// `evictionHard` turns off the signals that it does not name.
    EvictionSignalsOff,
    /// The kubelet's serving certificate must be approved by someone.
    CertificateNeedsApproval,
    /// Anyone who reaches the node can use the kubelet API.
    OpenKubeletApi,
    /// The API server could not reach the kubelet.
    UnreachableKubelet,
    /// The kubelet would delete files that are not its own.
    DataLoss,
    /// The change needs `allow`.
    ProtectedChange,
    /// Fields that the applied config sets go back to their earlier values.
    RemovedFields,

    // A host.
    /// The command could not read the host's kubelet or its own state.
    UnusableHost,
    /// The kubelet has no file that the config could be written to.
    NoConfigFile,
    /// A file or socket that the config names is missing, or holds the wrong thing.
    UnusablePath,
    /// A cgroup that the config names does not exist.
    MissingCgroup,
    /// A limit that an earlier config set on a cgroup is still in force.
    LeftoverCgroupLimit,
    /// The host's swap or cgroup version rules the value out.
    UnsupportedByKernel,
    /// `protectKernelDefaults` needs other sysctls, now or after a boot.
    WrongSysctls,
    /// The host does not have the address.
    ForeignAddress,
    /// Another program listens on the port.
    PortInUse,
    /// The reservation does not match the host's CPUs or NUMA nodes.
    TopologyMismatch,
    /// Too little is left for pods.
    ReservationTooLarge,
    /// Too little is reserved for the daemons.
    ReservationTooSmall,
    /// The host is already past the eviction threshold.
    ThresholdCrossed,
    /// The node's kubelet binary rejects the config.
    RejectedByKubelet,
    /// The node's kubelet binary could not be run to check the config.
    KubeletNotAsked,
    /// Someone's edit of the kubelet's files or flags takes effect at its next start.
    PendingEdits,
    /// The kubelet's binary is of another minor version than the running kubelet.
    PendingUpgrade,
    /// The kubelet would not start, whatever its config.
    StartWouldFail,
    /// The kubelet would start under another name than its Node's.
    NodeNameChanged,
    /// The kubelet's serving certificate has expired.
    ExpiredCertificate,
    /// The machine has another size than the config's values were resolved for.
    MachineResized,
    /// The kubelet's unit runs the control plane too.
    RestartsControlPlane,
    /// The config has failed on this node.
    FailedBefore,
    /// A rendered config has changed under the same name.
    ChangedInPlace,
    /// The node's agent lacks a safeguard that this change needs.
    OutdatedAgent,

    // A node's pods.
    /// The pods are not known, so the effect on them is not.
    PodsUnknown,
    /// Pods that a drain does not move would be killed, or could not start again.
    PodsWouldBeKilled,
    /// A whole pool would have too little room for its pods.
    PodsDoNotFit,
    /// Containers stay on the CPUs that the static policy gave them.
    PinnedContainers,
    /// The node would accept more pods than it has addresses for.
    PodCidrTooSmall,
    /// Karpenter would expect more room on the node than it has.
    KarpenterMismatch,
    /// The change needs a drain, which the node skips.
    DrainSkipped,
    /// The change needs a drain, which the node may not do.
    DrainRefused,

    // A pool.
    /// The object reaches no node.
    NotSelected,
    /// Another KubeletConfig overrides the value.
    Overridden,
    /// More than one pool selects the node.
    SeveralPools,
    /// The node leaves its pool and joins none.
    LeavesPool,
    /// The new objects have nothing for a pool of the old ones.
    PoolRemoved,
    /// The pool keeps its present config.
    PoolHeld,
    /// The pool stays pinned to an earlier config.
    PoolPinned,
    /// The change ends the pool's pin.
    PinEnded,
    /// OpenShift's controller or daemon is in charge, not ours.
    ManagedByOpenShift,
    /// OpenShift's controller does not accept the value.
    RefusedByOpenShift,
}

impl fmt::Display for ProblemCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
