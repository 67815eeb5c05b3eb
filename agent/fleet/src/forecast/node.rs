//! What one node would do with the config that it would be given, and on another kubelet.

use std::collections::BTreeMap;
use std::fmt;

use agent_api::reason::{NodeState, Reason};
use agent_api::text::some_of;
use agent_config::kubelet::diff;
use agent_config::kubelet::inputs::Inputs;
use agent_config::kubelet::problem::{Problem, ProblemCode, Severity};
use agent_config::kubelet::sizing::Sizing;
use agent_config::kubelet::validate;
use agent_config::kubelet::version::Version;
use agent_config::machine_config::COMPLETE_PATH;
use agent_config::machine_config::desired::Desired;
use agent_config::openshift::McdUpdate;
use agent_config::plan::{
    self, ChangeRequest, Cluster, ClusterFacts, Disruption, NodeInput, Overridden, Plan, Pod, Purpose, Room,
};
use agent_rollout::census::NEVER_HAD_SOURCES;
use agent_rollout::render::rendered::Rendered;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::pools::FleetChange;
use super::secrets;
use super::target::PoolConfig;
use crate::member::{Member, UnknownReason};
use crate::report::{Kubelet, NodeReport};

/// What a change does to a node, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Refused,
    Reboot,
    Drain,
    Restart,
    None,
    Unknown,
}

/// Why a change would not be made on a node for now.
#[derive(Debug)]
pub enum Wait {
    /// The node would not be given the config.
    Rollout(&'static str),
    /// The node would be given the config, and report this.
    Node(Reason),
}

impl Wait {
    /// The same for nodes that wait for the same cause, whatever their pods are called.
    pub fn kind(&self) -> String {
        match self {
            Self::Rollout(why) => (*why).to_owned(),
            Self::Node(reason) => reason.code.to_string(),
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rollout(why) => f.write_str(why),
            Self::Node(reason) => reason.fmt(f),
        }
    }
}

impl Serialize for Wait {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What a change would do to one node. It is an item of `nodes` in `plan -o json`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeForecast {
    pub node: String,
    /// After the change.
    pub pool: Option<String>,
    pub disruption: Class,
    /// Why it is that class, or why it is unknown.
    pub cause: Option<String>,
    pub waits: Option<Wait>,
    pub changes: Vec<diff::Change>,
    /// What the values that follow the node's size come to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sizing: Option<Sizing>,
    /// Errors first.
    pub problems: Vec<Problem>,
    pub overridden: Vec<Overridden>,
    pub pods_at_risk: Vec<String>,
    pub notes: Vec<String>,
    /// What only the node can check, when the change comes.
    pub left_to_node: Vec<String>,
    /// On another kubelet: the feature gates whose default changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new_gate_defaults: Vec<String>,
    /// Why the node is unknown.
    #[serde(skip)]
    pub unknown_reason: Option<UnknownReason>,
    /// The node itself would wait, whether or not its pool does.
    #[serde(skip)]
    pub is_blocked: bool,
    /// It is unknown, or runs a kubelet that we have no facts of, and would not be left as it is.
    #[serde(skip)]
    pub is_a_blind_spot: bool,
    /// The files that it would have.
    #[serde(skip)]
    pub files: Option<Inputs>,
    /// Empty for a node that is left as it is.
    #[serde(skip)]
    pub room: Vec<Room>,
}

/// The config that a node would be given.
pub(super) struct AssignedConfig<'a> {
    pub desired: &'a Desired,
    /// `None` unless OpenShift's controller renders it.
    pub update: Option<&'a McdUpdate>,
}

impl NodeForecast {
    /// For a node that is left as it is.
    pub fn unchanged(member: &Member) -> Self {
        let unknown_reason = member.kubelet().err();
        Self {
            node: member.name().to_owned(),
            pool: member.pool.clone(),
            disruption: if unknown_reason.is_some() { Class::Unknown } else { Class::None },
            cause: unknown_reason.as_ref().map(UnknownReason::to_string),
            unknown_reason,
            waits: None,
            changes: Vec::new(),
            sizing: None,
            problems: Vec::new(),
            overridden: Vec::new(),
            pods_at_risk: Vec::new(),
            notes: Vec::new(),
            left_to_node: Vec::new(),
            new_gate_defaults: Vec::new(),
            is_blocked: false,
            is_a_blind_spot: false,
            files: None,
            room: Vec::new(),
        }
    }

    /// Adds what the kubelet of `version` would make of the node after the change. The files are let go either way.
    pub fn on_kubelet(mut self, version: Option<Version>, member: &Member) -> Self {
        let files = self.files.take();
        let Some(version) = version else { return self };
        let Ok((_, kubelet)) = member.kubelet() else { return Self { is_a_blind_spot: true, ..self } };
        let files = files.unwrap_or_else(|| kubelet.disk.inputs());
        let upgrade = plan::upgrade(kubelet.loaded().as_ref(), &files, &kubelet.host, version);
        self.notes.extend(upgrade.note_on_gates().into_iter().chain(version.missing_facts()));
        for change in upgrade.changes {
            match self.changes.iter_mut().find(|earlier| earlier.field == change.field) {
                Some(earlier) => *earlier = diff::Change { from: earlier.from.take(), ..change },
                None => self.changes.push(change),
            }
        }
        self.new_gate_defaults = upgrade.gates;
        if files.version != Some(version) && matches!(self.disruption, Class::None | Class::Restart) {
            let from = files.version.map_or_else(|| member.kubelet_version.clone(), |it| it.to_string());
            (self.disruption, self.cause) = (
                Class::Drain,
                Some(format!("the kubelet goes from {from} to {version}, and another minor version needs a drain")),
            );
        }
        for problem in upgrade.problems {
            self.add(kubelet.disk.with_true_error(problem));
        }
        self
    }

    fn add(&mut self, problem: Problem) {
        if problem.is_error() {
            (self.disruption, self.cause) = (Class::Refused, None);
            self.left_to_node.clear();
        }
        self.problems.push(problem);
        validate::sort(&mut self.problems);
    }

    fn warn(&mut self, code: ProblemCode, message: String) {
        self.add(Problem::new(Severity::Warning, code, message));
    }

    fn take_in(&mut self, plan: Plan) {
        self.disruption = match plan.disruption {
            Disruption::None => Class::None,
            Disruption::Drain => Class::Drain,
            Disruption::Restart => Class::Restart,
            Disruption::Reboot => Class::Reboot,
            Disruption::Refused => Class::Refused,
        };
        if self.disruption != Class::Refused {
            self.files = plan.target.map(|target| target.inputs);
        }
        // The lines are those of a rendered file, which nobody wrote.
        for problem in plan.problems {
            self.add(problem.at(None));
        }
        (self.cause, self.changes, self.overridden) = (plan.cause, plan.changes, plan.overridden);
        self.is_a_blind_spot |= plan.missing_facts.is_some();
        self.is_blocked = plan.waits.is_some();
        match plan.waits {
            Some(reason) if self.waits.is_some() => self.notes.push(reason.to_string()),
            Some(reason) => self.waits = Some(Wait::Node(reason)),
            None => {}
        }
        self.sizing = plan.sizing;
        self.pods_at_risk = plan.pods_at_risk;
        self.notes.extend(plan.notes.into_iter().chain(plan.missing_facts));
    }
}

impl FleetChange {
    /// For each of `members`, on the kubelet of `version` if that is given. `pods` are by node.
    pub fn forecast_all(
        &self,
        members: &[Member],
        mut pods: BTreeMap<String, Vec<Pod>>,
        version: Option<Version>,
    ) -> Vec<NodeForecast> {
        let pods: Vec<_> = members.iter().map(|member| pods.remove(member.name()).unwrap_or_default()).collect();
        members
            .par_iter()
            .zip(pods)
            .map(|(member, pods)| self.forecast(member, pods).on_kubelet(version, member))
            .collect()
    }

    /// `pods` are those on the node.
    pub fn forecast(&self, member: &Member, pods: Vec<Pod>) -> NodeForecast {
        let mut forecast = NodeForecast { pool: None, ..NodeForecast::unchanged(member) };
        let given = self.given(member, &mut forecast);
        let pools_config = given.as_ref().ok().and_then(|given| Some(given.as_ref()?.desired));
        let with_override = pools_config.and_then(|desired| self.add_override(member, desired));
        let given = given.map(|given| {
            given.map(|it| AssignedConfig { desired: with_override.as_ref().unwrap_or(it.desired), ..it })
        });
        let is_new = |given: &AssignedConfig| {
            member.config_hash() != Some(&given.desired.hash().to_string())
                || given.update.is_some_and(|update| !update.outside_kubelet_conf().is_empty())
        };
        match (member.kubelet(), given) {
            (Err(unknown_reason), Ok(given)) => {
                forecast.is_a_blind_spot = unknown_reason != UnknownReason::NoAgent && given.iter().any(is_new)
            }
            (Err(_), Err(_)) => {}
            (Ok(_), Err(problem)) => forecast.add(problem),
            (Ok((report, kubelet)), Ok(given)) => {
                if matches!(report.agent.state, NodeState::Degraded | NodeState::Unreconcilable)
                    && let Some(reason) = &report.agent.reason
                {
                    forecast.notes.push(format!("it is {} now: {reason}", report.agent.state));
                }
                let Some(given) = given.filter(is_new) else { return forecast };
                let applied = report.agent.current_config.as_ref().and_then(|name| self.before.machine_config(name));
                let applied = applied.and_then(|config| config.content.as_ref().ok());
                let plan = plan_for(member, (report, kubelet), &given, applied, pods.clone());
                if let Some(target) = &plan.target {
                    forecast.room = plan::find_room(&kubelet.disk.inputs(), &target.inputs, &kubelet.host, &pods);
                }
                self.add_context(member, &mut forecast, plan::removed_fields(applied, given.desired, &plan.changes));
                forecast.left_to_node = plan::left_to_node(&plan, &kubelet.host);
                if report.past.is_partial {
                    forecast
                        .left_to_node
                        .push("that the config has not failed on it more than ten failures ago".to_owned());
                }
                forecast.take_in(plan);
            }
        }
        forecast
    }

    /// What a node that has an override would be given for its pool's config. `None` if that is the config as it is.
    fn add_override(&self, member: &Member, desired: &Desired) -> Option<Desired> {
        let node = &member.for_rollout;
        node.current_override()?;
        if desired.name.as_deref() == Some(node.current()) {
            return self.before.machine_config(node.current_config())?.content.clone().ok();
        }
        let kept = self
            .after
            .overrides
            .iter()
            .find(|it| it.meta.name == member.name() && it.is_kept_by(node, self.after.objects.read_at))?;
        let files = desired
            .complete
            .iter()
            .map(|it| (COMPLETE_PATH, it))
            .chain(desired.overlays.iter().map(|(path, it)| (path.as_str(), it)));
        let [pool] = self.after.claimants(member)[..] else { return None };
        kept.on_top_of(&Rendered::new(pool, files))
    }

    /// Notes the node's pool, and why it would be given nothing.
    fn given(&self, member: &Member, forecast: &mut NodeForecast) -> Result<Option<AssignedConfig<'_>>, Problem> {
        let node = &member.for_rollout;
        let pool = match self.after.claimants(member)[..] {
            [pool] => pool,
            [] => {
                if let [left] = self.before.claimants(member)[..] {
                    forecast.warn(
                        ProblemCode::LeavesPool,
                        format!("it leaves the pool {left} and joins none, so it keeps what it has for good"),
                    );
                }
                // A node in no pool follows the MachineConfig that someone has named on it.
                let named = self.after.machine_config(&node.desired).filter(|config| config.is_source());
                let desired = named.map(|config| config.content.as_ref().map_err(Problem::clone)).transpose()?;
                return Ok(desired.map(|desired| AssignedConfig { desired, update: None }));
            }
            ref several => {
                let pools = several.join(" and ");
                forecast.warn(
                    ProblemCode::SeveralPools,
                    format!("the pools {pools} all select it, so none manages it; change their nodeSelector"),
                );
                return Ok(None);
            }
        };
        forecast.pool = Some(pool.to_owned());
        match self.targets.get(pool) {
            Some(PoolConfig::Held(why)) => {
                Err(Problem::error(ProblemCode::PoolHeld, format!("the pool keeps its present config: {why}")))
            }
            Some(PoolConfig::OfOpenShift { desired, update }) => {
                Ok(Some(AssignedConfig { desired, update: Some(update) }))
            }
            Some(PoolConfig::Ours(_) | PoolConfig::WithoutSources(_)) if node.foreign => {
                forecast.warn(
                    ProblemCode::ManagedByOpenShift,
                    "OpenShift's machine-config daemon manages it, so our controller gives it nothing".to_owned(),
                );
                Ok(None)
            }
            Some(PoolConfig::WithoutSources(_)) if self.after.pool(pool).is_some_and(|pool| pool.spares(node)) => {
                forecast.warn(ProblemCode::NotSelected, NEVER_HAD_SOURCES.to_owned());
                Ok(None)
            }
            Some(PoolConfig::Ours(desired) | PoolConfig::WithoutSources(desired)) if !node.terminating => {
                Ok(Some(AssignedConfig { desired, update: None }))
            }
            Some(PoolConfig::Ours(_) | PoolConfig::WithoutSources(_)) | None => Ok(None),
        }
    }

    /// Warns of what a move between pools takes away, and of what the change would wait for.
    fn add_context(&self, member: &Member, forecast: &mut NodeForecast, removed_fields: Vec<String>) {
        let Some(pool) = forecast.pool.as_ref().and_then(|name| self.after.pool(name)) else { return };
        let joined = pool.name();
        if let [left] = self.before.claimants(member)[..]
            && left != joined
            && !removed_fields.is_empty()
        {
            forecast.warn(ProblemCode::RemovedFields, format!(
                "it moves from the pool {left} to {joined}, and so loses {}. To keep them, add the role {left} to its \
                 machineConfigSelector",
                some_of(&removed_fields, 8)
            ));
        }
        let of_node = if member.for_rollout.foreign { None } else { member.for_rollout.skip_reason() };
        forecast.waits = of_node.or(pool.is_paused().then_some("its pool is paused")).map(Wait::Rollout);
    }
}

/// Assesses the given config on what the node has reported.
pub(super) fn plan_for(
    member: &Member,
    (report, kubelet): (&NodeReport, &Kubelet),
    given: &AssignedConfig,
    applied: Option<&Desired>,
    pods: Vec<Pod>,
) -> Plan {
    let desired = given.desired.clone().for_mode(report.agent.mode);
    let node = NodeInput {
        cluster: Cluster::Known(ClusterFacts::new(&member.node, pods).into()),
        request: ChangeRequest {
            purpose: Purpose::Follow,
            original: Some(desired.clone()),
            mcd_update: McdUpdate { in_gate: Some(report.gated.clone()), ..given.update.cloned().unwrap_or_default() },
        },
        ..report.node_input(kubelet)
    };
    let mut plan = plan::assess(&node, &secrets::mask_those_kept(&desired, applied)).plan;
    plan.problems = plan.problems.into_iter().map(|problem| kubelet.disk.with_true_error(problem)).collect();
    plan
}
