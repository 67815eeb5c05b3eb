//! What a change would do to each node: the controller's rendering, and then each node's own planner.

mod node;
mod node_override;
mod openshift;
mod pools;
mod proposal;
mod rollouts;
mod room;
pub(crate) mod secrets;
mod target;
#[cfg(test)]
mod tests;
mod views;

use serde::Serialize;

pub use self::node::{Class, NodeForecast, Wait};
pub use self::node_override::OverrideRequest;
pub use self::pools::FleetChange;
pub use self::proposal::Sources;
pub use self::room::find_overfull_pools;
pub use self::target::Finding;

/// How many nodes fall into each class.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub none: usize,
    pub restart: usize,
    pub drain: usize,
    pub reboot: usize,
    pub refused: usize,
    pub unknown: usize,
}

impl Summary {
    pub fn count(nodes: &[NodeForecast]) -> Self {
        let count = |class| nodes.iter().filter(|node| node.disruption == class).count();
        Self {
            none: count(Class::None),
            restart: count(Class::Restart),
            drain: count(Class::Drain),
            reboot: count(Class::Reboot),
            refused: count(Class::Refused),
            unknown: count(Class::Unknown),
        }
    }
}
