//! A MachineConfig of our making. Its name holds a hash of its spec, so an edit shows without any other record.

use std::sync::LazyLock;

use agent_api::VERSION;
use agent_api::annotations::{controller, openshift};
use agent_api::crd::kubelet_override::{config_name, split_config_name};
use agent_api::crd::{API_VERSION, machine_config, pool};
use agent_api::digest::Digest;
use agent_api::object::Meta;
use agent_config::kubelet::content::Content;
use agent_config::kubelet::problem::Problem;
use agent_config::machine_config::desired::Desired;
use agent_config::machine_config::{COMPLETE_PATH, OVERLAY_PATH, data_url, from_parts};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::{Value, json};

const HASH_DIGITS: usize = 32;

/// The MachineConfig that a pool's sources render to.
#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    pub name: String,
    pub pool: String,
    spec: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    SetsNothing,
    SetsSomething,
}

impl Rendered {
    pub fn new<'a>(pool: &str, files: impl Iterator<Item = (&'a str, &'a Content)>) -> Self {
        let files: Vec<Value> = files.map(|(path, content)| file_entry(path, content)).collect();
        let mut spec = json!({"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": files}}});
        spec.sort_all_objects();
        Self { name: name_for(pool, &spec), pool: pool.to_owned(), spec }
    }

    /// This config for one node, with a KubeletOverride's `overlay` as its last file.
    pub fn with_override(&self, overlay: &Content) -> Self {
        let mut spec = self.spec.clone();
        if let Some(files) = spec["config"]["storage"]["files"].as_array_mut() {
            let last = files.last().and_then(|file| file["path"].as_str()).filter(|path| *path != COMPLETE_PATH);
            files.push(file_entry(&format!("{}.override.conf", last.unwrap_or(OVERLAY_PATH)), overlay));
        }
        spec.sort_all_objects();
        Self { name: config_name(&self.name, Some(&override_id(overlay))), pool: self.pool.clone(), spec }
    }

    pub fn has_override(&self) -> bool {
        split_config_name(&self.name).1.is_some()
    }

    /// It sets nothing, so it takes a node back to the host's own values.
    pub fn blank(pool: &str) -> Self {
        Self::new(pool, std::iter::empty())
    }

    /// Whether `name` is that of some pool's blank config, or of none at all.
    pub fn sets_nothing(name: &str) -> bool {
        static BLANK: LazyLock<String> = LazyLock::new(|| Rendered::blank("").name);
        name.is_empty() || name.ends_with(BLANK.trim_start_matches("rendered-"))
    }

    /// `None` unless the name has the form of ours.
    pub fn stored(name: &str, mut spec: Value) -> Option<Self> {
        let (pool, hash) = split_config_name(name).0.strip_prefix("rendered-")?.rsplit_once('-')?;
        spec.sort_all_objects();
        (hash.len() == HASH_DIGITS).then(|| Self { name: name.to_owned(), pool: pool.to_owned(), spec })
    }

    /// As a node reads it.
    pub fn content(&self) -> Result<Desired, Problem> {
        from_parts(&Meta { name: self.name.clone(), ..Meta::default() }, &self.spec)
    }

    pub fn is_intact(&self) -> bool {
        let (config, Some(id)) = split_config_name(&self.name) else {
            return self.name == name_for(&self.pool, &self.spec);
        };
        let mut spec = self.spec.clone();
        let last = spec.pointer_mut("/config/storage/files").and_then(Value::as_array_mut).and_then(Vec::pop);
        let overlay = last.and_then(|_| self.content().ok()?.overlays.into_values().next_back());
        let base = Self { name: config.to_owned(), pool: self.pool.clone(), spec };
        base.is_intact() && overlay.is_some_and(|it| override_id(&it) == id && base.with_override(&it) == *self)
    }

    pub fn effect(&self) -> Effect {
        if self.is_empty() { Effect::SetsNothing } else { Effect::SetsSomething }
    }

    pub fn is_empty(&self) -> bool {
        self.spec["config"]["storage"]["files"].as_array().is_none_or(Vec::is_empty)
    }

    /// `stored` with our stamps on it. `owner` is the pool's UID, while there is a pool.
    pub fn stamp(&self, stored: &Meta, owner: Option<&str>) -> Meta {
        let mut meta = stored.clone();
        meta.annotations.insert(openshift::CONTROLLER_VERSION.into(), VERSION.into());
        meta.annotations.insert(controller::RENDERED_FOR.into(), self.pool.clone());
        let reference = |uid: &str| OwnerReference {
            api_version: API_VERSION.to_owned(),
            kind: pool::KIND.to_owned(),
            name: self.pool.clone(),
            uid: uid.to_owned(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        meta.owner_references = owner.map(reference).into_iter().collect();
        meta
    }

    pub fn manifest(&self, meta: &Meta) -> Value {
        json!({
            "apiVersion": API_VERSION,
            "kind": machine_config::KIND,
            "metadata": {
                "name": self.name,
                "resourceVersion": meta.resource_version,
                "labels": meta.labels,
                "annotations": meta.annotations,
                "ownerReferences": meta.owner_references,
            },
            "spec": self.spec,
        })
    }
}

fn file_entry(path: &str, content: &Content) -> Value {
    json!({"path": path, "mode": 0o644, "overwrite": true, "contents": {"source": data_url::encode(content.bytes())}})
}

pub fn override_id(overlay: &Content) -> String {
    format!("{:.12}", Digest::sha256([overlay.bytes()]).hex())
}

fn name_for(pool: &str, spec: &Value) -> String {
    format!("rendered-{pool}-{:.HASH_DIGITS$}", Digest::sha256([spec.to_string().as_bytes()]).hex())
}
