//! What a node does next, and what it says of itself. No I/O: the facts come in, and a step or a report goes out.

pub mod admission;
mod conditions;
mod drift;
mod facts;
mod memory;
mod outage;
mod outcome;
mod repair_limiter;
mod report;
mod retry;
mod step;
#[cfg(test)]
mod tests;

pub use conditions::conditions;
pub use facts::{Facts, Kubelet, ProbationFinding, Role, Wanted};
pub use memory::{KeptDrift, Memory};
pub use outcome::{Outcome, Recovery};
pub use report::{Audience, audience, report};
pub use retry::{Circumstances, RETRY, RetryState};
pub use step::{ProbationUpdate, Step, next_step};
