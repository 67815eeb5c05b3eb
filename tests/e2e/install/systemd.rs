//! Hosts whose systemd is slow, or has no bus.

use super::{DAEMONSET, assert_clean, lab_with_image, wait_rolled_out};
use crate::support::*;

#[test]
fn a_slow_reload_is_sent_once_and_waited_for_by_everyone() {
    let lab = Lab::up(1);
    lab.install_api();
    let node = lab.node(1);
    let downloaded = lab.share(&binary());
    // Longer than two of the waits that the bus itself is given.
    let generator = "/etc/systemd/system-generators/slow";
    node.write(generator, "#!/bin/sh\necho reload >>/run/reloads\nsleep 23\n");
    node.sh(&format!("chmod +x {generator}"));

    std::thread::scope(|scope| {
        let install = scope.spawn(|| node.try_sh(&format!("{downloaded} install")));
        wait_for("the reload", || node.exists("/run/reloads"));
        let status = node.agent(&["status", "-o", "json"]).json();
        assert_eq!(status["kubelet"]["state"], "running", "{status}");
        install.join().unwrap().exits(0);
    });
    assert_eq!(node.read("/run/reloads"), "reload\n");
    node.wait_reason("NoDesiredConfig");
}

#[test]
fn a_node_without_dbus_is_installed_changed_rolled_back_and_cleaned() {
    let lab = lab_with_image(&["default"]);
    let node = lab.node(1);
    lab.install_api();
    node.sh("systemctl -q mask --now dbus.socket dbus.service");
    lab.install_manifests(&["--no-controller"]);
    let good = kubelet_conf("maxPods: 42");
    node.desire(&machine_config("good", &good));
    assert_eq!(node.wait_done("good").reason(), "");
    assert_eq!(node.max_pods(), 42);

    // So far the stopped bus had left its socket's file. After a boot there is none.
    node.reboot();
    wait_for("the kubelet and the pod", || {
        node.kubelet_is_healthy() && node.try_sh("pgrep -f 'kubelet-agent install --pod$'").success()
    });
    assert!(!node.exists("/run/dbus/system_bus_socket"));
    node.desire(&machine_config("fatal", &kubelet_conf(FATAL_LINES)));
    assert!(node.wait_reason("RolledBack").reason().contains(FATAL_ERROR));
    assert_eq!(node.read(KUBELET_CONF), good);
    node.sh("systemctl restart kubelet-agent-recover");
    assert_eq!(node.unit_property("kubelet-agent-recover", "NRestarts"), "0");

    // Signals arrive, also once systemd has executed itself again, which ends the connection.
    node.set_desired("good");
    node.wait_done("good");
    node.sh("systemctl daemon-reexec; systemctl stop kubelet");
    node.wait_reason("KubeletDown");
    node.sh("systemctl start kubelet");
    node.wait_done("good");

    lab.install_manifests(&["--uninstall"]);
    wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);
    assert_clean(&node);
}
