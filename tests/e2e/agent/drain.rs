//! Changes that need the node empty.

use std::time::Duration;

use super::{adopted, predicted_wait};
use crate::support::annotations as a;
use crate::support::*;

const STATIC: &str = "cpuManagerPolicy: static\nreservedSystemCPUs: '0'";

fn policy(node: &Node) -> String {
    let checkpoint: Value = serde_json::from_str(&node.read("/var/lib/kubelet/cpu_manager_state")).unwrap();
    checkpoint["policyName"].as_str().unwrap().to_owned()
}

fn evictions(lab: &Lab) -> usize {
    let is_eviction =
        |entry: &&Value| entry["requestURI"].as_str().unwrap().trim_end_matches('?').ends_with("/eviction");
    lab.audit().iter().filter(is_eviction).count()
}

fn wait_until_the_drain_sticks(node: &Node) {
    node.wait_annotations("the drain", |seen| seen.code() == "Draining" && seen.reason().contains("keep-db"));
    wait_for("the second replica to go", || node.lab.try_get(&path_of(&pod("another-db", ""))).is_err());
    assert!(node.is_cordoned());
}

#[test]
fn the_cpu_manager_goes_to_static_and_back_with_a_drain_that_respects_budgets() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    let spec = pod("daemon", &node.name)["spec"].clone();
    let template = json!({"metadata": {"labels": {"app": "daemon"}}, "spec": spec});
    lab.apply(&json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "daemon", "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": "daemon"}}, "template": template},
    }));
    node.write("/etc/kubernetes/manifests/static.json", pod("static", "").to_string());
    node.run_pod("web");
    let db = node.run_guarded_pod();
    let pods = || {
        lab.list("/api/v1/namespaces/default/pods").iter().map(|pod| pod["metadata"]["uid"].clone()).collect::<Vec<_>>()
    };
    let before = wait_for("four pods", || Some(pods()).filter(|pods| pods.len() == 4));

    node.desire(&machine_config("static", &kubelet_conf(STATIC)));
    assert!(node.wait_reason("DrainBlocked").reason().contains("keep-db"));
    assert_eq!((pods(), node.is_cordoned()), (before.clone(), false), "nothing goes while one pod may not");
    assert_eq!((node.container_of("db"), node.read(KUBELET_CONF).as_str()), (Some(db), BASE_CONF));
    lab.delete(BUDGET);
    let done = node.wait_done("static");
    assert!(!node.is_cordoned() && !done.has(a::CORDONED));
    assert_eq!(policy(&node), "static");
    let after = pods();
    assert!(
        after.len() == 2 && after.iter().all(|pod| before.contains(pod)),
        "the DaemonSet's and the static pod stay"
    );

    // The rollback meets a checkpoint of the other policy.
    node.desire(&machine_config("bad", &kubelet_conf(FATAL_LINES)));
    node.wait_reason("RolledBack");
    assert_eq!((policy(&node).as_str(), node.is_cordoned()), ("static", false));

    lab.kubectl(&["cordon", &node.name]);
    node.set_desired("base");
    node.wait_done("base");
    assert_eq!((policy(&node).as_str(), node.is_cordoned()), ("none", true), "an administrator's cordon stays");
}

/// It leaves the node on `base`, with no pod.
fn a_pod_that_may_not_go_keeps_every_pod_in_place(lab: &Lab, node: &Node) {
    const KARPENTER: &str = "karpenter.sh/do-not-disrupt";
    let annotate = |name: &str, key: &str, value: Option<&str>| {
        lab.patch(&path_of(&pod(name, "")), &json!({"metadata": {"annotations": {key: value}}}));
    };
    let mut cache = pod("cache", &node.name);
    cache["spec"]["volumes"] = json!([{"name": "scratch", "emptyDir": {}}]);
    lab.apply(&cache);
    wait_for("the pod", || node.container_of("cache"));
    for name in ["bare", "training", "web"] {
        node.run_pod(name);
    }
    annotate("bare", SAFE_TO_EVICT, None);
    annotate("cache", SAFE_TO_EVICT, None);
    annotate("training", KARPENTER, Some("true"));

    let (recorder, aligned) =
        (node.record(), machine_config("aligned", &kubelet_conf("topologyManagerPolicy: best-effort")));
    node.desire(&aligned);
    let blocked = node.wait_reason("DrainBlocked");
    let names = |pod: &str| blocked.reason().contains(&format!("default/{pod}"));
    assert!(
        blocked.state() == "Working" && ["bare", "cache", "training"].into_iter().all(names) && !names("web"),
        "{blocked:#?}"
    );
    assert_eq!(predicted_wait(node, &aligned), blocked.reason());
    node.agent(&["apply", "--dry-run"]).exits(1).says(blocked.reason());
    node.agent(&["apply"]).exits(1).says(blocked.reason());
    node.settings("[drain]\nforce = true");
    node.wait_annotations("the emptyDir", |seen| {
        seen.reason().contains("emptyDir scratch") && !seen.reason().contains("default/bare")
    });
    node.settings("[drain]\nforce = true\ndelete_emptydir_data = true");
    node.wait_annotations("the annotation", |seen| {
        seen.reason().contains(KARPENTER) && !seen.reason().contains("default/cache")
    });
    assert!(recorder.seen().iter().all(|seen| !seen.has(a::CORDONED)));
    for name in ["bare", "cache", "training", "web"] {
        assert!(node.container_of(name).is_some(), "{name} was evicted");
    }
    lab.delete(&path_of(&pod("training", "")));
    node.wait_done("aligned");
    assert_eq!(lab.list("/api/v1/namespaces/default/pods").len(), 0);

    // A pod that asks to stay only once the drain is under way.
    node.run_guarded_pod();
    node.run_second_replica();
    node.set_desired("base");
    wait_until_the_drain_sticks(node);
    annotate("db", KARPENTER, Some("true"));
    assert!(node.wait_reason("DrainBlocked").reason().contains("default/db"));
    wait_for("our cordon to go", || !node.is_cordoned());
    lab.delete(BUDGET);
    annotate("db", KARPENTER, None);
    node.wait_done("base");
    node.settings("");
}

#[test]
fn a_drain_that_is_withdrawn_times_out_or_is_forbidden_leaves_the_node_as_it_was() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    a_pod_that_may_not_go_keeps_every_pod_in_place(&lab, &node);
    let (db, kubelet) = (node.run_guarded_pod(), node.kubelet_invocation());
    let untouched = || {
        assert!(!node.is_cordoned());
        assert_eq!((node.read(KUBELET_CONF).as_str(), node.kubelet_invocation()), (BASE_CONF, kubelet.clone()));
    };
    let web = node.run_pod("web");
    node.run_second_replica();
    node.desire(&machine_config("static", &kubelet_conf(STATIC)));
    wait_until_the_drain_sticks(&node);
    node.set_desired("base");
    node.wait_done("base");
    untouched();

    node.run_second_replica();
    node.set_desired("static");
    wait_until_the_drain_sticks(&node);
    node.sh("systemctl kill -s KILL kubelet-agent; systemctl stop kubelet-agent");
    node.set_desired("base");
    node.settings("[drain]\npolicy = 'refuse'");
    node.sh("systemctl start kubelet-agent");
    node.wait_done("base");
    untouched();

    node.set_desired("static");
    assert_eq!(node.wait_reason("DrainRefused").state(), "Unreconcilable");
    node.run_second_replica();
    node.settings("[drain]\ntimeout = '2s'");
    let failed = node.wait_reason("DrainFailed");
    assert!(failed.state() == "Degraded" && failed.reason().contains("default/db"), "{failed:#?}");
    untouched();
    node.run_second_replica();
    holds_for(Duration::from_secs(5), "it is not tried again", || node.annotations().code() == "DrainFailed");
    assert_eq!(node.container_of("web"), Some(web), "a drain that sticks evicts no pod outside the budget");

    node.agent(&["apply", "--no-drain"]).exits(0);
    node.wait_done("static");
    assert_eq!((policy(&node).as_str(), node.container_of("db")), ("static", Some(db)));
}

#[test]
fn a_config_that_needs_a_drain_can_repair_a_dead_kubelet() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    node.run_pod("web");
    node.write("/var/lib/kubelet/cpu_manager_state", r#"{"policyName":"static","defaultCpuSet":"0","checksum":1}"#);
    node.try_sh("systemctl restart kubelet");
    assert!(node.wait_reason("KubeletDown").reason().contains("remove /var/lib/kubelet/cpu_manager_state"));
    node.desire(&machine_config("static", &kubelet_conf(STATIC)));
    node.wait_done("static");
    assert_eq!((policy(&node).as_str(), node.is_cordoned()), ("static", false));
}

#[test]
fn a_drain_ends_as_kubectls_does_and_leaves_the_node_to_one_that_joined_it() {
    const KURED: &str = "weave.works/kured-reboot-in-progress";
    let lab = Lab::up(1);
    let node = adopted(&lab);
    let evictions = |prefix: &str| {
        let of_pod = |entry: &&Value| entry["objectRef"]["name"].as_str().is_some_and(|name| name.starts_with(prefix));
        let is_real = |entry: &&Value| {
            entry["objectRef"]["subresource"] == "eviction" && !entry["requestURI"].to_string().contains("dryRun")
        };
        let time = |entry: &Value| entry["requestReceivedTimestamp"].as_str().unwrap().parse().unwrap();
        lab.audit().iter().filter(is_real).filter(of_pod).map(time).collect::<Vec<jiff::Timestamp>>()
    };
    let mut spec = pod("anywhere", "")["spec"].clone();
    spec["tolerations"] = json!([{"operator": "Exists"}]);
    let template = json!({"metadata": {"labels": {"app": "anywhere"}}, "spec": spec});
    lab.apply(&json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "anywhere", "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": "anywhere"}}, "template": template},
    }));
    let db = node.run_guarded_pod();
    wait_for("the Deployment", || {
        lab.get("/apis/apps/v1/namespaces/default/deployments/anywhere")["status"]["readyReplicas"] == 1
    });

    // A cluster of one node has nowhere to drain to.
    let topology = "machineconfiguration.openshift.io/controlPlaneTopology";
    node.annotate(topology, Some("SingleReplica"));
    node.agent_with_input(&["apply", "-", "--dry-run"], kubelet_conf(STATIC)).exits(0).says("is not drained");
    node.desire(&machine_config("static", &kubelet_conf(STATIC)));
    node.wait_done("static");
    assert_eq!((policy(&node).as_str(), node.container_of("db"), evictions("").len()), ("static", Some(db), 0));
    node.annotate(topology, None);

    // While a budget's status lags, the API answers with `Retry-After: 10`.
    node.run_second_replica();
    node.set_desired("base");
    wait_until_the_drain_sticks(&node);
    lab.control().sh("systemctl kill -s STOP kube-controller-manager");
    lab.patch(BUDGET, &json!({"spec": {"minAvailable": 0}}));
    node.wait_annotations("the lag", |seen| seen.reason().contains("still being processed"));
    lab.control().sh("systemctl kill -s CONT kube-controller-manager");
    node.annotate(KURED, Some("2026-01-01T00:00:00Z"));
    node.wait_done("base");
    assert_eq!(evictions("anywhere").len(), 1);
    let [.., refused, granted] = evictions("db")[..] else { panic!("db was asked once") };
    assert!(granted.duration_since(refused).as_secs() >= 10, "{refused} {granted}");

    // kured found the node cordoned, so it will not uncordon it.
    node.wait_annotations("the cordon to be explained", |seen| seen.get(a::WARNINGS).contains("kured"));
    assert!(node.is_cordoned());
    node.annotate(KURED, None);
    wait_for("our cordon to go", || !node.is_cordoned() && !node.annotations().has(a::CORDONED));

    // Our mark has outlived our cordon, and the present one is kubectl's.
    lab.kubectl(&["cordon", &node.name]);
    node.annotate(a::CORDONED, Some("2026-01-01T00:00:00Z"));
    node.wait_annotations("our mark to go", |seen| !seen.has(a::CORDONED));
    holds_for(Duration::from_millis(500), "kubectl's cordon stays", || node.is_cordoned());
}

#[test]
fn a_pod_at_risk_that_tolerates_the_cordon_is_evicted_once_and_named() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    let mut spec = pod("anywhere", "")["spec"].clone();
    spec["tolerations"] = json!([{"operator": "Exists"}]);
    // Its successor lands while it is still ending.
    spec["terminationGracePeriodSeconds"] = 5.into();
    spec["containers"][0]["command"] = json!(["sh", "-c", "trap '' TERM; sleep 9999"]);
    let template = json!({"metadata": {"labels": {"app": "anywhere"}}, "spec": spec});
    lab.apply(&json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "anywhere", "namespace": "default"},
        "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "anywhere"}}, "template": template},
    }));
    wait_for("the Deployment", || {
        lab.get("/apis/apps/v1/namespaces/default/deployments/anywhere")["status"]["readyReplicas"] == 2
    });
    node.desire(&overlay_config("small", "maxPods: 1"));
    let failed = node.wait_reason("DrainFailed");
    assert!(failed.reason().contains("default/anywhere-") && failed.reason().contains("toleration"), "{failed:#?}");
    assert_eq!(evictions(&lab), 1);
}

#[test]
fn pods_are_counted_in_a_list_so_long_that_the_api_server_compresses_it() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    node.run_large_pods(20);
    assert!(lab.get("/api/v1/pods").to_string().len() > 128 << 10);
    node.desire(&overlay_config("small", "maxPods: 19"));
    node.wait_done("small");
    assert_eq!(evictions(&lab), 1);
}
