//! systemd, D-Bus and the clock misbehave.

use std::process::Command;

use super::subject::{Subject, side_by_side};
use crate::support::*;

#[test]
fn no_fault_of_the_host_is_held_against_a_config() {
    side_by_side(&[jobs_and_bus, stopped_and_masked, clock_and_start_limit]);
}

fn jobs_and_bus(mut subject: Subject) {
    subject.prepare_hold();
    subject.start();
    let (node, agent) = (subject.node.clone(), subject.node.agent_pid());

    node.sh("systemctl restart dbus");
    let config = subject.good();
    subject.apply(&config);

    let config = subject.good();
    subject.hold(&config);
    node.sh("systemctl restart dbus");
    subject.release();
    subject.ends_done(&config);

    // Long enough for the rollback's own restart on a loaded machine.
    node.settings("[proof]\nrestart_timeout = \"15s\"\n");
    let (config, recorder) = (subject.good(), node.record());
    subject.hold(&config);
    recorder.wait("the hung job to be given up", |seen| seen.state() == "Degraded" && seen.reason().contains("hung"));
    assert!(!subject.blames(&config));
    subject.release();
    subject.ends_done(&config);
    assert_eq!(node.agent_pid(), agent);
}

fn stopped_and_masked(mut subject: Subject) {
    subject.start();
    let node = subject.node.clone();

    node.sh("systemctl stop kubelet");
    assert!(node.wait_reason("KubeletDown").reason().contains("stopped"));
    let config = subject.good();
    subject.desire(&config);
    subject.verdict_on(&config, "KubeletDown");
    assert_eq!(node.kubelet_pid(), 0, "an administrator stopped it");
    node.sh("systemctl start kubelet");
    subject.ends_done(&config);

    // A mask only hides a unit that lives below /etc.
    node.sh("mv /etc/systemd/system/kubelet.service /usr/lib/systemd/system/; systemctl -q mask --now kubelet");
    let config = subject.good();
    subject.desire(&config);
    node.wait_annotations("the mask to be named", |seen| {
        seen.observed() == config.name && seen.reason().contains("masked")
    });
    assert_eq!(node.read(KUBELET_CONF), subject.standing.content);
    node.sh("systemctl -q unmask kubelet; systemctl start kubelet");
    subject.ends_done(&config);

    node.sh("systemctl kill --kill-who=main -s STOP containerd");
    let (config, kubelet) = (subject.good(), node.kubelet_invocation());
    subject.desire(&config);
    subject.verdict_on(&config, "RuntimeDown");
    assert_eq!(node.kubelet_invocation(), kubelet);
    node.sh("systemctl kill --kill-who=main -s CONT containerd");
    subject.ends_done(&config);
}

fn clock_and_start_limit(mut subject: Subject) {
    let node = subject.node.clone();
    let source = repository().join("tests/e2e/faults/skewed_clock.c");
    run(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(node.lab.dir().join("share/skewed.so")).arg(source))
        .ok();
    node.agent_environment(&[("LD_PRELOAD", "/share/skewed.so")]);
    // One start an hour: every restart below runs into the limit.
    subject.kubelet_unit("[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=1\n");
    subject.start();

    // The agent's clock is an hour ahead of the heartbeat's.
    let config = subject.good();
    subject.desire(&config);
    let applied: jiff::Timestamp = subject.ends_done(&config).get(annotations::APPLIED_AT).parse().unwrap();
    assert!(applied.duration_since(jiff::Timestamp::now()).as_mins() > 50, "the clock is not skewed");
    let config = subject.fatal();
    subject.desire(&config);
    subject.ends_with("RolledBack", &config);

    // The clock was set back by an hour: the last heartbeat and the file are from the future.
    node.agent_environment(&[]);
    let future = format!("{:.0}", jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1));
    let mut conditions = node.object()["status"]["conditions"].take();
    conditions.as_array_mut().unwrap().iter_mut().for_each(|it| it["lastHeartbeatTime"] = future.as_str().into());
    node.lab.patch(&format!("{}/status", node.path()), &json!({"status": {"conditions": conditions}}));
    node.sh(&format!("touch -d '1 hour' {KUBELET_CONF}; systemctl restart kubelet-agent"));
    let config = subject.good();
    subject.desire(&config);
    assert_eq!(subject.ends_done(&config).reason(), "");

    assert!(!node.try_sh("systemctl restart kubelet").success(), "the start limit is not in force");
    let config = subject.good();
    subject.apply(&config);
}
