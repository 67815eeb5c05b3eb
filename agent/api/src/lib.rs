//! The public contract of kubelet-agent: annotation names, reason codes, CRD types, and the few fields that we read of
//! Kubernetes' own objects.
//!
//! A node's status is written and read in [`report`]. This crate does no I/O, and every other crate depends on it.

pub mod annotations;
pub mod builtin;
pub mod condition;
pub mod configured;
pub mod crd;
pub mod credentials;
pub mod digest;
pub mod names;
pub mod node;
pub mod object;
pub mod order;
pub mod placement;
pub mod probation;
pub mod probe;
pub mod reason;
pub mod report;
pub mod text;

/// The version of the agent and the controller, which are one binary.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
