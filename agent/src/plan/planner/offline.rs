//! Plans without a node, on a host that is made up from what the user says of it.

use std::collections::BTreeMap;

use super::context::Setting;
use super::decide;
use crate::kubelet::content::Content;
use crate::kubelet::inputs::Inputs;
use crate::kubelet::problem::Problem;
use crate::kubelet::validate::{self, shape::Role};
use crate::kubelet::version::Version;
use crate::machine_config::desired::Desired;
use crate::plan::facts::{Observed, Running};
use crate::plan::outcome::Plan;
use crate::plan::target::target;

#[derive(Clone, Default)]
pub(crate) struct Assumed {
    pub allowed: Vec<String>,
    pub version: Option<Version>,
    pub flags: Vec<String>,
    /// The host's own, by file name.
    pub drop_ins: BTreeMap<String, Content>,
}

/// Validation, and with `old` the change from it.
pub(crate) fn plan_offline(desired: &Desired, old: Option<&Desired>, assumed: &Assumed) -> Plan {
    let has_overlays = old.into_iter().chain([desired]).any(|it| !it.overlays.is_empty());
    let role = if has_overlays || !assumed.drop_ins.is_empty() { Role::Overlay } else { Role::Complete };
    let mut blank = Inputs { args: assumed.flags.clone(), version: assumed.version, ..validate::blank_host(role) };
    let folder = blank.config_dir.clone().unwrap_or_default();
    blank.files.extend(assumed.drop_ins.iter().map(|(name, content)| (folder.join(name), content.clone())));
    let disk = match old.map(|old| target(old, &blank, None)) {
        None => blank,
        Some(Ok(old)) => old.inputs,
        Some(Err(problems)) => {
            let mut plan = Plan::empty(desired.hash());
            problems.into_iter().for_each(|it| plan.refuse(Problem::error("", format!("the old config: {it}"))));
            return plan;
        }
    };
    let observed = Observed {
        running: Running::Loaded(disk.clone()),
        disk,
        merged: None,
        accepted: None,
        host: None,
        cluster: None,
        allowed: assumed.allowed.clone(),
    };
    decide(desired, &observed, old.map_or(Setting::Alone, |old| Setting::OldFile { whole: old.complete.is_some() }))
}
