//! What the kubelet's decoder demands of a file: its kind, and the type of each value.

use serde_json::Value;

use crate::kubelet::content::Content;
use crate::kubelet::document::{self, Document};
use crate::kubelet::fields::{self, Entry, Kind};
use crate::kubelet::merge::Object;
use crate::kubelet::problem::Problem;
use crate::kubelet::{duration, quantity, value};

pub const HEADER: [(&str, &str); 2] =
    [("apiVersion", "kubelet.config.k8s.io/v1beta1"), ("kind", "KubeletConfiguration")];

fn is_kubeconfig(document: &Object) -> bool {
    document.get("kind").is_some_and(|kind| kind == "Config")
        || (document.contains_key("clusters") && document.contains_key("users"))
}

/// Also true of a kubeconfig that is too damaged to parse.
pub fn holds_credentials(content: &Content) -> bool {
    match document::parse(content.bytes()) {
        Ok(document) => is_kubeconfig(&document.value),
        Err(_) => String::from_utf8_lossy(content.bytes()).lines().any(|line| {
            let bare: String = line.chars().filter(|c| !matches!(c, ' ' | '\t' | '"' | '\'' | ',')).collect();
            bare == "kind:Config" || bare.starts_with("client-key-data:")
        }),
    }
}

/// Checks `apiVersion` and `kind`.
pub fn header(document: &Object, may_be_absent: bool) -> Result<(), Problem> {
    if is_kubeconfig(document) {
        let message = "this is a kubeconfig (kind: Config), which holds credentials; use a KubeletConfiguration";
        return Err(Problem::error("kind", message));
    }
    for (key, expected) in HEADER.into_iter().rev() {
        let found = match document.get(key) {
            Some(found) if found == expected => continue,
            None if may_be_absent => continue,
            None => "is missing".to_owned(),
            Some(Value::String(found)) => format!("is {}", value::quote(found)),
            Some(other) => format!("is {}", describe(other)),
        };
        return Err(Problem::error(key, format!("{found}, so the kubelet would not start; write `{key}: {expected}`")));
    }
    Ok(())
}

pub fn with_header(mut document: Object) -> Object {
    document.extend(HEADER.map(|(key, value)| (key.to_owned(), value.into())));
    document
}

pub fn locate(document: &Document, problem: Problem) -> Problem {
    let line = problem.line.or_else(|| document.line(&problem.field).filter(|_| !problem.field.is_empty()));
    problem.at(line)
}

/// The document without its values of the wrong type, and an error for each of them.
pub fn typed(document: &Object, overlay: bool) -> (Object, Vec<Problem>) {
    let mut types = Types { overlay, problems: Vec::new() };
    let mut wrong = Vec::new();
    fields::walk(document, &mut |path, entry, value| {
        let before = types.problems.len();
        match entry {
            Entry::Field(field) if field.zero_stands && value.is_null() => {}
            Entry::Field(field) => types.check(path, field.kind, value),
            Entry::Section => types.check(path, Kind::Record(&[]), value),
            Entry::Unknown => {}
        }
        if types.problems.len() > before {
            wrong.push(path.to_owned());
        }
    });
    let mut loadable = document.clone();
    wrong.iter().for_each(|path| remove(&mut loadable, path));
    (loadable, types.problems)
}

fn remove(document: &mut Object, path: &str) {
    match path.split_once('.') {
        Some((section, rest)) => {
            document.get_mut(section).and_then(Value::as_object_mut).into_iter().for_each(|inner| remove(inner, rest));
        }
        None => drop(document.remove(path)),
    }
}

struct Types {
    overlay: bool,
    problems: Vec<Problem>,
}

impl Types {
    fn check(&mut self, path: &str, kind: Kind, value: &Value) {
        match (kind, value) {
            (Kind::List(item), Value::Array(items)) => {
                items.iter().enumerate().for_each(|(index, it)| self.check(&format!("{path}[{index}]"), *item, it));
            }
            (Kind::Map(entry), Value::Object(map)) => {
                map.iter().for_each(|(key, it)| self.check(&fields::join(path, key), *entry, it));
            }
            (Kind::Record(members), Value::Object(map)) => {
                let present = members.iter().filter_map(|(name, kind)| Some((name, *kind, map.get(*name)?)));
                present.for_each(|(name, kind, it)| self.check(&fields::join(path, name), kind, it));
            }
            _ if self.fits(kind, value) => {}
            _ => self.problems.push(Problem::error(path, mismatch(path, kind, value))),
        }
    }

    fn fits(&self, kind: Kind, value: &Value) -> bool {
        match (kind, value) {
            // Go reads a null duration as "", which does not parse. In a drop-in, null deletes it first.
            (Kind::Duration, Value::Null) => self.overlay,
            (_, Value::Null) | (Kind::Bool, Value::Bool(_)) | (Kind::Text | Kind::File, Value::String(_)) => true,
            (Kind::Float | Kind::Quantity, Value::Number(_)) => true,
            (Kind::Int32, Value::Number(number)) => number.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
            (Kind::Int64 | Kind::DurationOrNanos, Value::Number(number)) => number.is_i64(),
            (Kind::Duration | Kind::DurationOrNanos, Value::String(text)) => duration::nanos(text).is_some(),
            (Kind::Quantity, Value::String(text)) => quantity::nanos(text.trim()).is_some(),
            _ => false,
        }
    }
}

fn mismatch(path: &str, kind: Kind, found: &Value) -> String {
    let shown = value::show(path, Some(found));
    let fix = match (kind, found) {
        (Kind::Bool | Kind::Int32 | Kind::Int64 | Kind::Float, Value::String(text)) if kind.read(text).is_some() => {
            "; remove the quotes".to_owned()
        }
        (Kind::Text | Kind::File, Value::Number(_) | Value::Bool(_)) => "; put it in quotes".to_owned(),
        (Kind::Duration, Value::Number(_)) => format!("; add a unit, as in {shown}s"),
        (Kind::Duration, Value::Null) => "; give it a value, or remove the line".to_owned(),
        (Kind::List(Kind::Text), Value::String(_)) => format!("; write [{shown}]"),
        _ => String::new(),
    };
    let found = match found {
        Value::String(_) => format!("the text \"{}\"", shown.trim_matches('"')),
        Value::Number(_) | Value::Bool(_) => shown,
        other => describe(other).to_owned(),
    };
    format!("must be {}, but is {found}{fix}", expected(kind))
}

fn expected(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "true or false",
        Kind::Int32 => "a whole number of at most 2147483647",
        Kind::Int64 => "a whole number",
        Kind::Float => "a number",
        Kind::Text | Kind::File => "text",
        Kind::Duration | Kind::DurationOrNanos => "a duration such as 90s or 1h30m (units: ms, s, m, h)",
        Kind::Quantity => "a quantity such as 512Mi",
        Kind::List(_) => "a list",
        Kind::Map(_) | Kind::Record(_) => "a map of `key: value` lines",
    }
}

fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
