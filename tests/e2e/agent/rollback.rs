//! A config that kills the kubelet never shows `Done`, and never costs the node.

use std::time::Duration;

use super::{adopted, assert_nothing_staged, max_pods, tweak_kubelet_unit};
use crate::support::annotations as a;
use crate::support::*;

/// Every late death that a file alone can cause is refused beforehand. So this plants a checkpoint of another policy
/// whenever the file has `maxPods: 66`, on which the real kubelet exits just after healthz has said ok.
const DIES_LATE: &str = r#"#!/bin/sh
rm -f /var/lib/kubelet/cpu_manager_state
if grep -q 'maxPods: 66' /etc/kubernetes/kubelet.conf; then
    echo '{"policyName":"static","defaultCpuSet":"0","checksum":1}' >/var/lib/kubelet/cpu_manager_state
fi
"#;

#[test]
fn early_and_late_deaths_are_rolled_back_remembered_and_withdrawn() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    node.write("/etc/dies-late", DIES_LATE);
    tweak_kubelet_unit(&node, "ExecStartPre=/bin/sh /etc/dies-late");
    let (container, recorder) = (node.run_pod("web"), node.record());

    for (name, conf, words) in [("early", kubelet_conf(FATAL_LINES), FATAL_ERROR), ("late", max_pods(66), "checkpoint")]
    {
        node.desire(&machine_config(name, &conf));
        let failed = node.wait_reason("RolledBack");
        assert!(failed.reason().contains(words) && failed.reason().contains(name), "{}", failed.reason());
        assert_eq!(
            [failed.state(), failed.current(), failed.get(a::CONFIG_HASH)],
            ["Degraded", "base", &hash_of(BASE_CONF)]
        );
        assert_eq!(node.read(KUBELET_CONF), BASE_CONF);
        assert!(node.kubelet_is_healthy());
        assert_nothing_staged(&node);
    }
    assert_eq!(node.container_of("web"), Some(container));
    wait_for("the Event", || {
        node.events().iter().any(|event| event["reason"] == "RolledBack" && event["type"] == "Warning")
    });

    let kubelet = node.kubelet_invocation();
    node.sh("systemctl restart kubelet-agent");
    node.desire(&machine_config("late-again", &max_pods(66)));
    node.wait_reason("RolledBack");
    let seen = recorder.wait("the last failure", |seen| seen.observed() == "late-again");
    assert!(
        seen.iter().all(|seen| seen.current() == "base" && (seen.state() != "Done" || seen.observed() == "base")),
        "{seen:#?}"
    );
    node.set_desired("base");
    assert_eq!(node.wait_done("base").reason(), "");
    node.annotate(a::openshift::DESIRED_CONFIG, None);
    assert_eq!(node.wait_reason("NoDesiredConfig").state(), "Done");
    holds_for(Duration::from_secs(1), "neither the same bytes nor a withdrawal restart it", || {
        node.kubelet_invocation() == kubelet
    });

    node.set_desired("late");
    node.wait_reason("RolledBack");
    node.write("/etc/dies-late", "");
    node.annotate(a::RETRY, Some("1"));
    node.wait_done("late");
    assert_eq!(node.max_pods(), 66);
}

#[test]
fn an_agent_killed_between_write_and_proof_finishes_the_job() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    // The kubelet's next start waits for a word from us, which holds the agent between write and proof.
    tweak_kubelet_unit(&node, "ExecStartPre=/bin/sh -c 'while [ -e /run/hold ]; do sleep 0.1; done'");
    let kill_after_write_of = |name, conf: &str| {
        node.sh("touch /run/hold");
        node.desire(&machine_config(name, conf));
        wait_for("the write", || node.read(KUBELET_CONF) == conf);
        node.sh("systemctl kill -s KILL kubelet-agent; systemctl stop kubelet-agent; rm /run/hold");
    };
    kill_after_write_of("good", &max_pods(55));
    assert_ne!(node.annotations().current(), "good");
    node.sh("systemctl start kubelet-agent");
    node.wait_done("good");
    assert_eq!(node.max_pods(), 55);

    kill_after_write_of("bad", &kubelet_conf(FATAL_LINES));
    lab.stop_api();
    node.agent(&["recover"]).exits(1).says(FATAL_ERROR);
    assert_eq!(node.read(KUBELET_CONF), max_pods(55));
    assert!(node.kubelet_is_healthy());
    assert_nothing_staged(&node);
    node.agent(&["recover"]).exits(0).says("No change was interrupted");
}

#[test]
fn a_config_is_not_blamed_for_a_host_on_which_no_kubelet_can_start() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    // The running kubelet is healthy, and its next start fails on any config.
    tweak_kubelet_unit(&node, "ExecStartPre=/bin/test ! -e /run/broken\nRestartSec=2");
    node.sh("touch /run/broken");
    node.desire(&machine_config("good", &max_pods(44)));
    assert_eq!(node.wait_reason("RollbackFailed").current(), "base");
    holds_for(Duration::from_secs(3), "the old bytes stay", || node.read(KUBELET_CONF) == BASE_CONF);
    node.sh("rm /run/broken");
    node.wait_done("good");

    // A command has no later look, so it must notice a writer that gets in before the kubelet reads.
    tweak_kubelet_unit(&node, &format!("ExecStartPre=/bin/sed -i s/maxPods:.45/maxPods:\\x2046/ {KUBELET_CONF}"));
    node.agent_with_input(&["apply", "-"], max_pods(45)).exits(1).says("something else rewrote");
    assert_eq!((node.read(KUBELET_CONF), node.max_pods()), (max_pods(44), 44));
}

#[test]
fn a_kubelet_that_has_started_on_another_writers_file_proves_nothing_of_ours() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    node.write("/etc/theirs.conf", BASE_CONF);
    let once = format!("[ ! -e /etc/theirs.conf ] || mv /etc/theirs.conf {KUBELET_CONF}");
    tweak_kubelet_unit(&node, &format!("ExecStartPre=/bin/sh -c '{once}'"));
    let recorder = node.record();
    node.desire(&machine_config("fatal", &kubelet_conf(FATAL_LINES)));
    let seen = recorder.wait("the kubelet's own error", |seen| seen.reason().contains(FATAL_ERROR));
    assert!(seen.iter().all(|seen| seen.current() == "base"), "{seen:#?}");
}
