//! The state machine. docs/internals/architecture.md shows it.

use std::time::Duration;

use agent_api::reason::{Code, Reason};
use agent_config::settings::DriftPolicy;
use tokio::time::Instant;

use super::drift::Drift;
use super::memory::{Memory, POD_AWAY, POD_GONE};
use super::observation::{KubeletObservation, NodeObservation, ProbationFinding, Role, Wanted};
use super::outage::Availability;
use super::retry::{RETRY, RetryKey};
use super::start::{BeforeStart, StartFacts};
use super::step::{ProbationUpdate, Step};
use crate::distro;
use crate::state::model::{Failure, Origin};

/// A crash is signalled at once; the runtime and the kubelet's port have to be asked.
const POLL_IN_PROBATION: Duration = Duration::from_secs(5);
/// Neither healthz nor a supervisor's child signals its return.
const POLL_WHILE_DOWN: Duration = Duration::from_secs(4);

/// The first step that is due.
pub fn next_step(node: &NodeObservation, memory: &Memory, now: Instant) -> Step {
    let state = &node.state;
    if node.role == Role::Recovery && (node.daemon_running || !state.has_open_change()) {
        return Step::Retire;
    }
    let due = match node.kubelet() {
        _ if node.shutting_down || node.stopping || node.state_unreadable.is_some() => None,
        _ if state.transaction.is_some() => resume_journal(memory, now),
        None => None,
        Some(kubelet) => {
            record(node).or_else(|| serve_probation(node)).or_else(|| manage_kubelet(node, kubelet, memory, now))
        }
    };
    due.or_else(|| correct_cordon(node, memory, now)).unwrap_or_else(|| wait(node, memory, now))
}

/// What the pre-start hook does to the kubelet's files.
pub fn before_start(facts: &StartFacts) -> BeforeStart {
    facts.follow_journal().unwrap_or_else(|| distro::file_owner(facts.mode).before_start(facts))
}

/// The steps that keep the kubelet on its config. Invalid settings stop all of them. The journal and the probation go
/// on with the last valid ones.
fn manage_kubelet(node: &NodeObservation, kubelet: &KubeletObservation, memory: &Memory, now: Instant) -> Option<Step> {
    if node.role != Role::Daemon || node.invalid_settings.is_some() {
        return None;
    }
    if !memory.original_kept {
        return Some(Step::KeepOriginal);
    }
    let lacks_hook = memory
        .prestart_hook
        .as_ref()
        .is_none_or(|it| it.unit != kubelet.layout.unit || it.retry_at.is_some_and(|at| now >= at));
    if lacks_hook && !node.settings.report_only {
        return Some(Step::InstallPrestartHook);
    }
    let mut for_wanted = None;
    if node.is_managed() {
        let (last_attempt, pod_is_missing) = (memory.apply.as_ref(), memory.pod_lost_at.is_some());
        for_wanted =
            distro::file_owner(node.mode).step_towards_desired(node, kubelet, last_attempt, pod_is_missing, now);
    }
    for_wanted.or_else(|| repair(node, kubelet, memory, now)).or_else(|| review(node, kubelet, memory, now))
}

fn resume_journal(memory: &Memory, now: Instant) -> Option<Step> {
    memory.pending_rollback.as_ref().is_none_or(|(_, retry_at)| now >= *retry_at).then_some(Step::ResumeJournal)
}

fn record(node: &NodeObservation) -> Option<Step> {
    let state = &node.state;
    let managed = match node.wanted {
        Wanted::Unknown => state.managed,
        Wanted::Nothing => false,
        Wanted::Config { .. } => true,
    };
    let retry = node.retry.clone().or_else(|| state.retry.clone());
    let is_news = managed != state.managed || retry != state.retry;
    (is_news && node.role == Role::Daemon).then_some(Step::Record { managed, retry })
}

fn serve_probation(node: &NodeObservation) -> Option<Step> {
    let change = &node.state.probation.as_ref()?.change;
    let update = match &node.probation {
        ProbationFinding::Nothing => return None,
        // It is itself the last config that outlasted a probation.
        ProbationFinding::Failed(_) if !change.can_roll_back() => ProbationUpdate::End { api_in_reach: false },
        ProbationFinding::TooCostly { failure, cost } => ProbationUpdate::Condemn(failure.not_rolled_back(cost)),
        ProbationFinding::Crashes(crashes) => ProbationUpdate::Crashes(crashes.clone()),
        ProbationFinding::Failed(failure) if change.origin != Origin::Gate => {
            return Some(Step::RollBack(failure.clone()));
        }
        ProbationFinding::Failed(Failure { what, .. }) => {
            let message = format!(
                "{what}. The files are OpenShift's again, so the agent did not roll back. {}",
                distro::openshift::HOW_TO_REVERT
            );
            ProbationUpdate::Condemn(Reason::new(Code::ProbationFailed, message))
        }
        ProbationFinding::Rebooted => ProbationUpdate::BeginAnew,
        ProbationFinding::PodsLost(note) => ProbationUpdate::Note(note.clone()),
        ProbationFinding::Excused => ProbationUpdate::End { api_in_reach: false },
        ProbationFinding::Passed { api_in_reach } => ProbationUpdate::End { api_in_reach: *api_in_reach },
    };
    Some(Step::UpdateProbation(update))
}

fn repair(node: &NodeObservation, kubelet: &KubeletObservation, memory: &Memory, now: Instant) -> Option<Step> {
    let drift = distro::file_owner(node.mode).find_drift(node, kubelet)?;
    let current = node.state.current.desired()?;
    let Some(kept) = memory.drift.as_ref().filter(|kept| kept.disk == kubelet.disk) else {
        return Some(Step::NoteDrift { foreign_files: drift.is_on(&kubelet.disk) });
    };
    let held_back =
        memory.repair.as_ref().is_some_and(|retry| retry.holds(&RetryKey::new(node, kubelet, Some(current)), now));
    let allowed = why_not_repaired(node, kubelet, memory).is_none() && node.state.failure_of(current).is_none();
    (allowed && !held_back).then(|| Step::Repair(describe(&drift, kubelet, kept.revision)))
}

pub(super) fn describe(drift: &Drift, kubelet: &KubeletObservation, revision: Option<u64>) -> String {
    let kept = revision.map(|number| format!(" (kept as revision {number})")).unwrap_or_default();
    drift.describe(&kubelet.disk) + &kept
}

pub(super) fn why_not_repaired(
    node: &NodeObservation,
    kubelet: &KubeletObservation,
    memory: &Memory,
) -> Option<&'static str> {
    if let Some(why) = distro::file_owner(node.mode).refuse_repair() {
        Some(why)
    } else if node.settings.drift == DriftPolicy::Report {
        Some("It is not repaired, because drift = \"report\"; undo the edit, or change that setting")
    } else if kubelet.is_stopped() {
        Some("It is repaired once the kubelet is started; to keep it, run `kubelet-agent pause`")
    } else if memory.repairs.has_given_up() {
        Some(
            "Something keeps writing it back, so the agent has stopped repairing. Stop that writer, then run \
             `kubelet-agent resume`",
        )
    } else {
        None
    }
}

fn review(node: &NodeObservation, kubelet: &KubeletObservation, memory: &Memory, now: Instant) -> Option<Step> {
    let retry_key = RetryKey::new(node, kubelet, node.state.current.desired());
    let is_fresh =
        memory.reviewed.as_ref().is_some_and(|reviewed| reviewed.retry_key == retry_key && now < reviewed.again_at);
    (!is_fresh).then_some(Step::Review)
}

/// Whether the node is to take no pods, because a config has failed here and nothing else stops its rollout.
pub fn must_stay_cordoned(node: &NodeObservation) -> bool {
    node.is_managed() && distro::file_owner(node.mode).needs_a_cordon(&node.state)
}

/// This step comes last, since the next change may need the cordon too.
fn correct_cordon(node: &NodeObservation, memory: &Memory, now: Instant) -> Option<Step> {
    let is_due = memory.next_cordon_change.is_none_or(|at| now >= at) && !node.shutting_down;
    match must_stay_cordoned(node) {
        true => (is_due && node.can_be_cordoned).then_some(Step::Cordon),
        false => (is_due && node.cordoned_by_us).then_some(Step::LiftCordon),
    }
}

fn wait(node: &NodeObservation, memory: &Memory, now: Instant) -> Step {
    let unwatched_trouble = node.kubelet().is_none() || node.state_unreadable.is_some() || node.state_unsaved.is_some();
    let in_probation = node.state.probation.is_some();
    let probation_poll = POLL_IN_PROBATION.min(node.settings.probation.duration).max(Duration::from_millis(100));
    let times = [
        (unwatched_trouble || node.shutting_down).then(|| now + RETRY),
        in_probation.then(|| now + probation_poll),
        node.verdict_due_in.map(|delay| now + delay),
        (memory.availability != Availability::Up).then(|| now + POLL_WHILE_DOWN),
        memory.slow_crashes.is_a_loop().then(|| now + RETRY),
        memory.pending_rollback.as_ref().map(|(_, retry_at)| *retry_at),
        memory.apply.as_ref().map(|retry| retry.retry_at),
        memory.repair.as_ref().map(|retry| retry.retry_at),
        memory.reviewed.as_ref().map(|reviewed| reviewed.again_at),
        memory.prestart_hook.as_ref().and_then(|prestart_hook| prestart_hook.retry_at),
        if node.cordoned_by_us || must_stay_cordoned(node) { memory.next_cordon_change } else { None },
        memory.pod_lost_at.map(|since| since + POD_AWAY),
        memory.pod_lost_at.map(|since| since + POD_GONE),
    ];
    Step::Wait { until: times.into_iter().flatten().filter(|time| *time > now).min() }
}
