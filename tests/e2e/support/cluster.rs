//! Objects in the lab's API server.

use serde_json::{Value, json};

use super::{Lab, Output, run, run_with_input, shared, wait_for};

const OUR_KINDS: [&str; 3] = ["machineconfigs", "machineconfigpools", "kubeletconfigs"];

impl Lab {
    /// Costs a tenth of a second of processor time: poll with `get` instead.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.try_kubectl(arguments).ok()
    }

    pub fn try_kubectl(&self, arguments: &[&str]) -> Output {
        run(self.script("kubectl").args(arguments))
    }

    /// `kubectl apply` of any number of YAML documents.
    #[track_caller]
    pub fn apply_yaml(&self, yaml: &str) {
        let arguments = ["apply", "--server-side", "--force-conflicts", "-f", "-"];
        run_with_input(self.script("kubectl").args(arguments), yaml).ok();
    }

    /// Stands in for a cluster-scoped CRD of another project. It takes any fields.
    pub fn install_untyped_crd(&self, group: &str, kind: &str, subresources: &Value) {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        self.apply(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "subresources": subresources, "schema": schema}],
            },
        }));
    }

    /// Creates or updates one object, without kubectl, and returns it as stored.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.try_apply(object).unwrap()
    }

    pub fn try_apply(&self, object: &Value) -> Result<Value, String> {
        let path = format!("{}?fieldManager=e2e&force=true", path_of(object));
        self.api.request("PATCH", &path, "application/apply-patch+yaml", Some(object))
    }

    /// Takes an API path, such as `/api/v1/nodes/node1`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.try_get(path).unwrap()
    }

    pub fn try_get(&self, path: &str) -> Result<Value, String> {
        self.api.request("GET", path, "application/json", None)
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].as_array().cloned().unwrap_or_default()
    }

    /// A JSON merge patch.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.api.request("PATCH", path, "application/merge-patch+json", Some(patch)).unwrap()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.api.request("DELETE", path, "application/json", None).unwrap();
    }

    /// Our CRDs and RBAC, and no workload.
    pub fn install_api(&self) {
        self.install_manifests(&["--crds", "--no-controller", "--no-daemonset", "--open-configz"]);
        self.wait_for_crds();
    }

    /// OpenShift's own CRDs with our RBAC. Where those are not at hand, it installs ours and returns false.
    pub fn install_openshift_api(&self) -> bool {
        let Some(crds) = shared("reference/upstream/crds") else {
            self.install_api();
            return false;
        };
        let read = |kind| std::fs::read_to_string(crds.join(format!("{kind}.crd.yaml"))).unwrap();
        self.apply_yaml(&OUR_KINDS.map(read).join("\n---\n"));
        self.install_manifests(&["--no-controller", "--no-daemonset", "--open-configz"]);
        self.wait_for_crds();
        true
    }

    /// `kubelet-agent manifests FLAGS | kubectl apply -f -`
    pub fn install_manifests(&self, flags: &[&str]) {
        self.apply_yaml(&self.cli(&[&["manifests"], flags].concat()).ok());
    }

    /// A file in the lab's folder with the credentials of a service account.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> std::path::PathBuf {
        let token = self.kubectl(&["create", "token", "-n", namespace, account]);
        let admin = std::fs::read_to_string(self.dir().join("admin.kubeconfig")).unwrap();
        let (cluster, _) = admin.split_once("\nusers:").unwrap();
        let path = self.dir().join(format!("{account}.kubeconfig"));
        std::fs::write(&path, format!("{cluster}\nusers: [{{name: lab, user: {{token: {token}}}}}]\n")).unwrap();
        path
    }

    pub fn wait_for_crds(&self) {
        for kind in OUR_KINDS {
            wait_for(kind, || self.try_get(&format!("/apis/machineconfiguration.openshift.io/v1/{kind}")));
        }
    }
}

/// The API path of an object whose plural is regular, or a policy.
pub fn path_of(object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let version = text("/apiVersion").expect("no apiVersion");
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = text("/metadata/namespace").map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    let kind = text("/kind").expect("no kind").to_lowercase().replace("policy", "policie");
    format!("/{root}/{version}{namespace}/{kind}s/{}", text("/metadata/name").expect("no name"))
}

pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// A pod that sleeps, labelled `app=NAME`. It has no controller, and lets a drain evict it all the same.
pub fn pod(name: &str, node: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": {"app": name}, "annotations": {SAFE_TO_EVICT: "true"}},
        "spec": {
            "nodeName": node,
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "main", "image": "localhost/busybox:lab", "imagePullPolicy": "Never"}],
        },
    })
}
