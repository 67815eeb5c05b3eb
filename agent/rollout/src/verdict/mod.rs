//! Whether the fleet runs what was last applied. It trusts no status that could speak of an earlier edit.

use agent_api::crd::condition;
use agent_api::text::some_of;
use jiff::Timestamp;

use super::census::{Member, NEVER_HAD_SOURCES};
use super::cluster::Cluster;
use super::membership::{self, Members};
use super::node::{Node, Progress};
use super::policy::Policy;
use super::pool::{CONTROLLER_CONDITION, Pool};
use super::record::Record;
use super::state::{Rollout, RolloutState, describe_nodes};
use super::warnings::overridden;
use crate::render::inputs::{Inputs, KubeletConfig, MachineConfig};

/// The result of `nodes --wait`, with a message for people. The variants are ordered from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Done(String),
    /// Nothing is moving, and only a person can change that.
    Stuck(String),
    Waiting(String),
    Failed(String),
}

impl Verdict {
    fn text(&self) -> &str {
        let (Self::Done(text) | Self::Stuck(text) | Self::Waiting(text) | Self::Failed(text)) = self;
        text
    }

    fn with(&self, text: String) -> Self {
        match self {
            Self::Done(_) => Self::Done(text),
            Self::Stuck(_) => Self::Stuck(text),
            Self::Waiting(_) => Self::Waiting(text),
            Self::Failed(_) => Self::Failed(text),
        }
    }
}

impl<'a> Cluster<'a> {
    pub fn verdict(&self, only: Option<&str>, now: Timestamp) -> Verdict {
        let members = membership::members(&self.pools, self.nodes.iter().copied());
        let mut verdicts = Vec::new();
        for pool in self.pools.iter().filter(|pool| only.is_none_or(|only| only == pool.name())) {
            let Some(members) = members.get(pool.name()) else { continue };
            let verdict = self.pool_verdict(pool, members, now);
            verdicts.push(verdict.with(format!("pool {}: {}", pool.name(), verdict.text())));
        }
        let without_pool = self.kubelet_configs.iter().filter_map(|config| self.without_pool(config));
        match only {
            Some(pool) if verdicts.is_empty() => return Verdict::Failed(format!("the pool {pool} was deleted")),
            // A selector that cannot be read may be meant for this pool. One that selects another is only named.
            Some(_) => verdicts.extend(without_pool.map(|verdict| match verdict {
                Verdict::Stuck(text) => Verdict::Done(text),
                other => other,
            })),
            None => verdicts.extend(without_pool.chain(self.outside_pools())),
        }
        let Some(worst) = verdicts.iter().max() else {
            return Verdict::Stuck("no node has an agent or a desired config".to_owned());
        };
        let finished = matches!(worst, Verdict::Done(_));
        let open = verdicts.iter().filter(|verdict| finished || !matches!(verdict, Verdict::Done(_)));
        worst.with(open.map(Verdict::text).collect::<Vec<_>>().join("; "))
    }

    pub fn pool_verdict(&self, pool: &Pool, members: &Members, now: Timestamp) -> Verdict {
        self.unrendered(pool).unwrap_or_else(|| judge_rollout(&Rollout::observe(pool, &members.nodes, now), members))
    }

    /// `None` once the pool's target is made from the inputs as they are now.
    fn unrendered(&self, pool: &Pool) -> Option<Verdict> {
        let inputs = self.inputs(pool);
        let pending = match controller_failure(pool) {
            Some(failure) => Verdict::Stuck(failure),
            None => Verdict::Waiting("waiting for a controller to render the last change".to_owned()),
        };
        match (&pool.settings, &pool.record) {
            (Err(error), _) => Some(Verdict::Failed(error.message().to_owned())),
            (_, None) if pool.is_ours() => Some(pending),
            (_, None) => self.unrendered_by_openshift(pool, &inputs, pending),
            (_, Some(record)) if record.render.fingerprint != inputs.fingerprint() || pool.steering.retry => {
                Some(pending)
            }
            (_, Some(record)) => match describe_invalid(pool, record) {
                Some(error) => Some(Verdict::Failed(error)),
                None => (record.config != pool.target() || !follows_its_pin(pool, record)).then_some(pending),
            },
        }
    }

    /// OpenShift's controller takes two steps, seconds apart: KubeletConfig to MachineConfig, and those to the target.
    fn unrendered_by_openshift(&self, pool: &Pool, inputs: &Inputs, pending: Verdict) -> Option<Verdict> {
        // No controller has seen the pool, so a KubeletConfig's failure may be that it had none.
        if pool.target().is_empty() {
            return Some(pending);
        }
        for config in &inputs.kubelet_configs {
            match config.status.conditions().last() {
                Some(last) if config.status.observed_generation == config.meta.generation => {
                    if last.kind == "Failure" {
                        return Some(Verdict::Failed(format!("KubeletConfig {}: {}", config.meta.name, last.message)));
                    }
                }
                _ => return Some(pending),
            }
        }
        let is_listed = |config: &&MachineConfig| pool.sources().iter().any(|source| source.name == config.meta.name);
        let complete = |config: &&'a MachineConfig| config.content.as_ref().ok()?.complete.as_ref();
        let wanted =
            inputs.machine_configs.iter().rev().find_map(|config| config.content.as_ref().ok()?.complete.as_ref());
        let current = self.kubelet_configs.iter().all(|config| !config.meta.is_deleting())
            && pool.sources().len() == inputs.machine_configs.len()
            && inputs.machine_configs.iter().all(is_listed)
            && self.machine_config(pool.target()).is_some_and(|target| complete(&target) == wanted);
        (!current).then_some(pending)
    }

    /// A KubeletConfig that selects no pool reaches no node.
    fn without_pool(&self, config: &KubeletConfig) -> Option<Verdict> {
        let about = |text: &str| format!("KubeletConfig {}: {text}", config.meta.name);
        match &config.selector {
            Err(problem) => Some(Verdict::Failed(about(&problem.to_string()))),
            Ok(selector) if self.pools.iter().any(|pool| selector.selects(&pool.meta.labels)) => None,
            Ok(_) if self.pools.is_empty() => Some(Verdict::Stuck(about(
                "there is no MachineConfigPool; apply one, or for the default pool check that the controller is \
                 running",
            ))),
            Ok(selector) => Some(Verdict::Stuck(about(&format!("no MachineConfigPool has the labels {selector}")))),
        }
    }

    /// Nodes whose `desiredConfig` is set by other means.
    fn outside_pools(&self) -> Option<Verdict> {
        let counts = |node: &&Node| {
            !node.terminating
                && (!node.desired.is_empty()
                    || node.has_lost_its_pod()
                    || self.pools.is_empty() && node.report.is_some())
                && membership::matching_pools(node, &self.pools).is_empty()
        };
        let nodes: Vec<&Node> = self.nodes.iter().copied().filter(counts).collect();
        let verdict = (!nodes.is_empty()).then(|| judge_nodes(&nodes, None, Vec::new()))?;
        Some(verdict.with(format!("outside pools: {}", verdict.text())))
    }
}

/// Whether the controller has seen the pin or the revert come, or go.
fn follows_its_pin(pool: &Pool, record: &Record) -> bool {
    let pinned_to = pool.pin().map(|pin| &pin.config);
    let is_reverted = pool.halt.as_ref().is_some_and(|halt| halt.reverts(record.asked_for()).is_some());
    match pinned_to {
        Some(config) => *config == record.config,
        None => !record.config.is_empty() && (record.instead_of.is_none() || is_reverted),
    }
}

fn controller_failure(pool: &Pool) -> Option<String> {
    let health = condition::find(pool.status.conditions(), CONTROLLER_CONDITION)?;
    (health.status == "False").then(|| format!("the controller is failing: {}", health.message))
}

/// What is wrong with the pool, its sources or its policy.
pub(crate) fn describe_invalid(pool: &Pool, record: &Record) -> Option<String> {
    match (&pool.settings, &record.render.error, &pool.policy) {
        (Err(error), ..) => Some(error.message().to_owned()),
        (_, Some(error), _) | (.., Policy::Invalid(error)) => Some(error.clone()),
        _ => None,
    }
}

/// Why the last edit reaches no node, though nothing has failed.
fn describe_dead_end(Rollout { pool, record, .. }: &Rollout, members: &Members) -> Option<String> {
    if !record.render.pinning_fields.is_empty() {
        return Some(format!(
            "its last edits wait behind a pin, since its sources still ask for the undone {}; change those, or {}",
            some_of(&record.render.pinning_fields, 5),
            pool.how_to_unpin()
        ));
    }
    let selector = pool.spec.node_selector.as_ref().map(ToString::to_string);
    let is_empty = members.nodes.is_empty() && members.contested.is_empty();
    let has_never_matched = record.working_selector.is_none() || record.working_selector != selector;
    (is_empty && has_never_matched && !record.render.sources.is_empty()).then(|| {
        format!(
            "its nodeSelector ({}) has never selected a node; correct it, or label one",
            selector.unwrap_or_default()
        )
    })
}

pub(crate) fn judge_rollout(rollout: &Rollout, members: &Members) -> Verdict {
    if let Some(failure) = describe_failure(rollout) {
        return Verdict::Failed(failure);
    }
    if let Some(dead_end) = describe_dead_end(rollout, members) {
        return Verdict::Stuck(dead_end);
    }
    let Rollout { pool, record, census, state, is_retrying } = rollout;
    let (mut booting, mut present, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    for (node, pools) in &members.contested {
        skipped.push(format!("{} (in the pools {})", node.name, pools.join(" and ")));
    }
    for member @ Member { node, .. } in &census.members {
        if is_booting(member) {
            booting.push(*node);
        } else if member.skipped() == Some(NEVER_HAD_SOURCES) {
            skipped.push(format!("{} ({NEVER_HAD_SOURCES})", node.name));
        } else if node.foreign && pool.record.is_some() && node.desired != pool.target() {
            // Our controller assigns nothing to a node of the MCD. OpenShift's does, and then our agent reports on it.
            skipped.push(format!("{} ({})", node.name, node.skip_reason().unwrap_or_default()));
        } else {
            present.push(*node);
        }
    }
    let verdict = judge_nodes(&present, Some(pool.target()), skipped);
    let mut text = verdict.text().to_owned();
    if !booting.is_empty() {
        text += &format!("; still joining: {}", describe_nodes(&booting));
    }
    let is_promoted = pool.steering.promoted.is_some();
    let needs_a_person = !is_promoted && record.waits.iter().any(|wait| wait.code.needs_a_person());
    match verdict {
        Verdict::Failed(_) if *is_retrying => Verdict::Waiting(format!("{text}; it is tried again")),
        Verdict::Done(_) | Verdict::Waiting(_) if needs_a_person => {
            Verdict::Stuck(format!("{text}; {}", rollout.describe_state()))
        }
        Verdict::Done(_) if record.open_trial().is_some() => {
            let text = format!("{text}; {}", rollout.describe_state());
            match controller_failure(pool) {
                Some(failure) => Verdict::Stuck(format!("{text}; {failure}")),
                None => Verdict::Waiting(text),
            }
        }
        Verdict::Done(_) | Verdict::Stuck(_) | Verdict::Failed(_) => verdict.with(text),
        _ if matches!(state, RolloutState::AwaitingEvidence(_) | RolloutState::OutsideWindow { .. }) => {
            Verdict::Waiting(format!("{text}; {}", rollout.describe_state()))
        }
        _ if present.iter().any(|node| is_working(node)) => Verdict::Waiting(text),
        _ if pool.is_paused() => {
            Verdict::Stuck(format!("{text}; the pool is paused; to go on, {}", pool.how_to_resume()))
        }
        _ if let Some(failure) = controller_failure(pool) => Verdict::Stuck(format!("{text}; {failure}")),
        // Without a record, OpenShift's controller runs the rollout.
        _ if pool.record.is_none() || matches!(state, RolloutState::Waiting(_) | RolloutState::Updated) => {
            Verdict::Waiting(format!("{text}; waiting for the controller"))
        }
        _ if matches!(state, RolloutState::AwaitingPromotion(_) | RolloutState::NoCanary(_)) && !is_promoted => {
            Verdict::Stuck(format!("{text}; {}", rollout.describe_state()))
        }
        Verdict::Waiting(_) => Verdict::Waiting(format!("{text}; {}", rollout.describe_state())),
    }
}

/// `None` unless what was last applied has failed.
fn describe_failure(rollout: &Rollout) -> Option<String> {
    let Rollout { pool, record, census, state, .. } = rollout;
    let mut parts = Vec::new();
    // However well a revert has gone, the config that it left has failed.
    if let Some(halt) = &pool.halt
        && pool.pin().is_none()
        && halt.reverts(record.asked_for()).is_some()
    {
        parts.push(halt.message(pool.name()));
    }
    match state {
        RolloutState::RollbackFailed(_) => parts.extend([rollout.describe_progress(), rollout.describe_state()]),
        _ if !parts.is_empty() => parts.push(rollout.describe_progress()),
        RolloutState::Halted(halt) | RolloutState::HaltedOnOtherConfig(halt) if halt.stops(pool.target()) => {
            let mut nodes = census.members.iter().map(|member| member.node);
            // The halt ends if the node that failed now succeeds.
            if !nodes.any(|node| halt.came_from(&node.name) && node.desired == pool.target() && is_retrying(node)) {
                parts.push(halt.message(pool.name()));
            }
        }
        _ => {}
    }
    (!parts.is_empty()).then(|| parts.join("; "))
}

fn is_working(node: &Node) -> bool {
    matches!(node.progress(), Progress::Busy | Progress::Probation) && !node.follows_no_config()
}

fn is_retrying(node: &Node) -> bool {
    is_working(node) && !node.is_failing() || node.progress() == Progress::Done && !node.is_paused()
}

/// A new node that has its config assigned, and runs no agent or pod yet. In a pool that autoscales, there is always
/// one.
fn is_booting(&Member { node, progress, targeted, joining, .. }: &Member) -> bool {
    let takes_pods = node.unready.is_none() && node.taints_once_started.is_none();
    joining && targeted && progress == Progress::NoAgent && !takes_pods
}

/// Without a `target`, each node's own desired config counts.
fn judge_nodes(nodes: &[&Node], target: Option<&str>, mut skipped: Vec<String>) -> Verdict {
    let (mut done, mut queued) = (0, 0);
    let (mut busy, mut failed, mut impaired) = (Vec::new(), Vec::new(), Vec::new());
    for &node in nodes {
        let targeted = target.is_none_or(|target| node.desired == target);
        // Under the MCD an agent only observes, but reports all the same.
        let skip_reason = if node.foreign && node.report.is_some() { None } else { node.skip_reason() };
        match (node.progress(), skip_reason) {
            (Progress::Done, _) if targeted => done += 1,
            (Progress::Rejected, _) if targeted => failed.push(node),
            // It would refuse the config until a person has repaired its host.
            (Progress::Held, None) if node.is_blocked() && node.report.as_ref().is_some_and(|it| it.is_failure()) => {
                impaired.push(node)
            }
            (Progress::Impaired, _) if targeted || node.unreadable_report().is_some() => impaired.push(node),
            // Its pod may be on its rollback. If it is not, the agent soon says `NotFollowing`.
            (Progress::Busy, _) if node.has_lost_its_pod() && !node.is_paused() => busy.push(node),
            (_, Some(why)) => skipped.push(format!("{} ({why})", node.name)),
            (Progress::Busy | Progress::Probation, _) => busy.push(node),
            _ => queued += 1,
        }
    }
    let mut text = match target {
        Some(target) => format!("{done} of {} nodes run {target}", nodes.len()),
        None => format!("{done} of {} nodes are done", nodes.len()),
    };
    let holds_a_slot = impaired.iter().any(|node| !node.is_blocked());
    let skipped = (!skipped.is_empty()).then(|| some_of(&skipped, 5));
    let [failed, busy, impaired] =
        [failed, busy, impaired].map(|nodes| (!nodes.is_empty()).then(|| describe_nodes(&nodes)));
    for (label, names) in
        [("failed:", &failed), ("waiting for", &busy), ("degraded:", &impaired), ("skipped:", &skipped)]
    {
        text.extend(names.iter().map(|names| format!("; {label} {names}")));
    }
    match (failed, busy, impaired) {
        (Some(_), _, _) => Verdict::Failed(text),
        (_, Some(_), _) => Verdict::Waiting(text),
        // A node that only refuses holds up no other.
        (_, _, Some(_)) if queued == 0 || holds_a_slot => Verdict::Stuck(text),
        _ if queued > 0 => Verdict::Waiting(text),
        _ if skipped.is_some() => Verdict::Stuck(text),
        _ => match overridden(nodes) {
            Some(fields) => Verdict::Stuck(format!(
                "{text}, but this is not in effect: {fields}. Remove the cause, or take the field out of the config"
            )),
            None => Verdict::Done(text),
        },
    }
}

#[cfg(test)]
mod tests;
