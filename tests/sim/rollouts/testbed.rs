//! A simulated cluster that a test drives step by step.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use agent_api::annotations::controller::SOAK;
use agent_api::annotations::openshift::DESIRED_CONFIG;
use agent_api::annotations::{CURRENT_CONFIG, OBSERVED_CONFIG, STATE};
use agent_api::crd::{API_VERSION, definition};
use kubelet_agent::Exit;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::api::{KUBELET_CONFIGS, MACHINE_CONFIGS, NODES, Object, POLICIES, POOLS};
use crate::host::{Host, Machine};
use crate::process::{self, Task};
use crate::world::{millis, secs, world};
use crate::{cluster, run};

pub struct Testbed {
    laptop: Rc<Host>,
    /// Every change of a `desiredConfig` so far: the node, and the config.
    assignments: Rc<RefCell<Vec<(String, String)>>>,
    _tasks: [Task; 3],
}

/// What a command of the product did.
#[derive(Debug)]
pub struct Output {
    exit: Exit,
    stdout: String,
    stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, exit: Exit) -> Self {
        assert_eq!(self.exit, exit, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Runs `test` on a cluster with a controller and the nodes node1 to nodeN, but no pool yet.
pub fn with_nodes(count: usize, test: impl AsyncFnOnce(&Testbed) + Send) {
    with_controller("controller --kubeconfig controller --no-probe", count, test);
}

pub fn with_probed_nodes(count: usize, test: impl AsyncFnOnce(&Testbed) + Send) {
    with_controller("controller --kubeconfig controller --probe-image probe", count, test);
}

fn with_controller(command: &'static str, count: usize, test: impl AsyncFnOnce(&Testbed) + Send) {
    run::simulate(0, async move || {
        for kind in ["MachineConfigPool", "MachineConfig", "KubeletConfig"] {
            world().api.put("customresourcedefinitions", json!({"metadata": {"name": definition::name(kind)}}));
        }
        let (laptop, assignments) = (Host::new("control", Machine::default()), Rc::default());
        let tasks = [
            Task::spawn(cluster::run(false)),
            Task::spawn(record_assignments(Rc::clone(&assignments))),
            Task::run_for_good(&laptop, command),
        ];
        for _ in 0..count {
            cluster::add_node(Machine::default());
        }
        sleep(secs(30)).await;
        test(&Testbed { laptop, assignments, _tasks: tasks }).await;
    });
}

async fn record_assignments(assignments: Rc<RefCell<Vec<(String, String)>>>) {
    let mut steps = world().steps.subscribe();
    let mut last = BTreeMap::new();
    while steps.changed().await.is_ok() {
        for node in world().api.list(NODES) {
            let (name, desired) = (node.name().to_owned(), node.annotation(DESIRED_CONFIG).to_owned());
            if last.insert(name.clone(), desired.clone()).as_ref() != Some(&desired) {
                assignments.borrow_mut().push((name, desired));
            }
        }
    }
}

impl Testbed {
    /// `arguments` are what follows `kubelet-agent`.
    pub async fn run(&self, arguments: &str) -> Output {
        let (exit, printed) = process::run(&self.laptop, &format!("{arguments} --kubeconfig operator")).await;
        let plain = |text: &str| anstream::adapter::strip_str(text).to_string();
        Output { exit, stdout: plain(&printed.stdout), stderr: plain(&printed.stderr) }
    }

    /// Plans a KubeletConfig of `worker`.
    pub async fn plan(&self, name: &str, fields: Value) -> Output {
        self.plan_object(kubelet_config(name, "worker", fields), "").await
    }

    pub async fn plan_object(&self, object: Value, flags: &str) -> Output {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, object.to_string()).unwrap();
        self.run(format!("plan -f {} {flags}", file.path().display()).trim_end()).await
    }

    pub async fn wait_for_fleet(&self) -> Output {
        self.run("nodes --wait --timeout 30m").await
    }

    /// The nodes that were assigned `config`, in order.
    pub fn assigned(&self, config: &str) -> Vec<String> {
        let assignments = self.assignments.borrow();
        assignments.iter().filter(|(_, assigned)| assigned == config).map(|(node, _)| node.clone()).collect()
    }
}

pub async fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + secs(30 * 60);
    while !holds() {
        if Instant::now() > deadline {
            let statuses: Vec<_> = world().api.list(POOLS).iter().map(|pool| pool["status"].clone()).collect();
            panic!("{}\n{:#}\nwaited in vain for {what}", world().trace.lines().join("\n"), json!(statuses));
        }
        sleep(millis(100)).await;
    }
}

/// Waits for a condition of the object's present generation, with that status and with `text` in its message.
pub async fn wait_condition(resource: &str, name: &str, kind: &str, status: &str, text: &str) {
    wait_for(&format!("{kind}={status} with {text:?} on {resource}/{name}"), || {
        let object = get(resource, name);
        let (condition, observed) = (object.condition(kind), &object["status"]["observedGeneration"]);
        (observed.is_null() || *observed == object["metadata"]["generation"])
            && condition["status"] == status
            && condition["message"].as_str().unwrap_or_default().contains(text)
    })
    .await;
}

pub async fn wait_pool(pool: &str, kind: &str, status: &str, text: &str) {
    wait_condition(POOLS, pool, kind, status, text).await;
}

pub async fn wait_kubelet_config(name: &str, kind: &str, text: &str) {
    wait_condition(KUBELET_CONFIGS, name, kind, "True", text).await;
}

pub fn get(resource: &str, name: &str) -> Object {
    world().api.get(resource, name).unwrap()
}

pub fn patch(resource: &str, name: &str, patch: Value) {
    world().api.patch(resource, &get(resource, name), &patch);
}

/// As `kubectl apply` of a new `spec`.
fn apply(resource: &str, manifest: Value) {
    let stored = world().api.get(resource, manifest["metadata"]["name"].as_str().unwrap());
    let mut object = stored.map_or_else(|| manifest.clone(), |stored| Value::clone(&stored));
    object["spec"] = manifest["spec"].clone();
    world().api.put(resource, object);
}

fn pool_label(pool: &str) -> String {
    format!("pools.operator.machineconfiguration.openshift.io/{pool}")
}

/// One node at a time, with no soak. `worker` has every node, and any other pool those with its name as a label.
pub fn create_pool(name: &str) {
    let key = if name == "worker" { "kubernetes.io/hostname" } else { name };
    let spec = json!({
        "maxUnavailable": 1,
        "machineConfigSelector": {"matchLabels": {"machineconfiguration.openshift.io/role": name}},
        "nodeSelector": {"matchExpressions": [{"key": key, "operator": "Exists"}]},
    });
    let metadata = json!({"name": name, "labels": {pool_label(name): ""}, "annotations": {SOAK: "0s"}});
    apply(POOLS, json!({"apiVersion": API_VERSION, "kind": "MachineConfigPool", "metadata": metadata, "spec": spec}));
}

pub fn kubelet_config(name: &str, pool: &str, fields: Value) -> Value {
    let spec = json!({"machineConfigPoolSelector": {"matchLabels": {pool_label(pool): ""}}, "kubeletConfig": fields});
    json!({"apiVersion": API_VERSION, "kind": "KubeletConfig", "metadata": {"name": name}, "spec": spec})
}

pub fn apply_kubelet_config(name: &str, pool: &str, fields: Value) {
    apply(KUBELET_CONFIGS, kubelet_config(name, pool, fields));
}

/// Rolls the KubeletConfig `pods` out to a new pool `worker`, and returns that config's name.
pub async fn settle(testbed: &Testbed, fields: Value) -> String {
    create_pool_with("worker", "pods", fields).await;
    testbed.wait_for_fleet().await.exits(Exit::Done);
    target_of("worker")
}

/// Creates a pool whose first config has these fields, in a KubeletConfig called `name`.
pub async fn create_pool_with(pool: &str, name: &str, fields: Value) {
    apply_kubelet_config(name, pool, fields);
    wait_kubelet_config(name, "Failure", "could not find any MachineConfigPool").await;
    create_pool(pool);
}

pub fn apply_policy(pool: &str, spec: Value) {
    apply(POLICIES, json!({"metadata": {"name": pool}, "spec": spec}));
}

/// Changes a KubeletConfig of `worker`, and returns the name of the pool's new rendered config.
pub async fn change_config(name: &str, fields: Value) -> String {
    let before = target_of("worker");
    apply_kubelet_config(name, "worker", fields);
    wait_for("a new rendered config", || target_of("worker") != before).await;
    target_of("worker")
}

/// The rendered config that the pool wants; empty while it has none.
pub fn target_of(pool: &str) -> String {
    get(POOLS, pool)["spec"]["configuration"]["name"].as_str().unwrap_or_default().to_owned()
}

pub fn desired_of(node: &str) -> String {
    get(NODES, node).annotation(DESIRED_CONFIG).to_owned()
}

pub fn files_of(config: &str) -> Value {
    get(MACHINE_CONFIGS, config)["spec"]["config"]["storage"]["files"].clone()
}

pub fn is_done(node: &str, config: &str) -> bool {
    let node = get(NODES, node);
    [STATE, CURRENT_CONFIG, OBSERVED_CONFIG].map(|key| node.annotation(key)) == ["Done", config, config]
}

/// Adds a machine that is still switched off, with a Node that has these labels and this spec. `reboot` starts it.
pub fn register_node(mut labels: Value, spec: Value) -> Rc<Host> {
    let host = cluster::add_node(Machine::default());
    host.switch_off();
    labels["kubernetes.io/hostname"] = json!(host.name);
    world().api.put(NODES, json!({"metadata": {"name": host.name, "labels": labels}, "spec": spec}));
    host
}

pub fn running_config(node: &str) -> Value {
    world().host(node).unwrap().serving_kubelet().unwrap().loaded.config.clone()
}
