//! Chooses the cluster to talk to. A kubeconfig that cannot be used is an error, never a reason to try another cluster.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow, bail};
use kube::Config;
use kube::config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret as _;

use super::error::root_cause;
use super::{identity, proxy};

const LIST_CONTEXTS: &str = "`kubectl config get-contexts` lists them";

/// Nothing names a cluster.
#[derive(Debug, thiserror::Error)]
#[error(
    "found no usable credentials for a cluster: there is no kubeconfig, and no pod's service account ({0}); pass \
     --kubeconfig, or set KUBECONFIG"
)]
pub struct NoCluster(String);

/// Loads `explicit`, or else the files in `KUBECONFIG`, or else `~/.kube/config`. Only if there is none of these, and
/// no `context` is asked for, does it use the service account of the pod that it runs in.
pub(super) fn load(explicit: Option<&Path>, context: Option<&str>) -> anyhow::Result<Config> {
    let files = match explicit {
        Some(file) => vec![file.to_owned()],
        None => find_default_files()?,
    };
    if !files.is_empty() {
        return load_files(&files, context);
    }
    if let Some(context) = context {
        bail!("found no kubeconfig in which to look for the context {context:?}; pass --kubeconfig, or set KUBECONFIG");
    }
    Ok(Config::incluster().map_err(|error| NoCluster(error.to_string()))?)
}

fn find_default_files() -> anyhow::Result<Vec<PathBuf>> {
    let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut files: Vec<_> = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
    if files.is_empty() {
        let in_home = std::env::home_dir().map(|home| home.join(".kube/config"));
        return Ok(in_home.into_iter().filter(|file| !is_absent(file)).collect());
    }
    // kubectl skips the missing files of a list too.
    files.retain(|file| !is_absent(file));
    if files.is_empty() {
        bail!("KUBECONFIG is {}, and there is no such file; correct it, or unset it", variable.display());
    }
    Ok(files)
}

/// A dangling link or a file that we may not see is not absent: reading it will say what is wrong.
fn is_absent(file: &Path) -> bool {
    file.symlink_metadata().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

fn load_files(files: &[PathBuf], context: Option<&str>) -> anyhow::Result<Config> {
    let mut merged = Kubeconfig::default();
    for file in files {
        let name = file.to_string_lossy();
        let mut next = Kubeconfig::read_from(file).map_err(|error| explain(&name, error))?;
        // kubectl writes "" for none, and lets a later file's current context through.
        next.current_context.take_if(|context| context.is_empty());
        merged = merged.merge(next).with_context(|| format!("cannot use {name}"))?;
    }
    let names = files.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>().join(":");
    select(merged, context, &names)
}

/// In place of kube's `Config::from_custom_kubeconfig`, which fails on a `NO_PROXY` that kubectl takes.
fn select(kubeconfig: Kubeconfig, context: Option<&str>, file: &str) -> anyhow::Result<Config> {
    let Some(name) = context.or(kubeconfig.current_context.as_deref()) else {
        bail!("{file} has no current-context; choose a context with --context. {LIST_CONTEXTS}");
    };
    let Some(context) = kubeconfig.contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context) else {
        bail!("{file} has no context {name:?}; {LIST_CONTEXTS}");
    };
    let name = &context.cluster;
    let Some(cluster) = kubeconfig.clusters.into_iter().find(|it| it.name == *name).and_then(|it| it.cluster) else {
        bail!("{file} has no cluster {name:?}, which its context names; `kubectl config get-clusters` lists them");
    };
    // Without a user, kubectl connects anonymously.
    let user = kubeconfig.auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());
    let user = user.and_then(|it| it.auth_info).unwrap_or_default();
    let mut config = to_config(cluster, user).with_context(|| format!("cannot use {file}"))?;
    if let Some(namespace) = context.namespace {
        config.default_namespace = namespace;
    }
    Ok(config)
}

fn to_config(cluster: Cluster, mut user: AuthInfo) -> anyhow::Result<Config> {
    const AUTHORITY: &str = "certificate-authority";
    let server = cluster.server.as_deref().context("the cluster url is missing; give the cluster a `server`")?;
    let mut config = Config::new(server.parse().context("its server is not a URL such as https://HOST:6443")?);
    let (data, file) = (cluster.certificate_authority_data.as_deref(), cluster.certificate_authority.as_deref());
    if let Some(pem) = identity::read_pem(AUTHORITY, data, file)? {
        config.root_cert = Some(identity::certificates(AUTHORITY, &pem)?.iter().map(|it| it.to_vec()).collect());
    }
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some((&cluster).try_into()?);
    }
    // kube would send an empty token, which to kubectl is none.
    user.token.take_if(|token| token.expose_secret().is_empty());
    config.auth_info = user;
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |it| std::env::var(it).ok())?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name.filter(|name| !name.is_empty());
    Ok(config)
}

fn explain(file: &str, error: KubeconfigError) -> anyhow::Error {
    match error {
        // Only the position: the parser's own message quotes the lines around it, and they hold keys.
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => anyhow!("{file} is not a valid kubeconfig; check its YAML at line {}", location.line()),
            None => anyhow!("{file} is not a valid kubeconfig; check its YAML"),
        },
        KubeconfigError::ReadConfig(error, _) => anyhow!("cannot use {file}: {error}"),
        // kube's message says which part failed, and its root cause says why.
        error => {
            let (message, cause) = (error.to_string(), root_cause(&error));
            if message.contains(&cause) {
                anyhow!("cannot use {file}: {message}")
            } else {
                anyhow!("cannot use {file}: {message}: {cause}")
            }
        }
    }
}
