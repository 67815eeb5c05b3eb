//! The controller: from a KubeletConfig to a fleet.

mod blast;
mod checks;
mod day_two;
mod founding;
mod lifecycle;
mod monitoring;
pub mod objects;
mod real_nodes;
mod simulated;
pub mod sizes;
mod steering;
mod typed_fields;
mod watch;
mod workload;
