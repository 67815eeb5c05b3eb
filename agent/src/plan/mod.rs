//! Decides what a change means for one node. No I/O.

mod capacity;
mod disruption;
mod facts;
mod host_checks;
pub mod limits;
mod outcome;
mod overridden;
mod planner;
mod protected;
mod review;
mod target;
#[cfg(test)]
mod tests;
mod waiting_edits;

pub use disruption::{CHECKPOINTS, Disruption};
pub use facts::{
    Checkpoint, ClusterFacts, FileState, HostFacts, KubeletVerdict, LogFolder, Observed, Pod, Running, Supply, Sysctl,
};
pub use host_checks::{KERNEL_DEFAULTS, referenced_files};
pub use outcome::Plan;
pub use planner::{plan, plan_offline};
pub use review::review;
pub use target::{MergedOverlay, Target, target};
