//! How our controller would roll each pool's new config out.

use std::collections::BTreeMap;

use agent_api::object::{Meta, View as _};
use agent_rollout::cluster::Cluster;
use agent_rollout::decision::forecast::{NodeWork, Rehearsal, RolloutForecast};
use agent_rollout::node::Node;
use agent_rollout::overrides::NodeOverride;
use agent_rollout::pool::Pool;
use agent_rollout::record::ConfigChange;
use agent_rollout::render::inputs::MachineConfig;
use agent_rollout::resolve::{self, Resolution};
use jiff::Timestamp;

use super::node::{Class, NodeForecast};
use super::pools::FleetChange;
use crate::member::Member;
use crate::outlook::Assessor;

impl FleetChange {
    /// For each pool in which a node would change. `members` has all of a pool's nodes, and `nodes` their forecasts.
    pub fn forecast_rollouts(
        &self,
        members: &[Member],
        nodes: &[NodeForecast],
        now: Timestamp,
    ) -> Vec<RolloutForecast> {
        if self.before.is_openshifts() {
            return Vec::new();
        }
        let cluster = self.after.as_cluster(members);
        let of_pool = |pool: &Pool| {
            let is_in_it = |(_, node): &(&Member, &NodeForecast)| node.pool.as_deref() == Some(pool.name());
            forecast_rollout(
                pool,
                &cluster,
                &self.after.overrides,
                &members.iter().zip(nodes).filter(is_in_it).collect::<Vec<_>>(),
                now,
            )
        };
        self.after.pools.iter().filter_map(of_pool).collect()
    }
}

fn forecast_rollout(
    pool: &Pool,
    cluster: &Cluster,
    overrides: &[NodeOverride],
    members: &[(&Member, &NodeForecast)],
    now: Timestamp,
) -> Option<RolloutForecast> {
    let changes = |node: &NodeForecast| matches!(node.disruption, Class::Restart | Class::Drain);
    members.iter().find(|(_, node)| changes(node))?;
    let Resolution::Rendered(rendered) = resolve::resolve(pool, &resolve::Sources::new(cluster)).resolution else {
        return None;
    };
    let config = MachineConfig::from_object(serde_json::from_value(rendered.manifest(&Meta::default())).ok()?);
    let nodes: Vec<&Node> = members.iter().map(|(member, _)| &member.for_rollout).collect();
    let mut record = pool.record_or_default();
    record.start_rollout(&rendered.name, rendered.effect(), pool.halt.as_ref(), &nodes);
    let last_good = record.last_good.as_ref().and_then(|name| cluster.machine_config(name));
    let change = record.change.insert(ConfigChange::between(last_good, Some(&config), Vec::new()));

    let mut assessor = Assessor::new(&config, last_good, change.fields.clone(), &nodes);
    assessor.keep_overrides(&config, overrides.iter(), &nodes, now);
    for (member, report) in members.iter().filter_map(|(member, _)| Some((member, member.report.as_ref().ok()?))) {
        assessor.take_report(member.name(), report.clone());
    }
    let work: BTreeMap<&str, _> = members.iter().map(|(member, node)| (member.name(), work_of(node))).collect();
    let rehearsal = Rehearsal {
        pool,
        settings: pool.settings.clone().ok()?,
        record,
        nodes: &nodes,
        outlook: &assessor.finish(now),
        work: &|node| work.get(&*node.name).copied().unwrap_or(NodeWork::Restart),
        now,
    };
    Some(rehearsal.forecast())
}

fn work_of(node: &NodeForecast) -> NodeWork {
    match node.disruption {
        _ if node.is_blocked => NodeWork::Blocked,
        Class::Refused => NodeWork::Blocked,
        Class::None => NodeWork::Nothing,
        Class::Drain | Class::Reboot => NodeWork::Drain,
        Class::Restart | Class::Unknown => NodeWork::Restart,
    }
}
