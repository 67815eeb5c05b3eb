//! The KubeletConfigs, MachineConfigs and pools in a file that is meant for `kubectl apply`.

use super::kind::{kind_of, shown};
use super::search::{classify, is_bare_fields, unwrap_lists};
use super::{foreign, kubeadm_patch};
use agent_api::annotations::controller::SOAK;
use agent_api::crd::pool::PoolSpec;
use agent_api::crd::rollout_policy;
use agent_api::crd::{
    API_VERSION, GROUP, kubelet_config, kubelet_override, kubelet_report, machine_config, pool, pool_rollout,
};
use agent_api::object::{Meta, Object, View, typed};
use serde_json::Value;
use std::path::Path;

use crate::kubelet::document::tree::{Node, Tree};
use crate::kubelet::document::{self, encoding};
use crate::kubelet::fields::RawPath;
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::validate::closest;

/// Represents the kind of a document that has none.
pub const NO_KIND: &str = "no kind";
/// Represents a file that is no YAML or JSON, and has nothing of ours.
const UNPARSED: &str = "template or other text";
const EMPTY: &str = "empty file";
const KINDS: [&str; 4] = [kubelet_config::KIND, machine_config::KIND, pool::KIND, rollout_policy::KIND];

/// One object, as it is written.
pub struct Manifest {
    pub kind: &'static str,
    pub object: Object,
    node: Node,
}

/// The Kubernetes objects in one file, and what is wrong with it.
#[derive(Default)]
pub struct Contents {
    pub manifests: Vec<Manifest>,
    /// That of each other object.
    pub other_kinds: Vec<String>,
    /// All are errors.
    pub problems: Vec<Problem>,
    /// A warning for each other object that has kubelet settings inside.
    pub not_checked: Vec<Problem>,
    /// It has none of our objects, and is, or was meant to be, a config that no pool takes.
    pub is_a_config: bool,
}

impl Manifest {
    pub fn name(&self) -> &str {
        &self.object.metadata.name
    }

    pub fn line(&self) -> usize {
        self.node.line
    }

    /// As the controller would keep it.
    pub fn view<T: View>(&self) -> T {
        T::from_object(self.object.clone())
    }

    /// Gives `problem` the line of its field, which is a path in this object or in its `spec.kubeletConfig`.
    pub fn locate(&self, problem: Problem) -> Problem {
        let spec = self.node.get("spec");
        let starts = [Some(&self.node), spec, spec.and_then(|spec| spec.get("kubeletConfig"))];
        let line = starts.into_iter().flatten().find_map(|node| node.line_of(&problem.field));
        problem.at(line.or(Some(self.line())))
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Tree>, Problem> {
    document::parse_all(&encoding::decode(bytes)?.replace("\r\n", "\n"))
}

/// The first object of a kind that is not ours.
pub fn find_one(bytes: &[u8], kind: &str) -> Result<Option<serde_json::Value>, Problem> {
    let (trees, mut objects) = (parse(bytes)?, Vec::new());
    for tree in &trees {
        unwrap_lists(tree, &tree.root, &mut objects);
    }
    Ok(objects.into_iter().find(|(_, node)| kind_of(node) == Some(kind)).map(|(_, node)| node.to_value()))
}

/// Reads a file that may be any tool's. With `merge`, a few bare fields are a config.
pub fn read(path: &Path, bytes: &[u8], merge: bool) -> Contents {
    let (contents, is_parsed) = match parse(bytes) {
        Ok(trees) => (contents(&trees, merge), true),
        Err(problem) => (Contents { problems: vec![problem], ..Contents::default() }, false),
    };
    if contents.problems.is_empty() {
        if contents.manifests.is_empty() && kubeadm_patch::is_one(path, "") {
            return Contents { is_a_config: true, ..Contents::default() };
        }
        return contents;
    }
    let text = as_text_to_search(bytes);
    let is_code = |line: &&str| !line.trim_start().starts_with('#');
    let is_a_template = text.lines().filter(is_code).any(|line| line.contains("{{") || line.contains("{%"));
    let skipped = || Contents { other_kinds: vec![UNPARSED.to_owned()], ..Contents::default() };
    let is_ours = if is_a_template {
        foreign::may_bear_on_the_kubelet(&text)
    } else {
        is_parsed || foreign::mentions_ours(&text)
    };
    if !is_ours && !kubeadm_patch::is_one(path, "") {
        skipped()
    } else if is_a_template {
        let message = "it is a template for kubelet settings or their pool, and is not checked. Give what it renders to, as with \
                       `helm template CHART | kubelet-agent check -`";
        Contents { not_checked: vec![Problem::warning(ProblemCode::NotChecked, message)], ..skipped() }
    } else {
        contents
    }
}

/// For a file that is not parsed.
pub fn may_have_kubelet_settings(bytes: &[u8]) -> bool {
    foreign::may_bear_on_the_kubelet(&as_text_to_search(bytes))
}

/// Without its zero bytes, a file in a wide encoding that we do not read still shows what it is.
fn as_text_to_search(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "")
}

/// Whether `file::read` takes it, or it is meant for that.
fn is_a_config(object: &Node, merge: bool) -> bool {
    let changes_a_field = |step: &Node| {
        let field = step.get("path").and_then(Node::as_str).and_then(|path| path.split('/').nth(1));
        field.is_some_and(foreign::is_only_the_kubelets)
    };
    classify(object).is_some()
        || kind_of(object).is_some_and(|kind| closest(&shown(kind), ["KubeletConfiguration"]).is_some())
        || merge && is_bare_fields(object)
        || kubeadm_patch::is_json_patch(object) && object.items().iter().any(changes_a_field)
}

fn contents(trees: &[Tree], merge: bool) -> Contents {
    let mut contents = Contents::default();
    if trees.iter().all(|tree| tree.root.is_null()) {
        contents.other_kinds.push(EMPTY.to_owned());
    }
    let (mut strays, mut configs) = (Vec::new(), Vec::new());
    for tree in trees {
        let mut objects = Vec::new();
        unwrap_lists(tree, &tree.root, &mut objects);
        let before = contents.manifests.len();
        for (_, node) in objects {
            match manifest(node) {
                _ if only_names_an_object(node) => contents.other_kinds.extend(kind_of(node).map(shown)),
                Ok(Some(manifest)) => contents.manifests.push(manifest),
                Ok(None) => {
                    if is_a_config(node, merge) {
                        contents.is_a_config = true;
                        configs.extend(foreign::find_settings(node).map(|found| found.not_checked()));
                    } else {
                        contents.not_checked.extend(foreign::find_settings(node).map(|found| found.not_checked()));
                    }
                    match kind_of(node) {
                        Some(kind) => contents.other_kinds.push(shown(kind)),
                        None => strays.push(node.line),
                    }
                }
                Err(problem) => {
                    let line = node.line_of(&problem.field).unwrap_or(node.line);
                    contents.problems.push(problem.at(Some(line)));
                }
            }
        }
        if contents.manifests.len() > before {
            contents.problems.extend(tree.duplicates.iter().cloned());
        }
    }
    contents.is_a_config &= contents.manifests.is_empty() && contents.problems.is_empty();
    if !contents.is_a_config {
        contents.not_checked.extend(configs);
    }
    // Beside our objects, a part without a kind is how a misplaced `---` looks. Elsewhere it is some tool's file.
    for line in strays {
        if contents.manifests.is_empty() {
            contents.other_kinds.push(NO_KIND.to_owned());
        } else {
            let message = "this part of the file has no kind; remove it, or the `---` that cuts it off from its object";
            contents.not_checked.retain(|problem| problem.line != Some(line));
            contents.problems.push(Problem::error(ProblemCode::InvalidObject, message).at(Some(line)));
        }
    }
    contents
}

/// Some tools list kinds, and kustomize deletes an object by naming it.
fn only_names_an_object(node: &Node) -> bool {
    let is_in_a_list_of_kinds = node.get("plural").is_some() && node.get("spec").is_none();
    kind_of(node).is_some()
        && (is_in_a_list_of_kinds || node.get("$patch").is_some_and(|it| it.as_str() == Some("delete")))
}

fn is_another_of_ours(kind: &str) -> bool {
    [kubelet_override::KIND, kubelet_report::KIND, pool_rollout::KIND].contains(&kind)
}

/// `None` for an object of another kind.
fn manifest(node: &Node) -> Result<Option<Manifest>, Problem> {
    let version = node.get("apiVersion").and_then(Node::as_str).unwrap_or_default();
    let is_in_our_group = version.starts_with(GROUP) || version.starts_with(rollout_policy::GROUP);
    // Other projects have a RolloutPolicy too.
    let is_ours = |kind: &&str| {
        *kind != rollout_policy::KIND || is_in_our_group || version.is_empty() || version.contains("kubelet")
    };
    let Some(kind) = KINDS.into_iter().filter(is_ours).find(|known| kind_of(node) == Some(known)) else {
        return match kind_of(node).map(|given| closest(&shown(given), KINDS)) {
            _ if !is_in_our_group => Ok(None),
            None => Err(Problem::error(
                ProblemCode::InvalidObject,
                format!("it is missing; add one of {}", KINDS.join(", ")),
            )
            .on(RawPath("kind"))),
            Some(Some(meant)) => {
                Err(Problem::error(ProblemCode::InvalidObject, format!("there is no such kind; did you mean {meant}?"))
                    .on(RawPath("kind")))
            }
            Some(None)
                if version.starts_with(rollout_policy::GROUP) && !kind_of(node).is_some_and(is_another_of_ours) =>
            {
                let message = format!("{version} has no such kind; did you mean {}?", rollout_policy::KIND);
                Err(Problem::error(ProblemCode::InvalidObject, message).on(RawPath("kind")))
            }
            Some(None) if kind_of(node).is_some_and(|kind| kind.chars().all(|c| c.is_ascii_alphanumeric())) => Ok(None),
            Some(None) => Err(Problem::error(
                ProblemCode::InvalidObject,
                "a kind has only ASCII letters and digits; type it again",
            )
            .on(RawPath("kind"))),
        };
    };
    let wanted = match kind {
        rollout_policy::KIND => format!("{}/{}", rollout_policy::GROUP, rollout_policy::VERSION),
        _ => API_VERSION.to_owned(),
    };
    if version != wanted {
        return Err(Problem::error(ProblemCode::InvalidObject, format!("for a {kind} it must be {wanted}"))
            .on(RawPath("apiVersion")));
    }
    let part = |key| node.get(key).map(Node::to_value).unwrap_or_default();
    let (mut metadata, spec) = (part("metadata"), part("spec"));
    if metadata["name"].as_str().is_none_or(str::is_empty) {
        return Err(Problem::error(ProblemCode::InvalidObject, format!("a {kind} needs a name, as text; add one"))
            .on(RawPath("metadata.name")));
    }
    let is_a_label = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        !part.is_empty() && part.trim_matches('-') == part && part.chars().all(is_allowed)
    };
    if metadata["name"].as_str().is_some_and(|name| name.len() > 253 || !name.split('.').all(is_a_label)) {
        let message = "the API server would refuse it; use lower-case letters and digits, with - or . between them";
        return Err(Problem::error(ProblemCode::InvalidObject, message).on(RawPath("metadata.name")));
    }
    if !spec.is_object() {
        return Err(Problem::error(
            ProblemCode::InvalidObject,
            "it is missing, or is no map; check that the file was not cut off",
        )
        .on(RawPath("spec")));
    }
    if let Value::Object(fields) = &mut metadata {
        fields.retain(|_, value| !value.is_null());
    }
    let refusal = |field, error| {
        Problem::error(
            ProblemCode::InvalidObject,
            format!("the API server would refuse it ({error}); correct the type, or add quotes"),
        )
        .on(RawPath(field))
    };
    let metadata = serde_json::from_value(metadata).map_err(|error| refusal("metadata", error))?;
    if kind == pool::KIND {
        typed::<PoolSpec>(spec.clone()).map_err(|error| refusal("spec", error))?;
        check_pool_keys(&metadata, &spec)?;
    }
    Ok(Some(Manifest { kind, object: Object { metadata, spec, status: Value::Null }, node: node.clone() }))
}

/// A key that is not nearly one of these may be a newer OpenShift's.
fn check_pool_keys(metadata: &Meta, spec: &Value) -> Result<(), Problem> {
    const KEYS: [&str; 4] = ["nodeSelector", "machineConfigSelector", "maxUnavailable", "paused"];
    for key in metadata.annotations.keys() {
        if key != SOAK && closest(key, [SOAK]).is_some() {
            let message = format!("nothing reads {}; did you mean {SOAK}?", shown(key));
            return Err(Problem::error(ProblemCode::InvalidObject, message).on(RawPath("metadata.annotations")));
        }
    }
    for key in spec.as_object().into_iter().flat_map(|spec| spec.keys()) {
        if let Some(meant) = closest(key, KEYS).filter(|meant| meant != key) {
            let message = format!("a pool has no such key; did you mean {meant}?");
            return Err(Problem::error(ProblemCode::InvalidObject, message).on(RawPath(format!("spec.{key}"))));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Contents {
        super::read(Path::new("a.yaml"), bytes, false)
    }

    const GOOD: &str = "apiVersion: machineconfiguration.openshift.io/v1\nkind: KubeletConfig\nmetadata:\n  name: a\n  \
                        labels:\nspec:\n  kubeletConfig:\n    maxPods: 1\n";

    #[test]
    fn lists_are_opened_and_fields_have_their_lines() {
        let item = GOOD.trim_end().replace('\n', "\n  ");
        let contents = read(format!("kind: List\nitems:\n- kind: Pod\n- {item}\n").as_bytes());
        assert_eq!((contents.problems, contents.other_kinds), (vec![], vec!["Pod".to_owned()]));
        let line = |field| {
            contents.manifests[0]
                .locate(Problem::error(ProblemCode::InvalidObject, "").on(RawPath(field)))
                .line
                .unwrap()
        };
        assert_eq!(["maxPods", "spec.kubeletConfig", "metadata.name", "port"].map(line), [11, 10, 7, 4]);
    }

    #[test]
    fn an_object_that_is_nearly_ours_is_never_skipped() {
        for (from, to, field, line) in [
            ("kind: KubeletConfig", "kind: kubeletconfig", "kind", 2),
            ("kind: KubeletConfig", "kind: ＫＣ", "kind", 2),
            ("kind: KubeletConfig", "", "kind", 1),
            ("/v1", "/v2", "apiVersion", 1),
            ("name: a", "name: 7", "metadata.name", 4),
            ("labels:", "labels: {a: true}", "metadata", 3),
            ("spec:", "status:", "spec", 1),
            ("maxPods: 1", "maxPods: 1\n    maxPods: 2", "spec.kubeletConfig.maxPods", 9),
            ("maxPods: 1", "maxPods: 1\n---\nport: 2", "", 10),
        ] {
            let problems = read(GOOD.replace(from, to).as_bytes()).problems;
            let found: Vec<_> = problems.iter().map(|problem| (problem.field.as_str(), problem.line)).collect();
            assert_eq!(found, [(field, Some(line))], "{to}");
        }
    }
}
