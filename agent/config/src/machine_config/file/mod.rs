//! A file that a user gives us, in any of the forms in which people save one.

mod foreign;
mod keys;
mod kind;
mod kubeadm_patch;
pub mod manifest;
mod object;
mod search;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use agent_api::annotations::ACCEPT_RISK;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use self::search::{Form, Found};
use super::desired::Desired;
use super::{OVERLAY_PATH, extract, kubelet_config};
use crate::kubelet::accepted_risk;
use crate::kubelet::content::Content;
use crate::kubelet::document::tree::{Node, Tree};
use crate::kubelet::document::{self, encoding};
use crate::kubelet::fields::RawPath;
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::validate::shape::{HEADER, with_header};

/// A file's config, and what else a command needs to know of the file.
#[derive(Default)]
pub struct Reading {
    pub desired: Desired,
    /// Of the object around the config. The config is whole without what they are about.
    pub problems: Vec<Problem>,
    /// If the file is a KubeletConfig.
    pub spec: Option<Value>,
    /// The line of the object or the text that has the config inside it, if a field's line counts within that config.
    pub embedded_at: Option<usize>,
    /// Where the config's fields stand in the file.
    fields: Option<Node>,
}

impl Reading {
    fn embedded(desired: Desired, node: &Node) -> Self {
        Self { desired, embedded_at: Some(node.line), ..Self::default() }
    }

    fn new(desired: Desired, fields: Option<&Node>) -> Self {
        Self { desired, fields: fields.cloned(), ..Self::default() }
    }

    /// Moves problems with the written config to the lines of the user's file.
    pub fn locate(&self, problems: &mut [Problem]) {
        let Some(root) = &self.fields else { return };
        for problem in problems.iter_mut().filter(|problem| problem.line.is_some() && !problem.field.is_empty()) {
            problem.line = root.line_of(&problem.field);
        }
    }
}

/// With `merge`, a KubeletConfiguration is an overlay. One that has a UTF-8, LF file to itself stays byte for byte.
pub fn read(bytes: &[u8], merge: bool) -> Result<Desired, Problem> {
    let Reading { desired, problems, .. } = read_named(Path::new(""), bytes, merge)?;
    problems.into_iter().find(Problem::is_error).map_or(Ok(desired), Err)
}

/// As `read`, for a file that a person has named.
pub fn read_named(path: &Path, bytes: &[u8], merge: bool) -> Result<Reading, Problem> {
    let mut text = encoding::decode(bytes)?;
    if text.contains("\r\n") {
        text = Cow::Owned(text.replace("\r\n", "\n"));
    }
    foreign::detect_text(&text).map_or(Ok(()), Err)?;
    let is_a_patch = kubeadm_patch::is_one(path, &text);
    let merge = merge || is_a_patch;
    let trees = document::parse_all(&text)?;
    if is_a_patch && let Some(overlay) = kubeadm_patch::several_as_one(&trees)? {
        return Ok(Reading::new(
            as_overlay(document::to_yaml(&with_header(overlay))),
            trees.first().map(|tree| &tree.root),
        ));
    }
    read_found(search::only_config(&trees, merge)?, &trees, text, merge)
}

fn read_found(found: Found, trees: &[Tree], text: Cow<str>, merge: bool) -> Result<Reading, Problem> {
    let Found { form, node, tree } = found;
    let placed = |content| if merge { as_overlay(content) } else { as_complete(content) };

    let is_top = std::ptr::eq(node, &tree.root);
    // The kubelet would take `{maxPods: 77}` for JSON.
    let is_flow_style =
        merge && document::is_json(text.as_bytes()) && serde_json::from_str::<IgnoredAny>(&text).is_err();
    let is_alone = is_top && trees.iter().skip(1).all(|other| other.root.is_null());
    if form == Form::KubeletConfiguration && is_alone && !is_flow_style {
        let mut reading = Reading::new(placed(text.into_owned().into()), None);
        reading.fields = (merge && tree.duplicates.is_empty()).then(|| node.clone());
        return Ok(reading);
    }
    // From here on the user's own text is not what gets checked, so its duplicates would go unseen.
    if let Some(duplicate) = tree.duplicates.first() {
        return Err(duplicate.clone());
    }
    let located = |problem: Problem| Problem { line: node.line_of(&problem.field).or(Some(node.line)), ..problem };
    Ok(match form {
        Form::MachineConfig => Reading::embedded(machine_config(node, merge).map_err(located)?, node),
        Form::KubeletConfig => {
            let spec = node.get("spec").map(Node::to_value).unwrap_or_default();
            let (overlay, refused) = kubelet_config::overlay_despite_refusals(&spec).map_err(located)?;
            let annotation = below(node, &["metadata", "annotations", ACCEPT_RISK]).and_then(Node::as_str);
            let (accepted, warnings) = accepted_risk::select(annotation.unwrap_or_default(), &overlay);
            let file = accepted_risk::to_yaml(&overlay, &accepted);
            let reading = Reading::new(as_overlay(file), below(node, &["spec", "kubeletConfig"]));
            Reading {
                problems: refused.into_iter().chain(warnings).map(located).collect(),
                spec: Some(spec),
                ..reading
            }
        }
        Form::KubeletConfiguration => {
            let own_text = is_top.then(|| own_text(&text, tree)).flatten();
            Reading::new(placed(own_text.unwrap_or_else(|| document::to_yaml(&fields(node)))), Some(node))
        }
        Form::Configz => {
            let mut fields = fields(node);
            for (key, value) in HEADER {
                fields.entry(key).or_insert(value.into());
            }
            Reading::new(placed(document::to_yaml(&fields)), Some(node))
        }
        Form::KubeadmConfigMap => Reading::embedded(placed(node.as_str().unwrap_or_default().into()), node),
        Form::NodeConfig => node_config(node, located)?,
        Form::JsonPatch => {
            let overlay = with_header(kubeadm_patch::as_overlay(node)?);
            Reading::new(as_overlay(document::to_yaml(&overlay)), Some(node))
        }
    })
}

fn below<'a>(node: &'a Node, keys: &[&str]) -> Option<&'a Node> {
    keys.iter().try_fold(node, |node, key| node.get(key))
}

/// nodeadm itself writes this part as a drop-in.
fn node_config(node: &Node, located: impl Fn(Problem) -> Problem) -> Result<Reading, Problem> {
    let missing = || {
        located(
            Problem::error(ProblemCode::InvalidObject, "it is missing; the kubelet's fields go there")
                .on(RawPath("spec.kubelet.config")),
        )
    };
    let config = below(node, &["spec", "kubelet", "config"]).filter(|it| it.is_map()).ok_or_else(missing)?;
    let mut reading = Reading::new(as_overlay(document::to_yaml(&with_header(fields(config)))), Some(config));
    if below(node, &["spec", "kubelet", "flags"]).is_some_and(|flags| !flags.items().is_empty()) {
        let message =
            "flags are not applied, and override a field of the same meaning; `check --kubelet-flags` shows which";
        reading
            .problems
            .push(located(Problem::warning(ProblemCode::IgnoredContent, message).on(RawPath("spec.kubelet.flags"))));
    }
    Ok(reading)
}

fn as_complete(content: Content) -> Desired {
    Desired { complete: Some(content), ..Desired::default() }
}

fn as_overlay(content: Content) -> Desired {
    Desired { overlays: BTreeMap::from([(OVERLAY_PATH.to_owned(), content)]), ..Desired::default() }
}

fn machine_config(node: &Node, merge: bool) -> Result<Desired, Problem> {
    if node.get("spec").is_none_or(Node::is_null) {
        return Err(Problem::error(ProblemCode::InvalidObject, "it is missing; check that the file was not cut off")
            .on(RawPath("spec")));
    }
    let desired = extract(&node.to_value())?;
    if merge && desired.complete.is_some() {
        let message = "this MachineConfig holds a complete kubelet.conf, which cannot be merged; leave --merge out";
        return Err(Problem::error(ProblemCode::WrongKind, message).on(RawPath("kind")));
    }
    Ok(desired)
}

fn fields(node: &Node) -> Map<String, Value> {
    if let Value::Object(fields) = node.to_value() { fields } else { Map::new() }
}

/// One document cut out of several with its comments, provided that it means the same on its own.
fn own_text(text: &str, tree: &Tree) -> Option<Content> {
    let part = text.get(tree.span.clone())?;
    let part = part.strip_prefix("---\n").unwrap_or(part);
    (document::parse(part.as_bytes()).ok()?.value == fields(&tree.root)).then(|| part.into())
}

#[cfg(test)]
mod tests;
