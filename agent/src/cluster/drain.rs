//! Cordoning this node and evicting its pods, within their PodDisruptionBudgets.

use jiff::Timestamp;
use kube::api::PostParams;
use kube::core::Request;
use serde::de::IgnoredAny;
use serde_json::json;

use super::error::ApiError;
use super::link::Link;
use super::own_node;
use super::own_pods::{self, Pod};
use crate::contract::annotations::CORDONED;
use crate::contract::report::rfc3339;

/// A cordon that is there already stays its owner's. Ours is marked in the same patch, so no crash can orphan it.
pub async fn cordon(link: &Link) -> Result<(), ApiError> {
    let node = own_node::get(link).await?;
    if node.unschedulable {
        return Ok(());
    }
    let metadata =
        json!({"resourceVersion": node.resource_version, "annotations": {CORDONED: rfc3339(Timestamp::now())}});
    own_node::patch(link, json!({"metadata": metadata, "spec": {"unschedulable": true}})).await
}

/// Lifts the cordon if it is ours.
pub async fn uncordon(link: &Link) -> Result<(), ApiError> {
    if !own_node::get(link).await?.cordoned_by_us() {
        return Ok(());
    }
    own_node::patch(link, json!({"metadata": {"annotations": {CORDONED: null}}, "spec": {"unschedulable": null}})).await
}

/// A pod that is still on the node.
pub enum Remaining {
    Leaving(String),
    Blocked { pod: String, why: String },
}

impl std::fmt::Display for Remaining {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Leaving(pod) => write!(f, "{pod} (terminating)"),
            Self::Blocked { pod, why } => write!(f, "{pod} ({why})"),
        }
    }
}

/// Asks each pod that must go to leave, once. The node is drained when none remain.
pub async fn evict_all(link: &Link, kubelet_alive: bool) -> Result<Vec<Remaining>, ApiError> {
    let mut remaining = Vec::new();
    for pod in must_go(link, kubelet_alive).await? {
        let asked = if pod.metadata.deletion_timestamp.is_some() { Ok(()) } else { evict(link, &pod, false).await };
        match asked {
            Ok(()) => remaining.push(Remaining::Leaving(pod.full_name())),
            Err(error) if error.is_absent() => {}
            Err(ApiError::Refused { message, cause, .. }) => {
                remaining.push(Remaining::Blocked { pod: pod.full_name(), why: cause.unwrap_or(message) });
            }
            Err(error) => return Err(error),
        }
    }
    Ok(remaining)
}

/// Whether a drain has a chance now. Nothing is evicted.
pub async fn unblocked(link: &Link, kubelet_alive: bool) -> bool {
    let Ok(pods) = must_go(link, kubelet_alive).await else { return false };
    for pod in &pods {
        if pod.metadata.deletion_timestamp.is_some() || evict(link, pod, true).await.is_err() {
            return false;
        }
    }
    true
}

/// Only a kubelet finishes a pod's deletion. Waiting for a dead one would block the very config that repairs it.
async fn must_go(link: &Link, kubelet_alive: bool) -> Result<Vec<Pod>, ApiError> {
    let gone = |pod: &Pod| pod.finished() || (!kubelet_alive && pod.metadata.deletion_timestamp.is_some());
    Ok(own_pods::list(link).await?.into_iter().filter(|pod| pod.evictable() && !gone(pod)).collect())
}

async fn evict(link: &Link, pod: &Pod, dry_run: bool) -> Result<(), ApiError> {
    let (namespace, name) = (&pod.metadata.namespace, &pod.metadata.name);
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": namespace, "name": name},
        // A StatefulSet's next pod has the same name.
        "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}},
    });
    let pods = Request::new(format!("/api/v1/namespaces/{namespace}/pods"));
    let params = PostParams { dry_run, ..PostParams::default() };
    link.call::<IgnoredAny>(pods.create_subresource("eviction", name, &params, eviction.to_string().into()))
        .await
        .map(drop)
}
