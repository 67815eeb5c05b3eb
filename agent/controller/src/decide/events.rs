//! The Events of a rollout, which also go to the log.

use agent_client::fleet::events::PoolEvent;
use agent_rollout::decision::Decision;
use agent_rollout::policy::Step;
use agent_rollout::pool::Pool;
use agent_rollout::record::{ProbeResult, Record, TrialPhase};

enum Kind {
    Normal,
    Warning,
}

/// What has changed between the pool's record and the decision's.
pub(super) fn list_events(
    pool: &Pool,
    Decision { record: new, halt, .. }: &Decision,
    is_newly_paused: bool,
) -> Vec<PoolEvent> {
    use Kind::{Normal, Warning};
    let old = pool.record_or_default();
    let config = &new.config;
    let is_the_same = *config == old.config;
    let mut all = Vec::new();
    let mut say = |kind, reason, message: String| {
        let (pool, uid) = (pool.name().to_owned(), pool.meta.uid.clone());
        all.push(PoolEvent { pool, uid, is_warning: matches!(kind, Warning), reason, message });
    };
    if let Some(error) = &new.render.error
        && new.render.error != old.render.error
    {
        say(Warning, "RenderFailed", format!("keeps its present config: {error}"));
    }
    if is_newly_paused {
        let message =
            "paused, since it now inherits another pool's KubeletConfigs; see `kubelet-agent rollout history`";
        say(Warning, "Paused", format!("{message}, and run `kubelet-agent rollout resume {}`", pool.name()));
    }
    if old.instead_of.is_some() && new.instead_of.is_none() {
        say(Normal, "Unpinned", "follows its sources again".to_owned());
    }
    match &new.instead_of {
        _ if is_the_same => {}
        Some(asked_for) if pool.pin().is_some() => say(Normal, "Undo", format!("pinned to {config}, not {asked_for}")),
        Some(asked_for) => say(Warning, "Reverting", format!("going back from {asked_for} to {config}")),
        None => say(Normal, "RolloutStarted", format!("rolling out {config}")),
    }
    if let Some(ProbeResult { node, unproven }) = &new.findings.probe
        && new.findings.probe != old.findings.probe
    {
        match unproven {
            Some(why) => say(Normal, "Unproven", format!("{config} is unproven on {node}: {why}")),
            None => say(Normal, "Proven", format!("with {config}, a new pod works on {node}")),
        }
    }
    if is_the_same
        && old.promotable(pool.policy.rules()).is_some_and(|it| pool.steering.promoted == Some(old.promotion(it)))
    {
        say(Normal, "Promoted", format!("{config} is promoted"));
    }
    for trial in new.trials.iter().filter(|trial| !trial.is_abandoned()) {
        let node = &trial.node;
        let before = old.trials.iter().find(|it| is_the_same && it.node == *node && !it.is_abandoned());
        match (before.map(|it| &it.phase), &trial.phase) {
            (None, _) => say(Normal, "Trying", format!("{node} is to try {config} first")),
            (Some(TrialPhase::Soaking { since: Some(_) }), TrialPhase::Soaking { since: None }) => {
                say(Normal, "SoakReset", format!("the canary {node} is unwell, so its soak does not count"));
            }
            (Some(TrialPhase::Soaking { since: Some(_) }), TrialPhase::Soaking { .. }) => {}
            (_, TrialPhase::Soaking { since: Some(_) }) => {
                say(Normal, "Soaking", format!("the canary {node} runs {config}, and soaks"))
            }
            _ => {}
        }
    }
    if is_the_same && new.is_past_its_canary() && !old.is_past_its_canary() {
        say(Normal, "Soaked", format!("no canary is left to soak; {config} goes on"));
    }
    for wait in
        new.waits.iter().filter(|wait| wait.code.needs_a_person() && old.waits.iter().all(|it| it.code != wait.code))
    {
        say(Warning, "AwaitingEvidence", wait.message.clone());
    }
    if new.step_progress().map(|step| step.index) != old.step_progress().map(|step| step.index)
        && let Some((reason, message)) = step(pool, new)
    {
        say(Normal, reason, message);
    }
    match halt {
        _ if *halt == pool.halt => {}
        Some(halt) => say(Warning, "Halted", halt.message(pool.name())),
        None => say(Normal, "HaltEnded", "no longer halted".to_owned()),
    }
    if new.is_finished() && !(old.is_finished() && is_the_same) {
        say(Normal, "Completed", format!("every node in reach runs {config}"));
    }
    all
}

/// The step that a record has just come to.
fn step(pool: &Pool, record: &Record) -> Option<(&'static str, String)> {
    let rules = pool.policy.rules();
    let Some((step, place)) = record.current_step(rules).zip(record.step_number(rules)) else {
        let has_done_steps = record.step_progress()?.index > 0 && !record.is_proven();
        return has_done_steps.then(|| ("Step", "the steps are done, and the rest follow".to_owned()));
    };
    Some(match step {
        Step::Nodes(share) => ("Step", format!("{place}: up to {share} of the nodes")),
        Step::Selected(selector) => ("Step", format!("{place}: the nodes with {selector}")),
        Step::Pause(length) => ("Pausing", format!("{place}: pausing for {length:?}")),
        Step::AwaitPromotion => {
            ("AwaitingPromotion", format!("{place}: waiting for `kubelet-agent rollout promote {}`", pool.name()))
        }
    })
}
