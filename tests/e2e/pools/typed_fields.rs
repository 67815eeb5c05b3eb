//! The KubeletConfig CRD with the kubelet's fields, over objects that were stored when it had none.

use super::objects::*;
use crate::support::*;

const CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/kubeletconfigs.machineconfiguration.openshift.io";
const FIELDS: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/kubeletConfig";

#[test]
fn the_api_server_explains_and_types_the_fields_and_opens_what_it_stored_before() {
    let lab = Lab::up(0);
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    lab.wait_for_crds();
    let wrong = kubelet_config("probe", "none", json!({"podPidsLimit": "many"}));
    let set_schema = |schema: &Value| {
        let mut crd = lab.get(CRD);
        *crd.pointer_mut(FIELDS).unwrap() = schema.clone();
        lab.patch(CRD, &json!({"spec": crd["spec"]}));
    };
    let typed = lab.get(CRD).pointer(FIELDS).unwrap().clone();
    set_schema(&json!({"type": "object", "nullable": true, "x-kubernetes-preserve-unknown-fields": true}));
    wait_for("the old schema", || lab.try_apply(&wrong));
    let mistakes = json!({
        "podPidsLimit": "many", "clusterDNS": {"a": "b"}, "logging": [1], "featureGates": {"A": "yes"},
        "evictionHard": {"memory": {"available": "1Gi"}}, "port": null, "future": {"a": [null]},
    });
    let stored = lab.apply(&kubelet_config("stored", "worker", mistakes.clone()));
    lab.apply(&kubelet_config("map", "none", json!({"maxPods": {"a": 1}})));

    set_schema(&typed);
    let file = lab.dir().join("wrong.json");
    std::fs::write(&file, kubelet_config("new", "none", json!({"podPidsLimit": "many"})).to_string()).unwrap();
    let apply = || lab.try_kubectl(&["apply", "--dry-run=server", "-f", file.to_str().unwrap()]);
    wait_for("a refusal", || {
        apply().stderr.contains("spec.kubeletConfig.podPidsLimit in body must be of type integer")
    });
    assert_eq!(lab.get(&path_of(&stored))["spec"]["kubeletConfig"], mistakes);
    let explain = || lab.try_kubectl(&["explain", "kubeletconfig.spec.kubeletConfig.authorization.mode"]).stdout;
    wait_for("a description", || explain().contains("mode <string>") && explain().contains("AlwaysAllow"));

    let _controller = lab.controller(&[]);
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_kubelet_config("stored", "Failure", "podPidsLimit: must be a whole number");
    lab.wait_kubelet_config("map", "Failure", "maxPods: must be a whole number");
    lab.kubectl(&["label", "kubeletconfig", "probe", "seen=yes"]);
    lab.kubectl(&["delete", "kubeletconfig", "map"]);

    let good = json!({
        "maxPods": 9, "port": null, "future": {"a": 1}, "logging": {"flushFrequency": 0, "future": 1},
        "evictionHard": {"memory.available": null}, "memoryThrottlingFactor": 0.8,
        "reservedMemory": [{"numaNode": 0, "limits": {"memory": 1.5}, "future": 1}],
    });
    assert_eq!(lab.apply(&kubelet_config("good", "none", good.clone()))["spec"]["kubeletConfig"], good);
    std::fs::write(&file, kubelet_config("stored", "worker", json!({"maxPods": 9})).to_string()).unwrap();
    lab.kubectl(&["replace", "-f", file.to_str().unwrap()]);
    lab.wait_kubelet_config("stored", "Success", "rendered into");
}
