//! Invariant 6: no more nodes are disrupted at once than the pool allows, and none while the pool is held.

use std::collections::{BTreeMap, BTreeSet};

use agent_api::annotations::PAUSED;

use super::view::{Node, Since, View};
use super::{Fault, Invariant, Verdict};
use crate::api::{OVERRIDES, POLICIES};
use crate::events::Event;
use crate::kubelet::{StartCause, ZONE};
use crate::world::{secs, world};

pub struct BudgetHolds {
    max_unavailable: usize,
    /// By node, the last config for which it has drained or restarted. Another restart for that is a rollback or a
    /// repair.
    begun: BTreeMap<String, String>,
    /// The nodes that have begun, and whose pods have yet to be ready again.
    in_flight: BTreeSet<String>,
    paused_or_closed: Since,
    halted: Since,
    /// The node that has halted the pool, once a person has told it to try the config again.
    retried_by_hand: Option<String>,
}

impl BudgetHolds {
    pub fn new(max_unavailable: u64) -> Self {
        Self {
            max_unavailable: max_unavailable as usize,
            begun: BTreeMap::new(),
            in_flight: BTreeSet::new(),
            paused_or_closed: Since::default(),
            halted: Since::default(),
            retried_by_hand: None,
        }
    }

    fn node_begins(&mut self, node: &Node, view: &View) -> Verdict {
        let name = node.name();
        self.begun.insert(name.to_owned(), node.desired_config().to_owned());
        // A joining node that turns out to be in no pool has its config taken back.
        if view.is_joining(node)
            || !node.is_in_pool()
            || view.is_going_back
            || view.is_pinned()
            || view.is_sent_back(node)
            || world().api.get(OVERRIDES, name).is_some_and(|it| it["status"]["phase"] == "Failed")
                && node.changes_only_its_override()
        {
            return Ok(());
        }
        let mut held = self.paused_or_closed.get(view.pool_name);
        if self.retried_by_hand.take_if(|retried| retried == name).is_none() {
            held = held.max(self.halted.get(view.pool_name));
        }
        if held > secs(30) {
            let detail =
                format!("{name} begins, and the pool has been paused, halted or outside its window for {held:.0?}");
            return Fault::StartsWhileHeld.seen(detail);
        }
        self.in_flight.insert(name.to_owned());
        let others: Vec<_> =
            view.members().filter(|other| other.name() != name && self.in_flight.contains(other.name())).collect();
        let detail = format!("{name} begins beside {:?}", others.iter().map(|other| other.name()).collect::<Vec<_>>());
        let disrupted: Vec<_> = others.iter().filter(|other| is_disrupted(other)).collect();
        // A node whose runtime is down keeps its slot, but no zone waits for its repair.
        let holds_another_zone =
            |other: &Node| other.object.label(ZONE) != node.object.label(ZONE) && !other.host.runtime_is_down();
        if disrupted.len() >= self.max_unavailable {
            if view.is_restored { Fault::BudgetExceededAfterRestore } else { Fault::BudgetExceeded }.seen(detail)
        } else if others.len() >= self.max_unavailable {
            Fault::SlotFreedBeforePodsAreReady.seen(detail)
        } else if disrupted.iter().any(|other| holds_another_zone(other)) {
            Fault::TwoZonesAtOnce.seen(detail)
        } else {
            Ok(())
        }
    }
}

/// It is being drained, or its new kubelet has yet to take its pods in.
fn is_disrupted(node: &Node) -> bool {
    node.is_cordoned_by_agent() || node.host.serving_kubelet().is_none_or(|kubelet| !kubelet.has_admitted_pods.get())
}

impl Invariant for BudgetHolds {
    fn on_event(&mut self, event: &Event, view: &View) -> Verdict {
        let node = match event {
            Event::ResumedByHand { node } if view.rollout("/status/halt/node") == **node => {
                self.retried_by_hand = Some(node.clone());
                None
            }
            Event::Cordoned { node } => view.node(node),
            Event::KubeletStarted { node, cause: StartCause::Agent, before: Some(_), .. } => view
                .node(node)
                .filter(|node| self.begun.get(node.name()).is_none_or(|config| config != node.desired_config())),
            _ => None,
        };
        match node {
            Some(node) if node.desired_config() != node.current_config() && !node.host.runs_a_command.get() => {
                self.node_begins(node, view)
            }
            _ => Ok(()),
        }
    }

    fn after_step(&mut self, view: &View) -> Verdict {
        // The only window that is ever set is closed for all of a run.
        let has_window =
            world().api.get(POLICIES, view.pool_name).is_some_and(|policy| policy["spec"]["window"].is_object());
        let is_paused = view.pool()["spec"]["paused"] == true || view.rollout("/spec/paused") == true;
        self.paused_or_closed.lasted(view.pool_name, is_paused || has_window);
        self.halted.lasted(view.pool_name, view.is_halted());
        if !view.is_halted() {
            self.retried_by_hand = None;
        }
        if !self.in_flight.is_empty() {
            let pods = view.pods();
            let has_unready_pod = |name: &str| {
                let probed = |pod: &&crate::api::Object| pod["spec"]["containers"][0]["readinessProbe"].is_object();
                pods.iter().filter(probed).any(|pod| pod.node_name() == name && !pod.is("Ready"))
            };
            // The pods of a node that a person has taken over are no evidence on the pool's config.
            let awaits_pods = |node: &Node| node.object.annotation(PAUSED).is_empty() && has_unready_pod(node.name());
            self.in_flight.retain(|name| view.node(name).is_some_and(|node| is_disrupted(node) || awaits_pods(node)));
        }
        Ok(())
    }
}
