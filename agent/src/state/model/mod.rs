//! The content of state.json. Every later release must read what this one writes: add fields, with defaults.

mod change;
mod remembered;
mod standing;

pub use change::{Before, Change, Failure, Fault, FileChange, Origin, Phase, Probation, Transaction};
pub use remembered::{Baseline, Notes, State, is_the_gates_failure, remember};
pub use standing::{Standing, fingerprint};
