//! Keys around a config that nothing would read. Most have lost their indentation, and their settings would be left out.

use super::kind::shown;
use crate::kubelet::document::tree::Node;
use crate::kubelet::fields::{FIELDS, RawPath};
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::validate::closest;

/// Kustomize takes out `$patch`, and SOPS its own key, before the API server sees the object.
const OBJECT_KEYS: [&str; 7] = ["apiVersion", "kind", "metadata", "spec", "status", "$patch", "sops"];
/// Those of Kubernetes' `ObjectMeta`.
const METADATA_KEYS: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];
/// A pool or a MachineConfig may have keys of a newer OpenShift, but not these. Each has the place where it belongs.
const MISPLACED: [(&str, &str); 6] = [
    ("spec.matchLabels", "its selector"),
    ("spec.matchExpressions", "its selector"),
    ("spec.ignition", "spec.config"),
    ("spec.storage", "spec.config"),
    ("spec.files", "spec.config.storage"),
    ("spec.config.files", "spec.config.storage"),
];

/// For an object of one of our kinds.
pub(super) fn check_own(object: &Node) -> Result<(), Problem> {
    check_level(object, object, "", &OBJECT_KEYS)?;
    if let Some((path, home)) = MISPLACED.iter().find(|(path, _)| path.split('.').try_fold(object, Node::get).is_some())
    {
        return Err(misplaced(object, (*path).to_owned(), home));
    }
    object.get("metadata").map_or(Ok(()), |metadata| check_level(object, metadata, "metadata.", &METADATA_KEYS))
}

fn check_level(object: &Node, level: &Node, prefix: &str, known: &[&str]) -> Result<(), Problem> {
    let Some(key) = level.keys().find(|key| !known.contains(key)) else { return Ok(()) };
    let advice = match closest(key, known.iter().copied()) {
        Some(meant) => format!("did you mean {meant}?"),
        None => "correct its indentation, or remove it".to_owned(),
    };
    Err(refusal(object, format!("{prefix}{}", shown(key)), format!("there is no such key at this level; {advice}")))
}

/// For another tool's object, which has the kubelet's fields at `home`. On the way there, any other key is the tool's.
pub(super) fn check_foreign(object: &Node, home: &[&str]) -> Result<(), Problem> {
    let is_a_field = |key: &&str| FIELDS.iter().any(|field| field.path.split('.').next() == Some(key));
    let (mut level, mut prefix) = (object, String::new());
    for step in home {
        // nodeadm has feature gates of its own.
        let is_the_tools = |key: &&str| (prefix.as_str(), *key) == ("spec.", "featureGates");
        if let Some(key) = level.keys().filter(is_a_field).find(|key| !is_the_tools(key)) {
            return Err(misplaced(object, format!("{prefix}{key}"), &home.join(".")));
        }
        let Some(next) = level.get(step) else { break };
        (level, prefix) = (next, format!("{prefix}{step}."));
    }
    Ok(())
}

fn misplaced(object: &Node, path: String, home: &str) -> Problem {
    refusal(object, path, format!("nothing reads it at this level; indent it under {home}"))
}

fn refusal(object: &Node, path: String, message: String) -> Problem {
    let line = object.line_of(&path).unwrap_or(object.line);
    Problem::error(ProblemCode::InvalidObject, message).on(RawPath(path)).at(Some(line))
}
