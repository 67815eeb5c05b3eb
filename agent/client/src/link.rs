//! One node's link to the API server, with the kubelet's credentials. Every call has a deadline.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use agent_api::credentials::Credentials;
use futures::AsyncReadExt as _;
use http::header::{ACCEPT_ENCODING, HeaderValue};
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, watch};

use super::client::Protocol;
use super::error::{ApiError, root_cause};
use super::{client, deadline, encoding};

pub const DEADLINE: Duration = Duration::from_secs(10);
/// A host that cannot reach the API must still be quick to change.
const BRIEF: Duration = Duration::from_secs(4);

pub type Request = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// An agent's connection to the API server. Clones share the client and the credentials.
#[derive(Clone)]
pub struct Link {
    credentials: watch::Sender<Credentials>,
    client: Arc<Mutex<Option<(Credentials, Client)>>>,
}

impl Link {
    /// Nothing is read or connected until the first call.
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials: watch::Sender::new(credentials), client: Arc::default() }
    }

    pub fn node_name(&self) -> String {
        self.credentials.borrow().node.clone()
    }

    /// kube reads a client certificate only once, so new credentials mean a new client, and new watches.
    pub fn set_credentials(&self, new: Credentials) {
        self.credentials.send_if_modified(|old| std::mem::replace(old, new.clone()) != new);
    }

    pub(crate) fn credential_changes(&self) -> watch::Receiver<Credentials> {
        self.credentials.subscribe()
    }

    pub async fn config(&self) -> Result<Config, ApiError> {
        let kubeconfig = self.credentials.borrow().kubeconfig.clone();
        let mut config = client::configure(kubeconfig.as_deref(), None)
            .await
            .map_err(|error| ApiError::Unreachable(format!("{error:#}")))?;
        // Unseen retries would hide a PodDisruptionBudget's 429, and outlast our deadlines.
        config.default_retry = false;
        Ok(config)
    }

    pub async fn client(&self) -> Result<Client, ApiError> {
        let mut slot = self.client.lock().await;
        let current = self.credentials.borrow().clone();
        if let Some((made_with, client)) = slot.as_ref()
            && *made_with == current
        {
            return Ok(client.clone());
        }
        let client = client::build(self.config().await?, Protocol::Http2).await?;
        *slot = Some((current, client.clone()));
        Ok(client)
    }

    /// After a failure of the connection or the credentials, the next call starts afresh. That also renews a
    /// certificate that came from a credential plugin.
    pub(crate) fn learn_from(&self, error: &ApiError) {
        // If it is locked, a new client is being made already.
        if let (None | Some(401), Ok(mut slot)) = (error.code(), self.client.try_lock()) {
            *slot = None;
        }
    }

    pub async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, ApiError> {
        Ok(serde_json::from_str(&self.call_for_text(request).await?)?)
    }

    async fn call_for_text(&self, request: Request) -> Result<String, ApiError> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let call = async { Ok(self.client().await?.request_text(request).await?) };
        deadline::within(DEADLINE, call).await.inspect_err(|error| self.learn_from(error))
    }

    /// For a long list. The API server compresses an answer of over 128 KiB, and only that form is ever held whole.
    pub async fn call_compressed<T: DeserializeOwned>(&self, request: Request) -> Result<T, ApiError> {
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        let call = async {
            let mut body = Vec::new();
            let read = pin!(self.client().await?.request_stream(request).await?).read_to_end(&mut body).await;
            read.map(|_| body).map_err(|error| ApiError::Unreachable(root_cause(&error)))
        };
        let body = deadline::within(DEADLINE, call).await.inspect_err(|error| self.learn_from(error))?;
        encoding::decode_compressed(&body)
    }

    /// For a caller that needs the headers of a refusal, which is therefore no error here.
    pub async fn send(&self, request: Request) -> Result<http::Response<Vec<u8>>, ApiError> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let call = async {
            let (head, body) = self.client().await?.send(request.map(Into::into)).await?.into_parts();
            Ok(http::Response::from_parts(head, body.collect_bytes().await?.to_vec()))
        };
        deadline::within(DEADLINE, call).await.inspect_err(|error| self.learn_from(error))
    }
}

/// For calls that a change on this host can do without.
pub fn with_short_deadline<T>(
    call: impl Future<Output = Result<T, ApiError>>,
) -> impl Future<Output = Result<T, ApiError>> {
    deadline::within(BRIEF, call)
}
