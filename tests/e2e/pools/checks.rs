//! A policy's checks, against a real Prometheus and the real API server's RBAC.

use std::time::Duration;

use super::monitoring::start_prometheus;
use super::objects::*;
use super::watch::FleetWatch;
use crate::support::*;

const HEALTH: &str = "/api/v1/namespaces/default/configmaps/health";

/// It scrapes the controller.
#[test]
fn only_checks_that_pass_let_a_node_start_and_one_that_fails_after_halts() {
    let lab = Lab::up(0);
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    lab.wait_for_crds();
    let _controller = lab.controller(&["--listen=127.0.0.1:8081", "--prometheus-url=http://127.0.0.1:9091/prefix"]);
    let fleet = FleetWatch::start(&lab, Duration::from_millis(100));
    lab.simulate(&["n0", "n1", "n2"]);
    lab.apply_before_its_pool(&max_pods(50));
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    let ask = |query: &str| lab.set_policy(json!({"checks": [{"name": "it", "prometheus": query}]}), "True");
    let says = |text| drop(lab.wait_pool("worker", "Updating", "True", text));

    ask("up == bool 1");
    let second = lab.retarget(&max_pods(60));
    says("the check it is unknown: cannot ask Prometheus");
    ask("no_such_metric < bool 5");
    let _prometheus = start_prometheus(&lab, &[]);
    says("has no sample");
    for (query, text) in [
        ("up +", "Prometheus says: invalid parameter"),
        ("up[1m]", "gives a range"),
        ("vector(0) / 0", "NaN"),
        ("vector(1)[3d:1s]", "past the limit of 2 MiB"),
        ("kubelet_agent_controller_leader < bool 1", "the check it fails: it is 0 in 1 of 1"),
    ] {
        ask(query);
        says(text);
    }
    assert_eq!(fleet.given(&second), [""; 0]);
    ask("kubelet_agent_controller_leader + 1 == bool 2");
    lab.wait_for_fleet().exits(0).says(&format!("3 of 3 nodes run {second}"));

    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "health"});
    let check = json!({"name": "ceph", "object": object, "cel": "object.data.health == 'OK'", "timeout": "2s"});
    lab.kubectl(&["create", "configmap", "health", "--from-literal=health=OK"]);
    lab.set_policy(json!({"checks": [check]}), "True");
    lab.apply(&pool("worker", 1, "1h"));
    let third = lab.retarget(&max_pods(70));
    says("grant the controller's service account `get` on configmaps");
    lab.kubectl(&["create", "role", "health", "--verb=get", "--resource=configmaps"]);
    lab.kubectl(&["create", "rolebinding", "health", "--role=health", "--user", CONTROLLER_USER]);
    says("soaks");
    lab.patch(HEALTH, &json!({"data": {"health": "WARN"}}));
    lab.wait_for_fleet().exits(1).says("CheckFailed on n0: the check ceph fails");
    lab.wait_kubelet_config("pods", "Stalled", "CheckFailed");
    assert_eq!(fleet.given(&third), ["n0"]);

    lab.patch(HEALTH, &json!({"data": {"health": "OK"}}));
    lab.apply(&pool("worker", 1, "0s"));
    lab.cli(&["rollout", "retry", "worker"]).exits(0);
    lab.wait_for_fleet().exits(0);
    lab.wait_kubelet_config("pods", "Ready", "");
}
