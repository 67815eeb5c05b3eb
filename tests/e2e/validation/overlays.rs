//! An overlay means the same as a drop-in and merged into the main file, and a withdrawal takes it back.

use super::{NO_CGROUPS, restart_with_flags};
use crate::support::*;

fn running(node: &Node) -> Value {
    let configz = node.configz();
    json!([configz["maxPods"], configz["evictionHard"], configz["imageGCHighThresholdPercent"]])
}

#[test]
fn overlays_are_applied_and_withdrawn_with_and_without_a_drop_in_folder() {
    let lab = Lab::up(1);
    lab.install_api();
    let node = lab.node(1);
    let ours = format!("{DROP_IN_DIR}/99-kubelet-agent.conf");
    let entry = |name, lines| file_entry(&format!("/etc/kubernetes/kubelet.conf.d/{name}.conf"), overlay(lines));
    let files = [
        entry("20-later", "maxPods: 42\nimageGCHighThresholdPercent: 99"),
        entry("10-first", "maxPods: 41\nevictionHard: {memory.available: 1Mi}"),
    ];
    let with = json!([42, {"nodefs.available": "100Mi", "memory.available": "1Mi"}, 99]);
    let without = json!([110, {"nodefs.available": "100Mi"}, 100]);
    node.install_agent();

    node.desire(&machine_config_of("drop-in", &files));
    node.wait_done("drop-in");
    assert_eq!((running(&node), node.read(KUBELET_CONF).as_str()), (with.clone(), BASE_CONF));
    assert_eq!(node.sh(&format!("ls -A {DROP_IN_DIR}/*")), ours);
    node.desire(&machine_config_of("no-drop-in", &[]));
    node.wait_done("no-drop-in");
    assert_eq!((running(&node), node.exists(&ours)), (without.clone(), false));

    restart_with_flags(&node, NO_CGROUPS);
    node.desire(&machine_config_of("merged", &files));
    node.wait_done("merged");
    assert_eq!((running(&node), node.exists(&ours)), (with, false));
    node.desire(&machine_config_of("not-merged", &[]));
    node.wait_done("not-merged");
    assert_eq!((running(&node), node.read(KUBELET_CONF).as_str()), (without, BASE_CONF), "with its comment");

    // By hand, and with the host's own file edited meanwhile.
    node.sh("systemctl stop kubelet-agent");
    node.agent_with_input(&["apply", "-", "--merge"], overlay("imageGCHighThresholdPercent: 98")).exits(0);
    assert_eq!(node.configz()["imageGCHighThresholdPercent"], 98);
    node.write(KUBELET_CONF, node.read(KUBELET_CONF) + "kubeAPIBurst: 70\n");
    node.agent(&["apply"]).exits(0);
    let configz = node.configz();
    assert_eq!([&configz["imageGCHighThresholdPercent"], &configz["kubeAPIBurst"]], [100, 70]);
}
