//! The names of the annotations that we read and write.

/// OpenShift's annotations.
pub mod openshift {
    pub const DESIRED_CONFIG: &str = "machineconfiguration.openshift.io/desiredConfig";
    pub const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
    pub const STATE: &str = "machineconfiguration.openshift.io/state";
    pub const REASON: &str = "machineconfiguration.openshift.io/reason";
    pub(crate) const CONTROL_PLANE_TOPOLOGY: &str = "machineconfiguration.openshift.io/controlPlaneTopology";
    /// On a rendered MachineConfig.
    pub const CONTROLLER_VERSION: &str = "machineconfiguration.openshift.io/generated-by-controller-version";
}

/// kured sets it, with `--annotate-nodes`, from before its drain until after the reboot.
pub const KURED_REBOOT: &str = "weave.works/kured-reboot-in-progress";

pub const PREFIX: &str = "kubelet-agent.io/";

pub const STATE: &str = "kubelet-agent.io/state";
pub const REASON: &str = "kubelet-agent.io/reason";
/// Problems that have had no effect yet, for people: `Code: message`, with [`WARNING_SEPARATOR`] between them.
pub const WARNINGS: &str = "kubelet-agent.io/warnings";
pub const WARNING_SEPARATOR: &str = " | ";
/// The node's conditions as a JSON list, for programs. The first that is not a warning is the one in [`REASON`].
pub const CONDITIONS: &str = "kubelet-agent.io/conditions";
/// The `desiredConfig` that `state` and `reason` are about. Until it catches up, they are about an earlier config.
pub const OBSERVED_CONFIG: &str = "kubelet-agent.io/observedConfig";
pub const CURRENT_CONFIG: &str = "kubelet-agent.io/currentConfig";
pub const CONFIG_HASH: &str = "kubelet-agent.io/configHash";
pub const CONTROLLER_VERSION: &str = "kubelet-agent.io/controllerVersion";
pub const AGENT_VERSION: &str = "kubelet-agent.io/agentVersion";
pub const APPLIED_AT: &str = "kubelet-agent.io/appliedAt";
pub const MODE: &str = "kubelet-agent.io/mode";
/// When the node was paused. Absent while it is not paused.
pub const PAUSED: &str = "kubelet-agent.io/paused";
/// The checks that the current config has yet to pass, as JSON. Absent once its probation is over.
pub const PROBATION: &str = "kubelet-agent.io/probation";
pub const OVERRIDDEN: &str = "kubelet-agent.io/overridden";
/// Changed fields that the running kubelet's `/configz` could not confirm.
pub const UNVERIFIED: &str = "kubelet-agent.io/unverified";
pub const IGNORED: &str = "kubelet-agent.io/ignored";
/// The workloads whose pods were evicted for the current config: a [`workload_id`] each, with commas between them.
pub const EVICTED: &str = "kubelet-agent.io/evicted";
/// `"true"` if the kubelet's configuration holds a secret, which its `/configz` would show, and else `"false"`.
pub const HAS_SECRETS: &str = "kubelet-agent.io/hasSecrets";
/// Written by the controller beside `desiredConfig`: an [`Order`](crate::order::Order), as JSON.
pub const ORDER: &str = "kubelet-agent.io/order";
/// Set in the same patch as a cordon of ours, so that we never lift anyone else's.
pub const CORDONED: &str = "kubelet-agent.io/cordoned";
/// Written by operators: any change of its value lets failed configs be tried again.
pub const RETRY: &str = "kubelet-agent.io/retry";
/// Present while the node's KubeletReport is out of date because it cannot be written, with the cause.
pub const STALE_REPORT: &str = "kubelet-agent.io/staleReport";
/// Written by operators: any change of its value has the agent look at its host again and write its KubeletReport.
pub const REFRESH_REPORT: &str = "kubelet-agent.io/refreshReport";

/// On a KubeletConfig, written by operators: the fields, with commas between them, whose harmful values are meant.
pub const ACCEPT_RISK: &str = "kubelet-agent.io/acceptRisk";

/// Enough of the UID of a pod's controller to tell it from the others in a cluster.
pub fn workload_id(uid: &str) -> &str {
    uid.get(..8).unwrap_or(uid)
}

/// What the controller reads and writes beyond OpenShift's API.
pub mod controller {
    /// On a pool, written by operators: how long the canary must stay healthy.
    pub const SOAK: &str = "kubelet-agent.io/soak";
    /// On a canary: those of [`KEEP_FROM_AUTOSCALERS`] that we have set, with commas between them.
    pub const CANARY: &str = "kubelet-agent.io/canary";
    pub const KEEP_FROM_AUTOSCALERS: [&str; 2] =
        ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"];
    /// On our Lease: its real duration in seconds.
    pub const LEASE_SECONDS: &str = "kubelet-agent.io/leaseSeconds";
    /// On a MachineConfig that we rendered: its pool. It outlives the pool, unlike the owner reference.
    pub const RENDERED_FOR: &str = "kubelet-agent.io/renderedFor";
    /// On the pools' CRD, it asks for the default pool; on our Lease, it holds the UID of the CRD that was served.
    pub const DEFAULT_POOL: &str = "kubelet-agent.io/defaultPool";
    /// Taints that we lift once a node is `Done`. The cluster autoscaler knows the second as a start-up taint.
    pub const STARTUP_TAINTS: [&str; 2] =
        ["kubelet-agent.io/startup", "startup-taint.cluster-autoscaler.kubernetes.io/kubelet-agent"];
}
