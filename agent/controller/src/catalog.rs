//! The rendered configs: what each pool's inputs come to, and which configs are in use. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use agent_api::crd::machine_config;
use agent_client::collection::Collection;
use agent_client::fleet::api::Edit;
use agent_client::fleet::mirror::Mirror;
use agent_rollout::node_action::NodeAction;
use agent_rollout::render::rendered::Rendered;
use agent_rollout::render::upkeep::{Archive, UpkeepAction};
use agent_rollout::resolve::{SOURCE_KINDS, Sources, Target, resolve};
use agent_rollout::{joining, membership};

use jiff::Timestamp;

use super::health::ControllerHealth;
use super::settling::Settling;
use super::write::Write;

#[derive(Default)]
pub(super) struct Catalog {
    /// By pool, as of the last time that all inputs were known.
    pub targets: BTreeMap<String, Target>,
    pub settling: Settling,
    archive: Archive,
    /// `None` while we cannot tell.
    in_use: Option<BTreeSet<String>>,
}

impl Catalog {
    pub(super) fn refresh(&mut self, mirror: &Mirror, health: &ControllerHealth, now: Timestamp) {
        let mut targets = Vec::new();
        if *health == ControllerHealth::Healthy {
            self.resolve_pools(mirror, now);
            let settled = self.targets.iter().filter(|(pool, _)| self.settling.is_settled(pool, now));
            targets.extend(settled.filter_map(|(_, target)| target.rendered()));
        }
        self.in_use = in_use(mirror, &targets, now);
        if let Some(in_use) = &mut self.in_use {
            for rendered in targets {
                self.archive.keep(rendered);
            }
            // A node goes back to the blank config if its pool's first fails, or if it has joined by mistake.
            for pool in mirror.active_pools() {
                let blank = Rendered::blank(pool.name());
                if in_use.contains(&blank.name) {
                    self.archive.keep(&blank);
                }
            }
            let stored: Vec<_> = mirror.machine_configs.iter().collect();
            self.archive.review(&stored, in_use);
            for rendered in with_overrides(&self.archive, mirror, in_use, now) {
                in_use.insert(rendered.name.clone());
                self.archive.keep(&rendered);
            }
        }
    }

    fn resolve_pools(&mut self, mirror: &Mirror, now: Timestamp) {
        let cluster = mirror.snapshot();
        let cache = std::mem::take(&mut self.targets);
        let sources = Sources { cluster: &cluster, crd_uids: crd_uids(mirror), cache };
        for pool in &cluster.pools {
            self.targets.insert(pool.name().to_owned(), resolve(pool, &sources));
        }
        let edited = cluster.pools.iter().filter(|pool| pool.settings.is_ok()).filter_map(|pool| {
            let fingerprint = self.targets.get(pool.name())?.fingerprint.as_str();
            pool.record
                .as_ref()
                .is_none_or(|it| it.render.fingerprint != fingerprint)
                .then_some((pool.name(), fingerprint))
        });
        self.settling.see(edited, now);
    }

    /// Whether `config` is stored, and as we made it.
    pub(super) fn is_stored(&self, mirror: &Mirror, config: &str) -> bool {
        mirror.machine_configs.get(config).is_some_and(|stored| self.archive.is_intact(stored))
    }

    /// The writes that create, restore, restamp and prune rendered configs.
    pub(super) fn upkeep(&self, mirror: &Mirror) -> Vec<Write> {
        let Some(in_use) = &self.in_use else { return Vec::new() };
        let owners = mirror.active_pools().into_iter().map(|pool| (pool.name(), pool.meta.uid.as_str())).collect();
        let stored: Vec<_> = mirror.machine_configs.iter().collect();
        let write = |action| {
            let (name, edit, done) = match action {
                UpkeepAction::Create { name, manifest } => (name, Edit::Create(manifest), "created"),
                UpkeepAction::Update { name, manifest, why } => (name, Edit::Replace(manifest), why),
                UpkeepAction::Prune { name } => (name, Edit::Delete, "pruned"),
            };
            Write::new(Collection::MachineConfigs, &name, edit).log_on_success(format!("{done} {name}"))
        };
        self.archive.actions(&stored, &owners, in_use).into_iter().map(write).collect()
    }
}

/// For each override, every config that its node may be given, with the override on top.
fn with_overrides(archive: &Archive, mirror: &Mirror, in_use: &BTreeSet<String>, now: Timestamp) -> Vec<Rendered> {
    let pools = mirror.active_pools();
    let mut all = Vec::new();
    for it in mirror.overrides.iter() {
        let Some(node) = mirror.nodes.get(&it.meta.name) else { continue };
        let Some(overlay) = it.needed_overlay(node, now) else { continue };
        let its_pools = membership::matching_pools(node, &pools);
        let may_get = |config: &&Rendered| {
            !config.has_override() && (its_pools.contains(&&*config.pool) || node.is_served_by(&config.pool))
        };
        all.extend(
            in_use.iter().filter_map(|name| archive.get(name)).filter(may_get).map(|it| it.with_override(overlay)),
        );
    }
    all
}

/// The UID of the CRD of each kind of source.
pub(super) fn crd_uids(mirror: &Mirror) -> BTreeMap<String, String> {
    SOURCE_KINDS.map(|kind| (kind.to_owned(), mirror.definition_uid(kind).to_owned())).into()
}

/// Every config that a pool or a node refers to, and the `targets` that are about to be used.
fn in_use(mirror: &Mirror, targets: &[&Rendered], now: Timestamp) -> Option<BTreeSet<String>> {
    let known = mirror.is_live(Collection::Nodes)
        && mirror.is_live(Collection::MachineConfigs)
        && mirror.is_known(Collection::Pools)
        && mirror.is_known(Collection::Overrides)
        && mirror.is_known(Collection::PoolRollouts);
    if !known || mirror.definition(machine_config::KIND).is_none_or(|crd| crd.is_deleting()) {
        return None;
    }
    let mut names: BTreeSet<&str> = targets.iter().map(|rendered| rendered.name.as_str()).collect();
    let pools = mirror.active_pools();
    names.extend(pools.iter().flat_map(|pool| [pool.target(), pool.reached()]));
    // A PoolRollout outlives its pool, and a pool that is yet to be migrated has none.
    let stored = mirror.rollouts.iter().filter_map(|rollout| rollout.content.as_ref().ok());
    let stored = stored.map(|(spec, status)| (spec, &status.rollout, &status.halt, &status.history));
    for (spec, record, halt, history) in
        stored.chain(pools.iter().map(|it| (&it.steering, &it.record, &it.halt, &it.history)))
    {
        if let Some(record) = record {
            names.extend([&record.config].into_iter().chain(&record.last_good).map(String::as_str));
            names.extend(record.trials.iter().map(|trial| trial.previous.as_str()));
        }
        // The second is where an undo goes once the first has become the last good config.
        names.extend(history.proven().take(2));
        names.extend(spec.pinned.iter().flat_map(|pin| [pin.config.as_str(), pin.instead_of.as_str()]));
        names.extend(halt.iter().flat_map(|it| [&it.sent_back_to, &it.reverted_to]).flatten().map(String::as_str));
    }
    let strays = joining::release_strays(&mirror.snapshot(), now);
    names.extend(strays.iter().filter_map(|(_, action)| match action {
        NodeAction::Assign(assignment) => Some(assignment.config.as_str()),
        _ => None,
    }));
    names.extend(mirror.nodes.iter().flat_map(|node| [node.desired.as_str(), node.current()]));
    let overridden =
        mirror.nodes.iter().filter(|node| node.desired_override.is_some() || node.current_override().is_some());
    let with_overrides = overridden.flat_map(|node| [node.desired_config(), node.current_config().to_owned()]);
    Some(names.into_iter().map(str::to_owned).chain(with_overrides).collect())
}
