//! One object of ours in a file, and what the API server would refuse of it.

use std::slice;

use agent_api::annotations::controller::SOAK;
use agent_api::crd::pool::PoolSpec;
use agent_api::crd::{
    API_VERSION, GROUP, kubelet_config, kubelet_override, kubelet_report, machine_config, pool, pool_rollout,
    rollout_policy,
};
use agent_api::names::{is_dns_subdomain, is_label_key, label_error};
use agent_api::object::{Meta, Object, View};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::keys;
use super::kind::{kind_of, shown};
use crate::kubelet::document::tree::Node;
use crate::kubelet::fields::RawPath;
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::validate::closest;

const KINDS: [&str; 4] = [kubelet_config::KIND, machine_config::KIND, pool::KIND, rollout_policy::KIND];

/// One object, as it is written.
pub struct Manifest {
    pub kind: &'static str,
    pub object: Object,
    node: Node,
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

fn is_another_of_ours(kind: &str) -> bool {
    [kubelet_override::KIND, kubelet_report::KIND, pool_rollout::KIND].contains(&kind)
}

/// `None` for an object of another kind.
pub(super) fn read(node: &Node) -> Result<Option<Manifest>, Problem> {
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
    keys::check_own(node)?;
    let part = |key| node.get(key).map(Node::to_value).unwrap_or_default();
    let (mut metadata, spec) = (part("metadata"), part("spec"));
    if metadata["name"].as_str().is_none_or(str::is_empty) {
        return Err(Problem::error(
            ProblemCode::InvalidObject,
            format!("a {kind} needs a name, as text; add one, or put it in quotes"),
        )
        .on(RawPath("metadata.name")));
    }
    if !metadata["name"].as_str().is_some_and(is_dns_subdomain) {
        return Err(refusal("metadata.name", "use up to 253 lower-case letters and digits, with - or . between them"));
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
    let metadata = typed("metadata", &metadata)?;
    check_labels_and_annotations(&metadata)?;
    if kind == pool::KIND {
        typed::<PoolSpec>("spec", &spec)?;
        check_pool_keys(&metadata, &spec)?;
    }
    Ok(Some(Manifest { kind, object: Object { metadata, spec, status: Value::Null }, node: node.clone() }))
}

/// `part` is the name of `value` in its object.
fn typed<T: DeserializeOwned>(part: &str, value: &Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let message = format!("{}; correct it, and check its quotes and its indentation", error.inner());
        Problem::error(ProblemCode::InvalidObject, message).on(RawPath(format!("{part}.{}", error.path())))
    })
}

fn refusal(field: &str, why: &str) -> Problem {
    Problem::error(ProblemCode::InvalidObject, format!("the API server would refuse it: {why}")).on(RawPath(field))
}

fn check_labels_and_annotations(metadata: &Meta) -> Result<(), Problem> {
    if let Some(why) = metadata.labels.iter().find_map(|(key, value)| label_error(key, slice::from_ref(value))) {
        return Err(refusal("metadata.labels", &why));
    }
    // Unlike a label's, its prefix may have capitals.
    if let Some(key) = metadata.annotations.keys().find(|key| !is_label_key(&key.to_ascii_lowercase())) {
        let why = format!("{key:?} cannot be an annotation's key; use one such as example.com/my-note");
        return Err(refusal("metadata.annotations", &why));
    }
    Ok(())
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
