//! Who else has a claim on the kubelet's files.

use std::path::Path;

use crate::contract::report::Mode;

pub const OPENSHIFT_DAEMON_FOLDER: &str = "/etc/machine-config-daemon";

pub fn mode() -> Mode {
    if Path::new(OPENSHIFT_DAEMON_FOLDER).exists() { Mode::Observe } else { Mode::Apply }
}

/// The system that generates the kubelet's configuration here, and where it is changed instead.
pub fn foreign() -> Option<(&'static str, &'static str)> {
    let release = ["/etc/os-release", "/usr/lib/os-release"].iter().find_map(|path| std::fs::read_to_string(path).ok());
    let id = release.as_deref().and_then(|text| text.lines().find_map(|line| line.strip_prefix("ID=")));
    match id.map(|id| id.trim_matches(['"', '\''])) {
        Some("talos") => Some(("Talos", "its machine configuration")),
        Some("bottlerocket") => Some(("Bottlerocket", "its settings API")),
        _ if ["/var/lib/gardener-node-agent", "/var/lib/kubelet/kubeconfig-real"]
            .iter()
            .any(|p| Path::new(p).exists()) =>
        {
            Some(("Gardener", "the Shoot"))
        }
        _ => None,
    }
}
