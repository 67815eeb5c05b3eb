//! Where the versions of the agents, the controller and this CLI differ.

use std::collections::BTreeMap;

use agent_api::VERSION;
use agent_api::annotations::openshift;
use agent_api::text::some_of;
use agent_rollout::cluster::Cluster;

use super::listing::NodeRow;

pub(super) fn find_skew<'a>(cluster: &Cluster, rows: &[NodeRow<'a>]) -> Vec<String> {
    let disagreement = |what: &str, version: fn(&NodeRow<'a>) -> &'a str| {
        let mut nodes: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for row in rows.iter().filter(|row| !version(row).is_empty()) {
            nodes.entry(version(row)).or_default().push(row.name);
        }
        let mut groups: Vec<_> =
            nodes.iter().map(|(version, nodes)| format!("{version} on {}", some_of(nodes, 3))).collect();
        // OpenShift's controller gives a commit in place of a version.
        if !nodes.contains_key(VERSION) && nodes.keys().any(|version| version.contains('.')) {
            groups.push(format!("this CLI is {VERSION}"));
        }
        if groups.len() > 1 { Some(format!("{what} {}", groups.join("; "))) } else { None }
    };
    let behind = rows.iter().filter_map(|row| {
        let stamp = cluster.machine_config(row.current_config)?.meta.annotation(openshift::CONTROLLER_VERSION);
        if stamp == row.controller_version {
            return None;
        }
        Some(format!("{} ({}, not {stamp})", row.name, row.controller_version))
    });
    let behind: Vec<String> = behind.collect();
    let mut found = Vec::new();
    found.extend(disagreement("agent", |row| row.agent_version));
    found.extend(disagreement("controller", |row| row.controller_version));
    if !behind.is_empty() {
        found.push(format!("not reporting their config's controller version: {}", some_of(&behind, 3)));
    }
    found
}
