//! What an operator does from a laptop: with kubectl, and with the product's real commands.

use std::collections::BTreeMap;

use agent_api::crd::pool::{WORKER, default_pool};
use agent_api::crd::{API_VERSION, definition};
use kubelet_agent::{Exit, Printed};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::People;
use super::action::Command;
use crate::api::{KUBELET_CONFIGS, NODES, Object, POLICIES, POOLS};
use crate::cluster::Workload;
use crate::events::Event;
use crate::process;
use crate::world::{secs, world};

pub const POOL: &str = WORKER;
/// It has the same KubeletConfigs. The operator steers only the first.
pub const SECOND_POOL: &str = "infra";

/// By the name of each KubeletConfig in the cluster.
pub fn kubelet_config_values() -> BTreeMap<String, Value> {
    let objects = world().api.list(KUBELET_CONFIGS);
    objects.iter().map(|object| (object.name().to_owned(), object["spec"]["kubeletConfig"].clone())).collect()
}

fn kubelet_config(name: &str, values: &Value) -> Value {
    let selector = json!({"matchLabels": default_pool()["metadata"]["labels"]});
    json!({
        "apiVersion": API_VERSION,
        "kind": "KubeletConfig",
        "metadata": {"name": name},
        "spec": {"machineConfigPoolSelector": selector, "kubeletConfig": values},
    })
}

/// As `kubectl apply`, which leaves the status and other people's annotations alone.
fn apply(resource: &str, manifest: Value) {
    let api = &world().api;
    let stored = api.get(resource, manifest["metadata"]["name"].as_str().unwrap());
    let mut object = stored.map_or_else(|| manifest.clone(), |stored| Value::clone(&stored));
    object["spec"] = manifest["spec"].clone();
    api.put(resource, object);
}

fn delete_kubelet_config(name: &str) {
    if let Some(object) = world().api.get(KUBELET_CONFIGS, name) {
        world().api.delete(KUBELET_CONFIGS, &object);
    }
}

fn pool() -> Object {
    world().api.get(POOLS, POOL).unwrap()
}

impl People {
    pub(super) fn install_api(&self, pools: &[&str]) {
        let api = &world().api;
        for kind in ["MachineConfigPool", "MachineConfig", "KubeletConfig"] {
            api.put("customresourcedefinitions", json!({"metadata": {"name": definition::name(kind)}}));
        }
        api.put(POOLS, self.pool_manifest());
        if pools.contains(&SECOND_POOL) {
            let mut pool = self.pool_manifest();
            pool["metadata"]["name"] = SECOND_POOL.into();
            pool["spec"]["nodeSelector"] = json!({"matchLabels": {SECOND_POOL: "true"}});
            api.put(POOLS, pool);
        }
    }

    fn pool_manifest(&self) -> Value {
        let mut pool = default_pool();
        pool["spec"]["maxUnavailable"] = json!(self.max_unavailable);
        pool
    }

    pub(super) async fn operate(&self, command: &Command) {
        let world = world();
        match command {
            Command::Edit(name, values) => {
                let mut all = kubelet_config_values();
                all.insert((*name).to_owned(), values.clone());
                all.retain(|_, values| *values != json!({}));
                self.plan(&all).await;
                if all.contains_key(*name) {
                    apply(KUBELET_CONFIGS, kubelet_config(name, values));
                } else {
                    delete_kubelet_config(name);
                }
            }
            Command::Rename(old, new) => {
                let mut all = kubelet_config_values();
                let Some(values) = all.remove(*old) else { return };
                all.insert((*new).to_owned(), values.clone());
                self.plan(&all).await;
                delete_kubelet_config(old);
                sleep(secs(2)).await;
                apply(KUBELET_CONFIGS, kubelet_config(new, &values));
            }
            Command::Undo => {
                let from = pool()["spec"]["configuration"]["name"].as_str().unwrap_or_default().to_owned();
                if self.run(&format!("rollout undo {POOL}")).await.0 == Exit::Done {
                    world.emit(Event::Undone { from });
                }
            }
            Command::Promote => drop(self.run(&format!("rollout promote {POOL}")).await),
            Command::Retry => drop(self.run(&format!("rollout retry {POOL}")).await),
            Command::Restart => drop(self.run(&format!("rollout restart {POOL}")).await),
            Command::Override(arguments) => drop(self.run(&format!("override {arguments} --timeout 10s")).await),
            Command::PauseRollout(paused) => {
                drop(self.run(&format!("rollout {} {POOL}", if *paused { "pause" } else { "resume" })).await)
            }
            Command::RecreatePool => {
                let mut new = self.pool_manifest();
                new["spec"]["paused"] = json!(pool()["spec"]["paused"] == true);
                world.api.delete(POOLS, &pool());
                world.api.put(POOLS, new);
            }
            Command::PausePool(paused) => world.api.patch(POOLS, &pool(), &json!({"spec": {"paused": paused}})),
            Command::ReplacePool => {
                let (old, mut new) = (pool(), self.pool_manifest());
                new["status"] = old["status"].clone();
                new["spec"]["paused"] = json!(old["spec"]["paused"] == true);
                world.api.put(POOLS, new);
            }
            Command::SetPolicy(spec) => apply(POLICIES, json!({"metadata": {"name": POOL}, "spec": spec})),
            Command::Deploy(kind, replicas) => {
                let mut workloads = world.workloads.borrow_mut();
                if workloads.iter().all(|workload| workload.kind != *kind) {
                    workloads.push(Workload::new(*kind, *replicas));
                }
            }
            Command::DeleteBudgets => {
                for workload in world.workloads.borrow_mut().iter_mut() {
                    workload.min_available = None;
                }
            }
            Command::RemoveDiskLabel => {
                for node in world.api.list(NODES) {
                    world.api.patch(NODES, &node, &json!({"metadata": {"labels": {"disk": null}}}));
                }
            }
        }
    }

    /// `all` are the KubeletConfigs that the cluster is about to have.
    async fn plan(&self, all: &BTreeMap<String, Value>) {
        let directory = tempfile::tempdir().unwrap();
        let items: Vec<_> = all.iter().map(|(name, values)| kubelet_config(name, values)).collect();
        let file = directory.path().join("configs.json");
        std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).unwrap();
        let arguments = format!("plan --kubeconfig operator --prune -o json -f {}", file.display());
        let (_, printed) = process::run(&self.laptop, &arguments).await;
        match serde_json::from_str::<Value>(&printed.stdout) {
            Ok(forecast) => {
                world().note("operator", format!("plan: {}", forecast["summary"]));
                world().emit(Event::Forecast(forecast));
            }
            Err(_) => world().note("operator", format!("plan: {}", anstream::adapter::strip_str(&printed.stderr))),
        }
    }

    /// What a pipeline runs to learn whether its change has arrived.
    pub async fn wait_for_rollout(&self) {
        if self.run("nodes --wait --timeout 20s").await.0 == Exit::Done {
            world().emit(Event::WaitSucceeded);
        }
    }

    async fn run(&self, arguments: &str) -> (Exit, Printed) {
        let (exit, printed) = process::run(&self.laptop, &format!("{arguments} --kubeconfig operator")).await;
        let said = if exit == Exit::Done { printed.stdout.lines().next() } else { printed.stderr.lines().last() };
        world().note(
            "operator",
            format!("{arguments}: {exit:?}: {}", anstream::adapter::strip_str(said.unwrap_or_default())),
        );
        (exit, printed)
    }
}
