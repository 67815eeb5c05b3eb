//! Does one step, and leaves in the memory what came of it.

use std::path::PathBuf;
use std::time::Duration;

use agent_api::condition::{Blame, Condition};
use agent_api::placement::Place;
use agent_api::reason::{Code, Reason};
use agent_api::text::some_of;
use agent_config::machine_config::desired::Desired;
use agent_config::plan::ClusterFacts;
use tokio::time::Instant;

use super::progress::Progress;
use super::source::Source;
use crate::apply::{self, Answer, Executor, LocalNode, Planner, Prepared, Request, commands};
use crate::distro;
use crate::host::{clock, prestart_hook};
use crate::lifecycle::{
    HookInstallation, KeptDrift, KubeletObservation, Memory, Outcome, OwnWarning, RETRY, Recovery, RetryKey,
    RetryState, Step, awaiting_order, record_node, update_probation,
};
use crate::os;
use crate::state::lock::Lock;
use crate::state::model::State;

/// The watch lags our own patch.
const WATCH_LAG: Duration = Duration::from_secs(2);

pub(super) struct Performer<'a> {
    pub local: &'a mut LocalNode,
    pub memory: &'a mut Memory,
    pub lock: &'a Lock,
    pub progress: &'a Progress<'a>,
}

impl Performer<'_> {
    pub(super) async fn perform(&mut self, step: Step) {
        let observation = self.progress.observation;
        match (step, observation.kubelet()) {
            (Step::ResumeJournal, _) => self.resume_journal().await,
            (Step::Record { managed, retry }, _) => self.record(|state| record_node(state, managed, retry)),
            (Step::UpdateProbation(update), _) => {
                self.record(|state| update_probation(state, update, clock::boot_id(), clock::uptime()))
            }
            (Step::RollBack(failure), Some(kubelet)) => {
                let outcome = Executor::new(self.local, self.lock, kubelet, self.progress).roll_back(failure).await;
                if let Some(why) = outcome.failure() {
                    log::warn!("probation failed: {why}");
                }
                self.memory.rolled_back(&outcome, Instant::now());
                commands::publish(self.local, outcome.failure(), self.progress).await;
            }
            (Step::KeepOriginal, Some(kubelet)) => {
                if self.local.store.history().numbers().is_ok_and(|numbers| numbers.is_empty()) {
                    self.local.store.history().keep_disk(&kubelet.disk);
                }
                self.memory.original_kept = true;
            }
            (Step::InstallPrestartHook, Some(kubelet)) => self.install_prestart_hook(&kubelet.layout.unit).await,
            (Step::Adopt(desired), Some(kubelet)) => {
                self.record(|state| {
                    distro::file_owner(observation.mode).adopt(state, &desired, kubelet.binary.clone())
                });
            }
            (Step::Apply(desired), Some(kubelet)) => self.apply(kubelet, desired).await,
            (Step::Forecast(desired), Some(kubelet)) => self.forecast(kubelet, desired).await,
            (Step::NoteDrift { foreign_files }, Some(kubelet)) => {
                self.progress.shared.metrics.drift.inc();
                let disk = kubelet.disk.clone();
                let revision = if foreign_files { self.local.store.history().keep_disk(&disk) } else { None };
                self.memory.drift = Some(KeptDrift { disk, revision });
            }
            (Step::Repair(what), Some(kubelet)) => self.repair(kubelet, &what).await,
            (Step::Review, Some(kubelet)) => {
                self.record(|state| state.current.update_base(&kubelet.disk));
                let node = self.progress.shared.contact.borrow().node().map(|node| ClusterFacts {
                    pod_cidrs: node.pod_cidrs.clone(),
                    place: Place { labels: node.place.labels.clone(), ..Place::default() },
                    ..ClusterFacts::default()
                });
                let host = self.local.host(&kubelet.layout);
                let findings =
                    apply::review(&host, &mut self.local.store.state, kubelet, node.unwrap_or_default()).await;
                let retry_key = RetryKey::new(observation, kubelet, observation.state.current.desired());
                self.memory.review_found(retry_key, findings, Instant::now());
            }
            // The loop takes the first four itself, and no other step is chosen without a kubelet.
            (Step::Retire | Step::Cordon | Step::LiftCordon | Step::Wait { .. }, _) | (_, None) => {}
        }
    }

    /// What cannot be saved holds in memory, and the next observation reports that.
    fn record(&mut self, change: impl FnOnce(&mut State)) {
        if let Err(reason) = self.local.store.update(self.lock, change) {
            log::debug!("{reason}");
        }
    }

    async fn install_prestart_hook(&mut self, unit: &str) {
        let hook = async {
            // A daemon that someone has started by hand may be anywhere, and root must not run that at each start.
            if os::current().is_supervised() {
                let retrying = self.memory.own_warnings.contains_key(&OwnWarning::PrestartHook);
                if prestart_hook::place(unit, &own_binary()?)? || retrying {
                    self.local.connections.systemd.reload().await?;
                }
            }
            anyhow::Ok(())
        };
        let retry_at = match hook.await {
            Ok(()) => {
                self.memory.own_warnings.remove(&OwnWarning::PrestartHook);
                None
            }
            Err(error) => {
                let message = format!("cannot install the pre-start hook in {unit}: {error:#}. The agent tries again");
                self.memory.own_warnings.insert(OwnWarning::PrestartHook, message);
                Some(Instant::now() + Duration::from_secs(60))
            }
        };
        self.memory.prestart_hook = Some(HookInstallation { unit: unit.to_owned(), retry_at });
    }

    async fn resume_journal(&mut self) {
        let began = Instant::now();
        let recovery = self.local.recover(self.lock, self.progress).await;
        match &recovery {
            Recovery::Finished => self.progress.shared.metrics.count_apply(None, began.elapsed()),
            Recovery::Undone(why) | Recovery::Unverified(why) => {
                self.progress.shared.metrics.count_apply(Some(why), began.elapsed());
                log::warn!("an interrupted change has failed: {why}");
            }
            Recovery::Nothing | Recovery::RollbackPending(_) => {}
        }
        self.memory.recovered(&recovery, Instant::now());
        commands::publish(self.local, recovery.failure(), self.progress).await;
    }

    async fn apply(&mut self, kubelet: &KubeletObservation, desired: Desired) {
        let retry_key = RetryKey::new(self.progress.observation, kubelet, Some(&desired));
        let request = match self.progress.source {
            Source::Node => Request::Follow(desired),
            Source::File(_) => Request::FollowFile(desired),
        };
        let outcome = self.attempt(kubelet, request, &retry_key, self.progress.memory.apply.as_ref()).await;
        self.memory.applied(retry_key, &outcome, Instant::now());
    }

    async fn repair(&mut self, kubelet: &KubeletObservation, what: &str) {
        let retry_key =
            RetryKey::new(self.progress.observation, kubelet, self.progress.observation.state.current.desired());
        let outcome = self.attempt(kubelet, Request::Repair, &retry_key, self.progress.memory.repair.as_ref()).await;
        if outcome == Outcome::Applied {
            let message = format!(
                "{what}. The agent has put its config back; to change the file by hand, run `kubelet-agent pause` first"
            );
            self.record(|state| state.notes.add(Reason::new(Code::Drift, message)));
        }
        self.memory.repaired(retry_key, &outcome, Instant::now());
    }

    async fn attempt(
        &mut self,
        kubelet: &KubeletObservation,
        request: Request,
        retry_key: &RetryKey,
        last_attempt: Option<&RetryState>,
    ) -> Outcome {
        let earlier = last_attempt.filter(|it| it.retry_key == *retry_key).map(|it| &it.why);
        let began = Instant::now();
        // It is planned even so, because the controller gives no order to a node that something blocks.
        let awaits_order = matches!(request, Request::Follow(_)) && self.progress.observation.awaits_order();
        let order = self.progress.observation.order.as_ref();
        let spares_pods = matches!(request, Request::Follow(_)) && order.is_some_and(|order| order.spares_pods);
        let prepared = Planner::new(self.local, kubelet).prepare(request).await;
        if spares_pods && let Some(why) = refuse_to_evict(&prepared) {
            return Outcome::Blocked(why);
        }
        if matches!(prepared.answer, Answer::GoAhead(_)) && (awaits_order || self.progress.has_lost_its_order()) {
            return Outcome::Blocked(awaiting_order());
        }
        let outcome = Executor::new(self.local, self.lock, kubelet, self.progress).execute(&prepared).await;
        if outcome == Outcome::Applied || outcome.failure().is_some_and(|why| Some(why) != earlier) {
            self.progress.shared.metrics.count_apply(outcome.failure(), began.elapsed());
        }
        if outcome == Outcome::Applied
            && retry_key.desired.as_ref() != self.progress.observation.state.current.desired()
        {
            for problem in &prepared.plan.problems {
                log::info!("note on the config: {problem}");
            }
        }
        outcome
    }

    async fn forecast(&mut self, kubelet: &KubeletObservation, desired: Desired) {
        let retry_key = RetryKey::new(self.progress.observation, kubelet, Some(&desired));
        // The MCD applies the other content too, so only the kubelet's files count.
        let Desired { complete, overlays, openshift, .. } = desired;
        let files = Desired { complete, overlays, openshift, ..Desired::default() };
        let outcome = match Planner::new(self.local, kubelet).prepare(Request::FollowFile(files)).await.answer {
            Answer::Refused(why) => Outcome::Refused(why),
            _ => Outcome::Blocked(Condition::new(Reason::new(Code::WaitingForOwner, ""), Blame::Nobody)),
        };
        self.memory.applied(retry_key, &outcome, Instant::now());
    }
}

fn refuse_to_evict(Prepared { plan, answer, .. }: &Prepared) -> Option<Condition> {
    if !matches!(answer, Answer::GoAhead(_)) || plan.pods_at_risk.is_empty() {
        return None;
    }
    let message = format!(
        "a change of this node's KubeletOverride would end {}. It waits until they are gone; to evict them, run \
         `kubelet-agent override remove NODE --disrupt-pods`, or `set` with that flag",
        some_of(&plan.pods_at_risk, 4)
    );
    Some(Condition::new(Reason::new(Code::DrainBlocked, message), Blame::Host))
}

pub(super) async fn cordon(local: &LocalNode, memory: &mut Memory) {
    let result = apply::set_cordon(&local.connections.link).await;
    note_cordon(memory, result.map_err(|error| format!("cannot cordon this node: {error}")));
}

/// Lifting the cordon needs neither the lock nor the state, so that no trouble with those leaves a node cordoned.
pub(super) async fn lift_cordon(local: &LocalNode, memory: &mut Memory) {
    let result = apply::lift_cordon(&local.connections.link).await;
    note_cordon(memory, result.map_err(|error| format!("cannot lift our cordon: {error}")));
}

fn note_cordon(memory: &mut Memory, result: Result<(), String>) {
    let pause = match result {
        Ok(()) => {
            memory.own_warnings.remove(&OwnWarning::Cordon);
            WATCH_LAG
        }
        Err(what) => {
            memory.own_warnings.insert(OwnWarning::Cordon, format!("{what}. The agent tries again"));
            RETRY
        }
    };
    memory.next_cordon_change = Some(Instant::now() + pause);
}

/// A cordon that someone else has lifted is no trouble any more.
pub(super) fn forget_cordon(memory: &mut Memory) {
    memory.own_warnings.remove(&OwnWarning::Cordon);
}

/// The daemon's binary, as its unit names it. /proc/self/exe reads "(deleted)" during an upgrade.
fn own_binary() -> anyhow::Result<PathBuf> {
    let named = std::env::args_os().next().map(PathBuf::from).filter(|path| path.is_absolute());
    Ok(named.map_or_else(std::env::current_exe, Ok)?)
}
