//! Takes each trial from its node's change, through the probe, to the end of its soak.

use std::time::Duration;

use super::{Decision, PoolFacts};
use crate::evidence::{Cause, CauseCode, Evidence};
use crate::node::{Node, Progress};
use crate::pool::PoolSettings;
use crate::probe::{ProbeCheck, ProbeOutcome, ProbeRequest, Probes};
use crate::record::{ProbeResult, Stage, Trial, TrialPhase, later};

/// Also for a node whose probation is shorter, or turned off.
pub const SHORTEST_DEFAULT_SOAK: Duration = Duration::from_secs(60);
/// The soak lasts this long too where a person has ended the probation.
pub(super) const DEFAULT_PROBATION: Duration = Duration::from_mins(5);
const NEXT_PROBE: Duration = Duration::from_secs(60);
/// One can be bad luck, as with a spot instance.
const MAX_LOST_CANARIES: u32 = 1;
const MAX_INEFFECTIVE_TRIALS: u32 = 2;

impl Decision {
    /// `checks` is what the policy's checks say. No soak ends unless they pass.
    pub(super) fn advance_trials(&mut self, facts: PoolFacts, settings: PoolSettings, checks: &Evidence) {
        for trial in std::mem::take(&mut self.record.trials) {
            let trial = match facts.node(&trial.node) {
                Some(node) => self.advance_trial(facts, trial, node),
                None => self.lose_trial(trial),
            };
            let trial = trial.map(|trial| self.soak(facts, settings, checks, trial));
            self.record.trials.extend(trial);
        }
    }

    fn lose_trial(&mut self, trial: Trial) -> Option<Trial> {
        if trial.is_canary && trial.is_under_way() {
            self.record.findings.lost_canaries += 1;
            let count = self.record.findings.lost_canaries;
            if count > MAX_LOST_CANARIES {
                let message =
                    format!("{count} canaries have left the pool before they had passed; find what removes them");
                self.halt_on(&trial.node, Cause::new(CauseCode::CanariesLost, message), None);
            }
        }
        (trial.phase == TrialPhase::Passed).then_some(trial)
    }

    /// `None` once there is nothing to remember of it.
    fn advance_trial(&mut self, facts: PoolFacts, mut trial: Trial, node: &Node) -> Option<Trial> {
        let config = self.record.config.clone();
        let abandon = |trial| Some(Trial { phase: TrialPhase::Abandoned, ..trial });
        if trial.is_abandoned() {
            let is_back = node.current() == trial.previous && node.progress() != Progress::Busy;
            return (!is_back).then_some(trial);
        }
        if node.desired != config {
            // It has yet to get its order, or has been sent back.
            return if trial.has_run && trial.is_under_way() { abandon(trial) } else { Some(trial) };
        }
        trial.has_run |= node.current() == config;
        if node.is_paused() && node.current() != config {
            let has_changed = trial.has_run || node.order.as_ref().is_some_and(|it| it.is_spent(node.applied_at()));
            if has_changed && trial.is_canary {
                let message =
                    "a person has taken the config back. If that was a mistake, run `kubelet-agent resume` there";
                self.halt_on(&node.name, Cause::new(CauseCode::RolledBackByHand, message), None);
            }
            return if trial.is_under_way() { abandon(trial) } else { Some(trial) };
        }
        if !trial.is_under_way() {
            return Some(trial);
        }
        trial.was_paused |= node.is_paused();
        // After a restore of etcd, a canary that soaks may turn out to have gone back since.
        let has_lost_the_config = !trial.is_open() && node.progress() == Progress::Held;
        if node.is_deferred() && !trial.has_run || has_lost_the_config {
            return abandon(trial);
        }
        let evidence = match judge_node(node, &config) {
            Evidence::Passed if trial.is_open() => self.judge_change(facts, &mut trial, node),
            evidence => evidence,
        };
        match evidence {
            Evidence::Passed if trial.is_open() => self.end_open_phase(&mut trial),
            Evidence::Passed => {}
            Evidence::Unknown(Cause { code: code @ CauseCode::NodeUnavailable, .. })
                if self.is_promoted(facts.pool, code) =>
            {
                return abandon(trial);
            }
            Evidence::Unknown(cause) => self.wait_for(cause),
            Evidence::Failed(cause) => {
                let back = self.rollback_target(facts, &trial.previous);
                self.halt_on(&node.name, cause, Some(back));
                return abandon(trial);
            }
        }
        Some(trial)
    }

    fn end_open_phase(&mut self, trial: &mut Trial) {
        trial.phase = if trial.is_canary { TrialPhase::Soaking { since: None } } else { TrialPhase::Passed };
        if let Stage::Rolling(step) = &mut self.record.stage {
            step.is_probed = true;
        }
    }

    /// For a node that runs the config and is healthy.
    fn judge_change(&mut self, facts: PoolFacts, trial: &mut Trial, node: &Node) -> Evidence {
        let (pool, change) = (facts.pool, self.record.change.clone().unwrap_or_default());
        if !trial.expects_overrides && !node.overridden().is_empty() && trial.kind.unaffected != change.fields {
            if self.record.findings.ineffective_trials < MAX_INEFFECTIVE_TRIALS {
                // It stands for no node on which a value takes effect, so another becomes the canary.
                self.record.findings.ineffective_trials += 1;
                trial.kind.unaffected = change.fields;
            } else if !self.is_waived(pool, CauseCode::NotInEffect) {
                let message = format!("on one canary after another, this is not in effect: {}", node.overridden());
                return Evidence::unknown(CauseCode::NotInEffect, message);
            }
        }
        let needed = change.needed_probe_checks.into_iter().collect();
        match self.probe_after(facts, trial, needed) {
            Evidence::Unknown(cause) if self.is_promoted(pool, cause.code) => {
                self.is_waived(pool, cause.code);
            }
            Evidence::Passed => {}
            other => return other,
        }
        match change.uncheckable_field {
            Some(field)
                if !trial.kind.unaffected.contains(&field) && !self.is_waived(pool, CauseCode::NoCheckForField) =>
            {
                let message = format!(
                    "no check can show what {field} does to pods; restart some of yours on {}, and see that they work",
                    node.name
                );
                Evidence::unknown(CauseCode::NoCheckForField, message)
            }
            _ => Evidence::Passed,
        }
    }

    /// `needed` are the checks that stand for a changed field.
    fn probe_after(&mut self, facts: PoolFacts, trial: &mut Trial, mut needed: Vec<ProbeCheck>) -> Evidence {
        let is_probed = self.record.findings.probe.as_ref().is_some_and(|result| result.node == trial.node);
        if is_probed || !facts.wants_probes() {
            return Evidence::Passed;
        }
        if self.record.findings.waived.contains(&CauseCode::ProbeInconclusive) {
            needed.clear();
        }
        if let TrialPhase::Inconclusive { cause, at } = &trial.phase {
            let next = later(*at, NEXT_PROBE);
            if facts.now < next {
                self.wake_at(Some(next));
                return Evidence::Unknown(cause.clone());
            }
            // The phase stays while it runs, so that the wait does not come and go.
            trial.since = next;
        }
        let baseline = trial.baseline.clone().unwrap_or_default();
        let mut expected = [baseline.worked.clone(), needed].concat();
        expected.sort_unstable();
        expected.dedup();
        let unproven = if expected.is_empty() {
            Some(format!("before the change, {}", baseline.gaps.as_deref().unwrap_or("it was not probed")))
        } else {
            let Some(outcome) = self.run_probe(facts, trial, false, expected.clone()) else {
                return match &trial.phase {
                    TrialPhase::Inconclusive { cause, .. } => Evidence::Unknown(cause.clone()),
                    _ => Evidence::unknown(CauseCode::InProgress, "a probe pod runs"),
                };
            };
            if let Some(failure) = outcome.regression(&baseline.worked) {
                return Evidence::failed(CauseCode::ProbeFailed, format!("{failure}. That worked before the change"));
            }
            let gaps = outcome.gaps();
            if !expected.iter().all(|check| outcome.passed().contains(check)) {
                let message =
                    format!("the probe on {} shows nothing of this change: {}", trial.node, gaps.unwrap_or_default());
                let cause = Cause::new(CauseCode::ProbeInconclusive, message);
                trial.phase = TrialPhase::Inconclusive { cause: cause.clone(), at: facts.now };
                return Evidence::Unknown(cause);
            }
            gaps.map(|gaps| format!("{gaps}, as before the change"))
        };
        self.record.findings.probe = Some(ProbeResult { node: trial.node.clone(), unproven });
        Evidence::Passed
    }

    /// The probe's outcome, once it has ended.
    pub(super) fn run_probe(
        &mut self,
        facts: PoolFacts,
        trial: &Trial,
        is_baseline: bool,
        expected: Vec<ProbeCheck>,
    ) -> Option<ProbeOutcome> {
        let Probes::Available(ended) = facts.probes else { return None };
        let (pool, node) = (facts.pool.name().to_owned(), trial.node.clone());
        let request = ProbeRequest { pool, node, trial_since: trial.since, is_baseline, expected };
        let outcome = ended.iter().find(|(asked, _)| *asked == request).map(|(_, outcome)| outcome.clone());
        if outcome.is_none() {
            self.probe = Some(request);
        }
        outcome
    }

    /// A soak begins again whenever the canary is not healthy.
    fn soak(&mut self, facts: PoolFacts, settings: PoolSettings, checks: &Evidence, mut trial: Trial) -> Trial {
        let TrialPhase::Soaking { since } = &mut trial.phase else { return trial };
        let is_healthy = |node: &&Node| !self.is_halted() && judge_node(node, &self.record.config) == Evidence::Passed;
        let Some(node) = facts.node(&trial.node).filter(is_healthy) else {
            *since = None;
            return trial;
        };
        let default = if trial.was_paused { DEFAULT_PROBATION } else { SHORTEST_DEFAULT_SOAK };
        let end = later(*since.get_or_insert(facts.now), settings.soak.unwrap_or(default));
        let is_over = facts.now >= end && (settings.soak.is_some() || node.probation().is_none());
        if (is_over || self.record.findings.is_soak_waived) && *checks == Evidence::Passed {
            trial.phase = TrialPhase::Passed;
        } else if facts.now < end {
            self.wake_at(Some(end));
        }
        trial
    }
}

/// What a node's own report says of `config`. A failure there has halted the pool already.
fn judge_node(node: &Node, config: &str) -> Evidence {
    let cannot_work = if node.is_paused() || node.expects_its_pod_back() { None } else { node.skip_reason() };
    match node.progress() {
        Progress::Done if node.runs(config) && node.down().is_none() => Evidence::Passed,
        Progress::Busy | Progress::Probation | Progress::Held if cannot_work.is_none() && node.down().is_none() => {
            Evidence::unknown(CauseCode::InProgress, node.activity())
        }
        Progress::Rejected => Evidence::unknown(CauseCode::InProgress, node.activity()),
        _ => {
            let message = format!("the canary {} ({}) must recover or leave the pool", node.name, node.activity());
            Evidence::unknown(CauseCode::NodeUnavailable, message)
        }
    }
}
