//! For some minutes after `Done`, a crash loop or a lost `Ready` still rolls a change back.

mod evidence;

use std::time::Duration;

use evidence::{Evidence, Signs};

use super::change::{self, Observer};
use super::service::host_trouble;
use super::site::Site;
use super::survey::{Survey, stale_checkpoint};
use crate::cluster::link::briefly;
use crate::cluster::own_node::Health;
use crate::cluster::own_pods;
use crate::contract::reason::{Code, Reason};
use crate::contract::text::some_of;
use crate::host::{clock, kubelet_log, probes};
use crate::kubelet::effective::{Effective, same_meaning};
use crate::state::model::{Origin, Probation};
use crate::state::store::Store;

/// How often to look. A crash is signalled at once; the runtime and the kubelet's port have to be asked.
pub const TICK: Duration = Duration::from_secs(5);
/// Pods that a restarted kubelet rejects show as `Failed` after about 8 s.
const PODS_SETTLE: Duration = Duration::from_secs(15);

/// What has been seen of the probation that is running.
#[derive(Default)]
pub struct Officer {
    case: Option<(String, Duration)>,
    evidence: Evidence,
    pods_counted: bool,
    /// Each look at the port is a line in the kubelet's log, so they end once it has been open.
    port_opened: bool,
}

impl Officer {
    /// Takes one look, and rolls back if that is due. `node` is `None` while the API cannot be reached.
    pub async fn look(
        &mut self,
        site: &Site,
        store: &mut Store,
        survey: &Survey,
        node: Option<Health>,
        observer: &dyn Observer,
    ) -> Option<Reason> {
        let (now, this_boot) = (clock::uptime(), clock::boot_id());
        let probation = store.state.probation.as_mut()?;
        if probation.boot != this_boot {
            (probation.boot, probation.began, probation.rebooted) = (this_boot, now, true);
        }
        let Probation { change, boot, began, rebooted } = probation.clone();
        if self.case != Some((boot.clone(), began)) {
            *self = Self { case: Some((boot.clone(), began)), ..Self::default() };
        }
        let served = now.saturating_sub(began);
        let disk = &survey.disk.inputs;
        let mut ours = disk.clone();
        change.files.iter().for_each(|file| ours.set(&file.path, file.new.clone()));
        let old = change.undone(disk);
        let port = Effective::of(disk).ok().as_ref().and_then(probes::server_address);
        let port = port.filter(|_| change.before.served_tls && !self.port_opened);
        if let Some(address) = port {
            self.port_opened = probes::serves_tls(address).await;
        }
        let port_closed = port.is_some() && !self.port_opened;
        // A kubelet that fails on someone else's edit says nothing about our config.
        let host_is_well = same_meaning(&ours, disk) && host_trouble(site, Some(&old)).await.is_none();
        let reached = node.is_some();
        let signs = Signs { status: survey.status.clone(), host_is_well, node, port_closed, now };

        let Some(failure) = self.evidence.weigh(signs, &change.before, site.settings.probation.grace) else {
            let over = served >= site.settings.probation.duration && !self.evidence.is_open();
            if !self.pods_counted && !rebooted && (served >= PODS_SETTLE || over) {
                self.pods_counted = count_lost_pods(site, store, &change.before.pods).await;
            }
            if over {
                store.state.probation = None;
                store.state.note.take_if(|note| note.code == Code::ProvenWithoutApi && reached);
            }
            return None;
        };
        if let Some(invocation) = failure.invocation.as_ref().filter(|_| rebooted)
            && kubelet_log::last_error(&site.layout, invocation)
                .await
                .is_some_and(|words| stale_checkpoint(&words).is_some())
        {
            store.state.probation = None;
            return None;
        }
        if change.origin == Origin::Gate {
            let message = format!(
                "{}. The file is OpenShift's again, so the agent did not roll back: revert the KubeletConfig",
                failure.what
            );
            (store.state.probation, store.state.note) = (None, Some(Reason::new(Code::ProbationFailed, message)));
            return None;
        }
        store.state.probation = None;
        let manual = change.origin == Origin::Manual;
        let reason = change::undo(site, store, change, failure, observer).await;
        if manual {
            // Its command has long returned, and no desired config will bring the failure up.
            store.state.note = Some(reason.clone());
            store.save_or_log();
        }
        Some(reason)
    }
}

/// Whether the API could be asked.
async fn count_lost_pods(site: &Site, store: &mut Store, before: &[String]) -> bool {
    let Some(link) = site.link.as_ref().filter(|_| !before.is_empty()) else { return true };
    let Ok(pods) = briefly(own_pods::list(link)).await else { return false };
    let lost = pods.iter().filter(|pod| pod.status.phase == "Failed" && !pod.status.reason.is_empty());
    let lost = lost.filter(|pod| before.contains(&pod.metadata.uid));
    let lost: Vec<String> = lost.map(|pod| format!("{} ({})", pod.full_name(), pod.status.reason)).collect();
    if !lost.is_empty() {
        let message = format!(
            "the restarted kubelet ended {}. A rollback cannot revive a pod; recreate those that have no controller",
            some_of(&lost, 8)
        );
        store.state.note = Some(Reason::new(Code::PodsLost, message));
    }
    true
}
