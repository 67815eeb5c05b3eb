//! Running pods as a Deployment or a DaemonSet makes them: about 7 KB each with their managed fields.

use crate::fleet;
use crate::support::*;

pub const PER_NODE: usize = 10;
const OF_DAEMON_SETS: usize = 3;
const NAMESPACES: usize = 20;
const STARTED: &str = "2026-01-01T00:00:00Z";

pub fn prepare(lab: &Lab) {
    for namespace in (0..NAMESPACES).map(|number| format!("team-{number}")) {
        fleet::create(lab, "/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        fleet::create(lab, &accounts, &json!({"metadata": {"name": "default"}}));
    }
}

pub fn create_on(lab: &Lab, node: &str, index: usize) {
    for slot in 0..PER_NODE {
        let number = index * PER_NODE + slot;
        let (kind, owner) = if slot < OF_DAEMON_SETS { ("DaemonSet", slot) } else { ("ReplicaSet", 3 + number % 397) };
        let (app, collection) =
            (format!("service-{owner}"), format!("/api/v1/namespaces/team-{}/pods", owner % NAMESPACES));
        let name = format!("{app}-7d9f8c6b54-{number:05x}");
        let metadata = json!({
            "name": name,
            "labels": {"app.kubernetes.io/name": app, "app.kubernetes.io/version": "v1.2.3", "pod-template-hash": "7d9f8c6b54"},
            "annotations": {"prometheus.io/scrape": "true", "checksum/config": format!("{owner:064x}")},
            "ownerReferences": [{
                "apiVersion": "apps/v1", "kind": kind, "name": app, "controller": true,
                "uid": format!("{owner:08x}-0000-4000-8000-000000000000"),
            }],
        });
        fleet::create(lab, &collection, &json!({"metadata": metadata, "spec": spec(node, &app)}));
        lab.patch(&format!("{collection}/{name}/status"), &json!({"status": status(&app, number)}));
    }
}

fn image(app: &str) -> String {
    format!("registry.example/team/{app}")
}

fn spec(node: &str, app: &str) -> Value {
    let setting = |number| json!({"name": format!("SETTING_{number}"), "value": "https://backend.example:8443"});
    let probe = json!({"httpGet": {"path": "/healthz", "port": "http"}});
    json!({
        "nodeName": node,
        "nodeSelector": {"kubernetes.io/hostname": node},
        "volumes": [{"name": "config", "configMap": {"name": app}}],
        "containers": [{
            "name": "main",
            "image": format!("{}:v1.2.3", image(app)),
            "env": (0..6).map(setting).collect::<Vec<_>>(),
            "ports": [{"name": "http", "containerPort": 8080}],
            "resources": {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}},
            "readinessProbe": probe,
            "livenessProbe": probe,
            "securityContext": {"runAsNonRoot": true, "allowPrivilegeEscalation": false},
            "volumeMounts": [{"name": "config", "mountPath": "/etc/service"}],
        }],
    })
}

fn status(app: &str, number: usize) -> Value {
    let condition = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": STARTED});
    let address = format!("100.64.{}.{}", number / 250 % 250, number % 250);
    json!({
        "phase": "Running", "startTime": STARTED, "podIP": address, "podIPs": [{"ip": address}],
        "conditions": (["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition)),
        "containerStatuses": [{
            "name": "main", "ready": true, "started": true, "restartCount": 0,
            "state": {"running": {"startedAt": STARTED}},
            "image": format!("{}:v1.2.3", image(app)),
            "imageID": format!("{}@sha256:{:064x}", image(app), app.len()),
            "containerID": format!("containerd://{number:064x}"),
            "allocatedResources": {"cpu": "250m", "memory": "512Mi"},
        }],
    })
}
