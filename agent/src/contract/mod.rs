//! What other programs rely on: annotations, reason codes, hashes and CRD types.

pub mod annotations;
pub mod crd;
pub mod digest;
pub mod object;
pub mod reason;
pub mod report;
pub mod text;
