//! Real kubelets with pods: a rollout waits for each node's verdict, and for the probe.

use std::time::Duration;

use super::objects::*;
use super::watch::FleetWatch;
use crate::install::lab_with_image;
use crate::support::*;

pub const PROBE_PODS: &str = "/api/v1/namespaces/kubelet-agent-probe/pods";
const IMAGE: &str = concat!("localhost/kubelet-agent:", env!("CARGO_PKG_VERSION"));

/// Nodes that use the lab's DNS server, in a pool that asks for nothing yet, and a controller that probes.
pub fn probed_pool(nodes: usize, settings: &str) -> (Lab, Background) {
    let lab = lab_with_image(&vec!["default"; nodes]);
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    lab.wait_for_crds();
    for node in lab.nodes() {
        node.write(KUBELET_CONF, kubelet_conf("clusterDNS: [10.96.0.10]\nclusterDomain: cluster.local"));
        node.sh("systemctl restart kubelet");
        node.settings(settings);
        node.install_agent();
    }
    lab.nodes().for_each(|node| drop(node.wait_reason("NoDesiredConfig")));
    let controller = lab.controller(&["--probe-image", IMAGE]);
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    (lab, controller)
}

#[test]
fn a_wrong_dns_server_reaches_one_node_which_goes_back_through_a_change_of_leader() {
    let (lab, mut controller) = probed_pool(2, "");
    let fleet = FleetWatch::start(&lab, Duration::ZERO);
    let good = lab.retarget(&max_pods(50));
    lab.wait_for_fleet().exits(0).says("still on probation: node1, node2");
    lab.wait_pool("worker", "WorkloadUnproven", "False", "a new pod starts, resolves the API's name");

    let bad = lab.retarget(&kubelet_config("dns", "worker", json!({"clusterDNS": ["10.96.0.99"]})));
    let canary = wait_for("the canary", || lab.nodes().find(|node| node.annotations().is_done(&bad)));
    wait_for("its second probe", || !lab.list(PROBE_PODS).is_empty());
    controller.signal(nix::sys::signal::SIGTERM);
    assert_eq!(controller.wait(), 0);
    let mut left_behind = pod("left", &canary.name);
    left_behind["metadata"] =
        json!({"name": "left", "namespace": "kubelet-agent-probe", "labels": {"kubelet-agent.io/probe-pool": "gone"}});
    left_behind["spec"]["containers"][0]["securityContext"] = json!({
        "runAsNonRoot": true, "runAsUser": 1, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    lab.apply(&left_behind);
    let _successor = lab.controller(&["--probe-image", IMAGE]);
    lab.wait_for_fleet()
        .exits(1)
        .says(&format!("ProbeFailed on {}: a new pod cannot resolve", canary.name))
        .says("KubeletConfig dns");
    canary.wait_done(&good);
    assert_eq!(fleet.given(&bad), [canary.name.as_str()]);
    assert_eq!(canary.configz()["clusterDNS"], json!(["10.96.0.10"]));
    wait_for("the probe pods to go", || lab.list(PROBE_PODS).is_empty());

    let mut on_the_host = pod("escape", &canary.name);
    on_the_host["metadata"]["namespace"] = "kubelet-agent-probe".into();
    on_the_host["spec"]["hostPID"] = true.into();
    assert!(lab.try_apply(&on_the_host).unwrap_err().contains("violates PodSecurity"));
}

#[test]
fn no_soak_ends_on_an_open_doubt_and_the_first_loss_stops_the_rollout() {
    let (lab, _controller) = Lab::with_controller(3);
    let fleet = FleetWatch::start(&lab, Duration::ZERO);
    for node in lab.nodes() {
        node.settings("[probation]\ngrace = '6s'\n[drain]\npolicy = 'skip'");
        node.install_agent();
    }
    lab.nodes().for_each(|node| drop(node.wait_reason("NoDesiredConfig")));
    lab.apply(&pool("worker", 1, "1s"));
    lab.wait_for_fleet().exits(0);

    let unapproved = lab.retarget(&kubelet_config("pods", "worker", json!({"serverTLSBootstrap": true})));
    lab.wait_for_fleet().exits(1).says("had no certificate");
    let [canary] = &fleet.given(&unapproved)[..] else { panic!("it went to {:?}", fleet.given(&unapproved)) };

    // That node goes first again, and has no such pod. A restarted kubelet turns away one whose selector is stale.
    let others: Vec<_> = lab.nodes().filter(|node| node.name != *canary).collect();
    for node in &others {
        lab.patch(&node.path(), &json!({"metadata": {"labels": {"disk": "fast"}}}));
        let mut picky = pod(&node.name, &node.name);
        picky["spec"]["nodeSelector"] = json!({"disk": "fast"});
        lab.apply(&picky);
    }
    for node in &others {
        wait_for("the pod", || node.container_of(&node.name));
        lab.patch(&node.path(), &json!({"metadata": {"labels": {"disk": null}}}));
    }
    let costly = lab.retarget(&max_pods(72));
    lab.wait_for_fleet().exits(1).says("PodsLost");
    assert_eq!(fleet.given(&costly).len(), 2);
    assert_eq!(others.iter().filter(|node| node.container_of(&node.name).is_some()).count(), 1);
}

#[test]
fn an_undo_still_drains_where_a_field_needs_it_and_hardening_can_be_withdrawn() {
    let (lab, _controller) = Lab::with_controller(1);
    let node = lab.node(1);
    node.install_agent();
    node.wait_reason("NoDesiredConfig");
    lab.apply_before_its_pool(&kubelet_config("pods", "worker", json!({"maxPods": 1})));
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    let small = lab.target_of("worker");
    lab.retarget(&kubelet_config("pods", "worker", json!({"maxPods": 50, "rotateCertificates": true})));
    lab.wait_for_fleet().exits(0);
    ["a", "b"].into_iter().for_each(|name| drop(node.run_pod(name)));

    let recorder = node.record();
    lab.cli(&["rollout", "undo", "worker"]).exits(0);
    node.wait_done(&small);
    recorder.wait("the drain", |seen| seen.code() == "Draining");
    assert_eq!((node.max_pods(), node.container_of("a").is_some(), node.container_of("b")), (1, true, None));
}

#[test]
fn no_second_node_is_drained_while_the_evicted_pods_have_no_place() {
    let (lab, _controller) = Lab::with_controller(2);
    let fleet = FleetWatch::start(&lab, Duration::ZERO);
    lab.nodes().for_each(|node| node.install_agent());
    lab.apply_before_its_pool(&max_pods(2));
    lab.apply(&pool("worker", 1, "0s"));
    lab.nodes().for_each(|node| wait_for("the limit", || node.max_pods() == 2));
    lab.wait_for_fleet().exits(0);
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "replicas": 4});
    lab.apply(&super::blast::workload("Deployment", "web", spec, json!({"terminationGracePeriodSeconds": 0})));
    lab.kubectl(&["rollout", "status", "--timeout=2m", "deployment/web"]);

    let file = lab.dir().join("one.json");
    std::fs::write(&file, max_pods(1).to_string()).unwrap();
    lab.cli(&["plan", "-f", file.to_str().unwrap()]).exits(3).says("room for 2 pods, and its pods need 4 pods");
    let tight = lab.retarget(&max_pods(1));
    lab.wait_pool("worker", "Updating", "True", "no node takes default/web-");
    holds_for(Duration::from_secs(5), "one node has it", || fleet.given(&tight).len() == 1);
    lab.kubectl(&["scale", "deployment/web", "--replicas=2"]);
    lab.wait_for_fleet().exits(0).says("2 of 2 nodes");
}

#[test]
fn a_probe_that_cannot_run_names_the_true_cause() {
    let (lab, mut controller) = probed_pool(1, "[probation]\nduration = '0s'");
    let unproven = |pods: u32, cause: &str| {
        lab.retarget(&max_pods(pods));
        lab.wait_for_fleet().exits(0);
        lab.wait_pool("worker", "WorkloadUnproven", "True", cause);
    };
    let in_probes = |line: &str| lab.kubectl(&line.split(' ').chain(["-n", "kubelet-agent-probe"]).collect::<Vec<_>>());
    in_probes("create quota none --hard=pods=0");
    unproven(50, "exempt the namespace kubelet-agent-probe");
    in_probes("delete quota none");

    controller.signal(nix::sys::signal::SIGTERM);
    assert_eq!(controller.wait(), 0);
    let _controller = lab.controller(&["--probe-image", "localhost/private:1"]);
    unproven(51, "its pull secret");
    in_probes("delete rolebinding kubelet-agent-probe");
    unproven(52, "apply this version's chart");
}
