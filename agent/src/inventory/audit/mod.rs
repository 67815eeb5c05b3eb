//! Holds the values that nodes run with against a profile of controls.

pub(crate) mod baseline;
pub(crate) mod benchmarks;
mod caution;
pub(crate) mod control;
pub(crate) mod judge;
pub(crate) mod mend;
mod rule;
#[cfg(test)]
mod tests;
mod trial;
pub(crate) mod verdicts;
