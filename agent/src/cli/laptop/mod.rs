//! What the commands share that answer for the fleet from its reports. They only read.

mod age;
mod load;
mod progress;
mod remote;
mod words;

pub(super) use self::age::EvidenceAge;
pub(super) use self::load::{FleetReader, NodeSelection, require_pool};
pub(super) use self::remote::{Remote, believe};
pub(super) use self::words::{count_nodes, some_names, thousands, unknown_text};
