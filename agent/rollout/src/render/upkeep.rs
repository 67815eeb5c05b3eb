//! Keeps what we generated present, unedited, stamped with our version, and few.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use agent_api::object::Meta;
use serde_json::Value;

use super::inputs::MachineConfig;
use super::rendered::Rendered;

/// For each pool, how many configs that nothing refers to are kept for comparison.
const SPARES: usize = 3;

#[derive(Debug, PartialEq)]
pub enum UpkeepAction {
    Create {
        name: String,
        manifest: Value,
    },
    /// In place: the object is never absent.
    Update {
        name: String,
        manifest: Value,
        why: &'static str,
    },
    Prune {
        name: String,
    },
}

/// The true content of every rendered config that we have made or seen intact.
#[derive(Default)]
pub struct Archive(BTreeMap<String, Rendered>);

impl Archive {
    pub fn keep(&mut self, rendered: &Rendered) {
        if !self.0.contains_key(&rendered.name) && rendered.is_intact() {
            self.0.insert(rendered.name.clone(), rendered.clone());
        }
    }

    pub fn get(&self, name: &str) -> Option<&Rendered> {
        self.0.get(name)
    }

    /// Whether `stored` is a config of ours as we made it.
    pub fn is_intact(&self, stored: &MachineConfig) -> bool {
        stored.ours.is_some() && stored.ours.as_ref() == self.0.get(&stored.meta.name)
    }

    /// Takes in what is stored, and forgets what is neither stored nor in use.
    pub fn review(&mut self, stored: &[&MachineConfig], in_use: &BTreeSet<String>) {
        for rendered in stored.iter().filter_map(|config| config.ours.as_ref()) {
            self.keep(rendered);
        }
        let present = names(stored);
        self.0.retain(|name, _| present.contains(name.as_str()) || in_use.contains(name));
    }

    /// After a `review`. `pools` gives UIDs by name. `in_use` holds every name that a pool or a node refers to.
    pub fn actions(
        &self,
        stored: &[&MachineConfig],
        pools: &BTreeMap<&str, &str>,
        in_use: &BTreeSet<String>,
    ) -> Vec<UpkeepAction> {
        let present = names(stored);
        let owner = |rendered: &Rendered| pools.get(rendered.pool.as_str()).copied();

        let missing = self.0.values().filter(|rendered| !present.contains(rendered.name.as_str()));
        let mut actions: Vec<UpkeepAction> = missing
            .map(|rendered| UpkeepAction::Create {
                name: rendered.name.clone(),
                manifest: rendered.manifest(&rendered.stamp(&Meta::default(), owner(rendered))),
            })
            .collect();

        let mut newest_first = stored.to_vec();
        newest_first.sort_by_key(|config| Reverse(config.meta.created()));
        let mut spares: BTreeMap<&str, usize> = BTreeMap::new();
        for config in newest_first {
            let name = config.meta.name.clone();
            let original = self.0.get(&name);
            let Some(rendered) = original.or(config.ours.as_ref()) else { continue };
            if !in_use.contains(name.as_str()) {
                let kept = spares.entry(&rendered.pool).or_default();
                if *kept == SPARES || rendered.has_override() || original.is_none() || owner(rendered).is_none() {
                    actions.push(UpkeepAction::Prune { name });
                    continue;
                }
                *kept += 1;
            }
            let meta = rendered.stamp(&config.meta, owner(rendered));
            let is_intact = config.ours.as_ref() == Some(rendered);
            if is_intact && meta == config.meta {
                continue;
            }
            let why = if is_intact { "restamped" } else { "restored the content of" };
            actions.push(UpkeepAction::Update { name, manifest: rendered.manifest(&meta), why });
        }
        actions
    }
}

fn names<'a>(configs: &[&'a MachineConfig]) -> BTreeSet<&'a str> {
    configs.iter().map(|config| config.meta.name.as_str()).collect()
}
