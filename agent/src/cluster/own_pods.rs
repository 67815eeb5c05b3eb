//! The pods on this node.

use std::collections::BTreeMap;

use kube::api::ListParams;
use kube::core::Request;
use serde::Deserialize;

use super::error::ApiError;
use super::link::Link;
use crate::kubelet::quantity;
use crate::plan;

#[derive(Deserialize)]
struct PodList {
    items: Vec<Pod>,
}

/// Only what we use, since a node can hold hundreds.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pod {
    pub metadata: Metadata,
    spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub deletion_timestamp: Option<String>,
    annotations: Annotations,
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<String>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
}

type Amounts = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Resources,
    overhead: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    resources: Resources,
    restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub phase: String,
    /// Set by the kubelet when it rejects or evicts the pod.
    pub reason: String,
}

impl Pod {
    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub(crate) fn finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// DaemonSet and static pods would only come back.
    pub(crate) fn evictable(&self) -> bool {
        self.metadata.annotations.mirror.is_none()
            && self.metadata.owner_references.iter().all(|owner| owner.kind != "DaemonSet")
    }

    pub(crate) fn for_plan(&self) -> plan::Pod {
        plan::Pod {
            namespace: self.metadata.namespace.clone(),
            name: self.metadata.name.clone(),
            cpu_millis: self.request("cpu", quantity::millis),
            memory_bytes: self.request("memory", quantity::units),
            ephemeral_bytes: self.request("ephemeral-storage", quantity::units),
            evictable: self.evictable(),
        }
    }

    /// As the kubelet counts it: sidecars add to what starts after them, and other init containers run one at a time.
    fn request(&self, resource: &str, parse: fn(&str) -> Option<i64>) -> i64 {
        let amount = |amounts: &Amounts| amounts.get(resource).and_then(|text| parse(text));
        let of = |container: &Container| amount(&container.resources.requests).unwrap_or(0);
        let (mut sidecars, mut peak) = (0i64, 0);
        for container in &self.spec.init_containers {
            let running = sidecars.saturating_add(of(container));
            peak = peak.max(running);
            if container.restart_policy == "Always" {
                sidecars = running;
            }
        }
        let containers = self.spec.containers.iter().map(of).fold(sidecars, i64::saturating_add).max(peak);
        amount(&self.spec.resources.requests)
            .unwrap_or(containers)
            .saturating_add(amount(&self.spec.overhead).unwrap_or(0))
    }
}

pub(crate) async fn list(link: &Link) -> Result<Vec<Pod>, ApiError> {
    // From the API server's cache, which is indexed by node. Without that, etcd would scan every pod in the cluster.
    let params = ListParams::default().fields(&format!("spec.nodeName={}", link.node_name())).match_any();
    Ok(link.call::<PodList>(Request::new("/api/v1/pods").list(&params)).await?.items)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn requests_count_sidecars_init_containers_and_overhead() {
        let asks = |cpu: &str, policy: &str| json!({"resources": {"requests": {"cpu": cpu}}, "restartPolicy": policy});
        let cpu = |init: &str| {
            let spec = json!({
                "initContainers": [asks("100m", "Always"), asks(init, "")],
                "containers": [asks("200m", ""), asks("300m", ""), {}],
                "overhead": {"cpu": "5m"},
            });
            serde_json::from_value::<Pod>(json!({"spec": spec})).unwrap().for_plan().cpu_millis
        };
        assert_eq!((cpu("50m"), cpu("2")), (605, 2105));
    }
}
