//! KubeletOverrides. A node runs one as a rendered config of its own: its pool's, with one more overlay. So its agent
//! knows nothing of them, and protects the node as in any other change.

mod status;

use agent_api::crd::kubelet_override::{OverridePhase, OverrideSpec, OverrideStatus};
use agent_api::object::{Meta, Object, View, typed};
use agent_api::text::{shorten, some_of};
use agent_config::kubelet::content::Content;
use agent_config::kubelet::validate::shape::HEADER;
use agent_config::kubelet::{document, merge, sizing, value};
use agent_config::machine_config::desired::Desired;
use agent_config::machine_config::kubelet_config::overlay;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::status::{OverridePlan, OverrideStep, PlanVerdict};
use crate::node::Node;
use crate::render::rendered::{Rendered, override_id};

/// A KubeletOverride, with its spec parsed.
#[derive(Clone, Debug)]
pub struct NodeOverride {
    pub meta: Meta,
    pub spec: OverrideSpec,
    pub status: OverrideStatus,
    /// Its values as a file, or why they cannot be used.
    pub overlay: Result<Content, String>,
    /// A hash of that file.
    pub id: String,
}

/// An override in the JSON of a command.
#[derive(Serialize)]
pub struct OverrideRecord<'a> {
    node: &'a str,
    #[serde(flatten)]
    spec: &'a OverrideSpec,
    phase: OverridePhase,
    message: &'a str,
}

/// Which override a node is to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wanted<'a> {
    pub id: Option<&'a str>,
    pub may_evict: bool,
}

impl View for NodeOverride {
    fn from_object(Object { metadata: meta, spec, status }: Object) -> Self {
        let spec = typed::<OverrideSpec>(spec).map_err(|error| format!("its spec is not valid: {error}"));
        let overlay = spec.clone().and_then(|spec| to_overlay(&spec.kubelet_config));
        Self {
            meta,
            // One that cannot be read stays until a person has seen that.
            spec: spec.unwrap_or_else(|_| OverrideSpec { until: Timestamp::MAX, ..OverrideSpec::default() }),
            status: typed(status).unwrap_or_default(),
            id: overlay.as_ref().map(override_id).unwrap_or_default(),
            overlay,
        }
    }
}

/// The file for these values, or why an override may not have them.
pub fn to_overlay(values: &Value) -> Result<Content, String> {
    let mut overlay = overlay(&json!({"kubeletConfig": values})).map_err(|problem| problem.to_string())?;
    overlay.sort_keys();
    let mut given = overlay.iter().filter(|(key, _)| HEADER.iter().all(|(name, _)| name != key)).peekable();
    if given.peek().is_none() {
        return Err("it has no value; give it one, such as logging.verbosity=5".to_owned());
    }
    if let Some((key, _)) = given.find(|(key, it)| value::masked(key, it) != **it) {
        let key = value::quote(key);
        return Err(format!("{key} is no field, or holds a secret, which every reader would see; leave it out"));
    }
    match sizing::requests(&overlay).first() {
        Some(request) => Err(format!("{} has a formula; give this node's amount instead", request.field)),
        None => Ok(document::to_yaml(&overlay)),
    }
}

/// `overrides` are in the order of their names.
pub fn find<'a>(overrides: &[&'a NodeOverride], node: &str) -> Option<&'a NodeOverride> {
    overrides.binary_search_by_key(&node, |it| &it.meta.name).ok().map(|index| overrides[index])
}

/// `None` while the node's override has yet to be assessed. One that a person has deleted goes as any other change.
pub(crate) fn wanted(of_node: Option<&NodeOverride>, now: Timestamp) -> Option<Wanted<'_>> {
    let Some(it) = of_node else { return Some(Wanted { id: None, may_evict: true }) };
    match it.status.phase {
        _ if it.has_ended(now) => Some(Wanted { id: None, may_evict: it.spec.evict_to_remove }),
        _ if it.status.id != it.id => None,
        OverridePhase::Pending | OverridePhase::Ending => None,
        OverridePhase::Refused | OverridePhase::Failed => Some(Wanted { id: None, may_evict: it.spec.evict_to_apply }),
        OverridePhase::Applying | OverridePhase::Active => {
            Some(Wanted { id: Some(&it.id), may_evict: it.spec.evict_to_apply })
        }
    }
}

impl NodeOverride {
    pub fn has_ended(&self, now: Timestamp) -> bool {
        now >= self.spec.until || self.meta.is_deleting()
    }

    /// Its overlay, while its node is to have it or may have to keep it.
    pub fn needed_overlay(&self, node: &Node, now: Timestamp) -> Option<&Content> {
        let is_wanted = wanted(Some(self), now).is_some_and(|it| it.id.is_some());
        if is_wanted || self.is_kept_by(node, now) { self.overlay.as_ref().ok() } else { None }
    }

    /// Whether it stays on top when its node gets another config. A rollout brings no node an override, so that a
    /// failure is the fault of one change. Nor does it take away one that has ended, since it would evict pods for that.
    pub fn is_kept_by(&self, node: &Node, now: Timestamp) -> bool {
        let may_go = wanted(Some(self), now).is_some_and(|it| it.id.is_none() && it.may_evict);
        node.current_override() == Some(&self.id) && !may_go && self.status.phase != OverridePhase::Failed
    }

    /// As its node reads `config` with this override.
    pub fn on_top_of(&self, config: &Rendered) -> Option<Desired> {
        config.with_override(self.overlay.as_ref().ok()?).content().ok()
    }

    /// The dotted names of its values, each with its value.
    pub fn values(&self) -> Vec<(String, Option<&Value>)> {
        let Some(values) = self.spec.kubelet_config.as_object() else { return Vec::new() };
        merge::list_paths(values).iter().map(|path| (path.join("."), merge::get(values, path))).collect()
    }

    /// Such as `logging.verbosity=5`.
    pub fn describe_values(&self) -> String {
        let show = |(field, it): (String, _)| format!("{}={}", value::quote(&field), value::show(&field, it));
        some_of(&self.values().into_iter().map(show).collect::<Vec<_>>(), 5)
    }

    /// Who has asked for it, until when, and why.
    pub fn describe_request(&self) -> String {
        let OverrideSpec { until, reason, requested_by, .. } = &self.spec;
        format!("by {} until {until:.0}: {}", shorten(requested_by, 100), shorten(reason, 500))
    }

    pub fn to_record(&self) -> OverrideRecord<'_> {
        OverrideRecord {
            node: &self.meta.name,
            spec: &self.spec,
            phase: self.status.phase,
            message: &self.status.message,
        }
    }

    pub fn describe(&self) -> String {
        let phase = match self.status.phase {
            OverridePhase::Active => String::new(),
            phase => format!(" ({phase:?})"),
        };
        format!("override on {}{phase}: {}, {}", self.meta.name, self.describe_values(), self.describe_request())
    }
}
