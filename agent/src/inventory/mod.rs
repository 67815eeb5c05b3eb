//! What each node reports of itself, and the answers that a laptop draws from that. No I/O.

pub(crate) mod audit;
pub(crate) mod forecast;
pub(crate) mod masking;
pub(crate) mod member;
pub(crate) mod report;
pub(crate) mod spread;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod values;
