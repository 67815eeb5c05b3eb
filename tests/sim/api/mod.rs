//! An API server in memory, with resource versions, conflicts, watches, outages and restores. It has no RBAC, schemas
//! or admission, and answers a list in one page.

mod object;
mod requests;
mod server;
mod store;

pub use object::Object;
pub use server::ApiServer;
pub use store::Backup;

pub const NODES: &str = "nodes";
pub const PODS: &str = "pods";
pub const POOLS: &str = "machineconfigpools";
pub const MACHINE_CONFIGS: &str = "machineconfigs";
pub const KUBELET_CONFIGS: &str = "kubeletconfigs";
pub const POLICIES: &str = "rolloutpolicies";
pub const ROLLOUTS: &str = "poolrollouts";
pub const OVERRIDES: &str = "kubeletoverrides";
pub const REPORTS: &str = "kubeletreports";
