//! Renders the given objects as our controller would, and traces each problem back to its file.

use std::collections::BTreeMap;

use agent_api::crd::pool::{Source, WORKER};
use agent_api::crd::{kubelet_config, machine_config};
use agent_api::object::typed;
use agent_config::kubelet::fields::RawPath;
use agent_config::kubelet::problem::{Problem, ProblemCode, Severity};
use agent_config::machine_config::desired::Desired;
use agent_config::plan::Plan;
use agent_rollout::cluster;
use agent_rollout::pool::Pool;
use agent_rollout::render::inputs::{Inputs, KubeletConfig, MachineConfig};
use agent_rollout::render::offline::{self, OfflinePool};
use agent_rollout::render::{self, Rendering};
use agent_rollout::resolve::{Resolution, Sources, resolve};

use super::findings::{Findings, PoolFindings};
use super::sizes::Plans;
use crate::cli::objects::{Given, InFile, Objects};

/// A cluster with nothing but these objects, and the pools that they imply.
pub(super) struct OfflineCluster<'a> {
    objects: &'a Objects,
    machine_configs: Vec<MachineConfig>,
    kubelet_configs: Vec<KubeletConfig>,
    pools: Vec<OfflinePool>,
}

impl<'a> OfflineCluster<'a> {
    pub(super) fn new(objects: &'a Objects) -> Self {
        let machine_configs: Vec<_> = objects.machine_configs.iter().map(|given| given.manifest.view()).collect();
        let kubelet_configs: Vec<_> = objects.kubelet_configs.iter().map(|given| given.manifest.view()).collect();
        let given = objects.pools.iter().filter_map(|given| {
            let object = &given.manifest.object;
            // Reading has refused a pool whose spec has wrong types.
            let spec = typed(object.spec.clone()).ok()?;
            Some(OfflinePool { pool: Pool::new(object.metadata.clone(), spec), assumed: false })
        });
        let pools = offline::with_implied_pools(given.collect(), &machine_configs, &kubelet_configs);
        Self { objects, machine_configs, kubelet_configs, pools }
    }

    fn snapshot(&self) -> cluster::Cluster<'_> {
        cluster::Cluster {
            nodes: Vec::new(),
            pools: self.pools.iter().map(|offline| &offline.pool).collect(),
            machine_configs: self.machine_configs.iter().collect(),
            kubelet_configs: self.kubelet_configs.iter().collect(),
        }
    }

    /// What the objects render to, by pool.
    pub(super) fn configs(&self) -> Result<BTreeMap<String, Desired>, String> {
        let cluster = self.snapshot();
        let mut configs = BTreeMap::new();
        for pool in &cluster.pools {
            let target = resolve(pool, &Sources::new(&cluster));
            let rendered = target.rendering.result.as_ref().map_err(ToString::to_string)?;
            configs.insert(pool.name().to_owned(), rendered.content().map_err(|problem| problem.to_string())?);
        }
        Ok(configs)
    }

    pub(super) fn judge(&self, plans: impl Fn(&str, &Desired) -> Plans, findings: &mut Findings) {
        let cluster = self.snapshot();
        let mut taken = Vec::new();
        for OfflinePool { pool, assumed } in &self.pools {
            let (name, inputs) = (&pool.meta.name, cluster.inputs(pool));
            let target = resolve(pool, &Sources::new(&cluster));
            let problems = self.locate_problems(&target.rendering);
            let rendered = if let Resolution::Rendered(rendered) = target.resolution { Some(rendered) } else { None };
            let mut plan = rendered.as_ref().map(|rendered| match rendered.content() {
                Ok(desired) => plans(name, &desired),
                Err(problem) => Plan::unreadable(Desired::default().hash(), problem).into(),
            });
            findings.add(match &mut plan {
                Some(plan) => self.add_plan_problems(&mut plan.overall, problems, name, &inputs),
                None => problems,
            });
            let sources = target.sources;
            if *assumed && !self.objects.pools.is_empty() {
                let message =
                    format!("no pool among these files takes it; it is judged as if the cluster had one, {name}");
                let untaken =
                    sources.iter().filter(|source| !taken.contains(*source) && !self.is_beside_the_kubelet(source));
                findings.add(
                    untaken.map(|source| self.locate(source, Problem::warning(ProblemCode::NotSelected, &message))),
                );
            }
            findings.pools.push(PoolFindings {
                name: name.clone(),
                assumed: *assumed,
                sources: sources.iter().map(|source| format!("{}/{}", source.kind, source.name)).collect(),
                rendered: rendered.map(|rendered| rendered.name),
                plan,
            });
            taken.extend(sources);
        }
        findings.add(self.check_unselected(&taken));
        findings.add(self.check_selectors());
        findings.add(self.check_pools_and_policies());
        findings.add(self.objects.hidden_errors(&findings.problems));
    }

    /// Of the KubeletConfigs that no cluster's pools could take.
    pub(super) fn check_selectors(&self) -> Vec<InFile> {
        let check = |config: &KubeletConfig| {
            let problem = match &config.selector {
                Ok(selector) if !selector.examples().is_empty() => return None,
                Ok(_) => Problem::error(ProblemCode::NotSelected, "no labels can satisfy all of it; correct it")
                    .on(RawPath("machineConfigPoolSelector")),
                Err(problem) => problem.clone(),
            };
            Some(self.locate_by(kubelet_config::KIND, &config.meta.name, problem))
        };
        self.kubelet_configs.iter().filter_map(check).collect()
    }

    pub(super) fn check_pools_and_policies(&self) -> Vec<InFile> {
        let pools: Vec<_> = self.pools.iter().map(|it| it.pool.name()).chain([WORKER, "master"]).collect();
        // Beside no other object, a policy's pool is most likely in another file.
        let without_pool = if self.pools.is_empty() { Severity::Warning } else { Severity::Error };
        self.objects
            .pools
            .iter()
            .flat_map(flaws_of_pool)
            .chain(self.objects.check_policies(&pools, without_pool))
            .collect()
    }

    fn locate_problems(&self, outcome: &Rendering) -> Vec<InFile> {
        let mut problems = Vec::new();
        for (name, notes) in &outcome.notes {
            let conflicts = notes.conflicts.iter().map(|conflict| {
                Problem::warning(ProblemCode::Overridden, format!("is overridden by KubeletConfig {}", conflict.winner))
                    .on(RawPath(&conflict.field))
            });
            let of_config = notes.problems.iter().cloned().chain(conflicts);
            problems.extend(of_config.map(|problem| self.locate_by(kubelet_config::KIND, name, problem)));
        }
        let of_machine_configs = outcome.machine_config_errors.iter().cloned();
        problems.extend(of_machine_configs.map(|(name, problem)| self.locate_by(machine_config::KIND, &name, problem)));
        problems
    }

    /// Moves the plan's problems to `known`, unless the controller has found them already.
    fn add_plan_problems(&self, plan: &mut Plan, mut known: Vec<InFile>, pool: &str, inputs: &Inputs) -> Vec<InFile> {
        let from_controller = known.len();
        for problem in std::mem::take(&mut plan.problems) {
            let is_known = |InFile { problem: other, .. }: &InFile| {
                (other.severity, other.code, &other.field) == (problem.severity, problem.code, &problem.field)
            };
            if known[..from_controller].iter().any(is_known) {
                continue;
            }
            // Its line is one of the rendered file.
            let problem = problem.at(None);
            known.push(match render::source_of(inputs, &problem.field) {
                Some(source) => self.locate(&source, problem),
                None => InFile::nowhere(problem.with_context(format!("in the pool {pool}"))),
            });
        }
        known
    }

    /// Of the objects that no pool can take.
    fn check_unselected(&self, taken: &[Source]) -> Vec<InFile> {
        let is_taken = |kind, name: &str| taken.iter().any(|source| source.kind == kind && source.name == name);
        let mut problems = Vec::new();
        for given in &self.objects.kubelet_configs {
            if !is_taken(kubelet_config::KIND, given.manifest.name()) {
                problems.extend(given.problems_alone());
            }
        }
        let sources = self.machine_configs.iter().filter(|config| config.is_source());
        for config in sources.filter(|it| !is_taken(machine_config::KIND, &it.meta.name)) {
            let message = format!("no pool here selects it; add the label {}", machine_config::ROLE_LABEL);
            problems.push(self.locate_by(
                machine_config::KIND,
                &config.meta.name,
                Problem::warning(ProblemCode::NotSelected, message).on(RawPath("metadata.labels")),
            ));
        }
        problems
    }

    fn is_beside_the_kubelet(&self, source: &Source) -> bool {
        source.kind == machine_config::KIND
            && self.machine_configs.iter().any(|it| it.meta.name == source.name && it.has_no_kubelet_file())
    }

    fn locate(&self, source: &Source, problem: Problem) -> InFile {
        self.locate_by(&source.kind, &source.name, problem)
    }

    fn locate_by(&self, kind: &str, name: &str, problem: Problem) -> InFile {
        let mut all = self.objects.kubelet_configs.iter().chain(&self.objects.machine_configs);
        match all.find(|given| given.manifest.kind == kind && given.manifest.name() == name) {
            Some(given) => given.locate(problem),
            None => InFile::nowhere(problem),
        }
    }
}

fn flaws_of_pool(given: &Given) -> Option<InFile> {
    let pool: Pool = given.manifest.view();
    let error = pool.settings.err()?;
    Some(given.locate(Problem::error(ProblemCode::InvalidObject, error.message()).on(RawPath("spec"))))
}
