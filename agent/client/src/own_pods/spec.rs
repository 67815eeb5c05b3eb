//! What a pod asks of its node.

use std::collections::BTreeMap;

use agent_api::placement::{Affinity, Placement, Toleration};
use agent_config::kubelet::quantity;
use prost::Message;
use serde::Deserialize;

use crate::encoding::{Quantity, Unread};

pub(super) type Amounts = BTreeMap<String, Quantity>;

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    #[prost(string, tag = "10")]
    pub node_name: String,
    #[prost(string, tag = "8")]
    service_account_name: String,
    #[prost(int32, optional, tag = "25")]
    pub priority: Option<i32>,
    #[prost(message, repeated, tag = "2")]
    pub containers: Vec<Container>,
    #[prost(message, repeated, tag = "20")]
    pub init_containers: Vec<Container>,
    #[prost(message, optional, tag = "40")]
    resources: Option<Resources>,
    #[prost(btree_map = "string, message", tag = "32")]
    overhead: Amounts,
    #[prost(btree_map = "string, string", tag = "7")]
    node_selector: BTreeMap<String, String>,
    #[prost(message, required, tag = "18")]
    affinity: Affinity,
    #[prost(message, repeated, tag = "22")]
    tolerations: Vec<Toleration>,
    #[prost(message, required, tag = "14")]
    security_context: SecurityContext,
    #[prost(bool, optional, tag = "37")]
    host_users: Option<bool>,
    #[prost(bool, tag = "11")]
    host_network: bool,
    #[prost(message, repeated, tag = "39")]
    resource_claims: Vec<Unread>,
    #[prost(message, repeated, tag = "1")]
    volumes: Vec<Volume>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "8")]
    pub resources: Resources,
    #[prost(string, tag = "24")]
    restart_policy: String,
    #[prost(message, repeated, tag = "25")]
    restart_policy_rules: Vec<RestartRule>,
    #[prost(string, tag = "2")]
    image: String,
    #[prost(string, tag = "14")]
    image_pull_policy: String,
    #[prost(message, optional, tag = "11")]
    readiness_probe: Option<Unread>,
    #[prost(message, repeated, tag = "9")]
    volume_mounts: Vec<Mount>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub(super) struct Resources {
    #[prost(btree_map = "string, message", tag = "2")]
    requests: Amounts,
    #[prost(btree_map = "string, message", tag = "1")]
    pub limits: Amounts,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct SecurityContext {
    #[prost(message, repeated, tag = "7")]
    sysctls: Vec<Sysctl>,
    #[prost(string, tag = "12")]
    supplemental_groups_policy: String,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
struct RestartRule {
    #[prost(string, tag = "1")]
    action: String,
}

#[derive(Clone, Deserialize, Message)]
struct Sysctl {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    #[prost(string, tag = "1")]
    name: String,
    #[serde(flatten)]
    #[prost(message, required, tag = "2")]
    source: VolumeSource,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSource {
    #[prost(message, optional, tag = "30")]
    image: Option<Unread>,
    #[prost(message, optional, tag = "2")]
    empty_dir: Option<EmptyDir>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
struct EmptyDir {
    /// Empty for the node's disk.
    #[prost(string, tag = "1")]
    medium: String,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Mount {
    #[prost(string, tag = "7")]
    recursive_read_only: String,
    #[prost(string, repeated, tag = "8")]
    bind_mount_options: Vec<String>,
}

impl Container {
    /// Huge pages and extended resources. Each of those must have a limit.
    pub(super) fn other_resources(&self) -> impl Iterator<Item = &String> {
        self.resources.limits.keys().filter(|name| name.contains('/') || name.starts_with("hugepages-"))
    }

    fn request(&self, resource: &str, parse: fn(&str) -> Option<i64>) -> i64 {
        self.resources.requests.get(resource).and_then(|amount| parse(&amount.text)).unwrap_or(0)
    }
}

impl Spec {
    pub(super) fn placement(&self) -> Placement {
        Placement {
            node_selector: self.node_selector.clone(),
            affinity: self.affinity.clone(),
            tolerations: self.tolerations.clone(),
        }
    }

    /// Of the init containers that end before the pod's own start.
    pub(super) fn largest_init_memory(&self) -> i64 {
        let ending = self.init_containers.iter().filter(|container| container.restart_policy != "Always");
        ending.map(|container| container.request("memory", quantity::units)).max().unwrap_or(0)
    }

    /// Only a container that requests whole CPUs gets CPUs of its own.
    pub(super) fn most_whole_cpus(&self) -> i64 {
        let millis = self.all_containers().map(|container| container.request("cpu", quantity::millis));
        millis.filter(|millis| millis % 1000 == 0).max().unwrap_or(0) / 1000
    }

    pub(super) fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    /// As the kubelet counts it: sidecars add to what starts after them, and other init containers run one at a time.
    /// `allocated` is what it has granted a container, which after a resize need not be what the spec asks for.
    pub(super) fn request<'a>(
        &'a self,
        resource: &str,
        parse: fn(&str) -> Option<i64>,
        allocated: impl Fn(&str) -> Option<&'a Amounts>,
    ) -> i64 {
        let amount = |amounts: &Amounts| amounts.get(resource).and_then(|amount| parse(&amount.text));
        let of = |it: &Container| allocated(&it.name).and_then(amount).or(amount(&it.resources.requests)).unwrap_or(0);
        let (mut sidecars, mut peak) = (0i64, 0);
        for container in &self.init_containers {
            let running = sidecars.saturating_add(of(container));
            peak = peak.max(running);
            if container.restart_policy == "Always" {
                sidecars = running;
            }
        }
        let containers = self.containers.iter().map(of).fold(sidecars, i64::saturating_add).max(peak);
        let whole = self.resources.as_ref().and_then(|resources| amount(&resources.requests));
        whole.unwrap_or(containers).saturating_add(amount(&self.overhead).unwrap_or(0))
    }

    pub(super) fn limits_memory_of(&self, container: &str) -> bool {
        let own = self.all_containers().filter(|it| it.name == container).map(|it| &it.resources);
        own.chain(&self.resources).any(|resources| resources.limits.contains_key("memory"))
    }

    pub(super) fn sysctls(&self) -> Vec<String> {
        self.security_context.sysctls.iter().map(|sysctl| sysctl.name.clone()).collect()
    }

    /// Their names.
    pub(super) fn empty_dirs_on_disk(&self) -> impl Iterator<Item = &String> {
        let is_on_disk = |volume: &&Volume| volume.source.empty_dir.as_ref().is_some_and(|it| it.medium.is_empty());
        self.volumes.iter().filter(is_on_disk).map(|volume| &volume.name)
    }

    pub(super) fn never_pulled(&self) -> Vec<String> {
        self.all_containers().filter(|it| it.image_pull_policy == "Never").map(|it| it.image.clone()).collect()
    }

    /// Our own pods do not count, since no Service has them.
    pub(super) fn probes_readiness(&self) -> bool {
        let is_ours = matches!(self.service_account_name.as_str(), "kubelet-agent" | "kubelet-agent-controller");
        !is_ours && self.all_containers().any(|container| container.readiness_probe.is_some())
    }

    /// Without one of these, the kubelet rejects the pod or cannot start its containers again.
    pub(super) fn gates(&self) -> Vec<&'static str> {
        let mounts = || self.all_containers().flat_map(|container| &container.volume_mounts);
        let rules = || self.all_containers().flat_map(|container| &container.restart_policy_rules);
        let needs = [
            ("SidecarContainers", self.init_containers.iter().any(|it| it.restart_policy == "Always")),
            (
                "PodLevelResources",
                self.resources.as_ref().is_some_and(|it| !it.requests.is_empty() || !it.limits.is_empty()),
            ),
            ("UserNamespacesSupport", self.host_users == Some(false)),
            ("SupplementalGroupsPolicy", self.security_context.supplemental_groups_policy == "Strict"),
            ("DynamicResourceAllocation", !self.resource_claims.is_empty()),
            ("ImageVolume", self.volumes.iter().any(|volume| volume.source.image.is_some())),
            ("RecursiveReadOnlyMounts", mounts().any(|mount| mount.recursive_read_only == "Enabled")),
            ("ContainerRestartRules", rules().next().is_some()),
            ("RestartAllContainersOnContainerExits", rules().any(|rule| rule.action == "RestartAllContainers")),
            ("UserNamespacesHostNetworkSupport", self.host_network && self.host_users == Some(false)),
            ("VolumeBindMountOptions", mounts().any(|mount| !mount.bind_mount_options.is_empty())),
        ];
        needs.into_iter().filter(|(_, needed)| *needed).map(|(gate, _)| gate).collect()
    }
}
