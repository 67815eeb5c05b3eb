//! From a MachineConfig, or a file that a user gives us, to the kubelet's part of it.

pub mod desired;
