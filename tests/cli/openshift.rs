//! `check` against OpenShift's config merges as OpenShift's controller does.

use serde_json::Value;

use crate::several_files::{base, check_in};
use crate::support::*;

const WORKER: &str = "\
authentication: {x509: {clientCAFile: /etc/kubernetes/kubelet-ca.crt}}
cgroupRoot: /
systemCgroups: /system.slice
systemReservedCgroup: /system.slice
enforceNodeAllocatable: [pods, system-reserved-compressible]
serverTLSBootstrap: true
podPidsLimit: 4096
";

fn kubelet_config(spec: &str) -> String {
    format!(
        "apiVersion: machineconfiguration.openshift.io/v1\nkind: KubeletConfig\nmetadata: {{name: a}}\n\
         spec: {{machineConfigPoolSelector: {{matchLabels: {{a: b}}}}, {spec}}}\n"
    )
}

fn plan_against(old: &str, spec: &str) -> Value {
    check(kubelet_config(spec), &["-o", "json", "--against", old]).json()
}

#[track_caller]
fn assert_classes(old: &str) {
    for (spec, class) in [
        ("kubeletConfig: {maxPods: 300}", "restart"),
        ("kubeletConfig: {reservedSystemCPUs: 0-1}", "restart"),
        ("kubeletConfig: {cpuManagerPolicy: static}", "drain"),
        ("kubeletConfig: {systemReserved: {memory: 2Gi}}", "reboot"),
        ("kubeletConfig: {systemReserved: {pid: '100'}}", "restart"),
        ("logLevel: 4", "reboot"),
        ("autoSizingReserved: true", "reboot"),
    ] {
        let plan = plan_against(old, spec);
        assert_eq!((plan["disruption"].as_str(), &plan["problems"]), (Some(class), &Value::Array(vec![])), "{spec}");
    }
}

#[test]
fn each_kubelet_config_has_the_class_that_openshift_gives_it() {
    assert_classes(saved(format!("{HEAD}{WORKER}")).to_str().unwrap());
}

#[test]
#[ignore = "needs ../shared"]
fn so_it_has_against_openshifts_own_rendered_config() {
    assert_classes("../shared/reference/rendered/rendered-worker.yaml");
}

#[test]
fn the_clusters_policy_decides_between_a_restart_and_a_reboot() {
    let old = saved(format!("{HEAD}{WORKER}"));
    let class = |policy: &str, spec: &str| {
        let policy = saved(policy);
        let files = ["--against", old.to_str().unwrap(), "--node-disruption-policy", policy.to_str().unwrap()];
        check(kubelet_config(spec), &[&files[..], &["-o", "json"]].concat()).json()["disruption"].clone()
    };
    let gate = "actions: [{type: Restart, restart: {serviceName: kubelet-agent-gate.service}}]";
    let gated = format!(
        "kind: MachineConfiguration\r\nspec: {{nodeDisruptionPolicy: {{files: [{{path: /etc, {gate}}}]}}}}\r\n"
    );
    let not_in_effect = format!("{gated}status: {{observedGeneration: 1}}");
    for spec in [
        "kubeletConfig: {systemReserved: {memory: 2Gi}}",
        "logLevel: 4",
        "autoSizingReserved: true",
        "kubeletConfig: {maxPods: 9}",
    ] {
        assert_eq!([class(&gated, spec), class(&not_in_effect, spec)], ["restart", "reboot"], "{spec}");
    }
    assert_eq!(class("kind: Pod", "logLevel: 4"), "refused");
}

#[test]
fn a_zero_changes_nothing_there_unless_our_controller_merges() {
    let old = saved(format!("{HEAD}{WORKER}"));
    let (file, against) =
        (kubelet_config("kubeletConfig: {serverTLSBootstrap: false}"), ["--against", old.to_str().unwrap()]);
    check(&file, &against).exits(0).says("changes nothing").says("Disruption: none");
    check(&file, &[&against[..], &["--controller", "kubelet-agent"]].concat()).exits(0).says("Disruption: restart");
}

#[test]
fn a_forbidden_field_is_a_warning_alone_and_an_error_there_and_hides_nothing() {
    let spec = "kubeletConfig: {clusterDomain: a, maxPods: 300}";
    check(kubelet_config(spec), &[]).exits(0).says("warning: clusterDomain");
    let old = saved(format!("{HEAD}{WORKER}"));
    for spec in [spec, "kubeletConfig: {maxPods: 300}, logLevel: 99", "kubeletConfig: {maxPods: 300}, colour: red"] {
        let plan = plan_against(old.to_str().unwrap(), spec);
        let last = plan["changes"].as_array().unwrap().last().unwrap();
        assert_eq!([&plan["disruption"], &last["field"]], ["refused", "maxPods"], "{spec}");
    }
}

#[test]
fn what_goes_into_its_main_file_or_its_flag_is_judged_as_such() {
    let old = saved(format!("{HEAD}{WORKER}"));
    let against = ["--against", old.to_str().unwrap()];
    let one_signal = kubelet_config("kubeletConfig: {evictionHard: {memory.available: 500Mi}}");
    check(one_signal, &against).exits(0).says("10% -> (unset)").says("turns off every signal");
    check(kubelet_config("logLevel: 10"), &against).exits(REFUSED).says("2 -> 10").says("Secrets");
}

#[test]
fn a_folder_gets_no_verdict_against_openshifts_config() {
    let files = [("old/worker.json", base(WORKER)), ("new/a.yaml", kubelet_config("logLevel: 4"))];
    for old in ["old", "old/worker.json"] {
        let checked = check_in(&files, &format!("new --against {old}")).exits(2).says("Give one at a time");
        assert_eq!(checked.stdout, "");
    }
    check_in(&files, "new --against old --controller kubelet-agent").says("Valid");
}
