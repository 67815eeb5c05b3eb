use std::collections::BTreeSet;

use agent_api::VERSION;
use agent_api::annotations::openshift;
use agent_api::crd::condition::StatusCondition;
use agent_api::crd::pool::default_pool;
use agent_api::object::{Meta, Object, view};
use agent_config::machine_config::desired::Desired;
use agent_config::machine_config::{data_url, extract};
use serde_json::json;

use super::upkeep::{Archive, UpkeepAction};
use super::*;

const HEADER: &str = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";

fn kubelet_config_object(name: &str, fields: Value) -> Value {
    let selector = json!({"matchLabels": default_pool()["metadata"]["labels"]});
    json!({"metadata": {"name": name}, "spec": {"machineConfigPoolSelector": selector, "kubeletConfig": fields}})
}

fn kubelet_config(name: &str, fields: Value) -> KubeletConfig {
    view(kubelet_config_object(name, fields))
}

fn machine_config(name: &str, role: &str, path: &str, content: &str) -> MachineConfig {
    let file = json!({"path": path, "contents": {"source": data_url::encode(content.as_bytes())}});
    view(json!({
        "metadata": {"name": name, "labels": {"machineconfiguration.openshift.io/role": role}},
        "spec": {"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}},
    }))
}

fn complete(name: &str, role: &str, lines: &str) -> MachineConfig {
    machine_config(name, role, COMPLETE_PATH, &format!("{HEADER}{lines}"))
}

fn select<'a>(machine_configs: &'a [MachineConfig], kubelet_configs: &'a [KubeletConfig]) -> Inputs<'a> {
    let mut pool: Object = view(default_pool());
    let role = json!({"key": "machineconfiguration.openshift.io/role", "operator": "In", "values": ["worker", "gpu"]});
    pool.spec["machineConfigSelector"] = json!({"matchExpressions": [role]});
    pool.spec["configuration"] =
        json!({"source": [{"apiVersion": agent_api::crd::API_VERSION, "kind": "KubeletConfig", "name": "in-use"}]});
    let spec: agent_api::crd::pool::PoolSpec = serde_json::from_value(pool.spec).unwrap();
    Inputs::select(
        &pool.metadata,
        &spec,
        spec.configuration.as_ref().unwrap().sources(),
        &[],
        machine_configs.iter(),
        kubelet_configs.iter(),
    )
}

fn outcome(machine_configs: &[MachineConfig], kubelet_configs: &[KubeletConfig]) -> Rendering {
    render("worker", &select(machine_configs, kubelet_configs), None)
}

/// As a node reads it.
fn desired(outcome: &Rendering) -> Desired {
    extract(&outcome.result.as_ref().unwrap().manifest(&Meta::default())).unwrap()
}

fn fields(content: &Content) -> Value {
    let mut fields = document::parse(content.bytes()).unwrap().value;
    assert_eq!(fields.remove("kind").unwrap(), "KubeletConfiguration");
    fields.remove("apiVersion").unwrap();
    fields.into()
}

fn verdict_on(config: &KubeletConfig, outcome: &Rendering) -> StatusCondition {
    verdict::conditions(config, &[("worker", outcome)]).pop().unwrap()
}

#[test]
fn without_a_complete_file_the_result_is_an_overlay_that_keeps_false_zero_and_null() {
    let asked = json!({"cpuCFSQuota": false, "podPidsLimit": 0, "maxPods": null});
    let desired = desired(&outcome(&[], &[kubelet_config("a", asked.clone())]));
    assert!(desired.complete.is_none());
    assert_eq!(desired.overlays.values().map(fields).collect::<Vec<_>>(), [asked]);
}

#[test]
fn a_complete_file_is_merged_onto() {
    let base = [complete("01", "worker", "maxPods: 250\npodPidsLimit: 4096\nsyncFrequency: 2m\ncpuCFSQuota: true\n")];
    let asked = json!({"cpuCFSQuota": false, "podPidsLimit": 0, "maxPods": null, "syncFrequency": "0s"});
    let desired = desired(&outcome(&base, &[kubelet_config("a", asked)]));
    assert!(desired.overlays.is_empty());
    assert_eq!(
        fields(&desired.complete.unwrap()),
        json!({"cpuCFSQuota": false, "podPidsLimit": 0, "syncFrequency": "2m"})
    );
}

#[test]
fn reserved_cpus_displace_the_reserved_cgroup_of_the_base_but_not_one_that_is_asked_for() {
    let lines = "systemReservedCgroup: /system.slice\nenforceNodeAllocatable: [pods, system-reserved-compressible]\n";
    let base = [complete("01", "worker", lines)];
    let desired = desired(&outcome(&base, &[kubelet_config("a", json!({"reservedSystemCPUs": "0"}))]));
    assert_eq!(
        fields(&desired.complete.unwrap()),
        json!({"reservedSystemCPUs": "0", "enforceNodeAllocatable": ["pods"]})
    );
    let both = kubelet_config("a", json!({"reservedSystemCPUs": "0", "systemReservedCgroup": "/system.slice"}));
    assert!(outcome(&base, &[both]).result.unwrap_err().to_string().contains("cannot be combined"));
}

#[test]
fn the_last_complete_file_is_passed_on_byte_for_byte_and_worker_comes_first() {
    let base =
        [complete("00-gpu", "gpu", "maxPods:   50 # few\n"), complete("99", "worker", ""), complete("zz", "other", "")];
    assert_eq!(desired(&outcome(&base, &[])).complete.unwrap(), format!("{HEADER}maxPods:   50 # few\n").into());
}

#[test]
fn kubelet_configs_beat_the_overlays_of_machine_configs() {
    let overlay =
        machine_config("50", "worker", "/etc/openshift/kubelet.conf.d/zz.conf", &format!("{HEADER}maxPods: 50\n"));
    let desired =
        desired(&outcome(&[complete("01", "worker", ""), overlay], &[kubelet_config("a", json!({"maxPods": 60}))]));
    assert_eq!(
        desired.overlays.values().map(fields).collect::<Vec<_>>(),
        [json!({"maxPods": 50}), json!({"maxPods": 60})]
    );
}

#[test]
fn other_content_is_named_and_left_out() {
    let outcome = outcome(&[machine_config("pull", "worker", "/var/lib/kubelet/config.json", "secret")], &[]);
    assert!(outcome.result.as_ref().unwrap().is_empty());
    assert!(outcome.ignored[0].starts_with("pull (1 file"), "{:?}", outcome.ignored);
}

#[test]
fn kubelet_configs_combine_in_name_order_and_the_loser_is_told() {
    let configs = [
        kubelet_config("b", json!({"maxPods": 60, "systemReserved": {"cpu": "1"}, "podPidsLimit": 4096})),
        kubelet_config("a", json!({"maxPods": 50, "systemReserved": {"memory": "1Gi"}, "podPidsLimit": 4096})),
    ];
    let outcome = outcome(&[], &configs);
    assert_eq!(
        fields(desired(&outcome).overlays.values().next().unwrap()),
        json!({"maxPods": 60, "systemReserved": {"cpu": "1", "memory": "1Gi"}, "podPidsLimit": 4096})
    );
    assert_eq!(outcome.notes["a"].conflicts, [Conflict { field: "maxPods".into(), winner: "b".into() }]);
    assert!(outcome.notes["b"].conflicts.is_empty());
    let loser = verdict_on(&configs[1], &outcome);
    assert!(loser.kind == "Success" && loser.message.contains("overridden by KubeletConfig b"), "{loser:?}");
}

#[test]
fn the_name_follows_the_content_and_the_fingerprint_the_inputs() {
    let of = |name, pods| {
        let configs = [kubelet_config(name, json!({"maxPods": pods}))];
        (outcome(&[], &configs).result.unwrap().name, select(&[], &configs).fingerprint())
    };
    let (first, renamed, edited) = (of("a", 50), of("b", 50), of("a", 51));
    assert!(first.0 == renamed.0 && first.0 != edited.0 && first.0.len() == "rendered-worker-".len() + 32);
    assert!(first.1 != renamed.1 && first.1 != edited.1 && first == of("a", 50));
}

#[test]
fn an_invalid_kubelet_config_fails_alone_and_stops_the_render() {
    let configs = [kubelet_config("a", json!({"MaxPods": 50})), kubelet_config("b", json!({"podPidsLimit": 4096}))];
    let outcome = outcome(&[], &configs);
    assert!(outcome.result.as_ref().unwrap_err().to_string().starts_with("KubeletConfig a: MaxPods"));
    let [bad, good] = configs.each_ref().map(|config| verdict_on(config, &outcome));
    assert!(bad.kind == "Failure" && bad.message.contains("maxPods"), "{bad:?}");
    assert!(good.kind == "Success" && good.message.contains("keeps its present config"), "{good:?}");
}

#[test]
fn rules_that_span_kubelet_configs_are_judged_on_the_whole() {
    let base = [complete("01", "worker", "")];
    let high = || kubelet_config("a", json!({"imageGCHighThresholdPercent": 70}));
    assert!(outcome(&base, &[high(), kubelet_config("b", json!({"imageGCLowThresholdPercent": 60}))]).result.is_ok());
    assert_eq!(verdict_on(&high(), &outcome(&base, &[high()])).kind, "Failure");
}

#[test]
fn a_broken_machine_config_is_not_blamed_on_a_kubelet_config() {
    for lines in ["maxPods: [", "maxPods: many"] {
        let config = [kubelet_config("a", json!({"podPidsLimit": 4096}))];
        let outcome = outcome(&[complete("01", "worker", lines)], &config);
        assert!(
            outcome.result.as_ref().unwrap_err().to_string().starts_with("MachineConfig 01: "),
            "{:?}",
            outcome.result
        );
        assert_eq!(verdict_on(&config[0], &outcome).kind, "Success");
    }
}

#[test]
fn requests_travel_in_a_marked_overlay_and_never_in_the_complete_file() {
    let mut object = kubelet_config_object("a", json!({"maxPods": "vcpus * 10", "podPidsLimit": 4096}));
    object["spec"]["autoSizingReserved"] = true.into();
    let desired = desired(&outcome(&[complete("base", "worker", "maxPods: 50\n")], &[view(object)]));
    let literal = json!({"maxPods": 50, "podPidsLimit": 4096, "systemReserved": {"ephemeral-storage": "1Gi"}});
    assert_eq!(fields(desired.complete.as_ref().unwrap()), literal);
    assert_eq!(desired.combined_overlays()["kind"], "SizedKubeletConfiguration");
    let requested: Vec<_> = desired.requests().into_iter().map(|request| request.field).collect();
    assert_eq!(requested, ["maxPods", "systemReserved.cpu", "systemReserved.memory"]);
}

#[test]
fn an_expression_is_refused_for_a_fault_or_for_failing_at_every_size() {
    let verdict = |expression: &str| {
        let config = [kubelet_config("a", json!({"kubeReserved": {"memory": expression}}))];
        let verdict = verdict_on(&config[0], &outcome(&[], &config));
        format!("{}: {}", verdict.kind, verdict.message)
    };
    assert!(verdict("memory_mib / / 2").starts_with("Failure: Error: kubeReserved.memory: at character 14 "));
    assert!(verdict("0 - memory_mib").contains("which is negative"));
    assert!(verdict("memory_mib - 262144").starts_with("Success"));
}

#[test]
fn a_kubelet_config_without_a_pool_says_which_labels_are_missing() {
    let verdict = verdict::conditions(&kubelet_config("a", json!({"maxPods": 50})), &[]).pop().unwrap();
    assert_eq!((&*verdict.kind, &*verdict.reason), ("Failure", "NoPool"));
    assert!(verdict.message.contains("pools.operator.machineconfiguration.openshift.io/worker="), "{verdict:?}");
}

#[test]
fn breaking_a_selector_withdraws_nothing_and_stops_no_other_pool() {
    let broken = |name: &str| [view(json!({"metadata": {"name": name}, "spec": {"machineConfigPoolSelector": {}}}))];
    assert!(outcome(&[], &broken("in-use")).result.unwrap_err().to_string().contains("machineConfigPoolSelector"));
    assert!(outcome(&[], &broken("other")).result.is_ok());
}

#[test]
fn a_null_that_kubectl_apply_dropped_still_counts() {
    let mut object = kubelet_config_object("a", json!({"systemReserved": {}, "podPidsLimit": 5000}));
    let applied =
        kubelet_config_object("a", json!({"systemReserved": {"cpu": null}, "maxPods": null, "podPidsLimit": null}));
    object["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": applied.to_string()});
    assert_eq!(
        Value::from(view::<KubeletConfig>(object).overlay.unwrap()),
        json!({"systemReserved": {"cpu": null}, "maxPods": null, "podPidsLimit": 5000})
    );
}

fn rendered(pods: i64) -> Rendered {
    outcome(&[], &[kubelet_config("a", json!({"maxPods": pods}))]).result.unwrap()
}

/// Later for more pods.
fn stored(pods: i64) -> Value {
    let mut manifest = rendered(pods).manifest(&rendered(pods).stamp(&Meta::default(), Some("uid")));
    manifest["metadata"]["creationTimestamp"] = json!(jiff::Timestamp::from_second(pods).unwrap());
    manifest
}

fn actions(archive: &mut Archive, stored: &[Value], pools: &[(&str, &str)], in_use: &[i64]) -> Vec<UpkeepAction> {
    let stored: Vec<MachineConfig> = stored.iter().cloned().map(view).collect();
    let stored: Vec<&MachineConfig> = stored.iter().collect();
    let in_use: BTreeSet<String> = in_use.iter().map(|pods| rendered(*pods).name).collect();
    archive.review(&stored, &in_use);
    archive.actions(&stored, &pools.iter().copied().collect(), &in_use)
}

const POOL: &[(&str, &str)] = &[("worker", "uid")];

#[test]
fn unused_configs_are_pruned_but_for_the_newest_few() {
    let all: Vec<Value> = (50..56).map(stored).collect();
    let pruned = [52, 51].map(|pods| UpkeepAction::Prune { name: rendered(pods).name });
    assert_eq!(actions(&mut Archive::default(), &all, POOL, &[50]), pruned);
}

#[test]
fn a_config_that_is_edited_or_deleted_is_restored() {
    let mut archive = Archive::default();
    assert_eq!(actions(&mut archive, &[stored(50)], POOL, &[50]), []);
    let mut edited = stored(50);
    edited["spec"] = stored(51)["spec"].take();
    edited["metadata"]["annotations"] = json!({});
    assert!(!archive.is_intact(&view(edited.clone())) && archive.is_intact(&view(stored(50))));
    for damaged in [vec![edited], vec![]] {
        let actions = actions(&mut archive, &damaged, POOL, &[50]);
        let [UpkeepAction::Update { manifest, .. } | UpkeepAction::Create { manifest, .. }] = &actions[..] else {
            panic!("{actions:?}")
        };
        assert_eq!(manifest["spec"], stored(50)["spec"]);
    }
}

#[test]
fn an_older_controllers_configs_are_restamped_in_place_used_or_not() {
    let mut old = [stored(50), stored(51)];
    for config in &mut old {
        config["metadata"]["annotations"][openshift::CONTROLLER_VERSION] = json!("0.0.0");
    }
    let actions = actions(&mut Archive::default(), &old, POOL, &[50]);
    assert_eq!(actions.len(), 2);
    for action in actions {
        let UpkeepAction::Update { manifest, .. } = action else { panic!("{action:?}") };
        assert_eq!(manifest["metadata"]["annotations"][openshift::CONTROLLER_VERSION], VERSION);
    }
}

#[test]
fn a_config_in_use_is_freed_from_its_deleted_pool_and_stays_protected() {
    let actions = actions(&mut Archive::default(), &[stored(50), stored(51)], &[], &[50]);
    let [UpkeepAction::Prune { .. }, UpkeepAction::Update { manifest, .. }] = &actions[..] else {
        panic!("{actions:?}")
    };
    assert_eq!(manifest["metadata"]["ownerReferences"], json!([]));
    assert!(extract(manifest).unwrap().pool_owned);
}

#[test]
fn another_controllers_configs_are_left_alone() {
    let theirs = json!({"metadata": {"name": "rendered-worker-39c9df4a2c026c3149a02abe6f88cfc8"}, "spec": {}});
    assert_eq!(actions(&mut Archive::default(), &[theirs], &[], &[]), []);
}

#[test]
fn a_value_that_stands_gets_a_warning_and_blocks_no_other_change() {
    let asked = |memory| {
        [kubelet_config("k", json!({"systemReserved": {"memory": memory}, "nodeLabels": {"a": "b"}, "maxPods": 9}))]
    };
    let current = machine_config(
        "r",
        "",
        OVERLAY_PATH,
        &format!("{HEADER}systemReserved: {{memory: 512m}}\nnodeLabels: {{a: b}}"),
    );
    let after_an_upgrade = |memory| render("worker", &select(&[], &asked(memory)), Some(&current));
    let kept = after_an_upgrade("512m");
    assert_eq!((kept.result.is_ok(), kept.notes["k"].problems.len()), (true, 2));
    assert!(after_an_upgrade("256m").result.is_err() && outcome(&[], &asked("512m")).result.is_err());
}

#[test]
fn an_object_accepts_the_risk_of_its_own_value_only_and_a_node_learns_of_it() {
    let accepting = |name| {
        let mut object = kubelet_config_object(name, json!({"podPidsLimit": 8}));
        object["metadata"]["annotations"] = json!({agent_api::annotations::ACCEPT_RISK: "podPidsLimit"});
        view::<KubeletConfig>(object)
    };
    let overlays = desired(&outcome(&[], &[accepting("a")])).overlays;
    assert_eq!(overlays.values().flat_map(accepted_risk::read).collect::<Vec<_>>(), ["podPidsLimit"]);
    assert!(outcome(&[], &[accepting("a"), kubelet_config("b", json!({"podPidsLimit": 9}))]).result.is_err());
}
