//! What the status of each pool, each KubeletConfig and the ClusterOperator should be. No I/O.

use std::collections::BTreeMap;

use agent_api::crd::condition::{self, StatusCondition};
use agent_api::crd::kubelet_config::{self, KubeletConfigStatus};
use agent_api::crd::pool::PoolStatus;
use agent_api::crd::pool_rollout::Summary;
use agent_api::crd::rollout_policy::PolicyStatus;
use agent_api::object::Meta;
use agent_api::text::some_of;
use agent_client::collection::Collection;
use agent_client::fleet::api::Edit;
use agent_client::fleet::mirror::Mirror;
use agent_rollout::membership::{self, Members};
use agent_rollout::pool::Pool;
use agent_rollout::readiness::Readiness;
use agent_rollout::render::verdict;
use agent_rollout::resolve::Target;
use agent_rollout::status;
use serde_json::{Value, json};

use super::cluster_operator::OperatorSummary;
use super::decide::PassFacts;
use super::health::{self, ControllerHealth};
use super::metrics::PoolMetrics;
use super::write::Write;

pub(super) struct Statuses {
    pub drafts: Vec<Draft>,
    pub pools: Vec<PoolMetrics>,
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
        // Send the resource version. Otherwise the response could carry someone else's edit into the mirror unnoticed.
        let patch = json!({"metadata": {"resourceVersion": meta.resource_version}, "status": status});
        Self { write: Write::new(collection, &meta.name, Edit::PatchStatus(patch)), urgency }
    }
}

impl Urgency {
    fn compare(old: &[StatusCondition], new: &[StatusCondition]) -> Self {
        let same = |(old, new): (&StatusCondition, &StatusCondition)| old.kind == new.kind && old.status == new.status;
        if old.len() == new.len() && old.iter().zip(new).all(same) { Self::Detail } else { Self::Verdict }
    }
}

/// Unlike `facts.health`, `health` also covers failed writes, which leave our view of the cluster complete.
pub(super) fn compute(facts: &PassFacts, health: &ControllerHealth) -> Statuses {
    let informed = *facts.health == ControllerHealth::Healthy;
    let pools = facts.mirror.active_pools();
    let members = if informed { membership::members(&pools, facts.mirror.nodes.iter()) } else { BTreeMap::new() };
    let mut statuses = Statuses { drafts: Vec::new(), pools: Vec::new() };
    for pool in pools.into_iter().filter(|pool| may_write_status(facts, health, pool)) {
        let members = members.get(pool.name());
        let status = pool_status(facts, health, pool, members);
        if status != pool.status {
            let urgency = if status.observed_generation == pool.status.observed_generation {
                Urgency::compare(pool.status.conditions(), status.conditions())
            } else {
                Urgency::Verdict
            };
            statuses.drafts.push(Draft::new(Collection::Pools, &pool.meta, json!(status), urgency));
        }
        statuses.drafts.extend(summary_draft(facts.mirror, pool, &status));
        statuses.pools.push(PoolMetrics::new(pool, status, members.map(|it| &it.nodes[..])));
    }
    if informed {
        statuses.drafts.extend(kubelet_config_drafts(facts, &statuses.pools));
        statuses.drafts.extend(policy_drafts(facts));
    }
    statuses.drafts.extend(operator_draft(facts, health, &statuses.pools));
    statuses
}

fn may_write_status(facts: &PassFacts, health: &ControllerHealth, pool: &Pool) -> bool {
    let pools_are_ours = health::openshift_is_absent(facts.mirror, facts.now);
    match health {
        ControllerHealth::StandingBack(_) => false,
        ControllerHealth::Starting => {
            pools_are_ours && condition::find(pool.status.conditions(), health::CONDITION).is_none()
        }
        // Where we cannot tell whether OpenShift's controller runs, a pool that it has rendered is left alone.
        ControllerHealth::Healthy | ControllerHealth::Failing(_) => {
            pools_are_ours || pool.record.is_some() || pool.target().is_empty()
        }
    }
}

/// The rollout's part stays as it is stored, unless the pool's record is up to date with its inputs.
fn pool_status(facts: &PassFacts, health: &ControllerHealth, pool: &Pool, members: Option<&Members>) -> PoolStatus {
    let is_recorded =
        |target: &Target| pool.record.as_ref().is_some_and(|record| record.render.fingerprint == target.fingerprint);
    let mut status = match (members, facts.catalog.targets.get(pool.name())) {
        (Some(members), Some(target)) if pool.settings.is_err() || is_recorded(target) => {
            let mut status = status::pool_status(pool, members, facts.now);
            status.conditions.get_or_insert_default().push(content_ignored(&target.rendering.ignored));
            status
        }
        _ => pool.status.clone(),
    };
    let mut ours = status.conditions.take().unwrap_or_default();
    ours.retain(|condition| condition.kind != health::CONDITION);
    ours.push(health.condition(health::CONDITION));

    status.conditions = Some(condition::dated(ours, pool.status.conditions(), facts.now));
    status
}

/// What `kubectl get poolrollouts` shows.
fn summary_draft(mirror: &Mirror, pool: &Pool, status: &PoolStatus) -> Option<Draft> {
    let (stored, updating) = mirror.rollouts.get(pool.name()).zip(condition::find(status.conditions(), "Updating"))?;
    let old = &stored.content.as_ref().ok()?.1.summary;
    let summary = Summary {
        revision: pool.history.entries.last().map_or(0, |last| last.revision),
        stage: updating.reason.clone(),
        updated: format!("{}/{}", status.updated_machine_count, status.machine_count),
        message: updating.message.clone(),
    };
    let patch = json!({"metadata": {"resourceVersion": stored.meta.resource_version}, "status": {"summary": summary}});
    let write = Write::new(Collection::PoolRollouts, pool.name(), Edit::Patch(patch));
    (summary != *old).then_some(Draft { write, urgency: Urgency::Detail })
}

fn content_ignored(ignored: &[String]) -> StatusCondition {
    if ignored.is_empty() {
        return StatusCondition::new("ContentIgnored", false, "AsExpected", "");
    }
    let message = format!("only kubelet configuration is applied, not: {}", some_of(ignored, 10));
    StatusCondition::new("ContentIgnored", true, "NotKubeletConfiguration", message)
}

fn kubelet_config_drafts(PassFacts { mirror, catalog, now, .. }: &PassFacts, pools: &[PoolMetrics]) -> Vec<Draft> {
    let is_current = |pool: &&Pool| {
        let fingerprint = mirror.inputs(pool).fingerprint();
        let is_recorded =
            pool.settings.is_err() || pool.record.as_ref().is_some_and(|it| it.render.fingerprint == fingerprint);
        is_recorded && catalog.targets.get(pool.name()).is_some_and(|target| target.fingerprint == fingerprint)
    };
    if !mirror.active_pools().iter().all(is_current) {
        return Vec::new();
    }
    let outcomes: Vec<_> = catalog.targets.iter().map(|(pool, target)| (pool.as_str(), &*target.rendering)).collect();
    let mut drafts = Vec::new();
    for config in mirror.kubelet_configs.iter() {
        let stored = config.status.conditions();

        let mut ours = with_its_rollouts(verdict::conditions(config, &outcomes), &config.meta.name, mirror);
        let its_pools = outcomes.iter().filter(|(_, rendering)| rendering.notes.contains_key(&config.meta.name));
        let its_pools = its_pools.filter_map(|(name, _)| pools.iter().find(|pool| pool.name == *name));
        // The last condition stays the verdict.
        let verdict = ours.pop();
        ours.extend(find_readiness(verdict.as_ref(), its_pools).conditions().into_iter().chain(verdict));
        let conditions = condition::dated(ours, stored, *now);
        let status = KubeletConfigStatus { observed_generation: config.meta.generation, conditions: Some(conditions) };
        if status != config.status {
            drafts.push(Draft::new(Collection::KubeletConfigs, &config.meta, json!(status), Urgency::Verdict));
        }
    }
    drafts
}

/// A KubeletConfig is as ready as the least ready of its pools. The message leaves out their counts, which would have
/// every KubeletConfig written for every node.
fn find_readiness<'a>(verdict: Option<&StatusCondition>, pools: impl Iterator<Item = &'a PoolMetrics>) -> Readiness {
    match verdict.cloned() {
        // Its pool may come in the same sync.
        Some(StatusCondition { reason, message, .. }) if reason == "NoPool" => {
            Readiness::Reconciling { reason, message }
        }
        Some(StatusCondition { kind, reason, message, .. }) if kind == "Failure" => {
            Readiness::Stalled { reason, message }
        }
        _ => {
            let of_pool = |PoolMetrics { name, status, .. }: &PoolMetrics| match Readiness::from_conditions(
                status.conditions(),
            ) {
                Readiness::Ready => Readiness::Ready,
                Readiness::Reconciling { .. } => Readiness::Reconciling {
                    reason: "RollingOut".into(),
                    message: format!("the pool {name} is rolling out"),
                },
                Readiness::Stalled { reason, .. } => {
                    let message = format!("the pool {name} is stalled; `kubelet-agent rollout status {name}` says why");
                    Readiness::Stalled { reason, message }
                }
            };
            pools.map(of_pool).max().unwrap_or(Readiness::Ready)
        }
    }
}

/// A KubeletConfig whose edit has halted a pool is no success, though it renders.
fn with_its_rollouts(mut conditions: Vec<StatusCondition>, name: &str, mirror: &Mirror) -> Vec<StatusCondition> {
    let title = format!("{} {name}", kubelet_config::KIND);
    let Some(success) = conditions.last_mut().filter(|last| last.kind == "Success") else { return conditions };
    for pool in mirror.active_pools() {
        let is_a_source =
            pool.sources().iter().any(|source| source.kind == kubelet_config::KIND && source.name == name);
        if let Some(halt) = &pool.halt
            && halt.edited.contains(&title)
        {
            let message = format!("Error: in the pool {}, {}", pool.name(), halt.message(pool.name()));
            *success = StatusCondition::new("Failure", true, "RolloutHalted", message);
            break;
        } else if is_a_source && let Some(pin) = pool.pin() {
            let message = format!("{}; but the pool {} is pinned to {}", success.message, pool.name(), pin.config);
            *success = StatusCondition::new("Success", true, "Pinned", message);
        }
    }
    conditions
}

/// The status of each RolloutPolicy. It tells of a policy that is named after no pool, and so protects nothing.
fn policy_drafts(PassFacts { mirror, now, .. }: &PassFacts) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for policy in mirror.policies.iter() {
        let name = &policy.meta.name;
        let accepted = match (&policy.rules, mirror.pools.get(name)) {
            (Err(error), _) => StatusCondition::new("Accepted", false, "Invalid", format!("its pool is held: {error}")),
            (Ok(_), None) => {
                let message = format!("there is no MachineConfigPool named {name}; a policy has the name of its pool");
                StatusCondition::new("Accepted", false, "NoPool", message)
            }
            (Ok(_), Some(_)) => StatusCondition::new("Accepted", true, "AsExpected", ""),
        };
        let stored = policy.status.conditions.as_deref().unwrap_or_default();

        let conditions = Some(condition::dated(vec![accepted], stored, *now));
        let status = PolicyStatus { observed_generation: policy.meta.generation, conditions };
        if status != policy.status {
            drafts.push(Draft::new(Collection::RolloutPolicies, &policy.meta, json!(status), Urgency::Verdict));
        }
    }
    drafts
}

fn operator_draft(
    PassFacts { mirror, now, .. }: &PassFacts,
    health: &ControllerHealth,
    pools: &[PoolMetrics],
) -> Option<Draft> {
    let stored = mirror.cluster_operator.only()?;
    let old = &stored.status.conditions;
    let loading = *health == ControllerHealth::Starting || !mirror.is_live(Collection::Nodes);
    if loading && !old.is_empty() && !matches!(health, ControllerHealth::Failing(_)) {
        return None;
    }
    let summary = OperatorSummary::new(mirror.nodes.iter(), pools);
    let status = summary.status(condition::dated(summary.conditions(health), old, *now));
    if status == stored.status {
        return None;
    }
    Some(Draft::new(
        Collection::ClusterOperator,
        &stored.meta,
        json!(status),
        Urgency::compare(old, &status.conditions),
    ))
}
