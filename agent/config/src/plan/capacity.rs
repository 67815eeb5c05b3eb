//! Whether the running pods still fit. A kubelet admits them again when it starts, and kills those that do not.

use std::collections::{BTreeMap, BTreeSet};

use agent_api::text;

use super::facts::{ClusterFacts, HostFacts, Pod};
use super::fit::Fit;
use crate::field;
use crate::kubelet::effective::{Effective, differs};
use crate::kubelet::fields::FieldName;
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::quantity::{self, Threshold, show_bytes};
use crate::kubelet::validate::reserved;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeResource {
    Pods,
    Cpu,
    Memory,
    Storage,
}

impl NodeResource {
    pub(super) const ALL: [Self; 4] = [Self::Pods, Self::Cpu, Self::Memory, Self::Storage];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Pods => "pods",
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Storage => "ephemeral-storage",
        }
    }

    /// The fields that decide how much of it pods get.
    pub(super) fn fields(self) -> &'static [FieldName] {
        match self {
            Self::Pods => &[field!("maxPods"), field!("podsPerCore")],
            Self::Cpu => &[field!("reservedSystemCPUs"), field!("systemReserved.cpu"), field!("kubeReserved.cpu")],
            Self::Memory => &[
                field!("systemReserved.memory"),
                field!("kubeReserved.memory"),
                field!("evictionHard.memory.available"),
            ],
            Self::Storage => &[
                field!("systemReserved.ephemeral-storage"),
                field!("kubeReserved.ephemeral-storage"),
                field!("evictionHard.nodefs.available"),
            ],
        }
    }

    pub(super) fn capacity(self, host: &HostFacts) -> Option<i64> {
        match self {
            Self::Pods => None,
            Self::Cpu => host.cpus.as_ref().map(|cpus| cpus.iter().map(|_| 1000).sum()),
            Self::Memory => host.capacity("memory.available"),
            Self::Storage => host.capacity("nodefs.available"),
        }
    }

    /// What is left for pods. On a machine of unknown size, only good for comparing two configs.
    pub(super) fn allocatable(self, config: &Effective, host: Option<&HostFacts>) -> i64 {
        const SOME_MACHINE: i64 = 1 << 40;
        let capacity = host.and_then(|host| self.capacity(host)).unwrap_or(SOME_MACHINE);
        if self == Self::Pods {
            let cores = host.and_then(|host| Self::Cpu.capacity(host)).map_or(1, |millis| millis / 1000);
            let by_cores = Some(config.number(field!("podsPerCore")) * cores).filter(|pods| *pods > 0);
            return config.number(field!("maxPods")).min(by_cores.unwrap_or(i64::MAX));
        }
        capacity.saturating_sub(self.claimed(config, capacity)).saturating_sub(host.map_or(0, |it| self.set_apart(it)))
    }

    /// What pods do not get under any config.
    pub(super) fn set_apart(self, host: &HostFacts) -> i64 {
        if self == Self::Memory { host.huge_pages } else { 0 }
    }

    /// The reservations and the hard eviction threshold.
    pub(super) fn claimed(self, config: &Effective, capacity: i64) -> i64 {
        let threshold = |field| Threshold::parse(config.text(field)).map_or(0, |it| it.amount_for(capacity));
        let held_back = match self {
            Self::Pods | Self::Cpu => 0,
            Self::Memory => threshold(field!("evictionHard.memory.available")),
            Self::Storage => threshold(field!("evictionHard.nodefs.available")),
        };
        reserved(config, self.name()).saturating_add(held_back)
    }

    pub(super) fn show(self, amount: i64) -> String {
        match self {
            Self::Pods => format!("{amount} {}", if amount == 1 { "pod" } else { "pods" }),
            Self::Cpu => format!("{amount}m of CPU"),
            Self::Memory | Self::Storage => format!("{} of {}", show_bytes(amount), self.name()),
        }
    }

    /// From a list of resources in the Node's status.
    fn read(self, amounts: &BTreeMap<String, String>) -> Option<i64> {
        let parse = if self == Self::Cpu { quantity::millis } else { quantity::units };
        parse(amounts.get(self.name())?)
    }

    fn request(self, pod: &Pod) -> i64 {
        match self {
            Self::Pods => 1,
            Self::Cpu => pod.cpu_millis,
            Self::Memory => pod.memory_bytes,
            Self::Storage => pod.ephemeral_bytes,
        }
    }
}

/// Adds the pods that the next kubelet has no room for.
pub(super) fn check(
    fit: &mut Fit,
    (from, to): (&Effective, &Effective),
    host: Option<&HostFacts>,
    cluster: Option<&ClusterFacts>,
) {
    for resource in NodeResource::ALL {
        let room = resource.allocatable(to, host);
        let before = resource.allocatable(from, host);
        let changed = resource.fields().iter().find(|field| differs(from, to, **field));
        let size_known = match resource {
            NodeResource::Pods => to.number(field!("podsPerCore")) == 0 || host.is_some(),
            _ => host.and_then(|host| resource.capacity(host)).is_some(),
        };
        let shrunk_by = if room < before { changed } else { None };
        let Some(&field) = shrunk_by else {
            if let Some(cluster) = cluster {
                // The Node shows neither an edit that waits on disk, nor at once that the machine has shrunk.
                let shown = resource.read(&cluster.allocatable).map(|now| now.saturating_add(room - before));
                if let Some(room) = shown.into_iter().chain(size_known.then_some(room)).min() {
                    check_as_it_is(fit, resource, room.max(0), cluster);
                }
            }
            continue;
        };
        match cluster {
            Some(cluster) if size_known => check_new_room(fit, resource, field, room.max(0), &cluster.pods),
            // Growing a reservation is routine, and on a node the pods can normally be seen.
            _ if host.is_none() && resource != NodeResource::Pods => {}
            _ => {
                let message = "leaves less room for pods, and the running ones are not known here; \
                               a node whose pods no longer fit needs a drain";
                fit.problems.push(Problem::warning(ProblemCode::PodsUnknown, message).on(field));
            }
        }
    }
    if let Some(cluster) = cluster {
        check_other_resources(fit, host, cluster);
    }
}

fn total<'a>(pods: impl Iterator<Item = &'a Pod>, request: impl Fn(&Pod) -> i64) -> i64 {
    pods.map(request).fold(0, i64::saturating_add)
}

/// The node may have shrunk under its pods, as when huge pages are set aside.
fn check_as_it_is(fit: &mut Fit, resource: NodeResource, room: i64, cluster: &ClusterFacts) {
    let needed = total(cluster.running_pods(), |pod| resource.request(pod));
    let cause = format!(
        "any restart would end pods: the node has room for {}, and runs {}",
        resource.show(room),
        resource.show(needed)
    );
    fit.make_room(cluster.running_pods(), room, |pod| resource.request(pod), cause);
}

/// Huge pages and extended resources. The kubelet ignores one that the Node lacks, and remembers the devices in use.
fn check_other_resources(fit: &mut Fit, host: Option<&HostFacts>, cluster: &ClusterFacts) {
    let requested: BTreeSet<_> = cluster.running_pods().flat_map(|pod| pod.other_requests.keys()).collect();
    for name in requested {
        let is_a_device = host.is_some_and(|host| host.managers.device_resources.contains(name));
        if let (Some(amount), false) = (cluster.allocatable.get(name), is_a_device)
            && let Some(room) = quantity::units(amount)
        {
            let cause = format!("any restart would end pods: the node has only {amount} of {name}");
            let request = |pod: &Pod| pod.other_requests.get(name).copied().unwrap_or_default();
            fit.make_room(cluster.running_pods(), room, request, cause);
        }
    }
}

fn check_new_room(fit: &mut Fit, resource: NodeResource, field: FieldName, room: i64, pods: &[Pod]) {
    let left = resource.show(room);
    let needed = resource.show(total(pods.iter(), |pod| resource.request(pod)));
    let cause = format!("{field} leaves room for {left}, and the node runs {needed}");
    fit.make_room(pods.iter(), room, |pod| resource.request(pod), cause);

    let staying = || pods.iter().filter(|pod| !pod.evictable && resource.request(pod) > 0);
    let taken = total(staying(), |pod| resource.request(pod));
    if taken > room {
        let names = text::some_of(&staying().map(Pod::full_name).collect::<Vec<_>>(), 5);
        let message = format!(
            "leaves room for {left}, but DaemonSet and static pods, which a drain does not move, take {} ({names}); \
             leave them room",
            resource.show(taken)
        );
        fit.problems.push(Problem::error(ProblemCode::PodsWouldBeKilled, message).on(field));
    }
}

/// A warning if the node would take more pods than it has addresses for.
pub(super) fn addresses(to: &Effective, host: Option<&HostFacts>, cluster: &ClusterFacts) -> Option<Problem> {
    let usable = |cidr: &String| {
        let (address, prefix) = cidr.split_once('/')?;
        let bits = if address.contains(':') { 128u32 } else { 32 }.checked_sub(prefix.parse().ok()?)?;
        // The network, the gateway and the broadcast address are not for pods.
        Some(((1i64 << bits.min(40)) - 3).max(0))
    };
    let (addresses, cidr) = cluster.pod_cidrs.iter().filter_map(|cidr| Some((usable(cidr)?, cidr))).min()?;
    let pods = NodeResource::Pods.allocatable(to, host);
    let message = format!(
        "allows {pods} pods, but the node's pod CIDR {cidr} has addresses for {addresses}; \
         the rest get none unless the network plugin has its own ranges"
    );
    (pods > addresses).then(|| Problem::warning(ProblemCode::PodCidrTooSmall, message).on(field!("maxPods")))
}
