//! The objects that a pool's config is made from.

use agent_api::annotations::ACCEPT_RISK;
use agent_api::annotations::controller;
use agent_api::crd::API_VERSION;
use agent_api::crd::kubelet_config::{self, KubeletConfigStatus};
use agent_api::crd::machine_config::{self, ROLE_LABEL};
use agent_api::crd::pool::{self, Source, WORKER};
use agent_api::crd::selector::Selector;
use agent_api::digest::Digest;
use agent_api::object::{Meta, Object, View};
use agent_config::kubelet::accepted_risk;
use agent_config::kubelet::fields::RawPath;
use agent_config::kubelet::problem::{Problem, ProblemCode};
use agent_config::machine_config::desired::Desired;
use agent_config::machine_config::from_parts;
use agent_config::machine_config::kubelet_config::overlay;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::rendered::Rendered;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A KubeletConfig object, with its spec parsed.
pub struct KubeletConfig {
    pub meta: Meta,
    pub status: KubeletConfigStatus,
    pub selector: Result<Selector, Problem>,
    /// Without `apiVersion` and `kind`.
    pub overlay: Result<Map<String, Value>, Problem>,
    /// The values of `overlay` whose harm is meant, by their dotted names.
    pub(super) accepted_risks: Vec<String>,
    pub(super) annotation_warnings: Vec<Problem>,
    /// Of all that gets into a rendered config.
    pub(super) spec_hash: Digest,
}

/// A MachineConfig object, with the kubelet's files extracted.
pub struct MachineConfig {
    pub meta: Meta,
    pub content: Result<Desired, Problem>,
    /// Set for one that we rendered, even if it was edited since.
    pub ours: Option<Rendered>,
}

impl View for KubeletConfig {
    fn from_object(Object { metadata: mut meta, mut spec, status }: Object) -> Self {
        if let Some(applied) = meta.annotations.remove(LAST_APPLIED)
            && let Ok(applied) = serde_json::from_str::<Value>(&applied)
            && let Some(live) = spec.get_mut("kubeletConfig")
        {
            restore_nulls(live, &applied["spec"]["kubeletConfig"]);
        }
        spec.sort_all_objects();
        let overlay = overlay(&spec);
        let (accepted_risks, annotation_warnings) = match &overlay {
            Ok(overlay) => accepted_risk::select(meta.annotation(ACCEPT_RISK), overlay),
            Err(_) => Default::default(),
        };
        Self {
            meta,
            // One that cannot be read is written again.
            status: serde_json::from_value(status).unwrap_or_default(),
            selector: selector(&spec["machineConfigPoolSelector"]),
            overlay: overlay.map(|mut overlay| {
                overlay.retain(|key, _| key != "apiVersion" && key != "kind");
                overlay
            }),
            spec_hash: Digest::sha256([(spec.to_string() + &accepted_risks.join(",")).as_bytes()]),
            accepted_risks,
            annotation_warnings,
        }
    }
}

impl KubeletConfig {
    /// Of one that `pool` is rendered from: whether it is there for another pool.
    pub fn is_inherited_by(&self, pool: &Meta) -> bool {
        self.selector.as_ref().is_ok_and(|selector| !selector.selects(&pool.labels))
    }
}

/// `kubectl apply` takes a null to mean "leave it out of the object". Only its annotation shows what was written.
fn restore_nulls(live: &mut Value, applied: &Value) {
    let (Some(live), Some(applied)) = (live.as_object_mut(), applied.as_object()) else { return };
    for (key, value) in applied {
        match live.get_mut(key) {
            Some(inner) => restore_nulls(inner, value),
            None if value.is_null() => drop(live.insert(key.clone(), Value::Null)),
            None => {}
        }
    }
}

fn selector(value: &Value) -> Result<Selector, Problem> {
    let problem =
        |message: String| Problem::error(ProblemCode::InvalidObject, message).on(RawPath("machineConfigPoolSelector"));
    let selector: Option<Selector> =
        serde_json::from_value(value.clone()).map_err(|error| problem(error.to_string()))?;
    match selector.filter(|selector| !selector.is_empty()) {
        Some(selector) => selector.validation_error().map_or(Ok(selector), |error| Err(problem(error))),
        None => Err(problem(
            "a missing or empty selector selects no MachineConfigPool; add matchLabels with a label of the pool".into(),
        )),
    }
}

impl View for MachineConfig {
    fn from_object(Object { metadata: mut meta, spec, .. }: Object) -> Self {
        // It is a copy of the whole object, pull secret included.
        meta.annotations.remove(LAST_APPLIED);
        let content = from_parts(&meta, &spec);
        let ours = Rendered::stored(&meta.name, spec)
            .filter(|rendered| meta.annotation(controller::RENDERED_FOR) == rendered.pool || rendered.is_intact());
        Self { meta, content, ours }
    }
}

impl MachineConfig {
    pub fn has_no_kubelet_file(&self) -> bool {
        self.content.as_ref().is_ok_and(|content| content.complete.is_none() && content.overlays.is_empty())
    }

    pub fn is_source(&self) -> bool {
        self.ours.is_none() && !self.meta.is_owned_by(pool::KIND)
    }
}

/// What one pool is rendered from. In each list, later wins.
pub struct Inputs<'a> {
    pub machine_configs: Vec<&'a MachineConfig>,
    pub kubelet_configs: Vec<&'a KubeletConfig>,
    /// The names of the KubeletConfigs that select no pool any more, and whose values this pool still uses.
    pub stranded: Vec<&'a str>,
    /// Of the pool's last `rollout restart`.
    pub restarted_at: Option<Timestamp>,
}

impl<'a> Inputs<'a> {
    /// `pools` must be all the pools of the cluster, and `sources` what `pool` was last rendered from.
    pub fn select(
        pool: &Meta,
        spec: &pool::PoolSpec,
        sources: &[Source],
        pools: &[&Meta],
        machine_configs: impl Iterator<Item = &'a MachineConfig>,
        kubelet_configs: impl Iterator<Item = &'a KubeletConfig>,
    ) -> Self {
        let selected = |meta: &Meta| spec.machine_config_selector.iter().any(|selector| selector.selects(&meta.labels));
        let mut machine_configs: Vec<_> =
            machine_configs.filter(|config| config.is_source() && selected(&config.meta)).collect();
        // OpenShift's order: what a pool inherits from `worker` comes before its own.
        machine_configs.sort_by_key(|&config| {
            (config.meta.labels.get(ROLE_LABEL).is_none_or(|role| role != WORKER), &config.meta.name)
        });

        // On OpenShift, a KubeletConfig becomes a MachineConfig with its pool's name as the role.
        let selects_role = |role: &str| {
            spec.machine_config_selector.iter().any(|it| it.selects_by(&|key| (key == ROLE_LABEL).then_some(role)))
        };
        let inherits =
            |selector: &Selector| pools.iter().any(|it| selector.selects(&it.labels) && selects_role(&it.name));
        let applies = |config: &&KubeletConfig| match &config.selector {
            Ok(selector) => selector.selects(&pool.labels) || inherits(selector),
            // An invalid selector must not remove the values of a KubeletConfig that is in use.
            Err(_) => sources.contains(&source(kubelet_config::KIND, &config.meta.name)),
        };
        let mut kubelet_configs: Vec<_> =
            kubelet_configs.filter(|config| !config.meta.is_deleting()).filter(applies).collect();
        kubelet_configs.sort_by_key(|&config| (!config.is_inherited_by(pool), &config.meta.name));
        Self { machine_configs, kubelet_configs, stranded: Vec::new(), restarted_at: None }
    }

    /// Adds the KubeletConfigs that the pool uses and that now select no pool, as after a typo in a selector or a
    /// label. `pools` must be all the pools of the cluster.
    pub(crate) fn with_stranded(
        mut self,
        sources: &[Source],
        pools: &[&Meta],
        kubelet_configs: impl Iterator<Item = &'a KubeletConfig>,
    ) -> Self {
        let is_stranded = |config: &&KubeletConfig| {
            !config.meta.is_deleting()
                && config.selector.as_ref().is_ok_and(|it| !pools.iter().any(|pool| it.selects(&pool.labels)))
                && sources.contains(&source(kubelet_config::KIND, &config.meta.name))
        };
        for config in kubelet_configs.filter(is_stranded) {
            self.stranded.push(config.meta.name.as_str());
            self.kubelet_configs.push(config);
        }
        if !self.stranded.is_empty() {
            self.kubelet_configs.sort_by_key(|&config| &config.meta.name);
        }
        self
    }

    pub(super) fn stranding(&self, config: &KubeletConfig) -> Option<Problem> {
        if !self.stranded.contains(&config.meta.name.as_str()) {
            return None;
        }
        let selector = config.selector.as_ref().ok()?;
        let message = format!(
            "could not find any MachineConfigPool with the labels {selector}, though its values are in use; correct \
             the selector or the pool's labels, or delete it to remove them"
        );
        Some(Problem::error(ProblemCode::NotSelected, message).on(RawPath("machineConfigPoolSelector")))
    }

    /// Changes with anything that could change the result. `nodes --wait` works it out too, to tell whether the
    /// controller has seen the last edit.
    pub fn fingerprint(&self) -> String {
        let machine_configs = self.machine_configs.iter().map(|config| &config.meta);
        let machine_configs = machine_configs.map(|meta| format!("{} {} {}\n", meta.name, meta.uid, meta.generation));
        let kubelet_configs =
            self.kubelet_configs.iter().map(|config| format!("{} {}\n", config.meta.name, config.spec_hash));
        let text = machine_configs.chain(kubelet_configs).collect::<String>() + &self.stranded.join(" ");
        let restart = self.restarted_at.map(|time| time.to_string()).unwrap_or_default();
        Digest::sha256([text.as_bytes(), restart.as_bytes()]).short().to_owned()
    }

    pub fn sources(&self) -> Vec<Source> {
        let machine_configs = self.machine_configs.iter().map(|config| source(machine_config::KIND, &config.meta.name));
        let kubelet_configs = self.kubelet_configs.iter().map(|config| source(kubelet_config::KIND, &config.meta.name));
        machine_configs.chain(kubelet_configs).collect()
    }
}

pub(super) fn source(kind: &str, name: &str) -> Source {
    Source { api_version: API_VERSION.to_owned(), kind: kind.to_owned(), name: name.to_owned() }
}
