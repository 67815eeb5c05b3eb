//! One pool's part of a pass: its rollout's decision, and the writes that record it.

use agent_api::crd::pool::Configuration;
use agent_api::crd::pool_rollout::PoolRolloutSpec;
use agent_client::collection::Collection;
use agent_client::fleet::api::Edit;
use agent_client::fleet::events::PoolEvent;
use agent_client::fleet::mirror::{Mirror, State};
use agent_rollout::decision::{self, Decision, PoolFacts};
use agent_rollout::evidence::{self, CauseCode};
use agent_rollout::history::{Cause, History};
use agent_rollout::migration;
use agent_rollout::node::Node;
use agent_rollout::pool::Pool;
use agent_rollout::pool_rollout::{self, PoolRolloutStatus};
use agent_rollout::record::{ConfigChange, Record};
use agent_rollout::render::changes::{self, Revision};
use agent_rollout::resolve::{Resolution, ResolveError, Target};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::events;
use super::facts::PassFacts;
use crate::catalog;
use crate::write::Write;

/// The writes, Events and assignments that one pass has decided on for one pool.
pub struct PoolPlan {
    pub pool: String,
    /// To its PoolRollout, and then to the pool. Each must succeed before the next, and before any node is touched.
    pub writes: Vec<Write>,
    pub events: Vec<PoolEvent>,
    pub decision: Decision,
    /// A halt may call for a revert, and bears on other pools. Only the next pass sees that.
    pub needs_another_pass: bool,
}

impl PoolPlan {
    /// `None` if the pool's config could not be stored. That is the controller's failure, and is tried again.
    pub(super) fn decide(pass: &PassFacts, pool: &Pool, nodes: &[&Node]) -> Option<Self> {
        let PassFacts { mirror, catalog, probes, now, .. } = *pass;
        let (pods, pods_error) = (Vec::from_iter(mirror.unscheduled_pods.iter()), explain_unknown_pods(mirror));
        let facts = PoolFacts {
            pool,
            pools: &mirror.active_pools(),
            nodes,
            exists: &|config: &str| catalog.is_stored(mirror, config),
            probes,
            outlook: pass.outlooks.get(pool.name()),
            overrides: &Vec::from_iter(mirror.overrides.iter()),
            unscheduled_pods: pods_error.as_ref().map_or(Ok(&pods), Err),
            checks: pass.check_rounds.get(pool.name()),
            now,
        };
        let (mut record, mut history) = (pool.record_or_default(), pool.history.clone());
        let target = catalog.targets.get(pool.name())?;
        // The status says what to correct in an invalid pool. Its record stays as it is.
        if pool.settings.is_ok() {
            follow(&mut record, mirror, target, facts)?;
            begin_history(&mut history, &mut record, mirror, pool, now);
        }
        let spec = next_spec(mirror, pool, target, &record);
        let is_newly_paused = spec.paused && !pool.steering.paused;
        let mut decision = match is_newly_paused {
            true => Decision { record, halt: pool.halt.clone(), ..Decision::default() },
            false => decision::decide(facts, record),
        };
        if let Some(halt) =
            decision.halt.as_mut().filter(|it| it.edited.is_empty() && it.stops(&decision.record.config))
        {
            halt.edited = history.last_edited().map(Revision::title).collect();
            halt.is_restart = history.entries.last().is_some_and(|last| last.cause == Cause::Restart);
        }
        history.follow(&decision.record, decision.halt.as_ref(), now);
        let status = PoolRolloutStatus {
            rollout: Some(decision.record.clone()),
            halt: decision.halt.clone(),
            history,
            ..PoolRolloutStatus::default()
        };
        let writes = [rollout_write(mirror, pool, &spec, status), pool_write(pool, &decision.record)];
        Some(Self {
            pool: pool.name().to_owned(),
            writes: if pool.has_unknown_rollout() {
                Default::default()
            } else {
                writes.into_iter().flatten().collect()
            },
            events: events::list_events(pool, &decision, is_newly_paused),
            needs_another_pass: decision.halt != pool.halt,
            decision,
        })
    }
}

fn explain_unknown_pods(mirror: &Mirror) -> Option<evidence::Cause> {
    match mirror.state(Collection::UnscheduledPods) {
        State::Live => None,
        State::Failed(failure) if failure.is_denied() => Some(evidence::Cause::new(
            CauseCode::PodsUnknown,
            format!(
                "cannot see whether evicted pods have a place: {failure}; apply the RBAC of `kubelet-agent manifests`"
            ),
        )),
        _ => Some(evidence::Cause::new(CauseCode::InProgress, "the pods are being listed")),
    }
}

/// Points the record at the pool's target. `None` if that config is yet to be stored.
fn follow(record: &mut Record, mirror: &Mirror, target: &Target, facts: PoolFacts) -> Option<()> {
    let PoolFacts { pool, nodes, exists, .. } = facts;
    record.render.fingerprint = target.fingerprint.clone();
    record.render.error = target.error().map(ToString::to_string);
    record.render.pinning_fields.clear();
    match &target.resolution {
        Resolution::Held(_) => return Some(()),
        Resolution::Pinned { config, instead_of, pinning_fields, .. } => {
            record.roll_back_to(config, instead_of);
            record.render.pinning_fields.clone_from(pinning_fields);
        }
        Resolution::Rendered(rendered) if !exists(&rendered.name) => return None,
        Resolution::Rendered(rendered) => {
            record.start_rollout(&rendered.name, rendered.effect(), pool.halt.as_ref(), nodes)
        }
    }
    if record.render.error.is_none() {
        record.render.crd_uids = catalog::crd_uids(mirror);
        record.render.restarted_at = pool.steering.restarted_at;
        record.render.sources.clone_from(&target.sources);
        if !target.sources.is_empty() {
            record.render.sourced_pool_uid = Some(pool.meta.uid.clone());
        }
    }
    Some(())
}

/// Notes what a new config changes, in the history and in the record.
fn begin_history(history: &mut History, record: &mut Record, mirror: &Mirror, pool: &Pool, now: Timestamp) {
    if record.config.is_empty() {
        return;
    }
    let stored = |name: &str| mirror.machine_configs.get(name);
    if !history.is_at(&record.config) {
        // What most nodes run, and so what this rollout changes.
        let last_good = if record.is_proven() { None } else { record.last_good.as_deref() };
        let changes = changes::between(stored(last_good.unwrap_or(pool.config())), stored(&record.config));
        let restarted_at = |name| stored(name)?.content.as_ref().ok()?.restarted_at();
        let cause = match (&record.instead_of, pool.pin()) {
            (None, _) if changes.is_empty() && restarted_at(&record.config) > restarted_at(pool.config()) => {
                Cause::Restart
            }
            (None, _) => Cause::Sources,
            (Some(_), Some(_)) => Cause::Undo,
            (Some(_), None) => Cause::Revert,
        };
        history.begin(record, cause, changes::revisions(&mirror.inputs(pool)), changes, now);
    }
    // A pool that is reverted keeps the edits that it has halted on, for the pools that share them.
    if record.change.is_none() {
        let edits = match pool.record.as_ref().and_then(|earlier| earlier.change.as_ref()) {
            Some(earlier) if record.is_pinned() => earlier.edits.clone(),
            _ => history.last_edited().map(|edit| format!("{} {}", edit.title(), edit.digest)).collect(),
        };
        let last_good = record.last_good.as_deref().and_then(stored);
        record.change = Some(ConfigChange::between(last_good, stored(&record.config), edits));
    }
}

/// The PoolRollout's spec, without the requests that this decision has met.
fn next_spec(mirror: &Mirror, pool: &Pool, target: &Target, record: &Record) -> PoolRolloutSpec {
    let mut spec = pool.steering.clone();
    if pool.settings.is_err() {
        return spec;
    }
    spec.promoted.take_if(|_| pool.policy.is_usable());
    // A pin to the config that the sources ask for only skips the waits, so it ends with the rollout.
    let is_kept = matches!(
        target.resolution,
        Resolution::Pinned { .. } | Resolution::Held(ResolveError::PinnedConfigMissing { .. })
    );
    spec.pinned.take_if(|pin| spec.retry || !is_kept || pin.config == pin.instead_of && record.is_finished());
    spec.retry = false;
    // Release 0.1.0 let no pool inherit a KubeletConfig, and an upgrade must change no node.
    let is_migrated = mirror.rollouts.get(pool.name()).is_none() && pool.record.is_some();
    spec.paused |= is_migrated
        && record.config != pool.config()
        && mirror.inputs(pool).kubelet_configs.iter().any(|config| config.is_inherited_by(&pool.meta));
    spec
}

/// `None` if nothing has changed.
fn rollout_write(mirror: &Mirror, pool: &Pool, spec: &PoolRolloutSpec, mut status: PoolRolloutStatus) -> Option<Write> {
    let stored = mirror.rollouts.get(pool.name());
    if let Some((old_spec, old_status)) = stored.and_then(|stored| stored.content.as_ref().ok()) {
        status.summary = old_status.summary.clone();
        if (old_spec, old_status) == (spec, &status) {
            return None;
        }
    }
    let manifest = pool_rollout::manifest(pool.name(), stored.map(|stored| &stored.meta), spec, &status);
    let edit = if stored.is_some() { Edit::Replace(manifest) } else { Edit::Create(manifest) };
    Some(Write::new(Collection::PoolRollouts, pool.name(), edit))
}

/// Names the config in the pool's spec, and removes the annotations that have moved to the PoolRollout.
fn pool_write(pool: &Pool, record: &Record) -> Option<Write> {
    let configuration = Configuration { name: record.config.clone(), source: Some(record.render.sources.clone()) };
    let configuration = if record.config.is_empty() { pool.spec.configuration.clone() } else { Some(configuration) };
    let is_migrated = !pool.meta.annotation(migration::ROLLOUT).is_empty();
    let mut patch = json!({
        "metadata": {"resourceVersion": pool.meta.resource_version},
        "spec": {"configuration": configuration},
    });
    if is_migrated {
        patch["metadata"]["annotations"] =
            Map::from_iter(migration::ANNOTATIONS.map(|key| (key.to_owned(), Value::Null))).into();
    }
    let write = Write::new(Collection::Pools, pool.name(), Edit::Patch(patch));
    (is_migrated || configuration != pool.spec.configuration).then_some(write)
}
