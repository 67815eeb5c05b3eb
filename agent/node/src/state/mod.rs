//! What the agent keeps on the host. docs/internals/state.md describes the format.

mod format;
pub mod history;
pub mod lock;
pub mod migration;
pub mod model;
pub mod pause;
pub mod prestart_record;
pub mod runtime_files;
pub mod store;

/// Survives a reboot.
pub const STATE_DIR: &str = "/var/lib/kubelet-agent";
const PRESTART_RECORD: &str = "guarded-start.json";
