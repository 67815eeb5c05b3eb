//! What `check`, a dry run and `explain` say, held against the real kubelet.

mod beforehand;
mod differential;
mod overlays;
mod what_runs;

use crate::support::*;

/// Restarts the kubelet with its usual flags, except `--config-dir`, and these.
pub fn restart_with_flags(node: &Node, flags: &str) {
    let start = format!("/opt/k8s/kubelet --config={KUBELET_CONF} --kubeconfig=/var/lib/kubelet/kubeconfig {flags}");
    node.write(
        "/etc/systemd/system/kubelet.service.d/test.conf",
        format!("[Service]\nExecStart=\nExecStart={start}\n"),
    );
    node.sh("systemctl daemon-reload; systemctl reset-failed kubelet; systemctl restart kubelet");
}

/// A lab node has no cgroup controllers.
pub const NO_CGROUPS: &str = "--cgroups-per-qos=false --enforce-node-allocatable=";

fn dry_run(node: &Node, config: &str) -> Value {
    node.agent_with_input(&["apply", "-", "--dry-run", "-o", "json"], config).json()
}
