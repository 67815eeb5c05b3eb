//! KubeletOverride: values for one node, on top of its pool's, until a time.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const KIND: &str = "KubeletOverride";
pub const PLURAL: &str = "kubeletoverrides";
pub const API_VERSION: &str = "kubelet-agent.io/v1alpha1";

/// In the name of a rendered config that has an override on top, between the pool's config and the override's ID.
const INFIX: &str = ".override-";

/// Values for the node that has the same name, on top of its pool's. The controller deletes it after its end, once the
/// node has gone back. `kubelet-agent override` writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OverrideSpec {
    /// As in a KubeletConfig, without formulas and secrets.
    #[schemars(schema_with = "super::free_form")]
    pub kubelet_config: Value,
    /// When it ends.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub until: Timestamp,
    #[schemars(length(min = 1, max = 500))]
    pub reason: String,
    /// The user who has last written it. An admission policy holds it to that.
    pub requested_by: String,
    /// The node may evict pods to take these values.
    #[serde(default)]
    pub evict_to_apply: bool,
    /// The node may evict pods to go back at the end. Otherwise it waits.
    #[serde(default)]
    pub evict_to_remove: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OverrideStatus {
    /// The generation that this status speaks of.
    pub observed_generation: i64,
    /// A hash of the values that it speaks of.
    pub id: String,
    #[schemars(with = "String")]
    pub phase: OverridePhase,
    pub message: String,
    /// What the values do to the node, as assessed before they were applied.
    pub plan: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OverridePhase {
    /// It has yet to be assessed.
    #[default]
    Pending,
    /// Nothing was touched.
    Refused,
    /// It has passed its assessment, and the node does not run it yet.
    Applying,
    Active,
    /// The node could not run it, and goes back.
    Failed,
    /// Its time is over, and the node has yet to go back.
    Ending,
}

/// The name of the rendered `config` with the override `id` on top.
pub fn config_name(config: &str, id: Option<&str>) -> String {
    id.map_or_else(|| config.to_owned(), |id| format!("{config}{INFIX}{id}"))
}

/// The inverse of [`config_name`].
pub fn split_config_name(name: &str) -> (&str, Option<&str>) {
    match name.rsplit_once(INFIX) {
        Some((config, id)) if config.starts_with("rendered-") && id.bytes().all(|it| it.is_ascii_hexdigit()) => {
            (config, Some(id))
        }
        _ => (name, None),
    }
}
