//! This host's Node: the little that we read of it, and what we write to it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::api::{GetParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::ApiError;
use super::kind::Kind;
use super::link::Link;
use crate::contract::annotations::{self, openshift};
use crate::contract::object::Object;
use crate::contract::report::rfc3339;

const COMPONENT: &str = "kubelet-agent";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnNode {
    pub resource_version: String,
    pub annotations: BTreeMap<String, String>,
    pub unschedulable: bool,
    pub pod_cidrs: Vec<String>,
    pub internal_ip: Option<String>,
    pub health: Health,
}

/// What the kubelet last said of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// Whole seconds, on this host's clock.
    pub heartbeat: Option<Timestamp>,
    /// Why the node is not `Ready`; `None` if it is.
    pub not_ready: Option<String>,
    /// The pressure conditions that are true.
    pub pressures: Vec<String>,
}

impl OwnNode {
    pub fn of(Object { metadata, spec, status }: Object) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let conditions = || items(&status["conditions"]);
        let ready = conditions().find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null);
        let holding = conditions().filter(|condition| condition["status"] == "True");
        let internal = items(&status["addresses"]).find(|address| address["type"] == "InternalIP");
        Self {
            resource_version: metadata.resource_version,
            annotations: metadata.annotations,
            unschedulable: spec["unschedulable"] == true,
            pod_cidrs: items(&spec["podCIDRs"]).map(text).collect(),
            internal_ip: internal.map(|internal| text(&internal["address"])),
            health: Health {
                heartbeat: text(&ready["lastHeartbeatTime"]).parse().ok(),
                not_ready: (ready["status"] != "True").then(|| text(&ready["message"])),
                pressures: holding.map(|it| text(&it["type"])).filter(|name| name.ends_with("Pressure")).collect(),
            },
        }
    }

    /// `None` also where it is empty.
    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn desired_config(&self) -> Option<&str> {
        self.annotation(openshift::DESIRED_CONFIG)
    }

    pub fn cordoned_by_us(&self) -> bool {
        self.annotations.contains_key(annotations::CORDONED)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn nodes() -> Request {
    Request::new(Kind::Nodes.path())
}

pub async fn get(link: &Link) -> Result<OwnNode, ApiError> {
    Ok(OwnNode::of(link.call(nodes().get(&link.node_name(), &GetParams::default())).await?))
}

pub async fn patch(link: &Link, patch: Value) -> Result<(), ApiError> {
    let params = PatchParams { field_manager: Some(COMPONENT.into()), ..PatchParams::default() };
    link.call::<IgnoredAny>(nodes().patch_metadata(&link.node_name(), &params, &Patch::Merge(patch))).await.map(drop)
}

/// A core Event, which is the kind that a kubelet's credentials may create.
pub async fn record_event(link: &Link, warning: bool, reason: &str, message: &str) -> Result<(), ApiError> {
    let (node, now) = (link.node_name(), rfc3339(Timestamp::now()));
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{node:.200}-{:016x}", fastrand::u64(..))},
        // The kubelet too gives the name as the UID, and `kubectl describe node` looks for that.
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node, "uid": node},
        "type": if warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": message,
        "source": {"component": COMPONENT, "host": node},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let request =
        Request::new("/api/v1/namespaces/default/events").create(&PostParams::default(), event.to_string().into());
    link.call::<IgnoredAny>(request).await.map(drop)
}
