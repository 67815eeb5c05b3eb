//! `rollout restart`, and `rollout status --watch`.

use kubelet_agent::Exit::{Done, Failed};
use serde_json::json;
use tokio::time::sleep;

use super::testbed::*;
use crate::host::CONFIG_FILE;
use crate::lone_node::overlay;
use crate::world::{secs, world};

fn count_restarts() -> usize {
    world().trace.lines().iter().filter(|line| line.contains("the kubelet starts (Agent)")).count()
}

/// As another tool does, which restarts nothing.
fn edit_file(node: &str, values: &serde_json::Value) {
    let host = world().host(node).unwrap();
    let mut file: serde_json::Value = serde_saphyr::from_str(&host.files.read(CONFIG_FILE).unwrap()).unwrap();
    json_patch::merge(&mut file, &serde_json::from_str(&overlay(values)).unwrap());
    host.files.write(CONFIG_FILE, &file.to_string());
}

#[test]
fn a_restart_loads_what_waits_on_each_node_once() {
    with_nodes(3, async |testbed| {
        settle(testbed, json!({"containerLogMaxFiles": 6})).await;
        edit_file("node2", &json!({"registryBurst": 33}));
        sleep(secs(60)).await;
        let before = count_restarts();
        let plan = testbed.run("rollout restart worker --dry-run").await.exits(Done);
        plan.says("registryBurst").says("`rollout restart` asks for it").says("canary");
        sleep(secs(60)).await;
        assert_eq!(count_restarts(), before);

        testbed.run("rollout restart worker").await.exits(Done);
        testbed.run("rollout restart worker").await.exits(Failed).says("has yet to finish");
        testbed.run("rollout status --watch").await.exits(Done).says("Rolling").says("3 of 3 updated");
        assert_eq!((count_restarts() - before, &running_config("node2")["registryBurst"]), (3, &json!(33)));
        testbed.run("rollout history worker").await.says("rollout restart");

        // Neither the way back nor a new node owes a restart.
        testbed.run("rollout undo worker").await.exits(Done);
        testbed.wait_for_fleet().await.exits(Done);
        assert_eq!(count_restarts() - before, 3);
    });
}

#[test]
fn a_restart_that_loads_something_harmful_stops_at_its_canary() {
    with_nodes(3, async |testbed| {
        settle(testbed, json!({"containerLogMaxFiles": 6})).await;
        for node in ["node1", "node2", "node3"] {
            edit_file(node, &json!({"podLogsDir": "/proc/pod-logs"}));
        }
        sleep(secs(60)).await;
        testbed.run("rollout restart worker").await.exits(Done);
        testbed.run("rollout status worker --watch").await.exits(Failed).says("node1");
        sleep(secs(900)).await;
        assert_eq!(testbed.assigned(&target_of("worker")), ["node1"]);
        testbed.run("rollout restart worker").await.exits(Failed).says("halted");
    });
}
