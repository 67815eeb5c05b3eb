//! `FIELD=VALUE`, as a person types it.

use std::time::Duration;

use agent_config::kubelet::fields::{self, ValueType};
use agent_config::kubelet::merge::Object;
use agent_config::kubelet::value::quote;
use agent_config::kubelet::{duration, field_name};
use serde_json::Value;

const SHORTEST: Duration = Duration::from_mins(1);
/// What is to last longer belongs in a pool.
const LONGEST: Duration = Duration::from_hours(7 * 24);

/// A field or an entry of a map, by its dotted name, with its value.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Setting(String, Value);

pub(super) fn setting(text: &str) -> Result<Setting, String> {
    let (name, text) = text.split_once('=').ok_or("a value looks like logging.verbosity=5")?;
    if let Some(flaw) = field_name::flaw(name).or_else(|| field_name::flaw_of_entry(name)) {
        return Err(flaw);
    }
    let kind = match fields::containing(name) {
        Some((field, entry)) => match (field.kind, entry) {
            (ValueType::Map(of_entries), Some(_)) => *of_entries,
            (ValueType::Map(_), None) => {
                return Err(format!("{name} is a map; name one of its entries, as in {name}.KEY=VALUE"));
            }
            (kind, _) => kind,
        },
        None => return Err(format!("{name} is a section; name one of its fields")),
    };
    let expected = match kind {
        ValueType::Bool => "true or false",
        ValueType::Int32 | ValueType::Int64 => "a whole number",
        ValueType::Float => "a number",
        _ => "JSON",
    };
    let read = if text.starts_with(['[', '{']) { serde_json::from_str(text).ok() } else { kind.read(text) };
    let value = read.ok_or_else(|| format!("{} takes {expected}", quote(name)))?;
    Ok(Setting(name.to_owned(), value))
}

pub(super) fn combine(settings: &[Setting]) -> Result<Value, String> {
    let mut values = Object::new();
    for (index, Setting(name, value)) in settings.iter().enumerate() {
        if settings[..index].iter().any(|Setting(earlier, _)| earlier == name) {
            return Err(format!("{} is given twice; leave one out", quote(name)));
        }
        fields::set(&mut values, name, value.clone());
    }
    Ok(values.into())
}

pub(super) fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let length = duration::parse(text).filter(|length| (SHORTEST..=LONGEST).contains(length));
    length.ok_or("use a duration from 1m to 168h, such as 2h. What is to last longer belongs in a pool")
}

pub(super) fn reason(text: &str) -> Result<String, &'static str> {
    match text.trim().chars().count() {
        1..=500 => Ok(text.trim().to_owned()),
        _ => Err("say why, in up to 500 characters"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_value_gets_its_fields_type() {
        let given = [
            "logging.verbosity=5",
            "evictionHard.memory.available=1Gi",
            "clusterDNS=a,b",
            "featureGates.NodeSwap=true",
        ];
        let expected = json!({
            "logging": {"verbosity": 5}, "evictionHard": {"memory.available": "1Gi"}, "clusterDNS": ["a", "b"],
            "featureGates": {"NodeSwap": true},
        });
        assert_eq!(combine(&given.map(|it| setting(it).unwrap())), Ok(expected));
    }

    #[test]
    fn a_slip_is_named() {
        for (given, complaint) in [
            ("maxpods=5", "did you mean maxPods"),
            ("maxPods=many", "whole number"),
            ("maxPods", "looks like"),
            ("logging=5", "a section"),
            ("evictionHard=1Gi", "a map"),
        ] {
            assert!(setting(given).unwrap_err().contains(complaint), "{given}");
        }
        assert!(combine(&["maxPods=5", "maxPods=6"].map(|it| setting(it).unwrap())).unwrap_err().contains("twice"));
    }
}
