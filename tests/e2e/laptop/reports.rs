//! What a report holds, who may write it, and when it is not believed.

use std::time::Duration;

use super::{REPORTS, Reader};
use crate::support::*;

const SECRET: &str = "hunter2";

fn refresh(node: &Node) {
    node.annotate(annotations::REFRESH_REPORT, Some(&fastrand::u64(..).to_string()));
}

#[track_caller]
fn wait_unknown(reader: &Reader, node: &str, why: &str) {
    wait_for(why, || {
        let answer = reader.json(&["get", "maxPods"]);
        let is_it = |it: &Value| it["node"] == node && it["reason"].as_str().unwrap().contains(why);
        let is_counted = answer["fields"].to_string().contains(&format!("\"{node}\""));
        if answer["unknown"].as_array().unwrap().iter().any(is_it) && !is_counted {
            Ok(())
        } else {
            Err(answer.to_string())
        }
    });
}

#[test]
fn nodes_in_no_pool_report_what_they_run_and_nothing_stale_is_believed() {
    let lab = Lab::with_layouts(&["default", "kubeadm"]);
    let (one, two) = (lab.node(1), lab.node(2));
    let lines = format!("# {SECRET}\nmaxPods: 77\nstaticPodURLHeader: {{X-Token: [{SECRET}]}}");
    one.write(&format!("{DROP_IN_DIR}/10-site.conf"), overlay(&lines));
    one.sh("systemctl restart kubelet");
    lab.nodes().for_each(|node| node.install_agent());
    assert!(!one.wait_reason("NoDesiredConfig").has(annotations::STALE_REPORT));
    lab.cli(&["get", "maxPods"]).exits(1).says("no KubeletReport CRD");

    lab.install_api();
    let reader = Reader::new(&lab);
    reader.wait_until_all_are_known();
    answers_are_those_of_the_hosts(&lab, &reader);
    reader.run(&["nodes"]).exits(0);
    let config = worker_config("a", &json!({"maxPods": 50})).to_string();
    reader.run_with_input(&["plan", "-f", "-"], &config).exits(1).says("--clusterrole kubelet-agent-planner");
    let reader = reader.and_planner();
    let stored = lab.get(&format!("{REPORTS}/node1"));
    assert!(!stored.to_string().contains(SECRET) && stored["status"].to_string().len() < 10_000, "{stored:#}");
    assert_eq!(stored["metadata"]["ownerReferences"][0]["uid"], one.object()["metadata"]["uid"]);
    a_node_touches_no_other_report(&lab);

    one.sh("systemctl restart kubelet-agent");
    let version = || lab.get(&format!("{REPORTS}/node1"))["metadata"]["resourceVersion"].clone();
    holds_for(Duration::from_secs(3), "an unchanged report to stay", || {
        version() == stored["metadata"]["resourceVersion"]
    });

    let path = format!("{REPORTS}/node2");
    for (patch, why) in [
        (json!({"kubelet": {"disk": 7}}), "damaged"),
        (json!({"format": 99}), "has format 99"),
        (json!({"bootId": "earlier"}), "has booted since"),
    ] {
        lab.patch(&path, &json!({"status": patch}));
        wait_unknown(&reader, "node2", why);
        refresh(&two);
        reader.wait_until_all_are_known();
    }
    lab.delete(&path);
    wait_unknown(&reader, "node2", "has no KubeletReport");
    reader.run(&["diff", "node1", "node2"]).exits(1).says("node2 is unknown");
    reader.run(&["plan", "--kubelet-version", "1.34"]).exits(1).says("2 nodes: 1 unchanged, 1 unknown");
    refresh(&two);
    reader.wait_until_all_are_known();

    flags_that_wait_for_a_restart_are_planned_with(&two, &reader);
    a_drop_in_that_came_and_went_is_no_default(&one, &reader);

    // The report that stays behind would say 77.
    lab.kubectl(&["delete", "clusterrolebinding", "kubelet-agent-reports"]);
    one.write(&format!("{DROP_IN_DIR}/10-site.conf"), overlay("maxPods: 78"));
    one.sh("systemctl restart kubelet");
    wait_unknown(&reader, "node1", "cannot write");
    lab.install_api();
    reader.wait_until_all_are_known();
    reader.run(&["explain", "maxPods", "--node", "node1"]).exits(0).says("78");

    two.sh("systemctl stop kubelet-agent");
    wait_unknown(&reader, "node2", "Check that its agent runs");
    two.agent(&["uninstall"]).exits(0);
    wait_unknown(&reader, "node2", "no agent");
    assert!(lab.try_get(&path).is_err());
    lab.kubectl(&["delete", "clusterrolebinding", "reader"]);
    wait_for("a refusal", || reader.run(&["get", "maxPods"]).stderr.contains("--clusterrole kubelet-agent-reader"));
}

fn answers_are_those_of_the_hosts(lab: &Lab, reader: &Reader) {
    for node in lab.nodes() {
        for command in [&["explain", "--all"][..], &["status"], &["history"]] {
            let on_host = node.agent(&[command, &["-o", "json"]].concat()).exits(0).json();
            let remote = reader.json(&[command, &["--node", &node.name]].concat());
            assert_eq!(remote, on_host, "{command:?} on {}", node.name);
        }
    }
    let site = format!("{DROP_IN_DIR}/10-site.conf");
    let spread = reader.json(&["get", "maxPods", "evictionHard"]);
    assert_eq!(
        spread["fields"][0]["values"],
        json!([{"value": 110, "source": "default", "nodes": ["node2"]}, {"value": 77, "source": site, "nodes": ["node1"]}])
    );
    assert!(spread["fields"].as_array().unwrap().iter().any(|it| it["field"] == "evictionHard.nodefs.available"));
    assert_eq!(
        reader.json(&["get", "maxPods", "-l", "kubernetes.io/hostname=node1"])["fields"][0]["values"][0]["value"],
        77
    );
    let differences = reader.json(&["diff", "node1", "node2"])["differences"].clone();
    let expected = json!({"field": "maxPods", "values": [77, 110], "sources": [site, "default"]});
    assert!(differences.as_array().unwrap().contains(&expected), "{differences:#}");
    assert_eq!(reader.json(&["diff", "node1", "node1"])["differences"], json!([]));
    reader.run(&["get", "maxpods"]).exits(2).says("did you mean maxPods?");
    reader.run(&["get", "featureGates.NodeSwop"]).exits(2).says("did you mean NodeSwap?");
    assert_eq!(reader.json(&["diff", "node1", "node1"])["unknown"], json!(["staticPodURLHeader.X-Token"]));
    reader.run(&["get", "maxPods", "--pool", "gpu"]).exits(1).says("no pool named gpu");
    for command in [&["get", "maxPods"][..], &["nodes"], &["status", "--node", "node1"], &["rollout", "status", "a"]] {
        reader.run(&[command, &["--context", "prod"]].concat()).exits(1).says("has no context \"prod\"");
    }
    lab.cli(&["get", "maxPods", "--context", &lab.kubectl(&["config", "current-context"])]).exits(0).says("77");
    reader.run(&["status", "--node", "node9"]).exits(1).says("there is no node node9");
}

fn flags_that_wait_for_a_restart_are_planned_with(node: &Node, reader: &Reader) {
    node.run_pod("one");
    node.run_pod("two");
    let upgrade = || reader.run(&["plan", "--kubelet-version", "1.35", "-l", "kubernetes.io/hostname=node2"]);
    upgrade().exits(3).says("--pod-infra-container-image: was removed");
    node.sh("sed -i 's/--pod-infra-container-image=[^ \"]*/--max-pods=1/' /var/lib/kubelet/kubeadm-flags.env");
    node.wait_annotations("a warning", |seen| seen.get(annotations::WARNINGS).contains("maxPods: 110 -> 1"));
    reader.wait_until_all_are_known();
    upgrade().exits(0).says("110 -> 1");
    let planned = node.agent_with_input(&["apply", "--merge", "--dry-run", "-"], "eventBurst: 7");
    planned.exits(0).says("Disruption: drain").says("for good: default/two");
    assert_eq!(reader.json(&["get", "maxPods"])["fields"][0]["values"][0]["value"], 110);
}

/// Without `/configz`, only the folder's time tells.
fn a_drop_in_that_came_and_went_is_no_default(node: &Node, reader: &Reader) {
    node.lab.kubectl(&["delete", "clusterrolebinding", "kubelet-agent-open-configz"]);
    let path = format!("{DROP_IN_DIR}/20-brief.conf");
    node.sh("systemctl stop kubelet-agent");
    node.write(&path, overlay("readOnlyPort: 10255"));
    node.sh(&format!("systemctl restart kubelet; rm {path}; systemctl start kubelet-agent"));
    wait_unknown(reader, "node1", "/configz is closed");
}

fn a_node_touches_no_other_report(lab: &Lab) {
    let kubeconfig = lab.dir().join("node1.kubeconfig").display().to_string();
    let as_node1 = |arguments: &[&str], input: &Value| {
        run_with_input(lab.script("kubectl").args(["--kubeconfig", &kubeconfig]).args(arguments), input.to_string())
    };
    let others = lab.get(&format!("{REPORTS}/node2"));
    let mut new = others.clone();
    new["metadata"] = json!({"name": "node9", "ownerReferences": others["metadata"]["ownerReferences"]});
    let by_policy = "only the KubeletReport of its own name";
    // The API server takes a moment to load a policy.
    let dry_run = ["create", "--dry-run=server", "--validate=false", "-f", "-"];
    wait_for("the policy", || as_node1(&dry_run, &new).stderr.contains(by_policy));
    as_node1(&["replace", "--validate=false", "-f", "-"], &others).exits(1).says(by_policy);
    as_node1(&["delete", "kubeletreport", "node2"], &Value::Null).exits(1).says(by_policy);
    as_node1(&["get", "kubeletreport", "node2"], &Value::Null).exits(1).says("cannot get");
    as_node1(&["get", "kubeletreports"], &Value::Null).exits(1).says("cannot list");
    assert_eq!(lab.get(&format!("{REPORTS}/node2"))["metadata"]["uid"], others["metadata"]["uid"]);
}
