//! Building clients from credentials.

use std::path::Path;
use std::time::Duration;

use anyhow::Context as _;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt as _;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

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

/// A client for a node's own calls, which it never retries.
pub async fn for_node(config: Config) -> Result<Client, ApiError> {
    if config.auth_info.exec.is_some() {
        // kube runs a credential plugin here and blocks on it, which must not hold up a rollback.
        let built = tokio::task::spawn_blocking(|| Client::try_from(config)).await;
        return Ok(built.map_err(|error| ApiError::Unreachable(error.to_string()))??);
    }
    Ok(if config.proxy_url.is_some() { Client::try_from(config)? } else { without_delay(&config)? })
}

/// kube's own client leaves Nagle's algorithm on, so the first request on each connection waits 40 ms for an ACK.
fn without_delay(config: &Config) -> kube::Result<Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector));
    Ok(Client::new(service, &config.default_namespace))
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
