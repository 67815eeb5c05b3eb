//! `check --size`, on the examples that are shipped.

use serde_json::{Value, json};

use crate::support::*;

const SIZES: [&str; 3] = ["2x4Gi", "8x32Gi", "64x512Gi"];

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/docs/examples/sizing/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn values(plan: &Value) -> String {
    let values = plan["sizing"]["values"].as_array().unwrap().iter();
    values.map(|it| it["value"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_providers_formula_gives_its_worked_values() {
    for (name, expected) in [
        ("openshift", ["500m 1Gi", "500m 2Gi", "820m 16Gi"]),
        ("gke", ["70m 1024Mi", "90m 3645Mi", "230m 17408Mi"]),
        ("aks", ["100m 1024Mi", "180m 2250Mi", "740m 2250Mi"]),
    ] {
        let flags = [SIZES.map(|size| ["--size", size]).concat(), vec!["-o", "json"]].concat();
        let found = check(example(name), &flags).exits(0).json();
        assert_eq!(found["sizes"].as_array().unwrap().iter().map(values).collect::<Vec<_>>(), expected, "{name}");
    }
    for (size, (pods, expected)) in SIZES.into_iter().zip([(29, "70m 574Mi"), (58, "90m 893Mi"), (737, "230m 8362Mi")])
    {
        let node = saved(format!("{HEAD}maxPods: {pods}\n"));
        let flags = ["--size", size, "--against", node.to_str().unwrap(), "-o", "json"];
        assert_eq!(values(&check(example("eks"), &flags).exits(0).json()), expected);
    }
    assert_eq!(values(&check(example("gke"), &["--size", "1x900Mi", "-o", "json"]).json()), "60m 255Mi");
}

#[test]
fn the_expression_its_inputs_and_the_result_are_shown_for_each_size() {
    let checked = check(example("proportional"), &["--size", "2x4Gi", "--size", "32x128Gi"]).exits(0);
    checked
        .says("On a node of 2x4Gi\n  maxPods                40     from min(20 + 10 * vcpus, 250), with vcpus=2\n")
        .says("kubeReserved.memory    3005Mi  from 11 * max_pods + 255, with max_pods=250\n")
        .says("only autoSizingReserved follows");
    let found = check(example("openshift"), &["-o", "json"]).exits(0).json();
    let expected = json!({"field": "systemReserved.cpu", "expression": "autoSizingReserved", "inputs": {"vcpus": 8}, "value": "500m"});
    assert_eq!((&found["sizing"]["values"][0], &found["problems"]), (&expected, &json!([])));
}

#[test]
fn a_config_is_refused_at_the_sizes_that_it_does_not_fit() {
    let overlay = "port: 1\nkubeReserved:\n  memory: 4000 + vcpus\nsystemReserved:\n  cpu: 100 * (vcpus - 2)\n";
    let at = |size| check(overlay, &["--merge", "--size", "8x32Gi", "--size", size]);
    check(overlay, &["--merge"]).exits(0);
    at("2x8Gi").exits(0);
    at("2x2Gi").exits(REFUSED).says("kubeReserved.memory (line 3): on 2x2Gi: ").says("would not start");
    at("2x4200Mi").exits(REFUSED).says("on 2x4200Mi: leaves pods only");
    at("1x8Gi").exits(REFUSED).says("systemReserved.cpu (line 5): on 1x8Gi: with vcpus=1, it gives -100");
    for everywhere in
        ["kubeReserved: {memory: memory_mib * 1024}", "{kubeReserved: {memory: 60%}, systemReserved: {memory: 60%}}"]
    {
        check(everywhere, &["--merge"]).exits(REFUSED).says("on every other size that was tried");
    }
    at("8x32").exits(2).says("as in 8x32Gi");
}

#[test]
fn a_bad_expression_has_its_line_and_place_and_hides_no_other_fault() {
    let bad = example("eks").replace("11 * max_pods", "11 * maxPods") + "    podPidsLimit: many\n";
    let checked = check(&bad, &[]).exits(REFUSED).says("podPidsLimit (line 14)").says("Refused: 2 errors");
    checked.says("kubeReserved.memory (line 13): at character 6 of the expression").says("did you mean max_pods?");
    check(&bad, &["--pools"]).exits(REFUSED).says("standard input:13: kubeReserved.memory: at character 6");
    check(format!("{HEAD}maxPods: vcpus * 8\n"), &[]).exits(REFUSED).says("only an overlay can follow");
    check("maxPods: vcpus\nmaxPods: vcpus * 8\n", &["--merge"]).exits(REFUSED).says("duplicate key");
}

#[test]
fn a_pool_is_judged_at_each_size_too() {
    let found = check(example("aks"), &["--pools", "--size", "2x4Gi", "-o", "json"]).exits(0).json();
    assert_eq!(values(&found["pools"][0]["plan"]["sizes"][0]), "100m 1024Mi");
    check(example("openshift"), &["--pools", "--size", "1x1Gi"]).exits(REFUSED).says("systemReserved.memory");
}

#[test]
fn under_openshifts_controller_only_its_own_formula_works() {
    let old = saved(HEAD);
    let flags = ["--against", old.to_str().unwrap(), "--controller", "openshift"];
    check(example("gke"), &flags).exits(REFUSED).says("only autoSizingReserved follows");
    check(example("gke"), &["--controller", "kubelet-agent"]).exits(0).says("Valid: no problems");
    check(example("gke"), &["--controller", "openshift"]).exits(2).says("--against");
    check(example("openshift"), &flags).exits(0).says("Disruption: reboot");
}
