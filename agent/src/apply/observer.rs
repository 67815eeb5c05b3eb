//! Whoever watches a change, and may call it off.

use crate::contract::reason::Reason;
use crate::plan::Plan;

pub trait Observer {
    /// A reason whose state is `Working`.
    fn progress(&self, reason: Reason);

    /// Something for the person who asked, which does not change the outcome.
    fn remark(&self, _line: &str) {}

    /// The plan, where the engine itself makes the request.
    fn planned(&self, _plan: &Plan) {}

    /// Asked during a drain, which `pause` cancels too. Once a file is written, the change runs to its end.
    fn cancelled(&self) -> bool {
        false
    }
}

/// Nobody is watching.
pub struct Unattended;

impl Observer for Unattended {
    fn progress(&self, _: Reason) {}
}
