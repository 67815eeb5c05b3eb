//! What we share with the cluster and its users: annotations, reason codes, hashes, objects and CRD types.

pub mod annotations;
pub(crate) mod builtin;
pub(crate) mod condition;
pub(crate) mod crd;
pub(crate) mod credentials;
pub(crate) mod digest;
pub(crate) mod later;
pub(crate) mod object;
pub(crate) mod placement;
pub(crate) mod probation;
pub(crate) mod probe;
pub(crate) mod reason;
pub(crate) mod report;
pub(crate) mod text;

/// Of the agent and the controller, which are one binary.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
