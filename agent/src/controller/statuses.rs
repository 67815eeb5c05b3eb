//! What the status of each pool, each KubeletConfig and the ClusterOperator should be. No I/O.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::catalog::Render;
use super::cluster_operator::Summary;
use super::decide::Facts;
use super::health::{self, Health};
use super::metrics::PoolFigures;
use super::write::Write;
use crate::cluster::collection::Collection;
use crate::cluster::fleet::api::Edit;
use crate::contract::crd::condition::{self, Condition};
use crate::contract::crd::kubelet_config::KubeletConfigStatus;
use crate::contract::crd::pool::PoolStatus;
use crate::contract::object::Meta;
use crate::contract::text::some_of;
use crate::render::verdict;
use crate::rollout::membership::{self, Members};
use crate::rollout::pool::Pool;
use crate::rollout::status;

pub(super) struct Statuses {
    pub drafts: Vec<Draft>,
    pub pools: Vec<PoolFigures>,
}

/// A status that differs from the stored one.
pub(super) struct Draft {
    pub write: Write,
    pub urgency: Urgency,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// It changes a verdict, so it does not wait its turn.
    Verdict,
    /// It changes only a count or a message.
    Detail,
}

impl Draft {
    fn new(collection: Collection, meta: &Meta, status: Value, urgency: Urgency) -> Self {
        // With the version, the answer cannot hide someone else's edit from us.
        let patch = json!({"metadata": {"resourceVersion": meta.resource_version}, "status": status});
        Self { write: Write::new(collection, &meta.name, Edit::PatchStatus(patch)), urgency }
    }
}

impl Urgency {
    fn of(old: &[Condition], new: &[Condition]) -> Self {
        let same = |(old, new): (&Condition, &Condition)| old.kind == new.kind && old.status == new.status;
        if old.len() == new.len() && old.iter().zip(new).all(same) { Self::Detail } else { Self::Verdict }
    }
}

/// Unlike that of the facts, `health` also speaks of failed writes, which leave the picture of the cluster whole.
pub(super) fn of(facts: &Facts, health: &Health) -> Statuses {
    let informed = *facts.health == Health::Healthy;
    let pools = facts.mirror.active_pools();
    let members = if informed { membership::members(&pools, facts.mirror.nodes.iter()) } else { BTreeMap::new() };
    let mut statuses = Statuses { drafts: Vec::new(), pools: Vec::new() };
    for pool in pools.into_iter().filter(|pool| has_a_say(facts, health, pool)) {
        let members = members.get(pool.name());
        let status = pool_status(facts, health, pool, members);
        if status != pool.status {
            let urgency = if status.observed_generation == pool.status.observed_generation {
                Urgency::of(pool.status.conditions(), status.conditions())
            } else {
                Urgency::Verdict
            };
            statuses.drafts.push(Draft::new(Collection::Pools, &pool.meta, json!(status), urgency));
        }
        let warned = members.map(|members| members.nodes.iter().filter(|node| node.has_warnings()).count());
        statuses.pools.push(PoolFigures { name: pool.name().to_owned(), status, warned });
    }
    if informed {
        statuses.drafts.extend(kubelet_config_drafts(facts));
    }
    statuses.drafts.extend(operator_draft(facts, health, &statuses.pools));
    statuses
}

fn has_a_say(facts: &Facts, health: &Health, pool: &Pool) -> bool {
    let pools_are_ours = health::openshift_is_absent(facts.mirror, facts.now);
    match health {
        Health::StandingBack(_) => false,
        Health::Starting => pools_are_ours && condition::find(pool.status.conditions(), health::CONDITION).is_none(),
        // Where we cannot tell whether OpenShift's controller runs, a pool that it has rendered is left alone.
        Health::Healthy | Health::Failing(_) => pools_are_ours || pool.record.is_some() || pool.target().is_empty(),
    }
}

/// The rollout's part stays as it is stored, unless the pool's record is up to date with its inputs.
fn pool_status(facts: &Facts, health: &Health, pool: &Pool, members: Option<&Members>) -> PoolStatus {
    let is_recorded = |render: &Render| pool.record.as_ref().is_some_and(|record| record.inputs == render.fingerprint);
    let mut status = match (members, facts.catalog.renders.get(pool.name())) {
        (Some(members), Some(render)) if pool.pace.is_err() || is_recorded(render) => {
            let mut status = status::of(pool, members, facts.now);
            status.conditions.get_or_insert_default().push(content_ignored(&render.outcome.ignored));
            status
        }
        _ => pool.status.clone(),
    };
    let mut ours = status.conditions.take().unwrap_or_default();
    ours.retain(|condition| condition.kind != health::CONDITION);
    ours.push(health.condition(health::CONDITION));
    let stored = pool.status.conditions();
    let others = stored.iter().filter(|stored| condition::find(&ours, &stored.kind).is_none());
    status.conditions = Some(condition::dated(others.chain(&ours).cloned().collect(), stored, facts.now));
    status
}

fn content_ignored(ignored: &[String]) -> Condition {
    if ignored.is_empty() {
        return Condition::new("ContentIgnored", false, "AsExpected", "");
    }
    let message = format!("only kubelet configuration is applied, not: {}", some_of(ignored, 10));
    Condition::new("ContentIgnored", true, "NotKubeletConfiguration", message)
}

fn kubelet_config_drafts(Facts { mirror, catalog, now, .. }: &Facts) -> Vec<Draft> {
    let is_current = |pool: &&Pool| {
        catalog.renders.get(pool.name()).is_some_and(|render| render.fingerprint == mirror.inputs(pool).fingerprint())
    };
    if !mirror.active_pools().iter().all(is_current) {
        return Vec::new();
    }
    let outcomes: Vec<_> = catalog.renders.iter().map(|(pool, render)| (pool.as_str(), &render.outcome)).collect();
    let mut drafts = Vec::new();
    for config in mirror.kubelet_configs.iter() {
        let stored = config.status.conditions();
        let others = stored.iter().filter(|stored| !verdict::TYPES.contains(&stored.kind.as_str())).cloned();
        let conditions = condition::dated(others.chain(verdict::conditions(config, &outcomes)).collect(), stored, *now);
        let status = KubeletConfigStatus { observed_generation: config.meta.generation, conditions: Some(conditions) };
        if status != config.status {
            drafts.push(Draft::new(Collection::KubeletConfigs, &config.meta, json!(status), Urgency::Verdict));
        }
    }
    drafts
}

/// No condition of anyone else's is kept here: a stale `Upgradeable` would block the cluster's upgrade.
fn operator_draft(Facts { mirror, now, .. }: &Facts, health: &Health, pools: &[PoolFigures]) -> Option<Draft> {
    let stored = mirror.cluster_operator.only()?;
    let old = &stored.status.conditions;
    let loading = *health == Health::Starting || !mirror.is_live(Collection::Nodes);
    if loading && !old.is_empty() && !matches!(health, Health::Failing(_)) {
        return None;
    }
    let summary = Summary::of(mirror.nodes.iter(), pools);
    let status = summary.status(condition::dated(summary.conditions(health), old, *now));
    if status == stored.status {
        return None;
    }
    Some(Draft::new(Collection::ClusterOperator, &stored.meta, json!(status), Urgency::of(old, &status.conditions)))
}
