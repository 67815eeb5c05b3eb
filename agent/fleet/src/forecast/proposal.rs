//! The cluster's objects as they would be after `kubectl apply` of others.

use std::collections::BTreeSet;

use agent_api::crd::{kubelet_config, machine_config, pool, rollout_policy};
use agent_api::object::Object;
use agent_config::openshift::policy::GatedFile;
use agent_rollout::render::inputs::LAST_APPLIED;
use jiff::Timestamp;
use serde_json::{Value, json};

/// What others write into a pool's spec, and a file without it leaves alone.
const OF_OTHERS: [&str; 2] = ["configuration", "paused"];

/// The objects that pools are rendered from.
#[derive(Clone, Default)]
pub struct Sources {
    pub pools: Vec<Object>,
    pub machine_configs: Vec<Object>,
    pub kubelet_configs: Vec<Object>,
    pub policies: Vec<Object>,
    /// No file changes these.
    pub pool_rollouts: Vec<Object>,
    pub overrides: Vec<Object>,
    /// When these were read.
    pub read_at: Timestamp,
    /// The files that OpenShift's NodeDisruptionPolicy gives to `gate`.
    pub gated: BTreeSet<GatedFile>,
}

impl Sources {
    pub fn apply(&mut self, given: &Self) {
        for ((_, live), given) in self.lists().into_iter().zip(given.given_lists()) {
            for object in given {
                match live.iter_mut().find(|live| live.metadata.name == object.metadata.name) {
                    Some(live) => update(live, object),
                    None => live.push(create(object)),
                }
            }
        }
    }

    /// Deletes what `given` lacks and no other object owns, and returns each as `Kind name`. Other kinds than
    /// KubeletConfigs go only if `given` has any of them, since an installer makes most.
    pub fn prune(&mut self, given: &Self) -> Vec<String> {
        let mut pruned = Vec::new();
        for ((kind, live), given) in self.lists().into_iter().zip(given.given_lists()) {
            let goes = |Object { metadata, .. }: &mut Object| {
                (kind == kubelet_config::KIND || !given.is_empty())
                    && metadata.owner_references.is_empty()
                    && !metadata.name.starts_with("rendered-")
                    && given.iter().all(|it| it.metadata.name != metadata.name)
            };
            pruned.extend(live.extract_if(.., goes).map(|object| format!("{kind} {}", object.metadata.name)));
        }
        pruned
    }

    fn lists(&mut self) -> [(&'static str, &mut Vec<Object>); 4] {
        [
            (pool::KIND, &mut self.pools),
            (machine_config::KIND, &mut self.machine_configs),
            (kubelet_config::KIND, &mut self.kubelet_configs),
            (rollout_policy::KIND, &mut self.policies),
        ]
    }

    fn given_lists(&self) -> [&[Object]; 4] {
        [&self.pools, &self.machine_configs, &self.kubelet_configs, &self.policies]
    }
}

/// A file that was saved from a cluster has these, and the API server drops them.
fn create(given: &Object) -> Object {
    let mut object = given.clone();
    object.metadata.annotations.remove(LAST_APPLIED);
    (object.metadata.creation_timestamp, object.metadata.deletion_timestamp) = (None, None);
    object
}

/// As kubectl does it: what the last applied file had and this one lacks goes, and what others have added stays.
/// Without a record of that file, the spec is replaced.
fn update(live: &mut Object, given: &Object) {
    let last = live.metadata.annotations.remove(LAST_APPLIED).and_then(|text| serde_json::from_str(&text).ok());
    let last: Value = last.unwrap_or_else(|| {
        let mut spec = live.spec.clone();
        if let Some(spec) = spec.as_object_mut() {
            spec.retain(|key, _| !OF_OTHERS.contains(&key.as_str()));
        }
        json!({"spec": spec})
    });
    merge_three_ways(&mut live.spec, &last["spec"], &given.spec);
    let given = create(given).metadata;
    let maps = [
        ("labels", &mut live.metadata.labels, given.labels),
        ("annotations", &mut live.metadata.annotations, given.annotations),
    ];
    for (key, live, given) in maps {
        live.retain(|name, _| last["metadata"][key].get(name).is_none());
        live.extend(given);
    }
}

fn merge_three_ways(live: &mut Value, last: &Value, given: &Value) {
    let (Some(live), Some(given)) = (live.as_object_mut(), given.as_object()) else {
        return live.clone_from(given);
    };
    live.retain(|key, _| given.contains_key(key) || last.get(key).is_none());
    for (key, value) in given {
        merge_three_ways(live.entry(key).or_insert(Value::Null), &last[key], value);
    }
}
