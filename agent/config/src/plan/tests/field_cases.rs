//! Things that went wrong for people who changed a kubelet's configuration with other tools.

use serde_json::json;

use super::*;
use crate::kubelet::effective::Effective;
use crate::kubelet::live;

#[test]
fn junk_is_refused() {
    for junk in ["", "{{ junk", "just words", "kind: Pod", "\u{0}\u{1}"] {
        let plan = plan(&Desired { complete: Some(junk.into()), ..Desired::default() }, &node(""));
        assert_eq!((plan.disruption, plan.problems.len()), (Disruption::Refused, 1), "{junk:?}");
        assert!(plan.target.is_none());
    }
}

#[test]
fn a_key_in_the_wrong_case_is_refused_with_the_right_one() {
    let plan = change(&node(""), "MaxPods: 110");
    assert_has(&plan, Error, "MaxPods", "did you mean maxPods?");
    assert_eq!(plan.problems[0].line, Some(3));
}

#[test]
fn the_static_cpu_policy_needs_a_drain_and_a_fresh_checkpoint_both_ways() {
    let [none, fixed] = ["kubeReserved: {cpu: 1m}", "kubeReserved: {cpu: 1m}\ncpuManagerPolicy: static"];
    for (from, policy, to) in [(none, "none", fixed), (fixed, "static", none)] {
        let mut node = node(from);
        facts(&mut node).checkpoints.insert("cpu_manager_state".into(), Checkpoint::Policy(policy.into()));
        add_pod(&mut node, "web", 0, true);
        add_pod(&mut node, "daemon", 0, false);
        let plan = change(&node, to);
        assert_eq!((plan.disruption, plan.cause.as_deref()), (Disruption::Drain, Some("cpuManagerPolicy")));
        assert_eq!([plan.checkpoints, plan.pods_at_risk], [["cpu_manager_state"], ["ns/web"]]);
    }
}

#[test]
fn one_hard_threshold_in_a_complete_file_lists_those_that_are_lost() {
    let one = "evictionHard: {memory.available: 500Mi}";
    let lossy = change(&node(""), one);
    assert_has(&lossy, Warning, "evictionHard", "nodefs.available: 10%");
    assert_has(&lossy, Warning, "evictionHard", "mergeDefaultEvictionSettings");
    assert!(changes(&lossy).contains(&"evictionHard.imagefs.available: 15% -> (unset)".to_owned()));
    let merged = change(&node(""), &format!("{one}\nmergeDefaultEvictionSettings: true"));
    assert_eq!((merged.problems, merged.changes.len()), (vec![], 2));
}

#[test]
fn absent_null_zero_false_and_empty_stay_distinct() {
    let mut node = node("readOnlyPort: 10255\nstaticPodPath: /pods\nhealthzPort: 1\nfailSwapOn: false\nresolvConf: /r");
    node.policy.allow = vec!["staticPodPath".into()];
    let zeroes = "readOnlyPort: 0\nstaticPodPath: \"\"\nhealthzPort: 0\nfailSwapOn: false\nresolvConf: \"\"";
    let expected = [
        "healthzPort: 1 -> 0",
        "readOnlyPort: 10255 -> 0",
        "resolvConf: /r -> \"\"",
        "staticPodPath: /pods -> (unset)",
    ];
    let two_files = overlays(&["failSwapOn: true", zeroes]);
    for config_dir in [node.disk.config_dir.clone(), None] {
        let node = NodeInput { policy: node.policy.clone(), ..running(Inputs { config_dir, ..node.disk.clone() }) };
        assert_eq!(changes(&change(&node, zeroes)), expected);
        assert_eq!(changes(&plan(&two_files, &node)), expected);
        let nulls = plan(&overlays(&["healthzPort: null\nfailSwapOn: null"]), &node);
        assert_eq!(changes(&nulls), ["failSwapOn: false -> true", "healthzPort: 1 -> 10248"]);
    }
}

#[test]
fn a_feature_gate_that_this_kubelet_no_longer_has_is_caught() {
    let (gone, field) = ("featureGates: {CPUManager: true}", "featureGates.CPUManager");
    let offline = |minor: Option<u16>| plan_offline(&complete(gone), None, &for_version(minor));
    assert_has(&offline(Some(34)), Error, field, "removed");
    assert_has(&offline(None), Warning, field, "no longer have it");
    assert_eq!(offline(Some(31)).problems, []);
    let mut node = node("");
    assert_eq!(change(&node, gone).problems, [], "the node's own binary has the last word");
    facts(&mut node).verdict = KubeletVerdict::Rejected("unrecognized feature gate: CPUManager".into());
    assert_has(&change(&node, gone), Error, field, "removed");
}

#[test]
fn sysctls_that_only_the_kubelet_set_would_stop_it_after_a_reboot() {
    let with = |now, persisted| {
        let mut node = node("");
        facts(&mut node).sysctls.insert("kernel.panic".into(), Sysctl { now, persisted });
        change(&node, "protectKernelDefaults: true")
    };
    assert_has(&with(10, None), Error, "protectKernelDefaults", "add kernel.panic=10 to /etc/sysctl.d. If it is meant");
    assert_has(&with(0, Some(10)), Error, "protectKernelDefaults", "kernel.panic=10");
    assert_eq!(with(10, Some(10)).problems, []);
}

#[test]
fn a_flag_that_beats_the_file_is_named_and_the_value_is_no_change() {
    let plan = change(&running(host("", &[], "--max-pods=29")), "maxPods: 12");
    assert_eq!(
        plan.overridden,
        [Overridden { field: "maxPods".into(), by: "--max-pods=29".into(), ignored: false, is_loaded: false }]
    );
    assert_eq!((plan.changed, plan.disruption, plan.changes), (true, Disruption::None, vec![]));
}

#[test]
fn another_cgroup_driver_in_configz_is_unverified_and_no_contradiction() {
    let expected = Effective::combine(&host("cgroupDriver: systemd\nmaxPods: 5\nport: 1", &[], "")).unwrap();
    let configz = json!({"syncFrequency": "1m0s", "cgroupDriver": "cgroupfs", "maxPods": 5, "port": 2});
    let found = live::compare(&expected, &["cgroupDriver", "maxPods", "port"].map(String::from), &configz);
    assert_eq!([found.unverified, found.confirmed], [["cgroupDriver"], ["maxPods"]]);
    assert_eq!(found.different, [("port".into(), "2".into())]);
}

#[test]
fn max_pods_below_the_running_count_is_a_drain_with_the_pods_named() {
    let mut node = node("");
    for name in ["a", "b", "c"] {
        add_pod(&mut node, name, 0, true);
    }
    assert_eq!(change(&node, "maxPods: 3").disruption, Disruption::Restart);
    let plan = change(&node, "maxPods: 2");
    assert_eq!(plan.disruption, Disruption::Drain);
    assert_eq!(plan.pods_at_risk, ["ns/c"]);
    assert_eq!(plan.cause.unwrap(), "maxPods leaves room for 2 pods, and the node runs 3 pods");
}

#[test]
fn a_serving_certificate_that_somebody_must_approve_is_a_warning_once() {
    let on = "serverTLSBootstrap: true";
    assert_has(&change(&node(""), on), Warning, "serverTLSBootstrap", "approved");
    assert_eq!(change(&node(on), &format!("{on}\nmaxPods: 111")).problems, []);
}

#[test]
fn more_pods_than_addresses_is_a_warning() {
    let mut node = node("");
    cluster(&mut node).pod_cidrs = vec!["10.0.0.0/24".into(), "fd00::/64".into()];
    assert_has(&change(&node, "maxPods: 254"), Warning, "maxPods", "10.0.0.0/24 has addresses for 253");
    assert_eq!(change(&node, "maxPods: 253").problems, []);
}

#[test]
fn a_new_controller_version_with_the_same_config_changes_nothing() {
    let restamped = Desired { controller_version: Some("new".into()), ..complete("maxPods: 5") };
    let plan = plan(&restamped, &node("maxPods: 5"));
    assert_eq!((plan.changed, plan.disruption, plan.hash), (false, Disruption::None, complete("maxPods: 5").hash()));
}
