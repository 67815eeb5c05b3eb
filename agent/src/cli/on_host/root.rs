//! Whether this is root on a node.

use agent_node::host::layout;
use agent_node::os;

pub(super) const NOT_A_NODE: &str = "this is not a node: no kubelet has run on this machine. Run `kubelet-agent nodes` \
                                     to see the fleet from here, add `--node NODE` to status, explain or history, or \
                                     run `kubelet-agent check FILE` to try a config";

pub(super) fn require_root(command: &str) -> anyhow::Result<()> {
    if !os::current().is_root() {
        let needs_root =
            format!("`{command}` works on the kubelet's files and credentials, so it needs root on the node");
        anyhow::ensure!(layout::has_traces_of_a_kubelet(), "{needs_root}, and {NOT_A_NODE}");
        anyhow::bail!("{needs_root}. Use sudo, or `kubelet-agent check` to try a file anywhere");
    }
    Ok(())
}
