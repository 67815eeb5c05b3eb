//! Decides what a change means for one node. No I/O.

mod capacity;
mod disruption;
mod facts;
mod host_checks;
pub(crate) mod limits;
mod outcome;
mod overridden;
mod planner;
mod protected;
mod review;
mod target;
#[cfg(test)]
mod tests;
mod waiting_edits;

pub(crate) use disruption::{CHECKPOINTS, Disruption};
pub(crate) use facts::{
    Checkpoint, ClusterFacts, FileState, HostFacts, KubeletVerdict, LogFolder, Observed, Pod, Running, Supply, Sysctl,
};
pub(crate) use host_checks::{KERNEL_DEFAULTS, referenced_files};
pub(crate) use outcome::Plan;
pub(crate) use planner::{plan, plan_offline};
pub(crate) use review::review;
pub(crate) use target::{MergedOverlay, Target, target};
