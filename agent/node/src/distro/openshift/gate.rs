//! What the MCD starts in place of a reboot, once it has written the kubelet's files. It does so once for each
//! file that has changed, so a second run finds nothing to do.

use std::path::Path;
use std::time::Duration;

use agent_api::condition::{Blame, Condition};
use agent_api::reason::{Code, Reason};
use agent_config::kubelet::openshift_files::WRITTEN_BY_MCD;
use agent_config::machine_config::desired::Desired;
use agent_config::openshift::policy::GatedFile;
use agent_config::plan::Disruption;
use tokio::time::{Instant, sleep};

use super::mcd::is_gate_failure;
use super::progress::gated_files;
use super::unit_files;
use crate::apply::Relayed;
use crate::apply::{Answer, Listener, LocalNode, Planner, Request, commands, confirmed_by_configz, refresh_for_change};
use crate::host::files;
use crate::host::prestart_hook;
use crate::lifecycle::KubeletObservation;
use crate::lifecycle::{Outcome, Recovery};
use crate::state::lock::Lock;
use crate::state::model::{fingerprint, remember};

const ASSESS_AGAIN_AFTER: Duration = Duration::from_secs(5);

pub struct GateEnding {
    pub outcome: Outcome,
    /// Why the unverified file may still be there after a failure.
    pub not_restored: Option<String>,
}

/// The OpenShift hook, which the `gate` command runs.
pub struct Gate {
    local: LocalNode,
}

impl Gate {
    pub fn new(local: LocalNode) -> Self {
        Self { local }
    }

    /// Verifies the file, or puts the last good one back. No way out of here leaves an unverified file unmentioned.
    pub async fn run(mut self, listener: &dyn Listener) -> GateEnding {
        let read_gated = || GatedFile::ALL.map(|file| files::read(Path::new(file.path())).ok().flatten());
        let given = read_gated();
        let lock = match self.local.lock(listener).await {
            Ok(lock) => lock,
            Err(reason) => {
                let restored = match self.local.store.load_read_only() {
                    Ok(()) => self.put_back(None).await,
                    Err(reason) => Err(reason.message),
                };
                return GateEnding { outcome: blocked(reason), not_restored: restored.err() };
            }
        };
        let recovery = self.local.recover(&lock, listener).await;
        let written = self.written_files();
        let outcome = match recovery {
            Recovery::RollbackPending(why) => Outcome::RollbackPending(why),
            // To pass the old files now would tell the MCD that its new ones are in effect.
            _ if read_gated() != given => blocked(Reason::new(
                Code::Drift,
                "the rollback of an interrupted change has replaced the files that `gate` was to verify. The MCD tries again",
            )),
            _ => self.verify_written(&lock, listener).await,
        };
        let Some(why) = outcome.failure() else { return GateEnding { outcome, not_restored: None } };
        let not_restored = self.put_back(written.as_ref()).await.err();
        let refused = &mut self.local.store.state.refused;
        match (&outcome, &written) {
            (Outcome::Refused(_), Some(written)) => remember(refused, written),
            // It was there only for the drain.
            (_, Some(written)) => refused.retain(|config| *config != fingerprint(written)),
            (_, None) => {}
        }
        self.local.store.state.notes.retain(|note| !is_gate_failure(note));
        // The daemon finds refusals, failed content, drift, its settings and its kubelet by itself.
        let known = written.is_some_and(|written| self.local.state().failure_of(&written).is_some());
        if !known
            && !matches!(outcome, Outcome::Refused(_))
            && !matches!(why.code, Code::Drift | Code::InvalidSettings | Code::UnsupportedHost)
        {
            self.local.store.state.notes.add(why.reason());
        }
        self.local.store.save_or_log();
        GateEnding { outcome, not_restored }
    }

    async fn verify_written(&mut self, lock: &Lock, listener: &dyn Listener) -> Outcome {
        let mut kubelet = match self.observe(lock).await {
            Ok(kubelet) => kubelet,
            Err(reason) => return blocked(reason),
        };
        let desired = gated_files(&kubelet.disk);
        if desired.complete.is_none() {
            return blocked(Reason::new(
                Code::UnsupportedHost,
                "the kubelet has no --config file for `gate` to verify",
            ));
        }
        // The MCD retries for ever, so content that has failed must fail again at once.
        if let Some(failed) = self.local.state().failure_of(&desired) {
            return Outcome::RolledBack(Condition::new(failed.reason.clone(), Blame::Config));
        }
        let mut with_derived = desired.clone();
        if desired.sizing_request().is_some() {
            match unit_files::derive_reservations(&self.local.connections.systemd).await {
                Ok(derived) => with_derived.openshift.files.extend(derived),
                Err(reason) => return blocked(reason),
            }
        }
        self.distrust_a_stale_copy(&kubelet).await;
        let mut said = None;
        let give_up = Instant::now() + self.local.host(&kubelet.layout).settings.drain.timeout;
        let prepared = loop {
            let request = Request::Gate { written: desired.clone(), with_derived: with_derived.clone() };
            let prepared = Planner::new(&self.local, &kubelet).prepare(request).await;
            // The MCD takes a failure for a degraded node, so what may pass is waited for, as its own drain would.
            let may_pass = matches!(prepared.answer, Answer::Blocked(_))
                && prestart_hook::exists(&kubelet.layout.unit)
                && Instant::now() < give_up
                && !listener.cancelled();
            let wait = if may_pass { prepared.plan.waits.clone() } else { None };
            let drains = prepared.plan.disruption == Disruption::Drain && matches!(prepared.answer, Answer::GoAhead(_));
            // The file can then stay meanwhile, as its owner expects: no start of the kubelet will load it.
            if (drains || wait.is_some())
                && let Err(reason) = self.local.store.update(lock, |state| remember(&mut state.refused, &desired))
            {
                return blocked(reason);
            }
            let Some(reason) = wait else { break prepared };
            if said.replace(reason.clone()).is_none_or(|earlier| earlier != reason) {
                Relayed { to: listener, who: "the gate" }.progress(reason);
            }
            sleep(ASSESS_AGAIN_AFTER).await;
            // The plan must be of the host as it is now.
            kubelet = match refresh_for_change(&mut self.local, Some(lock)).await {
                Ok(now) if gated_files(&now.disk) == desired => now,
                Ok(_) => {
                    return blocked(Reason::new(Code::Drift, "the kubelet's files were replaced while `gate` waited"));
                }
                Err(reason) => return blocked(reason),
            };
        };
        listener.planned(&prepared.plan);
        commands::execute(&mut self.local, lock, &kubelet, &prepared, listener).await
    }

    /// With the flags that the kubelet would get from the MCD's files.
    async fn observe(&mut self, lock: &Lock) -> Result<KubeletObservation, Reason> {
        let host = self.local.find_host().await?;
        unit_files::load_log_level(&host.systemd, &host.layout.unit).await.map_err(|error| {
            Reason::new(Code::HostError, format!("cannot reload systemd: {error:#}. Check `systemctl status`"))
        })?;
        refresh_for_change(&mut self.local, Some(lock)).await
    }

    /// While no daemon ran, OpenShift may have rebooted the kubelet onto a config that we never saw.
    async fn distrust_a_stale_copy(&mut self, kubelet: &KubeletObservation) {
        if let Some(last_good) = &self.local.state().last_good
            && kubelet.is_healthy()
            && kubelet.loaded.is_none()
            && !confirmed_by_configz(&self.local.host(&kubelet.layout), &last_good.inputs).await
        {
            self.local.store.state.last_good = None;
        }
    }

    /// By the last good copy's paths, since discovery may be what has failed.
    fn written_files(&self) -> Option<Desired> {
        let mut on_disk = self.local.state().last_good.as_ref()?.inputs.clone();
        for path in on_disk.config_file.clone().into_iter().chain(WRITTEN_BY_MCD.map(Into::into)) {
            on_disk.set(&path, files::read(&path).ok()?);
        }
        Some(gated_files(&on_disk))
    }

    /// Restores the last good copy of the MCD's files. Content that never got as far as a restart is still on disk,
    /// where the next start would read it.
    async fn put_back(&self, failed: Option<&Desired>) -> Result<(), String> {
        let last_good = self.local.state().last_good.as_ref();
        let Some((last_good, main)) = last_good.and_then(|it| Some((it, it.inputs.config_file.as_deref()?))) else {
            return Err("there is no last good copy".to_owned());
        };
        for path in [main].into_iter().chain(WRITTEN_BY_MCD.map(Path::new)) {
            let Some(good) = last_good.inputs.files.get(path) else { continue };
            let found = files::read(path).ok().flatten();
            let tried =
                failed.and_then(|it| if path == main { it.complete.as_ref() } else { it.openshift.files.get(path) });
            // Anything else in OpenShift's file is what the MCD has put there since.
            let is_replaced_since = tried.is_some() && found.is_some() && found.as_ref() != tried;
            if found.as_ref() != Some(good) && !is_replaced_since {
                files::replace(path, good.bytes()).map_err(|error| error.to_string())?;
            }
        }
        // The MCD's own rollback does not reload systemd.
        let Some(layout) = &last_good.layout else { return Ok(()) };
        unit_files::load_log_level(&self.local.connections.systemd, &layout.unit)
            .await
            .map_err(|error| format!("{error:#}"))
    }
}

fn blocked(reason: Reason) -> Outcome {
    Outcome::Blocked(Condition::new(reason, Blame::Host))
}
