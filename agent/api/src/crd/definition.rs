//! The CustomResourceDefinitions, generated from the types beside this file.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::kubelet_config::{self, KubeletConfigSpec, KubeletConfigStatus};
use super::kubelet_override::{self, OverrideSpec, OverrideStatus};
use super::machine_config::{self, MachineConfigSpec};
use super::pool::{self, PoolSpec, PoolStatus};
use super::pool_rollout::{self, PoolRolloutSpec};
use super::rollout_policy::{self, PolicySpec, PolicyStatus};
use crate::annotations::{controller, openshift};

/// The annotations with which Helm, Argo CD and Flux leave an object in place, as they must one that holds users' objects.
pub const NEVER_DELETED: [(&str, &str); 3] = [
    ("argocd.argoproj.io/sync-options", "Delete=false,Prune=false"),
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// All three. With `default_pool`, the pools' CRD asks the controller to create `pool::default_pool()`: kubectl
/// refuses an object that comes in the same stream as its CRD. `overlay` is the schema of `spec.kubeletConfig`.
pub fn all(default_pool: bool, overlay: Value) -> [Value; 3] {
    let mut pools = pools();
    if default_pool {
        pools["metadata"]["annotations"][controller::DEFAULT_POOL] = pool::WORKER.into();
    }
    [machine_configs(), pools, kubelet_configs(overlay)]
}

/// The name of the CRD for `kind`.
pub fn name(kind: &str) -> String {
    format!("{}s.{}", kind.to_lowercase(), super::GROUP)
}

fn machine_configs() -> Value {
    let version = format!(".metadata.annotations.{}", openshift::CONTROLLER_VERSION.replace('.', r"\."));
    let columns = vec![
        column("GeneratedByController", "string", &version),
        column("IgnitionVersion", "string", ".spec.config.ignition.version"),
    ];
    definition(machine_config::KIND, &["mc"], schema::<MachineConfigSpec>(), None, columns)
}

fn pools() -> Value {
    let condition = |kind, field| format!(".status.conditions[?(@.type==\"{kind}\")].{field}");
    let columns = vec![
        column("Config", "string", ".spec.configuration.name"),
        column("Updated", "string", &condition("Updated", "status")),
        column("Updating", "string", &condition("Updating", "status")),
        column("Degraded", "string", &condition("Degraded", "status")),
        column("Nodes", "integer", ".status.machineCount"),
        column("Done", "integer", ".status.updatedMachineCount"),
        column("Failed", "integer", ".status.degradedMachineCount"),
        column("Stage", "string", &condition("Updating", "reason")),
        wide(column("Message", "string", &condition("Updating", "message"))),
    ];
    definition(pool::KIND, &["mcp"], schema::<PoolSpec>(), Some(schema::<PoolStatus>()), columns)
}

pub fn kubelet_configs(overlay: Value) -> Value {
    let mut spec = schema::<KubeletConfigSpec>();
    spec["properties"]["kubeletConfig"] = overlay;
    let columns = vec![
        column("Status", "string", ".status.conditions[-1:].type"),
        column("Message", "string", ".status.conditions[-1:].message"),
    ];
    definition(kubelet_config::KIND, &[], spec, Some(schema::<KubeletConfigStatus>()), columns)
}

pub fn rollout_policies() -> Value {
    let columns = vec![
        column("Accepted", "string", ".status.conditions[-1:].status"),
        column("Message", "string", ".status.conditions[-1:].message"),
    ];
    let crd = definition(rollout_policy::KIND, &[], schema::<PolicySpec>(), Some(schema::<PolicyStatus>()), columns);
    in_our_group(crd, rollout_policy::PLURAL)
}

/// Its status is no subresource, so that one write stores a decision together with the end of the request that led to
/// it, and so that a backup tool restores it.
pub fn pool_rollouts() -> Value {
    let columns = vec![
        column("Revision", "integer", ".status.summary.revision"),
        column("Stage", "string", ".status.summary.stage"),
        column("Updated", "string", ".status.summary.updated"),
        column("Paused", "boolean", ".spec.paused"),
        column("Pinned", "string", ".spec.pinned.config"),
        wide(column("Message", "string", ".status.summary.message")),
    ];
    let mut crd = definition(pool_rollout::KIND, &[], schema::<PoolRolloutSpec>(), None, columns);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = json!({
        "type": "object",
        "description": "The controller's record: the stage, the last good config, a halt, and the history.",
        "x-kubernetes-preserve-unknown-fields": true,
        "x-kubernetes-map-type": "atomic",
    });
    in_our_group(crd, pool_rollout::PLURAL)
}

pub fn kubelet_overrides() -> Value {
    let columns = vec![
        column("Phase", "string", ".status.phase"),
        column("Until", "string", ".spec.until"),
        column("By", "string", ".spec.requestedBy"),
        column("Reason", "string", ".spec.reason"),
        wide(column("Message", "string", ".status.message")),
    ];
    let (spec, status) = (schema::<OverrideSpec>(), schema::<OverrideStatus>());
    let mut crd = definition(kubelet_override::KIND, &[], spec, Some(status), columns);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["required"] = json!(["spec"]);
    in_our_group(crd, kubelet_override::PLURAL)
}

/// A CRD of our own group is safe on OpenShift too.
fn in_our_group(mut crd: Value, plural: &str) -> Value {
    use rollout_policy::{GROUP, VERSION};
    crd["metadata"]["name"] = format!("{plural}.{GROUP}").into();
    crd["spec"]["group"] = GROUP.into();
    crd["spec"]["names"]["plural"] = plural.into();
    crd["spec"]["versions"][0]["name"] = VERSION.into();
    crd
}

fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

fn wide(mut column: Value) -> Value {
    column["priority"] = 1.into();
    column
}

fn definition(kind: &str, short_names: &[&str], spec: Value, status: Option<Value>, mut columns: Vec<Value>) -> Value {
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));
    let mut version = json!({"name": "v1", "served": true, "storage": true, "additionalPrinterColumns": columns});
    let mut schema = json!({"type": "object", "description": spec["description"], "properties": {"spec": spec}});
    if let Some(mut status) = status {
        // Helm's `--wait` and Flux take an object without a status for ready.
        status["default"] = json!({"observedGeneration": 0});
        schema["properties"]["status"] = status;
        version["subresources"] = json!({"status": {}});
    }
    version["schema"] = json!({"openAPIV3Schema": schema});
    let singular = kind.to_lowercase();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name(kind), "annotations": BTreeMap::from(NEVER_DELETED)},
        "spec": {
            "group": super::GROUP,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": format!("{singular}s"), "singular": singular, "shortNames": short_names},
            "versions": [version],
        },
    })
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    // The API server would write defaults into users' objects, and GitOps tools would see them as drift.
    let plain = RecursiveTransform(|schema: &mut Schema| {
        schema.remove("default");
        schema.remove("title");
        // A CRD may not say so, and prunes unknown fields anyway.
        if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
            schema.remove("additionalProperties");
        }
    });
    settings.with_transform(plain).into_generator().into_root_schema_for::<T>().to_value()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec_field(crd: &Value, field: &str) -> Value {
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][field].clone()
    }

    #[test]
    fn null_lists_and_free_form_content_are_accepted() {
        let [machine_configs, _, kubelet_configs] = all(false, json!({}));
        assert_eq!(spec_field(&machine_configs, "kernelArguments")["nullable"], true);
        assert_eq!(spec_field(&machine_configs, "config")["x-kubernetes-preserve-unknown-fields"], true);
        assert_eq!(spec_field(&kubelet_configs, "tlsSecurityProfile")["x-kubernetes-preserve-unknown-fields"], true);
    }

    #[test]
    fn schemas_are_structural_and_default_nothing_that_users_write() {
        let text = Value::from(all(true, json!({})).to_vec()).to_string();
        let text = text.replace(r#""default":{"observedGeneration":0}"#, "");
        for keyword in ["\"$ref\"", "\"anyOf\"", "\"allOf\"", "\"default\":"] {
            assert!(!text.contains(keyword), "{keyword} in {text}");
        }
    }

    #[test]
    fn the_default_pool_leaves_control_planes_out() {
        let spec: PoolSpec = serde_json::from_value(pool::default_pool()["spec"].clone()).unwrap();
        let selects = |label: &str| spec.node_selector.as_ref().unwrap().selects(&[(label.into(), "".into())].into());
        assert!(selects("kubernetes.io/hostname"));
        assert!(!selects("node-role.kubernetes.io/control-plane") && !selects("node-role.kubernetes.io/master"));
    }
}
