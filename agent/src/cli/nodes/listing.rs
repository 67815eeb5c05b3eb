//! The fleet as a table, or as JSON.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::output::table;
use crate::contract::annotations::openshift;
use crate::contract::crd::condition::Condition;
use crate::contract::text::{inert, some_of};
use crate::rollout::node::Node;
use crate::rollout::verdict::{Cluster, conditions};
use crate::rollout::{membership, status};

#[derive(Serialize)]
pub(super) struct Listing<'a> {
    nodes: Vec<Row<'a>>,
    pools: Vec<PoolRow<'a>>,
    /// Versions that disagree, in words.
    skew: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    #[serde(skip)]
    node: &'a Node,
    name: &'a str,
    /// Several, joined by commas, when they contest the node.
    pool: String,
    /// The agent's, or `Pending` while that speaks of an earlier config, or `NoAgent`.
    state: String,
    reason: &'a str,
    paused: bool,
    desired_config: &'a str,
    current_config: &'a str,
    agent_version: &'a str,
    controller_version: &'a str,
    overridden: &'a str,
    /// Each as `Code: message`.
    warnings: Vec<&'a str>,
}

#[derive(Serialize)]
struct PoolRow<'a> {
    name: &'a str,
    config: &'a str,
    /// The messages of the conditions that call for attention.
    notes: Vec<String>,
}

impl<'a> Row<'a> {
    fn of(node: &'a Node, pools: &[&str]) -> Self {
        let report = node.report.as_ref();
        Self {
            node,
            name: &node.name,
            pool: pools.join(","),
            state: match report {
                None => "NoAgent".to_owned(),
                Some(_) if node.report_lags() && !node.has_lost_its_pod() => "Pending".to_owned(),
                Some(report) => report.state.map_or_else(|| "Unknown".to_owned(), |state| state.to_string()),
            },
            reason: node.reason(),
            paused: node.is_paused(),
            desired_config: &node.desired,
            current_config: node.current(),
            agent_version: report.map_or("", |report| &report.agent_version),
            controller_version: report.map_or("", |report| &report.controller_version),
            overridden: report.map_or("", |report| &report.overridden),
            warnings: node.warnings().collect(),
        }
    }

    fn cells(&self) -> Vec<String> {
        let state = if self.paused { format!("{},Paused", self.state) } else { self.state.clone() };
        let desired = if self.desired_config == self.current_config { "" } else { self.desired_config };
        let cells = [self.name, &self.pool, &state, self.current_config, desired, self.agent_version];
        let cells = cells.into_iter().chain([self.controller_version, self.overridden, self.reason]);
        cells.map(|cell| if cell.is_empty() { "-" } else { cell }.to_owned()).collect()
    }
}

impl<'a> Listing<'a> {
    pub(super) fn of(cluster: &Cluster<'a>, only: Option<&str>, now: Timestamp) -> Self {
        let row = |&node: &&'a Node| {
            let pools = membership::claimants(node, &cluster.pools);
            only.is_none_or(|only| pools.contains(&only)).then(|| Row::of(node, &pools))
        };
        let nodes: Vec<Row> = cluster.nodes.iter().filter_map(row).collect();
        let members = membership::members(&cluster.pools, cluster.nodes.iter().copied());
        let pools = cluster.pools.iter().filter(|pool| only.is_none_or(|only| only == pool.name()));
        let pools = pools.filter_map(|&pool| {
            let notes = conditions(pool, members.get(pool.name())?, now).into_iter().filter_map(note).collect();
            Some(PoolRow { name: pool.name(), config: pool.target(), notes })
        });
        Self { skew: skew(cluster, &nodes), pools: pools.collect(), nodes }
    }

    /// Those of all nodes, summed up.
    pub(super) fn warnings(&self) -> Option<String> {
        status::warnings(&self.nodes.iter().map(|row| row.node).collect::<Vec<_>>())
    }

    pub(super) fn text(&self) -> String {
        let header = ["NODE", "POOL", "STATE", "CURRENT", "NEXT", "AGENT", "CONTROLLER", "OVERRIDDEN", "REASON"];
        let rows: Vec<_> =
            [header.map(String::from).to_vec()].into_iter().chain(self.nodes.iter().map(Row::cells)).collect();
        let pools =
            self.pools.iter().flat_map(|pool| pool.notes.iter().map(|note| format!("pool {}: {note}", pool.name)));
        let skew = self.skew.iter().map(|skew| format!("version skew: {skew}"));
        let warnings =
            self.nodes.iter().flat_map(|row| row.warnings.iter().map(|it| format!("warning on {}: {it}", row.name)));
        let notes: String = warnings.chain(pools).chain(skew).map(|note| inert(&note) + "\n").collect();
        table(&rows) + if notes.is_empty() { "" } else { "\n" } + &notes
    }
}

/// What a condition has to say, if it calls for attention.
fn note(condition: Condition) -> Option<String> {
    match (condition.kind.as_str(), condition.holds()) {
        ("ControllerAvailable", false) | ("NodeDegraded" | "RenderDegraded" | "Updating", true) => {
            Some(condition.message)
        }
        ("Updating", false) if condition.reason == "Paused" => Some(condition.message),
        ("NodesSkipped", true) => Some(format!("skipped: {}", condition.message)),
        _ => None,
    }
}

fn skew<'a>(cluster: &Cluster, rows: &[Row<'a>]) -> Vec<String> {
    let disagreement = |what: &str, version: fn(&Row<'a>) -> &'a str| {
        let mut nodes: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for row in rows.iter().filter(|row| !version(row).is_empty()) {
            nodes.entry(version(row)).or_default().push(row.name);
        }
        let groups: Vec<_> =
            nodes.iter().map(|(version, nodes)| format!("{version} on {}", some_of(nodes, 3))).collect();
        (groups.len() > 1).then(|| format!("{what} {}", groups.join("; ")))
    };
    let behind = rows.iter().filter_map(|row| {
        let stamp = cluster.machine_config(row.current_config)?.meta.annotation(openshift::CONTROLLER_VERSION);
        (stamp != row.controller_version).then(|| format!("{} ({}, not {stamp})", row.name, row.controller_version))
    });
    let behind: Vec<String> = behind.collect();
    let found = [
        disagreement("agent", |row| row.agent_version),
        disagreement("controller", |row| row.controller_version),
        (!behind.is_empty())
            .then(|| format!("not reporting their config's controller version: {}", some_of(&behind, 3))),
    ];
    found.into_iter().flatten().collect()
}
