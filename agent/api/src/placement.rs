//! Where a pod may run, as a kubelet judges it when it admits the pod.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

/// The parts of a pod's spec that restrict the nodes on which it may run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    pub node_selector: BTreeMap<String, String>,
    pub affinity: Affinity,
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, PartialEq, Eq, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[prost(message, required, tag = "1")]
    node_affinity: NodeAffinity,
}

#[derive(Clone, PartialEq, Eq, Deserialize, Message)]
#[serde(default)]
struct NodeAffinity {
    /// Despite its name, a restarted kubelet does not ignore it.
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[prost(message, optional, tag = "1")]
    required: Option<NodeSelector>,
}

#[derive(Clone, PartialEq, Eq, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelector {
    #[prost(message, repeated, tag = "1")]
    node_selector_terms: Vec<Term>,
}

#[derive(Clone, PartialEq, Eq, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    #[prost(message, repeated, tag = "1")]
    match_expressions: Vec<NodeSelectorRequirement>,
    /// Only `metadata.name` can stand here.
    #[prost(message, repeated, tag = "2")]
    match_fields: Vec<NodeSelectorRequirement>,
}

#[derive(Clone, PartialEq, Eq, Deserialize, Message)]
#[serde(default)]
struct NodeSelectorRequirement {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    operator: String,
    #[prost(string, repeated, tag = "3")]
    values: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Deserialize, Message)]
#[serde(default)]
pub struct Toleration {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    operator: String,
    #[prost(string, tag = "3")]
    value: String,
    #[prost(string, tag = "4")]
    effect: String,
}

/// The parts of a Node that decide whether a pod may run on it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// The key and value of each `NoExecute` taint. The kubelet minds no others.
    pub taints: Vec<(String, String)>,
}

impl Placement {
    /// Why the node's labels no longer suit it.
    pub fn mismatch(&self, place: &Place) -> Option<String> {
        if let Some((key, value)) = self.node_selector.iter().find(|(key, value)| place.labels.get(*key) != Some(value))
        {
            return Some(format!("its nodeSelector asks for {key}={value}, which the Node no longer has"));
        }
        let terms = &self.affinity.node_affinity.required.as_ref()?.node_selector_terms;
        let fits = terms.iter().any(|term| term.matches(place));
        (!fits).then(|| "its node affinity no longer matches the Node's labels".to_owned())
    }

    pub fn untolerated(&self, place: &Place) -> Option<String> {
        let is_tolerated =
            |(key, value): &(String, String)| self.tolerations.iter().any(|it| it.covers(key, value, "NoExecute"));
        let (key, _) = place.taints.iter().find(|taint| !is_tolerated(taint))?;
        Some(format!("it does not tolerate the Node's taint {key}"))
    }

    /// Whether the pod tolerates one of the Node's taints through nothing but `Lt` or `Gt`.
    pub fn tolerates_only_by_comparison(&self, place: &Place) -> bool {
        place.taints.iter().any(|(key, value)| {
            let mut covering = self.tolerations.iter().filter(|it| it.covers(key, value, "NoExecute")).peekable();
            covering.peek().is_some() && covering.all(|it| matches!(it.operator.as_str(), "Lt" | "Gt"))
        })
    }

    /// For a `NoSchedule` taint that has no value.
    pub fn tolerates_no_schedule(&self, key: &str) -> bool {
        self.tolerations.iter().any(|it| it.covers(key, "", "NoSchedule"))
    }
}

impl Term {
    fn matches(&self, place: &Place) -> bool {
        let is_empty = self.match_expressions.is_empty() && self.match_fields.is_empty();
        !is_empty
            && self.match_expressions.iter().all(|it| it.holds_for(place.labels.get(&it.key)))
            && self.match_fields.iter().all(|it| it.holds_for(Some(&place.name)))
    }
}

impl NodeSelectorRequirement {
    fn holds_for(&self, value: Option<&String>) -> bool {
        let number = |text: Option<&String>| text?.parse::<i64>().ok();
        let numbers = number(value).zip(number(self.values.first()));
        let listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator.as_str() {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers.is_some_and(|(label, bound)| label > bound),
            "Lt" => numbers.is_some_and(|(label, bound)| label < bound),
            // The pod runs, so an operator that a later Kubernetes adds has held.
            _ => true,
        }
    }
}

impl Toleration {
    fn covers(&self, key: &str, value: &str, effect: &str) -> bool {
        let compares_values = ["", "Equal"].contains(&self.operator.as_str());
        ["", effect].contains(&self.effect.as_str())
            && (self.key.is_empty() || self.key == key)
            && (!compares_values || self.value == value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn place() -> Place {
        Place { name: "n".into(), labels: [("gpus".into(), "4".into())].into(), taints: vec![("a".into(), "b".into())] }
    }

    fn placement(spec: Value) -> Placement {
        serde_json::from_value(spec).unwrap()
    }

    #[test]
    fn one_term_must_match_in_all_its_parts() {
        let fits = |terms: Value| {
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            placement(json!({"affinity": {"nodeAffinity": required}})).mismatch(&place()).is_none()
        };
        let label = |key, operator, value| json!({"key": key, "operator": operator, "values": [value]});
        assert!(fits(json!([{"matchExpressions": [label("gpus", "Gt", "3"), label("zone", "NotIn", "a")]}])));
        assert!(fits(json!([{}, {"matchFields": [label("metadata.name", "In", "n")]}])));
        assert!(!fits(json!([{"matchExpressions": [label("gpus", "In", "4"), label("gpus", "Lt", "4")]}])));
        assert!(!fits(json!([{}])));
        assert_eq!(placement(json!({"affinity": {"podAffinity": {}}})).mismatch(&place()), None);
    }

    #[test]
    fn a_toleration_needs_the_taints_key_value_and_effect() {
        let covers = |it: Value| placement(json!({"tolerations": [it]})).untolerated(&place()).is_none();
        assert!(covers(json!({"operator": "Exists"})) && covers(json!({"key": "a", "value": "b"})));
        assert!(!covers(json!({"key": "a"})) && !covers(json!({"operator": "Exists", "effect": "NoSchedule"})));
    }
}
