//! The parts of the `kubelet-agent` binary. They form a library only so that tests can reach them: the
//! supported interface is the command line. A folder uses only those in rows below its own (docs/architecture.md).
#![doc(hidden)]
#![warn(unreachable_pub)]

mod cli;

mod controller;
mod daemon;
mod install;

mod apply;

mod inventory;

mod lifecycle;

mod state;

mod cluster;
mod host;
mod telemetry;

mod plan;
mod rollout;

mod render;

mod machine_config;
mod settings;

mod kubelet;

mod contract;

pub use cli::main;

/// All that the tests and benchmarks outside this crate reach into.
pub mod for_tests {
    pub use crate::cli::Cli;
    pub use crate::cli::output::table;
    pub use crate::contract::annotations;
    pub use crate::contract::crd::pool::default_pool;
    pub use crate::contract::object::{Meta, Object};
    pub use crate::contract::reason::Code;
    pub use crate::host::tether::MARKER;
    pub use crate::kubelet::document::limits::{MAX_FILE_BYTES, MAX_INPUT_BYTES};
    pub use crate::kubelet::effective::Effective;
    pub use crate::kubelet::fields::{FIELDS, Guard, Victim, WorstCase};
    pub use crate::kubelet::inputs::Inputs;
    pub use crate::kubelet::removed_flags::REMOVED_FLAGS;
    pub use crate::kubelet::version::Version;
    pub use crate::kubelet::{document, live};
    pub use crate::machine_config::{COMPLETE_PATH, data_url, extract, file};
    pub use crate::settings::{KUBELET_PORTS, Settings};
    pub use crate::state::history::{History, RevisionKind};
    pub use crate::state::model::{Origin, Phase, State};
    pub use crate::state::store::Store;
}
