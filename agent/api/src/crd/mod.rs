//! OpenShift's machine-config API, as far as we use it. The CRDs are generated from these types.
//!
//! Every field is optional and may be null, because real objects are full of Go's null lists.

pub mod cluster_operator;
pub mod condition;
pub mod definition;
pub mod kubelet_config;
pub mod kubelet_override;
pub mod kubelet_report;
pub mod machine_config;
pub mod pool;
pub mod pool_rollout;
pub mod rollout_policy;
pub mod selector;

use schemars::{Schema, SchemaGenerator, json_schema};

pub const GROUP: &str = "machineconfiguration.openshift.io";
pub const API_VERSION: &str = "machineconfiguration.openshift.io/v1";

/// An object whose content the API server neither checks nor prunes.
fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "nullable": true, "x-kubernetes-preserve-unknown-fields": true})
}

fn free_form_list(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "nullable": true, "items": free_form(generator)})
}
