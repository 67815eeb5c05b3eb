//! Making a change on this host: look, plan, drain, write, prove, and roll back. The daemon, the commands and the gate
//! all come through here, so a dry run cannot disagree with the real thing.

pub mod admission;
pub mod change;
mod drain;
pub mod planning;
pub mod probation;
mod proof;
pub mod report;
mod service;
pub mod site;
pub mod survey;
mod transaction;

/// With the `failpoints` feature, a test can stop the agent here.
fn failpoint(_name: &str) {
    fail::fail_point!(_name);
}
