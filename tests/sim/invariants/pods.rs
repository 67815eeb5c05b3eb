//! Invariants 1 and 2: what our restarts and drains do to pods.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::time::Instant;

use super::view::{Node, Since, View};
use super::{Fault, Invariant, Verdict};
use crate::api::{OVERRIDES, Object};
use crate::cluster::budgets;
use crate::events::Event;
use crate::host::GIB;
use crate::kubelet::{Loaded, bytes};
use crate::kubelet::{Rejection, StartCause, selector_matches};
use crate::people::{Action, Command};
use crate::world::{secs, world};

#[derive(Default)]
pub struct NoPodEndsUnannounced {
    pressure: Since,
    labels_changed: Option<Instant>,
    /// By node: whether the kubelet that our last restart replaced was healthy. A rollback under a dead one cannot
    /// wait.
    replaced_a_healthy_kubelet: BTreeMap<String, bool>,
}

impl Invariant for NoPodEndsUnannounced {
    fn on_event(&mut self, event: &Event, view: &View) -> Verdict {
        match event {
            Event::Action(Action::Operator(Command::RemoveDiskLabel)) => self.labels_changed = Some(Instant::now()),
            Event::KubeletStarted { node, cause: StartCause::Agent, before, loaded } => {
                self.replaced_a_healthy_kubelet.insert(node.clone(), before.is_some());
                if let Some(before) = before.as_ref().filter(|before| before.version != loaded.version) {
                    let versions = format!("{} to {}", before.version, loaded.version);
                    return Fault::RestartUpgradesKubelet.seen(format!("our restart takes {node} from {versions}"));
                }
            }
            Event::PodKilled { node, cause: StartCause::Agent, pod, why }
                if self.replaced_a_healthy_kubelet[node] && !self.came_too_late_to_see(node, *why) =>
            {
                return Fault::RestartKillsPod(*why).seen(format!("our restart of {node} kills {}", pod.name()));
            }
            Event::Evicted { node, pod } if view.node(node).is_some_and(evicts_unasked_for_its_override) => {
                return Fault::EvictsForAnOverride.seen(format!("{node} evicts {}", pod.name()));
            }
            Event::Evicted { node, pod } => return eviction_is_needed(node, pod, view),
            _ => {}
        }
        Ok(())
    }

    fn after_step(&mut self, view: &View) -> Verdict {
        for node in &view.nodes {
            self.pressure.lasted(node.name(), node.object.is("DiskPressure"));
        }
        Ok(())
    }
}

impl NoPodEndsUnannounced {
    /// A cause that arises between the agent's last look and the kubelet's admission cannot be foreseen.
    fn came_too_late_to_see(&self, node: &str, why: Rejection) -> bool {
        let race = secs(5);
        match why {
            Rejection::Pressure => self.pressure.get(node) < race,
            Rejection::NodeSelector => self.labels_changed.is_some_and(|time| time.elapsed() < race),
            Rejection::NoDevice | Rejection::OutOfPods | Rejection::OutOfMemory => false,
        }
    }
}

fn evicts_unasked_for_its_override(node: &Node) -> bool {
    let is_unasked = |it: Object| it["spec"]["evictToApply"] != true && it["spec"]["evictToRemove"] != true;
    node.changes_only_its_override()
        && !node.host.runs_a_command.get()
        && world().api.get(OVERRIDES, node.name()).is_some_and(is_unasked)
}

fn eviction_is_needed(node: &str, pod: &Object, view: &View) -> Verdict {
    let Some((node, running)) = view.node(node).and_then(|node| Some((node, node.running()?))) else { return Ok(()) };
    let mut neighbours = view.pods();
    neighbours.retain(|other| other.node_name() == node.name() && other.uid() != pod.uid());
    // A person's rollback, or a repair, goes to other values than the desired ones.
    if node.host.runs_a_command.get() || node.desired_config() == node.current_config() {
        return Ok(());
    }
    let (values, config) = (view.values(node.desired_config()), &running.config);
    let is_static = |config: &Value| config["cpuManagerPolicy"] == "static";
    let concerns_every_pod = is_static(&values) != is_static(config)
        || is_static(config)
            && ["reservedSystemCPUs", "kubeReserved"].iter().any(|field| values[field] != config[field]);
    let is_doomed = |pod: &Object| !selector_matches(pod, &node.object) || pod["spec"]["initContainers"].is_array();

    let next = Loaded::with_values(&node.host, &values);
    let requests = neighbours
        .iter()
        .chain([pod])
        .map(|pod| bytes(&pod["spec"]["containers"][0]["resources"]["requests"]["memory"]));
    let is_too_full = neighbours.len() as u64 >= next.max_pods()
        || requests.sum::<u64>() + next.reserved_memory() > node.host.machine.memory_gib * GIB;
    if !concerns_every_pod && !is_doomed(pod) && !is_too_full {
        let detail = format!("{} evicts {}, which its next kubelet would admit", node.name(), pod.name());
        return Fault::EvictsPodNotAtRisk.seen(detail);
    }
    let is_blocked_for_good =
        |other: &&Object| other.label("app") == Some("guarded") && budgets::blocking(other).is_some();
    match neighbours.iter().filter(|other| concerns_every_pod || is_doomed(other)).find(is_blocked_for_good) {
        Some(blocked) => {
            let detail = format!("{} evicts {} although a budget keeps {}", node.name(), pod.name(), blocked.name());
            Fault::EvictsBesideBlockedPod.seen(detail)
        }
        None => Ok(()),
    }
}

pub struct NoDataIsLost;

impl Invariant for NoDataIsLost {
    fn on_event(&mut self, event: &Event, _: &View) -> Verdict {
        match event {
            // The controller's own.
            Event::Evicted { pod, .. } if pod["metadata"]["namespace"] == agent_api::probe::NAMESPACE => Ok(()),
            Event::Evicted { node, pod }
                if pod["metadata"]["ownerReferences"][0].is_null()
                    || pod["spec"]["volumes"][0]["emptyDir"].is_object() =>
            {
                Fault::EvictsData.seen(format!("{node} evicts {}", pod.name()))
            }
            _ => Ok(()),
        }
    }
}
