//! The leader's loop: take in events, decide, write.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::Shared;
use super::health::{self, Health};
use super::writer::{self, Verb, Write};
use crate::cluster::backoff;
use crate::cluster::fleet::{Change, Fleet};
use crate::cluster::kind::Kind;
use crate::render::Outcome;
use crate::render::upkeep::Archive;
use crate::rollout::queue::Queue;

/// For what only the passing of time changes, such as a node's age. It costs no request.
const RESYNC: Duration = Duration::from_secs(30);
/// The shortest time between two updates of a rollout's counts.
pub const STATUS_INTERVAL: Duration = Duration::from_secs(2);
/// Counting costs as much as the fleet is large. At a fixed interval, a rollout's cost would grow with its square.
const RECOUNT_PAUSE_PER_NODE: Duration = Duration::from_millis(4);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const LONGEST_INTAKE: Duration = Duration::from_millis(250);
/// Events are taken in again after this many nodes, so that a failure stops even a wide rollout early.
const BATCH: usize = 32;

pub struct Term<'a> {
    pub shared: &'a Shared,
    pub fleet: Fleet,
    /// Why we may not take part in the election, if so.
    pub barred: Option<String>,
    health: Health,
    pub archive: Archive,
    /// By pool: the fingerprint of its inputs, and what they rendered to.
    pub renders: BTreeMap<String, (String, Outcome)>,
    /// What the last pass decided for nodes and has yet to be sent. Any surprise voids it.
    pub pending: VecDeque<Write>,
    pub queues: Vec<Queue>,
    /// When each status was last written.
    pub reported: BTreeMap<(Kind, String), Instant>,
    /// When everything is to be decided again.
    due: Instant,
    /// The first write that failed since the last pass began.
    fault: Option<String>,
    failed_rounds: u32,
    /// After a failure, not even an event brings the next pass forward.
    not_before: Instant,
    /// The ClusterOperator's trouble as last logged.
    pub operator_fault: Option<String>,
}

impl<'a> Term<'a> {
    pub fn new(shared: &'a Shared, barred: Option<String>) -> Self {
        let operator: &[Kind] = if shared.cluster_operator { &[Kind::ClusterOperator] } else { &[] };
        let kinds = [operator, &Kind::OPENSHIFT, &Kind::CONFIGS, &Kind::DEFINITIONS, &[Kind::Nodes]].concat();
        Self {
            shared,
            fleet: Fleet::watch(&shared.client, &kinds),
            barred,
            health: Health::Starting,
            archive: Archive::default(),
            renders: BTreeMap::new(),
            pending: VecDeque::new(),
            queues: Vec::new(),
            reported: BTreeMap::new(),
            due: Instant::now(),
            fault: None,
            failed_rounds: 0,
            not_before: Instant::now(),
            operator_fault: None,
        }
    }

    pub async fn run(mut self) {
        let mut has_more = false;
        loop {
            self.shared.last_turn.set(Some(Instant::now()));
            if !has_more {
                tokio::select! {
                    change = self.fleet.next() => self.notice(change),
                    () = sleep_until(self.due.max(self.not_before)) => {}
                }
            }
            let start = Instant::now();
            while start.elapsed() < LONGEST_INTAKE
                && let Some(change) = self.fleet.backlog().await
            {
                self.notice(change);
            }
            has_more =
                if Instant::now() >= self.due.max(self.not_before) { self.pass().await } else { self.feed().await };
        }
    }

    /// We lead, and know all that a decision needs.
    pub fn is_informed(&self, now: Timestamp) -> bool {
        Health::of(&self.fleet, self.barred.as_deref(), now) == Health::Healthy
    }

    /// Asks for a pass no later than `delay` from now.
    pub fn again_in(&mut self, delay: Duration) {
        self.due = self.due.min(Instant::now() + delay.min(RESYNC));
    }

    fn void(&mut self) {
        self.pending.clear();
        self.queues.clear();
        self.again_in(Duration::ZERO);
    }

    fn notice(&mut self, change: Change) {
        match change {
            Change::None => {}
            Change::Node(name, old) => match self.fleet.nodes.get(&name) {
                Some(new) if self.queues.iter_mut().any(|queue| queue.absorb(&old, new)) => {
                    let nodes = u32::try_from(self.fleet.nodes.count()).unwrap_or(u32::MAX);
                    self.again_in(STATUS_INTERVAL.max(RECOUNT_PAUSE_PER_NODE * nodes));
                }
                _ => self.void(),
            },
            Change::Other => self.void(),
        }
    }

    /// Decides everything anew. Returns whether nodes were written to, so that more may be waiting.
    async fn pass(&mut self) -> bool {
        self.void();
        self.due = Instant::now() + RESYNC;
        let now = Timestamp::now();
        let health = Health::of(&self.fleet, self.barred.as_deref(), now);
        let earlier_fault = self.fault.take();
        if health == Health::Healthy {
            self.reconcile(now).await;
        } else if self.barred.is_none() && health::openshift_is_absent(&self.fleet, now) {
            // Deleting the pools' CRD sets the garbage collector on configs that nodes still use.
            self.keep_up(&[]).await;
        }
        let fed = self.feed().await;
        // A failure that a retry mends is not worth a word.
        let lasting_fault = self.fault.clone().filter(|_| earlier_fault.is_some() && health == Health::Healthy);
        let health = lasting_fault.map_or(health, Health::Failing);
        self.report(&health, now).await;
        match (&health, &self.fault) {
            (Health::Failing(_), _) | (_, None) => self.announce(health),
            // Nothing but a status failed, so there is no other place to say it.
            (_, Some(fault)) if earlier_fault.is_some() => self.announce(Health::Failing(fault.clone())),
            _ => {}
        }
        if self.fault.is_none() {
            self.failed_rounds = 0;
        }
        fed
    }

    fn announce(&mut self, health: Health) {
        self.shared.metrics.borrow_mut().set_health(&health);
        if health != self.health && health != Health::Starting {
            let level = if matches!(health, Health::Failing(_)) { log::Level::Error } else { log::Level::Info };
            log::log!(level, "{}", health.condition("").message);
            self.health = health;
        }
    }

    /// Sends the next batch of what has been decided for nodes. Returns whether there was any.
    async fn feed(&mut self) -> bool {
        let mut writes: Vec<Write> = self.pending.drain(..self.pending.len().min(BATCH)).collect();
        for queue in &mut self.queues {
            while writes.len() < BATCH
                && let Some(node) = queue.pop()
            {
                writes.push(Write::assign(&node, Some(&queue.config)));
            }
        }
        let any = !writes.is_empty();
        self.write(writes).await;
        any
    }

    /// Returns whether all succeeded. The answers go into the fleet, so that what follows builds on them.
    pub async fn write(&mut self, writes: Vec<Write>) -> bool {
        let mut all = true;
        for (write, answer) in writer::send_all(self.shared, self.barred.is_none(), writes).await {
            match answer {
                Ok(object) => {
                    write.news.iter().for_each(|(level, news)| log::log!(*level, "{news}"));
                    match write.verb {
                        Verb::Delete => self.fleet.machine_configs.forget(&write.name),
                        _ if write.kind == Kind::Nodes => {
                            let change = self.fleet.put(write.kind, object);
                            self.notice(change);
                        }
                        // Of other objects, only our part changes, or the write names the version that it expects.
                        _ => drop(self.fleet.put(write.kind, object)),
                    }
                }
                Err(failure) => {
                    all = false;
                    self.reported.remove(&(write.kind, write.name.clone()));
                    let overtaken = failure.is_conflict() || failure.is_absent() && write.verb != Verb::Create;
                    self.retry(write.kind, (!overtaken).then(|| format!("{}: {failure}", write.describe())));
                }
            }
        }
        all
    }

    /// Without a `fault`, our copy was behind, and the event that says so is on its way.
    pub fn retry(&mut self, kind: Kind, fault: Option<String>) {
        if kind == Kind::Nodes {
            self.pending.clear();
            self.queues.clear();
        }
        let Some(fault) = fault else { return self.again_in(Duration::from_millis(200)) };
        log::debug!("{fault}");
        if self.fault.is_none() {
            self.fault = Some(fault);
            self.failed_rounds = self.failed_rounds.saturating_add(1);
        }
        let pause = backoff::pause(self.failed_rounds, FIRST_RETRY, LONGEST_RETRY);
        self.again_in(pause);
        // One pool's trouble must not slow the others much.
        self.not_before = Instant::now() + pause.min(Duration::from_secs(1));
    }
}
