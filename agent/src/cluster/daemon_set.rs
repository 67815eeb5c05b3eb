//! The agents' DaemonSet.

use kube::Client;
use kube::api::{DeleteParams, GetParams};
use kube::core::Request;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::error::ApiError;
use super::fleet::api::send;
use crate::contract::object::Object;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    desired_number_scheduled: u32,
    number_ready: u32,
}

const NAME: &str = "kubelet-agent";

fn daemon_sets(namespace: &str) -> Request {
    Request::new(format!("/apis/apps/v1/namespaces/{namespace}/daemonsets"))
}

pub(crate) async fn delete(client: &Client, namespace: &str) -> Result<(), ApiError> {
    send::<IgnoredAny>(client, daemon_sets(namespace).delete(NAME, &DeleteParams::default())).await.map(drop)
}

/// `None` until its controller has counted them.
pub(crate) async fn pods_not_ready(client: &Client, namespace: &str) -> Result<Option<u32>, ApiError> {
    let Object::<IgnoredAny, Status> { metadata, status, .. } =
        send(client, daemon_sets(namespace).get(NAME, &GetParams::default())).await?;
    let is_counted = status.observed_generation == metadata.generation;
    Ok(is_counted.then(|| status.desired_number_scheduled.saturating_sub(status.number_ready)))
}
