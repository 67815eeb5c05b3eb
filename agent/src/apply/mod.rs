//! Making a change on this host: look, plan, drain, write, prove, and roll back. The daemon and every command make
//! their request of one engine, so a dry run cannot disagree with the real thing.

mod account;
mod audited_files;
mod drain;
mod engine;
mod execute;
mod failpoint;
mod features;
mod gate;
mod host;
mod limits;
mod look;
#[cfg(test)]
mod model_tests;
mod observer;
mod operator;
mod planning;
mod prepare;
mod prestart;
mod probation;
mod proof;
mod rancher;
mod rebase;
mod review;
mod running;
mod service;
mod survey;
mod transaction;
mod way_back;

pub(crate) use account::{Glance, Interview};
pub(crate) use audited_files::AuditedFiles;
pub(crate) use engine::{Engine, Overrides};
pub(crate) use features::not_started_of_those_set;
pub(crate) use gate::GateEnding;
pub(crate) use host::Host;
pub(crate) use look::{Look, Scene};
pub(crate) use observer::{Observer, Unattended};
pub(crate) use prepare::{Answer, Prepared, Request};
pub(crate) use prestart::guard_start;
pub(crate) use probation::ProbationWatch;
pub(crate) use running::{outward, running_config, why_closed};
