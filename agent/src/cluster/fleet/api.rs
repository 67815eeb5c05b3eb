//! Single requests, with a deadline. All kinds share one code path, which keeps the binary small.

use std::time::Duration;

use http::{Method, Request, header};
use kube::Client;
use serde_json::Value;
use tokio::time::timeout;

use crate::cluster::client::describe;
use crate::contract::object::Object;

const DEADLINE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// The HTTP status, if the server answered.
    pub code: Option<u16>,
    pub message: String,
}

impl Failure {
    pub fn of(error: &kube::Error) -> Self {
        let code = if let kube::Error::Api(status) = error { Some(status.code) } else { None };
        Self { code, message: describe(error) }
    }

    pub fn local(message: impl Into<String>) -> Self {
        Self { code: None, message: message.into() }
    }

    pub fn is_absent(&self) -> bool {
        self.code == Some(404)
    }

    /// Someone else changed the object first.
    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.code, Some(401 | 403))
    }
}

/// A PATCH is a JSON merge patch. After a DELETE, the answer is not the object.
pub async fn send(client: &Client, method: Method, path: &str, body: Option<&Value>) -> Result<Object, Failure> {
    let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let query = if body.is_some() { "?fieldManager=kubelet-agent-controller" } else { "" };
    let request = Request::builder().method(method).uri(format!("{path}{query}"));
    let request = request
        .header(header::CONTENT_TYPE, content_type)
        .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        .map_err(|error| Failure::local(error.to_string()))?;
    let answer = timeout(DEADLINE, client.request_text(request))
        .await
        .map_err(|_| Failure::local(format!("the API server did not answer within {DEADLINE:?}")))?
        .map_err(|error| Failure::of(&error))?;
    serde_json::from_str(&answer).map_err(|error| Failure::of(&kube::Error::SerdeError(error)))
}
