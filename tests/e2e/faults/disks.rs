//! Full and read-only disks, and a state file that cannot be trusted.

use super::inject::{CONFIG_DISK, KUBELET_DISK, OWN_DISKS};
use super::subject::{STATE_FILE, STATE_FOLDER, Subject, side_by_side};

#[test]
fn no_disk_fault_costs_the_node() {
    side_by_side(&[full_and_read_only, rollback_without_space, state_file]);
}

fn full_and_read_only(mut subject: Subject) {
    subject.separate_disks(&OWN_DISKS);
    subject.start();
    for (folder, trouble) in
        [(CONFIG_DISK, "full"), (CONFIG_DISK, "read-only"), (STATE_FOLDER, "full"), (STATE_FOLDER, "read-only")]
    {
        if trouble == "full" {
            subject.fill(&[folder])
        } else {
            subject.make_read_only(&[folder])
        }
        waits_untouched(&mut subject, folder, trouble);
    }
}

/// The change is held back with the disk named, and goes ahead by itself after the repair.
fn waits_untouched(subject: &mut Subject, folder: &str, trouble: &str) {
    let (config, kubelet) = (subject.good(), subject.node.kubelet_invocation());
    subject.desire(&config);
    let seen = subject.ends_with("DiskUnusable", &config);
    assert!(seen.reason().contains(folder) && seen.reason().contains(trouble), "{seen:#?}");
    assert_eq!(subject.node.kubelet_invocation(), kubelet);
    subject.repair(&[folder]);
    subject.ends_done(&config);
}

fn rollback_without_space(mut subject: Subject) {
    subject.separate_disks(&OWN_DISKS);
    subject.prepare_hold();
    subject.node.settings("drift = \"report\"\n");
    subject.start();
    let config = subject.fatal();
    subject.hold(&config);
    subject.fill(&OWN_DISKS);
    subject.release();
    subject.ends_with("RolledBack", &config);
    assert!(subject.blames(&config), "the verdict was not recorded");
    subject.repair(&OWN_DISKS);

    // The new file is still whole, but cannot be taken back until the disk is repaired.
    let config = subject.fatal();
    subject.hold(&config);
    subject.make_read_only(&[CONFIG_DISK]);
    subject.release();
    subject
        .node
        .wait_annotations("Degraded", |seen| seen.observed() == config.name && seen.reason().contains("Read-only"));
    subject.repair(&[CONFIG_DISK]);
    subject.ends_with("RolledBack", &config);
}

fn state_file(mut subject: Subject) {
    subject.node.sh("systemctl stop kubelet");
    subject.separate_disks(&[KUBELET_DISK]);
    subject.node.sh("systemctl start kubelet");
    subject.start();
    let (node, kubelet) = (subject.node.clone(), subject.node.kubelet_invocation());

    node.sh(&format!("systemctl stop kubelet-agent; truncate -s 100 {STATE_FILE}"));
    let damaged = node.read(STATE_FILE);
    node.sh("systemctl start kubelet-agent");
    let seen = node.wait_reason("StateReset");
    assert!(seen.reason().contains("state.json.damaged"), "{seen:#?}");
    assert_eq!(node.read(&format!("{STATE_FILE}.damaged")), damaged);
    subject.ends_done(&subject.standing.clone());

    let (ours, newer) = (node.read(STATE_FILE), r#"{"version": 999, "standing": "something new"}"#);
    node.sh("systemctl stop kubelet-agent");
    node.write(STATE_FILE, newer);
    node.sh("systemctl start kubelet-agent");
    let config = subject.good();
    subject.desire(&config);
    subject.verdict_on(&config, "StateTooNew");
    assert!(!node.agent_with_input(&["apply", "-"], &config.content).says("newer").success());
    assert_eq!((node.read(STATE_FILE).as_str(), node.kubelet_invocation()), (newer, kubelet));
    node.write(STATE_FILE, ours);
    subject.ends_done(&config);

    // A kubelet that restarts on a full disk of its own removes running pods.
    subject.fill(&[KUBELET_DISK]);
    let (config, kubelet) = (subject.good(), node.kubelet_invocation());
    subject.desire(&config);
    assert!(subject.ends_with("DiskUnusable", &config).reason().contains(KUBELET_DISK));
    assert_eq!(node.kubelet_invocation(), kubelet);
}
