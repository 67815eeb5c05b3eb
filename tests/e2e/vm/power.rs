//! Power cuts that lose the page cache, and an orderly shutdown.

use super::machine::{CONFIG, Vm};
use crate::support::*;

/// The new file is in place, and no kubelet has been proven on it.
fn cut_in_a_change(vm: &Vm, name: &str, line: &str) {
    vm.freeze_daemon_at("restarted");
    let running = vm.kubelet_invocation();
    vm.desire(&overlay_config(name, line));
    vm.until(&format!("[ \"$(systemctl show --value -p InvocationID kubelet)\" != {running} ]"));
    assert!(vm.read(CONFIG).contains(line));
    vm.reboot();
}

#[track_caller]
fn assert_nothing_staged(vm: &Vm) {
    assert_eq!(vm.sh("find /var/lib/kubelet /var/lib/kubelet-agent -maxdepth 1 -name '.*kubelet-agent*'"), "");
}

pub fn a_cut_in_a_fatal_change_ends_on_the_old_config(vm: &Vm) {
    let old = vm.read(CONFIG);
    // Other bytes than those that have failed here before.
    cut_in_a_change(vm, "cut-fatal", &format!("{FATAL_LINES}-too"));
    let report = vm.verdict_on("cut-fatal");
    assert_eq!((report.code(), report.current()), ("RolledBack", "more-pods"), "{report:#?}");
    assert_eq!(vm.read(CONFIG), old);
    assert_eq!(vm.configz()["maxPods"], 42);
    assert_nothing_staged(vm);
}

pub fn a_cut_in_a_good_change_ends_on_the_new_config(vm: &Vm) {
    cut_in_a_change(vm, "cut-good", "maxPods: 43");
    let report = vm.verdict_on("cut-good");
    assert!(report.is_done("cut-good"), "{report:#?}");
    assert_eq!(vm.configz()["maxPods"], 43);
    assert_nothing_staged(vm);
}

pub fn a_shutdown_leaves_the_report_as_it_was(vm: &Vm) {
    let before = vm.annotations();
    assert_eq!(before.state(), "Done");
    let recorder = vm.record();
    vm.shut_down();
    // The watch has seen all that came before this.
    vm.annotate("end", Some("here"));
    let mut seen = recorder.wait("the end", |seen| seen.has("end"));
    seen.pop();
    assert_eq!(seen, [before]);
}
