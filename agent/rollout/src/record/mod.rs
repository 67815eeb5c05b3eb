//! All that a new leader must know to continue a pool's rollout. It is stored in the status of the PoolRollout.
//!
//! A record with a key or a word that this release does not know cannot be read, and holds its pool.

mod change;
mod stages;
mod trial;

use std::collections::BTreeMap;
use std::time::Duration;

use agent_api::crd::pool::Source;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::change::ConfigChange;
pub use self::trial::{ProbeBaseline, ProbeResult, Trial, TrialPhase};
use crate::evidence::{Cause, CauseCode};
use crate::policy::{Rules, Step, StepNumber};

/// One pool's rollout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Record {
    /// The rendered config that is being rolled out; empty before the first.
    pub config: String,
    /// What `config` changes. `None` until the controller has compared it with the last good config.
    pub change: Option<ConfigChange>,
    pub stage: Stage,
    pub trials: Vec<Trial>,
    pub findings: Findings,
    /// What the rollout waited for at the last decision.
    pub waits: Vec<Cause>,
    /// `config` is an earlier good config, and some node has yet to return to it.
    pub rolling_back: bool,
    /// The config that was undone or reverted, while that keeps the pool on `config`.
    pub instead_of: Option<String>,
    /// The last config that was completed and not halted.
    pub last_good: Option<String>,
    /// Only nodes created after this can be joining. Set when the pool's first agent reports.
    pub founded: Option<Timestamp>,
    /// The pool's `nodeSelector` when it last selected a node. It tells a pool that has scaled to zero from a typo.
    pub working_selector: Option<String>,
    /// The pool had a RolloutPolicy when the controller could last tell. For readers that may not list policies.
    pub has_policy: bool,
    pub render: RenderRecord,
}

/// How far the rollout of one config has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Stage {
    /// Only canaries get the config.
    #[default]
    Canary,
    /// The other nodes follow, in the policy's steps if it has any.
    Rolling(StepProgress),
    /// Every node that could be updated has passed. A record of commit 775130f has no time.
    Finished { at: Option<Timestamp> },
}

/// How far a rollout has come in its policy's steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct StepProgress {
    /// How many steps are done, and so the index of the current one.
    pub index: usize,
    /// A trial has ended in the current step.
    pub is_probed: bool,
    /// When the current step began, if it is a pause with a duration.
    pub pausing_since: Option<Timestamp>,
}

/// What has been learnt of the current config, and what people have decided about it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Findings {
    /// How the last probe ended, unless it failed.
    pub probe: Option<ProbeResult>,
    /// Nodes that were passed over for a trial, because the probe did not work on them before the change.
    pub unprobeable: Vec<String>,
    /// How many canaries have left the pool before they had passed.
    pub lost_canaries: u32,
    /// How many trials have shown nothing, because a value was not in effect.
    pub ineffective_trials: u32,
    /// Since when a check of the policy has been failing after a change.
    pub check_failing_since: Option<Timestamp>,
    /// The waits that `rollout promote` has ended for all of this config's nodes.
    pub waived: Vec<CauseCode>,
    pub is_soak_waived: bool,
    pub retried_at: Option<Timestamp>,
}

/// What the controller last made of a pool's KubeletConfigs and MachineConfigs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RenderRecord {
    /// A hash of those objects.
    pub fingerprint: String,
    /// Why the pool cannot follow them.
    pub error: Option<String>,
    /// While the pool is pinned and its sources have been edited since: the undone fields that keep the pin.
    pub pinning_fields: Vec<String>,
    /// The objects that last rendered. The pool's own list goes with `kubectl replace`.
    pub sources: Vec<Source>,
    /// The last `rollout restart` that was rendered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarted_at: Option<Timestamp>,
    /// By kind, the UID of the CRD under which they were stored.
    pub crd_uids: BTreeMap<String, String>,
    /// The UID of the pool that last had a source. Another pool of this name withdraws no values until it has one.
    pub sourced_pool_uid: Option<String>,
}

/// A wait that `rollout promote` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promotable {
    Unknown(CauseCode),
    Soak,
    Pause(StepNumber),
}

pub fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

impl Record {
    /// What the sources rendered to when the pool last followed them.
    pub fn asked_for(&self) -> &str {
        self.instead_of.as_ref().unwrap_or(&self.config)
    }

    /// Whether an undo or a revert keeps the pool on `config`. A node that fails on it keeps its slot, and halts
    /// nothing.
    pub fn is_pinned(&self) -> bool {
        self.instead_of.is_some()
    }

    /// Its pool has no sources, so a config that is not the blank one comes from `rollout restart`.
    pub(crate) fn is_only_a_restart(&self) -> bool {
        self.render.sources.is_empty() && self.render.restarted_at.is_some()
    }

    pub fn is_past_its_canary(&self) -> bool {
        self.stage != Stage::Canary
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.stage, Stage::Finished { .. })
    }

    /// `None` unless the stage is `Rolling`.
    pub fn step_progress(&self) -> Option<StepProgress> {
        if let Stage::Rolling(progress) = self.stage { Some(progress) } else { None }
    }

    /// The whole pool has run `config`, now or earlier, so it needs no steps and no trials.
    pub fn is_proven(&self) -> bool {
        self.is_finished() || self.last_good.as_ref() == Some(&self.config)
    }

    /// `None` before the steps, and after them.
    pub fn current_step<'a>(&self, rules: &'a Rules) -> Option<&'a Step> {
        if self.is_proven() {
            return None;
        }
        rules.steps.get(self.step_progress()?.index)
    }

    pub fn step_number(&self, rules: &Rules) -> Option<StepNumber> {
        self.current_step(rules)?;
        Some(StepNumber { number: self.step_progress()?.index + 1, total: rules.steps.len() })
    }

    /// The trial whose node has yet to pass. There is one at a time.
    pub fn open_trial(&self) -> Option<&Trial> {
        self.trials.iter().find(|trial| trial.is_open())
    }

    pub fn soaking(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| matches!(trial.phase, TrialPhase::Soaking { .. }))
    }

    /// A trial is open, or a canary soaks.
    pub fn is_trying(&self) -> bool {
        self.open_trial().is_some() || self.soaking().next().is_some()
    }

    pub fn promotable(&self, rules: &Rules) -> Option<Promotable> {
        if let Some(wait) = self.waits.iter().find(|wait| wait.code.is_promotable()) {
            return Some(Promotable::Unknown(wait.code));
        }
        let has_a_canary = self.trials.iter().any(|trial| trial.is_canary && trial.is_under_way() && trial.has_run);
        match self.current_step(rules) {
            _ if has_a_canary && !self.findings.is_soak_waived => Some(Promotable::Soak),
            Some(Step::Pause(_) | Step::AwaitPromotion) => self.step_number(rules).map(Promotable::Pause),
            _ => None,
        }
    }

    /// The value of `spec.promoted` that ends this wait of this config, and no other.
    pub fn promotion(&self, wait: Promotable) -> String {
        match wait {
            Promotable::Unknown(code) => format!("{}/{code:?}", self.config),
            Promotable::Soak => format!("{}/soak", self.config),
            Promotable::Pause(step) => format!("{}/{}", self.config, step.number),
        }
    }

    /// Whether a render error stops the rollout. The broken edit may have been meant to stop this very config.
    pub fn is_held(&self) -> bool {
        self.render.error.is_some() && !self.is_proven()
    }
}
