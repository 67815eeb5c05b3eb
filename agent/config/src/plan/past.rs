//! Reasons to refuse a config that lie in a node's past, not in the config.

use std::collections::BTreeMap;

use agent_api::condition::{Blame, Condition};
use agent_api::digest::Digest;
use agent_api::reason::{Code, Reason};
use agent_api::text::some_of;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::node_policy::NodePolicy;
use crate::kubelet::content::Content;
use crate::kubelet::sizing::{Size, Sizing};
use crate::machine_config::desired::Desired;

/// What a node remembers that bears on the next change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Past {
    pub probation: bool,
    pub failed: Vec<FailedConfig>,
    pub rendered: Option<Rendered>,
    /// The node may remember older failures than those in `failed`.
    #[serde(skip)]
    pub is_partial: bool,
}

/// A config that was rolled back on a node, which therefore does not try it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedConfig {
    pub hash: Digest,
    /// Without one, the hash alone decides.
    #[serde(default)]
    pub fingerprint: Option<Digest>,
    pub name: Option<String>,
    pub reason: Reason,
    /// The old config failed too, so this is no evidence. It is held back only until the kubelet is healthy again.
    #[serde(default)]
    pub provisional: bool,
    /// For a config whose values follow the node's size, the size at which it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
}

/// The last MachineConfig that a node applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendered {
    pub name: String,
    pub hash: Digest,
    pub ignored: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restarted_at: Option<Timestamp>,
}

impl Past {
    /// Whether `desired` asks for a restart that this node has yet to make. A node's first config asks for none.
    pub fn owes_a_restart(&self, desired: &Desired) -> bool {
        desired.name.is_some() && self.rendered.as_ref().is_some_and(|last| desired.restarted_at() > last.restarted_at)
    }

    pub fn failure_of(&self, desired: &Desired) -> Option<&FailedConfig> {
        self.failed.iter().find(|failed| failed.is(desired))
    }

    /// The hashes that there is evidence against.
    pub fn bad_hashes(&self) -> Vec<Digest> {
        self.failed.iter().filter(|failed| !failed.provisional).map(|failed| failed.hash.clone()).collect()
    }

    /// Of the values that `desired` has come to, if it has any that follow the node's size.
    pub fn failure_of_values(&self, desired: &Desired, sizing: Option<&Sizing>) -> Option<&FailedConfig> {
        self.failure_of(&desired.filled_in(sizing?))
    }
}

impl FailedConfig {
    pub fn new(desired: &Desired, reason: &Reason) -> Self {
        Self {
            hash: desired.hash(),
            fingerprint: Some(fingerprint(desired)),
            name: desired.name.clone(),
            reason: reason.clone(),
            provisional: reason.code == Code::RollbackFailed,
            size: None,
        }
    }

    pub fn is(&self, desired: &Desired) -> bool {
        match &self.fingerprint {
            Some(known) => *known == fingerprint(desired),
            None => self.hash == desired.hash(),
        }
    }
}

/// Unlike the hash, it tells a complete file from an overlay of the same bytes, and covers OpenShift's other files.
pub fn fingerprint(desired: &Desired) -> Digest {
    let complete = desired.complete.as_ref().map(|content| content.bytes().len());
    let overlays: Vec<_> = desired.overlays.values().map(|content| content.bytes().len().to_string()).collect();
    let shape = format!("{} {} {}", desired.hash(), complete.unwrap_or(0), overlays.join(" "));
    let of_openshift = desired.openshift.files.values().map(Content::bytes);
    Digest::sha256([shape.as_bytes()].into_iter().chain(of_openshift))
}

pub fn admit(desired: &Desired, past: &Past, policy: &NodePolicy) -> Result<(), Condition> {
    let hash = desired.hash();
    if let Some(failed) = past.failure_of(desired) {
        return Err(Condition::new(failed.reason.clone(), Blame::Config));
    }
    let Some(name) = &desired.name else { return Ok(()) };
    let rendered = past.rendered.as_ref();
    let tried = past.failed.iter().any(|failed| failed.name.as_ref() == Some(name));
    if desired.pool_owned && rendered.filter(|it| it.name == *name).map_or(tried, |it| it.hash != hash) {
        let message = format!(
            "the content of {name} changed under the same name. A pool owns it, so following that would change \
                 every node at once. Undo the edit, and change a KubeletConfig instead"
        );
        return Err(Condition::new(Reason::new(Code::ChangedInPlace, message), Blame::Cluster));
    }
    let Some(rendered) = rendered else { return Ok(()) };
    let changed = desired.ignored_changes(&rendered.ignored);
    if changed.is_empty() || policy.accept_ignored_changes {
        return Ok(());
    }
    let message = format!(
        "{name} differs from {} in content that is not the kubelet's ({}), which this agent does not apply. \
             Leave that out, or set accept_ignored_changes = true in the node's settings",
        rendered.name,
        some_of(&changed, 8)
    );
    Err(Condition::new(Reason::new(Code::UnsupportedChange, message), Blame::Config))
}
