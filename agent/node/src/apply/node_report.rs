//! Builds this node's KubeletReport from the daemon's last observation.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use agent_api::report::{Mode, Report};
use agent_config::kubelet::effective::Effective;
use agent_config::openshift::policy::{GATE_UNIT, GatedFile};
use agent_config::plan::HostFacts;
use agent_fleet::masking;
use agent_fleet::report::{Entry, FORMAT, Kubelet, KubeletState, MOST_RECENT, NodeReport, Process, RunningValues};
use tokio::time::Instant;

use super::audited_files::AuditedFiles;
use super::host::Host;
use super::running::{running_config, why_closed};
use super::{features, planning};
use crate::host::{clock, facts};
use crate::lifecycle::KubeletObservation;
use crate::lifecycle::NodeObservation;
use crate::state::history::History;
use crate::state::model::State;

/// A closed `/configz` is not asked again at each observation.
const CLOSED_FOR: Duration = Duration::from_secs(30);
/// The controller opens it once it has heard from the agent, and the kubelet remembers a refusal for 30 s.
const FIRST_TRIES: u32 = 4;

/// The daemon's last observation, with what else the KubeletReport needs. The report is built outside the daemon's
/// loop, so that no change waits for it.
pub struct ReportBuilder {
    pub observation: NodeObservation,
    /// What the Node's annotations say.
    pub agent: Report,
    /// `None` if the kubelet was not found.
    pub host: Option<Host>,
    pub files: AuditedFiles,
}

/// What a kubelet's process has said of itself, which holds for as long as it runs.
#[derive(Default)]
pub struct ConfigzCache(Option<CachedConfigz>);

#[derive(Clone)]
struct CachedConfigz {
    process: Option<String>,
    at: Instant,
    /// How often this process has been asked.
    tries: u32,
    running: RunningValues,
    not_started: BTreeMap<String, String>,
}

impl ReportBuilder {
    pub async fn build(&self, cache: &mut ConfigzCache) -> NodeReport {
        let (mut kubelet, mut gated) = (None, BTreeSet::new());
        if let (Some(host), Some(observed)) = (&self.host, self.observation.kubelet()) {
            kubelet = Some(self.describe_kubelet(host, observed, cache).await);
            if self.observation.mode == Mode::Observe
                && host.systemd.unit(GATE_UNIT).await.is_ok_and(|unit| unit.load_state == "loaded")
            {
                gated.extend(GatedFile::ALL);
            }
        }
        NodeReport {
            format: FORMAT,
            agent: self.agent.clone(),
            boot_id: clock::boot_id(),
            kubelet,
            policy: (&self.observation.settings).into(),
            gated,
            past: self.observation.state.past(),
            history: recent_history(),
        }
    }

    async fn describe_kubelet(&self, host: &Host, kubelet: &KubeletObservation, cache: &mut ConfigzCache) -> Kubelet {
        let CachedConfigz { running, mut not_started, .. } = cache.get_or_fetch(host, kubelet).await;
        not_started.extend(find_ignored(host, &self.observation.state, kubelet));
        let layout = &kubelet.layout;
        let process = Process {
            state: KubeletState::from(&kubelet.status.life),
            kubeconfig: layout.kubeconfig.clone(),
            running,
            not_started,
            files: self.files.with_access(),
            hides_flags: layout.launch.is_embedded(),
        };
        let input = planning::node_input(host, &self.observation.state, kubelet);
        let next_start = planning::read_next_start(host, kubelet).await;
        Kubelet::new(process, &input, HostFacts { next_start, ..facts::for_any_config(&layout.root_dir, &input.disk) })
    }
}

impl ConfigzCache {
    async fn get_or_fetch(&mut self, host: &Host, kubelet: &KubeletObservation) -> CachedConfigz {
        let process = kubelet.status.process().map(|process| process.id.clone());
        if let Some(cached) = &self.0
            && cached.process == process
            && (matches!(cached.running, RunningValues::Configz(_)) || cached.at.elapsed() < CLOSED_FOR)
        {
            return cached.clone();
        }
        let earlier_tries = self.0.as_ref().filter(|cached| cached.process == process).map_or(0, |it| it.tries);
        self.0.insert(CachedConfigz { tries: earlier_tries + 1, ..Self::fetch(host, kubelet, process).await }).clone()
    }

    /// When to build the report again, though nothing has changed.
    pub fn next_try_in(&self) -> Option<Duration> {
        let closed =
            self.0.as_ref().filter(|it| it.process.is_some() && matches!(it.running, RunningValues::Closed(_)))?;
        if closed.tries < FIRST_TRIES { Some(CLOSED_FOR) } else { None }
    }

    async fn fetch(host: &Host, kubelet: &KubeletObservation, process: Option<String>) -> CachedConfigz {
        let inputs = &kubelet.loaded.clone().unwrap_or_else(|| kubelet.at_next_start());
        let (config, _) = Effective::as_far_as_possible(inputs);
        let configz = running_config(host, &config).await.map_err(|error| why_closed(&error, config.version()));
        let masked = configz.and_then(|configz| {
            let fields = configz.as_object().map(masking::fields_of).unwrap_or_default();
            serde_json::value::to_raw_value(&fields).map_err(|error| error.to_string())
        });
        CachedConfigz {
            process,
            at: Instant::now(),
            tries: 1,
            running: masked.map_or_else(RunningValues::Closed, RunningValues::Configz),
            not_started: features::not_started_of_those_set(host, &config).await,
        }
    }
}

/// By field, why the kubelet ignores a value of the applied config that it has loaded.
pub fn find_ignored(host: &Host, state: &State, kubelet: &KubeletObservation) -> Vec<(String, String)> {
    let ignored = planning::overridden(host, state, kubelet).into_iter().filter(|it| it.is_loaded && it.ignored);
    ignored.map(|it| (it.field, format!("ignored by {}", it.by))).collect()
}

/// One that cannot be read is left out; `history` on the host says why.
fn recent_history() -> Vec<Entry> {
    let history = History::in_state_dir(crate::state::STATE_DIR.as_ref());
    let mut entries: Vec<_> = history.readable().into_iter().flatten().take(MOST_RECENT).map(Entry::from).collect();
    entries.reverse();
    entries
}
