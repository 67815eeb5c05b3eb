//! What `plan` has found. It is also its JSON.

use agent_fleet::forecast::{NodeForecast, Summary};
use agent_rollout::decision::forecast::RolloutForecast;
use serde::Serialize;

use crate::cli::objects::InFile;
use crate::cli::output::Exit;
use crate::cli::verdict::Verdict;

#[derive(Default, Serialize)]
pub(super) struct PlanOutput {
    pub nodes: Vec<NodeForecast>,
    pub summary: Summary,
    /// Empty where OpenShift's controller renders, or only some nodes are planned.
    pub rollouts: Vec<RolloutForecast>,
    /// Of the objects themselves.
    pub problems: Vec<InFile>,
    /// Each as `Kind name`.
    pub pruned: Vec<String>,
}

impl PlanOutput {
    pub(super) fn new(nodes: Vec<NodeForecast>) -> Self {
        Self { summary: Summary::count(&nodes), nodes, ..Self::default() }
    }

    pub(super) fn verdict_on_objects(&self) -> Verdict {
        Verdict::of(self.problems.iter().map(|it| &it.problem))
    }

    pub(super) fn exit(&self, is_strict: bool) -> Exit {
        let nodes_warn = self.nodes.iter().any(|node| !node.problems.is_empty() || !node.overridden.is_empty());
        match self.verdict_on_objects().exit(is_strict) {
            _ if self.summary.refused > 0 || is_strict && nodes_warn => Exit::Refused,
            Exit::Done if self.nodes.iter().any(|node| node.is_a_blind_spot) => Exit::Failed,
            exit => exit,
        }
    }
}
