//! From the conditions to what the node says. This is the only rule of precedence.

use std::cmp::Reverse;

use agent_api::VERSION;
use agent_api::condition::{Condition, Severity};
use agent_api::probation::OnProbation;
use agent_api::reason::{Code, NodeState, Reason};
use agent_api::report::Report;
use agent_api::text::shorten;

use super::observation::{KubeletObservation, NodeObservation, Role, Wanted};

/// In a reason. The longest are shortened first, so that none is crowded out.
const ROOM_FOR_MESSAGES: usize = 1000;

/// Among conditions of one severity these come first, in this order. The rest stay as `conditions` lists them.
const FIRST_AMONG_EQUALS: [Code; 11] = [
    Code::StateTooNew,
    Code::RollbackFailed,
    Code::InvalidSettings,
    Code::KubeletChanged,
    Code::RuntimeDown,
    Code::DiskUnusable,
    Code::KubeletDown,
    Code::LastGoodLoaded,
    Code::WaitingForKubelet,
    Code::WaitingForPod,
    Code::StateReset,
];

pub fn report(node: &NodeObservation, conditions: &[Condition]) -> Report {
    let conditions = worst_first(conditions);
    let applied = if is_moved_off(node) { None } else { node.state.applied() };
    let desired = applied.map(|applied| &applied.desired);
    let current_config = desired.and_then(|desired| desired.name.clone());
    let mut overridden = Vec::new();
    if let Some(applied) = applied {
        overridden.extend(node.overridden.clone());
        overridden.extend(applied.contradicted.clone());
    }
    let probation = if node.state.probation.is_some() { current_config.clone() } else { None };
    Report {
        probation: probation.map(|config| OnProbation { config, checks: node.doubts.clone() }),
        state: conditions.first().map_or(NodeState::Done, |worst| worst.severity.state()),
        reason: reason(&conditions),
        observed_config: match node.role {
            Role::Daemon => node.wanted.name(),
            // What a command did is no answer to a desiredConfig that it did not apply.
            Role::Recovery | Role::Command => current_config.clone(),
        },
        current_config,
        config_hash: desired.map(|desired| desired.hash()),
        controller_version: desired.and_then(|desired| desired.controller_version.clone()),
        agent_version: VERSION.to_owned(),
        applied_at: applied.map(|applied| applied.at),
        mode: node.mode,
        paused: node.paused,
        overridden,
        unverified: applied.map(|applied| applied.unverified.clone()).unwrap_or_default(),
        ignored: desired.and_then(|desired| Some(desired.ignored.as_ref()?.summary.clone())),
        evicted: applied.iter().flat_map(|applied| applied.evicted.clone()).collect(),
        has_secrets: node.kubelet().map(KubeletObservation::has_secrets),
        conditions,
    }
}

/// While nothing holds the kubelet to the applied config, we name that only as long as the kubelet runs on it.
fn is_moved_off(node: &NodeObservation) -> bool {
    !node.is_managed() && node.kubelet().is_some_and(|kubelet| !kubelet.runs(&node.state.current))
}

/// But for warnings, the first of each code stands for the others.
fn worst_first(conditions: &[Condition]) -> Vec<Condition> {
    let place = |code: &Code| FIRST_AMONG_EQUALS.iter().position(|first| first == code).unwrap_or(usize::MAX);
    let mut sorted = conditions.to_vec();
    sorted.sort_by_key(|condition| (Reverse(condition.severity), place(&condition.code)));
    let mut kept: Vec<Condition> = Vec::new();
    for condition in sorted {
        if condition.is_warning() || kept.iter().all(|known| known.code != condition.code) {
            kept.push(condition);
        }
    }
    kept
}

/// The worst condition, and then those that a person must not miss because of it.
fn reason(conditions: &[Condition]) -> Option<Reason> {
    let (worst, others) = conditions.split_first().filter(|(worst, _)| !worst.is_warning())?;
    let worth_adding = |other: &&Condition| match other.severity {
        // That a rollback has failed says this already.
        _ if worst.code == Code::RollbackFailed && other.code == Code::KubeletDown => false,
        Severity::Failure | Severity::Refusal => true,
        Severity::Note => worst.severity == Severity::Note,
        Severity::Progress | Severity::Warning => false,
    };
    let others: Vec<_> = others.iter().filter(worth_adding).collect();
    if others.is_empty() {
        return Some(worst.reason());
    }
    let parts = others.iter().map(|other| format!(". Also, {other}"));
    let parts: Vec<_> = [worst.message.clone()].into_iter().chain(parts).collect();
    let fits = |longest: &usize| parts.iter().map(|part| part.len().min(*longest)).sum::<usize>() <= ROOM_FOR_MESSAGES;
    let longest = (0..=ROOM_FOR_MESSAGES).rfind(fits).unwrap_or_default();
    Some(Reason::new(worst.code.clone(), parts.iter().map(|part| shorten(part, longest)).collect::<String>()))
}

/// Who hears the reports of a process that keeps observing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Audience {
    Nobody,
    /// The log, `systemctl status` and `status`.
    Host,
    HostAndNode,
}

pub fn audience(node: &NodeObservation) -> Audience {
    // A host that shuts down takes the bus and the kubelet away, which is no news.
    if node.shutting_down || node.role != Role::Daemon {
        Audience::Nobody
    } else if node.wanted == Wanted::Unknown {
        // Until we know what is wanted, the last report on the Node stays.
        Audience::Host
    } else {
        Audience::HostAndNode
    }
}
