//! The controller's Prometheus metrics. Only the leader has those of pools.

use std::collections::BTreeMap;
use std::fmt;

use agent_api::VERSION;
use agent_api::crd::condition;
use agent_api::crd::pool::PoolStatus;
use agent_client::collection::Collection;
use agent_client::error::ApiError;
use agent_client::fleet::mirror::Mirror;
use agent_rollout::node::Node;
use agent_rollout::pool::Pool;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::health::ControllerHealth;
use super::role::Role;

#[derive(Clone, Debug, Default)]
pub(super) struct Metrics {
    leading: bool,
    failing: bool,
    standing_back: bool,
    /// By resource and result.
    writes: BTreeMap<(&'static str, &'static str), u64>,
    passes: u64,
    pools: Vec<PoolMetrics>,
    /// In a pool or not; `None` while the nodes are not known.
    warned_nodes: Option<usize>,
    /// When each node's override ends, in seconds since 1970.
    override_ends: Vec<(String, i64)>,
}

#[derive(Clone, Debug)]
pub(super) struct PoolMetrics {
    pub name: String,
    /// As last worked out, which may be ahead of the stored status.
    pub status: PoolStatus,
    pub paused: bool,
    /// How many of its nodes are in each of `NODE_STATES`. Empty while that is not known.
    nodes: Vec<(&'static str, usize)>,
}

type NodeState = (&'static str, fn(&Node) -> bool);

/// Those that a pool's status does not count.
const NODE_STATES: [NodeState; 4] = [
    ("warned", Node::has_warnings),
    ("overridden", |node| !node.overridden().is_empty()),
    ("paused", Node::is_paused),
    ("silent", |node| node.report.is_none() || node.heartbeat.has_stopped()),
];

impl PoolMetrics {
    pub(super) fn new(pool: &Pool, status: PoolStatus, members: Option<&[&Node]>) -> Self {
        let count = |(state, holds): NodeState| Some((state, members?.iter().filter(|node| holds(node)).count()));
        let nodes = NODE_STATES.into_iter().filter_map(count).collect();
        Self { name: pool.name().to_owned(), status, paused: pool.is_paused(), nodes }
    }
}

impl Metrics {
    pub(super) fn take_role(&mut self, role: &Role) {
        *self = Self {
            leading: *role == Role::Leader,
            writes: std::mem::take(&mut self.writes),
            passes: self.passes,
            ..Self::default()
        };
    }

    pub(super) fn set_fleet(&mut self, pools: Vec<PoolMetrics>, mirror: &Mirror) {
        self.pools = pools;
        self.override_ends =
            mirror.overrides.iter().map(|it| (it.meta.name.clone(), it.spec.until.as_second())).collect();
        let warned = mirror.nodes.iter().filter(|node| node.has_warnings());
        self.warned_nodes = mirror.is_live(Collection::Nodes).then(|| warned.count());
    }

    pub(super) fn set_health(&mut self, health: &ControllerHealth) {
        self.failing = matches!(health, ControllerHealth::Failing(_));
        self.standing_back = matches!(health, ControllerHealth::StandingBack(_));
    }

    pub(super) fn count_pass(&mut self) {
        self.passes += 1;
    }

    pub(super) fn count_write(&mut self, collection: Collection, failure: Option<&ApiError>) {
        let result = failure.map_or("ok", |failure| if failure.is_conflict() { "conflict" } else { "error" });
        *self.writes.entry((collection.plural(), result)).or_default() += 1;
    }

    pub(super) fn encode(&self) -> String {
        let mut registry = Registry::with_prefix("kubelet_agent");
        registry.register_collector(Box::new(self.clone()));
        let mut page = String::new();
        if let Err(error) = text::encode(&mut page, &registry) {
            log::warn!("cannot encode the metrics: {error}");
        }
        page
    }
}

type Sample<'a> = (Vec<(&'a str, &'a str)>, i64);

fn sample(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn gauge(encoder: &mut DescriptorEncoder, name: &str, help: &str, samples: &[Sample]) -> fmt::Result {
    let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
    for (labels, value) in samples {
        if labels.is_empty() {
            metric.encode_gauge(value)?;
        } else {
            metric.encode_family(labels)?.encode_gauge(value)?;
        }
    }
    Ok(())
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        gauge(&mut encoder, "controller_build_info", "The version.", &[(vec![("version", VERSION)], 1)])?;
        for (name, help, holds) in [
            ("controller_leader", "1 on the elected controller.", self.leading),
            ("controller_failing", "1 while it cannot do its work; the pools say why.", self.failing),
            ("controller_standing_back", "1 while OpenShift's controller is running.", self.standing_back),
        ] {
            gauge(&mut encoder, name, help, &[(Vec::new(), holds.into())])?;
        }

        if let Some(count) = self.warned_nodes {
            let help = "Nodes with a warning, in a pool or not.";
            gauge(&mut encoder, "controller_warned_nodes", help, &[(Vec::new(), sample(count))])?;
        }

        let [mut nodes, mut conditions, mut stages, mut halted, mut paused] = <[Vec<Sample>; 5]>::default();
        for PoolMetrics { name, status, paused: is_paused, nodes: in_states } in &self.pools {
            let pool = ("pool", name.as_str());
            let counts = [
                ("all", status.machine_count),
                ("updated", status.updated_machine_count),
                ("unavailable", status.unavailable_machine_count),
                ("degraded", status.degraded_machine_count),
            ];
            nodes.extend(counts.map(|(state, count)| (vec![pool, ("state", state)], count.into())));
            nodes.extend(in_states.iter().map(|(state, count)| (vec![pool, ("state", *state)], sample(*count))));
            for condition in status.conditions() {
                conditions.push((vec![pool, ("condition", &condition.kind)], condition.holds().into()));
            }
            let updating = condition::find(status.conditions(), "Updating");
            halted.push((vec![pool], updating.is_some_and(|updating| updating.reason == "Halted").into()));
            paused.push((vec![pool], (*is_paused).into()));
            stages.extend(updating.map(|updating| (vec![pool, ("reason", &*updating.reason)], 1)));
        }
        gauge(&mut encoder, "pool_nodes", "A pool's nodes, counted as in its status.", &nodes)?;
        gauge(&mut encoder, "pool_condition", "1 while a condition of a pool is True.", &conditions)?;
        gauge(&mut encoder, "pool_halted", "1 while a node's failure halts a pool.", &halted)?;
        gauge(&mut encoder, "pool_paused", "1 while a pool is paused.", &paused)?;
        gauge(&mut encoder, "pool_stage", "1 for the reason of a pool's condition Updating.", &stages)?;
        let ends: Vec<_> = self.override_ends.iter().map(|(node, end)| (vec![("node", &**node)], *end)).collect();
        gauge(&mut encoder, "override_end_timestamp_seconds", "When a node's override ends.", &ends)?;

        encoder
            .encode_descriptor("controller_passes", "Looks at the whole cluster.", None, MetricType::Counter)?
            .encode_counter::<NoLabelSet, _, u64>(&self.passes, None)?;
        let mut writes =
            encoder.encode_descriptor("controller_writes", "Writes to the API server.", None, MetricType::Counter)?;
        for (&(resource, result), count) in &self.writes {
            let labels = vec![("resource", resource), ("result", result)];
            writes.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(count, None)?;
        }
        Ok(())
    }
}
