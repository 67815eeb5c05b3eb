//! What speaks against a config: that it would stop the kubelet, do harm, or change what is protected.

use super::context::{Planner, Setting};
use super::sources::Source;
use crate::kubelet::effective::{Effective, Origin};
use crate::kubelet::inputs::Inputs;
use crate::kubelet::problem::{Problem, Severity};
use crate::kubelet::validate::{self, harm, pod_logs};
use crate::kubelet::value;
use crate::plan::facts::{KubeletVerdict, LogFolder};
use crate::plan::{capacity, host_checks, protected};

impl Planner<'_> {
    /// What would stop the kubelet.
    pub(super) fn fatal(&self) -> Vec<Problem> {
        let mut problems = validate::rules(&self.to, self.scope);
        if let Some(running) = self.proven() {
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

    /// What would hurt pods or the node although the kubelet runs. These are judgements, so `allow` lifts them.
    pub(super) fn harm(&self) -> Vec<Problem> {
        let from = self.from.as_ref();
        let to = &self.to;
        let host = self.observed.host.as_ref();
        let mut problems = harm::check(to, self.proven());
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

    /// What the kubelet would delete from the host. Nothing brings that back, so `allow` does not lift it.
    pub(super) fn data_loss(&self) -> Option<Problem> {
        let folder = pod_logs::new_folder(&self.to, self.proven())?;
        let real = self.observed.host.as_ref().and_then(|host| host.real_log_folder.as_deref()).unwrap_or(folder);
        let fault = match self.observed.host.as_ref().map(|host| &host.log_folder) {
            Some(LogFolder::Holds(names)) => format!("holds other things than pod logs ({})", names.join(", ")),
            _ if pod_logs::is_well_known(folder, &self.to) => "is where hosts keep other things".to_owned(),
            _ if pod_logs::is_well_known(real, &self.to) => {
                format!("leads to {}, where hosts keep other things", real.display())
            }
            Some(LogFolder::Unreadable(why)) => format!("cannot be listed ({why})"),
            Some(LogFolder::Free) | None => return None,
        };
        Some(pod_logs::refusal(folder, &fault))
    }

    pub(super) fn protected(&self) -> Vec<Problem> {
        if self.setting == Setting::Alone {
            return Vec::new();
        }
        // Flags are the host's own doing, so a baseline is read with today's.
        let with_flags = |inputs: &Inputs| {
            Effective::despite_bad_values(&Inputs { args: self.target.inputs.args.clone(), ..inputs.clone() })
        };
        let running = self.observed.earlier();
        let baselines: Vec<_> = [running].into_iter().chain(&self.observed.accepted).filter_map(with_flags).collect();
        let mut refused = protected::check(&self.to, &baselines.iter().collect::<Vec<_>>(), &self.observed.allowed);
        // So is a drop-in that we did not write.
        refused.retain(|problem| !self.is_foreign(self.to.origin(&problem.field)));
        if !self.scope.base_unknown {
            return refused;
        }
        let left_to_the_node = |it: &&mut Problem| *self.to.origin(&it.field) == Origin::Default;
        for problem in refused.iter_mut().filter(left_to_the_node) {
            let message = "goes back to the node's own value; where that differs, the node refuses a protected change";
            *problem = Problem::warning(&problem.field, message);
        }
        refused
    }

    /// `explained`: our own errors already say it, and better.
    pub(super) fn verdict(&self, explained: bool) -> Option<Problem> {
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
}

fn is_about_gates(error: &str) -> bool {
    let error = error.to_lowercase();
    error.contains("feature gate") || error.contains("featuregate")
}
