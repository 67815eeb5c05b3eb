//! Cordoning this node and evicting its pods, within their PodDisruptionBudgets.

use jiff::Timestamp;
use k8s_openapi::api::policy::v1::Eviction;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, Preconditions};
use kube::api::{ObjectMeta, PostParams};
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
        let asked = if pod.metadata.deletion_timestamp.is_some() {
            Ok(())
        } else {
            evict(link, &pod, &PostParams::default()).await
        };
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
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    for pod in &pods {
        if pod.metadata.deletion_timestamp.is_some() || evict(link, pod, &dry_run).await.is_err() {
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

async fn evict(link: &Link, pod: &Pod, params: &PostParams) -> Result<(), ApiError> {
    let own_pods::Metadata { namespace, name, uid, .. } = &pod.metadata;
    // A StatefulSet's next pod has the same name.
    let same_pod = Preconditions { uid: Some(uid.clone()), resource_version: None };
    let eviction = Eviction {
        metadata: ObjectMeta { namespace: Some(namespace.clone()), name: Some(name.clone()), ..ObjectMeta::default() },
        delete_options: Some(DeleteOptions { preconditions: Some(same_pod), ..DeleteOptions::default() }),
    };
    let pods = Request::new(format!("/api/v1/namespaces/{namespace}/pods"));
    let request = pods.create_subresource("eviction", name, params, serde_json::to_vec(&eviction)?);
    link.call::<IgnoredAny>(request).await.map(drop)
}
