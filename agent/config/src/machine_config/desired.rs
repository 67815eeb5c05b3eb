//! The kubelet's part of a config. Nothing else of a MachineConfig is kept: it holds the pull secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use agent_api::digest::Digest;
use agent_api::report::Mode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::kubelet::content::Content;
use crate::kubelet::openshift_files::{SIZING_REQUEST, SizingRequest};
use crate::kubelet::{accepted_risk, restart_request};

/// A config that a node is asked to run: a complete kubelet.conf, overlays on top of the node's own, or both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Desired {
    /// The MachineConfig's name; `None` for any other kind of file.
    pub name: Option<String>,
    pub controller_version: Option<String>,
    /// A MachineConfigPool is the MachineConfig's owner, or was until it was deleted.
    pub pool_owned: bool,
    /// A whole kubelet.conf, to be written byte for byte.
    pub complete: Option<Content>,
    /// Partial KubeletConfigurations by their path in the MachineConfig, which only orders them.
    pub overlays: BTreeMap<String, Content>,
    /// `None` when there is nothing but kubelet configuration.
    pub ignored: Option<Ignored>,
    #[serde(default, skip_serializing_if = "OpenShiftFiles::is_empty")]
    pub openshift: OpenShiftFiles,
}

/// The files with OpenShift's reservations and log level. They count among the ignored content too, because only a
/// host of OpenShift's has a use for them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenShiftFiles {
    pub files: BTreeMap<PathBuf, Content>,
    /// The hash of the ignored section `files` without them.
    pub other_files: Option<Digest>,
}

impl OpenShiftFiles {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

/// The content that is not the kubelet's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ignored {
    /// Counts and section names, never content: `45 files, 26 units, osImageURL`.
    pub summary: String,
    /// A hash for each section named in the summary. It follows meaning, not encoding or order.
    pub sections: BTreeMap<String, Digest>,
}

impl Desired {
    /// The part that a node in this mode has a use for.
    pub fn for_mode(mut self, mode: Mode) -> Self {
        if mode == Mode::Apply {
            self.openshift = OpenShiftFiles::default();
        }
        self
    }

    /// The same config on OpenShift, where its `openshift` files are not among the ignored content.
    pub fn without_ignoring_openshifts(mut self) -> Self {
        if !self.openshift.is_empty()
            && let Some(ignored) = &mut self.ignored
        {
            ignored.sections.remove("files");
            ignored.sections.extend(self.openshift.other_files.clone().map(|hash| ("files".to_owned(), hash)));
        }
        self
    }

    /// As the config of a pool that has no KubeletConfigs. Any kubelet runs on it, whatever files it has loaded.
    pub fn asks_for_nothing(&self) -> bool {
        self.complete.is_none() && self.overlays.is_empty() && self.openshift.is_empty()
    }

    pub fn sizing_request(&self) -> Option<SizingRequest> {
        self.openshift.files.get(Path::new(SIZING_REQUEST)).map(SizingRequest::read)
    }

    pub fn hash(&self) -> Digest {
        Digest::sha256(self.complete.iter().chain(self.overlays.values()).map(Content::bytes))
    }

    /// The time of its pool's last `rollout restart`.
    pub fn restarted_at(&self) -> Option<Timestamp> {
        self.overlays.values().find_map(restart_request::read)
    }

    /// The fields whose harmful values are meant.
    pub fn accepted_risks(&self) -> Vec<String> {
        self.complete.iter().chain(self.overlays.values()).flat_map(accepted_risk::read).collect()
    }

    pub fn ignored_sections(&self) -> BTreeMap<String, Digest> {
        self.ignored.as_ref().map(|ignored| ignored.sections.clone()).unwrap_or_default()
    }

    /// The ignored sections that are not as they were `before`, in name order.
    pub fn ignored_changes(&self, before: &BTreeMap<String, Digest>) -> Vec<String> {
        let now = self.ignored_sections();
        let names: BTreeSet<&String> = now.keys().chain(before.keys()).collect();
        names.into_iter().filter(|name| now.get(*name) != before.get(*name)).cloned().collect()
    }
}
