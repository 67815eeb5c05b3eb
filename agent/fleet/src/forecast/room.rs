//! Adds up each pool. Every node may take a config after a drain, and the pods still have nowhere to go.

use std::collections::BTreeMap;

use agent_config::kubelet::problem::{Problem, ProblemCode};
use agent_config::kubelet::quantity::show_bytes;
use agent_config::plan::Room;

use super::node::{Class, NodeForecast};

/// An error for each resource that the change leaves a pool too little of. `nodes` must be whole pools.
pub fn find_overfull_pools(nodes: &[NodeForecast]) -> Vec<Problem> {
    let mut sums: BTreeMap<(&str, &str), Room> = BTreeMap::new();
    for (node, pool) in nodes.iter().filter_map(|node| Some((node, node.pool.as_deref()?))) {
        if node.disruption == Class::Refused {
            continue;
        }
        for room in &node.room {
            let sum = sums.entry((pool, room.resource)).or_default();
            sum.requested = sum.requested.saturating_add(room.requested);
            (sum.before, sum.after) = (sum.before.saturating_add(room.before), sum.after.saturating_add(room.after));
        }
    }
    sums.retain(|_, sum| sum.after < sum.requested && sum.after < sum.before);
    let describe = |((pool, resource), sum): ((&str, &str), Room)| {
        let [after, requested] = [sum.after, sum.requested].map(|amount| match resource {
            "pods" => format!("{amount} pods"),
            "cpu" => format!("{amount}m of cpu"),
            _ => format!("{} of {resource}", show_bytes(amount)),
        });
        let message = format!(
            "the pool {pool} would have room for {after}, and its pods need {requested}, so some would stay Pending; \
             choose another value, or first add nodes"
        );
        Problem::error(ProblemCode::PodsDoNotFit, message)
    };
    sums.into_iter().map(describe).collect()
}
