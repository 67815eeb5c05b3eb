//! Label selectors, with OpenShift's rule that an empty one selects nothing.

use std::collections::BTreeMap;
use std::fmt;
use std::slice;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::names::label_error;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Selector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    /// In, NotIn, Exists or DoesNotExist.
    operator: String,
    values: Option<Vec<String>>,
}

impl Selector {
    fn labels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.match_labels.iter().flatten()
    }

    fn expressions(&self) -> &[Requirement] {
        self.match_expressions.as_deref().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.labels().next().is_none() && self.expressions().is_empty()
    }

    /// Why Kubernetes would refuse it.
    pub fn validation_error(&self) -> Option<String> {
        let in_labels = self.labels().find_map(|(key, value)| label_error(key, slice::from_ref(value)));
        in_labels.or_else(|| self.expressions().iter().find_map(Requirement::validation_error))
    }

    pub fn any_of<'a>(key: &str, values: impl Iterator<Item = &'a str>) -> Self {
        let values = Some(values.map(str::to_owned).collect());
        let requirement = Requirement { key: key.to_owned(), operator: "In".to_owned(), values };
        Self { match_labels: None, match_expressions: Some(vec![requirement]) }
    }

    /// Smallest sets of labels that it selects: one for each value of its first `In`. None if it contradicts itself.
    pub fn examples(&self) -> Vec<BTreeMap<String, String>> {
        let example = |first: Option<(&String, &String)>| {
            let mut labels: BTreeMap<_, _> =
                first.into_iter().chain(self.labels()).map(|(key, value)| (key.clone(), value.clone())).collect();
            for Requirement { key, operator, values } in self.expressions() {
                let suits_all = |value: &&String| {
                    self.expressions().iter().filter(|it| it.key == *key).all(|it| it.holds_for(Some(value)))
                };
                if operator == "In" {
                    labels
                        .entry(key.clone())
                        .or_insert_with(|| values.iter().flatten().find(suits_all).cloned().unwrap_or_default());
                }
            }
            for requirement in self.expressions().iter().filter(|it| it.operator == "Exists") {
                labels.entry(requirement.key.clone()).or_default();
            }
            labels
        };
        let mut examples = match self.expressions().iter().find(|it| it.operator == "In") {
            Some(Requirement { key, values, .. }) => {
                values.iter().flatten().map(|value| example(Some((key, value)))).collect()
            }
            None => vec![example(None)],
        };
        examples.retain(|labels| self.selects(labels));
        examples
    }

    pub fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.selects_by(&|key| labels.get(key).map(String::as_str))
    }

    pub fn selects_by<'a>(&self, label: &dyn Fn(&str) -> Option<&'a str>) -> bool {
        !self.is_empty()
            && self.labels().all(|(key, value)| label(key) == Some(value))
            && self.expressions().iter().all(|requirement| requirement.holds_for(label(&requirement.key)))
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let (key, operator, values) =
            if let Some((head, set)) = term.strip_suffix(')').and_then(|it| it.split_once('(')) {
                match head.split_whitespace().collect::<Vec<_>>()[..] {
                    [key, "in"] => (key, "In", Some(set)),
                    [key, "notin"] => (key, "NotIn", Some(set)),
                    _ => return None,
                }
            } else if let Some((key, value)) = term.split_once("!=") {
                (key, "NotIn", Some(value))
            } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
                (key, "In", Some(value))
            } else {
                term.strip_prefix('!').map_or((term, "Exists", None), |key| (key, "DoesNotExist", None))
            };
        let key = key.trim().to_owned();
        let values: Option<Vec<String>> = values.map(|set| set.split(',').map(|it| it.trim().to_owned()).collect());
        Some(Self { key, operator: operator.to_owned(), values })
    }

    fn validation_error(&self) -> Option<String> {
        let (Self { key, operator, .. }, values) = (self, self.values.as_deref().unwrap_or_default());
        label_error(key, values).or_else(|| match (operator.as_str(), values) {
            ("In" | "NotIn", []) => Some(format!("the operator {operator} on {key} needs values")),
            ("In" | "NotIn", _) | ("Exists" | "DoesNotExist", []) => None,
            ("Exists" | "DoesNotExist", _) => {
                Some(format!("the operator {operator} on {key} takes no values; remove them, or use In or NotIn"))
            }
            _ => Some(format!("{operator:?} is not an operator; use In, NotIn, Exists or DoesNotExist")),
        })
    }

    fn holds_for(&self, value: Option<&str>) -> bool {
        let values = self.values.as_deref().unwrap_or_default();
        let listed = values.iter().any(|listed| Some(listed.as_str()) == value);
        match self.operator.as_str() {
            "In" => listed,
            "NotIn" => !listed && !values.is_empty(),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => false,
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    /// As `kubectl get -l` takes it.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_in_a_set = false;
        let ends_a_term = |c| {
            is_in_a_set = c == '(' || is_in_a_set && c != ')';
            c == ',' && !is_in_a_set
        };
        let terms = text.split(ends_a_term).map(|term| {
            let refusal = |why: &str| {
                format!("cannot read {term:?}: {why}; a selector looks like zone=a,size!=small,tier in (x,y)")
            };
            let requirement = Requirement::parse(term.trim()).ok_or_else(|| refusal("it has no known operator"))?;
            match requirement.validation_error() {
                Some(why) => Err(refusal(&why)),
                None => Ok(requirement),
            }
        });
        Ok(Self { match_labels: None, match_expressions: Some(terms.collect::<Result<_, _>>()?) })
    }
}

/// As `kubectl get -l` takes it.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.labels().map(|(key, value)| format!("{key}={value}"));
        let expressions = self.expressions().iter().map(|Requirement { key, operator, values }| match &**operator {
            "Exists" => key.clone(),
            "DoesNotExist" => format!("!{key}"),
            _ => format!("{key} {} ({})", operator.to_lowercase(), values.as_deref().unwrap_or_default().join(",")),
        });
        f.write_str(&labels.chain(expressions).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn selector(value: Value) -> Selector {
        serde_json::from_value(value).unwrap()
    }

    fn expression(key: &str, operator: &str, values: Value) -> Selector {
        selector(json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]}))
    }

    fn labels() -> BTreeMap<String, String> {
        [("role", "worker"), ("flag", "")].map(|(key, value)| (key.to_owned(), value.to_owned())).into()
    }

    #[test]
    fn an_empty_selector_selects_nothing() {
        for empty in [json!({}), json!({"matchLabels": {}, "matchExpressions": null})] {
            assert!(!selector(empty).selects(&labels()));
        }
    }

    #[test]
    fn every_label_must_match_and_empty_is_not_absent() {
        assert!(selector(json!({"matchLabels": {"role": "worker", "flag": ""}})).selects(&labels()));
        assert!(!selector(json!({"matchLabels": {"role": "worker", "other": ""}})).selects(&labels()));
    }

    #[test]
    fn operators_work_as_in_kubernetes() {
        for (key, operator, values, expected) in [
            ("role", "In", json!(["infra", "worker"]), true),
            ("other", "In", json!([""]), false),
            ("role", "NotIn", json!(["worker"]), false),
            ("other", "NotIn", json!(["worker"]), true),
            ("flag", "Exists", Value::Null, true),
            ("flag", "DoesNotExist", Value::Null, false),
            ("other", "DoesNotExist", Value::Null, true),
        ] {
            let selector = expression(key, operator, values);
            assert_eq!((selector.selects(&labels()), selector.validation_error()), (expected, None), "{selector}");
        }
    }

    #[test]
    fn kubectls_syntax_is_read() {
        let selects = |text: &str| text.parse::<Selector>().map(|selector| selector.selects(&labels())).ok();
        for text in
            ["role=worker", "role == worker, flag=", "role in (a, worker),!other,flag", "other!=a", "a notin (b)"]
        {
            assert_eq!(selects(text), Some(true), "{text}");
        }
        assert_eq!(["role!=worker", "role=worker,other", "role notin (worker)"].map(selects), [Some(false); 3]);
        assert_eq!(["", "a,", "a=b=c", "a in b", "a is (b)", "a>1", "a!=b/c", "!a/"].map(selects), [None; 8]);
    }

    #[test]
    fn an_unknown_operator_or_an_empty_set_is_invalid_and_selects_nothing() {
        for malformed in [expression("role", "Is", json!(["worker"])), expression("role", "NotIn", json!([]))] {
            assert!(malformed.validation_error().is_some() && !malformed.selects(&labels()), "{malformed}");
        }
    }
}
