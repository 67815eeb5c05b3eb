//! Several files: our objects go to their pools, and any other config is judged on its own.

use std::collections::BTreeMap;

use agent_api::crd::machine_config;
use agent_api::text::some_of;
use agent_config::kubelet::problem::{Problem, ProblemCode};
use agent_config::machine_config::desired::Desired;
use agent_config::machine_config::file::manifest::{self, Manifest};
use agent_config::plan::{Assumed, plan_offline};
use agent_rollout::render::inputs::MachineConfig;

use super::args::{Args, Controller, in_the_old_config};
use super::findings::{FileFindings, Findings};
use super::one_file;
use super::pool::OfflineCluster;
use super::sizes::Plans;
use crate::cli::input;
use crate::cli::objects::{self, FileList, InFile, Objects};

/// What `--against` names.
enum Old {
    Nothing,
    Config(Desired),
    /// The configs that a directory of objects comes to, by pool.
    Pools(BTreeMap<String, Desired>),
}

/// Several objects are rendered as our controller does, which says nothing of what OpenShift's would do.
pub(super) struct MergedByOpenShift;

/// `only_file` is the content of the one file, if that has been read.
pub(super) fn check(args: &Args, only_file: Option<&[u8]>) -> Result<Findings, MergedByOpenShift> {
    let mut findings = Findings::default();
    if args.controller == Some(Controller::Openshift) || args.node_disruption_policy.is_some() {
        return Err(MergedByOpenShift);
    }
    match read_old(args).and_then(|old| Ok((old, args.assumed()?))) {
        Ok((old, _)) if old.configs().into_iter().any(|old| args.is_merged_by_openshift(old)) => {
            return Err(MergedByOpenShift);
        }
        Ok((old, assumed)) => judge(args, only_file, &old, &assumed, &mut findings),
        Err(problem) => findings.add([InFile::nowhere(problem)]),
    }
    findings.sort();
    Ok(findings)
}

fn judge(args: &Args, only_file: Option<&[u8]>, old: &Old, assumed: &Assumed, findings: &mut Findings) {
    let FileList { files, not_checked, faults } = objects::list(&args.files, &args.excluded);
    findings.add(faults);
    findings.add(args.unknown_version().map(InFile::nowhere));
    let mut objects = Objects { not_checked, ..Objects::default() };
    for path in files {
        let bytes = match only_file.map_or_else(|| input::read(&path), |bytes| Ok(bytes.to_vec())) {
            Ok(bytes) => bytes,
            Err(problem) => {
                findings.add([InFile::nowhere(problem)]);
                continue;
            }
        };
        let contents = manifest::read(&path, &bytes, args.merge);
        // As in a repository with a directory for each cluster.
        let twin = objects.find_twin(&objects::name(&path), &contents);
        if twin.is_some() && contents.manifests.iter().all(is_beside_the_kubelet) {
            *objects.skipped.entry(machine_config::KIND.to_owned()).or_default() += 1;
            continue;
        }
        findings.add(twin.map(|twin| {
            let message = format!(
                "{} has the same name, so this one is judged on its own, and not with its pool. Check each cluster's \
                 directory by itself",
                twin.file
            );
            InFile { file: Some(objects::name(&path)), problem: Problem::warning(ProblemCode::NotChecked, message) }
        }));
        if contents.is_a_config || twin.is_some() {
            let checked = one_file::check(&path, &bytes, args, Ok((old.config().cloned(), assumed.clone())));
            findings.add(checked.problems_in(&path));
            findings.add(
                contents.not_checked.into_iter().map(|problem| InFile { file: Some(objects::name(&path)), problem }),
            );
            findings.files.push(FileFindings { file: objects::name(&path), plan: checked.plans });
        } else {
            findings.add(objects.add(&objects::name(&path), contents));
        }
    }
    findings.add(objects.not_checked.clone());
    if objects.is_empty() && findings.files.is_empty() && !findings.refused {
        let paths: Vec<_> = args.files.iter().map(|path| objects::name(path)).collect();
        findings.add([InFile::nowhere(Problem::error(
            ProblemCode::EmptyConfig,
            format!("{}: {}", some_of(&paths, 3), objects.why_empty(&args.excluded)),
        ))]);
    }
    if args.controller.is_none() {
        for given in &objects.kubelet_configs {
            let problems = one_file::not_for_openshift(Some(&given.manifest.object.spec));
            findings.add(problems.into_iter().map(|problem| given.locate(problem)));
        }
    }
    let plans = |pool: &str, desired: &Desired| {
        Plans::at(&args.size, assumed, |assumed| plan_offline(desired, old.for_pool(pool).as_ref(), assumed))
    };
    OfflineCluster::new(&objects).judge(plans, findings);
    if let Old::Pools(pools) = old {
        let gone = pools.keys().filter(|name| findings.pools.iter().all(|pool| pool.name != **name));
        let warning = |name| {
            Problem::warning(
                ProblemCode::PoolRemoved,
                format!("the old objects had the pool {name}, and these have nothing for it"),
            )
        };
        findings.add(gone.map(warning).map(InFile::nowhere).collect::<Vec<_>>());
    }
    findings.skipped = objects.skipped;
}

fn is_beside_the_kubelet(manifest: &Manifest) -> bool {
    manifest.kind == machine_config::KIND && manifest.view::<MachineConfig>().has_no_kubelet_file()
}

fn read_old(args: &Args) -> Result<Old, Problem> {
    let Some(folder) = args.against.as_ref().filter(|path| path.is_dir()) else {
        return Ok(args.old()?.map_or(Old::Nothing, Old::Config));
    };
    let listed = |faults: Vec<InFile>| faults.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    let objects = objects::read(std::slice::from_ref(folder), &args.excluded.also_below(folder, &args.files))
        .map_err(listed)
        .map_err(in_the_old_config)?;
    OfflineCluster::new(&objects).configs().map(Old::Pools).map_err(in_the_old_config)
}

impl Old {
    fn config(&self) -> Option<&Desired> {
        if let Self::Config(config) = self { Some(config) } else { None }
    }

    fn configs(&self) -> Vec<&Desired> {
        match self {
            Self::Nothing | Self::Config(_) => self.config().into_iter().collect(),
            Self::Pools(pools) => pools.values().collect(),
        }
    }

    fn for_pool(&self, pool: &str) -> Option<Desired> {
        match self {
            Self::Nothing | Self::Config(_) => self.config().cloned(),
            Self::Pools(pools) => Some(pools.get(pool).cloned().unwrap_or_default()),
        }
    }
}
