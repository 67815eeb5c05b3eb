//! What a kubelet's configuration means.

pub mod accepted_risk;
mod cache;
pub mod content;
pub mod cpu_list;
pub mod diff;
pub mod document;
pub mod duration;
pub mod effective;
pub mod explain;
pub mod field_name;
pub mod fields;
pub mod flags;
pub mod gates;
pub mod inputs;
pub mod live;
pub mod merge;
pub mod openshift_files;
mod origin;
pub mod outward;
pub mod problem;
mod problem_code;
pub mod quantity;
pub mod removed_flags;
pub mod restart_request;
pub mod sizing;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod validate;
pub mod value;
pub mod version;
