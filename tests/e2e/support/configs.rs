//! Kubelet configurations, and the MachineConfigs that carry them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::annotations::openshift;

/// The complete file's entry in a MachineConfig, and its path on a node of the default layout.
pub const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";
/// The `--config-dir` on a node of the default layout.
pub const DROP_IN_DIR: &str = "/etc/openshift/kubelet.conf.d";
/// The file that a node starts with.
pub const BASE_CONF: &str = include_str!("../../lab/node/kubelet.conf");
pub const CONTROLLER_VERSION: &str = "0123456789abcdef0123456789abcdef01234567";
/// Passes every check, and kills the kubelet at about the moment when it tells systemd that it is ready.
pub const FATAL_LINES: &str = "podLogsDir: /proc/pod-logs";
/// From the kubelet's last words then.
pub const FATAL_ERROR: &str = "error creating pod logs root directory";

/// The node's first file, and more top-level lines.
pub fn kubelet_conf(extra: &str) -> String {
    format!("{BASE_CONF}{}\n", extra.trim_end())
}

/// A KubeletConfiguration of nothing but these lines.
pub fn overlay(lines: &str) -> String {
    format!("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n{}\n", lines.trim_end())
}

/// `sha256:<hex>`, as in the configHash annotation.
pub fn hash_of(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content).iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

/// An Ignition 3 file entry.
pub fn file_entry(path: &str, content: impl AsRef<[u8]>) -> Value {
    let source = format!("data:text/plain;charset=utf-8;base64,{}", STANDARD.encode(content));
    json!({"path": path, "mode": 0o644, "overwrite": true, "contents": {"source": source}})
}

/// A rendered config with a complete kubelet.conf.
pub fn machine_config(name: &str, kubelet_conf: &str) -> Value {
    machine_config_of(name, &[file_entry(KUBELET_CONF, kubelet_conf)])
}

/// A rendered config with one overlay of these lines.
pub fn overlay_config(name: &str, lines: &str) -> Value {
    machine_config_of(name, &[file_entry("/etc/kubernetes/kubelet.conf.d/50-test.conf", overlay(lines))])
}

pub fn machine_config_of(name: &str, files: &[Value]) -> Value {
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig",
        "metadata": {"name": name, "annotations": {openshift::CONTROLLER_VERSION: CONTROLLER_VERSION}},
        "spec": {"config": {"ignition": {"version": "3.5.0"}, "storage": {"files": files}}},
    })
}

/// Of 170 KB, as OpenShift's rendered configs are.
pub fn large_config(name: &str, kubelet_conf: &str) -> Value {
    let filler = (0..45).map(|number| file_entry(&format!("/etc/filler/{number}"), [b'x'; 2700]));
    let files: Vec<_> = filler.chain([file_entry(KUBELET_CONF, kubelet_conf)]).collect();
    machine_config_of(name, &files)
}

/// A KubeletConfig for the default pool.
pub fn worker_config(name: &str, fields: &Value) -> Value {
    let pools = json!({"matchLabels": {"pools.operator.machineconfiguration.openshift.io/worker": ""}});
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "KubeletConfig", "metadata": {"name": name},
        "spec": {"machineConfigPoolSelector": pools, "kubeletConfig": fields},
    })
}
