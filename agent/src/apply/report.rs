//! The report that follows from the state.

use crate::contract::reason::{NodeState, Reason};
use crate::contract::report::{AGENT_VERSION, Report};
use crate::host::layout::owner;
use crate::state::model::State;
use crate::state::pause;

/// `reason` decides the state; without one, all is well.
pub fn report(state: &State, reason: Option<Reason>, mut overridden: Vec<String>) -> Report {
    let applied = state.applied();
    let desired = state.standing.desired();
    overridden.extend(applied.iter().flat_map(|applied| applied.contradicted.clone()));
    Report {
        state: reason.as_ref().map_or(NodeState::Done, |reason| reason.code.state()),
        reason,
        observed_config: None,
        current_config: desired.and_then(|desired| desired.name.clone()),
        config_hash: desired.map(|desired| desired.hash()),
        controller_version: desired.and_then(|desired| desired.controller_version.clone()),
        agent_version: AGENT_VERSION.to_owned(),
        applied_at: applied.map(|applied| applied.at),
        mode: owner::mode(),
        paused: pause::since(),
        overridden,
        unverified: applied.map(|applied| applied.unverified.clone()).unwrap_or_default(),
        ignored: desired.and_then(|desired| Some(desired.ignored.as_ref()?.summary.clone())),
    }
}

/// Takes the config out of a report, for a kubelet that someone has moved off it.
pub fn disown(report: Report) -> Report {
    Report {
        current_config: None,
        config_hash: None,
        controller_version: None,
        applied_at: None,
        overridden: Vec::new(),
        unverified: Vec::new(),
        ignored: None,
        ..report
    }
}
