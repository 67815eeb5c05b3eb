//! `check` on several files and folders, `-o github`, and `schema`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const API: &str = "apiVersion: machineconfiguration.openshift.io/v1";

/// Its first field is on line 7.
pub fn config(name: &str, pool: &str, fields: &str) -> String {
    format!(
        "{API}\nkind: KubeletConfig\nmetadata: {{name: {name}}}\nspec:\n  machineConfigPoolSelector: {{matchLabels: \
         {{pools.operator.machineconfiguration.openshift.io/{pool}: ''}}}}\n  kubeletConfig:\n    {}\n",
        fields.replace('\n', "\n    ")
    )
}

pub fn base(lines: &str) -> String {
    let mut object = machine_config(json!([kubelet_entry(format!("{HEAD}{lines}\n"))]));
    object["metadata"]["labels"] = json!({"machineconfiguration.openshift.io/role": "worker"});
    format!("{object:#}")
}

/// `check WORDS`, in a folder of these files.
pub fn check_in(files: &[(&str, String)], words: &str) -> Checked {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    run(Command::new(BINARY).current_dir(&folder).arg("check").args(words.split(' ')), "")
}

#[test]
fn configs_that_pass_alone_are_refused_together_only_in_the_same_pool() {
    let files = |pool| {
        let high = config("high", "worker", "imageGCHighThresholdPercent: 82");
        [("a.yaml", high), ("b.yaml", config("low", pool, "maxPods: 200\nimageGCLowThresholdPercent: 84"))]
    };
    check_in(&files("worker"), "a.yaml").exits(0);
    check_in(&files("worker"), "b.yaml").exits(0);
    check_in(&files("master"), "a.yaml b.yaml").exits(0).says("Pool master (assumed): KubeletConfig/low\n");
    check_in(&files("gpu"), "a.yaml b.yaml")
        .exits(REFUSED)
        .says("Pool gpu (assumed): KubeletConfig/high, KubeletConfig/low");
    check_in(&files("worker"), "a.yaml b.yaml").exits(REFUSED).says("error: a.yaml:7: imageGCHighThresholdPercent: ");
    let annotated = check_in(&files("worker"), ". -o github").exits(REFUSED);
    assert!(annotated.stdout.starts_with("::error file=a.yaml,line=7,title=imageGCHighThresholdPercent::"));
}

#[test]
fn the_later_name_wins_and_the_loser_is_told() {
    let files = [("1.yaml", config("z", "worker", "maxPods: 200")), ("2.yaml", config("a", "worker", "maxPods: 300"))];
    let found = check_in(&files, "1.yaml 2.yaml -o json").exits(0).json();
    assert_eq!(found["pools"][0]["sources"], json!(["KubeletConfig/a", "KubeletConfig/z"]));
    let message = "is overridden by KubeletConfig z";
    let expected = json!({"file": "2.yaml", "line": 7, "severity": "warning", "code": "Overridden", "field": "maxPods", "message": message});
    assert_eq!(found["problems"], json!([expected]));
}

#[test]
fn a_machine_config_is_the_base_of_its_pools_and_answers_for_its_own_values() {
    let soft = config("soft", "gpu", "evictionSoft: {memory.available: 1Gi}");
    let with = |lines| check_in(&[("base.json", base(lines)), ("soft.yaml", soft.clone())], ".");
    with("evictionSoftGracePeriod: {memory.available: 1m}").exits(0).says("MachineConfig/test, KubeletConfig/soft");
    with("maxPods: 9").exits(REFUSED).says("soft.yaml:7: evictionSoft");
    with("port: 99999").exits(REFUSED).says("base.json:1: port: ");
}

#[test]
fn given_pools_decide_and_their_own_faults_are_found() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/pools");
    let stray = [("stray.yaml", config("stray", "wroker", "maxPods: 9"))];
    let checked = check_in(&stray, &format!("{examples} stray.yaml")).exits(0).says("Pool worker: KubeletConfig/");
    checked.says("warning: stray.yaml:1: no pool among these files takes it");
    let pool = format!("{API}\nkind: MachineConfigPool\nmetadata: {{name: p}}\nspec: {{maxUnavailable: lots}}\n");
    check_in(&[("pool.yaml", pool)], ".").exits(REFUSED).says("pool.yaml:4: ").says("maxUnavailable");
    let no_selector = format!("{API}\nkind: KubeletConfig\nmetadata: {{name: k}}\nspec: {{kubeletConfig: {{}}}}\n");
    check_in(&[("k.yaml", no_selector)], ".").exits(REFUSED).says("selects no MachineConfigPool");
}

#[test]
fn other_configs_are_judged_alone_and_other_objects_are_counted() {
    let files = [
        ("kubelet.yaml", format!("{HEAD}maxPods: many\n")),
        ("values.yaml", "port: 80\n".to_owned()),
        ("app.yaml", "kind: Deployment\n".to_owned()),
    ];
    check_in(&files, ".").exits(REFUSED).says("kubelet.yaml:3: maxPods").says("2 other objects (Deployment, no kind)");
    check_in(&files, "values.yaml app.yaml").exits(REFUSED).says("holds no KubeletConfig");
    check_in(&files[1..], ".").exits(REFUSED).says("holds no KubeletConfig");
}

#[test]
fn options_reach_each_pool_and_an_old_folder_is_compared_by_pool() {
    let files = [
        ("old/a.yaml", config("a", "worker", "maxPods: 100")),
        ("new/a.yaml", config("a", "worker", "maxPods: 200\nfeatureGates: {DynamicKubeletConfig: true}")),
    ];
    check_in(&files, "new --against old").says("100 -> 200");
    check_in(&files, "old --kubelet-flags=--max-pods=5").exits(0).says("maxPods is overridden by --max-pods=5");
    let locked = [("a.yaml", config("a", "worker", "featureGates: {SidecarContainers: false}"))];
    check_in(&locked, ". --kubelet-version 1.31").exits(0);
    check_in(&locked, ". --kubelet-version 1.34").exits(REFUSED).says("a.yaml:7: featureGates.SidecarContainers");
}

#[test]
fn one_file_with_several_objects_or_only_a_pool_is_judged_as_pools() {
    let stream = [config("a", "worker", "maxPods: 9"), config("b", "gpu", "maxPods: 8")].join("---\n");
    assert_eq!(check(&stream, &["-o", "json"]).exits(0).json()["pools"].as_array().unwrap().len(), 2);
    let pool =
        |most| format!("{API}\nkind: MachineConfigPool\nmetadata: {{name: p}}\nspec: {{maxUnavailable: {most}}}\n");
    check(pool("2"), &[]).exits(0);
    check(pool("lots"), &[]).exits(REFUSED).says("maxUnavailable");
    check(pool("lots") + "---\n" + &config("a", "worker", "maxPods: 9"), &[]).exits(REFUSED).says("maxUnavailable");
}

#[test]
fn an_annotation_of_one_file_has_a_line_of_that_file() {
    let files = [("k.yaml", config("a", "worker", "port: 99999")), ("m.json", base("maxPods: 9\nport: 99999"))];
    check_in(&files, "k.yaml -o github").exits(REFUSED).says("::error file=k.yaml,line=7,title=port::port: ");
    check_in(&files, "m.json -o github").says("file=m.json,line=1,title=port::port: on line 4 of the embedded config");
}

#[test]
fn the_schemas_are_plain_json_schema() {
    let schema = |words: &[&str]| -> Value {
        let printed = run(Command::new(BINARY).arg("schema").args(words), "").exits(0);
        assert!(!printed.stdout.contains("\"x-kubernetes") && !printed.stdout.contains("\"nullable\""));
        printed.json()
    };
    let fields = &schema(&[])["properties"]["spec"]["properties"]["kubeletConfig"];
    assert_eq!(fields["properties"]["maxPods"]["type"], json!(["integer", "string", "null"]));
    assert_eq!(fields["additionalProperties"], Value::Null);
    let file = schema(&["kubeletconfiguration", "--strict"]);
    assert_eq!(file["properties"]["maxPods"]["type"], json!(["integer", "null"]));
    assert_eq!(file["properties"]["logging"]["additionalProperties"], false);
    assert_eq!(file["properties"]["featureGates"]["additionalProperties"]["type"], json!(["boolean", "null"]));
}

#[test]
fn a_folder_passes_nothing_that_it_has_not_judged() {
    let good = include_str!("../../docs/examples/max-pods.yaml");
    let check_beside = |content: &[u8], flags: &[&str]| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("good.yaml"), good).unwrap();
        std::fs::write(folder.path().join("other.yaml"), content).unwrap();
        let mut command = std::process::Command::new(crate::support::BINARY);
        crate::support::run(command.arg("check").arg(folder.path()).args(flags), "")
    };
    let utf16_without_a_mark: Vec<u8> = good.encode_utf16().flat_map(u16::to_le_bytes).collect();
    check_beside(&utf16_without_a_mark, &[]).exits(3).says("other.yaml");
    let policy = "{apiVersion: kubeletagent.io/v1alpha1, kind: RolloutPolicy, metadata: {name: worker}, spec: {}}";
    check_beside(format!("---\n{policy}").as_bytes(), &[]).exits(3).says("kubelet-agent.io/v1alpha1");
    check_beside(b"", &["--against", "old", "--node-disruption-policy", "policy"]).exits(2).says("one at a time");
}
