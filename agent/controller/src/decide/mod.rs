//! What the leader does next in a pass over the cluster. No I/O.
//!
//! Configs are stored before a pool names them, and a pool's decision is recorded before any node is touched.

mod events;
mod facts;
mod pool;

use std::sync::Arc;

use agent_api::annotations::controller;
use agent_api::crd;
use agent_client::fleet::mirror::Mirror;
use agent_rollout::node_action::NodeAction;
use agent_rollout::resolve::SOURCE_KINDS;
use agent_rollout::{joining, membership};
pub(super) use facts::PassFacts;

pub(super) use self::pool::PoolPlan;
use super::health::{self, ControllerHealth};
use super::role::Role;
use super::write::Write;

/// How far a pass over the cluster has come. A pass takes no step twice, so a step that fails waits for the next pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PassPhase {
    Begun,
    DefinitionsConfirmed,
    ConfigsStored,
}

pub(super) enum PassStep {
    CreateDefaultPool {
        crd_uid: String,
    },
    ForgoDefaultPool {
        crd_uid: String,
    },
    /// Deleting a CRD deletes its objects, and their watch may tell before the CRD's does. So when a source of one of
    /// these kinds has gone, the server is asked.
    ConfirmDefinitions(Vec<&'static str>),
    StoreConfigs(Vec<Write>),
    RollOut {
        plans: Vec<PoolPlan>,
        /// For the nodes that no pool manages.
        strays: Vec<(Arc<str>, NodeAction)>,
    },
    Rest,
}

pub(super) fn next_step(facts: &PassFacts, phase: PassPhase) -> PassStep {
    let PassFacts { mirror, catalog, now, .. } = *facts;
    let healthy = *facts.health == ControllerHealth::Healthy;
    if *facts.role != Role::Leader || !health::openshift_is_absent(mirror, now) {
        return PassStep::Rest;
    }
    if healthy && let Some(step) = default_pool(facts) {
        return step;
    }
    if healthy && phase < PassPhase::DefinitionsConfirmed {
        let kinds = withdrawn_kinds(mirror);
        if !kinds.is_empty() {
            return PassStep::ConfirmDefinitions(kinds);
        }
    }
    // Also while unhealthy: deleting the pools' CRD sets the garbage collector on configs that nodes still use.
    if phase < PassPhase::ConfigsStored {
        let writes = catalog.upkeep(mirror);
        if !writes.is_empty() {
            return PassStep::StoreConfigs(writes);
        }
    }
    if !healthy {
        return PassStep::Rest;
    }
    let pools = mirror.active_pools();
    let members = membership::members(&pools, mirror.nodes.iter());
    let settled = pools.iter().filter(|pool| catalog.settling.is_settled(pool.name(), now));
    let plans = settled.filter_map(|pool| PoolPlan::decide(facts, pool, &members.get(pool.name())?.nodes)).collect();
    let mut strays = joining::release_strays(&mirror.snapshot(), now);
    strays.retain(|(_, action)| !matches!(action, NodeAction::Assign(it) if !catalog.is_stored(mirror, &it.config)));
    PassStep::RollOut { plans, strays }
}

/// Once for each installation of the CRD that asks for it, and never into a cluster that is managed already.
fn default_pool(PassFacts { mirror, default_pool_note, .. }: &PassFacts) -> Option<PassStep> {
    let crd = mirror.definition(crd::pool::KIND)?;
    if crd.annotation(controller::DEFAULT_POOL).is_empty() || crd.uid == *default_pool_note {
        return None;
    }
    let crd_uid = crd.uid.clone();
    let managed = mirror.pools.count() > 0 || mirror.nodes.iter().any(|node| !node.desired.is_empty());
    Some(if managed { PassStep::ForgoDefaultPool { crd_uid } } else { PassStep::CreateDefaultPool { crd_uid } })
}

/// The kinds of which some pool has lost a source, and has yet to act on that.
fn withdrawn_kinds(mirror: &Mirror) -> Vec<&'static str> {
    let mut gone = Vec::new();
    for pool in mirror.active_pools() {
        let inputs = mirror.inputs(pool);
        if pool
            .record
            .as_ref()
            .is_none_or(|record| record.render.error.is_some() || record.render.fingerprint != inputs.fingerprint())
        {
            let sources = inputs.sources();
            gone.extend(pool.sources().iter().filter(|old| !sources.contains(old)));
        }
    }
    SOURCE_KINDS.into_iter().filter(|kind| gone.iter().any(|source| source.kind == *kind)).collect()
}

#[cfg(test)]
mod tests;
