//! Where the versions of the agents, the controller and this CLI differ.

use std::collections::BTreeMap;

use agent_api::VERSION;
use agent_api::annotations::openshift;
use agent_api::text::some_of;
use agent_rollout::cluster::Cluster;

/// As a node reports them. A version is empty if it reports none.
pub(super) struct NodeVersions<'a> {
    pub name: &'a str,
    pub current_config: &'a str,
    pub agent_version: &'a str,
    pub controller_version: &'a str,
}

pub(super) fn find_skew<'a>(cluster: &Cluster, reports: &[NodeVersions<'a>]) -> Vec<String> {
    let disagreement = |what: &str, version: fn(&NodeVersions<'a>) -> &'a str| {
        let mut nodes: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for node in reports.iter().filter(|node| !version(node).is_empty()) {
            nodes.entry(version(node)).or_default().push(node.name);
        }
        let mut groups: Vec<_> =
            nodes.iter().map(|(version, nodes)| format!("{version} on {}", some_of(nodes, 3))).collect();
        // OpenShift's controller gives a commit in place of a version.
        if !nodes.contains_key(VERSION) && nodes.keys().any(|version| version.contains('.')) {
            groups.push(format!("this CLI is {VERSION}"));
        }
        if groups.len() > 1 { Some(format!("{what} {}", groups.join("; "))) } else { None }
    };
    let behind = reports.iter().filter_map(|node| {
        let stamp = cluster.machine_config(node.current_config)?.meta.annotation(openshift::CONTROLLER_VERSION);
        if stamp == node.controller_version {
            return None;
        }
        Some(format!("{} ({}, not {stamp})", node.name, node.controller_version))
    });
    let behind: Vec<String> = behind.collect();
    let mut found = Vec::new();
    found.extend(disagreement("agent", |node| node.agent_version));
    found.extend(disagreement("controller", |node| node.controller_version));
    if !behind.is_empty() {
        found.push(format!("not reporting their config's controller version: {}", some_of(&behind, 3)));
    }
    found
}
