//! From a prepared change to its outcome.

use agent_api::reason::{Code, Reason};
use agent_api::text::some_of;
use agent_config::field;
use agent_config::plan::{Disruption, Plan};

use super::clearing::{Clearing, blocked_by};
use super::host::Host;
use super::listener::Listener;
use super::local_node::LocalNode;
use super::prepare::{Answer, Prepared, old_config};
use super::service::HostKubelet;
use super::{limits, transaction};
use crate::host::installation::RECOVER_UNIT;
use crate::host::{clock, probes, usage};
use crate::lifecycle::{KubeletObservation, Outcome, SupersededBy};
use crate::os;
use crate::os::systemd::Job;
use crate::state::lock::Lock;
use crate::state::model::{Change, Failure, Fault, FileChange, Origin};
use crate::state::pause;
use crate::state::store::Store;

/// Makes one change to the kubelet's files: drains the node, and hands the change to the transaction.
pub struct Executor<'a> {
    host: Host,
    store: &'a mut Store,
    kubelet: &'a KubeletObservation,
    listener: &'a dyn Listener,
}

impl<'a> Executor<'a> {
    pub fn new(
        local: &'a mut LocalNode,
        _: &'a Lock,
        kubelet: &'a KubeletObservation,
        listener: &'a dyn Listener,
    ) -> Self {
        Self { host: local.host(&kubelet.layout), store: &mut local.store, kubelet, listener }
    }

    /// Any cordon stays, since the next change may need it too; the caller lifts it.
    pub async fn execute(mut self, prepared: &Prepared) -> Outcome {
        let change = match &prepared.answer {
            Answer::GoAhead(change) => Change::clone(change),
            Answer::Refused(why) | Answer::LeftToOwner(why) => return Outcome::Refused(why.clone()),
            Answer::Blocked(why) => return Outcome::Blocked(why.clone()),
        };
        // A pause may have come since the daemon's observation, because setting the switch takes no lock.
        let paused = pause::since().is_some();
        if self.store.state.transaction.is_some() || (paused && change.origin.is_daemon()) {
            return Outcome::Superseded(SupersededBy::ChangedState);
        }
        let pauses = prepared.pauses && !paused;
        if pauses && let Err(error) = pause::set() {
            return blocked_by(error);
        }
        let our_pause = pause::stamp();
        let outcome = self.carry_out(prepared, change).await;
        if pauses
            && !matches!(outcome, Outcome::Applied | Outcome::Unverified(_))
            && pause::stamp() == our_pause
            && let Err(error) = pause::clear()
        {
            self.listener.remark(&format!("The node stays paused ({error}); run `kubelet-agent resume`."));
        }
        outcome
    }

    async fn carry_out(&mut self, prepared: &Prepared, mut change: Change) -> Outcome {
        let (host, kubelet, listener, plan) = (&self.host, self.kubelet, self.listener, &prepared.plan);
        if plan.disruption == Disruption::Drain
            && let Err(early_end) =
                (Clearing { host, store: self.store, kubelet, listener }).run(prepared, &mut change).await
        {
            return early_end;
        }
        if change.touches_the_host() && change.origin != Origin::Gate {
            self.store.history().keep_disk(&kubelet.disk);
        }
        if change.restart {
            record_conditions_before(host, kubelet, &mut change).await;
            self.arm_recovery(change.origin).await;
            limits::record(&mut change, &mut self.store.state.original_limits, &kubelet.disk);
            listener.progress(Reason::new(Code::Applying, format!("restarting the kubelet for {}", summary(plan))));
        }
        transaction::begin(self.store, change, summary(plan), &HostKubelet { host, listener }).await
    }

    /// Undoes the change that is on probation.
    pub async fn roll_back(self, mut failure: Failure) -> Outcome {
        let Some(mut probation) = self.store.state.probation.take() else {
            return Outcome::Superseded(SupersededBy::ChangedState);
        };
        for file in &mut probation.change.files {
            file.found = self.kubelet.disk.files.get(&file.path).map(FileChange::hash);
        }
        let origin = probation.change.origin;
        if origin == Origin::Repair {
            failure.what =
                format!("something rewrote the kubelet's file (see `kubelet-agent history`), and {}", failure.what);
            failure.fault = Fault::Host(Code::RolledBack);
        }
        let kubelet = HostKubelet { host: &self.host, listener: self.listener };
        let outcome = transaction::roll_back(self.store, probation.change, failure, &kubelet).await;
        if origin != Origin::Daemon
            && let Some(why) = outcome.failure()
        {
            // No desired config will bring this failure up.
            self.store.state.notes.add(why.reason());
            self.store.save_or_log();
        }
        outcome
    }

    /// The recovery unit waits for our lock, so it takes over the moment we die. A daemon that systemd itself restarts
    /// has no need of it.
    async fn arm_recovery(&self, origin: Origin) {
        if origin.is_daemon() && os::current().is_supervised() {
            return;
        }
        if let Err(error) = self.host.systemd.enqueue(Job::Restart, RECOVER_UNIT).await {
            self.listener.remark(&format!("If this process is killed now, run `kubelet-agent recover`: {error:#}"));
        }
    }
}

async fn record_conditions_before(host: &Host, kubelet: &KubeletObservation, change: &mut Change) {
    change.before.at = Some(clock::now());
    let Some(old) = old_config(kubelet, change) else { return };
    change.before.shared_limit_hits = usage::shared_limit_hits(&old);
    // Who allows another address has accepted that the API server may not reach it.
    let is_moved = change.fields.iter().any(|field| field == field!("address"))
        && host.settings.allow.iter().any(|it| it == field!("address"));
    if let Some(address) = probes::dialled_address(&old, change.before.node.as_ref().and_then(|node| node.endpoint)) {
        change.before.served_tls = !is_moved && probes::serves_tls(address).await;
    }
}

fn summary(plan: &Plan) -> String {
    match plan.changes.as_slice() {
        [] if plan.disruption == Disruption::None => "no change in meaning".to_owned(),
        [] => "files or flags in which no value changes".to_owned(),
        changes => some_of(&changes.iter().map(ToString::to_string).collect::<Vec<_>>(), 4),
    }
}
