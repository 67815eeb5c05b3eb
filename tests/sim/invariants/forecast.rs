//! Invariant 8: each node does what `plan` said of it, as long as nothing else happens.

use std::collections::BTreeMap;

use agent_api::annotations::{OBSERVED_CONFIG, STATE};

use super::view::{Node, View};
use super::{Fault, Invariant, Verdict};
use crate::events::Event;
use crate::kubelet::StartCause;

/// The phase of each pod, by UID. A restart cannot end a pod that has yet to start, so the forecast rests on both.
type Pods = BTreeMap<String, String>;

struct Forecast {
    /// As `plan -o json` has it, such as `restart`.
    disruption: String,
    /// The pods that the node had. The forecast does not hold for others.
    pods: Pods,
    desired_then: String,
}

#[derive(Default)]
pub struct ForecastIsTheOutcome {
    by_node: BTreeMap<String, Forecast>,
    /// By node, its pods at the last action, which is before `plan` lists them.
    pods_before_plan: BTreeMap<String, Pods>,
}

fn pods_on(node: &str, view: &View) -> Pods {
    let pods = view.pods().into_iter().filter(|pod| pod.node_name() == node);
    pods.map(|pod| (pod.uid().to_owned(), pod.phase().to_owned())).collect()
}

impl Invariant for ForecastIsTheOutcome {
    fn on_event(&mut self, event: &Event, view: &View) -> Verdict {
        let (node, outcome) = match event {
            Event::Action(_) | Event::ScaledDown { .. } => {
                self.by_node.clear();
                let pods = |node: &Node| (node.name().to_owned(), pods_on(node.name(), view));
                self.pods_before_plan = view.nodes.iter().map(pods).collect();
                return Ok(());
            }
            // A node that is in the middle of a change is about to become another than the one that was planned for.
            Event::Forecast(plan) if super::is_at_rest() => {
                for entry in plan["nodes"].as_array().unwrap() {
                    let (Some(node), Some(disruption)) =
                        (entry["node"].as_str().and_then(|name| view.node(name)), entry["disruption"].as_str())
                    else {
                        continue;
                    };
                    let (pods, desired_then) = (pods_on(node.name(), view), node.desired().to_owned());
                    if self.pods_before_plan.get(node.name()) != Some(&pods) {
                        continue;
                    }
                    self.by_node.insert(
                        node.name().to_owned(),
                        Forecast { disruption: disruption.to_owned(), pods, desired_then },
                    );
                }
                return Ok(());
            }
            Event::Cordoned { node } => (node, "drain"),
            Event::KubeletStarted { node, cause: StartCause::Agent, .. } => (node, "restart"),
            _ => return Ok(()),
        };
        let Some(forecast) = self.by_node.remove(node) else { return Ok(()) };
        // The time of its override has run out.
        if view.node(node).is_some_and(Node::changes_only_its_override) {
            return Ok(());
        }
        let detail = format!("plan said {} of {node}, which begins a {outcome}", forecast.disruption);
        match forecast.disruption.as_str() {
            "none" => Fault::DisruptsThoughPlanSaidUnchanged.seen(detail),
            said if said == outcome || said == "unknown" || forecast.pods != pods_on(node, view) => Ok(()),
            _ => Fault::OutcomeDiffersFromPlan.seen(detail),
        }
    }

    fn after_step(&mut self, view: &View) -> Verdict {
        for (name, forecast) in &self.by_node {
            let Some(node) = view.node(name).filter(|node| node.desired() != forecast.desired_then) else { continue };
            if node.object.annotation(OBSERVED_CONFIG) != node.desired_config() || forecast.pods != pods_on(name, view)
            {
                continue;
            }
            let outcome = match node.object.annotation(STATE) {
                "Unreconcilable" => "refused",
                _ if node.says_done() => "none",
                _ => continue,
            };
            if ![outcome, "unknown"].contains(&forecast.disruption.as_str()) {
                let detail = format!("plan said {} of {name}, and its outcome is {outcome}", forecast.disruption);
                return Fault::OutcomeDiffersFromPlan.seen(detail);
            }
        }
        Ok(())
    }
}
