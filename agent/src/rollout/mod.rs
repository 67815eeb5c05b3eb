//! Decides which nodes of a pool get which config next. No I/O.

pub(crate) mod amounts;
pub(crate) mod census;
pub(crate) mod decision;
mod halts;
pub(crate) mod history;
pub(crate) mod hold;
pub(crate) mod joining;
mod labels;
pub(crate) mod membership;
pub(crate) mod node;
pub(crate) mod pin;
pub(crate) mod policy;
pub(crate) mod pool;
pub(crate) mod probe;
pub(crate) mod queue;
pub(crate) mod record;
pub(crate) mod report;
mod stages;
pub(crate) mod status;
mod trial;
mod turns;
pub(crate) mod undo;
pub(crate) mod verdict;
mod window;

#[cfg(test)]
mod tests;
