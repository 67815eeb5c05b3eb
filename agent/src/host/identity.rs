//! Whose credentials we use, and which Node we are. It is found even on a host that we cannot manage.

use std::path::{Path, PathBuf};

use base64::Engine as _;
use kube::config::Kubeconfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject as _;

use super::layout::Layout;
use crate::contract::credentials::Credentials;
use crate::contract::digest::Digest;
use crate::kubelet::inputs::flag;
use crate::settings::Settings;

/// Where distributions keep the kubelet's credentials. On OpenShift the third is its config, and does not parse.
pub const USUAL_KUBECONFIGS: [&str; 8] = [
    "/var/lib/kubelet/kubeconfig",
    "/var/lib/kubelet/kubeconfig-real",
    "/etc/kubernetes/kubelet.conf",
    "/etc/kubernetes/kubelet.kubeconfig",
    "/etc/kubernetes/kubelet/kubeconfig",
    "/etc/kubernetes/kubeconfig-kubelet",
    "/var/lib/rancher/k3s/agent/kubelet.kubeconfig",
    "/var/lib/rancher/rke2/agent/kubelet.kubeconfig",
];

pub struct Identity {
    pub credentials: Credentials,
    /// The kubeconfig and the files that it names.
    pub files: Vec<PathBuf>,
}

impl Identity {
    pub fn find(settings: &Settings, layout: Option<&Layout>) -> Self {
        let usual = || USUAL_KUBECONFIGS.iter().map(PathBuf::from).find(|path| parse(path).is_some());
        let kubeconfig =
            settings.kubeconfig.clone().or_else(|| layout.map_or_else(usual, |layout| layout.kubeconfig.clone()));
        let parsed = kubeconfig.as_deref().and_then(parse).unwrap_or_default();
        let users = || parsed.auth_infos.iter().filter_map(|user| user.auth_info.as_ref());
        let authorities =
            parsed.clusters.iter().filter_map(|named| named.cluster.as_ref()?.certificate_authority.as_ref());
        let named = users().flat_map(|user| [&user.client_certificate, &user.client_key]).flatten().chain(authorities);
        let files: Vec<PathBuf> = kubeconfig.iter().cloned().chain(named.map(PathBuf::from)).collect();
        let contents: Vec<Vec<u8>> = files.iter().flat_map(std::fs::read).collect();

        let certified = || {
            users().find_map(|user| {
                let inline = user.client_certificate_data.as_ref();
                let inline = inline.and_then(|data| base64::engine::general_purpose::STANDARD.decode(data).ok());
                let pem = inline.or_else(|| std::fs::read(user.client_certificate.as_ref()?).ok())?;
                node_in_certificate(&CertificateDer::from_pem_slice(&pem).ok()?)
            })
        };
        let overridden = layout.and_then(|layout| flag(&layout.args, "hostname-override"));
        let overridden = overridden.map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty());
        let hostname = || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().to_lowercase();
        // A cloud provider can name the node otherwise than the flag does; the certificate has the outcome.
        let node = settings.node_name.clone().or_else(certified).or(overridden).unwrap_or_else(hostname);
        let fingerprint = Digest::of(contents.iter().map(Vec::as_slice));
        Self { credentials: Credentials { node, kubeconfig, fingerprint }, files }
    }
}

fn parse(path: &Path) -> Option<Kubeconfig> {
    Kubeconfig::read_from(path).ok().filter(|parsed| !parsed.clusters.is_empty())
}

/// NAME from the common name `system:node:NAME`. Finding one attribute is not worth an X.509 parser in the binary.
fn node_in_certificate(der: &[u8]) -> Option<String> {
    const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];
    (0..der.len()).find_map(|at| {
        let (length, rest) = match der[at..].strip_prefix(&COMMON_NAME)? {
            [_string_type, 0x81, length, rest @ ..] | [_string_type, length @ ..=0x7f, rest @ ..] => (*length, rest),
            _ => return None,
        };
        Some(str::from_utf8(rest.get(..length.into())?).ok()?.strip_prefix("system:node:")?.to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_node_is_the_subject_not_the_issuer() {
        let name = |text: &str| [&[0x06, 0x03, 0x55, 0x04, 0x03, 0x0c, text.len() as u8], text.as_bytes()].concat();
        let der = [name("cluster-ca"), name("system:node:ip-10-0-0-1.internal"), b"key".to_vec()].concat();
        assert_eq!(node_in_certificate(&der).as_deref(), Some("ip-10-0-0-1.internal"));
        assert_eq!(node_in_certificate(&name("admin")), None);
        assert_eq!(node_in_certificate(&der[..30]), None);
    }
}
