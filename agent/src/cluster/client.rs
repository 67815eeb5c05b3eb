//! Building clients from credentials.

use std::path::Path;
use std::time::Duration;

use anyhow::Context as _;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::error::{ApiError, root_cause};

/// The server ends each watch after this long, so that silence for any longer means a dead connection.
pub const WATCH_SECONDS: u32 = 45;
const READ_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 3);
const USER_AGENT: &str = concat!("kubelet-agent/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A client from `kubeconfig`, or else as kubectl finds one: `KUBECONFIG`, `~/.kube/config`, in-cluster credentials.
pub async fn for_operator(kubeconfig: Option<&Path>) -> anyhow::Result<Client> {
    let mut config = configure(kubeconfig).await?;
    // Their watches keep kube's own, longer timeout unless they ask for ours.
    config.read_timeout = None;
    Client::try_from(config).map_err(ApiError::from).context("cannot use the credentials")
}

pub async fn configure(kubeconfig: Option<&Path>) -> anyhow::Result<Config> {
    let mut config = match kubeconfig {
        Some(path) => from_file(path).await.map_err(|error| match error {
            // The parser quotes the lines around its complaint, and they hold keys.
            KubeconfigError::Parse(_) => anyhow::anyhow!("{} is not a valid kubeconfig", path.display()),
            error => anyhow::anyhow!("cannot use {}: {}", path.display(), root_cause(&error)),
        })?,
        None => Config::infer().await.map_err(|_| {
            anyhow::anyhow!("found no usable credentials for a cluster; pass --kubeconfig, or set KUBECONFIG")
        })?,
    };
    config.headers.push((http::header::USER_AGENT, http::HeaderValue::from_static(USER_AGENT)));
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.read_timeout = Some(READ_TIMEOUT);
    Ok(config)
}

async fn from_file(path: &Path) -> Result<Config, KubeconfigError> {
    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default()).await
}
