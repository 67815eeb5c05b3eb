//! What we keep in a pool's annotations, so that it outlives a controller. OpenShift's CRD would drop status fields.
//!
//! A later release may have written them. What we do not know of them is kept, and never lets a rollout go on.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::contract::annotations::controller::HALTED;
use crate::contract::text::shorten;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Record {
    /// The rendered config that is being rolled out; empty before the first.
    pub config: String,
    pub stage: Stage,
    /// `config` has soaked, and every node that could be reached has run it.
    pub finished: bool,
    /// The last config before this one that was finished and never halted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_good: Option<String>,
    /// Only nodes created after this can be joining. Set when the pool's first agent reports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub founded: Option<Timestamp>,
    /// A hash of the KubeletConfigs and MachineConfigs that the controller last looked at.
    pub inputs: String,
    /// Why those did not give `config`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// By kind, the UID of the CRD under which the sources of `config` were stored.
    pub definitions: BTreeMap<String, String>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    #[default]
    Canary,
    Soaking {
        node: String,
        since: Timestamp,
        #[serde(flatten)]
        unknown: Map<String, Value>,
    },
    Rolling,
    #[serde(untagged)]
    Unknown(Value),
}

impl Record {
    /// An edit that does not render may have been meant to stop the config that is on its way.
    pub(crate) fn is_held(&self) -> bool {
        self.error.is_some() && !self.finished && self.last_good.as_ref() != Some(&self.config)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    Failure(NodeFailure),
    /// The annotation as it stands. We cannot tell what would end it, so only its removal does.
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NodeFailure {
    pub config: String,
    pub node: String,
    pub reason: String,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Halt {
    pub(crate) fn parse(annotation: &str) -> Option<Self> {
        match serde_json::from_str::<Option<NodeFailure>>(annotation) {
            Ok(failure) => failure.map(Self::Failure),
            Err(_) if annotation.is_empty() => None,
            Err(_) => Some(Self::Unreadable(annotation.to_owned())),
        }
    }

    pub(crate) fn annotation(&self) -> String {
        match self {
            Self::Failure(failure) => json!(failure).to_string(),
            Self::Unreadable(annotation) => annotation.clone(),
        }
    }

    pub(crate) fn stops(&self, config: &str) -> bool {
        match self {
            Self::Failure(failure) => failure.config == config,
            Self::Unreadable(_) => true,
        }
    }

    /// Whether it ends when the node `name` succeeds.
    pub(crate) fn came_from(&self, name: &str) -> bool {
        matches!(self, Self::Failure(failure) if failure.node == name)
    }

    pub(crate) fn message(&self) -> String {
        match self {
            Self::Failure(NodeFailure { config, node, reason, .. }) => format!(
                "the rollout of {config} is halted until the KubeletConfig is corrected or deleted; {node} reported \
                 {reason}"
            ),
            Self::Unreadable(annotation) => format!(
                "the rollout is halted for a cause that this release cannot read ({}); run the release that wrote it, \
                 or remove the annotation {HALTED}",
                shorten(annotation, 600)
            ),
        }
    }
}
