//! From a desired config and what is observed to a plan. The daemon, a dry run, the gate and `check` all come here.

use super::disruption::{self, Disruption};
use super::facts::{KubeletVerdict, Observed, Running};
use super::outcome::Plan;
use super::target::{Target, target};
use super::{capacity, host_checks, overridden, protected};
use crate::contract::text;
use crate::kubelet::content::Content;
use crate::kubelet::document::Document;
use crate::kubelet::effective::{Effective, Origin, in_file, same_meaning};
use crate::kubelet::inputs::Inputs;
use crate::kubelet::problem::{Problem, Severity};
use crate::kubelet::validate::{self, Scope, harm};
use crate::kubelet::version::Version;
use crate::kubelet::{diff, fields, value};
use crate::machine_config::desired::Desired;

/// What the config is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Setting {
    Node,
    /// Another file. `whole` is false if it is only an overlay.
    OldFile {
        whole: bool,
    },
    Alone,
}

pub fn plan(desired: &Desired, observed: &Observed) -> Plan {
    decide(desired, observed, Setting::Node)
}

/// Without a node: validation, and with `old` the change from it.
pub fn plan_offline(desired: &Desired, old: Option<&Desired>, allowed: &[String], version: Option<Version>) -> Plan {
    let blank = validate::blank_host(old.into_iter().chain([desired]).any(|it| !it.overlays.is_empty()));
    let disk = match old.map(|old| target(old, &blank, None)) {
        None => blank,
        Some(Ok(old)) => old.inputs,
        Some(Err(problems)) => {
            let mut plan = Plan::empty(desired.hash());
            problems.into_iter().for_each(|it| plan.refuse(Problem::error("", format!("the old config: {it}"))));
            return plan;
        }
    };
    let observed = Observed {
        running: Running::Loaded(disk.clone()),
        disk,
        merged: None,
        accepted: None,
        host: None,
        cluster: None,
        allowed: allowed.to_vec(),
        version,
    };
    decide(desired, &observed, old.map_or(Setting::Alone, |old| Setting::OldFile { whole: old.complete.is_some() }))
}

fn decide(desired: &Desired, observed: &Observed, setting: Setting) -> Plan {
    let mut plan = Plan::empty(desired.hash());
    let version = observed.host.as_ref().and_then(|host| host.version).or(observed.version);
    let sources = read_sources(desired, version, &mut plan.problems);
    match target(desired, &observed.disk, observed.merged.as_ref()) {
        Ok(target) => {
            let base_known = matches!(setting, Setting::Node | Setting::OldFile { whole: true });
            let scope = Scope { version, base_unknown: !base_known && desired.complete.is_none() };
            let (to, unloadable) = Effective::as_far_as_possible(&target.inputs);
            let earlier = match &observed.running {
                Running::Loaded(inputs) | Running::Unknown { last_good: Some(inputs) } => inputs,
                Running::Unknown { last_good: None } => &observed.disk,
            };
            let from = Effective::of(earlier).ok().filter(|_| setting != Setting::Alone);
            let planner = Planner { desired, observed, setting, scope, sources, target: &target, from, to };
            planner.fill(&mut plan, unloadable);
            plan.target = Some(target);
        }
        Err(problems) => {
            // A desired file that does not parse is already reported, with its name.
            let readable = sources.len() == desired.overlays.len() + desired.complete.iter().count();
            plan.problems.extend(problems.into_iter().filter(|_| readable));
            plan.changed = setting != Setting::Alone;
        }
    }
    validate::sort(&mut plan.problems);
    if plan.problems.iter().any(Problem::is_error) {
        (plan.disruption, plan.cause) = (Disruption::Refused, None);
    }
    plan
}

/// One file of the desired config.
struct Source<'a> {
    /// Given only where there are several files.
    name: Option<&'a str>,
    document: Document,
}

fn read_sources<'a>(desired: &'a Desired, version: Option<Version>, problems: &mut Vec<Problem>) -> Vec<Source<'a>> {
    let several = desired.overlays.len() + desired.complete.iter().count() > 1;
    let complete = desired.complete.iter().map(|content| (None, content, false));
    let overlays = desired.overlays.iter().map(|(name, it)| (Some(name.as_str()).filter(|_| several), it, true));
    let read = |(name, content, overlay): (Option<&'a str>, &Content, bool)| {
        let (document, found) = match validate::file(content, overlay, version) {
            Ok((document, found)) => (Some(document), found),
            Err(problem) => (None, vec![problem]),
        };
        problems.extend(found.into_iter().map(|problem| named(name, problem)));
        Some(Source { name, document: document? })
    };
    complete.chain(overlays).filter_map(read).collect()
}

fn named(name: Option<&str>, problem: Problem) -> Problem {
    let Some(name) = name else { return problem };
    Problem { message: format!("in {}: {}", value::quote(name), problem.message), ..problem }
}

struct Planner<'a> {
    desired: &'a Desired,
    observed: &'a Observed,
    setting: Setting,
    scope: Scope,
    sources: Vec<Source<'a>>,
    target: &'a Target,
    /// `None` if there is no earlier config, or it is broken.
    from: Option<Effective>,
    to: Effective,
}

impl Planner<'_> {
    fn fill(&self, plan: &mut Plan, unloadable: Vec<(std::path::PathBuf, Problem)>) {
        plan.changed = self.setting != Setting::Alone && self.target.inputs.files != self.observed.disk.files;
        let asked: Vec<_> = self.sources.iter().map(|source| &source.document.value).collect();
        plan.overridden = overridden::find(&asked, &self.target.inputs, &self.to);

        let mut found = Vec::new();
        if self.setting != Setting::Alone && !self.is_already_loaded() {
            found = self.weigh(plan);
        }
        // A kubelet that is running and is left alone cannot be stopped by what it would find at a start.
        let left_alone = self.setting == Setting::Node && plan.disruption == Disruption::None;
        let soften =
            |problem: Problem| if left_alone { Problem { severity: Severity::Warning, ..problem } } else { problem };

        let reported: std::collections::BTreeSet<_> =
            plan.problems.iter().map(|problem| problem.field.clone()).collect();
        let others = unloadable
            .into_iter()
            .filter(|(_, problem)| problem.field.is_empty() || !reported.contains(&problem.field));
        plan.problems.extend(others.map(|(path, problem)| soften(in_file(&path, problem))));

        found.extend(self.fatal().into_iter().map(soften));
        if !left_alone {
            found.extend(self.harm());
            let refused = self.protected();
            plan.protected = refused.iter().map(|problem| problem.field.clone()).collect();
            found.extend(refused);
            let explained =
                plan.problems.iter().chain(&found).filter(|it| it.is_error()).count() > plan.protected.len();
            found.extend(self.verdict(explained));
        }
        plan.problems.extend(found.into_iter().map(|problem| self.locate(problem)));
    }

    /// Whether the running kubelet has what we own, whatever others have changed on disk since.
    fn is_already_loaded(&self) -> bool {
        let Running::Loaded(running) = &self.observed.running else { return false };
        if *running == self.target.inputs {
            return true;
        }
        *running != self.observed.disk
            && target(self.desired, running, self.observed.merged.as_ref()).is_ok_and(|Target { inputs, .. }| {
                same_meaning(running, &inputs)
                    && same_meaning(&overridden::ours_alone(running), &overridden::ours_alone(&inputs))
            })
    }

    /// Fills in the changes and what they ask of the node.
    fn weigh(&self, plan: &mut Plan) -> Vec<Problem> {
        let (host, cluster) = (self.observed.host.as_ref(), self.observed.cluster.as_ref());
        let mut problems = Vec::new();
        let mut drains = Vec::new();
        let mut causes = Vec::new();
        if let Some(from) = &self.from {
            plan.changes = diff::changes(from, &self.to);
            drains = disruption::drains(&plan.changes, from, &self.to);
            let fit = capacity::fit(&plan.changes, from, &self.to, host, cluster);
            (causes, plan.pods_at_risk, problems) = (fit.causes, fit.pods_at_risk, fit.problems);
            problems.extend(disruption::caveats(&plan.changes, from, &self.to));
        }
        let fields: Vec<_> = plan.changes.iter().map(|change| change.field.as_str()).collect();
        let restart = match (&self.observed.running, &self.from) {
            _ if !fields.is_empty() => text::some_of(&fields, 3),
            (Running::Unknown { .. }, _) => "the kubelet is not known to be running on this config".to_owned(),
            (_, None) => "the current config cannot be read".to_owned(),
            _ => return problems,
        };
        let stale = host.map(|host| disruption::stale_checkpoints(&self.to, host)).unwrap_or_default();
        for drain in stale {
            if drains.iter().all(|known| known.checkpoint != drain.checkpoint) {
                drains.push(drain);
            }
        }
        plan.checkpoints = drains.iter().filter_map(|drain| drain.checkpoint.map(str::to_owned)).collect();
        causes.splice(..0, drains.into_iter().map(|drain| drain.cause));
        if causes.is_empty() {
            (plan.disruption, plan.cause) = (Disruption::Restart, Some(restart));
        } else {
            (plan.disruption, plan.cause) = (Disruption::Drain, Some(text::some_of(&causes, 3)));
            let evicted = cluster.into_iter().flat_map(|cluster| &cluster.pods).filter(|pod| pod.evictable);
            plan.pods_at_risk.extend(evicted.map(capacity::name));
        }
        for list in [&mut plan.checkpoints, &mut plan.pods_at_risk] {
            list.sort_unstable();
            list.dedup();
        }
        problems
    }

    /// What would stop the kubelet.
    fn fatal(&self) -> Vec<Problem> {
        let mut problems = validate::rules(&self.to, self.scope);
        if let Some(running) = self.from.as_ref().filter(|_| self.setting == Setting::Node && self.is_known_to_run()) {
            // This kubelet has shown that it lives with them.
            let old = validate::rules(running, self.scope);
            problems.iter_mut().filter(|it| old.contains(it)).for_each(|it| it.severity = Severity::Warning);
        }
        let gates = || validate::feature_gates(&self.to, self.scope).into_iter();
        // Only its own binary knows the gates of a node's kubelet.
        match self.observed.host.as_ref().map(|host| &host.verdict) {
            Some(KubeletVerdict::Accepted) => {}
            Some(KubeletVerdict::Rejected(error)) if is_about_gates(error) => {
                problems.extend(
                    gates()
                        .filter(|it| it.is_error() && error.contains(it.field.rsplit('.').next().unwrap_or_default())),
                );
            }
            Some(KubeletVerdict::Rejected(_)) => {}
            _ if self.setting == Setting::Node => {
                problems.extend(gates().map(|it| Problem { severity: Severity::Warning, ..it }))
            }
            _ => problems.extend(gates()),
        }
        if let Some(host) = &self.observed.host {
            problems.extend(host_checks::fatal(&self.target.inputs, self.from.as_ref(), &self.to, host));
        }
        problems
    }

    fn is_known_to_run(&self) -> bool {
        !matches!(self.observed.running, Running::Unknown { last_good: None })
    }

    /// What would hurt pods or the node although the kubelet runs. These are judgements, so `allow` lifts them.
    fn harm(&self) -> Vec<Problem> {
        let (from, to, host) = (self.from.as_ref(), &self.to, self.observed.host.as_ref());
        let mut problems = harm::check(to, from.filter(|_| self.setting == Setting::Node && self.is_known_to_run()));
        for problem in host.into_iter().flat_map(|host| host_checks::harm(&self.target.inputs, from, to, host)) {
            if !problems.iter().any(|known| known.field == problem.field && known.is_error()) {
                problems.push(problem);
            }
        }
        for problem in problems.iter_mut().filter(|problem| problem.is_error()) {
            if protected::is_allowed(&problem.field, &self.observed.allowed) {
                problem.severity = Severity::Warning;
            } else {
                problem.message =
                    format!("{}. {}", problem.message, protected::how_to_allow(&value::quote(&problem.field)));
            }
        }
        let deletes_all = |source: &Source| source.document.value.get("evictionHard").is_some_and(|it| it.is_null());
        let replaced = self.desired.complete.is_some() || self.sources.iter().any(deletes_all);
        if replaced && !matches!(to.origin("evictionHard"), Origin::Flag(_)) {
            problems.extend(harm::lost_thresholds(to, from));
        }
        problems.extend(self.observed.cluster.as_ref().and_then(|cluster| capacity::addresses(to, host, cluster)));
        problems
    }

    fn protected(&self) -> Vec<Problem> {
        if self.setting == Setting::Alone {
            return Vec::new();
        }
        // Flags are the host's own doing, so a baseline is read with today's.
        let with_flags =
            |inputs: &Inputs| Effective::of(&Inputs { args: self.target.inputs.args.clone(), ..inputs.clone() }).ok();
        let running = match &self.observed.running {
            Running::Loaded(inputs) | Running::Unknown { last_good: Some(inputs) } => inputs,
            Running::Unknown { last_good: None } => &self.observed.disk,
        };
        let baselines: Vec<_> = [running].into_iter().chain(&self.observed.accepted).filter_map(with_flags).collect();
        let mut refused = protected::check(&self.to, &baselines.iter().collect::<Vec<_>>(), &self.observed.allowed);
        // So is a drop-in that we did not write.
        refused.retain(|problem| !self.is_foreign(self.to.origin(&problem.field)));
        refused
    }

    fn is_foreign(&self, origin: &Origin) -> bool {
        match origin {
            Origin::Flag(_) => true,
            Origin::DropIn(path) => Some(path) != self.target.inputs.our_drop_in().as_ref(),
            Origin::Default | Origin::File(_) => false,
        }
    }

    /// `explained`: our own errors already say it, and better.
    fn verdict(&self, explained: bool) -> Option<Problem> {
        match &self.observed.host.as_ref()?.verdict {
            KubeletVerdict::Accepted => None,
            KubeletVerdict::Rejected(error) if explained && !is_about_gates(error) => None,
            KubeletVerdict::Rejected(error) => {
                let field = if is_about_gates(error) { "featureGates" } else { "" };
                Some(Problem::error(field, format!("this node's kubelet would not start; it says: {error}")))
            }
            KubeletVerdict::NotAsked(why) => {
                let message =
                    format!("the kubelet's binary could not be asked ({why}); a config that it refuses is rolled back");
                Some(Problem::warning("", message))
            }
        }
    }

    /// Adds the line in the desired config, or else says where the value comes from.
    fn locate(&self, problem: Problem) -> Problem {
        let Some((field, entry)) = fields::containing(&problem.field) else { return problem };
        let origin = self.to.origin(&problem.field);
        let sets_it = |source: &&Source| {
            let value = fields::lookup(&source.document.value, field.path);
            value.is_some_and(|it| !it.is_object() || entry.is_none_or(|key| it.get(key).is_some()))
        };
        match self.sources.iter().rev().find(sets_it).filter(|_| !self.is_foreign(origin)) {
            Some(source) => {
                let line = source.document.line(&problem.field);
                named(source.name, problem.at(line))
            }
            None if *origin == Origin::Default || self.setting != Setting::Node => problem,
            None => Problem { message: format!("{} (set by {origin})", problem.message), ..problem },
        }
    }
}

fn is_about_gates(error: &str) -> bool {
    let error = error.to_lowercase();
    error.contains("feature gate") || error.contains("featuregate")
}
