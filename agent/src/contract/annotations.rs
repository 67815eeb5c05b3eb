//! The names of the annotations that we read and write.

/// OpenShift's annotations.
pub mod openshift {
    pub const DESIRED_CONFIG: &str = "machineconfiguration.openshift.io/desiredConfig";
    pub const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
    pub const STATE: &str = "machineconfiguration.openshift.io/state";
    pub const REASON: &str = "machineconfiguration.openshift.io/reason";
    /// On a rendered MachineConfig.
    pub const CONTROLLER_VERSION: &str = "machineconfiguration.openshift.io/generated-by-controller-version";
}

pub const PREFIX: &str = "kubelet-agent.io/";

pub const STATE: &str = "kubelet-agent.io/state";
pub const REASON: &str = "kubelet-agent.io/reason";
/// The `desiredConfig` that `state` and `reason` speak of. While it lags, they are about an earlier config.
pub const OBSERVED_CONFIG: &str = "kubelet-agent.io/observedConfig";
pub const CURRENT_CONFIG: &str = "kubelet-agent.io/currentConfig";
pub const CONFIG_HASH: &str = "kubelet-agent.io/configHash";
pub const CONTROLLER_VERSION: &str = "kubelet-agent.io/controllerVersion";
pub const AGENT_VERSION: &str = "kubelet-agent.io/agentVersion";
pub const APPLIED_AT: &str = "kubelet-agent.io/appliedAt";
pub const MODE: &str = "kubelet-agent.io/mode";
/// Since when; absent while the node is not paused.
pub const PAUSED: &str = "kubelet-agent.io/paused";
pub const OVERRIDDEN: &str = "kubelet-agent.io/overridden";
/// Changed fields that the running kubelet's `/configz` could not confirm.
pub const UNVERIFIED: &str = "kubelet-agent.io/unverified";
pub const IGNORED: &str = "kubelet-agent.io/ignored";
/// Set in the same patch as a cordon of ours, so that we never lift anyone else's.
pub const CORDONED: &str = "kubelet-agent.io/cordoned";
/// Written by operators: any change of its value lets failed configs be tried again.
pub const RETRY: &str = "kubelet-agent.io/retry";
