//! Decides the next move of one pool's rollout: what to record, what to tell which nodes, and when to look again.
//!
//! Each pass first takes in the evidence ([`halts`], [`workloads`], [`trials`]), then moves the stage on, and only then
//! gives and withdraws orders ([`overrides`], [`starts`], [`orders`]).

mod canaries;
pub mod forecast;
mod halts;
mod orders;
mod overrides;
mod starts;
mod trials;
mod workloads;

use std::sync::Arc;

use agent_api::builtin::UnscheduledPod;
use jiff::Timestamp;

pub use self::trials::SHORTEST_DEFAULT_SOAK;
use crate::census::Census;
use crate::checks::{CheckRequest, CheckRound};
use crate::evidence::{Cause, CauseCode};
use crate::halt::Halt;
use crate::hold::Hold;
use crate::node::Node;
use crate::node_action::NodeAction;
use crate::outlook::Outlook;
use crate::overrides::NodeOverride;
use crate::policy::Policy;
use crate::pool::Pool;
use crate::probe::{ProbeRequest, Probes};
use crate::queue::Queue;
use crate::record::{Promotable, Record};

/// How many waits the record lists.
const MAX_WAITS: usize = 5;

/// Everything that [`decide`] reads besides the record.
#[derive(Clone, Copy)]
pub struct PoolFacts<'a> {
    pub pool: &'a Pool,
    /// All that there are.
    pub pools: &'a [&'a Pool],
    pub nodes: &'a [&'a Node],
    /// Whether a rendered config is stored and unedited. No other config is assigned.
    pub exists: &'a dyn Fn(&str) -> bool,
    pub probes: Probes<'a>,
    pub outlook: Option<&'a Outlook>,
    /// Those of the whole cluster, in the order of their names.
    pub overrides: &'a [&'a NodeOverride],
    /// Those of the whole cluster, or why they are not known.
    pub unscheduled_pods: Result<&'a [&'a UnscheduledPod], &'a Cause>,
    /// The last answers to the policy's checks.
    pub checks: Option<&'a CheckRound>,
    pub now: Timestamp,
}

impl<'a> PoolFacts<'a> {
    fn wants_probes(&self) -> bool {
        self.pool.policy.rules().probe && !matches!(self.probes, Probes::Off)
    }

    fn node(&self, name: &str) -> Option<&'a Node> {
        self.nodes.iter().copied().find(|node| *node.name == *name)
    }
}

/// What the controller is to do for one pool.
#[derive(Debug, Default)]
pub struct Decision {
    /// To be stored, with `halt`, before any node is touched.
    pub record: Record,
    pub halt: Option<Halt>,
    /// In order.
    pub actions: Vec<(Arc<str>, NodeAction)>,
    pub queue: Queue,
    /// What a joining node gets.
    pub offer: Option<String>,
    /// The probe whose finding is awaited.
    pub probe: Option<ProbeRequest>,
    pub outlook: OutlookNeed,
    pub checks: Option<CheckRequest>,
    /// A change among the unscheduled pods calls for a new decision.
    pub watches_pods: bool,
    /// When time alone changes the decision.
    pub wake: Option<Timestamp>,
    /// When the policy's window closes. Assignments that have not been sent by then must be dropped.
    pub expires: Option<Timestamp>,
}

/// What is to become of the pool's [`Outlook`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutlookNeed {
    /// It would be out of date by the time that the rollout goes on.
    #[default]
    Drop,
    Keep,
    Assess,
}

pub fn decide(facts: PoolFacts, record: Record) -> Decision {
    let PoolFacts { pool, nodes, exists, now, .. } = facts;
    let mut decision = Decision { record, halt: pool.halt.clone(), ..Decision::default() };
    for node in nodes.iter().filter(|node| node.may_take_pods_now()) {
        decision.act(node, NodeAction::LiftStartupTaint);
    }
    if pool.has_unknown_rollout() {
        return decision;
    }
    decision.note_the_pool(facts);
    decision.update_halt(facts);
    let settings = match pool.settings {
        Ok(settings) if !decision.record.config.is_empty() => settings,
        _ => {
            decision.withdraw_unbegun_orders(facts);
            return decision;
        }
    };

    let checks = decision.check_workloads(facts);
    decision.advance_trials(facts, settings, &checks);
    let census = Census::take(pool, &decision.record, nodes, now);
    let mut outlook = decision.consult_outlook(facts, &census);
    decision.respond_to_halt(facts);

    // A rollback or a loss of pods takes seconds, and nearly always ends in a halt. No other node starts meanwhile.
    let is_about_to_halt = census.members.iter().any(|it| it.targeted && it.node.is_failing());
    let is_unknown = census.unknown_outcomes(&decision.record).next().is_some();
    let is_in_doubt = is_about_to_halt || decision.is_retrying(&census, now);
    let trusted = !decision.is_halted() && !is_unknown && (decision.record.is_pinned() || !is_in_doubt);
    if trusted {
        decision.advance_stage(facts, &census, outlook);
        // A pause may just have ended.
        outlook = outlook.or_else(|| decision.consult_outlook(facts, &census));
    }
    decision.assign_joining(facts, &census, trusted);

    let hold = Hold::find(pool, &decision.record, now);
    decision.wake_at(hold.and_then(Hold::end));
    if hold.is_none() {
        decision.repeat_orders(facts, &census);
    }
    let limit = settings.max_unavailable.as_budget(nodes.len());
    let has_changed_an_override = decision.change_overrides(facts, &census, limit, trusted && hold.is_none());
    if !trusted || hold.is_some() || has_changed_an_override || !exists(&decision.record.config) {
        decision.postpone_unstarted_trial(facts);
    } else if decision.record.rolling_back {
        decision.start_rollback(&census, pool.rollback_budget(settings).as_budget(nodes.len()));
    } else {
        decision.start_nodes(facts, &census, settings, outlook);
    }
    decision.tidy_orders(facts, &census, hold);
    decision
}

impl Decision {
    fn note_the_pool(&mut self, PoolFacts { pool, nodes, .. }: PoolFacts) {
        let record = &mut self.record;
        record.waits.clear();
        record.findings.is_soak_waived |= pool.promotes(record, Promotable::Soak);
        if record.founded.is_none() && nodes.iter().any(|node| node.report.is_some()) {
            // By the API server's clock, like the times that it is compared with.
            record.founded = nodes.iter().map(|node| node.created).chain([pool.meta.created()]).max();
        }
        if !nodes.is_empty() {
            record.working_selector = pool.spec.node_selector.as_ref().map(ToString::to_string);
        }
        match pool.policy {
            Policy::Absent => record.has_policy = false,
            Policy::Valid(_) | Policy::Invalid(_) => record.has_policy = true,
            Policy::Unknown(_) => {}
        }
    }

    fn act(&mut self, node: &Node, action: NodeAction) {
        self.actions.push((node.name.clone(), action));
    }

    fn wake_at(&mut self, time: Option<Timestamp>) {
        self.wake = self.wake.into_iter().chain(time).min();
    }

    /// Says in the record why the rollout does not go on. What is only under way shows on the nodes.
    fn wait_for(&mut self, cause: Cause) {
        let waits = &mut self.record.waits;
        if cause.code != CauseCode::InProgress && waits.len() < MAX_WAITS && !waits.contains(&cause) {
            waits.push(cause);
        }
    }

    /// Whether a person has just asked to end the waits for this cause.
    fn is_promoted(&self, pool: &Pool, code: CauseCode) -> bool {
        code.is_promotable() && pool.promotes(&self.record, Promotable::Unknown(code))
    }

    /// The same, now or earlier in this config's rollout.
    fn is_waived(&mut self, pool: &Pool, code: CauseCode) -> bool {
        if self.is_promoted(pool, code) && !self.record.findings.waived.contains(&code) {
            self.record.findings.waived.push(code);
        }
        self.record.findings.waived.contains(&code)
    }
}
