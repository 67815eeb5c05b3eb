//! What a kubelet's configuration means.

pub(crate) mod content;
pub(crate) mod cpu_list;
pub(crate) mod diff;
pub mod document;
pub(crate) mod duration;
pub(crate) mod effective;
pub(crate) mod explain;
pub(crate) mod field_name;
pub(crate) mod fields;
pub(crate) mod flags;
pub(crate) mod gates;
pub(crate) mod inputs;
pub mod live;
pub(crate) mod merge;
pub(crate) mod outward;
pub(crate) mod problem;
pub(crate) mod quantity;
pub(crate) mod removed_flags;
pub(crate) mod sizing;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod validate;
pub(crate) mod value;
pub(crate) mod version;
