//! For some minutes after `Done`, a crash loop or a lost `Ready` still counts against a change.

mod evidence;

use std::time::Duration;

use evidence::{Evidence, Signs};

use super::host::Host;
use super::look::Scene;
use super::service::host_trouble;
use super::survey::stale_checkpoint;
use super::way_back::{self, WayBack};
use super::{limits, rancher};
use crate::cluster::link::with_short_deadline;
use crate::cluster::own_node::Health;
use crate::cluster::own_pods;
use crate::contract::reason::{Code, Reason};
use crate::contract::text::some_of;
use crate::host::{clock, kubelet_log, probes};
use crate::kubelet::effective::{Effective, same_meaning};
use crate::kubelet::inputs::Inputs;
use crate::lifecycle::ProbationFinding;
use crate::state::model::{Change, Failure, Fault, Origin, State};

/// Pods that a restarted kubelet rejects show as `Failed` after about 8 s.
const PODS_SETTLE: Duration = Duration::from_secs(15);

/// What has been seen of the probation that is running.
#[derive(Default)]
pub(crate) struct ProbationWatch {
    /// The boot and the time at which it began.
    about: Option<(String, Duration)>,
    evidence: Evidence,
    pods_counted: bool,
    /// Each look at the port is a line in the kubelet's log, so they end once it has been open.
    port_opened: bool,
}

impl ProbationWatch {
    /// `node` is `None` while the API cannot be reached.
    pub(crate) async fn look(&mut self, scene: &Scene, state: &State, node: Option<Health>) -> ProbationFinding {
        let Some(probation) = &state.probation else { return ProbationFinding::Nothing };
        if probation.boot != clock::boot_id() {
            return ProbationFinding::Rebooted;
        }
        let about = Some((probation.boot.clone(), probation.began));
        if self.about != about {
            *self = Self { about, ..Self::default() };
            self.evidence.crashes = probation.crashes.clone();
        }
        let (host, before) = (&scene.host, &probation.change.before);
        let api_in_reach = node.is_some();
        let signs = self.signs(scene, state, &probation.change, node).await;
        let served = signs.now.saturating_sub(probation.began);
        if let Some(failure) = self.evidence.weigh(signs, before, host.settings.probation.grace) {
            if probation.rebooted && is_about_a_checkpoint(host, &failure).await {
                return ProbationFinding::Excused;
            }
            return weigh_rollback(scene, state, &probation.change, failure).await;
        }
        if self.evidence.crashes != probation.crashes {
            return ProbationFinding::Crashes(self.evidence.crashes.clone());
        }
        let duration = host.settings.probation.duration;
        let over = served >= duration && !self.evidence.is_open(duration);
        if !self.pods_counted
            && !probation.rebooted
            && (served >= PODS_SETTLE || over)
            && let Some(lost) = lost_pods(host, &before.pods).await
        {
            self.pods_counted = true;
            if !lost.is_empty() {
                let message = format!(
                    "the restarted kubelet ended {}. A rollback cannot revive a pod; recreate those that have no \
                     controller",
                    some_of(&lost, 8)
                );
                return ProbationFinding::PodsLost(Reason::new(Code::PodsLost, message));
            }
        }
        if over { ProbationFinding::Passed { api_in_reach } } else { ProbationFinding::Nothing }
    }

    async fn signs(
        &mut self,
        Scene { host, survey }: &Scene,
        state: &State,
        change: &Change,
        node: Option<Health>,
    ) -> Signs {
        let disk = &survey.disk.inputs;
        let mut port_closed = false;
        if change.before.served_tls
            && !self.port_opened
            && let Some(address) = Effective::of(disk).ok().as_ref().and_then(probes::server_address)
        {
            self.port_opened = probes::serves_tls(address).await;
            port_closed = !self.port_opened;
        }
        // A kubelet that fails on someone else's edit says nothing about our config.
        let proven = state.baseline.as_ref().map_or_else(|| disk.clone(), |it| it.inputs.with_own_files_of(disk));
        let on_our_files = same_meaning(&Inputs { args: disk.args.clone(), ..change.done(&proven) }, disk);
        let trouble = host_trouble(host, Some(&change.undone(disk))).await.map(|it| limits::blame(change, it).fault);
        let host_is_well = on_our_files && !matches!(trouble, Some(Fault::Host(_)));
        Signs { status: survey.status.clone(), host_is_well, node, port_closed, now: clock::uptime() }
    }
}

/// Under a dead kubelet a rollback goes at once. Under a live one it is planned like any change.
async fn weigh_rollback(scene: &Scene, state: &State, change: &Change, failure: Failure) -> ProbationFinding {
    if failure.fault == Fault::Config || change.origin == Origin::Gate {
        return ProbationFinding::Failed(failure);
    }
    // The doubt stays open until the unit could come back from a restart, and the API says which pods there are.
    if rancher::obstacle(&scene.host, &scene.survey).await.is_some() {
        return ProbationFinding::Nothing;
    }
    match way_back::plan(&scene.host, state, &scene.survey, change).await {
        WayBack::Clear => ProbationFinding::Failed(failure),
        WayBack::Unknown => ProbationFinding::Nothing,
        WayBack::Costly(cost) => ProbationFinding::TooCostly { failure, cost },
    }
}

async fn is_about_a_checkpoint(host: &Host, failure: &Failure) -> bool {
    let Some(invocation) = &failure.invocation else { return false };
    kubelet_log::last_error(&host.layout, invocation).await.is_some_and(|words| stale_checkpoint(&words).is_some())
}

/// `None` if the API could not be asked.
async fn lost_pods(host: &Host, before: &[String]) -> Option<Vec<String>> {
    let Some(link) = host.link.as_ref().filter(|_| !before.is_empty()) else { return Some(Vec::new()) };
    let pods = with_short_deadline(own_pods::list(link)).await.ok()?;
    let lost = pods.iter().filter(|pod| pod.status.phase == "Failed" && !pod.status.reason.is_empty());
    let lost = lost.filter(|pod| before.contains(&pod.metadata.uid));
    Some(lost.map(|pod| format!("{} ({})", pod.full_name(), pod.status.reason)).collect())
}
