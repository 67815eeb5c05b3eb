//! What a node does next, and what it says of itself. No I/O: the facts come in, and a step or a report goes out.

pub(crate) mod admission;
mod conditions;
mod drift;
mod facts;
mod memory;
mod outage;
mod outcome;
mod records;
mod repair_limiter;
mod report;
mod retry;
mod start;
mod step;
#[cfg(test)]
mod tests;

pub(crate) use conditions::conditions;
pub(crate) use facts::{Facts, Kubelet, ProbationFinding, Role, Wanted};
pub(crate) use memory::{Guarded, KeptDrift, Memory};
pub(crate) use outcome::{Outcome, Recovery};
pub(crate) use records::{record_node, update_probation};
pub(crate) use report::{Audience, audience, report};
pub(crate) use retry::{Circumstances, RETRY, RetryState};
pub(crate) use start::{BeforeStart, StartFacts, before_start};
pub(crate) use step::{Step, next_step};
