//! What a change asks of a node: nothing, a restart, or a drain first.

use agent_api::text::some_of;

use super::context::Planner;
use crate::kubelet::diff;
use crate::kubelet::effective::Effective;
use crate::kubelet::problem::Problem;
use crate::plan::disruption::{self, Disruption, DrainCause};
use crate::plan::eviction::DrainScope;
use crate::plan::facts::Pod;
use crate::plan::fit::Fit;
use crate::plan::input::Running;
use crate::plan::outcome::Plan;
use crate::plan::{admission, capacity, pressure, providers, usage};

impl Planner<'_> {
    /// Fills in the changes, the disruption and the pods at risk.
    pub(super) fn add_effects(&self, plan: &mut Plan) -> Vec<Problem> {
        if let Some(from) = &self.from {
            plan.changes = diff::changes(from, &self.to);
        }
        let Some(cause) = self.find_restart_cause(plan) else { return Vec::new() };
        let (host, cluster) = (self.node.host.as_ref(), self.node.cluster.facts());
        if let Some(host) = host {
            plan.pressure = pressure::at_next_start(self.from.as_ref().unwrap_or(&self.to), &self.to, host, cluster);
        }
        let drains = self.find_whole_node_drains(plan);
        plan.checkpoints = drains.iter().filter_map(|drain| drain.checkpoint.map(str::to_owned)).collect();
        plan.checkpoints.sort_unstable();
        plan.checkpoints.dedup();

        let Fit { causes, mut evicted, replaced, harmed, mut problems } = self.admit_pods();
        if drains.is_empty() && !self.node.policy.never_waits {
            plan.drain_scope = DrainScope::Pods(evicted.clone());
        }
        let causes: Vec<_> = drains.into_iter().map(|drain| drain.cause).chain(causes).collect();
        if causes.is_empty() {
            (plan.disruption, plan.cause) = (Disruption::Restart, Some(cause));
            plan.notes.extend(admission::readiness_note(&self.to, cluster));
        } else {
            (plan.disruption, plan.cause) = (Disruption::Drain, Some(some_of(&causes, 3)));
            let pods = cluster.into_iter().flat_map(|cluster| &cluster.pods);
            evicted.extend(pods.filter(|pod| plan.drain_scope.covers(pod)).map(Pod::full_name));
        }
        for (name, why) in replaced {
            plan.notes.push(format!("any restart ends {name}, which its DaemonSet then replaces: {why}"));
            plan.replaced_pods.push(name);
        }
        evicted.extend(harmed.into_iter().chain(plan.replaced_pods.clone()));
        plan.pods_at_risk = evicted.into_iter().collect();

        if let Some(from) = &self.from {
            problems.extend(providers::warnings(from, (&self.to, self.target), host, cluster));
            problems.extend(providers::find_lack_of_addresses(from, (&self.to, self.target), host, cluster));
            problems.extend(disruption::caveats(&plan.changes));
            problems.extend(disruption::left_pinned(from, &self.to, cluster));
        }
        problems
    }

    fn find_restart_cause(&self, plan: &Plan) -> Option<String> {
        let fields: Vec<_> = plan.changes.iter().map(|change| change.field.as_str()).collect();
        match &self.node.running {
            _ if !fields.is_empty() => Some(some_of(&fields, 3)),
            Running::Unknown { .. } => Some("the kubelet is not known to be running on this config".to_owned()),
            Running::Loaded(loaded) if Effective::combine(loaded).is_err() => {
                Some("the current config cannot be read".to_owned())
            }
            Running::Loaded(_) if self.owes_a_restart() => Some("`rollout restart` asks for it".to_owned()),
            Running::Loaded(_) => None,
        }
    }

    /// The causes that concern every container, whatever runs on the node.
    fn find_whole_node_drains(&self, plan: &Plan) -> Vec<DrainCause> {
        let mut drains = match &self.from {
            Some(from) => disruption::drains(&plan.changes, from, &self.to),
            None => Vec::new(),
        };
        for stale in self.node.host.iter().flat_map(|host| disruption::stale_checkpoints(&self.to, host)) {
            if drains.iter().all(|known| known.checkpoint != stale.checkpoint) {
                drains.push(stale);
            }
        }
        drains
    }

    /// Admits the running pods as the next kubelet would. Room comes last, since an evicted pod frees some.
    fn admit_pods(&self) -> Fit {
        let (host, cluster) = (self.node.host.as_ref(), self.node.cluster.facts());
        let mut fit = Fit::default();
        if let Some(from) = &self.from {
            admission::check_config(&mut fit, (self.read_configz().as_ref().unwrap_or(from), &self.to), cluster);
            if let Some(host) = host {
                usage::check(&mut fit, (from, &self.to), host, cluster);
            }
            fit.problems = self.unless_allowed(fit.problems);
        }
        if let Some(cluster) = cluster {
            admission::check_any_restart(&mut fit, &self.to, host, cluster);
        }
        capacity::check(&mut fit, (self.from.as_ref().unwrap_or(&self.to), &self.to), host, cluster);
        fit
    }
}
