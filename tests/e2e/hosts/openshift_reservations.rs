//! The reservations and the log level, which OpenShift keeps outside kubelet.conf. Each test runs on both of its forms.

use std::time::Duration;

use super::openshift_daemon::{LOGGING, OpenShiftDaemon, SIZING};
use crate::support::*;

pub fn sizing(automatic: bool, memory: &str) -> String {
    format!(
        "NODE_SIZING_ENABLED={automatic}\nSYSTEM_RESERVED_MEMORY={memory}\nSYSTEM_RESERVED_CPU=500m\n\
         SYSTEM_RESERVED_ES=1Gi\n"
    )
}

fn logging(level: u32) -> String {
    format!("[Service]\nEnvironment=\"KUBELET_LOG_LEVEL={level}\"\n")
}

/// The reserved memory and the log level that the kubelet runs with.
fn running(node: &Node) -> (String, u64) {
    let configz = node.configz();
    (configz["systemReserved"]["memory"].as_str().unwrap().into(), configz["logging"]["verbosity"].as_u64().unwrap())
}

#[test]
fn a_drop_in_changes_through_the_gate() {
    changes_through_the_gate("openshift");
}

#[test]
fn a_flag_changes_through_the_gate() {
    changes_through_the_gate("openshift-4.20");
}

fn changes_through_the_gate(layout: &str) {
    let lab = Lab::with_layouts(&[layout]);
    let node = lab.node(1);
    let mut daemon = OpenShiftDaemon::with_gate(&node);
    let (container, runtime) = (node.run_pod("app"), node.unit_property("containerd", "InvocationID"));

    // Until OpenShift's daemon has written a config and finished it, the node only forecasts.
    let huge = daemon.with(&[(SIZING, &sizing(false, "900Gi"))]);
    daemon.be_assigned("rendered-huge", &huge);
    assert!(node.wait_reason("InvalidConfig").reason().contains("systemReserved.memory"));
    let good = daemon.with(&[(SIZING, &sizing(false, "2Gi")), (LOGGING, &logging(4))]);
    daemon.be_assigned("rendered-good", &good);
    assert_eq!(node.wait_reason("WaitingForOwner").state(), "Working");
    daemon.begin("rendered-good", &good);
    assert!(daemon.run_actions(&good));
    assert_eq!(running(&node), ("2Gi".into(), 4));
    let kubelet = node.kubelet_invocation();
    assert!(daemon.run_actions(&good));
    node.wait_annotations("the wait", |seen| seen.reason().contains("has yet to finish"));
    daemon.finish("rendered-good", &good);
    let done = node.wait_done("rendered-good");
    assert_eq!([done.reason(), done.get(annotations::OVERRIDDEN), done.get(annotations::UNVERIFIED)], [""; 3]);

    // What cannot start, or is no amount, costs no restart. The kubelet.conf that came with it is not condemned.
    let conf = kubelet_conf("maxPods: 42");
    for (name, request) in [
        ("900gi", sizing(false, "900Gi")),
        ("lots", sizing(false, "lots")),
        ("maybe", "NODE_SIZING_ENABLED=maybe".into()),
    ] {
        let bad = daemon.with(&[(SIZING, &request), (LOGGING, &logging(3)), (KUBELET_CONF, &conf)]);
        assert_eq!(daemon.update_files(&format!("rendered-{name}"), &bad), Err(good.clone()), "{name}");
        node.wait_annotations(name, |seen| {
            seen.observed() == format!("rendered-{name}") && ["Degraded", "Unreconcilable"].contains(&seen.state())
        });
        assert!(node.unit_property("kubelet", "Environment").contains("KUBELET_LOG_LEVEL=4"));
    }
    assert_eq!(node.kubelet_invocation(), kubelet);

    // A kubelet that dies takes all three files back, and the derived one too.
    let fatal_conf = kubelet_conf(FATAL_LINES);
    let fatal = daemon.with(&[(SIZING, &sizing(false, "3Gi")), (LOGGING, &logging(3)), (KUBELET_CONF, &fatal_conf)]);
    assert_eq!(daemon.update_files("rendered-fatal", &fatal), Err(good));
    assert!(node.wait_reason("RolledBack").reason().contains(FATAL_ERROR));
    assert_eq!(running(&node), ("2Gi".into(), 4));
    daemon.revert_to("rendered-good");
    assert_eq!(node.wait_done("rendered-good").reason(), "");

    the_gate_dies(&node, &mut daemon);

    let automatic = daemon.with(&[(SIZING, &sizing(true, "1Gi")), (KUBELET_CONF, &conf)]);
    daemon.update_files("rendered-automatic", &automatic).unwrap();
    assert_eq!(node.wait_done("rendered-automatic").reason(), "");
    assert_eq!((running(&node), node.max_pods()), (("777Mi".into(), 4), 42));
    assert_eq!(node.container_of("app"), Some(container));

    // A pod that no longer fits is evicted first.
    let mut large = pod("large", &node.name);
    let allocatable = node.object()["status"]["allocatable"]["memory"].clone();
    large["spec"]["containers"][0]["resources"] = json!({"requests": {"memory": allocatable}});
    lab.apply(&large);
    wait_for("the large pod", || node.container_of("large"));
    daemon.update_files("rendered-tight", &daemon.with(&[(SIZING, &sizing(false, "2Gi"))])).unwrap();
    assert_eq!(node.wait_done("rendered-tight").reason(), "");
    assert!(lab.try_get(&path_of(&large)).is_err() && node.container_of("app").is_some());
    assert_eq!(node.unit_property("containerd", "InvocationID"), runtime);

    // Another drop-in of the unit has the last word on the log level.
    node.write("/etc/systemd/system/kubelet.service.d/30-debug.conf", logging(5));
    node.sh("systemctl daemon-reload; systemctl restart kubelet");
    node.wait_annotations("the override", |seen| seen.get(annotations::OVERRIDDEN) == "logging.verbosity (--v=5)");
}

/// OpenShift's daemon then takes its files back, before the recovery or after it. The node begins and ends on 2Gi.
fn the_gate_dies(node: &Node, daemon: &mut OpenShiftDaemon) {
    const RECOVERERS: &str = "kubelet-agent kubelet-agent-recover";
    let killed = daemon.with(&[(SIZING, &sizing(false, "3Gi"))]);
    let kill_it_and_hold_the_recovery = |update: &mut (dyn FnMut() + Send)| {
        let kubelet = node.kubelet_invocation();
        std::thread::scope(|threads| {
            threads.spawn(update);
            // In one script, since the gate is done two seconds after the restart.
            node.sh(&format!(
                "timeout 120 sh -c 'while systemctl show -P InvocationID kubelet | grep -qxE \"({kubelet})?\"; do sleep 0.05; done'
                 systemctl kill -s STOP {RECOVERERS}; systemctl kill -s KILL kubelet-agent-gate"
            ));
        });
    };
    let recover = || {
        node.sh(&format!("systemctl kill -s CONT {RECOVERERS}"));
        wait_for("the recovery", || {
            node.try_sh("jq -e '.transaction == null' /var/lib/kubelet-agent/state.json").success()
        });
        wait_for("the kubelet", || node.kubelet_is_healthy());
    };

    // Before: the recovery must not write them again.
    kill_it_and_hold_the_recovery(&mut || drop(daemon.update_files("rendered-killed", &killed).unwrap_err()));
    recover();
    daemon.validate();
    assert_eq!(running(node), ("2Gi".into(), 4));

    // After: the recovery verifies the new files. A revert is then not `Done` until the kubelet has loaded it.
    daemon.begin("rendered-killed", &killed);
    kill_it_and_hold_the_recovery(&mut || assert!(!daemon.run_actions(&killed)));
    recover();
    daemon.revert_to("rendered-good");
    let seen = node.wait_annotations("the remedy", |seen| {
        seen.observed() == "rendered-good" && seen.reason().contains("`systemctl start kubelet-agent-gate`")
    });
    assert!(!seen.is_done("rendered-good") && running(node).0 == "3Gi", "{seen:?}");
    node.sh("systemctl start kubelet-agent-gate");
    node.wait_done("rendered-good");
    assert_eq!(running(node), ("2Gi".into(), 4));
}

#[test]
fn a_boot_replaces_only_a_drop_in_that_cannot_start() {
    a_boot_replaces_only_what_cannot_start("openshift");
}

#[test]
fn a_boot_replaces_only_a_flag_that_cannot_start() {
    a_boot_replaces_only_what_cannot_start("openshift-4.20");
}

fn a_boot_replaces_only_what_cannot_start(layout: &str) {
    let lab = Lab::with_layouts(&[layout]);
    let node = lab.node(1);
    let mut daemon = OpenShiftDaemon::with_gate(&node);

    // The new kubelet.conf works, and stays. So OpenShift's daemon finds no mismatch, and only our cordon stops it.
    let huge = daemon.with(&[(SIZING, &sizing(false, "900Gi")), (KUBELET_CONF, &kubelet_conf("maxPods: 42"))]);
    daemon.update_with_reboot("rendered-huge", &huge);
    for _ in 0..2 {
        let reason = node.wait_annotations("the fallback", |seen| seen.reason().contains("LastGoodLoaded"));
        assert!(reason.reason().contains("systemReserved.memory") && reason.state() == "Degraded", "{reason:?}");
        assert_eq!((running(&node).0, node.max_pods()), ("1Gi".into(), 42));
        wait_for("the cordon", || node.is_cordoned());
        node.reboot();
        wait_for("the kubelet", || node.kubelet_is_healthy());
    }
    node.agent(&["resume"]).ok();
    holds_for(Duration::from_secs(3), "no false Done", || !node.annotations().is_done("rendered-huge"));
    daemon.update_files("rendered-reverted", &daemon.with(&[(SIZING, &sizing(false, "1Gi"))])).unwrap();
    assert_eq!(node.wait_done("rendered-reverted").reason(), "");
    wait_for("the end of the cordon", || !node.annotations().has(annotations::CORDONED));

    // The gate refuses a protected change. A person takes the policy off, and lets OpenShift reboot for it.
    let open = daemon.with(&[(KUBELET_CONF, &kubelet_conf("readOnlyPort: 10255")), (SIZING, &sizing(false, "2Gi"))]);
    daemon.update_files("rendered-open", &open).unwrap_err();
    daemon.update_with_reboot("rendered-open", &open);
    assert_eq!(node.wait_done("rendered-open").reason(), "");
    assert_eq!((node.configz()["readOnlyPort"].clone(), running(&node).0), (json!(10255), "2Gi".into()));

    // The other remedy for a protected change is the one that the refusal names.
    daemon.update("rendered-closed", &kubelet_conf("")).unwrap();
    daemon.update_files("rendered-open", &open).unwrap_err();
    node.wait_annotations("the remedy", |seen| seen.reason().contains("add it to `allow`"));
    node.settings("allow = ['readOnlyPort']");
    daemon.update_files("rendered-open", &open).unwrap();
    assert_eq!(node.wait_done("rendered-open").reason(), "");
    assert_eq!(node.configz()["readOnlyPort"], 10255);

    // Someone's policy has OpenShift's daemon write the files, and do nothing else.
    let unapplied = daemon.with(&[(SIZING, &sizing(false, "3Gi")), (LOGGING, &logging(3))]);
    daemon.begin("rendered-unapplied", &unapplied);
    daemon.finish("rendered-unapplied", &unapplied);
    node.wait_annotations("the remedy", |seen| seen.reason().contains("`systemctl start kubelet-agent-gate`"));
    node.sh("systemctl start kubelet-agent-gate");
    node.wait_done("rendered-unapplied");
    assert_eq!(running(&node), ("3Gi".into(), 3));
}

#[test]
fn a_drop_in_that_fails_late_cordons_the_node() {
    a_late_failure_cordons_the_node_until_the_config_is_reverted_or_kept("openshift");
}

#[test]
fn a_flag_that_fails_late_cordons_the_node() {
    a_late_failure_cordons_the_node_until_the_config_is_reverted_or_kept("openshift-4.20");
}

fn a_late_failure_cordons_the_node_until_the_config_is_reverted_or_kept(layout: &str) {
    let lab = Lab::with_layouts(&[layout]);
    let node = lab.node(1);
    let mut daemon = OpenShiftDaemon::with_gate(&node);
    let first = daemon.current.clone();
    let fail_late = |daemon: &mut OpenShiftDaemon, name, memory| {
        daemon.update_files(name, &daemon.with(&[(SIZING, &sizing(false, memory))])).unwrap();
        node.wait_done(name);
        wait_for_within(Duration::from_secs(180), "a crash loop", || {
            if node.kubelet_is_healthy() {
                node.sh("systemctl kill -s QUIT --kill-whom=main kubelet");
            }
            node.annotations().reason().contains("ProbationFailed")
        });
        wait_for("the cordon", || node.is_cordoned());
        wait_for("the kubelet", || node.kubelet_is_healthy());
    };

    fail_late(&mut daemon, "rendered-late", "2Gi");
    lab.kubectl(&["uncordon", &node.name]);
    wait_for("the cordon again", || node.is_cordoned());
    daemon.update_files("rendered-first", &first).unwrap();
    assert_eq!(node.wait_done("rendered-first").reason(), "");
    wait_for("the end of the cordon", || !node.annotations().has(annotations::CORDONED) && !node.is_cordoned());

    fail_late(&mut daemon, "rendered-kept", "3Gi");
    node.annotate(annotations::RETRY, Some("1"));
    wait_for("the end of the cordon", || !node.is_cordoned());
    assert_eq!(node.wait_done("rendered-kept").reason(), "");

    // A restarted kubelet turns away a pod whose selector no longer matches.
    node.settings("[drain]\npolicy = 'skip'");
    let lose_a_pod = |daemon: &mut OpenShiftDaemon, name, memory| {
        lab.patch(&node.path(), &json!({"metadata": {"labels": {"disk": "fast"}}}));
        let mut picky = pod(name, &node.name);
        picky["spec"]["nodeSelector"] = json!({"disk": "fast"});
        lab.apply(&picky);
        wait_for("the pod", || node.container_of(name));
        lab.patch(&node.path(), &json!({"metadata": {"labels": {"disk": null}}}));
        daemon.update_files(name, &daemon.with(&[(SIZING, &sizing(false, memory))])).unwrap();
        assert!(node.wait_reason("PodsLost").reason().contains(name));
        wait_for("the cordon", || node.is_cordoned());
    };
    lose_a_pod(&mut daemon, "rendered-lossy", "2Gi");
    daemon.update_files("rendered-first", &first).unwrap();
    assert_eq!(node.wait_done("rendered-first").reason(), "");
    wait_for("the end of the cordon", || !node.annotations().has(annotations::CORDONED) && !node.is_cordoned());

    lose_a_pod(&mut daemon, "rendered-accepted", "4Gi");
    node.annotate(annotations::RETRY, Some("2"));
    wait_for("the end of the cordon", || !node.is_cordoned());
    assert_eq!(node.wait_done("rendered-accepted").reason(), "");
}
