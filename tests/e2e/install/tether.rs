//! The DaemonSet's pod, as the installer and tether of the host's daemon.

use super::{COPIED_BINARY, DAEMONSET, TETHER_MARKER, assert_runs_from, lab_with_image, replace_pods, wait_rolled_out};
use crate::support::*;

const PODS: &str = "/api/v1/namespaces/kubelet-agent/pods";

fn on_pod(lab: &Lab, verb: &str, arguments: &[&str]) -> Output {
    lab.try_kubectl(&[&["-n", "kubelet-agent", verb, "daemonset/kubelet-agent"], arguments].concat())
}

/// Returns the whole log.
fn wait_logged(lab: &Lab, text: &str) -> String {
    wait_for(&format!("{text:?} in the pod's log"), || {
        let log = on_pod(lab, "logs", &[]);
        if log.stdout.contains(text) { Ok(log.stdout) } else { Err(log) }
    })
}

fn delete_daemonset(lab: &Lab) {
    lab.delete(DAEMONSET);
    wait_for("the pod to go", || lab.list(PODS).is_empty());
}

fn reloads(node: &Node<'_>) -> usize {
    node.sh("journalctl -q -o cat _PID=1").lines().filter(|line| line.starts_with("Reloading")).count()
}

#[test]
fn the_pod_shows_the_log_runs_commands_and_restarts_the_daemon_only_for_a_change() {
    let lab = lab_with_image(&["default"]);
    let node = lab.node(1);
    lab.install_api();
    node.sh("systemctl -q mask kubelet-agent");
    lab.install_manifests(&["--no-controller"]);
    assert!(node.wait_reason("HostError").reason().contains("masked"));
    // A pod that stayed would start the daemon by itself, and show the log's first lines in place of the next.
    delete_daemonset(&lab);
    node.sh("systemctl -q unmask kubelet-agent");
    lab.install_manifests(&["--no-controller"]);
    wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);
    assert_runs_from(&node, COPIED_BINARY);

    node.desire(&machine_config("first-config", &kubelet_conf("maxPods: 42")));
    node.wait_done("first-config");
    let log = wait_logged(&lab, "first-config");
    assert!(log.contains("INFO  started, version") && log.contains(r#" node="node1""#), "{log}");
    let status = on_pod(&lab, "exec", &["--", "kubelet-agent", "status", "-o", "json"]).exits(0).json();
    assert_eq!((&status["currentConfig"], &status["daemonRunning"]), (&json!("first-config"), &json!(true)));
    on_pod(&lab, "exec", &["--", "kubelet-agent", "history"]).exits(0).says("maxPods");

    // The next pod shows what was logged in between, and nothing twice. It disturbs neither the daemon nor systemd.
    delete_daemonset(&lab);
    assert!(!node.try_sh("pgrep -x journalctl").success());
    node.sh("systemctl restart kubelet-agent");
    let before = (node.agent_pid(), reloads(&node));
    lab.install_manifests(&["--no-controller"]);
    wait_logged(&lab, "this pod shows its log");
    let log = wait_logged(&lab, "started, version");
    assert_eq!(log.matches("started, version").count(), 1, "{log}");
    assert_eq!((node.agent_pid(), reloads(&node)), before);

    // Another binary needs a restart, and no reload.
    node.sh(&format!("cp {COPIED_BINARY} /root/other; echo >>/root/other; mv /root/other {COPIED_BINARY}"));
    replace_pods(&lab);
    wait_logged(&lab, "this pod shows its log");
    assert_ne!(node.agent_pid(), before.0);
    assert_eq!(reloads(&node), before.1);

    lab.kubectl(&["-n", "kubelet-agent", "set", "env", "daemonset/kubelet-agent", "KUBELET_AGENT_LOG=debug"]);
    wait_for("the pod's log level in the daemon", || {
        node.try_sh(&format!("grep -qz KUBELET_AGENT_LOG=debug /proc/{}/environ", node.agent_pid())).success()
    });
    wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);

    // What the readiness probe runs.
    let probe = || on_pod(&lab, "exec", &["--", "/usr/bin/kubelet-agent", "status", "--live"]);
    probe().exits(0);
    node.sh("systemctl stop kubelet-agent");
    probe().exits(1);

    // `install` by hand takes over, and the next pod leaves its files alone.
    node.sh(&format!("cp {COPIED_BINARY} /root/own; echo >>/root/own; /root/own install"));
    let daemon = node.agent_pid();
    replace_pods(&lab);
    wait_logged(&lab, "needs no pod");
    node.sh(&format!("cmp /root/own {COPIED_BINARY}"));
    assert_eq!((node.agent_pid(), node.exists(TETHER_MARKER)), (daemon, false));
}

#[test]
fn without_the_daemonset_a_node_says_so_and_guards_its_config_but_takes_no_new_one() {
    let lab = lab_with_image(&["default"]);
    let node = lab.node(1);
    lab.install_api();
    lab.install_manifests(&["--no-controller"]);
    let standing = kubelet_conf("maxPods: 42");
    node.desire(&machine_config("standing", &standing));
    node.wait_done("standing");
    let kubelet = node.kubelet_invocation();

    delete_daemonset(&lab);
    let seen = node.wait_annotations("NotFollowing", |seen| seen.code() == "NotFollowing");
    assert_eq!(seen.state(), "Degraded");

    node.desire(&machine_config("next", &kubelet_conf("maxPods: 43")));
    holds_for(std::time::Duration::from_secs(3), "no new config is taken", || node.read(KUBELET_CONF) == standing);
    node.sh(&format!("echo 'podPidsLimit: 4096' >>{KUBELET_CONF}"));
    wait_for("the repair", || node.read(KUBELET_CONF) == standing);
    node.wait_annotations("NotFollowing", |seen| seen.code() == "NotFollowing" && seen.current() == "standing");
    assert_eq!((node.kubelet_invocation(), node.max_pods()), (kubelet, 42));

    lab.install_manifests(&["--no-controller"]);
    node.wait_done("next");
    assert_eq!(node.max_pods(), 43);
}
