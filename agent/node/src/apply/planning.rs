//! Gathers the input of `assess` from this host and from the API server.

use agent_api::condition::{Blame, Condition};
use agent_api::reason::{Code, Reason};
use agent_client::link::{Link, with_short_deadline};
use agent_client::own_pods::{self, Pod, PodList};
use agent_client::{drain, own_node};
use agent_config::kubelet::effective::Effective;
use agent_config::machine_config::desired::Desired;
use agent_config::plan::{
    Assessment, ChangeRequest, Cluster, ClusterFacts, Decision, Disruption, HostFacts, KubeletUnit, NodeInput,
    Overridden, Running, StartFacts, assess,
};
use serde_json::Value;

use super::host::Host;
use super::running::running_config;
use crate::host::facts;
use crate::host::facts::next_start::NextStart;
use crate::host::service::Life;
use crate::lifecycle::KubeletObservation;
use crate::state::model::{Before, State};
use crate::{distro, os};

/// The input of `assess`, and what a change needs to know of the Node besides.
pub(super) struct Gathered {
    pub node: NodeInput,
    /// The Node's health and its pods. Empty if the API server did not say.
    pub before: Before,
    pub has_desired_config: bool,
    /// As the API server lists them.
    pods: Vec<Pod>,
}

/// What is known without reading the machine or asking the API server.
pub fn node_input(host: &Host, state: &State, kubelet: &KubeletObservation) -> NodeInput {
    let last_good = || state.last_good.as_ref().map(|last_good| last_good.inputs.clone());
    NodeInput {
        disk: kubelet.at_next_start(),
        running: kubelet.loaded.clone().map_or_else(|| Running::Unknown { last_good: last_good() }, Running::Loaded),
        merged: state.current.merged.clone(),
        sizing: state.current.sizing.clone(),
        accepted: state.current.target(&kubelet.disk).map(|target| target.inputs),
        unit: KubeletUnit {
            name: host.layout.unit.clone(),
            is_running: matches!(kubelet.status.life, Life::Running(_)),
            runs_control_plane: host.layout.restarts_control_plane,
        },
        host: None,
        policy: (&host.settings).into(),
        past: state.past(),
        mode: distro::detect_mode(),
        cluster: if host.link.is_some() { Cluster::NotAsked } else { Cluster::Standalone },
        configz: None,
        request: ChangeRequest::default(),
    }
}

/// The fields of the applied config that are not in effect, as far as the files, the flags and the CPUs tell.
pub(super) fn overridden(host: &Host, state: &State, kubelet: &KubeletObservation) -> Vec<Overridden> {
    let Some(desired) = state.current.desired() else { return Vec::new() };
    let mut node = NodeInput { host: Some(facts::cpus()), ..node_input(host, state, kubelet) };
    // Only what the kubelet has loaded overrides a field; a drop-in that it has yet to read does not.
    node.disk = kubelet.loaded.clone().unwrap_or(node.disk);
    node.find_overridden(desired)
}

/// Everything that decides whether this node takes `desired`. What is independent is asked side by side.
pub(super) async fn gather(
    host: &Host,
    state: &State,
    kubelet: &KubeletObservation,
    desired: &Desired,
    request: ChangeRequest,
) -> Gathered {
    let capacity = facts::capacity(&host.layout.root_dir);
    let node = NodeInput { host: Some(capacity), request, ..node_input(host, state, kubelet) };
    let machine_and_cluster = async {
        if desired.requests().is_empty() {
            return tokio::join!(read_machine(host, desired, &node), ask_api(host, node.clone()));
        }
        // The files depend on the Node's labels.
        let gathered = ask_api(host, node.clone()).await;
        (read_machine(host, desired, &gathered.node).await, gathered)
    };
    let ((machine, mut gathered), next_start, configz) =
        tokio::join!(machine_and_cluster, read_next_start(host, kubelet), read_configz(host, kubelet));
    gathered.node.host = machine.or(gathered.node.host).map(|machine| HostFacts { next_start, ..machine });
    gathered.node.configz = configz;
    gathered
}

/// What the kubelet's next start would meet, whatever its config.
pub(super) async fn read_next_start(host: &Host, kubelet: &KubeletObservation) -> StartFacts {
    let (layout, inputs) = (&kubelet.layout, kubelet.at_next_start());
    let (unit, logind) = tokio::join!(host.systemd.unit(&layout.unit), host.systemd.unit("systemd-logind.service"));
    let kubeconfig = layout.kubeconfig.as_deref().and_then(|path| os::current().read_kubeconfig(path));
    let (config, _) = Effective::as_far_as_possible(&inputs);
    let start = NextStart { layout, inputs: &inputs, config: &config, kubeconfig: kubeconfig.as_ref() };
    let node = layout.kubeconfig.as_ref().and(host.link.as_ref()).map(Link::node_name);
    StartFacts {
        // If systemd does not answer, the restart fails before it has begun.
        faults: start.find_faults(unit.ok().as_ref(), node).await,
        uses_credential_plugin: kubeconfig.is_some_and(|kubeconfig| kubeconfig.uses_credential_plugin),
        lacks_logind: logind.is_ok_and(|unit| unit.load_state != "loaded"),
    }
}

/// Only for a running kubelet of which it is unknown what it has loaded.
async fn read_configz(host: &Host, kubelet: &KubeletObservation) -> Option<Value> {
    if kubelet.loaded.is_some() || !kubelet.is_healthy() {
        return None;
    }
    with_short_deadline(running_config(host, &Effective::as_far_as_possible(&kubelet.disk).0)).await.ok()
}

/// The facts that bear on the files which `desired` comes to.
async fn read_machine(host: &Host, desired: &Desired, node: &NodeInput) -> Option<HostFacts> {
    let target = node.target(desired).ok()?;
    Some(facts::gather(host.layout.binary.as_deref(), &host.layout.root_dir, &target.inputs).await)
}

/// Adds what the API server says of the Node and its pods.
async fn ask_api(host: &Host, node: NodeInput) -> Gathered {
    let mut gathered = Gathered { node, before: Before::default(), has_desired_config: false, pods: Vec::new() };
    let Some(link) = &host.link else { return gathered };
    let read = async { tokio::try_join!(own_node::get(link), own_pods::list_with_version(link)) };
    match with_short_deadline(read).await {
        Ok((own, PodList { items: mut pods, metadata })) => {
            pods.retain(|pod| !pod.finished());
            gathered.node.cluster =
                Cluster::Known(ClusterFacts::new(&own, pods.iter().map(|pod| pod.for_plan()).collect()).into());
            gathered.has_desired_config = own.desired_config().is_some();
            gathered.before = Before {
                node: Some(own.health),
                pods: pods.iter().map(|pod| pod.metadata.uid.clone()).collect(),
                ready_pods: pods.iter().filter(|pod| pod.is_ready()).map(|pod| pod.metadata.uid.clone()).collect(),
                pods_version: Some(metadata.resource_version),
                ..Before::default()
            };
            gathered.pods = pods;
        }
        Err(error) => gathered.node.cluster = Cluster::Unreachable(error.to_string()),
    }
    gathered
}

impl Gathered {
    /// Assesses `desired`. If that calls for evictions, it makes a dry run of each, and assesses again with the
    /// answers.
    pub(super) async fn assess(&mut self, host: &Host, desired: &Desired) -> Assessment {
        let assessment = assess(&self.node, desired);
        let evicts = assessment.decision == Decision::Accept && assessment.plan.disruption == Disruption::Drain;
        let (true, Some(link), Cluster::Known(cluster)) = (evicts, &host.link, &mut self.node.cluster) else {
            return assessment;
        };
        let scope = &assessment.plan.drain_scope;
        let must_go = self.pods.iter().zip(&cluster.pods).filter(|(_, pod)| scope.covers(pod) && !pod.leaving);
        match drain::dry_run(link, &must_go.map(|(pod, _)| pod).collect::<Vec<_>>()).await {
            Ok(refusals) if refusals.is_empty() => return assessment,
            Ok(mut refusals) => {
                for pod in &mut cluster.pods {
                    pod.eviction_refusal = refusals.remove(&pod.full_name());
                }
            }
            Err(error) => {
                let message =
                    format!("cannot ask whether this node's pods may be evicted: {error}. Nothing was changed");
                let why = Condition::new(Reason::new(Code::ConfigUnreadable, message), Blame::Cluster);
                return Assessment { decision: Decision::Unknown(why), ..assessment };
            }
        }
        assess(&self.node, desired)
    }
}
