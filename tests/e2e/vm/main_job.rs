//! A change and a rollback under each security module.

use super::machine::{CONFIG, Vm, eventually};
use crate::support::*;

pub fn under_selinux(vm: &Vm) {
    assert_eq!(vm.sh("getenforce"), "Enforcing");
    // Not the folder's type, which a new file would get by itself.
    vm.sh(&format!("chcon -t etc_t {CONFIG}"));
    let label = |path: &str| vm.sh(&format!("stat -c %C {path}"));
    let before = label(CONFIG);
    assert_ne!(before, label("/var/lib/kubelet"));
    change(vm);
    assert_eq!(label(CONFIG), before);
    roll_back(vm);
    assert_eq!(label(CONFIG), before);
}

pub fn under_apparmor(vm: &Vm) {
    let container = change(vm);
    // The runtime confines the pod, so AppArmor is at work.
    let id = container.trim_start_matches("containerd://");
    let profile =
        vm.sh(&format!("cat /proc/$(ctr -n k8s.io task ls | grep {id} | tr -s ' ' | cut -d' ' -f2)/attr/current"));
    assert!(profile.ends_with("(enforce)"), "{profile}");
    roll_back(vm);
}

/// Returns the container that runs throughout.
fn change(vm: &Vm) -> String {
    vm.lab.apply(&pod("bystander", &vm.name));
    let container = eventually("the pod", || vm.container_of("bystander"));
    vm.change("more-pods", "maxPods: 42");
    assert_eq!(vm.max_pods(), 42);
    assert_eq!(vm.container_of("bystander").as_ref(), Some(&container));

    let daemon = vm.agent_pid();
    assert_eq!(vm.sh(&format!("readlink /proc/{daemon}/exe")), "/usr/local/bin/libexec/kubelet-agent");
    assert_eq!(vm.sh(&format!("cat /proc/{daemon}/cgroup")), "0::/kubelet_agent.slice/kubelet-agent.service");
    container
}

fn roll_back(vm: &Vm) {
    let (file, container) = (vm.read(CONFIG), vm.container_of("bystander"));
    vm.desire(&overlay_config("fatal", FATAL_LINES));
    let report = vm.verdict_on("fatal");
    assert!(report.code() == "RolledBack" && report.reason().contains(FATAL_ERROR), "{report:#?}");
    assert_eq!((vm.read(CONFIG), vm.container_of("bystander")), (file, container));
    assert_eq!(vm.configz()["maxPods"], 42);
    vm.lab.delete(&path_of(&pod("bystander", &vm.name)));
}

pub fn graceful_shutdown_is_confirmed_by_its_lock(vm: &Vm) {
    let report = vm.change("graceful", "maxPods: 43\nshutdownGracePeriod: 20s");
    assert_eq!(report.get(annotations::OVERRIDDEN), "");
    assert!(vm.sh("systemd-inhibit --list").contains("kubelet"));
}
