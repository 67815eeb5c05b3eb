//! The logic of the commands that answer for a whole fleet from the nodes' KubeletReports. No I/O.
//!
//! Each agent writes a [`report`], with secrets hidden by [`masking`]. A [`member`] pairs a Node with its report, if
//! that is current. From those, [`forecast`] answers `plan`, [`spread`] answers `get` and `diff`, and [`audit`] and
//! [`export`] the commands of those names.

pub mod audit;
pub mod authorship;
pub mod export;
pub mod forecast;
pub mod masking;
pub mod member;
pub mod outlook;
pub mod report;
pub mod spread;
#[cfg(any(test, feature = "testing"))]
#[allow(clippy::unwrap_used, reason = "a test fails by panicking")]
pub mod testing;
pub mod values;
