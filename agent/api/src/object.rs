//! Any API object, without what we never read (the sets of managed fields are half of a Node).

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// In a list, the spec and status stay JSON until a [`View`] types them, so that an odd object spoils only itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object<Spec = Value, Status = Value> {
    pub metadata: Meta,
    /// A ClusterRole's rules stand for its spec.
    #[serde(alias = "rules")]
    pub spec: Spec,
    pub status: Status,
}

/// The parts of an object's metadata that we read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<OwnerReference>,
    pub managed_fields: Vec<Manager>,
}

/// Who has written an object, without the fields that they own.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Manager {
    pub manager: String,
    pub time: Option<String>,
    pub subresource: String,
}

impl Meta {
    /// Empty when absent.
    pub fn annotation(&self, key: &str) -> &str {
        self.annotations.get(key).map_or("", String::as_str)
    }

    /// `namespace/name`, or the name alone.
    pub fn key(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }

    pub fn created(&self) -> Timestamp {
        self.creation_timestamp.unwrap_or_default()
    }

    pub fn is_owned_by(&self, kind: &str) -> bool {
        self.owner_references.iter().any(|owner| owner.kind == kind)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

/// A spec or a status, either of which may be absent.
pub fn typed<T: DeserializeOwned + Default>(part: Value) -> serde_json::Result<T> {
    serde_json::from_value::<Option<T>>(part).map(Option::unwrap_or_default)
}

/// What we keep of an object of one kind.
pub trait View: Sized {
    fn from_object(object: Object) -> Self;
}

impl View for Object {
    fn from_object(object: Object) -> Self {
        object
    }
}

impl View for Meta {
    fn from_object(object: Object) -> Self {
        object.metadata
    }
}

#[cfg(any(test, feature = "testing"))]
#[allow(clippy::unwrap_used, reason = "a test fails by panicking")]
pub fn view<T: View>(object: Value) -> T {
    T::from_object(serde_json::from_value(object).unwrap())
}
