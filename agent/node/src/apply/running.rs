//! What the running kubelet shows of its configuration.

use std::path::PathBuf;

use agent_client::error::ApiError;
use agent_client::link::with_short_deadline;
use agent_client::{configz, own_node};
use agent_config::field;
use agent_config::kubelet::effective::Effective;
use agent_config::kubelet::live::{self, Comparison};
use agent_config::kubelet::outward::Outward;
use agent_config::kubelet::version::Version;
use serde_json::Value;

use super::features;
use super::host::Host;
use crate::host::{facts, probes};
use crate::os::fs;

/// `/configz` of a kubelet that listens where `config` says.
pub async fn running_config(host: &Host, config: &Effective) -> Result<Value, ApiError> {
    let unavailable = |why: &str| ApiError::Unreachable(why.to_owned());
    let link = host.link.as_ref().ok_or_else(|| unavailable("the kubelet has no credentials to ask with"))?;
    let address = probes::server_address(config).ok_or_else(|| unavailable("the kubelet's server is off"))?;
    let given = config.get(field!("tlsCertFile")).and_then(Value::as_str).filter(|path| !path.is_empty());
    let certificate = given.map_or_else(|| host.layout.cert_dir.join("kubelet.crt"), PathBuf::from);
    let node_ip = async || Some(with_short_deadline(own_node::get(link)).await.ok()?.internal_ips.first()?.to_string());
    // Without it, the cluster's CA may still vouch for the kubelet.
    configz::fetch(link, address, &fs::read(certificate).unwrap_or_default(), node_ip).await
}

/// Why `/configz` gave this error, and what would open it.
pub fn why_closed(error: &ApiError, version: Option<Version>) -> String {
    match version.filter(|version| version.configz_needs_proxy() && error.code() == Some(403)) {
        Some(version) => format!(
            "on Kubernetes {version}, /configz needs `get` on nodes/proxy. That also allows exec in any pod, so the \
             agent is not given it"
        ),
        None => format!(
            "/configz did not answer ({error}). It needs a running kubelet, and `get` on nodes/configz, which the \
             controller grants for a kubelet without secrets, and `manifests --open-configz` for all"
        ),
    }
}

pub async fn outward(host: &Host) -> Outward {
    let node = match &host.link {
        Some(link) => with_short_deadline(own_node::get(link)).await.unwrap_or_default(),
        None => Default::default(),
    };
    Outward::new(&node, facts::checkpoints(&host.layout.root_dir).recorded_policies())
}

/// The fields that could not be verified, and a sentence for each that is not in effect.
pub(super) async fn compare_with_configz(
    host: &Host,
    expected: &Effective,
    fields: &[String],
) -> (Vec<String>, Vec<String>) {
    let mut comparison = match running_config(host, expected).await {
        Ok(running) => live::compare(expected, fields, &running),
        Err(error) => {
            let outward = outward(host).await;
            let unverified: Vec<_> =
                fields.iter().filter(|field| !outward.confirms(expected, field)).cloned().collect();
            if !unverified.is_empty() {
                log::info!("{} cannot be verified: {}", unverified.join(", "), why_closed(&error, expected.version()));
            }
            Comparison { unverified, ..Comparison::default() }
        }
    };
    let failed = features::not_started(host, expected, fields).await;
    comparison.unverified.retain(|name| failed.iter().all(|(field, _)| field != name));
    let different =
        comparison.different.into_iter().map(|(field, value)| (field, format!("the kubelet runs with {value}")));
    (comparison.unverified, different.chain(failed).map(|(field, why)| format!("{field} ({why})")).collect())
}
