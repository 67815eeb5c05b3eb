//! Invariant 4: `Done`, the end of a probation, and exit 0 of `nodes --wait` are all true.

use std::collections::BTreeMap;

use agent_api::annotations::{OVERRIDDEN, PAUSED, PROBATION};

use super::view::{Node, Since, View, first_difference};
use super::{Fault, Invariant, Verdict};
use crate::events::Event;
use crate::world::{secs, world};

#[derive(Default)]
pub struct DoneIsTrue {
    false_done: Since,
    unwell: Since,
    /// By node, the config that is on probation there.
    on_probation: BTreeMap<String, String>,
}

/// What is false about a node's `Done`, if anything.
fn untruth(node: &Node, view: &View) -> Option<(Fault, String)> {
    if !node.says_done() || !node.object.annotation(PAUSED).is_empty() {
        return None;
    }
    let Some(running) = node.running() else {
        // Kubernetes itself says that a machine is off.
        return (!node.host.is_booting()).then(|| (Fault::DoneWithoutKubelet, "its kubelet is down".to_owned()));
    };
    let mut values = (*view.values(node.desired_config())).clone();
    values.as_object_mut()?.retain(|field, _| !node.object.annotation(OVERRIDDEN).contains(field.as_str()));
    if let Some(field) = first_difference(&values, &running.config) {
        return Some((Fault::DoneOnAnotherValue, format!("its kubelet runs {field} = {}", running.config[field])));
    }
    let asked = values["maxPods"].as_u64().filter(|asked| *asked != running.max_pods())?;
    Some((Fault::DoneWithoutEffect, format!("it takes {} pods, not {asked}", running.max_pods())))
}

impl Invariant for DoneIsTrue {
    fn on_event(&mut self, event: &Event, view: &View) -> Verdict {
        if !matches!(event, Event::WaitSucceeded) {
            return Ok(());
        }
        for (node, running) in view.members().filter_map(|node| Some((node, node.running()?))) {
            let values =
                view.values(if node.current() == view.target() { node.current_config() } else { view.target() });
            if let Some(field) = first_difference(&values, &running.config) {
                let detail =
                    format!("`nodes --wait` exits 0, and {} runs {field} = {}", node.name(), running.config[field]);
                return Fault::WaitSucceedsWithoutEffect.seen(detail);
            }
        }
        Ok(())
    }

    fn after_step(&mut self, view: &View) -> Verdict {
        for node in &view.nodes {
            let untruth = untruth(node, view).filter(|_| world().api.is_up());
            // Without an agent nobody can correct it, so it may stand until the agent has been missed.
            let (fault, patience) = match &untruth {
                Some((fault, _)) if node.host.has_agent() => (*fault, secs(90)),
                _ => (Fault::DoneWithoutAgent, secs(12 * 60)),
            };
            let key = format!("{} {}", node.name(), node.host.has_agent());
            self.false_done.lasted(&format!("{} {}", node.name(), !node.host.has_agent()), false);
            if self.false_done.lasted(&key, untruth.is_some()) > patience {
                return fault.seen(format!("{} says Done, and {}", node.name(), untruth.unwrap().1));
            }
            self.check_probation(node)?;
        }
        Ok(())
    }
}

impl DoneIsTrue {
    fn check_probation(&mut self, node: &Node) -> Verdict {
        let unwell_for = self.unwell.lasted(node.name(), node.running().is_none() || node.host.runtime_is_down());
        if !node.object.annotation(PROBATION).is_empty() {
            self.on_probation.insert(node.name().to_owned(), node.current_config().to_owned());
            return Ok(());
        }
        let has_passed = self.on_probation.remove(node.name()).is_some_and(|config| config == node.current_config())
            && node.object.annotation(PAUSED).is_empty()
            && node.code() != "ProbationFailed";
        if has_passed && unwell_for > secs(60) {
            let detail =
                format!("{} has passed its probation, and could run no pod for the last {unwell_for:.0?}", node.name());
            return Fault::ProbationPassesWithoutEvidence.seen(detail);
        }
        Ok(())
    }
}
