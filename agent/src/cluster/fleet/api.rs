//! Single requests, with a deadline. All kinds share one code path, which keeps the binary small.

use std::time::Duration;

use http::{Method, Request, header};
use kube::Client;
use serde_json::Value;
use tokio::time::timeout;

use crate::cluster::error::ApiError;
use crate::contract::object::Object;

const DEADLINE: Duration = Duration::from_secs(20);

/// A PATCH is a JSON merge patch. After a DELETE, the answer is not the object.
pub async fn send(client: &Client, method: Method, path: &str, body: Option<&Value>) -> Result<Object, ApiError> {
    let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let query = if body.is_some() { "?fieldManager=kubelet-agent-controller" } else { "" };
    let request = Request::builder().method(method).uri(format!("{path}{query}"));
    let request = request
        .header(header::CONTENT_TYPE, content_type)
        .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        .map_err(kube::Error::HttpError)?;
    let answer = timeout(DEADLINE, client.request_text(request)).await.map_err(|_| ApiError::timed_out())??;
    Ok(serde_json::from_str(&answer)?)
}
