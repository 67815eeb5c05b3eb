//! Keeps the ClusterRole with which nodes read `/configz`. RBAC cannot hold a node to its own kubelet, and `/configz`
//! masks nothing. So the role leaves out each kubelet that has a secret, or is not known to have none.

use agent_client::collection::Collection;
use agent_client::fleet::api::Edit;
use agent_client::fleet::mirror::Mirror;
use agent_rollout::node::Node;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::write::Write;

/// How long a new node's agent may take to speak. The node's first change is verified before it could be listed.
const JOINING: SignedDuration = SignedDuration::from_mins(5);

/// `None` if the role is as it should be, or is not installed.
pub(super) fn update(mirror: &Mirror, now: Timestamp) -> Option<Write> {
    if !mirror.is_live(Collection::Nodes) {
        return None;
    }
    let role = mirror.configz_role.only()?;
    let rules = rules(&mirror.nodes.iter().collect::<Vec<_>>(), now);
    if rules == role.spec {
        return None;
    }
    Some(Write::new(Collection::ConfigzRole, &role.metadata.name, Edit::Patch(json!({"rules": rules}))))
}

fn rules(nodes: &[&Node], now: Timestamp) -> Value {
    let has_secrets = |node: &Node| node.report.as_ref()?.has_secrets;
    let is_joining = |node: &Node| has_secrets(node).is_none() && now.duration_since(node.created) < JOINING;
    let open: Vec<&str> = nodes.iter().filter(|node| has_secrets(node) == Some(false)).map(|it| &*it.name).collect();
    // To RBAC, a rule without names is one for all.
    if open.is_empty() {
        return Value::Null;
    }
    let mut rule = json!({"apiGroups": [""], "resources": ["nodes/configz"], "verbs": ["get"]});
    if open.len() + nodes.iter().filter(|node| is_joining(node)).count() < nodes.len() {
        rule["resourceNames"] = json!(open);
    }
    json!([rule])
}

#[cfg(test)]
mod tests {
    use agent_api::annotations::{HAS_SECRETS, STATE};
    use agent_api::object::view;

    use super::*;

    /// Each node is given as what its agent says of its secrets, and its age in minutes.
    fn names_in_the_rule(nodes: &[(&str, i64)]) -> Option<Value> {
        let now = Timestamp::from_second(1_000_000).unwrap();
        let node = |(index, (says, age)): (usize, &(&str, i64))| {
            view::<Node>(json!({"metadata": {
                "name": format!("node{index}"),
                "creationTimestamp": now - SignedDuration::from_mins(*age),
                "annotations": {STATE: "Done", HAS_SECRETS: says},
            }}))
        };
        let nodes: Vec<_> = nodes.iter().enumerate().map(node).collect();
        rules(&nodes.iter().collect::<Vec<_>>(), now).get(0).map(|rule| rule["resourceNames"].clone())
    }

    #[test]
    fn a_kubelet_that_may_have_a_secret_is_left_out() {
        assert_eq!(names_in_the_rule(&[("false", 60), ("", 1)]), Some(Value::Null));
        assert_eq!(names_in_the_rule(&[("false", 60), ("", 60)]), Some(json!(["node0"])));
        assert_eq!(names_in_the_rule(&[("true", 1), ("false", 60), ("", 1)]), Some(json!(["node1"])));
        assert_eq!(names_in_the_rule(&[("true", 60)]), None);
        assert_eq!(names_in_the_rule(&[("", 1)]), None);
    }
}
