//! All contact with the machine.

pub(crate) mod access;
pub(crate) mod cgroups;
pub(crate) mod clock;
pub(crate) mod facts;
pub(crate) mod file_watch;
pub(crate) mod files;
pub(crate) mod identity;
pub(crate) mod input_file;
pub(crate) mod installation;
pub(crate) mod kubelet_log;
mod kubelet_version;
pub(crate) mod layout;
pub(crate) mod machine;
pub(crate) mod next_flags;
pub(crate) mod pinned_pods;
pub(crate) mod pod_tokens;
pub(crate) mod probes;
pub(crate) mod processes;
pub(crate) mod service;
pub(crate) mod settings_files;
pub(crate) mod signals;
pub(crate) mod snapshot;
pub(crate) mod start_hook;
pub(crate) mod systemd;
pub(crate) mod tether;
pub(crate) mod usage;

/// In memory, so it can be written when the disk cannot.
pub(crate) const RUNTIME_FOLDER: &str = "/run/kubelet-agent";
