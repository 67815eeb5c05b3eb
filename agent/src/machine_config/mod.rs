//! From a MachineConfig, or a file that a user gives us, to the kubelet's part of it.

pub mod data_url;
pub(crate) mod desired;
pub mod file;
mod ignition;
pub(crate) mod kubelet_config;
pub(crate) mod openshift;
mod sized;

pub use self::ignition::{COMPLETE_PATH, extract};
pub(crate) use self::ignition::{OVERLAY_PATH, from_parts};
