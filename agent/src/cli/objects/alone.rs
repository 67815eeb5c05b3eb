//! What is wrong with an object by itself, whichever pool takes it.

use agent_api::crd::kubelet_config;
use agent_api::text::inert;
use agent_config::kubelet::fields::RawPath;
use agent_config::kubelet::problem::{Problem, ProblemCode, Severity};
use agent_rollout::policy::RolloutPolicy;
use agent_rollout::render::inputs::{Inputs, MachineConfig};
use agent_rollout::render::{self, verdict};

use super::{Given, InFile, Objects};

impl Given {
    /// Of a KubeletConfig or a MachineConfig.
    pub(crate) fn problems_alone(&self) -> Vec<InFile> {
        let problems = if self.manifest.kind == kubelet_config::KIND {
            verdict::problems_alone(&self.manifest.view())
        } else {
            let config: MachineConfig = self.manifest.view();
            let alone = Inputs {
                machine_configs: [&config].into_iter().filter(|config| config.is_source()).collect(),
                kubelet_configs: Vec::new(),
                stranded: Vec::new(),
                restarted_at: None,
            };
            render::render("", &alone, None).machine_config_errors.into_iter().map(|(_, problem)| problem).collect()
        };
        problems.into_iter().map(|problem| self.locate(problem)).collect()
    }
}

impl Objects {
    /// The errors that `found` lacks, as when a later config sets the same field. The API server may refuse such a
    /// value, and it would come into effect once the other config is gone.
    pub(crate) fn hidden_errors(&self, found: &[InFile]) -> Vec<InFile> {
        let is_found = |error: &InFile| {
            found.iter().filter(|it| it.problem.code != ProblemCode::Overridden).any(|InFile { file, problem }| {
                (file, problem.line, &problem.field) == (&error.file, error.problem.line, &error.problem.field)
            })
        };
        let alone = self.kubelet_configs.iter().chain(&self.machine_configs).flat_map(Given::problems_alone);
        alone.filter(|it| it.problem.is_error() && !is_found(it)).collect()
    }

    /// What is wrong with the RolloutPolicies. `without_pool` says what it means that none of `pools` has a policy's
    /// name.
    pub(crate) fn check_policies(&self, pools: &[&str], without_pool: Severity) -> Vec<InFile> {
        let mut problems = Vec::new();
        for given in &self.policies {
            let name = given.manifest.name();
            match given.manifest.view::<RolloutPolicy>().rules {
                Ok(rules) => problems.extend(rules.warnings().into_iter().map(|problem| given.locate(problem))),
                Err(why) => {
                    let message = format!("{}. It would hold the pool {name}", inert(&why));
                    // The message starts with the field.
                    let field = why.split([':', ' ']).next().unwrap_or_default();
                    let problem = Problem::error(ProblemCode::InvalidObject, message);
                    let line = given.manifest.locate(problem.clone().on(RawPath(field))).line;
                    problems.push(InFile { file: Some(given.file.clone()), problem: problem.at(line) });
                }
            }
            if !pools.contains(&name) {
                let message =
                    format!("no pool here is named {name}, so it would guard nothing; give it its pool's name");
                let problem = Problem::new(without_pool, ProblemCode::NotSelected, message);
                problems.push(given.locate(problem.on(RawPath("metadata.name"))));
            }
        }
        problems
    }
}
