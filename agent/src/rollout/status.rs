//! A pool's status: OpenShift's counts and conditions, with messages that name the nodes concerned.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::census::Census;
use super::membership::Members;
use super::node::Node;
use super::pool::Pool;
use super::record::{Record, Stage};
use crate::contract::crd::condition::Condition;
use crate::contract::crd::pool::PoolStatus;
use crate::contract::text::{shorten, some_of};

const NAMED: usize = 5;

/// For a pool whose record is stored. The conditions are not dated.
pub(crate) fn of(pool: &Pool, members: &Members, now: Timestamp) -> PoolStatus {
    let record = pool.record_or_default();
    let census = Census::take(pool, &record, &members.nodes, now);
    let count = |nodes: usize| i32::try_from(nodes).unwrap_or(i32::MAX);
    let (all, updated) = (members.nodes.len(), census.updated().count());
    let ready = census.updated().filter(|node| node.out_of_service().is_none()).count();
    // In a pool that autoscales, some node is always joining.
    let settled = census.members.iter().all(|member| match member.joining {
        true => member.targeted,
        false => member.is_updated() && member.node.out_of_service().is_none(),
    });
    let complete = settled && pool.halt.is_none() && !record.config.is_empty() && !pool.has_unknown_rollout();
    let tally = match record.config.as_str() {
        "" => "no config is rendered yet".to_owned(),
        config => format!("{updated} of {all} nodes run {config}"),
    };

    let node_degraded = match (&pool.halt, named(census.degraded())) {
        (Some(halt), _) => Condition::new("NodeDegraded", true, "Halted", halt.message()),
        (None, Some(nodes)) => Condition::new("NodeDegraded", true, "NodesDegraded", nodes),
        (None, None) => Condition::new("NodeDegraded", false, "AsExpected", ""),
    };
    let render_degraded = match (&pool.pace, &record.error) {
        (Err(flaw), _) => Condition::new("RenderDegraded", true, flaw.reason(), flaw.message()),
        (_, Some(error)) => Condition::new("RenderDegraded", true, "RenderFailed", error),
        _ => Condition::new("RenderDegraded", false, "AsExpected", ""),
    };
    let worst = if render_degraded.holds() && pool.halt.is_none() { &render_degraded } else { &node_degraded };
    let degraded = Condition { kind: "Degraded".into(), ..worst.clone() };
    let updating = match complete {
        true => Condition::new("Updating", false, "Updated", &tally),
        false => updating(pool, &record, &census, &tally),
    };
    let skipped = match skipped(&census, members) {
        Some(nodes) => Condition::new("NodesSkipped", true, "OutOfReach", nodes),
        None => Condition::new("NodesSkipped", false, "AsExpected", ""),
    };
    let warned = match warnings(&members.nodes) {
        Some(warnings) => Condition::new("NodeWarnings", true, "NodesWarn", warnings),
        None => Condition::new("NodeWarnings", false, "AsExpected", ""),
    };
    let updated_condition = Condition::new("Updated", complete, &updating.reason, &tally);
    PoolStatus {
        observed_generation: pool.meta.generation,
        configuration: if complete { &pool.spec.configuration } else { &pool.status.configuration }.clone(),
        machine_count: count(all),
        updated_machine_count: count(updated),
        ready_machine_count: count(ready),
        unavailable_machine_count: count(census.unavailable().count()),
        degraded_machine_count: count(census.degraded().count()),
        conditions: Some(vec![updated_condition, updating, degraded, node_degraded, render_degraded, skipped, warned]),
    }
}

/// Grouped by code, so that a rare warning is not drowned. Each is in the words of its first node.
pub(crate) fn warnings(nodes: &[&Node]) -> Option<String> {
    let mut groups: BTreeMap<&str, (&str, Vec<&str>)> = BTreeMap::new();
    for node in nodes {
        for warning in node.warnings() {
            let code = warning.split_once(':').map_or(warning, |(code, _)| code);
            let (_, names) = groups.entry(code).or_insert((warning, Vec::new()));
            if names.last() != Some(&&*node.name) {
                names.push(&node.name);
            }
        }
    }
    list(groups.values().map(|(warning, names)| format!("{} ({})", some_of(names, 3), shorten(warning, 500))).collect())
}

/// What an unfinished rollout is waiting for.
fn updating(pool: &Pool, record: &Record, census: &Census, tally: &str) -> Condition {
    let condition =
        |holds, reason, detail: &str| Condition::new("Updating", holds, reason, format!("{tally}; {detail}"));
    let pace = match (&pool.halt, &pool.pace) {
        (Some(halt), _) => return Condition::new("Updating", false, "Halted", halt.message()),
        (_, Err(flaw)) => return condition(false, flaw.reason(), flaw.message()),
        _ if pool.target().is_empty() || record.is_held() => {
            return condition(false, "RenderFailed", "see RenderDegraded");
        }
        _ if pool.is_paused() => return condition(false, "Paused", "the pool is paused"),
        (_, Ok(pace)) => pace,
    };
    let pending = census.members.iter().filter(|member| !member.is_updated());
    match (&record.stage, named(census.updating())) {
        (Stage::Soaking { node, since, .. }, _) => {
            let end = since.checked_add(pace.soak).unwrap_or(Timestamp::MAX);
            condition(true, "Soaking", &format!("the canary {node} soaks until {end:.0}"))
        }
        (Stage::Canary, Some(nodes)) => condition(true, "Canary", &format!("waiting for {nodes}")),
        (Stage::Rolling, Some(nodes)) => condition(true, "Rolling", &format!("waiting for {nodes}")),
        (Stage::Canary, None) if let Some(canary) = named(census.canary().into_iter()) => {
            condition(true, "Blocked", &format!("the canary {canary} must recover, be paused or leave the pool"))
        }
        _ => match (named(census.unavailable()), pending.map(|member| member.node).next()) {
            (Some(nodes), _) => {
                let limit = pace.max_unavailable(census.members.len());
                condition(true, "Blocked", &format!("maxUnavailable is {limit}, and these are unavailable: {nodes}"))
            }
            (None, Some(node)) => {
                let why = node.out_of_reach().unwrap_or(node.activity());
                condition(true, "Waiting", &format!("waiting for {} ({why})", node.name))
            }
            (None, None) => condition(true, "Waiting", "waiting for nodes to become ready"),
        },
    }
}

/// The nodes that the rollout goes past, each with the cause.
pub(crate) fn skipped(census: &Census, members: &Members) -> Option<String> {
    let out_of_reach = census.members.iter().filter_map(|member| Some((member.node, member.skipped()?.to_owned())));
    let contested =
        members.contested.iter().map(|(node, pools)| (*node, format!("in the pools {}", pools.join(" and "))));
    list(out_of_reach.chain(contested).map(|(node, why)| format!("{} ({why})", node.name)).collect())
}

/// A few of `nodes`, each with what it is doing.
pub(crate) fn named<'a>(nodes: impl Iterator<Item = &'a Node>) -> Option<String> {
    list(nodes.map(|node| format!("{} ({})", node.name, shorten(node.activity(), 600))).collect())
}

fn list(items: Vec<String>) -> Option<String> {
    (!items.is_empty()).then(|| some_of(&items, NAMED))
}
