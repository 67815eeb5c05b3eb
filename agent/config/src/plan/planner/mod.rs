//! Compares a desired config with a node's files: what changes, what is wrong, and how disruptive it is.

mod context;
mod effects;
mod host_edits;
mod objections;
mod offline;
mod sources;

use std::collections::BTreeSet;
use std::path::PathBuf;

use agent_api::condition::Blame;
use agent_api::report::Mode;

use self::context::{ComparedWith, Planner};
pub use self::offline::{Assumed, plan_offline};
use self::sources::{locate_request, read_sources};
use super::disruption::Disruption;
use super::facts::HostFacts;
use super::input::{NodeInput, Running};
use super::outcome::Plan;
use super::target::{Target, target};
use super::{overridden, waiting_edits};
use crate::kubelet::effective::{Effective, same_meaning};
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::sizing;
use crate::kubelet::validate::{self, Scope};
use crate::kubelet::version::Version;
use crate::machine_config::desired::Desired;

pub(super) fn plan(desired: &Desired, node: &NodeInput) -> Plan {
    decide(desired, node, ComparedWith::Node, None)
}

fn decide(desired: &Desired, node: &NodeInput, compared_with: ComparedWith, machine: Option<&HostFacts>) -> Plan {
    let mut plan = Plan::empty(desired.hash());
    let version = node.host.as_ref().and_then(|host| host.version).or(node.disk.version);
    plan.missing_facts = version.and_then(Version::missing_facts);
    let in_effect = compared_with.in_effect(node);
    let sources = read_sources(desired, version, &in_effect, &mut plan.problems);
    match node.target(desired) {
        Ok(target) => {
            plan.sizing.clone_from(&target.sizing);
            let base_known = matches!(compared_with, ComparedWith::Node | ComparedWith::OldFile { whole: true });
            let scope = Scope { version, base_unknown: !base_known && desired.complete.is_none() };
            let (to, unloadable) = Effective::as_far_as_possible(&target.inputs);
            let from = match compared_with {
                ComparedWith::Alone => None,
                ComparedWith::Node | ComparedWith::OldFile { .. } => Effective::despite_bad_values(node.earlier()),
            };
            let in_effect = in_effect.into_iter().filter_map(Effective::despite_bad_values).collect();
            let planner =
                Planner { desired, node, machine, compared_with, scope, sources, target: &target, in_effect, from, to };
            planner.fill(&mut plan, unloadable);
            plan.target = Some(target);
        }
        Err(problems) => {
            // A desired file that does not parse is already reported, with its name.
            let readable = sources.len() == desired.overlays.len() + desired.complete.iter().count();
            if readable {
                let is_new = |it: &Problem| {
                    it.field.is_empty()
                        || plan.problems.iter().all(|known| known.field != it.field || !known.is_error())
                };
                let located: Vec<_> =
                    problems.into_iter().filter(is_new).map(|it| locate_request(&sources, it)).collect();
                plan.problems.extend(located);
            }
            plan.changed = compared_with != ComparedWith::Alone;
        }
    }
    validate::sort(&mut plan.problems);
    if plan.problems.iter().any(Problem::is_error) {
        plan.disruption = Disruption::Refused;
        plan.cause = None;
        plan.notes.clear();
    }
    plan
}

impl Planner<'_> {
    fn fill(&self, plan: &mut Plan, unloadable: Vec<(PathBuf, Problem)>) {
        plan.changed = self.compared_with != ComparedWith::Alone && self.target.inputs.files != self.node.disk.files;
        let asked: Vec<_> = self.sources.iter().map(|source| &source.document.value).collect();
        plan.overridden = overridden::find(&asked, &self.target.inputs, &self.to);
        overridden::use_openshifts_values(&mut plan.overridden, self.desired, &self.target.inputs, &self.to);
        if self.compared_with == ComparedWith::Node {
            let host = self.node.host.as_ref();
            overridden::add_ineffective(&mut plan.overridden, self.desired, &asked, &self.to, host);
        }

        let is_the_base = |(path, problem): &&(PathBuf, Problem)| {
            self.node.disk.config_file.as_ref() == Some(path) && problem.field.is_empty()
        };
        // Without it there is no telling what would change.
        if let Some((path, problem)) = unloadable.iter().find(is_the_base)
            && self.compared_with == ComparedWith::Node
            && self.desired.complete.is_none()
            && !self.is_already_loaded()
        {
            let problem = problem.clone().in_file(path).blaming(Blame::Host);
            plan.problems.push(problem.with_remedy(match self.node.mode {
                Mode::Apply => "Repair that file, or run `kubelet-agent rollback`",
                Mode::Observe => "Repair that file",
            }));
            return;
        }

        let mut found = Vec::new();
        if self.compared_with != ComparedWith::Alone && (self.owes_a_restart() || !self.is_already_loaded()) {
            found = self.add_effects(plan);
        }
        let left_alone = self.compared_with == ComparedWith::Node && plan.disruption == Disruption::None;
        let reported: BTreeSet<_> = plan.problems.iter().map(|problem| problem.field.clone()).collect();
        for (path, problem) in unloadable {
            if problem.field.is_empty() || !reported.contains(&problem.field) {
                let is_ours = self.node.disk.own_paths().any(|own| own == path);
                let problem = problem.in_file(&path).blaming(if is_ours { Blame::Config } else { Blame::Host });
                plan.problems.push(if left_alone { problem.into_warning() } else { problem });
            }
        }
        found.extend(if left_alone { self.fatal_at_a_later_start(plan.changed) } else { self.fatal() });
        if !left_alone {
            // To load those is what such a restart is for, and the plan lists them as its changes.
            if !self.owes_a_restart() {
                found.extend(waiting_edits::find(self.desired, self.node));
            }
            found.extend(self.data_loss());
            validate::harm::add_for_other_fields(&mut found, self.harm());
            let refused = self.protected();
            plan.protected = refused.iter().filter(|it| it.is_error()).map(|problem| problem.field.clone()).collect();
            found.extend(refused);
            found.extend(self.find_protected_edits());
            let explained = plan.problems.iter().chain(&found).any(|it| {
                it.is_error() && !matches!(it.code, ProblemCode::ProtectedChange | ProblemCode::PendingEdits)
            });
            found.extend(self.verdict(explained));
        }
        if self.compared_with != ComparedWith::Node
            && self.machine.is_none()
            && let Some(example) = &self.target.sizing
        {
            found = found.into_iter().map(|problem| sizing::only_on_the_example(problem, example)).collect();
        }
        plan.problems.extend(found.into_iter().map(|problem| self.locate(problem)));
    }

    fn owes_a_restart(&self) -> bool {
        self.node.past.owes_a_restart(self.node.request.original.as_ref().unwrap_or(self.desired))
    }

    /// Neither this rendered config nor the last has a value, so an install need not know what the kubelet has loaded.
    fn has_never_owned_anything(&self) -> bool {
        self.desired.asks_for_nothing()
            && self.desired.name.is_some()
            && self.node.past.rendered.as_ref().is_none_or(|last| last.hash == self.desired.hash())
            && self.target.inputs.files == self.node.disk.files
            && self.node.unit.is_running
    }

    /// Whether the running kubelet has what we own, whatever others have changed on disk since.
    fn is_already_loaded(&self) -> bool {
        let Running::Loaded(running) = &self.node.running else { return self.has_never_owned_anything() };
        if *running == self.target.inputs {
            return true;
        }
        let size = self.target.sizing.as_ref().map(|sizing| &sizing.size);
        *running != self.node.disk
            && target(self.desired, running, self.node.merged.as_ref(), size).is_ok_and(|Target { inputs, .. }| {
                same_meaning(running, &inputs)
                    && same_meaning(&overridden::ours_alone(running), &overridden::ours_alone(&inputs))
            })
            && overridden::find_lifted_overrides(self.desired, running, &self.target.inputs).is_empty()
    }
}
