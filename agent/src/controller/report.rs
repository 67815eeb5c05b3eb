//! Writes the status of pools, KubeletConfigs and the ClusterOperator.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::cluster_operator;
use super::health::{self, Health};
use super::term::{STATUS_INTERVAL, Term};
use super::writer::{Verb, Write};
use crate::cluster::kind::{CLUSTER_OPERATOR, Kind};
use crate::contract::crd::condition::{self, Condition};
use crate::contract::crd::kubelet_config::KubeletConfigStatus;
use crate::contract::crd::pool::PoolStatus;
use crate::contract::object::Meta;
use crate::contract::text::some_of;
use crate::render::verdict;
use crate::rollout::membership::{self, Members};
use crate::rollout::pool::Pool;
use crate::rollout::status;

/// A controller that cannot use the Lease may be misconfigured beside a healthy leader, and must not fight it.
const BARRED_INTERVAL: Duration = Duration::from_secs(60);

/// A status that differs from the stored one.
struct Draft {
    write: Write,
    /// It changes a verdict, not just a count or a message, so it does not wait its turn.
    urgent: bool,
}

impl Draft {
    fn new(kind: Kind, meta: &Meta, status: Value, urgent: bool) -> Self {
        // With the version, the answer cannot hide someone else's edit from us.
        let patch = json!({"metadata": {"resourceVersion": meta.resource_version}, "status": status});
        Self { write: Write::new(Verb::PatchStatus, kind, &meta.name, patch), urgent }
    }
}

fn verdicts_differ(old: &[Condition], new: &[Condition]) -> bool {
    let verdict = |condition: &Condition| (condition.kind.clone(), condition.status.clone());
    !old.iter().map(verdict).eq(new.iter().map(verdict))
}

impl Term<'_> {
    pub async fn report(&mut self, health: &Health, now: Timestamp) {
        // `health` also speaks of failed writes, which leave the picture of the cluster whole.
        let informed = self.is_informed(now);
        let mut drafts = self.pool_drafts(health, informed, now);
        if informed {
            drafts.extend(self.kubelet_config_drafts(now));
        }
        if self.shared.cluster_operator {
            drafts.extend(self.operator_draft(health, now).await);
        }

        let barred = self.barred.is_some();
        let interval = if barred { BARRED_INTERVAL } else { STATUS_INTERVAL };
        self.reported.retain(|_, time| time.elapsed() < interval);
        let mut writes = Vec::new();
        for Draft { write, urgent } in drafts {
            let key = (write.kind, write.name.clone());
            match self.reported.get(&key) {
                Some(time) if barred || !urgent => self.again_in(interval.saturating_sub(time.elapsed())),
                _ => {
                    self.reported.insert(key, Instant::now());
                    writes.push(write);
                }
            }
        }
        self.write(writes).await;
    }

    fn pool_drafts(&self, health: &Health, informed: bool, now: Timestamp) -> Vec<Draft> {
        let pools = self.fleet.active_pools();
        let members = if informed { membership::members(&pools, self.fleet.nodes.iter()) } else { BTreeMap::new() };
        let no_openshift = health::openshift_is_absent(&self.fleet, now);
        let mut measured = Vec::new();
        let mut drafts = Vec::new();
        for pool in pools {
            // Where we cannot tell whether OpenShift's controller runs, a pool that it has rendered is left alone.
            let doubtful = !no_openshift && pool.record.is_none() && !pool.target().is_empty();
            let unsaid = *health == Health::Starting
                && (!no_openshift || condition::find(pool.status.conditions(), health::CONDITION).is_some());
            if doubtful || unsaid || matches!(health, Health::StandingBack(_)) {
                continue;
            }
            let mut status = self.rollout_status(pool, members.get(pool.name()), now);
            let mut conditions = status.conditions.take().unwrap_or_default();
            conditions.retain(|condition| condition.kind != health::CONDITION);
            conditions.push(health.condition(health::CONDITION));
            status.conditions = Some(condition::dated(conditions, pool.status.conditions(), now));
            if status != pool.status {
                let urgent = status.observed_generation != pool.status.observed_generation
                    || verdicts_differ(pool.status.conditions(), status.conditions());
                drafts.push(Draft::new(Kind::Pools, &pool.meta, json!(status), urgent));
            }
            measured.push((pool.name().to_owned(), status));
        }
        self.shared.metrics.borrow_mut().pools = measured;
        drafts
    }

    /// The stored one, unless the pool's record is up to date with its inputs.
    fn rollout_status(&self, pool: &Pool, members: Option<&Members>, now: Timestamp) -> PoolStatus {
        let recorded = |fingerprint: &String| pool.record.as_ref().is_some_and(|record| record.inputs == *fingerprint);
        let render =
            self.renders.get(pool.name()).filter(|(fingerprint, _)| pool.pace.is_err() || recorded(fingerprint));
        let (Some(members), Some((_, outcome))) = (members, render) else { return pool.status.clone() };
        let mut status = status::of(pool, members, now);
        status.conditions.get_or_insert_default().push(match outcome.ignored.as_slice() {
            [] => Condition::new("ContentIgnored", false, "AsExpected", ""),
            ignored => {
                let message = format!("only kubelet configuration is applied, not: {}", some_of(ignored, 10));
                Condition::new("ContentIgnored", true, "NotKubeletConfiguration", message)
            }
        });
        status
    }

    fn kubelet_config_drafts(&self, now: Timestamp) -> Vec<Draft> {
        let is_current = |pool: &&Pool| {
            let fingerprint = self.renders.get(pool.name()).map(|(fingerprint, _)| fingerprint);
            fingerprint == Some(&self.fleet.inputs(pool).fingerprint())
        };
        if !self.fleet.active_pools().iter().all(is_current) {
            return Vec::new();
        }
        let outcomes: Vec<_> = self.renders.iter().map(|(pool, (_, outcome))| (pool.as_str(), outcome)).collect();
        let drafts = self.fleet.kubelet_configs.iter().filter_map(|config| {
            let conditions = condition::dated(verdict::conditions(config, &outcomes), config.status.conditions(), now);
            let status =
                KubeletConfigStatus { observed_generation: config.meta.generation, conditions: Some(conditions) };
            (status != config.status).then(|| Draft::new(Kind::KubeletConfigs, &config.meta, json!(status), true))
        });
        drafts.collect()
    }

    async fn operator_draft(&mut self, health: &Health, now: Timestamp) -> Option<Draft> {
        let fault = health::fault(&self.fleet, Kind::ClusterOperator);
        if let Some(fault) = fault.as_ref().filter(|_| fault != self.operator_fault) {
            log::warn!("{fault}; --cluster-operator needs OpenShift's API, and `manifests --cluster-operator`");
        }
        self.operator_fault = fault;
        if self.fleet.is_live(Kind::ClusterOperator) && self.fleet.single(Kind::ClusterOperator).is_none() {
            let create =
                Write::new(Verb::Create, Kind::ClusterOperator, CLUSTER_OPERATOR, cluster_operator::manifest());
            self.write(vec![create]).await;
        }
        let stored = self.fleet.single(Kind::ClusterOperator)?;
        let old: Vec<Condition> = serde_json::from_value(stored.status["conditions"].clone()).unwrap_or_default();
        let loading = *health == Health::Starting || !self.fleet.is_live(Kind::Nodes);
        if loading && !old.is_empty() && !matches!(health, Health::Failing(_)) {
            return None;
        }
        let summary = cluster_operator::Summary::of(self.fleet.nodes.iter(), &self.shared.metrics.borrow().pools);
        let conditions = condition::dated(summary.conditions(health), &old, now);
        let status = summary.status(&conditions);
        (status != stored.status)
            .then(|| Draft::new(Kind::ClusterOperator, &stored.metadata, status, verdicts_differ(&old, &conditions)))
    }
}
