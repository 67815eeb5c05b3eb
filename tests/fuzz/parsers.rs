//! The agent's parsers, compiled from its source without the rest: instrumenting kube and zbus would take minutes.

#[path = "../../agent/src/contract"]
pub mod contract {
    pub mod annotations;
    pub mod digest;
    pub mod text;
}

#[path = "../../agent/src/kubelet"]
pub mod kubelet {
    pub mod content;
    pub mod document;
    pub mod problem;
}

#[path = "../../agent/src/machine_config/mod.rs"]
pub mod machine_config;
