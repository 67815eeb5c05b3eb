//! A MachineConfigPool, its settings, and the record that we keep on it.

use std::time::Duration;

use serde_json::Value;

use super::record::{Halt, Record, Stage};
use crate::contract::annotations::controller;
use crate::contract::crd::pool::{PoolSpec, PoolStatus, Source};
use crate::contract::object::{Meta, Object, View};
use crate::contract::text::shorten;
use crate::kubelet::duration;

const DEFAULT_SOAK: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    pub meta: Meta,
    pub spec: PoolSpec,
    pub status: PoolStatus,
    /// `None` until our controller has seen the pool.
    pub record: Option<Record>,
    pub halt: Option<Halt>,
    pub pace: Result<Pace, Flaw>,
}

/// Why a pool stands still, and what to correct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    InvalidPool(String),
    /// Its record is not one that we can follow, so we do not touch it either.
    UnknownRollout(String),
}

impl Flaw {
    fn unknown_rollout(cause: &str) -> Self {
        Self::UnknownRollout(format!(
            "the pool is held, because this release cannot follow its rollout ({}); run the release that wrote it, or \
             remove the annotation {} to start again from a canary",
            shorten(cause, 300),
            controller::ROLLOUT
        ))
    }

    /// For a condition.
    pub(crate) fn reason(&self) -> &'static str {
        match self {
            Self::InvalidPool(_) => "InvalidPool",
            Self::UnknownRollout(_) => "UnknownRollout",
        }
    }

    pub(crate) fn message(&self) -> &str {
        let (Self::InvalidPool(message) | Self::UnknownRollout(message)) = self;
        message
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pace {
    max_unavailable: Limit,
    pub soak: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Limit {
    Nodes(usize),
    Percent(usize),
}

impl View for Pool {
    fn of(Object { metadata: meta, spec, status }: Object, _: Option<&Self>) -> Self {
        let spec = serde_json::from_value(spec).map_err(|error| format!("spec is not valid: {error}"));
        let pace = spec.as_ref().map_err(String::clone).and_then(|spec| Pace::of(&meta, spec));
        let mut pool = Self {
            pace: pace.map_err(Flaw::InvalidPool),
            spec: spec.unwrap_or_default(),
            // One that cannot be read is worked out again.
            status: serde_json::from_value(status).unwrap_or_default(),
            record: None,
            halt: Halt::parse(meta.annotation(controller::HALTED)),
            meta,
        };
        pool.read_record();
        pool
    }
}

impl Pool {
    fn read_record(&mut self) {
        let annotation = self.meta.annotation(controller::ROLLOUT);
        if annotation.is_empty() {
            return;
        }
        match serde_json::from_str::<Record>(annotation) {
            Ok(record) => {
                if let Stage::Unknown(stage) = &record.stage {
                    self.pace = Err(Flaw::unknown_rollout(&format!("the stage is {stage}")));
                }
                self.record = Some(record);
            }
            Err(error) => {
                self.pace = Err(Flaw::unknown_rollout(&error.to_string()));
                // A stand-in, by which the status can count. It is never stored.
                let config = self.target().to_owned();
                self.record = Some(Record { config, stage: Stage::Unknown(Value::Null), ..self.record_or_default() });
            }
        }
    }

    pub(crate) fn has_unknown_rollout(&self) -> bool {
        matches!(self.pace, Err(Flaw::UnknownRollout(_)))
    }

    pub(crate) fn name(&self) -> &str {
        &self.meta.name
    }

    /// Empty before the first is rendered.
    pub(crate) fn target(&self) -> &str {
        self.spec.configuration.as_ref().map_or("", |configuration| &configuration.name)
    }

    pub(crate) fn sources(&self) -> &[Source] {
        self.spec.configuration.as_ref().map_or(&[], |configuration| configuration.sources())
    }

    /// The last config that every node reached; empty if none.
    pub(crate) fn reached(&self) -> &str {
        self.status.configuration.as_ref().map_or("", |configuration| &configuration.name)
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.spec.paused == Some(true)
    }

    /// `kubectl replace` wipes the record but not the status.
    pub(crate) fn record_or_default(&self) -> Record {
        let last_good = Some(self.reached().to_owned()).filter(|name| !name.is_empty());
        self.record.clone().unwrap_or(Record { last_good, ..Record::default() })
    }
}

impl Pace {
    fn of(meta: &Meta, spec: &PoolSpec) -> Result<Self, String> {
        for (field, selector) in
            [("nodeSelector", &spec.node_selector), ("machineConfigSelector", &spec.machine_config_selector)]
        {
            if let Some(flaw) = selector.as_ref().and_then(|selector| selector.flaw()) {
                return Err(format!("spec.{field}: {flaw}"));
            }
        }
        let max_unavailable = Limit::of(&spec.max_unavailable).ok_or_else(|| {
            format!("spec.maxUnavailable is {}; use a number, or a percentage such as \"10%\"", spec.max_unavailable)
        })?;
        let soak = match meta.annotation(controller::SOAK) {
            "" => DEFAULT_SOAK,
            text => duration::parse(text).ok_or_else(|| {
                format!("the annotation {} is {text:?}; use a duration such as 90s or 5m", controller::SOAK)
            })?,
        };
        Ok(Self { max_unavailable, soak })
    }

    /// As in OpenShift, a percentage rounds down and 0 means 1.
    pub(crate) fn max_unavailable(&self, nodes: usize) -> usize {
        match self.max_unavailable {
            Limit::Nodes(count) => count,
            Limit::Percent(percent) => nodes.saturating_mul(percent) / 100,
        }
        .max(1)
    }
}

impl Limit {
    fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Null => Some(Self::Nodes(1)),
            Value::String(text) => match text.strip_suffix('%') {
                Some(percent) => percent.parse().ok().map(Self::Percent),
                None => text.parse().ok().map(Self::Nodes),
            },
            value => value.as_u64()?.try_into().ok().map(Self::Nodes),
        }
    }
}
