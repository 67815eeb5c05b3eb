//! The content of state.json. Every later release must read what this one writes: add fields, with defaults.

mod change;
mod remembered;
mod standing;

pub(crate) use change::{Before, Change, Failure, Fault, FileChange, Probation, Transaction};
pub use change::{Origin, Phase};
pub use remembered::State;
pub(crate) use remembered::{Baseline, FailedConfig, Notes, is_the_gates_failure, remember};
pub(crate) use standing::{Rendered, Standing, fingerprint};
