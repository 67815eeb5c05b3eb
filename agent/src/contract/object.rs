//! Any API object, without what we never read (managed fields are half of a Node).

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub metadata: Meta,
    pub spec: Value,
    pub status: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<Value>,
}

impl Meta {
    /// Empty when absent.
    pub fn annotation(&self, key: &str) -> &str {
        self.annotations.get(key).map_or("", String::as_str)
    }

    pub fn created(&self) -> Timestamp {
        self.creation_timestamp.unwrap_or_default()
    }

    pub fn is_owned_by(&self, kind: &str) -> bool {
        self.owner_references.iter().any(|owner| owner["kind"] == kind)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

/// What we keep of an object of one kind.
pub trait View: Sized {
    /// `earlier` is the view of the same object that this one replaces.
    fn of(object: Object, earlier: Option<&Self>) -> Self;
}

impl View for Object {
    fn of(object: Object, _: Option<&Self>) -> Self {
        object
    }
}

#[cfg(test)]
pub fn view<T: View>(object: Value) -> T {
    T::of(serde_json::from_value(object).unwrap(), None)
}
