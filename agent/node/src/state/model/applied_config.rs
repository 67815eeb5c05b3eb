//! The config that is in effect.

use std::collections::BTreeSet;

use agent_config::kubelet::inputs::Inputs;
use agent_config::kubelet::sizing::{Size, Sizing};
use agent_config::machine_config::desired::Desired;
use agent_config::plan::past::{Rendered, fingerprint};
use agent_config::plan::{self, MergedOverlay, Target};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::host::clock;

/// The config that the agent last applied, and how it was placed on this host. A rollback restores it as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AppliedConfig {
    pub applied: Option<Applied>,
    pub merged: Option<MergedOverlay>,
    /// What its values that follow the node's size came to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sizing: Option<Sizing>,
    /// The last MachineConfig that was applied. A manual change leaves it in place.
    pub rendered: Option<Rendered>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    pub desired: Desired,
    pub at: Timestamp,
    /// The kubelet binary that it was checked against.
    pub binary: Option<String>,
    pub unverified: Vec<String>,
    /// Fields for which `/configz` shows another value, though no flag or drop-in explains it.
    pub contradicted: Vec<String>,
    /// The workloads whose pods were evicted for it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub evicted: BTreeSet<String>,
}

impl AppliedConfig {
    /// Whether the files that `desired` asks for are the applied ones, under whatever name.
    pub(crate) fn has_files_of(&self, desired: &Desired) -> bool {
        self.desired().is_some_and(|current| fingerprint(current) == fingerprint(desired))
    }

    /// A copy with `desired` in effect. The time of its application stays if the content is the same.
    pub fn with(&self, desired: &Desired, merged: Option<MergedOverlay>, binary: Option<String>) -> Self {
        let hash = desired.hash();
        let has_same_files = self.has_files_of(desired);
        let applied = match self.applied.clone() {
            Some(same) if has_same_files => Applied { desired: desired.clone(), binary, ..same },
            _ => {
                let (unverified, contradicted, evicted) = Default::default();
                Applied { desired: desired.clone(), at: clock::now(), binary, unverified, contradicted, evicted }
            }
        };
        let rendered = desired.name.clone().map(|name| Rendered {
            name,
            hash,
            ignored: desired.ignored_sections(),
            restarted_at: desired.restarted_at(),
        });
        let sizing = if has_same_files { self.sizing.clone() } else { None };
        Self { applied: Some(applied), merged, sizing, rendered: rendered.or_else(|| self.rendered.clone()) }
    }

    /// The files that it comes to on top of these, at the size that it was applied for.
    pub fn target(&self, inputs: &Inputs) -> Option<Target> {
        plan::target(self.desired()?, inputs, self.merged.as_ref(), self.size()).ok()
    }

    /// Takes edits of other fields than the overlay's into the base. If they were still new when an owned field is
    /// edited, the two together would look like a file that a tool has written anew.
    pub(crate) fn update_base(&mut self, disk: &Inputs) {
        if self.merged.is_some()
            && let Some(Target { inputs, merged: Some(merged), .. }) = self.target(disk)
            && inputs == *disk
        {
            self.merged = Some(merged);
        }
    }

    pub fn size(&self) -> Option<&Size> {
        self.sizing.as_ref().map(|sizing| &sizing.size)
    }

    pub fn desired(&self) -> Option<&Desired> {
        self.applied.as_ref().map(|applied| &applied.desired)
    }
}

#[cfg(test)]
mod tests {
    use agent_config::kubelet::diff;
    use agent_config::kubelet::testing::{config, host};

    use super::*;

    fn main_file(lines: &str) -> Inputs {
        Inputs { config_dir: None, ..host(lines, &[], "") }
    }

    fn apply(overlay: &str, base: &str) -> AppliedConfig {
        let desired = Desired { overlays: [("a".to_owned(), config(overlay))].into(), ..Desired::default() };
        let target = plan::target(&desired, &main_file(base), None, None).unwrap();
        AppliedConfig::default().with(&desired, target.merged, None)
    }

    fn withdraw(current: &AppliedConfig, lines: &str) -> Inputs {
        plan::target(&Desired::default(), &main_file(lines), current.merged.as_ref(), None).unwrap().inputs
    }

    #[test]
    fn two_edits_in_turn_are_not_taken_for_a_new_file() {
        let mut current = apply("maxPods: 2", "maxPods: 1");
        current.update_base(&main_file("maxPods: 2\neventBurst: 4"));
        let withdrawn = withdraw(&current, "maxPods: 777\neventBurst: 4");
        assert_eq!(diff::between(&main_file("maxPods: 1\neventBurst: 4"), &withdrawn), Ok(vec![]));
    }
}
