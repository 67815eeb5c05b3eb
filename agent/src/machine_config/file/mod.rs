//! A file that a user gives us, in any of the forms in which people save one.

mod search;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use self::search::{Form, Found};
use super::desired::Desired;
use super::{OVERLAY_PATH, extract, kubelet_config};
use crate::kubelet::content::Content;
use crate::kubelet::document::tree::{Node, Tree};
use crate::kubelet::document::{self, encoding};
use crate::kubelet::problem::Problem;
use crate::kubelet::validate::shape::HEADER;

/// Where a config's fields stood in the user's file, when what is written has other lines.
#[derive(Default)]
pub struct Origin(Option<Node>);

impl Origin {
    /// Moves problems with the written config to the lines of the user's file.
    pub fn locate(&self, problems: &mut [Problem]) {
        let Some(root) = &self.0 else { return };
        for problem in problems.iter_mut().filter(|problem| problem.line.is_some()) {
            problem.line = root.line_of(&problem.field);
        }
    }
}

/// With `merge`, a KubeletConfiguration is an overlay. One that has a UTF-8, LF file to itself stays byte for byte.
pub fn read(bytes: &[u8], merge: bool) -> Result<Desired, Problem> {
    read_with_origin(bytes, merge).map(|(desired, _)| desired)
}

pub fn read_with_origin(bytes: &[u8], merge: bool) -> Result<(Desired, Origin), Problem> {
    let mut text = encoding::decode(bytes)?;
    if text.contains("\r\n") {
        text = Cow::Owned(text.replace("\r\n", "\n"));
    }
    let trees = document::parse_all(&text)?;
    let Found { form, node, tree } = search::only_config(&trees, merge)?;
    let placed = |content| if merge { as_overlay(content) } else { as_complete(content) };

    let is_top = std::ptr::eq(node, &tree.root);
    if form == Form::KubeletConfiguration && is_top && trees.iter().skip(1).all(|other| other.root.is_null()) {
        return Ok((placed(text.into_owned().into()), Origin::default()));
    }
    // From here on the user's own text is not what gets checked, so its duplicates would go unseen.
    if let Some(duplicate) = tree.duplicates.first() {
        return Err(duplicate.clone());
    }
    let located = |problem: Problem| Problem { line: node.line_of(&problem.field).or(Some(node.line)), ..problem };
    Ok(match form {
        Form::MachineConfig => (machine_config(node, merge).map_err(located)?, Origin::default()),
        Form::KubeletConfig => {
            let spec = node.get("spec");
            let overlay = kubelet_config::overlay(&spec.map(Node::to_value).unwrap_or_default()).map_err(located)?;
            (as_overlay(document::to_yaml(&overlay)), Origin(spec.and_then(|spec| spec.get("kubeletConfig")).cloned()))
        }
        Form::KubeletConfiguration => {
            let own_text = is_top.then(|| own_text(&text, tree)).flatten();
            (placed(own_text.unwrap_or_else(|| document::to_yaml(&fields(node)))), Origin(Some(node.clone())))
        }
        Form::Configz => {
            let mut fields = fields(node);
            for (key, value) in HEADER {
                fields.entry(key).or_insert(value.into());
            }
            (placed(document::to_yaml(&fields)), Origin(Some(node.clone())))
        }
        Form::KubeadmConfigMap => (placed(node.as_str().unwrap_or_default().into()), Origin::default()),
    })
}

fn as_complete(content: Content) -> Desired {
    Desired { complete: Some(content), ..Desired::default() }
}

fn as_overlay(content: Content) -> Desired {
    Desired { overlays: BTreeMap::from([(OVERLAY_PATH.to_owned(), content)]), ..Desired::default() }
}

fn machine_config(node: &Node, merge: bool) -> Result<Desired, Problem> {
    if node.get("spec").is_none_or(Node::is_null) {
        return Err(Problem::error("spec", "it is missing; check that the file was not cut off"));
    }
    let desired = extract(&node.to_value())?;
    if merge && desired.complete.is_some() {
        let message = "this MachineConfig holds a complete kubelet.conf, which cannot be merged; leave --merge out";
        return Err(Problem::error("kind", message));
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
