//! What a KubeletOverride would do to its node.

use agent_api::text::some_of;
use agent_config::kubelet::fields::is_within;
use agent_config::machine_config::desired::Desired;
use agent_config::plan::{Disruption, Plan, Pod};
use agent_rollout::cluster::Cluster;
use agent_rollout::node::Node;
use agent_rollout::overrides::{NodeOverride, PlanVerdict};

use super::node::{AssignedConfig, plan_for};
use crate::member::Member;

/// The most lines of a plan that an override's status holds.
const MOST_LINES: usize = 50;

/// All that the assessment of an override needs, besides its node's report and pods.
pub struct OverrideRequest {
    desired: Desired,
    /// The config that the node runs.
    applied: Desired,
    fields: Vec<String>,
    may_evict: bool,
}

impl OverrideRequest {
    /// The error says why it cannot be assessed yet.
    pub fn new(it: &NodeOverride, node: Option<&Node>, cluster: &Cluster) -> Result<Self, String> {
        let find = || {
            let desired = it.on_top_of(cluster.machine_config(node?.current())?.ours.as_ref()?)?;
            Some((desired, cluster.machine_config(node?.current_config())?.content.clone().ok()?))
        };
        let (desired, applied) =
            find().ok_or("the node does not run a config of its pool; `kubelet-agent nodes` says why")?;
        let fields = it.values().into_iter().map(|(field, _)| field).collect();
        Ok(Self { desired, applied, fields, may_evict: it.spec.evict_to_apply })
    }

    /// Returns the plan too, as lines for people.
    pub fn assess(&self, (member, pods): (Member, Vec<Pod>)) -> (PlanVerdict, Vec<String>) {
        let (report, kubelet) = match member.kubelet() {
            Ok(known) => known,
            Err(why) => return (PlanVerdict::Unknown(why.to_string()), Vec::new()),
        };
        if report.policy.never_waits {
            return (
                PlanVerdict::Refused("the node's agent is too old for overrides; upgrade it".to_owned()),
                Vec::new(),
            );
        }
        if report.agent.current_config != self.applied.name {
            return (PlanVerdict::Unknown("the node has just changed its config".to_owned()), Vec::new());
        }
        let given = AssignedConfig { desired: &self.desired, update: None };
        let plan = plan_for(&member, (report, kubelet), &given, Some(&self.applied), pods);
        (self.judge(&plan), describe(&plan))
    }

    fn judge(&self, plan: &Plan) -> PlanVerdict {
        let is_ours = |field: &str| self.fields.iter().any(|it| is_within(field, it) || is_within(it, field));
        let overridden: Vec<_> =
            plan.overridden.iter().filter(|it| is_ours(&it.field)).map(ToString::to_string).collect();
        let errors: Vec<_> =
            plan.problems.iter().filter(|it| it.is_error()).map(|it| it.clone().at(None).to_string()).collect();
        if !errors.is_empty() {
            PlanVerdict::Refused(some_of(&errors, 3))
        } else if !overridden.is_empty() {
            PlanVerdict::Refused(format!(
                "this would have no effect: {}. Remove that cause first",
                some_of(&overridden, 5)
            ))
        } else if !self.may_evict && !plan.pods_at_risk.is_empty() {
            PlanVerdict::Refused(format!(
                "it would end {}; to accept that, add --disrupt-pods",
                some_of(&plan.pods_at_risk, 5)
            ))
        } else {
            PlanVerdict::Accepted
        }
    }
}

fn describe(plan: &Plan) -> Vec<String> {
    let mut lines = vec![
        match plan.disruption {
            Disruption::None => "No running value changes, so the kubelet is not restarted",
            Disruption::Restart => "The kubelet is restarted",
            Disruption::Drain => "The node is drained, and its kubelet restarted",
            Disruption::Reboot | Disruption::Refused => "The node would refuse it",
        }
        .to_owned(),
    ];
    lines.extend(plan.changes.iter().map(|change| format!("  {change}")));
    if !plan.pods_at_risk.is_empty() {
        lines.push(format!("  ends: {}", some_of(&plan.pods_at_risk, 20)));
    }
    lines.extend(
        plan.problems.iter().filter(|it| !it.is_error()).map(|it| format!("  warning: {}", it.clone().at(None))),
    );
    lines.extend(plan.waits.iter().map(|reason| format!("  waits: {reason}")));
    lines.extend(plan.notes.iter().map(|note| format!("  note: {note}")));
    lines.truncate(MOST_LINES);
    lines
}
