//! Only evidence marks a config bad, and only a heartbeat marks it good.

use super::inject::KUBELET_DISK;
use super::subject::{Subject, side_by_side};
use crate::support::*;

#[test]
fn only_evidence_decides() {
    side_by_side(&[interrupted_trials, already_broken, deaf_kubelet]);
}

#[test]
fn a_reboot_in_the_trial_of_a_bad_config_is_undone_with_the_api_down() {
    let lab = Lab::up(1);
    lab.install_api();
    let mut subject = Subject::new(lab.node(1));
    subject.prepare_hold();
    subject.start();
    let config = subject.fatal();
    subject.hold(&config);
    lab.stop_api();
    // Frozen, so that only the next boot can act.
    subject.node.sh("systemctl kill --kill-who=main -s STOP kubelet-agent");
    subject.release();
    assert_eq!(subject.node.read(KUBELET_CONF), config.content);
    subject.node.reboot();

    subject.wait_file(&subject.standing);
    wait_for("the verdict", || subject.blames(&config) && subject.node.kubelet_is_healthy());
    let kubelet = subject.node.kubelet_invocation();
    lab.start_api();
    assert!(subject.ends_with("RolledBack", &config).reason().contains(FATAL_ERROR));
    assert_eq!(subject.node.kubelet_invocation(), kubelet, "the bad config was tried again");
}

fn interrupted_trials(mut subject: Subject) {
    subject.prepare_hold();
    subject.start();
    let node = subject.node.clone();

    // As a watchdog script does, while the new process settles.
    let config = subject.good();
    subject.hold(&config);
    subject.release();
    node.sh("until systemctl -q is-active kubelet; do sleep 0.05; done; systemctl restart kubelet");
    subject.ends_done(&config);

    let config = subject.good();
    subject.hold(&config);
    node.sh("systemctl kill --kill-who=main -s STOP kubelet-agent");
    subject.release();
    node.reboot();
    subject.ends_done(&config);

    // The config is on probation when a reboot makes the memory manager's checkpoint stale.
    let checkpoint = format!("{KUBELET_DISK}/memory_manager_state");
    node.write(&checkpoint, r#"{"policyName":"Static","machineState":{},"checksum":1}"#);
    node.reboot();
    node.wait_annotations("the checkpoint to be named", |seen| {
        seen.code() == "KubeletDown" && seen.reason().contains(&checkpoint)
    });
    wait_for("a crash loop", || node.unit_property("kubelet", "NRestarts").parse::<u32>().unwrap() >= 2);
    assert_eq!(node.read(KUBELET_CONF), config.content);
    node.sh(&format!("rm {checkpoint}; systemctl restart kubelet"));
    subject.ends_done(&config);
    assert!(!subject.blames(&config));
}

fn already_broken(mut subject: Subject) {
    let node = subject.node.clone();
    node.write(KUBELET_CONF, "junk");
    assert!(!node.try_sh("systemctl restart kubelet").success());
    node.install_agent();
    let config = subject.good();
    subject.apply(&config);

    // No config can repair this.
    node.sh(&format!("mv {KUBELET_DISK}/pki/kubelet.key /var/; echo junk >{KUBELET_DISK}/pki/kubelet.key"));
    node.agent(&["pause"]).ok();
    node.settings("[probation]\nduration = \"0s\"\n");
    node.try_sh("systemctl restart kubelet");
    node.agent(&["resume"]).ok();
    node.wait_reason("KubeletDown");
    let config = subject.good();
    subject.desire(&config);
    node.wait_annotations("Degraded", |seen| seen.observed() == config.name && seen.state() == "Degraded");
    assert!(!subject.blames(&config));
    node.sh(&format!(
        "mv /var/kubelet.key {KUBELET_DISK}/pki/; systemctl reset-failed kubelet; systemctl restart kubelet || :"
    ));
    subject.ends_done(&config);
}

fn deaf_kubelet(mut subject: Subject) {
    subject.prepare_hold();
    subject.node.settings("[proof]\nheartbeat_timeout = \"10s\"\n");
    // Its group marks the kubelet's packets.
    subject.node.write("/etc/systemd/system/kubelet.service.d/group.conf", "[Service]\nGroup=daemon\n");
    subject.node.sh("systemctl daemon-reload");
    subject.start();
    let (config, recorder) = (subject.good(), subject.node.record());
    subject.hold(&config);
    subject.filter_api("meta skgid 1", "reject with tcp reset");
    subject.release();
    wait_for("healthz", || subject.node.kubelet_is_healthy());
    let seen =
        recorder.wait("the failure", |seen| seen.state() == "Degraded" && seen.reason().contains("no heartbeat"));
    assert!(seen.iter().all(|seen| seen.current() != config.name), "{seen:#?}");
    assert!(!subject.blames(&config), "the old config sends no heartbeat either");
    subject.reconnect();
    subject.ends_done(&config);
}
