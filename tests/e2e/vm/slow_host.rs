//! A host that is slow or starved must neither condemn a good config nor excuse a bad one.

use std::time::Duration;

use super::machine::{CONFIG, Vm, enforcing};
use crate::support::*;

const HEALTHZ: &str = "curl -fs -m 3 -o /dev/null http://127.0.0.1:10248/healthz";
const INVOCATION: &str = "systemctl show --value -p InvocationID kubelet";

pub fn a_load_spike_bans_nothing(vm: &Vm) {
    vm.settings("[proof]\nheartbeat_timeout = '45s'");
    vm.change("calm", "maxPods: 42");
    // The load takes the processor from the first kubelet on the new config, and ends with it.
    let spike = format!(
        "until grep -q 'maxPods: 44' {CONFIG} && [ \"$({INVOCATION})\" != {} ]; do sleep 0.2; done
         first=$({INVOCATION})
         systemd-run -q -u load -p CPUWeight=10000 sh -c 'while :; do :; done'
         while [ \"$({INVOCATION})\" = \"$first\" ]; do ! {HEALTHZ} || touch /run/answered; sleep 2; done
         systemctl stop load; touch /run/spiked",
        vm.kubelet_invocation()
    );
    vm.write("/root/spike", spike);
    vm.sh("systemctl set-property --runtime kubelet CPUWeight=20; systemd-run -q --slice user sh /root/spike");
    vm.desire(&overlay_config("spiked", "maxPods: 44"));
    vm.report("Done", |seen| seen.is_done("spiked"));
    assert!(vm.exists("/run/spiked") && !vm.exists("/run/answered"), "healthz did not time out");
    assert_eq!(vm.held(), [""; 0]);
    vm.settings("");
}

pub fn a_late_death_without_the_api_is_not_proven(vm: &Vm) {
    assert_eq!(vm.unit_property("kubelet", "Type"), "simple");
    vm.settings("[proof]\nheartbeat_timeout = '5m'");
    let old = vm.read(CONFIG);
    // On SIGABRT the kubelet exits by itself, as on a panic.
    let killer = format!(
        "until [ \"$({INVOCATION})\" != {} ] && {HEALTHZ}; do sleep 0.5; done
         sleep 8; systemctl kill --kill-who=main -s ABRT kubelet",
        vm.kubelet_invocation()
    );
    vm.write("/root/killer", killer);
    vm.write("/root/late.yaml", overlay("maxPods: 45"));
    vm.lab.stop_api();
    vm.sh("systemctl set-property --runtime kubelet CPUQuota=40%; systemd-run -q sh /root/killer");
    let apply = vm.agent(&["apply", "--merge", "/root/late.yaml"]);
    assert!(!apply.success(), "{apply}");
    apply.says("RolledBack").says("the kubelet exited");
    assert_eq!(vm.read(CONFIG), old);
    vm.sh("systemctl set-property --runtime kubelet CPUQuota=");
    vm.lab.start_api();
}

pub fn a_config_that_took_the_host_down_is_held(vm: &Vm) {
    let (file, limits) = (vm.read(CONFIG), vm.limits("system.slice"));
    // Left to itself, the daemon would take the limit off before anyone reached for the switch.
    vm.settings("allow = ['systemReserved']");
    vm.freeze_daemon_at("restarted");
    vm.desire(&overlay_config("starving", &enforcing("system.slice", "memory: 30Mi")));
    vm.until("grep -q '^oom_kill [1-9]' /sys/fs/cgroup/system.slice/memory.events");
    vm.reboot();

    let report = vm.verdict_on("starving");
    assert_eq!(report.code(), "RolledBack", "{report:#?}");
    assert_eq!(vm.held().last().map(String::as_str), Some("starving"));
    assert_eq!((vm.read(CONFIG), vm.limits("system.slice")), (file, limits));
    holds_for(Duration::from_secs(25), "it is not tried again", || vm.annotations().code() == "RolledBack");
    // No kubelet has run on it since the boot.
    vm.sh("grep -qx 'oom_kill 0' /sys/fs/cgroup/system.slice/memory.events");
}
