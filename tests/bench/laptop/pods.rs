//! Running pods as a Deployment or a DaemonSet makes them: about 7 KB of JSON each, with their managed fields.
//!
//! Creating 50,000 through the API server takes it ten minutes. So only the first nodes' go that way, and what it has
//! stored of them is copied in etcd for the other nodes, with new names and UIDs.

use std::collections::BTreeMap;

use crate::etcd;
use crate::fleet;
use crate::support::*;

pub const PER_NODE: usize = 10;
const OF_DAEMON_SETS: usize = 3;
const NAMESPACES: usize = 20;
const STARTED: &str = "2026-01-01T00:00:00Z";

/// So many pods go into one of etcd's transactions.
const BATCH: usize = 100;

/// A pod as the API server has stored it.
struct Original {
    namespace: String,
    app: String,
    bytes: Vec<u8>,
    /// Where its name, its UID and its node's name stand in those.
    places: [Vec<usize>; 3],
}

pub fn create(lab: &Lab, nodes: &[String]) {
    for namespace in (0..NAMESPACES).map(|number| format!("team-{number}")) {
        fleet::create(lab, "/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        fleet::create(lab, &accounts, &json!({"metadata": {"name": "default"}}));
    }
    // In protobuf, a text can be replaced only by one of the same length.
    let mut by_name_length: BTreeMap<usize, Vec<Original>> = BTreeMap::new();
    let mut copies = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let numbers = index * PER_NODE..(index + 1) * PER_NODE;
        match by_name_length.get(&node.len()) {
            Some(originals) => copies.extend(originals.iter().zip(numbers).map(|(it, number)| it.copy(node, number))),
            None => {
                drop(by_name_length.insert(node.len(), numbers.map(|it| Original::create(lab, node, it)).collect()))
            }
        }
    }
    let batches: Vec<_> = copies.chunks(BATCH).collect();
    fleet::for_each_index(batches.len(), |index| etcd::put(lab, batches[index]));
    let listed = lab.get("/api/v1/pods?limit=1")["metadata"]["remainingItemCount"].take();
    assert_eq!(listed, nodes.len() * PER_NODE - 1);
}

impl Original {
    fn create(lab: &Lab, node: &str, number: usize) -> Self {
        let slot = number % PER_NODE;
        let (kind, owner) = if slot < OF_DAEMON_SETS { ("DaemonSet", slot) } else { ("ReplicaSet", 3 + number % 397) };
        let (app, namespace) = (format!("service-{owner}"), format!("team-{}", owner % NAMESPACES));
        let (name, collection) = (name(&app, number), format!("/api/v1/namespaces/{namespace}/pods"));
        let labels = json!({"app.kubernetes.io/name": app, "app.kubernetes.io/version": "v1.2.3", "pod-template-hash": "7d9f8c6b54"});
        let metadata = json!({
            "name": name,
            "labels": labels,
            "annotations": {"prometheus.io/scrape": "true", "checksum/config": format!("{owner:064x}")},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": app, "controller": true, "uid": uid(owner)}],
        });
        let pod = fleet::create(lab, &collection, &json!({"metadata": metadata, "spec": spec(node, &app)}));
        lab.patch(&format!("{collection}/{name}/status"), &json!({"status": status(&app, number)}));
        let bytes = etcd::get(lab, &key(&namespace, &name));
        let places = [&name, pod["metadata"]["uid"].as_str().unwrap(), node]
            .map(|text| (0..bytes.len()).filter(|at| bytes[*at..].starts_with(text.as_bytes())).collect());
        Self { namespace, app, bytes, places }
    }

    /// Its key and value in etcd.
    fn copy(&self, node: &str, number: usize) -> (String, Vec<u8>) {
        let (name, mut bytes) = (name(&self.app, number), self.bytes.clone());
        for (text, places) in [&name, &uid(number), node].into_iter().zip(&self.places) {
            for at in places {
                bytes[*at..][..text.len()].copy_from_slice(text.as_bytes());
            }
        }
        (key(&self.namespace, &name), bytes)
    }
}

fn name(app: &str, number: usize) -> String {
    format!("{app}-7d9f8c6b54-{number:05x}")
}

fn uid(number: usize) -> String {
    format!("{number:08x}-0000-4000-8000-000000000000")
}

fn key(namespace: &str, name: &str) -> String {
    format!("/registry/pods/{namespace}/{name}")
}

fn image(app: &str) -> String {
    format!("registry.example/team/{app}")
}

pub fn spec(node: &str, app: &str) -> Value {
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
