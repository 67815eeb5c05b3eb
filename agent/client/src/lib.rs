//! All contact with the API server: connections, watches and requests, and also logs, the metrics server and users' files.
//!
//! An agent calls the API through a [`link::Link`], with its kubelet's credentials. The controller and the CLI keep a
//! [`fleet::Fleet`], which mirrors the cluster's nodes, pools and configs.
#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "unit tests run on the real clock"))]

pub mod backoff;
pub mod budgets;
pub mod cleaner;
pub mod client;
pub mod clock;
pub mod collection;
pub mod configz;
pub mod cordon;
mod deadline;
pub mod desired_config;
pub mod drain;
mod encoding;
pub mod error;
pub mod fleet;
pub mod follow;
mod identity;
pub mod input_file;
pub mod kubeconfig;
pub mod link;
pub mod listing;
pub mod own_node;
pub mod own_pods;
pub mod own_report;
mod plugin;
mod plugin_cache;
pub mod pod_endings;
mod proxy;
pub mod reporting;
pub mod simulation;
pub mod telemetry;
mod watch;
