//! One look at the whole cluster: render, store the configs, record each pool's decision, and only then touch nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::term::Term;
use super::writer::{Verb, Write};
use crate::cluster::fleet::api;
use crate::cluster::kind::Kind;
use crate::contract::annotations::controller;
use crate::contract::crd::pool::{self, Configuration, Source};
use crate::contract::crd::{definition, kubelet_config, machine_config};
use crate::render::rendered::Rendered;
use crate::render::upkeep::Chore;
use crate::render::{self, inputs::MachineConfig};
use crate::rollout::membership::{self, Members};
use crate::rollout::pool::{Pool, Record, Stage};
use crate::rollout::{self, Decision, status};

const SOURCE_KINDS: [&str; 2] = [machine_config::KIND, kubelet_config::KIND];

/// What a pool's inputs come to.
struct Aim {
    fingerprint: String,
    result: Result<(Rendered, Vec<Source>), String>,
}

impl Term<'_> {
    pub async fn reconcile(&mut self, now: Timestamp) {
        if !self.create_default_pool().await || !self.confirm_withdrawals().await {
            return;
        }
        let aims = self.render();
        let targets: Vec<&Rendered> = aims.values().filter_map(|aim| Some(&aim.result.as_ref().ok()?.0)).collect();
        self.keep_up(&targets).await;

        let pools = self.fleet.active_pools();
        let members = membership::members(&pools, self.fleet.nodes.iter());
        let decide = |pool: &&Pool| Some(self.decide(pool, aims.get(pool.name())?, members.get(pool.name())?, now));
        let decisions: Vec<_> = pools.iter().filter_map(decide).collect();
        for (record, decision) in decisions {
            if self.write(record.into_iter().collect()).await {
                self.adopt(decision, now);
            }
        }
    }

    fn definition_uid(&self, kind: &'static str) -> &str {
        self.fleet.single(Kind::Definition(kind)).map_or("", |crd| &crd.metadata.uid)
    }

    /// Once for each installation of the CRD that asks for it, and never into a cluster that is managed already.
    async fn create_default_pool(&mut self) -> bool {
        let Some(crd) = self.fleet.single(Kind::Definition(pool::KIND)).map(|crd| &crd.metadata) else { return true };
        if crd.annotation(controller::DEFAULT_POOL).is_empty() || *self.shared.default_pool_note.borrow() == crd.uid {
            return true;
        }
        let uid = crd.uid.clone();
        if self.fleet.pools.iter().next().is_some() || self.fleet.nodes.iter().any(|node| !node.desired.is_empty()) {
            log::info!("not creating the default pool: there are pools, or nodes with a desiredConfig");
        } else {
            let create = Write::new(Verb::Create, Kind::Pools, pool::WORKER, pool::default_pool());
            if !self.write(vec![create.saying(format!("created the default pool {}", pool::WORKER))]).await {
                return false;
            }
        }
        self.shared.default_pool_note.replace(uid);
        true
    }

    /// Deleting a CRD deletes its objects, and their watch may tell before the CRD's does. So when a source has gone,
    /// the server is asked. Returns false if the CRD is not as we thought.
    async fn confirm_withdrawals(&mut self) -> bool {
        let mut kinds = BTreeSet::new();
        for pool in self.fleet.active_pools() {
            let inputs = self.fleet.inputs(pool);
            if pool.record.as_ref().is_none_or(|record| record.error.is_some() || record.inputs != inputs.fingerprint())
            {
                let sources = inputs.sources();
                let gone = |kind: &&str| pool.sources().iter().any(|old| old.kind == **kind && !sources.contains(old));
                kinds.extend(SOURCE_KINDS.into_iter().filter(gone));
            }
        }
        for kind in kinds {
            let (name, collection) = (definition::name(kind), Kind::Definition(kind));
            let fault = match api::send(&self.shared.client, Method::GET, &collection.path_of(&name), None).await {
                Ok(crd) if crd.metadata.uid == self.definition_uid(kind) && !crd.metadata.is_deleting() => continue,
                Err(failure) if !failure.is_absent() => Some(format!("cannot read the CRD {name}: {failure}")),
                _ => None,
            };
            self.retry(collection, fault);
            return false;
        }
        true
    }

    fn render(&mut self) -> BTreeMap<String, Aim> {
        let mut earlier = std::mem::take(&mut self.renders);
        let mut aims = BTreeMap::new();
        for pool in self.fleet.active_pools() {
            let inputs = self.fleet.inputs(pool);
            let (fingerprint, sources) = (inputs.fingerprint(), inputs.sources());
            let outcome = match earlier.remove(pool.name()) {
                Some((unchanged, outcome)) if unchanged == fingerprint => outcome,
                _ => render::render(pool.name(), &inputs),
            };
            let result = match self.lost_with_crd(pool, &sources) {
                Some(kind) => Err(format!(
                    "its {kind}s were deleted with their CRD, which withdraws nothing; apply them again, or apply an \
                     empty one to withdraw their values"
                )),
                None => outcome.result.clone().map(|rendered| (rendered, sources)),
            };
            self.renders.insert(pool.name().to_owned(), (fingerprint.clone(), outcome));
            aims.insert(pool.name().to_owned(), Aim { fingerprint, result });
        }
        aims
    }

    /// A kind of which the pool had sources under an earlier installation of the CRD, and has none now.
    fn lost_with_crd(&self, pool: &Pool, sources: &[Source]) -> Option<&'static str> {
        let definitions = &pool.record.as_ref()?.definitions;
        SOURCE_KINDS.into_iter().find(|kind| {
            let among = |sources: &[Source]| sources.iter().any(|source| source.kind == *kind);
            let reinstalled = definitions.get(*kind).is_some_and(|uid| uid != self.definition_uid(kind));
            reinstalled && among(pool.sources()) && !among(sources)
        })
    }

    /// Creates, restores, restamps and prunes rendered configs. `targets` are about to be used.
    pub async fn keep_up(&mut self, targets: &[&Rendered]) {
        let fleet = &self.fleet;
        let crd = fleet.single(Kind::Definition(machine_config::KIND));
        if !(fleet.is_live(Kind::Nodes) && fleet.is_live(Kind::MachineConfigs) && fleet.is_known(Kind::Pools))
            || crd.is_none_or(|crd| crd.metadata.is_deleting())
        {
            return;
        }
        targets.iter().for_each(|rendered| self.archive.keep(rendered));
        let pools = fleet.active_pools();
        let mut in_use: BTreeSet<&str> = targets.iter().map(|rendered| rendered.name.as_str()).collect();
        for pool in &pools {
            in_use.extend([pool.target(), pool.reached()]);
            if let Some(record) = &pool.record {
                in_use.extend(record.last_good.iter().chain([&record.config]).map(String::as_str));
            }
        }
        in_use.extend(fleet.nodes.iter().flat_map(|node| [node.desired.as_str(), node.current()]));
        let owners = pools.iter().map(|pool| (pool.name(), pool.meta.uid.as_str())).collect();
        let stored: Vec<&MachineConfig> = fleet.machine_configs.iter().collect();
        let write = |verb, name: String, body, done: &str| {
            Write::new(verb, Kind::MachineConfigs, &name, body).saying(format!("{done} {name}"))
        };
        let writes = self.archive.chores(&stored, &owners, &in_use).into_iter().map(|chore| match chore {
            Chore::Create { name, manifest } => write(Verb::Create, name, manifest, "created"),
            Chore::Update { name, manifest, why } => write(Verb::Update, name, manifest, why),
            Chore::Prune { name } => write(Verb::Delete, name, Value::Null, "pruned"),
        });
        self.write(writes.collect()).await;
    }

    fn exists(&self, config: &str) -> bool {
        self.fleet.machine_configs.get(config).is_some_and(|stored| self.archive.vouches_for(stored))
    }

    /// The decision, and the write that must succeed before it is acted on.
    fn decide(&self, pool: &Pool, aim: &Aim, members: &Members, now: Timestamp) -> (Option<Write>, Decision) {
        let mut record = pool.record_or_default();
        let mut configuration = pool.spec.configuration.clone();
        match &aim.result {
            // A broken selector would look like a withdrawal. The status says what to correct.
            _ if pool.pace.is_err() => {}
            Ok((rendered, sources))
                if sources.is_empty()
                    && record.would_undo_a_predecessor(pool.name(), &rendered.name, &members.nodes) =>
            {
                let error = "its nodes run the config of an earlier pool of this name, and deleting a pool withdraws \
                             nothing; apply its KubeletConfigs again, or apply an empty one to withdraw their values";
                (record.inputs, record.error) = (aim.fingerprint.clone(), Some(error.to_owned()));
            }
            Ok((rendered, sources)) if self.exists(&rendered.name) => {
                record.aim_at(&rendered.name, rendered.is_empty(), pool.halt.as_ref(), &members.nodes);
                (record.inputs, record.error) = (aim.fingerprint.clone(), None);
                record.definitions = SOURCE_KINDS.map(|kind| (kind.into(), self.definition_uid(kind).into())).into();
                configuration = Some(Configuration { name: rendered.name.clone(), source: Some(sources.clone()) });
            }
            // It could not be stored. That is the controller's failure, and is tried again.
            Ok(_) => return (None, Decision::default()),
            Err(error) => (record.inputs, record.error) = (aim.fingerprint.clone(), Some(error.clone())),
        }
        let decision = rollout::decide(pool, record, &members.nodes, &|config| self.exists(config), now);
        if pool.record.as_ref() == Some(&decision.record)
            && pool.halt == decision.halt
            && pool.spec.configuration == configuration
        {
            return (None, decision);
        }
        let annotations = json!({
            controller::ROLLOUT: json!(decision.record).to_string(),
            controller::HALTED: decision.halt.as_ref().map(|halt| json!(halt).to_string()),
        });
        let patch = json!({
            "metadata": {"resourceVersion": pool.meta.resource_version, "annotations": annotations},
            "spec": {"configuration": configuration},
        });
        let write = Write { news: news(pool, &decision), ..Write::new(Verb::Patch, Kind::Pools, pool.name(), patch) };
        (Some(write), decision)
    }

    fn adopt(&mut self, decision: Decision, now: Timestamp) {
        self.pending.extend(decision.assignments.iter().map(|(node, config)| Write::assign(node, config.as_deref())));
        // Taints can only be replaced as a whole, hence the version.
        self.pending.extend(decision.started.iter().filter_map(|name| {
            let taints = self.fleet.nodes.get(name)?.taints_once_started.as_ref()?;
            let patch =
                json!({"metadata": {"resourceVersion": self.fleet.nodes.version(name)?}, "spec": {"taints": taints}});
            Some(
                Write::new(Verb::Patch, Kind::Nodes, name, patch)
                    .saying(format!("lifted the start-up taint of {name}")),
            )
        }));
        self.queues.push(decision.queue);
        if let Some(wake) = decision.wake {
            self.again_in(wake.duration_since(now).try_into().unwrap_or(Duration::ZERO));
        }
    }
}

/// The log lines for a change of a pool's record.
fn news(pool: &Pool, Decision { record: new, halt, .. }: &Decision) -> Vec<(log::Level, String)> {
    use log::Level::{Info, Warn};
    let old: Record = pool.record_or_default();
    let config = &new.config;
    let mut lines = Vec::new();
    if let Some(error) = new.error.as_ref().filter(|_| new.error != old.error) {
        lines.push((Warn, format!("stays on its last good config: {error}")));
    }
    match (&old.stage, &new.stage) {
        _ if *config != old.config => lines.push((Info, format!("rolling out {config}"))),
        (old, new) if old == new => {}
        (_, Stage::Canary) => lines.push((Info, "the canary is gone or unwell, so its soak does not count".to_owned())),
        (_, Stage::Soaking { node, .. }) => lines.push((Info, format!("the canary {node} runs {config}, and soaks"))),
        (_, Stage::Rolling) => lines.push((Info, format!("the canary has soaked; {config} goes to the rest"))),
    }
    match halt {
        _ if *halt == pool.halt => {}
        Some(halt) => lines.push((Warn, status::halt_message(halt))),
        None => lines.push((Info, "no longer halted".to_owned())),
    }
    if new.finished && !(old.finished && old.config == *config) {
        lines.push((Info, format!("every node in reach runs {config}")));
    }
    lines.into_iter().map(|(level, line)| (level, format!("pool {}: {line}", pool.name()))).collect()
}
