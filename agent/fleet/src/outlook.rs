//! Assesses a pool's config on its nodes' reports, without their pods, before the controller starts the first node.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use agent_api::condition::Blame;
use agent_api::crd::kubelet_override::split_config_name;
use agent_api::digest::Digest;
use agent_api::placement::Place;
use agent_config::kubelet::fields::is_within;
use agent_config::machine_config::desired::Desired;
use agent_config::plan::{
    self, Assessment, ChangeRequest, Cluster, ClusterFacts, Decision, Disruption, NodeInput, Purpose,
};
use agent_rollout::node::Node;
use agent_rollout::outlook::{NodeKind, NodeOutlook, Outlook};
use agent_rollout::overrides::NodeOverride;
use agent_rollout::render::inputs::MachineConfig;
use jiff::Timestamp;
use serde_json::json;

use crate::forecast::secrets;
use crate::member::StoredReport;
use crate::report::{Kubelet, NodeReport};

const ARCHITECTURE: &str = "kubernetes.io/arch";
/// The labels that an assessment reads.
const LABELS: [&str; 2] = [ARCHITECTURE, "node.kubernetes.io/instance-type"];

/// Builds an [`Outlook`], one report at a time.
pub struct Assessor {
    outlook: Outlook,
    desired: Desired,
    /// With the secrets masked that the nodes have already, as their reports do.
    masked: Desired,
    /// By node, `desired` with the override that stays on top of it.
    with_overrides: BTreeMap<String, Desired>,
    changed_fields: BTreeSet<String>,
    /// The values of [`LABELS`], for each node of the pool.
    labels: BTreeMap<Arc<str>, [Option<Box<str>>; 2]>,
    /// By a hash of all that was assessed. A large pool has few different nodes.
    known: BTreeMap<Digest, Rc<NodeOutlook>>,
}

impl Assessor {
    pub fn new(
        config: &MachineConfig,
        last_good: Option<&MachineConfig>,
        changed_fields: BTreeSet<String>,
        nodes: &[&Node],
    ) -> Self {
        let desired = config.content.clone().unwrap_or_default();
        let labels = |node: &Node| LABELS.map(|key| node.labels.get(key).map(Box::from));
        Self {
            outlook: Outlook { config: config.meta.name.clone(), ..Outlook::default() },
            masked: secrets::mask_those_kept(&desired, last_good.and_then(|config| config.content.as_ref().ok())),
            desired,
            with_overrides: BTreeMap::new(),
            changed_fields,
            labels: nodes.iter().map(|node| (node.name.clone(), labels(node))).collect(),
            known: BTreeMap::new(),
        }
    }

    pub fn keep_overrides<'a>(
        &mut self,
        config: &MachineConfig,
        overrides: impl Iterator<Item = &'a NodeOverride>,
        nodes: &[&Node],
        now: Timestamp,
    ) {
        for it in overrides {
            let is_kept = nodes.iter().any(|node| *node.name == it.meta.name && it.is_kept_by(node, now));
            if is_kept && let Some(desired) = config.ours.as_ref().and_then(|config| it.on_top_of(config)) {
                self.with_overrides.insert(it.meta.name.clone(), desired);
            }
        }
    }

    /// A node whose report cannot be read stays unassessed.
    pub fn take_in(&mut self, stored: &StoredReport) {
        let name = stored.metadata.name.as_str();
        let json = if self.labels.contains_key(name) { stored.status.as_ref() } else { None };
        if let Some(report) = json.and_then(|json| NodeReport::read(json.get()).ok()) {
            self.take_report(name, report);
        }
    }

    pub(crate) fn take_report(&mut self, node: &str, mut report: NodeReport) {
        let Some((name, labels)) = self.labels.remove_entry(node) else { return };
        let Some(mut kubelet) = report.kubelet.take() else { return };
        kubelet.forget_identity();
        let with_override = self.with_overrides.get(node);
        let read = (
            with_override,
            &kubelet,
            &report.policy,
            &report.past,
            report.agent.mode,
            &report.agent.current_config,
            &labels,
        );
        let key = Digest::sha256([json!(read).to_string().as_bytes()]);
        let known = self.known.get(&key).cloned();
        let outlook = known.unwrap_or_else(|| Rc::new(self.assess(report, &kubelet, labels, with_override)));
        self.known.insert(key, outlook.clone());
        self.outlook.nodes.insert(name, outlook);
    }

    pub fn finish(self, now: Timestamp) -> Outlook {
        Outlook { made_at: now, ..self.outlook }
    }

    fn assess(
        &self,
        mut report: NodeReport,
        kubelet: &Kubelet,
        labels: [Option<Box<str>>; 2],
        with_override: Option<&Desired>,
    ) -> NodeOutlook {
        let (desired, masked) = with_override.map_or((&self.desired, &self.masked), |it| (it, it));
        // It is told apart from a refusal, since `rollout retry` makes the node forget it.
        let failure = report.past.failure_of(desired).filter(|failed| !failed.provisional);
        let earlier_failure = failure.map(|failed| failed.reason.to_string());
        report.past.failed.clear();
        let labels = LABELS.into_iter().zip(labels).filter_map(|(key, value)| Some((key.to_owned(), value?.into())));
        let place = Place { labels: labels.collect(), ..Place::default() };
        let platform = describe_platform(kubelet, place.labels.get(ARCHITECTURE));
        let node = NodeInput {
            cluster: Cluster::Known(ClusterFacts { place, ..ClusterFacts::default() }.into()),
            request: ChangeRequest {
                purpose: Purpose::Follow,
                original: Some(desired.clone()),
                ..ChangeRequest::default()
            },
            ..report.node_input(kubelet)
        };
        let Assessment { plan, decision } = plan::assess(&node, masked);
        let changed_among = |names: Vec<&String>| -> BTreeSet<String> {
            let is_named = |field: &&String| names.iter().any(|name| is_within(field, name) || is_within(name, field));
            self.changed_fields.iter().filter(is_named).cloned().collect()
        };
        let overridden = changed_among(plan.overridden.iter().map(|it| &it.field).collect());
        let affected = &changed_among(plan.changes.iter().map(|change| &change.field).collect()) - &overridden;
        NodeOutlook {
            current: split_config_name(report.agent.current_config.as_deref().unwrap_or_default()).0.to_owned(),
            restarts: plan.disruption != Disruption::None,
            kind: NodeKind { platform: Some(platform), unaffected: &self.changed_fields - &affected },
            overridden,
            has_overrides: !plan.overridden.is_empty(),
            refusal: match decision {
                Decision::Refuse(why) if why.blame == Blame::Config && with_override.is_some() => {
                    Some(format!("with the node's override on top, which `kubelet-agent override remove` ends: {why}"))
                }
                Decision::Refuse(why) if why.blame == Blame::Config => Some(why.to_string()),
                _ => None,
            },
            earlier_failure,
        }
    }
}

/// Such as `kubelet.service, drop-ins, 1.34, amd64`.
fn describe_platform(kubelet: &Kubelet, architecture: Option<&String>) -> String {
    let layout = if kubelet.disk.config_dir.is_some() { "drop-ins" } else { "one file" };
    let parts =
        [kubelet.unit.clone(), layout.to_owned()].into_iter().chain(kubelet.disk.version.map(|it| it.to_string()));
    parts.chain(architecture.cloned()).collect::<Vec<_>>().join(", ")
}
