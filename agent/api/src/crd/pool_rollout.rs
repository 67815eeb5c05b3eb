//! PoolRollout: what the controller remembers of the pool of the same name, and how people steer its rollout.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const KIND: &str = "PoolRollout";
pub const PLURAL: &str = "poolrollouts";
pub const API_VERSION: &str = "kubelet-agent.io/v1alpha1";

/// The rollouts of the MachineConfigPool that has the same name. The controller creates it, and it outlives the pool.
/// `kubelet-agent rollout` writes its spec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PoolRolloutSpec {
    /// No node begins a change, and a drain that is under way is cancelled.
    pub paused: bool,
    /// Keeps the pool on an earlier config.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pinned: Option<Pin>,
    /// The wait to end. The controller removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promoted: Option<String>,
    /// Ends a halt or a pin. The controller removes it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retry: bool,
    /// A later time than before has every kubelet of the pool restarted, as a rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub restarted_at: Option<Timestamp>,
}

/// What `rollout undo` writes. It edits no source, so a GitOps tool has nothing to put back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    /// The rendered config to run.
    pub config: String,
    /// The rendered config that was undone. The pin holds while the sources ask for any of the undone values.
    pub instead_of: String,
    /// How many nodes go back at once. Default: the pool's maxUnavailable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<String>,
}

/// `status.summary`, for the columns of `kubectl get`. No decision rests on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub revision: u64,
    pub stage: String,
    /// Such as `3/5`.
    pub updated: String,
    pub message: String,
}
