//! How a long-running process makes itself observable.

pub(crate) mod http;
pub(crate) mod logging;
