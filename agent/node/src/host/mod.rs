//! What we read from the machine and write to it: the kubelet's unit, files, processes and cgroups.

pub mod cgroups;
pub mod clock;
pub mod facts;
pub mod file_watch;
pub mod files;
pub mod identity;
pub mod installation;
pub mod installer_pod;
pub mod kubelet_log;
pub mod layout;
pub mod machine;
pub mod next_flags;
pub mod pinned_pods;
pub mod pod_tokens;
pub mod prestart_hook;
pub mod probes;
pub mod processes;
pub mod service;
pub mod settings_files;
pub mod signals;
pub mod snapshot;
pub mod usage;

/// In memory, so it can be written when the disk cannot.
pub(crate) const RUNTIME_DIR: &str = "/run/kubelet-agent";
