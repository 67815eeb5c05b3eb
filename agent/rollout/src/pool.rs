//! A MachineConfigPool, with its settings and what its PoolRollout and its RolloutPolicy say.

use std::time::Duration;

use agent_api::annotations::{self, controller};
use agent_api::crd::condition;
use agent_api::crd::pool::{PoolSpec, PoolStatus, Source};
use agent_api::crd::pool_rollout::{Pin, PoolRolloutSpec};
use agent_api::object::{Meta, Object, View};
use agent_api::text::shorten;

use super::amounts::{IntOrPercent, parse_duration};
use super::halt::Halt;
use super::history::{Cause, History};
use super::migration;
use super::node::Node;
use super::policy::Policy;
use super::pool_rollout::{PoolRollout, PoolRolloutStatus};
use super::record::{Promotable, Record};
use crate::render::inputs::{Inputs, KubeletConfig, MachineConfig};
use crate::render::rendered::Rendered;

/// The condition that only our controller writes on a pool.
pub const CONTROLLER_CONDITION: &str = "ControllerAvailable";

/// A MachineConfigPool. The code that also reads its PoolRollout and its RolloutPolicy fills those in.
#[derive(Clone, Debug)]
pub struct Pool {
    pub meta: Meta,
    pub spec: PoolSpec,
    pub status: PoolStatus,
    /// `None` until our controller has seen the pool.
    pub record: Option<Record>,
    pub halt: Option<Halt>,
    pub history: History,
    /// What people have asked of its rollout.
    pub steering: PoolRolloutSpec,
    pub settings: Result<PoolSettings, PoolError>,
    pub policy: Policy,
    spec_error: Option<String>,
}

/// What is wrong with a pool itself, with a message that says what to correct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PoolError {
    InvalidPool(String),
    /// Its stored rollout cannot be read. The controller leaves that as it is.
    UnknownRollout(String),
}

impl PoolError {
    /// For a condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::InvalidPool(_) => "InvalidPool",
            Self::UnknownRollout(_) => "UnknownRollout",
        }
    }

    pub fn message(&self) -> &str {
        let (Self::InvalidPool(message) | Self::UnknownRollout(message)) = self;
        message
    }
}

/// How fast a pool rolls out: `spec.maxUnavailable`, and the annotation `kubelet-agent.io/soak`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolSettings {
    pub max_unavailable: IntOrPercent,
    /// `None` for the canaries' whole probation.
    pub soak: Option<Duration>,
}

impl View for Pool {
    fn from_object(Object { metadata, spec, status }: Object) -> Self {
        let spec = serde_json::from_value(spec).map_err(|error| format!("spec is not valid: {error}"));
        let mut pool = Self {
            spec_error: spec.as_ref().err().cloned(),
            // One that cannot be read is worked out again.
            status: serde_json::from_value(status).unwrap_or_default(),
            ..Self::new(metadata, spec.unwrap_or_default())
        };
        pool.attach(None);
        pool
    }
}

impl Pool {
    /// A pool that no controller has seen yet.
    pub fn new(meta: Meta, spec: PoolSpec) -> Self {
        Self {
            settings: PoolSettings::from_spec(&meta, &spec).map_err(PoolError::InvalidPool),
            meta,
            spec,
            status: PoolStatus::default(),
            record: None,
            halt: None,
            history: History::default(),
            steering: PoolRolloutSpec::default(),
            policy: Policy::Absent,
            spec_error: None,
        }
    }

    /// Takes in its PoolRollout. Without one, the pool may still have the annotations of release 0.1.0.
    pub fn attach(&mut self, rollout: Option<&PoolRollout>) {
        let (content, what) = match rollout {
            Some(rollout) => (rollout.content.clone(), "delete its PoolRollout"),
            None => (migration::read_annotations(&self.meta, self.listed_sources()), "remove that annotation"),
        };
        self.take_in(content.map_err(|cause| {
            format!(
                "the pool is held, because this release cannot follow its rollout ({}); run the release that wrote \
                 it, or {what} to start again from a canary",
                shorten(&cause, 300)
            )
        }));
    }

    /// For a reader that cannot list PoolRollouts. That matters only for a pool of our controller.
    pub fn attach_unknown(&mut self, why: &str) {
        self.attach(None);
        if self.record.is_none() && self.is_ours() {
            self.take_in(Err(format!("its PoolRollout cannot be read: {why}")));
        }
    }

    fn take_in(&mut self, content: Result<(PoolRolloutSpec, PoolRolloutStatus), String>) {
        let settings = self.spec_error.clone().map_or_else(|| PoolSettings::from_spec(&self.meta, &self.spec), Err);
        self.settings = settings.map_err(PoolError::InvalidPool);
        let (steering, status) = content.unwrap_or_else(|error| {
            self.settings = Err(PoolError::UnknownRollout(error));
            // A placeholder that lets the status count nodes. It is never stored.
            let rollout = Some(Record { config: self.target().to_owned(), ..Record::default() });
            (PoolRolloutSpec::default(), PoolRolloutStatus { rollout, ..PoolRolloutStatus::default() })
        });
        (self.steering, self.record, self.halt, self.history) = (steering, status.rollout, status.halt, status.history);
    }

    /// Our controller has written its status.
    pub fn is_ours(&self) -> bool {
        condition::find(self.status.conditions(), CONTROLLER_CONDITION).is_some()
    }

    pub fn has_unknown_rollout(&self) -> bool {
        matches!(self.settings, Err(PoolError::UnknownRollout(_)))
    }

    pub fn name(&self) -> &str {
        &self.meta.name
    }

    /// The config in its spec. Empty before the first is rendered.
    pub fn target(&self) -> &str {
        self.spec.configuration.as_ref().map_or("", |configuration| &configuration.name)
    }

    /// The same, but also in the moment after the pool was replaced.
    pub fn config(&self) -> &str {
        self.record.as_ref().map_or(self.target(), |record| &record.config)
    }

    /// What it was last rendered from.
    pub fn sources(&self) -> &[Source] {
        self.record.as_ref().map_or(self.listed_sources(), |record| &record.render.sources)
    }

    fn listed_sources(&self) -> &[Source] {
        self.spec.configuration.as_ref().map_or(&[], |configuration| configuration.sources())
    }

    /// The last config that every node reached; empty if none.
    pub fn reached(&self) -> &str {
        self.status.configuration.as_ref().map_or("", |configuration| &configuration.name)
    }

    pub fn is_paused(&self) -> bool {
        self.spec.paused == Some(true) || self.steering.paused
    }

    /// What ends its pause.
    pub fn how_to_resume(&self) -> String {
        match self.spec.paused {
            Some(true) => "set its spec.paused to false".to_owned(),
            _ => format!("run `kubelet-agent rollout resume {}`", self.name()),
        }
    }

    /// `None` once a retry is asked for.
    pub fn pin(&self) -> Option<&Pin> {
        if self.steering.retry { None } else { self.steering.pinned.as_ref() }
    }

    /// The pin that `onFailure: Revert` has set.
    pub(crate) fn revert(&self) -> Option<Pin> {
        if self.steering.retry {
            return None;
        }
        let halt = self.halt.as_ref()?;
        Some(Pin { config: halt.reverted_to.clone()?, instead_of: halt.config.clone(), max_unavailable: None })
    }

    /// Whether a person has asked to end this wait.
    pub(crate) fn promotes(&self, record: &Record, wait: Promotable) -> bool {
        self.steering.promoted.as_ref().is_some_and(|promoted| *promoted == record.promotion(wait))
    }

    /// Whether the node keeps its values while this pool has no sources. A pool often comes a moment before its first
    /// KubeletConfig.
    pub fn spares(&self, node: &Node) -> bool {
        let has_had_sources = self.record.as_ref().is_some_and(|record| record.render.sourced_pool_uid.is_some());
        let config = if node.desired.is_empty() { node.current() } else { &node.desired };
        let has_values = if config.is_empty() { node.has_applied_a_config() } else { !Rendered::sets_nothing(config) };
        let is_its_restart = self.history.entries.iter().any(|it| it.cause == Cause::Restart && it.config == config);
        !has_had_sources && has_values && !is_its_restart
    }

    pub(crate) fn rollback_budget(&self, settings: PoolSettings) -> IntOrPercent {
        let of_pin = self.pin().and_then(|pin| IntOrPercent::parse(pin.max_unavailable.as_deref()?));
        of_pin.unwrap_or(settings.max_unavailable)
    }

    pub fn how_to_unpin(&self) -> String {
        format!("to roll that out after all, run `kubelet-agent rollout retry {}`", self.name())
    }

    /// The annotations with our prefix that have no meaning on a pool, most likely because of a typo.
    pub(crate) fn unknown_annotations(&self) -> impl Iterator<Item = &str> {
        let is_migrated =
            |key| !self.meta.annotation(migration::ROLLOUT).is_empty() && migration::ANNOTATIONS.contains(&key);
        let keys = self.meta.annotations.keys().map(String::as_str);
        keys.filter(move |key| key.starts_with(annotations::PREFIX) && *key != controller::SOAK && !is_migrated(key))
    }

    /// What it is rendered from. `pools` are all that there are.
    pub fn inputs<'a>(
        &self,
        pools: &[&Pool],
        machine_configs: impl Iterator<Item = &'a MachineConfig>,
        kubelet_configs: impl Iterator<Item = &'a KubeletConfig> + Clone,
    ) -> Inputs<'a> {
        let (pools, sources): (Vec<&Meta>, _) = (pools.iter().map(|pool| &pool.meta).collect(), self.sources());
        let selected =
            Inputs::select(&self.meta, &self.spec, sources, &pools, machine_configs, kubelet_configs.clone());
        Inputs { restarted_at: self.steering.restarted_at, ..selected.with_stranded(sources, &pools, kubelet_configs) }
    }

    /// Without its PoolRollout, the pool's own status still tells its last good config and its sources.
    pub fn record_or_default(&self) -> Record {
        self.record.clone().unwrap_or_else(|| {
            let last_good = Some(self.reached().to_owned()).filter(|name| !name.is_empty());
            let mut record = Record { last_good, ..Record::default() };
            record.render.sources = self.listed_sources().to_vec();
            record
        })
    }
}

impl PoolSettings {
    fn from_spec(meta: &Meta, spec: &PoolSpec) -> Result<Self, String> {
        for (field, selector) in
            [("nodeSelector", &spec.node_selector), ("machineConfigSelector", &spec.machine_config_selector)]
        {
            if let Some(error) = selector.as_ref().and_then(|selector| selector.validation_error()) {
                return Err(format!("spec.{field}: {error}"));
            }
        }
        let share = if spec.max_unavailable.is_null() {
            Some(IntOrPercent::Nodes(1))
        } else {
            IntOrPercent::from_json(&spec.max_unavailable)
        };
        let max_unavailable = share.ok_or_else(|| {
            format!("spec.maxUnavailable is {}; use a number, or a percentage such as \"10%\"", spec.max_unavailable)
        })?;
        let soak = match meta.annotation(controller::SOAK) {
            "" => None,
            text => Some(parse_duration(text).ok_or_else(|| {
                format!("the annotation {} is {text:?}; use a duration such as 90s, 5m or 1d", controller::SOAK)
            })?),
        };
        Ok(Self { max_unavailable, soak })
    }
}
