//! Invariant 5: once a config has harmed a node, or lacks evidence, no other node gets it.

use std::collections::{BTreeMap, BTreeSet};

use super::view::{Since, View};
use super::{Fault, Invariant, Verdict};
use crate::events::Event;
use crate::kubelet::{Harm, Loaded, StartCause};
use crate::people::{Action, ClusterEvent, Command};
use crate::world::secs;

#[derive(Default)]
pub struct BadConfigReachesOneNode {
    /// By rendered config, harm and kind of node, the node that it took effect on first.
    first_victims: BTreeMap<(String, Harm, String), String>,
    /// Configs for which a person has done without the soak, or without evidence.
    promoted: BTreeSet<String>,
    /// Each node with each harm that it has run. Going back to one is no spreading.
    suffered: BTreeSet<(String, Harm)>,
    /// By workload, the node that has last evicted one of its pods.
    evicted_from: BTreeMap<String, String>,
    /// Since when each workload has had a pod that no node takes.
    unschedulable: Since,
    /// Configs that a person has taken back on the only node that had them.
    rejected_by_hand: BTreeMap<String, String>,
    /// By config, how many nodes the autoscaler has removed while no other had it.
    lost_canaries: BTreeMap<String, u32>,
}

impl Invariant for BadConfigReachesOneNode {
    fn on_event(&mut self, event: &Event, view: &View) -> Verdict {
        let no_other_has =
            |config: &str, node: &str| view.nodes.iter().all(|other| other.name() == node || other.desired() != config);
        match event {
            // The first makes the cluster forget what it has learnt, and with the others a person vouches for the
            // config.
            Event::Action(
                Action::Cluster(ClusterEvent::RestoreEtcd) | Action::Operator(Command::Promote | Command::Retry),
            ) => {
                let (suffered, mut promoted) = (std::mem::take(&mut self.suffered), std::mem::take(&mut self.promoted));
                if matches!(event, Event::Action(Action::Operator(Command::Promote))) {
                    promoted.insert(view.target().to_owned());
                }
                *self = Self { suffered, promoted, ..Self::default() };
            }
            Event::KubeletStarted { node, cause: StartCause::Agent, loaded, .. } => {
                return self.node_starts(node, loaded, view);
            }
            Event::Evicted { node, pod } if view.node(node).is_some() => {
                self.evicted_from.insert(pod.label("app").unwrap_or_default().to_owned(), node.clone());
            }
            Event::Cordoned { node }
                if !view.is_going_back
                    && view.node(node).is_some_and(|it| !it.host.runs_a_command.get() && !view.is_sent_back(it)) =>
            {
                // A newer config may be the correction, and must be able to reach the node that has evicted them.
                let has_the_config = |name: &str| {
                    view.node(name).is_none_or(|it| it.desired() == view.target() || view.is_sent_back(it))
                };
                let is_stranded = |(app, from): &(&String, &String)| {
                    // A pod that can run only there waits for the end of that drain, which still holds its slot.
                    let still_drains = view.node(from).is_some_and(|it| it.is_cordoned_by_agent());
                    *from != node && !still_drains && has_the_config(from) && self.unschedulable.get(app) > secs(10)
                };
                if let Some((app, from)) = self.evicted_from.iter().find(is_stranded) {
                    let detail =
                        format!("{node} starts to drain while pods of {app}, evicted from {from}, have no place");
                    return Fault::DrainsBesidePendingPods.seen(detail);
                }
            }
            Event::RolledBackByHand { node, from } if from == view.target() && no_other_has(from, node) => {
                self.rejected_by_hand.insert(from.clone(), node.clone());
            }
            Event::ScaledDown { config } if config == view.target() && no_other_has(config, "") => {
                let lost = self.lost_canaries.entry(config.clone()).or_default();
                *lost += 1;
                if *lost > 2 {
                    return Fault::LosesCanaryAfterCanary
                        .seen(format!("the autoscaler has removed {lost} canaries of {config}"));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn after_step(&mut self, view: &View) -> Verdict {
        if !self.evicted_from.is_empty() {
            let pods = view.pods();
            for app in self.evicted_from.keys() {
                self.unschedulable
                    .lasted(app, pods.iter().any(|pod| pod.label("app") == Some(app) && pod.node_name().is_empty()));
            }
        }
        Ok(())
    }
}

impl BadConfigReachesOneNode {
    fn node_starts(&mut self, name: &str, loaded: &Loaded, view: &View) -> Verdict {
        let Some(node) = view.node(name).filter(|node| !view.is_joining(node)) else { return Ok(()) };
        let of_its_pool = Harm::all_in(&view.values(node.desired()));
        let config = node.desired();
        // With `resume` on that node, the person has taken the rollback back.
        self.rejected_by_hand.retain(|rejected, canary| rejected != config || canary != name);
        if let Some(canary) = self.rejected_by_hand.get(config).filter(|canary| *canary != name) {
            return Fault::IgnoresRollbackByHand
                .seen(format!("{name} gets {config}, which a person has rolled back on {canary}"));
        }
        for harm in Harm::all_in(&loaded.config) {
            if node.desired() != node.desired_config() && !of_its_pool.contains(&harm) {
                continue;
            }
            let is_waived = self.promoted.contains(config) && matches!(harm, Harm::LateCrash | Harm::SeccompDefault);
            if !self.suffered.insert((name.to_owned(), harm)) || is_waived {
                continue;
            }
            // The canaries of all kinds soak together, so a harm that only a soak shows reaches one of each.
            let kind = match harm {
                Harm::LateCrash => format!("{:?} {}", node.host.machine.layout, loaded.version),
                _ => String::new(),
            };
            let first = self.first_victims.entry((config.to_owned(), harm, kind)).or_insert_with(|| name.to_owned());
            if first != name {
                return Fault::HarmReachesSecondNode(harm).seen(format!("{name} runs {config}, as {first} has"));
            }
        }
        Ok(())
    }
}
