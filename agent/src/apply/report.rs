//! The report that follows from the state.

use super::planning;
use super::site::Site;
use super::survey::{self, Survey};
use crate::contract::VERSION;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::contract::report::Report;
use crate::host::layout::owner;
use crate::plan;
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
        agent_version: VERSION.to_owned(),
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

/// The fields of the standing config that something beats.
pub fn overridden(site: &Site, state: &State, survey: &Survey) -> Vec<String> {
    let Some(desired) = state.standing.desired() else { return Vec::new() };
    let mut observed = planning::observed(site, state, survey);
    // What beats a field is what the kubelet loaded, not a drop-in that it has yet to read.
    observed.disk = survey.loaded.clone().unwrap_or(observed.disk);
    plan::plan(desired, &observed).overridden.iter().map(ToString::to_string).collect()
}

/// The report for a host where no daemon keeps one.
pub async fn look(site: &Site, state: &mut State) -> Report {
    let survey = match Survey::take(site, state).await {
        Ok(survey) => survey,
        Err(reason) => return report(state, Some(reason), Vec::new()),
    };
    let moved_off = state.standing.desired().is_some_and(|it| !survey.runs(it, state.standing.merged.as_ref()));
    let say = |code, message: &str| Some(Reason::new(code, message));
    let reason = match site.layout.config_file.as_ref().filter(|_| survey.disk.inputs.main().is_none()) {
        Some(path) => Some(survey::missing_config_file(path)),
        None if state.transaction.is_some() => {
            say(Code::Applying, "a change is under way; if it was interrupted, run `kubelet-agent recover`")
        }
        None if !survey.healthy => Some(survey.kubelet_down(site).await),
        None if moved_off => {
            let reason = say(Code::Drift, "the kubelet is not known to run on the config that was last applied");
            return Report { state: NodeState::Degraded, ..disown(report(state, reason, Vec::new())) };
        }
        None if state.applied().is_none() => say(Code::NoDesiredConfig, "no config has been applied on this host"),
        None => state.note.clone(),
    };
    report(state, reason, overridden(site, state, &survey))
}
