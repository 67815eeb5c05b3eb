//! `plan` fetches pods as protobuf, where a wrong tag would lose a field without a word.

use agent_client::listing::{Listing, Pages};
use agent_client::own_pods::{PATH, Pod};

use crate::support::*;

const POD: &str = "/api/v1/namespaces/default/pods/full";

/// With each field that we read and this API server keeps, and no two values alike.
fn pod() -> Value {
    let amounts = |cpu: &str| json!({"cpu": cpu, "memory": "1Gi"});
    let requirement = |key: &str| json!([{"key": key, "operator": "In", "values": ["node"]}]);
    let term = json!({"matchExpressions": requirement("zone"), "matchFields": requirement("metadata.name")});
    let container = json!({
        "name": "main", "image": "app", "imagePullPolicy": "Never",
        "resources": {"requests": amounts("100m"), "limits": amounts("200m")},
        "readinessProbe": {"tcpSocket": {"port": 80}},
        "volumeMounts": [{"name": "scratch", "mountPath": "/a", "readOnly": true, "recursiveReadOnly": "Enabled"}],
    });
    json!({
        "metadata": {
            "name": "full", "labels": {"app": "web"}, "finalizers": ["example.com/keep"],
            "annotations": {"karpenter.sh/do-not-disrupt": "true"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": true}],
        },
        "spec": {
            "nodeName": "node", "priorityClassName": "system-node-critical", "runtimeClassName": "heavy",
            "hostUsers": true, "hostNetwork": true,
            "containers": [container], "initContainers": [{"name": "side", "image": "proxy", "restartPolicy": "Always"}],
            "resources": {"requests": amounts("300m"), "limits": amounts("400m")},
            "nodeSelector": {"disk": "ssd"},
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}},
            "tolerations": [{"key": "gpu", "operator": "Equal", "value": "a100", "effect": "NoExecute"}],
            "securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}], "supplementalGroupsPolicy": "Strict"},
            "resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}],
            "volumes": [{"name": "scratch", "emptyDir": {"medium": "Memory"}}],
        },
    })
}

fn status() -> Value {
    let ended = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": "2026-01-02T00:00:00Z"}});
    let container = |name: &str| json!([{"name": name, "state": {"running": {}}, "lastState": ended, "allocatedResources": {"cpu": "150m"}}]);
    json!({"status": {
        "phase": "Running", "reason": "Why", "message": "In words", "startTime": "2026-01-01T00:00:00Z",
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": container("main"), "initContainerStatuses": container("side"),
    }})
}

#[test]
fn a_pod_reads_the_same_as_from_json() {
    let lab = Lab::up(0);
    let api = &lab.api;
    let create = |path, object: &Value| api.request("POST", path, "application/json", Some(object));
    let class = json!({"metadata": {"name": "heavy"}, "handler": "runc", "overhead": {"podFixed": {"cpu": "5m"}}});
    create("/apis/node.k8s.io/v1/runtimeclasses", &class).unwrap();
    create("/api/v1/namespaces/default/serviceaccounts", &json!({"metadata": {"name": "default"}})).unwrap();
    wait_for("the pod", || create("/api/v1/namespaces/default/pods", &pod()));
    lab.patch(&format!("{POD}/status"), &status());
    api.request("DELETE", POD, "application/json", None).unwrap();

    let _in_the_labs_network = api.runtime.enter();
    let read = |pages: Pages<Pod>| {
        let mut pods = Vec::new();
        api.runtime.block_on(pages.each(|page| pods.extend(page))).map(|()| format!("{pods:#?}"))
    };
    let both = |fields| {
        let listing = Listing { path: PATH, labels: "", fields, page_size: 1 };
        [read(listing.start(&api.client, 1)), read(listing.start_as_protobuf(&api.client, 1))]
    };
    let [json, protobuf] = both("metadata.name=full").map(Result::unwrap);
    assert!(json.contains("OOMKilled") && json.contains("\"5m\""), "{json}");
    assert_eq!(protobuf, json);
    let [json, protobuf] = both("no.such=field").map(Result::unwrap_err);
    assert_eq!((protobuf.code(), &protobuf), (Some(400), &json));
}
