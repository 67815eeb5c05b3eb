//! The plan for a file that holds one config.

use std::path::Path;

use agent_api::digest::Digest;
use agent_config::kubelet::problem::{Problem, ProblemCode};
use agent_config::machine_config::desired::Desired;
use agent_config::machine_config::file::manifest::Contents;
use agent_config::machine_config::file::{self, Reading};
use agent_config::machine_config::kubelet_config::AUTO_SIZING;
use agent_config::openshift;
use agent_config::plan::{self, Assumed, Plan};
use serde_json::Value;

use super::args::Args;
use super::sizes::Plans;
use crate::cli::objects::{self, InFile};

/// The old config, and the rest that is known of the node.
pub(super) type Surroundings = Result<(Option<Desired>, Assumed), Problem>;

pub(super) struct Checked {
    pub plans: Plans,
    /// The file holds a config, whether or not that is valid.
    pub was_read: bool,
    /// As in `Reading`.
    embedded_at: Option<usize>,
}

impl Checked {
    pub(super) fn unreadable(hash: Digest, problem: Problem) -> Self {
        Self { plans: Plan::unreadable(hash, problem).into(), was_read: false, embedded_at: None }
    }

    /// Whether the file is a faulty pool or policy, or has a misspelt kind. Then only `contents` says what is wrong.
    pub(super) fn is_of_another_kind(&self, contents: &Contents) -> bool {
        let is_about_the_kind = |problem: &Problem| problem.field == "kind";
        let mut problems = self.plans.overall.problems.iter().chain(&contents.problems);
        !self.was_read && !contents.problems.is_empty() && problems.any(is_about_the_kind)
    }

    /// With lines that count in the file itself.
    pub(super) fn problems_in(&self, path: &Path) -> Vec<InFile> {
        let placed = |problem: &Problem| match (self.embedded_at, problem.line) {
            (Some(start), Some(line)) => {
                problem.clone().with_context(format!("on line {line} of the embedded config")).at(Some(start))
            }
            _ => problem.clone(),
        };
        self.plans
            .overall
            .problems
            .iter()
            .map(|it| InFile { file: Some(objects::name(path)), problem: placed(it) })
            .collect()
    }
}

pub(super) fn check(path: &Path, bytes: &[u8], args: &Args, surroundings: Surroundings) -> Checked {
    let reading = match file::read_named(path, bytes, args.merge) {
        Ok(reading) => reading,
        Err(problem) => return Checked::unreadable(Digest::sha256([bytes]), problem),
    };
    let (old, assumed) = match surroundings {
        Ok(read) => read,
        Err(problem) => return Checked::unreadable(reading.desired.hash(), problem),
    };
    let plans = Plans::at(&args.size, &assumed, |assumed| decide(&reading, old.as_ref(), args, assumed));
    Checked { plans, was_read: true, embedded_at: reading.embedded_at }
}

fn decide(reading: &Reading, old: Option<&Desired>, args: &Args, assumed: &Assumed) -> Plan {
    let mut around_it = reading.problems.clone();
    let mut plan = match old.filter(|old| args.is_merged_by_openshift(old)) {
        Some(old) => {
            let sizes_itself = reading.spec.as_ref().is_some_and(|spec| spec["autoSizingReserved"] == true);
            around_it.retain(|problem| !(sizes_itself && problem.field == AUTO_SIZING));
            openshift::plan_offline(&reading.desired, reading.spec.as_ref(), old, assumed)
        }
        None => {
            let mut plan = plan::plan_offline(&reading.desired, old, assumed);
            plan.problems.extend(beyond_the_kubelet(&reading.desired, old));
            if args.controller.is_none() {
                plan.problems.extend(not_for_openshift(reading.spec.as_ref()));
            }
            plan
        }
    };
    reading.locate(&mut plan.problems);
    for problem in around_it {
        plan.add(problem);
    }
    plan.problems.extend(args.unknown_version());
    plan
}

pub(super) fn not_for_openshift(spec: Option<&Value>) -> Vec<Problem> {
    let Some(asked) = spec.and_then(|spec| spec["kubeletConfig"].as_object()) else { return Vec::new() };
    let message = "our controller takes it, but OpenShift's refuses a KubeletConfig that sets it";
    let forbidden = openshift::forbidden(asked)
        .into_iter()
        .map(|field| Problem::warning(ProblemCode::RefusedByOpenShift, message).on(field));
    let unresolved = openshift::unresolved(asked).into_iter().take(1).map(Problem::into_warning);
    forbidden.chain(unresolved).collect()
}

/// A warning about the parts of a MachineConfig that are never applied.
fn beyond_the_kubelet(desired: &Desired, old: Option<&Desired>) -> Option<Problem> {
    if let Some(old) = old.filter(|old| old.name.is_some() && desired.name.is_some()) {
        let changed = desired.ignored_changes(&old.ignored_sections());
        let message = format!(
            "content that is not the kubelet's changes too ({}); a node refuses that unless `accept_ignored_changes` \
             is set",
            changed.join(", ")
        );
        return (!changed.is_empty()).then(|| Problem::warning(ProblemCode::IgnoredContent, message));
    }
    let nothing = desired.complete.is_none() && desired.overlays.is_empty();
    nothing.then(|| {
        Problem::warning(ProblemCode::EmptyConfig, "it holds no kubelet configuration, so there is nothing to apply")
    })
}
