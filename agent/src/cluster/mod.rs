//! All contact with the API server.

pub mod backoff;
pub mod client;
pub mod collection;
pub mod configz;
pub mod cordon;
mod deadline;
pub mod desired_config;
pub mod drain;
pub mod error;
pub mod fleet;
pub mod follow;
pub mod link;
pub mod own_node;
pub mod own_pods;
mod plugin;
mod plugin_cache;
pub mod reporting;
mod watch;
