//! A MachineConfigPool, its settings, and the record that we keep on it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::contract::annotations::controller;
use crate::contract::crd::pool::{PoolSpec, PoolStatus, Source};
use crate::contract::object::{Meta, Object, View};
use crate::kubelet::duration;

const DEFAULT_SOAK: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Pool {
    pub meta: Meta,
    pub spec: PoolSpec,
    pub status: PoolStatus,
    /// `None` until our controller has seen the pool.
    pub record: Option<Record>,
    pub halt: Option<Halt>,
    /// The error says what to correct.
    pub pace: Result<Pace, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    max_unavailable: Limit,
    pub soak: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Limit {
    Nodes(usize),
    Percent(usize),
}

/// What must outlive a controller. It is an annotation because OpenShift's CRD drops status fields of ours.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The rendered config that is being rolled out; empty before the first.
    pub config: String,
    pub stage: Stage,
    /// `config` has soaked, and every node that could be reached has run it.
    pub finished: bool,
    /// The last config before this one that was finished and never halted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_good: Option<String>,
    /// Only nodes created after this can be joining. Set when the pool's first agent reports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub founded: Option<Timestamp>,
    /// A hash of the KubeletConfigs and MachineConfigs that the controller last looked at.
    pub inputs: String,
    /// Why those did not give `config`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// By kind, the UID of the CRD under which the sources of `config` were stored.
    pub definitions: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Canary,
    Soaking {
        node: String,
        since: Timestamp,
    },
    Rolling,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    pub config: String,
    pub node: String,
    pub reason: String,
}

impl View for Pool {
    fn of(Object { metadata: meta, spec, status }: Object, _: Option<&Self>) -> Self {
        let spec = serde_json::from_value(spec).map_err(|error| format!("spec is not valid: {error}"));
        Self {
            pace: spec.as_ref().map_err(String::clone).and_then(|spec| Pace::of(&meta, spec)),
            spec: spec.unwrap_or_default(),
            // What cannot be read of our own writing is worked out again.
            status: serde_json::from_value(status).unwrap_or_default(),
            record: serde_json::from_str(meta.annotation(controller::ROLLOUT)).ok(),
            halt: serde_json::from_str(meta.annotation(controller::HALTED)).ok(),
            meta,
        }
    }
}

impl Pool {
    pub fn name(&self) -> &str {
        &self.meta.name
    }

    /// Empty before the first is rendered.
    pub fn target(&self) -> &str {
        self.spec.configuration.as_ref().map_or("", |configuration| &configuration.name)
    }

    pub fn sources(&self) -> &[Source] {
        self.spec.configuration.as_ref().map_or(&[], |configuration| configuration.sources())
    }

    /// The last config that every node reached; empty if none.
    pub fn reached(&self) -> &str {
        self.status.configuration.as_ref().map_or("", |configuration| &configuration.name)
    }

    pub fn is_paused(&self) -> bool {
        self.spec.paused == Some(true)
    }

    /// `kubectl replace` wipes the record but not the status.
    pub fn record_or_default(&self) -> Record {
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
    pub fn max_unavailable(&self, nodes: usize) -> usize {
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
