//! Which pool manages a node.

use std::collections::BTreeMap;

use agent_api::crd::pool::{MASTER, WORKER};

use super::node::Node;
use super::pool::{Pool, PoolError};

/// The nodes that one pool selects.
#[derive(Default)]
pub struct Members<'a> {
    /// Without those that are terminating.
    pub nodes: Vec<&'a Node>,
    /// Nodes that no pool manages because this one and others claim them, each with all of those pools.
    pub contested: Vec<(&'a Node, Vec<&'a str>)>,
}

/// The pools that select `node`. As in OpenShift, `master` overrides every pool, and any pool overrides `worker`. If
/// several are left, none of them manages the node.
pub fn matching_pools<'a>(node: &Node, pools: &[&'a Pool]) -> Vec<&'a str> {
    if node.labels.get("kubernetes.io/os") == Some("windows") {
        return Vec::new();
    }
    let label = |key: &str| node.labels.get(key);
    let selects = |pool: &&&Pool| match (&pool.settings, &pool.spec.node_selector) {
        // A typo in a pool moves no node out of it, and one in its selector moves none into it.
        (Err(PoolError::InvalidPool(_)), _) if node.is_served_by(pool.name()) => true,
        (Err(_), Some(selector)) if selector.validation_error().is_some() => false,
        (_, selector) => selector.as_ref().is_some_and(|selector| selector.selects_by(&label)),
    };
    let mut names: Vec<&str> = pools.iter().filter(selects).map(|pool| pool.name()).collect();
    if names.contains(&MASTER) {
        names.retain(|name| *name == MASTER);
    } else if names.len() > 1 {
        names.retain(|name| *name != WORKER);
    }
    names
}

/// By pool name. Every pool has an entry.
pub fn members<'a>(pools: &[&'a Pool], nodes: impl Iterator<Item = &'a Node>) -> BTreeMap<&'a str, Members<'a>> {
    let mut members: BTreeMap<_, _> = pools.iter().map(|pool| (pool.name(), Members::default())).collect();
    for node in nodes.filter(|node| !node.terminating) {
        match matching_pools(node, pools).as_slice() {
            [pool] => members.entry(pool).or_default().nodes.push(node),
            several => {
                for pool in several {
                    members.entry(pool).or_default().contested.push((node, several.to_vec()));
                }
            }
        }
    }
    members
}
