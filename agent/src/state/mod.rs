//! What the agent keeps on the host. docs/state.md describes the format.

pub(crate) mod activity;
pub(crate) mod guarded_start;
pub(crate) mod history;
pub(crate) mod lock;
pub(crate) mod model;
pub(crate) mod pause;
pub(crate) mod status_file;
pub(crate) mod store;
mod unknown_parts;

/// Survives a reboot.
pub(crate) const FOLDER: &str = "/var/lib/kubelet-agent";
const GUARDED_START: &str = "guarded-start.json";
