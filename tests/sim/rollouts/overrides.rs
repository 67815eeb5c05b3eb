//! Values for one node, until a time.

use kubelet_agent::Exit::{Done, Failed, Refused, Usage};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::testbed::*;
use crate::api::{MACHINE_CONFIGS, NODES, OVERRIDES, POOLS};
use crate::cluster::{self, PodKind, Workload};
use crate::host::Machine;
use crate::world::{secs, world};

const STATIC_CPUS: &str = "cpuManagerPolicy=static reservedSystemCPUs=0";

async fn set(testbed: &Testbed, node: &str, values: &str) -> Output {
    testbed.run(&format!("override set {node} {values} --for 2h --reason INC-42")).await
}

fn running(node: &str, field: &str) -> Value {
    running_config(node)[field].clone()
}

#[test]
fn an_override_stays_on_top_of_a_rollout_and_a_reboot_until_its_end() {
    with_nodes(3, async |testbed| {
        settle(testbed, json!({"registryBurst": 20, "containerLogMaxFiles": 6})).await;
        set(testbed, "node1", "registryBurst=99").await.exits(Done).says("registryBurst: 20 -> 99");
        assert_eq!([running("node1", "registryBurst"), running("node2", "registryBurst")], [99, 20]);
        for command in ["nodes", "audit", "explain registryBurst --node node1"] {
            testbed.run(command).await.says("by operator until 2027-").says("INC-42");
        }
        testbed.run("override list").await.exits(Done).says("registryBurst=99");
        set(testbed, "node1", "registryBurst=98").await.exits(Refused).says("override remove node1");

        // On that node this changes nothing, so it is no canary.
        let plan = testbed
            .plan_object(
                kubelet_config("pods", "worker", json!({"registryBurst": 30, "containerLogMaxFiles": 6})),
                "-o json",
            )
            .await
            .json();
        assert_eq!(
            (&plan["nodes"][0]["disruption"], &plan["rollouts"][0]["canaries"]),
            (&json!("none"), &json!(["node2"]))
        );
        let config = change_config("pods", json!({"registryBurst": 30, "containerLogMaxFiles": 7})).await;
        testbed.wait_for_fleet().await.exits(Done);
        assert_eq!(testbed.assigned(&config)[0], "node2");
        world().host("node1").unwrap().reboot();
        sleep(secs(600)).await;
        assert_eq!([running("node1", "registryBurst"), running("node1", "containerLogMaxFiles")], [99, 7]);

        sleep(secs(2 * 3600)).await;
        assert!(is_done("node1", &config) && running("node1", "registryBurst") == 30);
        assert!(world().api.list(OVERRIDES).is_empty());
        assert!(world().api.list(MACHINE_CONFIGS).iter().all(|it| !it.name().contains("override")));
    });
}

#[test]
fn what_a_flag_overrides_or_a_protection_forbids_is_refused_and_leaves_nothing() {
    with_nodes(1, async |testbed| {
        cluster::add_node(Machine { flags: vec!["--registry-burst=10".into()], ..Machine::default() });
        sleep(secs(30)).await;
        let config = settle(testbed, json!({"containerLogMaxFiles": 6})).await;
        set(testbed, "node2", "registryBurst=99").await.exits(Refused).says("--registry-burst=10");
        set(testbed, "node1", "readOnlyPort=10255").await.exits(Refused).says("protected");
        set(testbed, "node1", "maxPods=-1").await.exits(Refused).says("maxPods");
        set(testbed, "node9", "maxPods=50").await.exits(Refused).says("no node node9");
        set(testbed, "node1", "staticPodURLHeader.Token=hunter2").await.exits(Usage).says("secret");
        assert!(world().api.list(OVERRIDES).is_empty() && is_done("node1", &config) && is_done("node2", &config));
    });
}

#[test]
fn an_override_that_fails_halts_no_pool() {
    with_nodes(2, async |testbed| {
        let config = settle(testbed, json!({"containerLogMaxFiles": 6})).await;
        set(testbed, "node1", "podLogsDir=/proc/pod-logs").await.exits(Failed).says("RolledBack");
        wait_for("the way back", || is_done("node1", &config)).await;
        testbed.wait_for_fleet().await.exits(Done);
        set(testbed, "node1", "registryBurst=99").await.exits(Done);
        testbed.run("override remove node1").await.exits(Done);
        assert!(is_done("node1", &config) && world().api.list(OVERRIDES).is_empty());
    });
}

#[test]
fn no_pod_is_evicted_for_an_override_or_its_end_unless_a_person_says_so() {
    with_nodes(2, async |testbed| {
        settle(testbed, json!({"containerLogMaxFiles": 6})).await;
        world().workloads.borrow_mut().push(Workload::new(PodKind::Plain, 4));
        sleep(secs(40)).await;
        set(testbed, "node1", STATIC_CPUS).await.exits(Refused).says("--disrupt-pods");
        set(testbed, "node1", &format!("{STATIC_CPUS} --disrupt-pods")).await.exits(Done).says("ends: default/plain-");
        world().workloads.borrow_mut().push(Workload::new(PodKind::Probed, 4));

        sleep(secs(3 * 3600)).await;
        assert_eq!(running("node1", "cpuManagerPolicy"), "static");
        testbed.run("override list").await.says("Ending").says("would end default/probed-");
        testbed.run("override remove node1").await.exits(Failed).says("--disrupt-pods");

        // Nor for a rollout that reaches the node meanwhile.
        let config = change_config("pods", json!({"containerLogMaxFiles": 7})).await;
        sleep(secs(1800)).await;
        assert_eq!(
            [running("node1", "cpuManagerPolicy"), running("node1", "containerLogMaxFiles")],
            [json!("static"), json!(7)]
        );
        testbed.run("override remove node1 --disrupt-pods").await.exits(Done);
        assert!(is_done("node1", &config));
    });
}

#[test]
fn an_override_waits_for_a_paused_pool_and_for_a_slot() {
    with_nodes(2, async |testbed| {
        let config = settle(testbed, json!({"containerLogMaxFiles": 6})).await;
        patch(POOLS, "worker", json!({"spec": {"paused": true}}));
        set(testbed, "node1", "registryBurst=99").await.exits(Failed).says("its pool is paused");
        patch(NODES, "node2", json!({"spec": {"unschedulable": true}}));
        patch(POOLS, "worker", json!({"spec": {"paused": false}}));
        sleep(secs(300)).await;
        assert!(is_done("node1", &config));
        patch(NODES, "node2", json!({"spec": {"unschedulable": false}}));
        wait_for("the override", || get(OVERRIDES, "node1")["status"]["phase"] == "Active").await;
        assert_eq!(running("node1", "registryBurst"), 99);
    });
}

#[test]
fn an_export_compares_an_overridden_node_in_all_but_those_fields() {
    with_nodes(1, async |testbed| {
        cluster::add_node(Machine { flags: vec!["--event-burst=33".into()], ..Machine::default() });
        sleep(secs(30)).await;
        settle(testbed, json!({"containerLogMaxFiles": 6})).await;
        set(testbed, "node1", "registryBurst=99").await.exits(Done);
        sleep(secs(30)).await;
        let export = testbed.run("export").await.exits(Done).says("containerLogMaxFiles: 6").says("33 on node2");
        export.says("registryBurst: an override hides its value on node1");
    });
}

#[test]
fn a_pool_that_an_override_makes_invalid_names_the_override() {
    with_nodes(2, async |testbed| {
        settle(testbed, json!({"containerLogMaxFiles": 6})).await;
        set(testbed, "node1", "imageGCLowThresholdPercent=84").await.exits(Done);
        change_config("pods", json!({"imageGCHighThresholdPercent": 82})).await;
        testbed.wait_for_fleet().await.exits(Failed).says("`kubelet-agent override remove`");
    });
}
