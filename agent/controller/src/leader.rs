//! The leader's loop: observe, decide, perform, publish. It holds all of the I/O and none of the policy.

use std::time::Duration;

use agent_api::crd::{definition, pool};
use agent_client::clock;
use agent_client::collection::Collection;
use agent_client::error::ApiError;
use agent_client::fleet::Fleet;
use agent_client::fleet::api::{self, Edit};
use agent_client::fleet::mirror::Change;
use agent_rollout::checks::CheckRound;
use agent_rollout::decision::OutlookNeed;
use agent_rollout::outlook::Outlook;
use agent_rollout::overrides::OverridePlan;
use agent_rollout::record::later;
use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::catalog::Catalog;
use super::decide::{self, PassFacts, PassPhase, PassStep, PoolPlan};
use super::health::{self, ControllerHealth};
use super::jobs::Jobs;
use super::outbox::Outbox;
use super::prober::Prober;
use super::publisher::{Publisher, STATUS_INTERVAL};
use super::reporter::Reporter;
use super::role::Role;
use super::schedule::Schedule;
use super::shared::Shared;
use super::write::Write;
use super::{assessor, checker, cluster_operator, configz_role, overrides, statuses, write};

/// The pause between two status updates, for each node. Counting takes time in proportion to the fleet, so at a fixed
/// interval a rollout's cost would grow with the square of its size.
const RECOUNT_PAUSE_PER_NODE: Duration = Duration::from_millis(4);
const LONGEST_INTAKE: Duration = Duration::from_millis(250);
const LONGEST_SLEEP: Duration = Duration::from_hours(1);
/// How long to wait after a conflict for the watch event that brings our copy up to date.
const CATCH_UP: Duration = Duration::from_millis(200);

pub(super) struct Leader<'a> {
    shared: &'a Shared,
    role: Role,
    fleet: Fleet,
    catalog: Catalog,
    outbox: Outbox,
    schedule: Schedule,
    publisher: Publisher,
    prober: Prober,
    assessments: Jobs<Outlook>,
    checks: Jobs<CheckRound>,
    override_plans: Jobs<OverridePlan>,
    reporter: Reporter,
}

#[derive(PartialEq)]
enum Sent {
    Nothing,
    All,
    NotAll,
}

impl<'a> Leader<'a> {
    pub(super) fn new(shared: &'a Shared, role: Role) -> Self {
        let mut collections = health::needed();
        collections.extend([Collection::RolloutPolicies, Collection::UnscheduledPods, Collection::ConfigzRole]);
        if shared.cluster_operator {
            collections.push(Collection::ClusterOperator);
        }
        Self {
            shared,
            role,
            fleet: Fleet::watch(&shared.client, &collections),
            catalog: Catalog::default(),
            outbox: Outbox::default(),
            schedule: Schedule::new(),
            publisher: Publisher::default(),
            prober: Prober::new(&shared.client, shared.probe_image.clone()),
            assessments: Jobs::default(),
            checks: Jobs::default(),
            override_plans: Jobs::default(),
            reporter: Reporter::start(&shared.client),
        }
    }

    pub(super) async fn run(mut self) {
        let mut to_nodes = Sent::Nothing;
        loop {
            self.shared.last_turn.set(Some(Instant::now()));
            // After a batch, the next may be waiting.
            if to_nodes == Sent::Nothing {
                tokio::select! {
                    change = self.fleet.next() => self.notice(change),
                    () = self.prober.next() => self.schedule.pass_within(Duration::ZERO),
                    () = self.assessments.next() => self.schedule.pass_within(Duration::ZERO),
                    () = self.override_plans.next() => self.schedule.pass_within(Duration::ZERO),
                    () = self.checks.next() => self.notice(Change::Other),
                    () = sleep_until(self.schedule.next_pass()) => {}
                }
            }
            let start = Instant::now();
            while start.elapsed() < LONGEST_INTAKE
                && let Some(change) = self.fleet.backlog().await
            {
                self.notice(change);
            }
            if self.outbox.has_expired(clock::now()) {
                self.notice(Change::Other);
            }
            to_nodes = if Instant::now() >= self.schedule.next_pass() {
                self.pass().await
            } else {
                let batch = self.outbox.next_batch(&self.fleet.mirror, clock::now());
                self.send(batch).await
            };
        }
    }

    fn notice(&mut self, change: Change) {
        let mirror = &self.fleet.mirror;
        let (old, new) = match &change {
            Change::None => return,
            Change::Node(old) => (Some(&**old), mirror.nodes.get(&old.name)),
            Change::NewNode(name) => (None, mirror.nodes.get(name)),
            Change::Pods if !self.outbox.watches_pods => return,
            Change::Pods => return self.schedule.pass_within(CATCH_UP),
            Change::Other => (None, None),
        };
        if new.is_some_and(|new| self.outbox.absorb(mirror, old, new, clock::now())) {
            let count = u32::try_from(mirror.nodes.count()).unwrap_or(u32::MAX);
            self.schedule.pass_within(STATUS_INTERVAL.max(RECOUNT_PAUSE_PER_NODE * count));
        } else {
            self.outbox.clear();
            self.schedule.pass_within(Duration::ZERO);
        }
    }

    /// Decides everything anew. Returns what became of the first batch for nodes.
    async fn pass(&mut self) -> Sent {
        self.outbox.clear();
        self.schedule.begin_pass();
        self.shared.metrics.borrow_mut().count_pass();
        let now = clock::now();
        self.fleet.mirror.check_heartbeats(now);
        let health = ControllerHealth::observe(&self.fleet.mirror, &self.role, now);
        if health == ControllerHealth::Healthy && self.role == Role::Leader {
            self.follow_overrides(now).await;
        }
        let mut next = Some(PassPhase::Begun);
        while let Some(phase) = next {
            self.catalog.refresh(&self.fleet.mirror, &health, now);
            let step = decide::next_step(&self.facts(&health, now), phase);
            next = self.perform(step, now).await;
        }
        self.shared.has_rollouts.set(self.fleet.mirror.rollouts.count() > 0);
        self.wake_at(self.catalog.settling.next_end(now), now);
        if self.outbox.has_expired(clock::now()) {
            self.notice(Change::Other);
        }
        let batch = self.outbox.next_batch(&self.fleet.mirror, clock::now());
        let to_nodes = self.send(batch).await;
        self.publish(health, now).await;
        to_nodes
    }

    async fn follow_overrides(&mut self, now: Timestamp) {
        let writes = overrides::follow(&self.shared.client, &self.fleet.mirror, &mut self.override_plans, now);
        if self.send(writes).await != Sent::Nothing {
            self.schedule.pass_within(CATCH_UP);
        }
        let ends = self.fleet.mirror.overrides.iter().map(|it| it.spec.until).filter(|end| *end > now);
        self.wake_at(ends.min().map(|end| end.min(later(now, LONGEST_SLEEP))), now);
    }

    fn facts<'b>(&'b self, health: &'b ControllerHealth, now: Timestamp) -> PassFacts<'b> {
        let default_pool_note = self.shared.default_pool_note.borrow().clone();
        PassFacts {
            mirror: &self.fleet.mirror,
            catalog: &self.catalog,
            health,
            role: &self.role,
            default_pool_note,
            probes: self.prober.probes(),
            outlooks: &self.assessments.results,
            check_rounds: &self.checks.results,
            now,
        }
    }

    /// Returns the phase to go on from, or `None` if the pass has no more steps.
    async fn perform(&mut self, step: PassStep, now: Timestamp) -> Option<PassPhase> {
        match step {
            PassStep::CreateDefaultPool { crd_uid } => {
                let create = Write::new(Collection::Pools, pool::WORKER, Edit::Create(pool::default_pool()));
                let create = create.log_on_success(format!("created the default pool {}", pool::WORKER));
                if self.send(vec![create]).await == Sent::NotAll {
                    return None;
                }
                self.shared.default_pool_note.replace(crd_uid);
                Some(PassPhase::Begun)
            }
            PassStep::ForgoDefaultPool { crd_uid } => {
                log::info!("not creating the default pool: there are pools, or nodes with a desiredConfig");
                self.shared.default_pool_note.replace(crd_uid);
                Some(PassPhase::Begun)
            }
            PassStep::ConfirmDefinitions(kinds) => {
                for kind in kinds {
                    if !self.is_crd_unchanged(kind).await {
                        return None;
                    }
                }
                Some(PassPhase::DefinitionsConfirmed)
            }
            PassStep::StoreConfigs(writes) => {
                self.send(writes).await;
                Some(PassPhase::ConfigsStored)
            }
            PassStep::RollOut { plans, strays } => {
                let is_decided = |pool: &str| plans.iter().any(|plan| plan.pool == pool);
                self.prober.cancel_where(|probe| !is_decided(&probe.pool));
                self.assessments.retain(is_decided);
                self.checks.retain(is_decided);
                self.outbox.add(strays);
                for plan in plans {
                    self.apply_plan(plan, now).await;
                }
                None
            }
            PassStep::Rest => None,
        }
    }

    async fn apply_plan(&mut self, plan: PoolPlan, now: Timestamp) {
        let PoolPlan { pool, writes, events, mut decision, needs_another_pass } = plan;
        for write in writes {
            if self.send(vec![write]).await == Sent::NotAll {
                return;
            }
        }
        for event in events {
            self.reporter.report(event);
        }
        let Shared { client, prometheus, .. } = self.shared;
        self.prober.follow(&pool, decision.probe.as_ref());
        match decision.outlook {
            OutlookNeed::Drop => self.assessments.retain(|other| other != pool),
            OutlookNeed::Keep => {}
            OutlookNeed::Assess => {
                self.assessments.start(&pool, || assessor::assess(client, &self.fleet.mirror, &pool))
            }
        }
        self.checks.start(&pool, || Some(checker::ask(client.clone(), prometheus.clone(), decision.checks.take()?)));
        self.wake_at(needs_another_pass.then_some(now).or(decision.wake), now);
        self.outbox.fill(pool, decision);
    }

    fn wake_at(&mut self, time: Option<Timestamp>, now: Timestamp) {
        if let Some(time) = time {
            self.schedule.pass_within(time.duration_since(now).try_into().unwrap_or(Duration::ZERO));
        }
    }

    /// Asks the server whether the CRD of `kind` is as we thought.
    async fn is_crd_unchanged(&mut self, kind: &'static str) -> bool {
        let name = definition::name(kind);
        let known = self.fleet.mirror.definition_uid(kind);
        match api::get(&self.shared.client, Collection::Definition(kind), &name).await {
            Ok(crd) if crd.metadata.uid == known && !crd.metadata.is_deleting() => return true,
            Err(failure) if !failure.is_absent() => {
                self.schedule.back_off(format!("cannot read the CRD {name}: {failure}"));
            }
            _ => self.schedule.pass_within(CATCH_UP),
        }
        false
    }

    async fn publish(&mut self, observed: ControllerHealth, now: Timestamp) {
        let mut health = match self.schedule.lasting_fault() {
            Some(fault) if observed == ControllerHealth::Healthy => ControllerHealth::Failing(fault.to_owned()),
            _ => observed.clone(),
        };
        self.publisher.log_operator_fault(&self.fleet.mirror);
        self.send(cluster_operator::creation(&self.fleet.mirror).into_iter().collect()).await;
        if !self.role.is_barred() {
            self.send(configz_role::update(&self.fleet.mirror, now).into_iter().collect()).await;
        }

        let statuses = statuses::compute(&self.facts(&observed, now), &health);
        self.shared.metrics.borrow_mut().set_fleet(statuses.pools, &self.fleet.mirror);
        let writes = self.publisher.admit(statuses.drafts, &self.role, &mut self.schedule);
        self.send(writes).await;

        if self.schedule.has_fault() && !matches!(health, ControllerHealth::Failing(_)) {
            // The statuses do not say so, since it may be their writing that fails.
            let Some(fault) = self.schedule.lasting_fault() else { return };
            health = ControllerHealth::Failing(fault.to_owned());
        }
        self.shared.metrics.borrow_mut().set_health(&health);
        self.publisher.log_health(health);
    }

    /// The answers go into the mirror, so that what follows builds on them.
    async fn send(&mut self, writes: Vec<Write>) -> Sent {
        let mut sent = if writes.is_empty() { Sent::Nothing } else { Sent::All };
        for (write, answer) in write::send_all(self.shared, &self.role, writes).await {
            let object = match answer {
                Ok(object) => object,
                Err(failure) => {
                    self.retry(&write, &failure);
                    sent = Sent::NotAll;
                    continue;
                }
            };
            if let Some(message) = &write.success_message {
                log::info!("{message}");
            }
            if matches!(write.edit, Edit::Delete | Edit::DeleteVersion(_)) {
                self.fleet.mirror.forget(write.collection, &write.name);
                continue;
            }
            let change = self.fleet.mirror.put(write.collection, object);
            // Of other objects, only our part changes, or the write names the version that it expects.
            if write.collection == Collection::Nodes {
                self.notice(change);
            }
        }
        sent
    }

    fn retry(&mut self, write: &Write, failure: &ApiError) {
        self.publisher.forget(write);
        if write.collection == Collection::Nodes {
            self.outbox.clear();
        }
        let vanished = failure.is_absent() && !matches!(write.edit, Edit::Create(_));
        if failure.is_conflict() || vanished {
            self.schedule.pass_within(CATCH_UP);
        } else {
            self.schedule.back_off(format!("cannot {}: {failure}", write.describe()));
        }
    }
}
