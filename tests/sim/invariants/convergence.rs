//! Invariant 9: once faults stop, every node runs what it should, or says what a person must do.

use std::collections::BTreeMap;
use std::time::Duration;

use agent_api::annotations::openshift::DESIRED_CONFIG;
use agent_api::annotations::{CONDITIONS, CURRENT_CONFIG, OBSERVED_CONFIG, PROBATION, STATE};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::view::{Node, View, first_difference};
use super::{Fault, Invariant, Verdict};
use crate::api::{NODES, OVERRIDES, Object, POOLS};
use crate::events::Event;
use crate::kubelet::StartCause;
use crate::kubelet::{Harm, Loaded};
use crate::people::kubelet_config_values;
use crate::world::{secs, world};

/// The reasons of a pool's `Updating` that name what it needs from a person, or from the clock.
const EXPLAINED_WAITS: [&str; 8] = [
    "AwaitingEvidence",
    "NodesWaiting",
    "Blocked",
    "Halted",
    "Paused",
    "OutsideWindow",
    "AwaitingPromotion",
    "NoCanary",
];

/// Every node is `Done` on the pool's config, and past its probation.
pub fn is_at_rest() -> bool {
    let is_settled = |it: &Object| it["status"]["phase"] == "Active" && !ends_within(it, secs(3600));
    is_at_rest_but_for_overrides() && world().api.list(OVERRIDES).iter().all(is_settled)
}

fn is_at_rest_but_for_overrides() -> bool {
    let api = &world().api;
    let is_done = |node: &crate::api::Object| {
        node.annotation(STATE) == "Done"
            && node.annotation(CURRENT_CONFIG) == node.annotation(DESIRED_CONFIG)
            && node.annotation(PROBATION).is_empty()
    };
    api.is_up() && api.list(POOLS).iter().all(|pool| pool.is("Updated")) && api.list(NODES).iter().all(is_done)
}

fn ends_within(node_override: &Object, time: Duration) -> bool {
    node_override["spec"]["until"].as_str().unwrap().parse::<Timestamp>().unwrap() <= agent_client::clock::now() + time
}

/// One that is not in effect as it should be must name what it waits for.
fn check_override(node: &Node) -> Verdict {
    let stored = world().api.get(OVERRIDES, node.name());
    let (has_one, status) =
        (node.current() != node.current_config(), stored.as_ref().map_or(&Value::Null, |it| &it["status"]));
    let message = status["message"].as_str().unwrap_or_default();
    let is_explained = !message.is_empty() && (!message.contains("its turn") || !is_at_rest_but_for_overrides());
    let is_right = match (status["phase"].as_str(), &stored) {
        (_, Some(it)) if ends_within(it, secs(60)) => true,
        (Some("Active"), _) => has_one || !node.says_done(),
        (Some("Refused" | "Failed") | None, _) => !has_one || !is_at_rest_but_for_overrides(),
        _ => is_explained,
    };
    let is_overdue =
        stored.as_ref().is_some_and(|it| ends_within(it, secs(0)) && status["phase"] == "Ending" && !is_explained);
    match is_right && !is_overdue {
        true => Ok(()),
        false => Fault::StuckWithoutAWord.seen(format!(
            "{} runs {}, and its override says {status}",
            node.name(),
            node.current_config()
        )),
    }
}

#[derive(Default)]
pub struct ItConverges {
    /// By node and config: whether it has cordoned since its last eviction, and how many of its drains have evicted.
    drains: BTreeMap<(String, String), (bool, u32)>,
    /// By node, how often it has booted while it had a config.
    boots: BTreeMap<String, u32>,
}

impl ItConverges {
    /// A node cannot tell two reboots by a person from a config that takes the host down.
    fn has_rebooted_twice(&self, node: &str) -> bool {
        self.boots.get(node).is_some_and(|boots| *boots >= 2)
    }
}

impl Invariant for ItConverges {
    fn on_event(&mut self, event: &Event, view: &View) -> Verdict {
        let key =
            |name: &String| (name.clone(), view.node(name).map(Node::desired_config).unwrap_or_default().to_owned());
        let has_a_config =
            |name| world().api.get(NODES, name).is_some_and(|it| !it.annotation(DESIRED_CONFIG).is_empty());
        match event {
            Event::Action(_) => self.drains.clear(),
            Event::KubeletStarted { node, cause: StartCause::Boot, .. } if has_a_config(node) => {
                *self.boots.entry(node.clone()).or_default() += 1;
            }
            Event::Cordoned { node } => self.drains.entry(key(node)).or_default().0 = true,
            Event::Evicted { node, .. } => {
                let (is_first_eviction, count) = self.drains.entry(key(node)).or_default();
                *count += u32::from(std::mem::take(is_first_eviction));
                if *count > 2 {
                    return Fault::DrainRepeats.seen(format!("{node} evicts pods in its third drain for one config"));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn after_step(&mut self, view: &View) -> Verdict {
        for node in view.nodes.iter().filter(|node| node.code() == "RolledBack") {
            let conditions: Value = serde_json::from_str(node.object.annotation(CONDITIONS)).unwrap();
            let config = node.object.annotation(OBSERVED_CONFIG);
            let is_good = Harm::all_in(&view.values(config)).is_empty()
                && node.running().is_some_and(|running| Harm::all_in(&running.config).is_empty());
            let is_about_it = node.object.annotation(agent_api::annotations::REASON).contains(config);
            if conditions[0]["blame"] == "config" && is_good && is_about_it && !self.has_rebooted_twice(node.name()) {
                return Fault::GoodConfigMarkedAsFailed.seen(format!("{} blames {}", node.name(), view.values(config)));
            }
        }
        Ok(())
    }

    fn at_the_end(&mut self, view: &View) -> Verdict {
        let (pool, target) = (view.pool(), view.values(view.target()));
        let mut asked = json!({});
        for values in kubelet_config_values().values() {
            json_patch::merge(&mut asked, values);
        }
        let is_explained =
            pool.is("Degraded") || EXPLAINED_WAITS.iter().any(|it| pool.condition("Updating")["reason"] == *it);
        if asked != *target && !is_explained && !pool.is("Pinned") {
            return Fault::StuckWithoutAWord
                .seen(format!("the pool has {target}, and its KubeletConfigs ask for {asked}"));
        }
        for node in &view.nodes {
            check_node(node, &target, is_explained, view)?;
            check_override(node)?;
        }
        let runs_it = |node: &Node| node.says_done() && node.current() == view.target();
        // A pool that was undone or reverted is halted on another config than it runs.
        let is_halted = view.is_halted() && !view.is_pinned() && asked == *target;
        if is_halted
            && Harm::all_in(&target).is_empty()
            && view.members().next().is_some()
            && view.members().all(runs_it)
        {
            return Fault::CompletedConfigStaysHalted
                .seen(format!("every node is Done on {target}, and the pool is halted"));
        }
        let says_so = pool.is("Stalled") || !view.is_halted() || view.is_pinned();
        if !says_so {
            return Fault::StuckWithoutAWord.seen("the pool is halted, and not Stalled".to_owned());
        }
        let is_ordinary = |field: &String| ["containerLogMaxFiles", "registryBurst"].contains(&field.as_str());
        let is_by_a_person = view.rollout("/status/halt/cause/code") == "RolledBackByHand";
        let failed = view.rollout("/status/halt/node");
        let has_lost_a_pod = view.rollout("/status/halt/cause/code") == "PodsUnscheduled"
            && view.pods().iter().any(|pod| pod.node_name().is_empty());
        let is_excused =
            is_by_a_person || has_lost_a_pod || self.has_rebooted_twice(failed.as_str().unwrap_or_default());
        if is_halted && !is_excused && target.as_object().unwrap().keys().all(is_ordinary) {
            return Fault::OrdinaryChangeHalts
                .seen(format!("{target} waits for a person: {}", pool.condition("Degraded")["message"]));
        }
        Ok(())
    }
}

fn check_node(node: &Node, target: &Value, pool_says_why: bool, view: &View) -> Verdict {
    let name = node.name();
    if !node.is_in_pool() {
        let values = view.values(node.current());
        if *values != json!({}) {
            return Fault::NodeOutsidePoolKeepsItsConfig.seen(format!("{name} is in no pool, and runs {values}"));
        }
        return Ok(());
    }
    let names_a_cause = !["", "WaitingForPool", "Drift", "ProvenWithoutApi", "Applying", "Draining", "RollingBack"]
        .contains(&node.code());
    if names_a_cause || !node.object.is("Ready") || pool_says_why && !node.says_done() {
        return Ok(());
    }
    if node.current() != view.target() && !pool_says_why {
        return Fault::StuckWithoutAWord
            .seen(format!("{name} is on {}, and neither it nor the pool says why", node.current()));
    }
    let (values, on_disk) =
        (view.values(node.current_config()), Loaded::read(&node.host, node.host.kubelet_arguments()));
    let running = node.running();
    match running.as_ref().and_then(|running| first_difference(&values, &running.config)) {
        Some(field) if on_disk.config[field] == values[field] => {
            let detail = format!("nothing overrides {field} on {name} any more, and it does not run {}", target[field]);
            Fault::StaleOverrideRunsForGood.seen(detail)
        }
        _ => Ok(()),
    }
}
