//! Values that follow the node's size: what an overlay may ask for, and what that comes to.

mod expression;
mod formula;
mod request;
mod resolution;
mod size;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use self::formula::openshift_reservations;
pub(crate) use self::request::{Request, mark, requests, unmark, without_requests};
pub(crate) use self::resolution::Sizing;
pub(crate) use self::resolution::{Resolved, on_an_example, only_on_the_example};
pub(crate) use self::size::Size;
