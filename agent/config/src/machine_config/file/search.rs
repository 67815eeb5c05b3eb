//! Finds the one config among a file's documents and lists, or says why there is not exactly one.

use agent_api::crd::API_VERSION;
use agent_api::text;

use super::kind::{kind_of, shown};
use super::{foreign, keys, kubeadm_patch};
use crate::kubelet::document::tree::{Node, Tree};
use crate::kubelet::fields::RawPath;
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::validate::{closest, is_meant_for_the_kubelet};

const WANTED: &str = "a MachineConfig, a KubeletConfig or a KubeletConfiguration";
const KINDS: [(&str, Form); 3] = [
    ("KubeletConfiguration", Form::KubeletConfiguration),
    ("KubeletConfig", Form::KubeletConfig),
    ("MachineConfig", Form::MachineConfig),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    MachineConfig,
    KubeletConfig,
    KubeletConfiguration,
    /// What a kubelet's `/configz` returns. The node is the map inside it.
    Configz,
    /// kubeadm's `kubelet-config`. The node is the text inside it.
    KubeadmConfigMap,
    /// nodeadm's.
    NodeConfig,
    /// A list of steps, as kubeadm takes it.
    JsonPatch,
}

pub(super) struct Found<'a> {
    pub form: Form,
    pub node: &'a Node,
    pub tree: &'a Tree,
}

/// With `merge`, a file may be a few bare fields, as an overlay in a MachineConfig may.
pub(super) fn only_config(trees: &[Tree], merge: bool) -> Result<Found<'_>, Problem> {
    let mut objects = Vec::new();
    for tree in trees {
        unwrap_lists(tree, &tree.root, &mut objects);
    }
    if let [(tree, node)] = objects[..]
        && merge
        && is_bare_fields(node)
    {
        return Ok(Found { form: Form::KubeletConfiguration, node, tree });
    }
    if let [(tree, node)] = objects[..]
        && kubeadm_patch::is_json_patch(node)
    {
        return Ok(Found { form: Form::JsonPatch, node, tree });
    }
    let mut configs: Vec<Found> = objects
        .iter()
        .filter_map(|(tree, object)| classify(object).map(|(form, node)| Found { form, node, tree }))
        .collect();
    if configs.len() > 1 {
        let places: Vec<_> = configs.iter().map(describe).collect();
        let places = text::some_of(&places, 4);
        let message = format!("the file holds {} configs ({places}); give one at a time", configs.len());
        return Err(Problem::error(ProblemCode::WrongKind, message));
    }
    let config = configs.pop().ok_or_else(|| why_none(trees, &objects))?;
    // A `---` in the wrong place cuts a config in two, and the second half would be lost without a word.
    if let Some((_, stray)) = objects.iter().find(|(_, object)| kind_of(object).is_none() && classify(object).is_none())
    {
        let message = "this part of the file has no kind; remove it, or the `---` that cuts it off from its config";
        return Err(Problem::error(ProblemCode::WrongKind, message).at(Some(stray.line)));
    }
    check_group(&config)?;
    objects.iter().try_for_each(|(_, object)| check_keys(object))?;
    Ok(config)
}

fn check_keys(object: &Node) -> Result<(), Problem> {
    match classify(object).map(|(form, _)| form) {
        Some(Form::MachineConfig | Form::KubeletConfig) => keys::check_own(object),
        Some(Form::NodeConfig) => keys::check_foreign(object, &["spec", "kubelet", "config"]),
        Some(Form::KubeadmConfigMap) => keys::check_foreign(object, &["data", "kubelet"]),
        Some(Form::Configz) => keys::check_foreign(object, &["kubeletconfig"]),
        Some(Form::KubeletConfiguration | Form::JsonPatch) | None => Ok(()),
    }
}

pub(super) fn unwrap_lists<'a>(tree: &'a Tree, node: &'a Node, objects: &mut Vec<(&'a Tree, &'a Node)>) {
    let items = match node.get("items") {
        Some(items) if kind_of(node).is_some_and(|kind| kind.ends_with("List")) => items.items(),
        _ if node.is_null() => &[],
        // As `jq .items` leaves them.
        _ if node.items().first().and_then(kind_of).is_some() => node.items(),
        _ => return objects.push((tree, node)),
    };
    for item in items {
        unwrap_lists(tree, item, objects);
    }
}

pub(super) fn is_bare_fields(object: &Node) -> bool {
    const MOST_LOOKED_AT: usize = 200;
    object.get("kind").is_none()
        && foreign::whose(object).is_none()
        && object.keys().take(MOST_LOOKED_AT).any(is_meant_for_the_kubelet)
}

pub(super) fn classify(object: &Node) -> Option<(Form, &Node)> {
    match kind_of(object) {
        None => object.get("kubeletconfig").filter(|inner| inner.is_map()).map(|inner| (Form::Configz, inner)),
        Some("ConfigMap") => {
            let inner = object.get("data")?.get("kubelet")?;
            inner.as_str()?.contains("KubeletConfiguration").then_some((Form::KubeadmConfigMap, inner))
        }
        Some("NodeConfig") if object.get("apiVersion")?.as_str()?.starts_with("node.eks.aws/") => {
            Some((Form::NodeConfig, object))
        }
        Some(name) => KINDS.into_iter().find(|(known, _)| *known == name).map(|(_, form)| (form, object)),
    }
}

/// A KubeletConfiguration's `apiVersion` is checked with its other fields.
fn check_group(config: &Found) -> Result<(), Problem> {
    let version = config.node.get("apiVersion");
    let message = match (config.form, version.and_then(Node::as_str)) {
        (Form::KubeletConfig, Some(given)) if given.starts_with("kubelet.config.k8s.io/") => {
            "it is that of the kubelet's own file; did you mean `kind: KubeletConfiguration`?".to_owned()
        }
        (Form::MachineConfig | Form::KubeletConfig, given) if given != Some(API_VERSION) => {
            format!("for a {:?} it must be {API_VERSION}", config.form)
        }
        _ => return Ok(()),
    };
    Err(Problem::error(ProblemCode::WrongKind, message)
        .on(RawPath("apiVersion"))
        .at(version.map(|version| version.line)))
}

fn describe(config: &Found) -> String {
    let kind = kind_of(config.node).unwrap_or("KubeletConfiguration");
    match config.node.get("metadata").and_then(|metadata| metadata.get("name")?.as_str()) {
        Some(name) => format!("{} {} on line {}", shown(kind), shown(name), config.node.line),
        None => format!("{} on line {}", shown(kind), config.node.line),
    }
}

fn why_none(trees: &[Tree], objects: &[(&Tree, &Node)]) -> Problem {
    if let Some(problem) = objects.iter().find_map(|(_, object)| foreign::detect_object(object)) {
        return problem;
    }
    let object = match objects {
        [] if trees.iter().all(|tree| tree.root.is_null()) => {
            return Problem::error(ProblemCode::WrongKind, format!("the file is empty; it must hold {WANTED}"));
        }
        [] => return Problem::error(ProblemCode::WrongKind, format!("the list has no items; it must hold {WANTED}")),
        [(_, object)] => object,
        _ => {
            let mut kinds: Vec<_> =
                objects.iter().map(|(_, object)| shown(kind_of(object).unwrap_or("no kind"))).collect();
            kinds.dedup();
            return Problem::error(
                ProblemCode::WrongKind,
                format!("none of its documents ({}) is {WANTED}", text::some_of(&kinds, 5)),
            );
        }
    };
    if !object.is_map() {
        return Problem::error(
            ProblemCode::WrongKind,
            format!("the file holds {}, not {WANTED} in YAML or JSON", object.describe()),
        );
    }
    let message = match kind_of(object) {
        Some("Config") => format!("this is a kubeconfig, which holds credentials; give {WANTED}"),
        Some(kind) => {
            let kind = shown(kind);
            match closest(&kind, KINDS.map(|(known, _)| known)) {
                Some(known) => format!("{kind} is not a kind that holds a kubelet's config; did you mean {known}?"),
                None => format!("it is {kind}, but must be {WANTED}"),
            }
        }
        None if object.get("variant").is_some() => "this is a Butane file; run `butane` on it first".to_owned(),
        None if object.get("ignition").is_some() => {
            "this is a bare Ignition config; put it under spec.config of a MachineConfig".to_owned()
        }
        None if is_bare_fields(object) => "it is missing; to change only these fields, pass --merge. A complete config \
                                           starts with `apiVersion: kubelet.config.k8s.io/v1beta1` and `kind: KubeletConfiguration`"
            .to_owned(),
        None => "it is missing; a kubelet's config starts with `apiVersion: kubelet.config.k8s.io/v1beta1` and \
                 `kind: KubeletConfiguration`"
            .to_owned(),
    };
    Problem::error(ProblemCode::WrongKind, message).on(RawPath("kind")).at(object.line_of("kind"))
}
