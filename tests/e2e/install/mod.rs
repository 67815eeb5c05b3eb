//! Each way to install, upgrade and remove the agent.

mod by_hand;
mod daemonset;
mod demo;
mod monitoring;
mod packages;

use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

/// Packages the binary under test, which also checks the glibc that it needs. The result is in the nodes' /share.
fn build(lab: &Lab, format: &str, release: u32) -> PathBuf {
    let mut command = Command::new(repository().join("packaging/build"));
    command.arg("--binary").arg(binary()).arg("--out").arg(lab.dir().join("share"));
    run(command.args(["--release", &release.to_string(), format])).ok().lines().last().unwrap().into()
}

/// Nothing of ours is left on the Node, or among the host's programs and units.
#[track_caller]
fn assert_clean(node: &Node<'_>) {
    let left: Vec<_> = node.annotations().0.into_keys().filter(|key| key.starts_with(annotations::PREFIX)).collect();
    assert_eq!(left, [""; 0]);
    assert_eq!(node.sh("find /usr/bin /usr/local/bin/ /usr/lib/systemd /etc/systemd -name '*kubelet[-_]agent*'"), "");
    assert_eq!(node.sh("systemctl list-units --no-legend --state=active,activating,failed 'kubelet-agent*'"), "");
}
