//! What a pool's nodes would do with its config, as assessed from their KubeletReports before the first node starts.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The assessment of one config on the nodes that have a report.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    pub config: String,
    pub made_at: Timestamp,
    /// Alike nodes share one value.
    pub nodes: BTreeMap<Arc<str>, Rc<NodeOutlook>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeOutlook {
    /// The `currentConfig` in its report. If its Node shows another, the report is out of date.
    pub current: String,
    /// It would restart its kubelet.
    pub restarts: bool,
    pub kind: NodeKind,
    /// The changed fields that a flag or a drop-in overrides there.
    pub overridden: BTreeSet<String>,
    /// Any field of the config is overridden there.
    pub has_overrides: bool,
    /// Why it would refuse the config, if it would blame the config for that.
    pub refusal: Option<String>,
    /// How the config has failed there before.
    pub earlier_failure: Option<String>,
}

/// What a trial on a node can show. The default is that of a node that was not assessed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct NodeKind {
    /// Its layout, its kubelet's minor version and its architecture.
    pub platform: Option<String>,
    /// The changed fields that do not change on it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unaffected: BTreeSet<String>,
}

impl NodeKind {
    /// Whether a trial on this kind of node has tried every field that changes on `other`.
    pub fn covers_fields_of(&self, other: &Self) -> bool {
        self.unaffected.is_subset(&other.unaffected)
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.covers_fields_of(other) && self.platform.as_ref().zip(other.platform.as_ref()).is_none_or(|(a, b)| a == b)
    }
}
