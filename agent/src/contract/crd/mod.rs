//! OpenShift's machine-config API, as far as we use it. The CRDs are generated from these types.
//!
//! Every field is optional and may be null, because real objects are full of Go's null lists.

pub(crate) mod cluster_operator;
pub(crate) mod condition;
pub(crate) mod definition;
pub(crate) mod kubelet_config;
pub(crate) mod kubelet_report;
pub(crate) mod machine_config;
pub(crate) mod pool;
pub(crate) mod rollout_policy;
pub(crate) mod selector;

use schemars::{Schema, SchemaGenerator, json_schema};

pub(crate) const GROUP: &str = "machineconfiguration.openshift.io";
pub(crate) const API_VERSION: &str = "machineconfiguration.openshift.io/v1";

/// An object whose content the API server neither checks nor prunes.
fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "nullable": true, "x-kubernetes-preserve-unknown-fields": true})
}

fn free_form_list(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "nullable": true, "items": free_form(generator)})
}
