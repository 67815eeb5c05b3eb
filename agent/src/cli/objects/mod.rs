//! The PATH… argument of a command: the KubeletConfigs, MachineConfigs, pools and RolloutPolicies in files,
//! directories and standard input.

mod alone;
mod listing;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use agent_api::crd::{kubelet_config, machine_config, pool};
use agent_api::text::{inert, some_of};
use agent_config::kubelet::fields::RawPath;
use agent_config::kubelet::problem::{Problem, ProblemCode};
use agent_config::machine_config::file::manifest::{self, Contents, Manifest};
use serde::Serialize;

pub(super) use self::listing::{Excluded, FileList, list};
use super::input;

pub(super) const STANDARD_INPUT: &str = "standard input";

#[derive(Default)]
pub(super) struct Objects {
    pub kubelet_configs: Vec<Given>,
    pub machine_configs: Vec<Given>,
    pub pools: Vec<Given>,
    pub policies: Vec<Given>,
    /// A warning for each place with kubelet settings that are in none of those.
    pub not_checked: Vec<InFile>,
    /// How many other objects there were, by kind.
    pub skipped: BTreeMap<String, usize>,
}

pub(super) struct Given {
    /// As the user would name it.
    pub file: String,
    pub manifest: Manifest,
}

/// A problem, and the file that its line counts in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(super) struct InFile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(flatten)]
    pub problem: Problem,
}

impl InFile {
    pub(super) fn nowhere(problem: Problem) -> Self {
        Self { file: None, problem }
    }
}

impl fmt::Display for InFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.problem.line) {
            (None, _) => write!(f, "{}", self.problem),
            (Some(file), None) => write!(f, "{file}: {}", self.problem),
            (Some(file), Some(line)) => write!(f, "{file}:{line}: {}", self.problem.clone().at(None)),
        }
    }
}

impl Given {
    /// `problem`, whose field is a path in this object, at its place.
    pub(super) fn locate(&self, problem: Problem) -> InFile {
        InFile { file: Some(self.file.clone()), problem: self.manifest.locate(problem) }
    }
}

/// All objects, or all that is wrong with the input.
pub(super) fn read(paths: &[PathBuf], excluded: &Excluded) -> Result<Objects, Vec<InFile>> {
    let FileList { files, not_checked, mut faults } = list(paths, excluded);
    let mut objects = Objects { not_checked, ..Objects::default() };
    for path in files {
        match input::read(&path) {
            Ok(bytes) => faults.extend(objects.add(&name(&path), manifest::read(&path, &bytes, false))),
            Err(problem) => faults.push(InFile::nowhere(problem)),
        }
    }
    if faults.is_empty() { Ok(objects) } else { Err(faults) }
}

impl Objects {
    /// Takes in the objects of one file, and returns what is wrong with it.
    pub(super) fn add(&mut self, file: &str, contents: Contents) -> Vec<InFile> {
        let in_file = |problem| InFile { file: Some(file.to_owned()), problem };
        let mut faults: Vec<_> = contents.problems.into_iter().map(in_file).collect();
        self.not_checked.extend(contents.not_checked.into_iter().map(in_file));
        if contents.is_a_config {
            self.not_checked.push(in_file(Problem::warning(
                ProblemCode::NotChecked,
                "it is a kubelet's own config, which no pool takes, so it is left out; `kubelet-agent check` judges it",
            )));
        }
        for kind in contents.other_kinds {
            *self.skipped.entry(kind).or_default() += 1;
        }
        for manifest in contents.manifests {
            let list = match manifest.kind {
                kubelet_config::KIND => &mut self.kubelet_configs,
                machine_config::KIND => &mut self.machine_configs,
                pool::KIND => &mut self.pools,
                _ => &mut self.policies,
            };
            let given = Given { file: file.to_owned(), manifest };
            match list.iter().find(|earlier| earlier.manifest.name() == given.manifest.name()) {
                Some(earlier) => faults.push(given.locate(given_twice(earlier))),
                None => list.push(given),
            }
        }
        faults
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    /// For a file that holds one config alone: the config of the same kind and name in another directory.
    pub(super) fn find_twin(&self, file: &str, contents: &Contents) -> Option<&Given> {
        let [manifest] = &contents.manifests[..] else { return None };
        let is_twin = |given: &&Given| {
            (given.manifest.kind, given.manifest.name()) == (manifest.kind, manifest.name())
                && Path::new(&given.file).parent() != Path::new(file).parent()
        };
        self.kubelet_configs.iter().chain(&self.machine_configs).find(is_twin)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Given> {
        self.kubelet_configs.iter().chain(&self.machine_configs).chain(&self.pools).chain(&self.policies)
    }

    /// What to say where the input holds none of our kinds.
    pub(super) fn why_empty(&self, excluded: &Excluded) -> String {
        let wanted = format!("{}, {} or {}", kubelet_config::KIND, machine_config::KIND, pool::KIND);
        let others = self.skipped_summary().map(|others| format!(", only {others}")).unwrap_or_default();
        let input = if excluded.is_empty() { "the input" } else { "what --exclude leaves of the input" };
        format!(
            "{input} holds no {wanted}{others}; name a file that has one. In a directory, .yaml, .yml and .json are read"
        )
    }

    /// Such as `3 other objects (ConfigMap, Deployment)`.
    pub(super) fn skipped_summary(&self) -> Option<String> {
        other_objects(&self.skipped)
    }
}

pub(super) fn other_objects(by_kind: &BTreeMap<String, usize>) -> Option<String> {
    let kinds = some_of(&by_kind.keys().collect::<Vec<_>>(), 5);
    match by_kind.values().sum() {
        0_usize => None,
        1 => Some(format!("1 other object ({kinds})")),
        count => Some(format!("{count} other objects ({kinds})")),
    }
}

fn given_twice(Given { file, manifest }: &Given) -> Problem {
    let message = format!(
        "{} {} is also given at {file}:{}, and a cluster holds only one; rename or remove one. If one is a patch \
         for kustomize, give the output of `kustomize build` instead",
        manifest.kind,
        inert(manifest.name()),
        manifest.line(),
    );
    Problem::error(ProblemCode::InvalidObject, message).on(RawPath("metadata.name"))
}

pub(super) fn name(path: &Path) -> String {
    if path == Path::new("-") { STANDARD_INPUT.to_owned() } else { inert(&path.to_string_lossy()) }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn object(kind: &str, name: &str) -> String {
        format!(
            "apiVersion: machineconfiguration.openshift.io/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{}}\n"
        )
    }

    fn folder(files: &[(&str, String)]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }

    #[test]
    fn a_folder_is_read_to_its_depth_and_each_file_once() {
        let several = [object("MachineConfig", "a"), "kind: Secret\n".into(), object("KubeletConfig", "a")];
        let folder = folder(&[
            ("b.yml", several.join("---\n")),
            ("pools/deep/p.YAML", object("MachineConfigPool", "p")),
            ("notes.txt", object("KubeletConfig", "text")),
            (".git/c.yaml", object("KubeletConfig", "hidden")),
        ]);
        std::os::unix::fs::symlink("..", folder.path().join("pools/up")).unwrap();
        std::os::unix::fs::symlink("gone", folder.path().join("result")).unwrap();
        let objects = read(&[folder.path().into(), folder.path().join("b.yml")], &Excluded::default()).unwrap();
        let [config] = &objects.kubelet_configs[..] else { panic!("{}", objects.kubelet_configs.len()) };
        assert!(config.file.ends_with("/b.yml"));
        assert_eq!((config.manifest.name(), config.manifest.line()), ("a", 8));
        assert_eq!((objects.machine_configs.len(), objects.pools.len()), (1, 1));
        assert_eq!(objects.skipped_summary().unwrap(), "1 other object (Secret)");
    }

    #[test]
    fn every_fault_is_told_with_its_place() {
        let same = object("KubeletConfig", "a");
        let folder =
            folder(&[("a.yaml", same.clone()), ("b.yaml", same), ("c.json", "{\n\"kind\": \"KubeletConfig".into())]);
        let faults = read(&[folder.path().into(), folder.path().join("none")], &Excluded::default()).err().unwrap();
        let top = format!("{}/", folder.path().display());
        let faults: Vec<_> = faults.iter().map(|fault| fault.to_string().replace(&top, "")).collect();
        assert_eq!(faults.len(), 3, "{faults:?}");
        assert!(faults[0].starts_with("b.yaml:3: metadata.name: KubeletConfig a is also given at a.yaml:1"));
        assert!(faults[1].starts_with("c.json:2: ") && faults[2].starts_with("cannot read none: "), "{faults:?}");
    }
}
