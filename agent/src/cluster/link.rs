//! One node's link to the API server, with the kubelet's credentials. Every call has a deadline.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kube::{Client, Config};
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, watch};

use super::client;

pub const DEADLINE: Duration = Duration::from_secs(10);

/// Who we are to the API.
#[derive(Clone, Debug, PartialEq)]
pub struct Credentials {
    pub node: String,
    /// `None` leaves it to `KUBECONFIG` or in-cluster credentials.
    pub kubeconfig: Option<std::path::PathBuf>,
    /// Of the files' content, so that a rotated certificate makes different credentials.
    pub fingerprint: crate::contract::digest::Digest,
}

#[derive(Debug)]
pub enum ApiError {
    /// The server answered, and said no.
    Status(Box<kube::core::Status>),
    Unreachable(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status(status) => Some(status.code),
            Self::Unreachable(_) => None,
        }
    }

    pub fn timed_out() -> Self {
        Self::Unreachable("no answer in time".into())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status(status),
            error => Self::Unreachable(client::describe(&error)),
        }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "{} (HTTP {})", status.message.trim(), status.code),
            Self::Unreachable(why) => f.write_str(why),
        }
    }
}

impl std::error::Error for ApiError {}

pub type Request = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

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

    pub fn credential_changes(&self) -> watch::Receiver<Credentials> {
        self.credentials.subscribe()
    }

    pub async fn config(&self) -> Result<Config, ApiError> {
        let kubeconfig = self.credentials.borrow().kubeconfig.clone();
        let mut config = client::configure(kubeconfig.as_deref())
            .await
            .map_err(|error| ApiError::Unreachable(format!("{error:#}")))?;
        // Unseen retries would hide a PodDisruptionBudget's 429, and outlast our deadlines.
        config.default_retry = false;
        Ok(config)
    }

    pub async fn client(&self) -> Result<Client, ApiError> {
        let mut slot = self.client.lock().await;
        let current = self.credentials.borrow().clone();
        let expired = |client: &Client| client.valid_until().is_some_and(|until| until <= jiff::Timestamp::now());
        if let Some((_, client)) = slot.as_ref().filter(|(made_with, client)| *made_with == current && !expired(client))
        {
            return Ok(client.clone());
        }
        let client = build(self.config().await?).await?;
        *slot = Some((current, client.clone()));
        Ok(client)
    }

    /// After a failure of the connection or the credentials, the next call starts afresh.
    pub fn learn_from(&self, error: &ApiError) {
        // If it is locked, a new client is being made already.
        if let (None | Some(401), Ok(mut slot)) = (error.code(), self.client.try_lock()) {
            *slot = None;
        }
    }

    pub async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, ApiError> {
        let text = self.call_for_text(request).await?;
        serde_json::from_str(&text).map_err(|error| kube::Error::SerdeError(error).into())
    }

    async fn call_for_text(&self, request: Request) -> Result<String, ApiError> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let call = async { Ok(self.client().await?.request_text(request).await?) };
        let answer = tokio::time::timeout(DEADLINE, call).await.unwrap_or_else(|_| Err(ApiError::timed_out()));
        answer.inspect_err(|error| self.learn_from(error))
    }
}

pub async fn build(config: Config) -> Result<Client, ApiError> {
    if config.auth_info.exec.is_none() {
        return Ok(Client::try_from(config)?);
    }
    // kube runs a credential plugin here and blocks on it, which must not hold up a rollback.
    let built = tokio::task::spawn_blocking(|| Client::try_from(config)).await;
    Ok(built.map_err(|error| ApiError::Unreachable(error.to_string()))??)
}
