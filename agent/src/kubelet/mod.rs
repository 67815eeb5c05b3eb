//! What a kubelet's configuration means.

pub mod content;
pub mod document;
pub mod inputs;
pub mod problem;
