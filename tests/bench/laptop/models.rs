//! What real nodes report after a rollout, and any number of nodes that differ from those as a fleet's do.

use crate::fleet;
use crate::objects::{KUBELET_CONFIGS, MACHINE_CONFIGS, NODES, POOLS, kubelet_config, pool};
use crate::support::*;

const REPORTS: &str = "/apis/kubelet-agent.io/v1alpha1/kubeletreports";
const ROLLOUTS: &str = "/apis/kubelet-agent.io/v1alpha1/poolrollouts";
/// With a drop-in folder, with our overlay merged into a long file, and with JSON that is rewritten at each boot.
const LAYOUTS: [&str; 3] = ["default", "kubeadm", "eks"];

pub struct Models {
    /// Each Node, and the status of its report.
    nodes: Vec<(Value, Value)>,
    /// The pool and what it is rendered from and to, each with its collection.
    objects: Vec<(&'static str, Value)>,
}

impl Models {
    pub fn from_real_nodes() -> Self {
        let lab = Lab::with_layouts(&LAYOUTS);
        lab.install_rbac(&["--crds", "--no-default-pool", "--open-configz"]);
        lab.wait_for_crds();
        lab.nodes().for_each(|node| node.install_agent());
        lab.nodes().for_each(|node| drop(node.wait_reason("NoDesiredConfig")));
        let _controller = lab.controller(&[]);
        let tuning = json!({"podPidsLimit": 4096, "containerLogMaxSize": "50Mi", "imageMaximumGCAge": "168h"});
        lab.apply(&kubelet_config("tuning", "worker", tuning));
        lab.apply(&pool("worker", "100%", "0s"));
        lab.wait_pool("worker", "Updated", "True", "");
        let model = |node: Node| {
            wait_for("a report with the running values", || {
                let status = lab.try_get(&format!("{REPORTS}/{}", node.name)).ok()?["status"].take();
                let object = node.object();
                let is_current = status["agent"]["state"] == "Done"
                    && status["agent"]["currentConfig"] == Annotations::of(&object).current()
                    && status["kubelet"]["running"]["configz"]["podPidsLimit"] == 4096;
                is_current.then_some((object, status))
            })
        };
        let objects = [POOLS, MACHINE_CONFIGS, KUBELET_CONFIGS, ROLLOUTS]
            .map(|path| lab.list(path).into_iter().map(move |it| (path, it)));
        Self { nodes: lab.nodes().map(model).collect(), objects: objects.into_iter().flatten().collect() }
    }

    pub fn create_pool(&self, lab: &Lab) {
        for (collection, object) in &self.objects {
            let mut object = object.clone();
            object["metadata"]["resourceVersion"].take();
            object["metadata"]["managedFields"].take();
            fleet::create(lab, collection, &object);
        }
    }

    /// With its report.
    pub fn create_node(&self, lab: &Lab, index: usize) {
        let (model, status) = &self.nodes[index % self.nodes.len()];
        let mut node = fleet::realistic_node(index);
        let name = fleet::node_name(index);
        let annotations = node["metadata"]["annotations"].as_object_mut().unwrap();
        annotations.retain(|key, _| !key.starts_with(annotations::PREFIX));
        annotations.extend(model["metadata"]["annotations"].as_object().unwrap().clone());
        let boot = format!("{index:08x}-0000-4000-8000-{index:012x}");
        node["status"]["nodeInfo"]["kubeletVersion"] = model["status"]["nodeInfo"]["kubeletVersion"].clone();
        node["status"]["nodeInfo"]["bootID"] = boot.as_str().into();
        let node = fleet::create(lab, NODES, &node);

        let address = format!("10.0.{}.{}", index / 250, index % 250);
        let own = |pointer| model.pointer(pointer).and_then(Value::as_str).unwrap();
        let text = status.to_string().replace(own("/metadata/name"), &name);
        let mut status: Value =
            serde_json::from_str(&text.replace(own("/status/addresses/0/address"), &address)).unwrap();
        status["bootId"] = boot.into();
        vary(&mut status["kubelet"], index, node["spec"]["providerID"].as_str().unwrap());
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["metadata"]["uid"]});
        let report = json!({
            "apiVersion": "kubelet-agent.io/v1alpha1", "kind": "KubeletReport",
            "metadata": {"name": name, "ownerReferences": [owner]}, "status": status,
        });
        fleet::create(lab, REPORTS, &report);
    }
}

/// No two nodes have the same flags or the same memory, so no answer can be used again for another node.
fn vary(kubelet: &mut Value, index: usize, provider_id: &str) {
    let max_pods = [29, 58, 110, 234][index % 4];
    kubelet["disk"]["flags"].as_array_mut().unwrap().extend([
        json!(format!("--provider-id={provider_id}")),
        json!(format!("--max-pods={max_pods}")),
        json!(format!(
            "--node-labels=provider.example/group=group-{},provider.example/image=v{}",
            index % 40,
            index % 7
        )),
        json!("--cloud-provider=external"),
    ]);
    let running = &mut kubelet["running"]["configz"];
    (running["providerID"], running["maxPods"]) = (provider_id.into(), max_pods.into());
    kubelet["host"]["cpus"] = (0..16).collect();
    kubelet["host"]["supplies"]["memory.available"]["capacity"] = ((64 << 30) - index as i64 * 4096).into();
}
