//! Clears the way for a change that needs a drain: evicts, and then assesses the node again as it has become.

use agent_api::annotations::RETRY;
use agent_api::condition::{Blame, Condition};
use agent_api::reason::{Code, Reason};
use agent_api::text::some_of;
use agent_client::drain::Evictions;
use agent_client::link::Link;
use agent_config::kubelet::inputs::Inputs;
use agent_config::plan::Pod;
use agent_config::plan::{Assessment, Decision, Disruption, DrainScope, assess};
use tokio::time::Instant;

use super::drain::{self, Drained};
use super::host::Host;
use super::listener::Listener;
use super::planning;
use super::prepare::{Prepared, obstacle};
use crate::distro;
use crate::host::snapshot::Snapshot;
use crate::host::{files, prestart_hook};
use crate::lifecycle::{KubeletObservation, Outcome, SupersededBy};
use crate::state::model::{Before, Change, Origin};
use crate::state::store::{self, Store};

/// Pods can land just before the cordon, and some are bound to the node without the scheduler.
const MOST_ROUNDS: usize = 3;
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

pub(super) struct Clearing<'a> {
    pub host: &'a Host,
    pub store: &'a mut Store,
    pub kubelet: &'a KubeletObservation,
    pub listener: &'a dyn Listener,
}

impl Clearing<'_> {
    /// The error is how the change ends instead.
    pub(super) async fn run(mut self, prepared: &Prepared, change: &mut Change) -> Result<(), Outcome> {
        let Some(link) = &self.host.link else {
            let reason = Reason::new(Code::DrainRefused, "this kubelet is in no cluster");
            return Err(Outcome::Refused(Condition::new(reason, Blame::Config)));
        };
        let expected = self.hold_back_openshifts_file(change).map_err(blocked_by)?;
        self.evict(link, prepared, change).await?;
        match Snapshot::take(&self.host.layout) {
            Err(reason) => return Err(Outcome::Blocked(Condition::new(reason, Blame::Host))),
            Ok(disk) if disk.inputs != expected => return Err(Outcome::Superseded(SupersededBy::EditedFiles)),
            Ok(_) => {}
        }
        if change.origin != Origin::Gate
            && let Some(why) = distro::detect_file_owner().refuse_write()
        {
            return Err(Outcome::Refused(why));
        }
        obstacle(self.host, self.kubelet, change).await.map_or(Ok(()), |why| Err(Outcome::Blocked(why)))
    }

    /// OpenShift has written the new file already, and a reboot during the drain must not start the kubelet on it.
    /// Returns what is on disk afterwards.
    fn hold_back_openshifts_file(&self, change: &Change) -> std::io::Result<Inputs> {
        let mut on_disk = self.kubelet.disk.clone();
        if change.origin == Origin::Gate && !prestart_hook::exists(&self.host.layout.unit) {
            for (file, old) in change.files.iter().filter_map(|file| Some((file, file.old.as_ref()?))) {
                files::replace(&file.path, old.bytes())?;
                on_disk.set(&file.path, file.old.clone());
            }
        }
        Ok(on_disk)
    }

    async fn evict(&mut self, link: &Link, prepared: &Prepared, change: &mut Change) -> Result<(), Outcome> {
        let timeout = self.host.settings.drain.timeout;
        let (give_up, mut scope, mut has_evicted) =
            (Instant::now() + timeout, prepared.plan.drain_scope.clone(), false);
        let mut rounds = 0;
        loop {
            let mut evictions = Evictions::new(scope, self.host.eviction_rules(), self.kubelet.is_healthy());
            let drained = drain::drain(link, &mut evictions, give_up, self.listener).await;
            has_evicted |= evictions.has_evicted();
            if let Some(applied) = &mut change.goal.applied {
                applied.evicted.extend(evictions.evicted_workloads().iter().cloned());
            }
            match drained {
                Drained::Done => {}
                Drained::Cancelled => return Err(Outcome::Superseded(SupersededBy::CancelledDrain)),
                Drained::Blocked(reason) => return Err(Outcome::Blocked(Condition::new(reason, Blame::Host))),
                Drained::TimedOut(obstacle) => {
                    let what = format!("after {timeout:?} the drain was still waiting for {obstacle}");
                    return Err(self.fail(change, &what, "Move those pods or relax their budget", has_evicted));
                }
            }
            let at_risk = self.assess_again(prepared, change).await?;
            if at_risk.is_empty() {
                return Ok(());
            }
            rounds += 1;
            let names: Vec<_> = at_risk.iter().map(Pod::full_name).collect();
            if rounds == MOST_ROUNDS || at_risk.iter().any(|pod| pod.placement.tolerates_no_schedule(CORDON_TAINT)) {
                let what = format!("the restart would end {}, which came despite the cordon", some_of(&names, 4));
                let remedy = format!("Keep such pods off this node, or take away their toleration of {CORDON_TAINT}");
                return Err(self.fail(change, &what, &remedy, has_evicted));
            }
            scope = DrainScope::Pods(names.into_iter().collect());
        }
    }

    /// A drain takes minutes, in which pods, pressure and the host can change. Returns the pods that must go now.
    async fn assess_again(&self, prepared: &Prepared, change: &mut Change) -> Result<Vec<Pod>, Outcome> {
        let (state, files) = (&self.store.state, &prepared.files);
        let gathered = planning::gather(self.host, state, self.kubelet, files, prepared.request.clone()).await;
        let Assessment { plan, decision } = assess(&gathered.node, files);
        let evicts_more = plan.disruption == Disruption::Drain && plan.drain_scope != DrainScope::WholeNode;
        match decision {
            Decision::Accept => {}
            // As with `kubectl drain`, a pod that has landed on the emptied node may stay.
            Decision::Wait(why) if why.code == Code::DrainBlocked && !evicts_more => {}
            Decision::Wait(why) | Decision::Unknown(why) => return Err(Outcome::Blocked(why)),
            Decision::Refuse(why) => return Err(Outcome::Refused(why)),
        }
        if self.host.layout.binary_stamp() != self.kubelet.binary {
            return Err(Outcome::Superseded(SupersededBy::ChangedState));
        }
        // What befell the node during the drain is not the config's doing.
        if gathered.before.node.is_some() {
            change.before = Before { replaced_pods: plan.replaced_pods, ..gathered.before };
        }
        // A kubelet that is down finishes no pod's deletion.
        let pods = if evicts_more && self.kubelet.is_healthy() { gathered.node.cluster.facts() } else { None };
        Ok(pods.iter().flat_map(|cluster| &cluster.pods).filter(|pod| plan.drain_scope.covers(pod)).cloned().collect())
    }

    /// Another try would evict the pods that have come back, most likely for nothing again. So it is left to a person.
    fn fail(&mut self, change: &Change, what: &str, remedy: &str, has_evicted: bool) -> Outcome {
        let needs_a_person = has_evicted && change.origin != Origin::Manual;
        let next = match needs_a_person {
            true => format!("then change {RETRY} on the Node, or run `kubelet-agent resume`"),
            false => "and the change can be tried again".to_owned(),
        };
        let message = format!("{what}. The kubelet's config is untouched. {remedy}, {next}");
        let reason = Reason::new(Code::DrainFailed, message);
        if needs_a_person && let Some(desired) = change.goal.desired() {
            self.store.state.remember_failure(desired, &reason);
            self.store.save_or_log();
        }
        // The next node's drain would evict as many pods for nothing. One that has disturbed no pod only waits.
        Outcome::Blocked(Condition::new(reason, if has_evicted { Blame::Config } else { Blame::Host }))
    }
}

pub(super) fn blocked_by(error: std::io::Error) -> Outcome {
    Outcome::Blocked(Condition::new(store::unusable(error), Blame::Host))
}
