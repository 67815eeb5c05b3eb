//! The KubeletConfigs, MachineConfigs and pools in a file that is meant for `kubectl apply`.

use std::path::Path;

use super::kind::{kind_of, shown};
pub use super::object::Manifest;
use super::search::{classify, is_bare_fields, unwrap_lists};
use super::{foreign, kubeadm_patch, object};
use crate::kubelet::document::tree::{Node, Tree};
use crate::kubelet::document::{self, encoding};
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::validate::closest;

/// Represents the kind of a document that has none.
pub const NO_KIND: &str = "no kind";
/// Represents a file that is no YAML or JSON, and has nothing of ours.
const UNPARSED: &str = "template or other text";
const EMPTY: &str = "empty file";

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
        let message = "it is a template for kubelet settings or their pool, and is not checked. Give what it renders \
                       to, as with `helm template CHART | kubelet-agent check -`";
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
            match object::read(node) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubelet::fields::RawPath;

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
            ("labels:", "labels: {a: true}", "metadata.labels.a", 5),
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
