//! What `plan` says of a rollout, against the rollout that follows.

use agent_api::annotations::controller::SOAK;
use kubelet_agent::Exit::{Done, Failed, Refused};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::testbed::*;
use crate::api::POOLS;
use crate::cluster::{self, PodKind, Workload};
use crate::host::{Layout, Machine};
use crate::world::{secs, world};

async fn plan_rollout(testbed: &Testbed, fields: &Value) -> Value {
    let planned = testbed.plan_object(kubelet_config("pods", "worker", fields.clone()), "-o json").await;
    planned.exits(Done).json()["rollouts"][0].clone()
}

/// The canaries, and then the nodes of each group.
fn order_of(rollout: &Value) -> Vec<String> {
    let groups = rollout["groups"].as_array().unwrap().iter().map(|group| &group["nodes"]);
    let lists = [&rollout["canaries"]].into_iter().chain(groups);
    lists.flat_map(|list| list.as_array().unwrap()).map(|name| name.as_str().unwrap().to_owned()).collect()
}

fn policy(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "kubelet-agent.io/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn the_canaries_the_order_and_the_time_are_those_of_the_rollout() {
    with_probed_nodes(0, async |testbed| {
        let flags = vec!["--registry-burst=7".to_owned()];
        for machine in [
            Machine { zone: "a", flags, ..Machine::default() },
            Machine { zone: "b", ..Machine::default() },
            Machine { zone: "a", ..Machine::default() },
            Machine { zone: "b", layout: Layout::Kubeadm, ..Machine::default() },
            Machine { zone: "b", ..Machine::default() },
            Machine { zone: "a", ..Machine::default() },
        ] {
            cluster::add_node(machine);
        }
        sleep(secs(30)).await;
        settle(testbed, json!({"maxPods": 50})).await;
        patch(POOLS, "worker", json!({"metadata": {"annotations": {SOAK: null}}}));
        apply_policy("worker", json!({"steps": [{"nodes": 3}, {"pause": {"duration": "10m"}}]}));
        sleep(secs(400)).await;

        let fields = json!({"maxPods": 60, "registryBurst": 20});
        let rollout = plan_rollout(testbed, &fields).await;
        assert_eq!(rollout["canaries"], json!(["node3", "node4"]));
        assert_eq!(rollout["waits"], json!(["the canaries' soak of 5m", "a pause of 10m at step 2 of 2"]));
        let began = Instant::now();
        let config = change_config("pods", fields).await;
        wait_for("the last node", || is_done("node5", &config)).await;
        assert_eq!(testbed.assigned(&config), order_of(&rollout));
        let ratio = rollout["estimateSeconds"].as_f64().unwrap() / began.elapsed().as_secs_f64();
        assert!((0.9..1.1).contains(&ratio), "{ratio}");
    });
}

#[test]
fn a_budget_with_no_room_is_named_and_its_node_is_no_canary() {
    with_nodes(3, async |testbed| {
        settle(testbed, json!({"maxPods": 50})).await;
        world().workloads.borrow_mut().push(Workload::new(PodKind::Guarded, 1));
        sleep(secs(400)).await;

        let fields = json!({"cpuManagerPolicy": "static", "kubeReserved": {"cpu": "1"}});
        testbed.plan("pods", fields.clone()).await.says("PodDisruptionBudget guarded has no room").says("at least");
        let rollout = plan_rollout(testbed, &fields).await;
        assert_eq!(rollout["waits"][0], "what blocks node1; the other nodes go first");
        let config = change_config("pods", fields).await;
        wait_pool("worker", "Stalled", "True", "node1").await;
        let mut changed = testbed.assigned(&config);
        changed.retain(|node| is_done(node, &config));
        assert_eq!(changed, order_of(&rollout));
    });
}

#[test]
fn a_plan_knows_pauses_windows_promotions_and_policies_that_cannot_work() {
    with_nodes(2, async |testbed| {
        settle(testbed, json!({"maxPods": 50})).await;
        let window = json!({"days": ["Sat"], "startTime": "01:00", "endTime": "02:00"});
        apply_policy("worker", json!({"window": window, "steps": [{"pause": {}}]}));
        testbed.run("rollout pause worker").await.exits(Done);
        let planned = testbed.plan("pods", json!({"maxPods": 60, "seccompDefault": true})).await.exits(Done);
        planned.says("the end of its pause").says("its window").says("at step 1 of 1").says("judge seccompDefault");

        for (object, complaint) in [
            (policy("worker", json!({"window": {"days": ["Sat"], "timeZone": "Europe/Berlinn"}})), "Berlinn"),
            (policy("worker", json!({"steps": [{"nodes": "500%"}]})), "500%"),
            (policy("wroker", json!({})), "no pool here is named wroker"),
        ] {
            testbed.plan_object(object, "").await.exits(Refused).says(complaint);
        }
    });
}

#[test]
fn a_plan_warns_of_what_it_does_to_objects_outside_its_files() {
    with_nodes(1, async |testbed| {
        let first = settle(testbed, json!({"maxPods": 50})).await;
        let overriding = kubelet_config("zz", "worker", json!({"maxPods": 60}));
        testbed.plan_object(overriding.clone(), "").await.exits(Done).says("(in KubeletConfig pods)");
        testbed.plan_object(overriding, "--strict").await.exits(Refused);
        testbed.plan_object(kubelet_config("zz", "worker", json!({"eventBurst": 60})), "--strict").await.exits(Done);

        change_config("pods", json!({"maxPods": 70})).await;
        testbed.run("rollout undo worker").await.exits(Done);
        wait_for("the way back", || is_done("node1", &first)).await;
        testbed.plan("pods", json!({"maxPods": 80})).await.says("this ends its pin");
        testbed.plan("other", json!({"eventBurst": 60})).await.says("No edit reaches a node");
        testbed.wait_for_fleet().await.exits(Done);
        testbed.run("get maxPods --age").await.exits(Done).says("node1 confirmed it at");
    });
}

async fn plan_folder(testbed: &Testbed, files: &[(&str, String)], exclude: Option<&str>) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let folder = folder.path().display();
    let flag = exclude.map(|name| format!(" --exclude {folder}/{name}")).unwrap_or_default();
    testbed.run(&format!("plan -f {folder}{flag}")).await
}

#[test]
fn a_plan_passes_only_if_it_has_judged_all_that_is_not_excluded() {
    with_nodes(1, async |testbed| {
        settle(testbed, json!({"maxPods": 100})).await;
        let config = |name, fields| kubelet_config(name, "worker", fields).to_string();
        let good = ("pods.json", config("pods", json!({"maxPods": 120})));

        let with_a_template = [good.clone(), ("kubelet.yaml.j2", "maxPods: {{ pods }}\n".to_owned())];
        plan_folder(testbed, &with_a_template, None).await.exits(Failed).says("kubelet.yaml.j2");
        plan_folder(testbed, &with_a_template, Some("kubelet.yaml.j2")).await.exits(Done).says("100 -> 120");

        let overridden = [("a.json", config("a", json!({"maxPods": "lots"}))), good];
        plan_folder(testbed, &overridden, None).await.exits(Refused).says("a.json");
    });
}

#[test]
fn a_new_pool_with_a_broken_selector_is_refused_though_it_would_get_no_node() {
    with_nodes(1, async |testbed| {
        settle(testbed, json!({"maxPods": 100})).await;
        let selector = json!({"matchExpressions": [{"key": "no gpu", "operator": "DoesNotExist"}]});
        let pool = json!({
            "apiVersion": agent_api::crd::API_VERSION, "kind": "MachineConfigPool", "metadata": {"name": "gpu"},
            "spec": {"nodeSelector": selector},
        });
        testbed.plan_object(pool, "").await.exits(Refused).says("cannot be a label's key");
    });
}
