//! Looks after the standing config: drift, a kubelet that is down, a kubelet that was upgraded.

use std::time::Duration;

use tokio::time::Instant;

use super::attempt::Attempt;
use super::board::Want;
use super::outage::{Condition, Outage};
use super::reconcile::Reconciler;
use super::setback::{Fight, Setback};
use crate::apply::change::{self, Halt};
use crate::apply::site::Site;
use crate::apply::survey::{self, Survey};
use crate::apply::{planning, report};
use crate::contract::digest::Digest;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::contract::report::Report;
use crate::contract::text::some_of;
use crate::host::service::Life;
use crate::kubelet::inputs::Inputs;
use crate::kubelet::{diff, document};
use crate::machine_config::desired::Desired;
use crate::plan;
use crate::settings::DriftPolicy;
use crate::state::history::History;
use crate::state::model::{Origin, State};
use crate::state::store::Store;

/// Neither healthz nor a supervisor's child signals its return.
const POLL_WHILE_DOWN: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Upkeep {
    pub overridden: Vec<String>,
    outage: Outage,
    /// With the config and the count of retries that it is about.
    fight: Option<((Digest, u64), Fight)>,
    /// The foreign files that were last counted and kept, and their revision.
    last_drift: Option<(Inputs, Option<u64>)>,
    setback: Option<Setback>,
    original_kept: bool,
}

impl Upkeep {
    /// A missing file is drift if we have a copy to put back.
    pub fn require_config_file(&self, site: &Site, state: &State, survey: &Survey) -> Result<(), Reason> {
        let ours = state.managed
            && (state.standing.merged.is_some() || state.standing.desired().is_some_and(|it| it.complete.is_some()));
        match &site.layout.config_file {
            Some(path) if survey.disk.inputs.main().is_none() && !ours => Err(survey::missing_config_file(path)),
            _ => Ok(()),
        }
    }

    pub fn keep_original(&mut self, store: &Store, survey: &Survey) {
        if !std::mem::replace(&mut self.original_kept, true)
            && History::in_state_folder(store.folder()).numbers().is_ok_and(|numbers| numbers.is_empty())
        {
            change::keep_what_is_there(store, &survey.disk.inputs);
        }
    }
}

impl Reconciler<'_> {
    pub async fn keep_up(&mut self, site: &Site, survey: &Survey, want: &Want) -> Result<Report, Halt> {
        let standing = self.store.state.standing.clone();
        let Some(desired) = standing.desired() else {
            let reason = self.kubelet_trouble(site, survey).await;
            return Ok(self.report(reason));
        };
        let merged = standing.merged.as_ref();
        let target = plan::target(desired, &survey.disk.inputs, merged).ok().map(|target| target.inputs);
        let on_disk = target.as_ref() == Some(&survey.disk.inputs);
        if on_disk && (survey.status.process().is_none() || survey.runs(desired, merged)) {
            self.upkeep.last_drift = None;
            self.upkeep.fight.iter_mut().for_each(|(_, fight)| fight.held());
            return Ok(self.all_in_place(site, survey, desired).await);
        }
        if let Some(reason) = self.store.state.failure_of(&desired.hash()) {
            return Ok(self.report(Some(reason.clone())));
        }
        self.repair(site, survey, desired, target.as_ref(), want).await
    }

    /// The report for a config that is on disk and, if the kubelet runs, in effect.
    pub async fn all_in_place(&mut self, site: &Site, survey: &Survey, desired: &Desired) -> Report {
        self.upkeep.overridden = report::overridden(site, &self.store.state, survey);
        let upgraded = self.check_new_binary(site, survey, desired).await;
        let down = self.kubelet_trouble(site, survey).await;
        self.report(upgraded.or(down).or(self.store.state.note.clone()))
    }

    /// The report while nothing is enforced. It names the standing config only as long as the kubelet runs on it.
    pub fn hands_off(&mut self, site: &Site, survey: &Survey, reason: Reason) -> Report {
        let state = &self.store.state;
        let pressing = |note: &Reason| {
            matches!(note.code, Code::StateReset | Code::PodsLost) || note.code.state() == NodeState::Degraded
        };
        let note = state.note.clone().filter(|note| pressing(note) && reason.code.state() == NodeState::Done);
        let reason = Some(note.unwrap_or(reason));
        if !state.standing.desired().is_some_and(|it| survey.runs(it, state.standing.merged.as_ref())) {
            return report::disown(self.report(reason));
        }
        self.upkeep.overridden = report::overridden(site, &self.store.state, survey);
        self.report(reason)
    }

    pub async fn kubelet_trouble(&mut self, site: &Site, survey: &Survey) -> Option<Reason> {
        let condition = self.upkeep.outage.see(&survey.status, survey.healthy, Instant::now());
        if condition == Condition::Up {
            return None;
        }
        self.again_in(POLL_WHILE_DOWN);
        let (stopped, words) = (survey.status.life == Life::Stopped, &mut self.upkeep.outage.words);
        if let Some((_, reason)) = words.as_ref().filter(|(was_stopped, _)| *was_stopped == stopped) {
            return Some(reason.clone());
        }
        if condition == Condition::BrieflyDown || survey.healthy {
            return Some(Reason::new(Code::WaitingForKubelet, format!("{} is not up for good yet", site.layout.unit)));
        }
        let reason = survey.kubelet_down(site).await;
        if !matches!(survey.status.life, Life::Changing { .. }) {
            *words = Some((stopped, reason.clone()));
        }
        Some(reason)
    }

    /// After an upgrade of the kubelet, says whether the standing config would still start.
    async fn check_new_binary(&mut self, site: &Site, survey: &Survey, desired: &Desired) -> Option<Reason> {
        let binary = site
            .layout
            .binary_stamp()
            .filter(|stamp| self.store.state.applied().is_some_and(|it| it.binary.as_ref() != Some(stamp)))?;
        let circumstances = self.circumstances(site, survey, desired);
        let earlier = self.upkeep.setback.take();
        if let Some(reason) = self.held_back(earlier.as_ref(), &circumstances) {
            self.upkeep.setback = earlier;
            return Some(reason);
        }
        // As for its next start: the planner refuses nothing to a kubelet that it can leave running.
        let restarting = Survey { loaded: None, ..survey.clone() };
        let Some(refusal) = planning::plan(site, &self.store.state, &restarting, desired, true).await.refusal else {
            self.store.state.standing.applied.as_mut()?.binary = Some(binary);
            return None;
        };
        let message =
            format!("the kubelet's binary has changed, and cannot start on the standing config: {}", refusal.message);
        let reason = Reason::new(Code::KubeletChanged, message);
        self.upkeep.setback = Some(Setback::after(earlier, circumstances, reason.clone(), true));
        Some(reason)
    }

    async fn repair(
        &mut self,
        site: &Site,
        survey: &Survey,
        desired: &Desired,
        target: Option<&Inputs>,
        want: &Want,
    ) -> Result<Report, Halt> {
        let what = self.take_note_of_drift(survey, target);
        let unrepaired = |this: &Self, why: &str| Report {
            state: NodeState::Degraded,
            ..this.report(Some(Reason::new(Code::Drift, format!("{what}. {why}"))))
        };
        if site.settings.drift == DriftPolicy::Report {
            return Ok(unrepaired(
                self,
                "It is not repaired, because drift = \"report\"; undo the edit, or change that setting",
            ));
        }
        if survey.status.life == Life::Stopped {
            return Ok(unrepaired(
                self,
                "It is repaired once the kubelet is started; to keep it, run `kubelet-agent pause`",
            ));
        }
        let about = (desired.hash(), self.store.state.retries);
        let mut fight =
            self.upkeep.fight.take().filter(|(it, _)| *it == about).map(|(_, fight)| fight).unwrap_or_default();
        if !fight.allows_repair(Instant::now()) {
            self.upkeep.fight = Some((about, fight));
            let why = "Something keeps writing it back, so the agent has stopped repairing. Stop that writer, then run `kubelet-agent resume`";
            return Ok(unrepaired(self, why));
        }
        // An overlay needs a file to go into. Where that is gone or is junk, the last good one has the overlay in it.
        let last_good = self.store.state.baseline.as_ref().and_then(|baseline| baseline.inputs.main().cloned());
        let whole = last_good.filter(|_| target.is_none()).map(|main| {
            // Merging it in a second time would record its own values as those to restore.
            let overlays = site.layout.config_dir.as_ref().map(|_| desired.overlays.clone()).unwrap_or_default();
            Desired { complete: Some(main), overlays, ..desired.clone() }
        });
        let attempt = Attempt { desired: whole.as_ref().unwrap_or(desired), origin: Origin::Repair, want };
        let mut setback = self.upkeep.setback.take();
        let outcome = self.attempt(site, survey, attempt, &mut setback).await;
        self.upkeep.setback = setback;
        if matches!(outcome, Ok(None)) {
            fight.repaired(Instant::now());
        }
        self.upkeep.fight = Some((about, fight));
        if let Some(reason) = outcome? {
            return Ok(unrepaired(self, &format!("The repair did not work: {reason}")));
        }
        let message = format!(
            "{what}. The agent has put its config back; to change the file by hand, run `kubelet-agent pause` first"
        );
        self.store.state.add_note(Reason::new(Code::Drift, message));
        self.upkeep.last_drift = None;
        // `Done` only after another look: the other writer may have been quicker than the kubelet.
        Err(Halt::LookAgain)
    }

    /// Counts it and keeps the foreign copy, once, and returns what differs.
    pub fn take_note_of_drift(&mut self, survey: &Survey, target: Option<&Inputs>) -> String {
        let disk = &survey.disk.inputs;
        if self.upkeep.last_drift.as_ref().is_none_or(|(last, _)| last != disk) {
            self.board.metrics.drift.inc();
            let revision = (target != Some(disk)).then(|| change::keep_what_is_there(&self.store, disk)).flatten();
            self.upkeep.last_drift = Some((disk.clone(), revision));
        }
        let revision = self.upkeep.last_drift.as_ref().and_then(|(_, revision)| *revision);
        let kept = revision.map(|number| format!(" (kept as revision {number})")).unwrap_or_default();
        format!("{}{kept}", describe_drift(disk, target))
    }
}

fn describe_drift(disk: &Inputs, target: Option<&Inputs>) -> String {
    let differs =
        |path: &std::path::PathBuf| target.is_none_or(|target| target.files.get(path) != disk.files.get(path));
    let Some(path) = disk.config_file.clone().into_iter().chain(disk.our_drop_in()).find(differs) else {
        return "the kubelet may have started on other files than those on disk".to_owned();
    };
    let how = match (disk.files.get(&path), target.and_then(|target| diff::between(target, disk).ok())) {
        (None, _) => "was deleted".to_owned(),
        (Some(content), _) if document::parse(content.bytes()).is_err() => {
            "was replaced by something that does not parse".to_owned()
        }
        (Some(_), None) => "was replaced by something that is not a KubeletConfiguration".to_owned(),
        (Some(_), Some(changes)) if changes.is_empty() => "was changed, though not in meaning".to_owned(),
        (Some(_), Some(changes)) => {
            format!("was changed: {}", some_of(&changes.iter().map(ToString::to_string).collect::<Vec<_>>(), 6))
        }
    };
    format!("{} {how}", path.display())
}
