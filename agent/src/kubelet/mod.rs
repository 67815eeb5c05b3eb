//! What a kubelet's configuration means.

pub mod content;
pub mod inputs;
pub mod problem;
