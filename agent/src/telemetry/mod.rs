//! How a long-running process makes itself observable.

pub mod logging;
