//! The pods on this node.

mod spec;

use std::collections::BTreeMap;

use agent_api::annotations::workload_id;
use agent_config::kubelet::quantity;
use agent_config::plan::{self, Qos};
use jiff::Timestamp;
use kube::api::ListParams;
use kube::core::Request;
use prost::Message;
use serde::{Deserialize, Deserializer};

use self::spec::{Amounts, Container, Spec};
use super::encoding::{Time, Unread};
use super::error::ApiError;
use super::link::Link;

pub const PATH: &str = "/api/v1/pods";
/// That of `system-cluster-critical`, the lower of the two system classes.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// The static pod's own UID.
const MIRROR: &str = "kubernetes.io/config.mirror";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// Names of volumes, with commas between them.
const SAFE_TO_EVICT_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

#[derive(Deserialize)]
pub struct PodList {
    pub metadata: Metadata,
    pub items: Vec<Pod>,
}

/// Only what we use, since a node can hold hundreds. The tags are those of `k8s.io/api/core/v1/generated.proto`.
#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct Pod {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, required, tag = "2")]
    spec: Spec,
    #[prost(message, required, tag = "3")]
    pub status: Status,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    #[prost(string, tag = "3")]
    pub namespace: String,
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "5")]
    pub uid: String,
    #[prost(string, tag = "6")]
    pub resource_version: String,
    #[prost(message, optional, tag = "9")]
    pub deletion_timestamp: Option<Time>,
    #[prost(message, optional, tag = "8")]
    creation_timestamp: Option<Time>,
    #[prost(btree_map = "string, string", tag = "11")]
    pub labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "only_used_annotations")]
    #[prost(btree_map = "string, string", tag = "12")]
    annotations: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "13")]
    owner_references: Vec<Owner>,
}

/// Others can be large.
fn only_used_annotations<'de, D: Deserializer<'de>>(source: D) -> Result<BTreeMap<String, String>, D::Error> {
    let mut all = BTreeMap::<String, String>::deserialize(source)?;
    all.retain(|key, _| [MIRROR, SAFE_TO_EVICT, SAFE_TO_EVICT_VOLUMES, DO_NOT_DISRUPT].contains(&key.as_str()));
    Ok(all)
}

#[derive(Clone, Deserialize, Message)]
struct Owner {
    #[prost(string, tag = "1")]
    kind: String,
    #[serde(default)]
    #[prost(string, tag = "4")]
    uid: String,
    #[prost(bool, optional, tag = "6")]
    controller: Option<bool>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[prost(string, tag = "1")]
    pub phase: String,
    /// Both are set by the kubelet when it rejects or evicts the pod.
    #[prost(string, tag = "4")]
    pub reason: String,
    #[prost(string, tag = "3")]
    pub message: String,
    #[prost(message, optional, tag = "7")]
    start_time: Option<Time>,
    #[prost(string, tag = "9")]
    qos_class: String,
    #[prost(message, repeated, tag = "2")]
    conditions: Vec<PodCondition>,
    #[prost(message, repeated, tag = "8")]
    container_statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "10")]
    init_container_statuses: Vec<ContainerStatus>,
    #[prost(message, optional, tag = "18")]
    extended_resource_claim_status: Option<Unread>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(btree_map = "string, message", tag = "10")]
    allocated_resources: Amounts,
    #[prost(message, required, tag = "2")]
    state: ContainerState,
    #[prost(message, required, tag = "3")]
    last_state: ContainerState,
}

#[derive(Clone, Deserialize, Message)]
struct ContainerState {
    #[prost(message, optional, tag = "2")]
    running: Option<Unread>,
    #[prost(message, optional, tag = "3")]
    terminated: Option<Termination>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Termination {
    #[prost(string, tag = "3")]
    reason: String,
    #[prost(message, optional, tag = "6")]
    finished_at: Option<Time>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
struct PodCondition {
    #[serde(rename = "type")]
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    status: String,
}

pub struct OomKill {
    pub at: Timestamp,
    pub had_a_limit: bool,
}

impl Pod {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn node(&self) -> &str {
        &self.spec.node_name
    }

    pub fn finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// The kubelet replaces the status of a pod that it rejects, but holds the phase back while containers may run.
    pub fn is_rejected(&self) -> bool {
        self.status.phase == "Running" && self.status.container_statuses.is_empty()
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|it| it.kind == "Ready" && it.status == "True")
    }

    /// The [`workload_id`] of its controller.
    pub fn workload(&self) -> Option<&str> {
        let controller = self.metadata.owner_references.iter().find(|owner| owner.controller == Some(true))?;
        Some(workload_id(&controller.uid))
    }

    pub fn runs_a_container(&self) -> bool {
        self.container_statuses().any(|container| container.state.running.is_some())
    }

    /// DaemonSet and static pods would only come back.
    pub fn evictable(&self) -> bool {
        !self.metadata.annotations.contains_key(MIRROR)
            && self.metadata.owner_references.iter().all(|owner| owner.kind != "DaemonSet")
    }

    fn container_statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.status.container_statuses.iter().chain(&self.status.init_container_statuses)
    }

    pub fn oom_kills(&self) -> Vec<OomKill> {
        let kill = |name: &str, state: &ContainerState| {
            let end = state.terminated.as_ref().filter(|end| end.reason == "OOMKilled")?;
            Some(OomKill {
                at: Timestamp::from_second(end.finished_at?.seconds).ok()?,
                had_a_limit: self.spec.limits_memory_of(name),
            })
        };
        self.container_statuses()
            .flat_map(|it| [kill(&it.name, &it.state), kill(&it.name, &it.last_state)])
            .flatten()
            .collect()
    }

    /// As far as its status tells: it was there by then, and one of its containers had yet to end.
    pub fn ran_at(&self, time: Timestamp) -> bool {
        let is_later = |end: &Termination| end.finished_at.is_some_and(|at| at.seconds >= time.as_second());
        self.for_plan().created < time.as_second()
            && self
                .container_statuses()
                .any(|it| it.state.running.is_some() || it.state.terminated.as_ref().is_some_and(is_later))
    }

    fn device_uses(&self) -> Vec<plan::DeviceUse> {
        let mut uses = Vec::new();
        for container in self.spec.all_containers() {
            let state = match self.container_statuses().find(|status| status.name == container.name) {
                Some(status) if status.state.running.is_some() => match status.last_state.terminated {
                    Some(_) => plan::ContainerState::Restarted,
                    None => plan::ContainerState::Running,
                },
                _ => plan::ContainerState::NotRunning,
            };
            for resource in container.other_resources() {
                uses.push(plan::DeviceUse { resource: resource.clone(), container: container.name.clone(), state });
            }
        }
        uses
    }

    pub fn for_plan(&self) -> plan::Pod {
        let Self { metadata, spec, status } = self;
        let allocated = |name: &str| Some(&self.container_statuses().find(|it| it.name == name)?.allocated_resources);
        let other_resources = spec.all_containers().flat_map(Container::other_resources);
        let annotation = |key: &str| metadata.annotations.get(key);
        let gives_up = |volume: &str| {
            annotation(SAFE_TO_EVICT_VOLUMES).is_some_and(|names| names.split(',').any(|name| name.trim() == volume))
        };
        let by_claim = status.extended_resource_claim_status.map(|_| "DRAExtendedResource");
        plan::Pod {
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone(),
            uid: annotation(MIRROR).unwrap_or(&metadata.uid).clone(),
            cpu_millis: spec.request("cpu", quantity::millis, allocated),
            memory_bytes: spec.request("memory", quantity::units, allocated),
            ephemeral_bytes: spec.request("ephemeral-storage", quantity::units, allocated),
            other_requests: other_resources
                .map(|name| (name.clone(), spec.request(name, quantity::units, allocated)))
                .collect(),
            created: metadata.creation_timestamp.map_or(0, |time| time.seconds),
            device_uses: self.device_uses(),
            init_memory_bytes: spec.largest_init_memory(),
            whole_cpus: spec.most_whole_cpus(),
            os_label: metadata.labels.get("kubernetes.io/os").cloned(),
            eviction_refusal: None,
            evictable: self.evictable(),
            is_static: annotation(MIRROR).is_some(),
            is_critical: annotation(MIRROR).is_some() || spec.priority >= Some(CRITICAL_PRIORITY),
            is_bare: metadata.owner_references.iter().all(|owner| owner.controller != Some(true)),
            empty_dirs: spec.empty_dirs_on_disk().filter(|name| !gives_up(name)).cloned().collect(),
            safe_to_evict: annotation(SAFE_TO_EVICT).and_then(|value| value.parse().ok()),
            do_not_disrupt: annotation(DO_NOT_DISRUPT).is_some_and(|value| value != "false"),
            started: status.start_time.is_some(),
            leaving: metadata.deletion_timestamp.is_some(),
            qos: match status.qos_class.as_str() {
                "Guaranteed" => Qos::Guaranteed,
                "Burstable" => Qos::Burstable,
                _ => Qos::BestEffort,
            },
            placement: spec.placement(),
            sysctls: spec.sysctls(),
            gates: spec.gates().into_iter().chain(by_claim).collect(),
            never_pulled: spec.never_pulled(),
            probes_readiness: spec.probes_readiness(),
        }
    }
}

pub(super) fn selector(link: &Link) -> String {
    format!("spec.nodeName={}", link.node_name())
}

pub async fn list(link: &Link) -> Result<Vec<Pod>, ApiError> {
    Ok(list_with_version(link).await?.items)
}

pub async fn list_with_version(link: &Link) -> Result<PodList, ApiError> {
    // From the API server's cache, which is indexed by node. Without that, etcd would scan every pod in the cluster.
    link.call_compressed(Request::new(PATH).list(&ListParams::default().fields(&selector(link)).match_any())).await
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_names_the_gates_without_which_it_is_rejected() {
        let gates = |spec, status| {
            let pod: Pod = serde_json::from_value(json!({"metadata": {}, "spec": spec, "status": status})).unwrap();
            pod.for_plan().gates
        };
        let rule = |action| json!({"initContainers": [{"restartPolicyRules": [{"action": action}]}]});
        for (gate, needing, not_needing) in [
            ("RestartAllContainersOnContainerExits", rule("RestartAllContainers"), rule("Restart")),
            (
                "UserNamespacesHostNetworkSupport",
                json!({"hostNetwork": true, "hostUsers": false}),
                json!({"hostNetwork": true}),
            ),
            (
                "VolumeBindMountOptions",
                json!({"containers": [{"volumeMounts": [{"bindMountOptions": ["noexec"]}]}]}),
                json!({}),
            ),
        ] {
            assert_eq!(
                [needing, not_needing].map(|spec| gates(spec, json!({})).contains(&gate)),
                [true, false],
                "{gate}"
            );
        }
        assert_eq!(gates(json!({}), json!({"extendedResourceClaimStatus": {}})), ["DRAExtendedResource"]);
    }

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
