//! What a kubelet's configuration means.

pub mod content;
pub mod cpu_list;
pub mod diff;
pub mod document;
pub mod duration;
pub mod effective;
pub mod explain;
pub mod fields;
pub mod flags;
pub mod gates;
pub mod inputs;
pub mod live;
pub mod merge;
pub mod problem;
pub mod quantity;
#[cfg(test)]
pub mod testing;
pub mod validate;
pub mod value;
pub mod version;
