//! The parts of the `kubelet-agent` binary. They form a library only so that tests and fuzzers can reach them: the
//! supported interface is the command line. A folder uses only those in rows below its own (docs/architecture.md).
#![doc(hidden)]

pub mod cli;

pub mod controller;
pub mod daemon;
mod install;

pub mod apply;

pub mod lifecycle;

pub mod state;

pub mod cluster;
pub mod host;
pub mod telemetry;

pub mod plan;
pub mod rollout;

pub mod render;

pub mod machine_config;
pub mod settings;

pub mod kubelet;

pub mod contract;
