//! The agents' DaemonSet.

use kube::Client;
use kube::api::GetParams;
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

/// `None` until its controller has counted them.
pub(crate) async fn pods_not_ready(client: &Client, namespace: &str) -> Result<Option<u32>, ApiError> {
    let request = Request::new(format!("/apis/apps/v1/namespaces/{namespace}/daemonsets"));
    let Object::<IgnoredAny, Status> { metadata, status, .. } =
        send(client, request.get("kubelet-agent", &GetParams::default())).await?;
    let is_counted = status.observed_generation == metadata.generation;
    Ok(is_counted.then(|| status.desired_number_scheduled.saturating_sub(status.number_ready)))
}
