//! Objects for `kubectl apply`, with comments for people.

use agent_api::text::inert;
use agent_config::kubelet::document::to_yaml;
use serde_json::Value;

pub(super) fn document(object: &Value) -> String {
    object.as_object().map(|it| String::from_utf8_lossy(to_yaml(it).bytes()).into_owned()).unwrap_or_default()
}

/// A node's text cannot leave its line, and so cannot become an object.
pub(super) fn comments(lines: &[String]) -> String {
    lines.iter().map(|line| format!("{}\n", format!("# {}", inert(line)).trim_end())).collect()
}
