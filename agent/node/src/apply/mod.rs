//! Making a change on this host: observe, plan, drain, write, verify, and roll back.
//!
//! The daemon and every command open a [`LocalNode`], [`refresh`] it, ask a [`Planner`], and hand its answer to an
//! [`Executor`]. So a dry run cannot disagree with the real thing.

mod audited_files;
mod clearing;
pub mod commands;
mod connections;
mod drain;
mod execute;
mod failpoint;
mod features;
mod host;
mod limits;
mod listener;
mod local_node;
mod node_report;
mod observe;
mod planning;
mod prepare;
mod prestart;
mod probation;
mod rebase;
mod refresh;
mod review;
pub mod revisions;
mod rollback_cost;
mod running;
mod service;
mod settings;
mod state_updates;
mod thresholds;
mod transaction;
mod verification;

pub use self::planning::node_input;
pub use audited_files::AuditedFiles;
pub use drain::{lift_cordon, set_cordon};
pub use execute::Executor;
pub use features::not_started_of_those_set;
pub use host::Host;
pub(crate) use listener::Relayed;
pub use listener::{Listener, Unattended};
pub use local_node::LocalNode;
pub use node_report::{ConfigzCache, ReportBuilder, find_ignored};
pub(crate) use observe::confirmed_by_configz;
pub use prepare::{Answer, Planner, Prepared, Request};
pub use prestart::run_prestart_hook;
pub use probation::ProbationWatch;
pub use refresh::{observe_without_kubelet, refresh, refresh_for_change};
pub use review::review;
pub use running::{outward, running_config, why_closed};
pub use settings::Overrides;
