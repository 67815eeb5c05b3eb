//! Adopting a fleet, overriding one node and restarting a pool, on real kubelets.

use super::objects::*;
use super::watch::FleetWatch;
use crate::support::*;

const OVERRIDES: &str = "/apis/kubelet-agent.io/v1alpha1/kubeletoverrides";

fn start_agents(lab: &Lab) {
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    lab.wait_for_crds();
    for node in lab.nodes() {
        node.install_agent();
        node.wait_reason("NoDesiredConfig");
    }
}

fn kubelets(lab: &Lab) -> Vec<String> {
    lab.nodes().map(|node| node.kubelet_invocation()).collect()
}

#[test]
fn an_export_of_three_layouts_restarts_no_kubelet() {
    let lab = Lab::with_layouts(&["default", "kubeadm", "eks"]);
    start_agents(&lab);
    for node in lab.nodes() {
        let values = json!({
            "imageGCHighThresholdPercent": 90, "containerLogMaxFiles": if node.name == "node1" { 9 } else { 8 },
            "evictionSoft": {"memory.available": "200Mi"}, "evictionSoftGracePeriod": {"memory.available": "1m"},
            "staticPodURLHeader": {"Token": ["hunter2"]},
        });
        let path = node.agent(&["status", "-o", "json"]).json()["kubelet"]["configFile"].as_str().unwrap().to_owned();
        let mut file: Value = serde_saphyr::from_str(&node.read(&path)).unwrap();
        json_patch::merge(&mut file, &values);
        node.write(&path, file.to_string());
        node.sh("systemctl restart kubelet");
    }
    let _controller = lab.controller(&[]);
    wait_for("the reports", || {
        let spread = lab.cli(&["get", "imageGCHighThresholdPercent", "-o", "json"]).json();
        spread["fields"][0]["values"].as_array().unwrap().iter().all(|it| it["value"] == 90)
            && spread["unknown"] == json!([])
    });
    let drift = lab.cli(&["get", "-o", "json"]).json();
    let differing: Vec<_> =
        drift["fields"].as_array().unwrap().iter().map(|it| it["field"].as_str().unwrap()).collect();
    assert!(
        differing.contains(&"containerLogMaxFiles") && !differing.contains(&"imageGCHighThresholdPercent"),
        "{differing:?}"
    );
    let exported = lab.cli(&["export"]).ok();
    println!("{}\n{exported}", lab.cli(&["get"]).ok());
    assert!(
        exported.contains("imageGCHighThresholdPercent: 90")
            && exported.contains("#   containerLogMaxFiles: 8 on node2, node3")
    );
    assert!(!exported.contains("hunter2"));

    let (file, before) = (lab.dir().join("exported.yaml"), kubelets(&lab));
    std::fs::write(&file, &exported).unwrap();
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    let plan = lab.cli(&["plan", "-f", file.to_str().unwrap(), "-o", "json"]).exits(0).json();
    assert_eq!(plan["summary"]["none"], 3, "{plan:#}");
    lab.apply_yaml(&exported);
    lab.wait_kubelet_config("00-worker-exported", "Success", "");
    lab.wait_for_fleet().exits(0);
    assert_eq!(kubelets(&lab), before);
    for node in lab.nodes() {
        wait_for("its report", || {
            let explained = lab.cli(&["explain", "imageGCHighThresholdPercent", "--node", &node.name]);
            explained.stdout.contains("KubeletConfig 00-worker-exported")
        });
    }

    lab.node(2).agent(&["pause"]).ok();
    lab.node(2).sh("sed -i -E 's/(imageGCHighThresholdPercent\"?: ?)90/\\191/' /var/lib/kubelet/config.yaml");
    wait_for("the edit", || {
        let explained = lab.cli(&["explain", "imageGCHighThresholdPercent", "--node", "node2"]);
        explained.stdout.contains("a hand edit; the applied config has 90")
    });
}

#[test]
fn an_override_needs_one_right_and_outlasts_a_leader_and_a_reboot() {
    let lab = Lab::with_layouts(&["kubeadm", "default"]);
    start_agents(&lab);
    for node in lab.nodes() {
        node.settings("[probation]\nduration = '5s'");
    }
    let mut leader = lab.controller(&["--lease-duration", "7"]);
    lab.apply_before_its_pool(&max_pods(50));
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    lab.kubectl(&["create", "serviceaccount", "on-call"]);
    lab.kubectl(&[
        "create",
        "clusterrolebinding",
        "on-call",
        "--clusterrole=kubelet-agent-overrider",
        "--serviceaccount=default:on-call",
    ]);
    let kubeconfig = lab.kubeconfig_of("default", "on-call");
    let on_call = |words: &str| {
        let words: Vec<_> = ["override"]
            .into_iter()
            .chain(words.split(' '))
            .chain(["--kubeconfig", kubeconfig.to_str().unwrap()])
            .collect();
        lab.cli(&words)
    };
    let node = lab.node(1);
    let verbosity = || node.configz()["logging"]["verbosity"].clone();
    let before = verbosity();

    on_call("set node1 readOnlyPort=10255 --for 2h --reason a").exits(3).says("protected");
    on_call("set node2 logging.verbosity=5 --for 2h --reason a").exits(3).says("--v=2");
    on_call("set node1 logging.verbosity=5 --for 2h --reason INC-42").exits(0).says("logging.verbosity: ");
    assert_eq!(verbosity(), 5);
    lab.cli(&["nodes"]).says("by system:serviceaccount:default:on-call until");
    let mut forged = lab.get(&format!("{OVERRIDES}/node1"));
    forged["metadata"] = json!({"name": "node2"});
    assert!(lab.try_apply(&forged).is_err(), "the admin has passed for on-call");

    leader.signal(nix::sys::signal::SIGKILL);
    let _successor = lab.controller(&[]);
    node.reboot();
    wait_for("the kubelet", || node.kubelet_is_healthy());
    lab.retarget(&max_pods(60));
    lab.wait_for_fleet().exits(0);
    assert_eq!((verbosity(), node.max_pods()), (json!(5), 60));
    lab.cli(&["explain", "maxPods", "--node", "node1"]).exits(0).says("KubeletConfig pods");
    lab.cli(&["explain", "logging.verbosity", "--node", "node1"]).exits(0).says("an override by");

    on_call("remove node1").exits(0);
    assert_eq!((verbosity(), node.max_pods()), (before, 60));
    assert_eq!(lab.list(OVERRIDES), Vec::<Value>::new());
}

#[test]
fn a_restart_loads_the_lack_of_a_flag_and_goes_as_it_was_forecast() {
    let lab = Lab::with_layouts(&["default", "kubeadm", "kubeadm"]);
    let set_flags = |flags: &str| {
        for node in lab.nodes().skip(1) {
            node.sh(&format!("sed -i 's/ --max-pods=33//; s/$/{flags}/' /etc/default/kubelet"));
        }
    };
    set_flags(" --max-pods=33");
    for node in lab.nodes() {
        node.sh("systemctl restart kubelet");
    }
    start_agents(&lab);
    let _controller = lab.controller(&[]);
    lab.apply_before_its_pool(&kubelet_config("logs", "worker", json!({"containerLogMaxFiles": 7})));
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    lab.apply(&json!({
        "apiVersion": "kubelet-agent.io/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "worker"},
        "spec": {"steps": [{"pause": {}}]},
    }));
    set_flags("");
    let (fleet, before) = (FleetWatch::start(&lab, std::time::Duration::ZERO), kubelets(&lab));
    let dry_run = wait_for("the reports", || {
        Some(lab.cli(&["rollout", "restart", "worker", "--dry-run"]))
            .filter(|it| it.status == 0 && it.stdout.contains("2 nodes in the pool worker: node2, node3"))
    });
    dry_run.says("maxPods").says("canaries: node1, node2").says("waits for: `rollout promote` at step 1");
    assert_eq!(kubelets(&lab), before);

    lab.cli(&["rollout", "restart", "worker"]).exits(0);
    lab.wait_pool("worker", "Updating", "True", "rollout promote");
    assert_eq!(fleet.given(&lab.target_of("worker")), ["node1", "node2"]);
    assert_eq!([2, 3].map(|number| lab.node(number).max_pods()), [110, 33]);
    lab.cli(&["rollout", "promote", "worker"]).exits(0);
    lab.cli(&["rollout", "status", "--watch"]).exits(0).says("3 of 3 updated");
    assert!(kubelets(&lab).iter().all(|kubelet| !before.contains(kubelet)) && lab.node(3).max_pods() == 110);
}

#[test]
fn no_node_can_read_a_secret_in_the_configz_of_another() {
    let lab = Lab::with_layouts(&["kubeadm"; 2]);
    lab.node(2)
        .sh("echo 'staticPodURLHeader: {Token: [hunter2]}' >>/var/lib/kubelet/config.yaml; systemctl restart kubelet");
    start_agents(&lab);
    let may_read = |node: &str| {
        let mut kubectl = lab.command("kubectl");
        kubectl.args(["auth", "can-i", "get", &format!("nodes/{node}"), "--subresource=configz"]);
        run(kubectl.args(["--as=system:node:node1", "--as-group=system:nodes"])).success()
    };
    assert!(!may_read("node1") && !may_read("node2"));
    let _controller = lab.controller(&[]);
    wait_for("the grant", || may_read("node1"));
    assert!(!may_read("node2"));
    lab.apply_before_its_pool(&kubelet_config("logs", "worker", json!({"containerLogMaxFiles": 7})));
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    let unverified = [1, 2].map(|number| lab.node(number).annotations().get(annotations::UNVERIFIED).to_owned());
    assert_eq!(unverified, ["", "containerLogMaxFiles"]);

    // Applying the manifests again leaves the controller's rules alone.
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    assert!(may_read("node1"));
    lab.node(2).sh("sed -i /staticPodURLHeader/d /var/lib/kubelet/config.yaml; systemctl restart kubelet");
    wait_for("the grant for all", || may_read("node2") && may_read("one-that-joins"));
}

#[test]
fn an_override_is_not_active_on_a_stopped_kubelet_and_outlasts_its_node_object() {
    let lab = Lab::up(1);
    let node = lab.node(1);
    node.settings("[probation]\nduration = '0s'");
    start_agents(&lab);
    let _controller = lab.controller(&[]);
    lab.apply_before_its_pool(&max_pods(50));
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    let set = |lifetime, timeout| {
        lab.cli(&[
            "override",
            "set",
            "node1",
            "registryBurst=33",
            "--for",
            lifetime,
            "--reason",
            "a test",
            "--timeout",
            timeout,
        ])
    };
    set("1h", "2m").exits(0);
    node.sh("systemctl stop kubelet");
    node.wait_annotations("the kubelet to be missed", |seen| seen.state() != "Done");
    set("2h", "3s").exits(1);

    lab.delete(&node.path());
    wait_for("its status", || lab.cli(&["override", "list"]).stdout.contains("its Node is gone"));
    node.sh("systemctl start kubelet");
    wait_for("the override", || lab.get(&format!("{OVERRIDES}/node1"))["status"]["phase"] == "Active");
    assert_eq!(node.configz()["registryBurst"], 33);
}

#[test]
fn a_new_pool_restarts_no_kubelet_whose_files_are_newer_than_it() {
    let lab = Lab::up(1);
    let node = lab.node(1);
    lab.install_rbac(&["--crds", "--no-default-pool", "--no-configz"]);
    lab.wait_for_crds();
    node.write(KUBELET_CONF, kubelet_conf("maxPods: 77"));
    let before = kubelets(&lab);
    node.install_agent();
    let _controller = lab.controller(&[]);
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    node.sh("systemctl restart kubelet-agent");
    node.annotate(annotations::STATE, None);
    assert_eq!(node.wait_done(&lab.target_of("worker")).reason(), "");
    assert_eq!((kubelets(&lab), node.max_pods()), (before, 110));

    lab.retarget(&max_pods(50));
    lab.wait_for_fleet().exits(0);
    assert_eq!(node.max_pods(), 50);
}

#[test]
fn a_new_pool_leaves_an_overlay_that_was_applied_by_hand() {
    let lab = Lab::up(2);
    let by_hand = lab.node(1);
    by_hand.install_files();
    let overlay = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: 77\n";
    by_hand.agent_with_input(&["apply", "--merge", "--no-drain", "-"], overlay).ok();
    start_agents(&lab);
    let before = kubelets(&lab);
    let _controller = lab.controller(&[]);
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_pool("worker", "NodesSkipped", "True", "node1 (its pool has never had a KubeletConfig");
    lab.node(2).wait_done(&lab.target_of("worker"));
    assert_eq!((by_hand.max_pods(), lab.desired_of("node1"), kubelets(&lab)), (77, String::new(), before));

    lab.retarget(&max_pods(50));
    lab.wait_for_fleet().exits(0);
    assert_eq!(by_hand.max_pods(), 50);
}
