//! The Helm chart in a cluster.

use std::process::Command;

use super::chart::{chart, template};
use super::{DAEMONSET, TETHER_MARKER, assert_clean, lab_with_image, wait_rolled_out};
use crate::pools::objects::{kubelet_config, pool};
use crate::support::*;

const CLEANER: &str = "/apis/apps/v1/namespaces/kubelet-agent/daemonsets/kubelet-agent-cleaner";
const GUARD: &str = "systemctl cat kubelet | grep -c 'kubelet-agent prestart'";

fn helm_in(lab: &Lab, line: &str) -> Output {
    run(lab.command("helm").args(line.replace("CHART", &chart()).split(' ')).args(["-n", "kubelet-agent"]))
}

#[test]
fn applied_with_kubectl_the_hooks_leave_the_agent_alone_until_its_daemonset_is_gone() {
    let lab = lab_with_image(&["default"]);
    let node = lab.node(1);
    let kubectl = |line: &str| lab.try_kubectl(&line.split(' ').chain(["-n", "kubelet-agent"]).collect::<Vec<_>>());
    let apply = |values: &str| {
        lab.apply_yaml(&template(&format!("--no-hooks=false --set reportOnly=true,{values}")).ok());
        wait_for("the Jobs", || kubectl("wait --for=condition=Complete jobs --all --timeout=5s").result());
        wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);
    };
    lab.kubectl(&["create", "namespace", "kubelet-agent"]);
    apply("configz=true");
    node.wait_annotations("ReportOnly", |seen| seen.code() == "ReportOnly");
    let daemon = node.agent_pid();
    // This changes the Job's pod, which Kubernetes allows only under a new name.
    apply("controller.podLabels.team=platform");
    assert_eq!(lab.get(CLEANER)["status"]["desiredNumberScheduled"], 0);

    // A cleaner that runs, as a failed uninstall leaves it. Without the agent's pod, only the DaemonSet holds it back.
    let select = |selector: Value| json!({"spec": {"template": {"spec": {"nodeSelector": selector}}}});
    lab.patch(DAEMONSET, &select(json!({"no-node": "has-this"})));
    wait_for("the agent's pod to go", || {
        kubectl("get pods -l app.kubernetes.io/component=agent -o name").ok().is_empty()
    });
    lab.patch(CLEANER, &select(json!({"kubelet-agent.io/cleaner-suspended": null})));
    wait_for("the cleaner to hold back", || {
        kubectl("logs daemonset/kubelet-agent-cleaner -c uninstall").stdout.contains("the agent stays on this node")
    });
    assert_eq!(node.agent_pid(), daemon);

    kubectl("delete daemonset kubelet-agent").ok();
    wait_rolled_out(&lab, CLEANER, "numberReady", 1);
    assert_clean(&node);
}

#[test]
fn from_reporting_to_changing_and_off_the_hosts_without_a_restart_of_the_kubelet() {
    let lab = lab_with_image(&["kubeadm"]);
    let node = lab.node(1);
    let helm = |line: &str| drop(helm_in(&lab, line).ok());
    let rolled_out = || wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);
    let only_reports = || drop(node.wait_annotations("ReportOnly", |seen| seen.code() == "ReportOnly"));
    let kubelet = node.kubelet_invocation();

    helm("install kubelet-agent CHART --create-namespace --set reportOnly=true");
    only_reports();
    wait_for("the report", || lab.cli(&["get", "maxPods"]).stdout.contains("110"));
    assert_eq!(node.try_sh(GUARD).stdout.trim(), "0");

    let daemon = node.agent_pid();
    node.settings("[drain]\npolicy = 'skip'");
    helm(
        "upgrade kubelet-agent CHART --set metrics.enabled=true,settings.drain.policy=refuse,settings.allow={address}",
    );
    rolled_out();
    wait_for("the metrics", || node.try_sh("curl -fsS 127.0.0.1:9753/metrics").result());
    lab.wait_for_fleet().exits(0);
    let policy = || lab.get("/apis/kubelet-agent.io/v1alpha1/kubeletreports/node1")["status"]["policy"].clone();
    wait_for("the host's own setting to win", || {
        policy()["drain"] == "skip" && policy()["allow"] == json!(["address"])
    });
    assert_eq!((node.sh(GUARD).as_str(), node.agent_pid()), ("1", daemon));

    helm("upgrade kubelet-agent CHART --reset-then-reuse-values --wait --set settings.drift=report");
    wait_for("the new setting", || node.read("/etc/kubelet-agent/pod.toml").contains("drift"));
    assert!(node.read("/etc/kubelet-agent/pod.toml").contains("address"), "the earlier values were dropped");

    helm("rollback kubelet-agent 1");
    only_reports();
    lab.apply(&worker_config("kept", &json!({})));

    helm("uninstall kubelet-agent");
    assert_clean(&node);
    assert_eq!(node.try_sh(GUARD).stdout.trim(), "0");
    assert_eq!(lab.kubectl(&["get", "daemonsets,deployments,jobs", "--all-namespaces", "-o", "name"]), "");
    let accounts = lab.kubectl(&["get", "serviceaccounts,roles,rolebindings", "-n", "kubelet-agent", "-o", "name"]);
    assert!(!accounts.contains("kubelet-agent"), "{accounts}");
    assert_eq!(lab.kubectl(&["get", "kubeletconfigs", "-o", "jsonpath={.items[*].metadata.name}"]), "kept");

    lab.at_workstation("kubelet-agent manifests --crds --settings docs/examples/settings.toml | kubectl apply -f -");
    rolled_out();
    wait_for("the metrics", || node.try_sh("curl -fsS 127.0.0.1:9753/metrics").result());
    let daemon = node.agent_pid();
    helm("install kubelet-agent CHART --take-ownership --force-conflicts");
    rolled_out();
    assert!(!node.exists("/etc/kubelet-agent/pod.toml"), "the settings of the earlier install stay");
    assert_eq!((node.agent_pid(), node.kubelet_invocation()), (daemon, kubelet));
}

#[test]
fn an_uninstall_that_fails_leaves_what_cleans_a_node_when_it_is_back() {
    let lab = lab_with_image(&["default", "default"]);
    let (up, down) = (lab.node(1), lab.node(2));
    helm_in(&lab, "install kubelet-agent CHART --create-namespace --set reportOnly=true").ok();
    wait_rolled_out(&lab, DAEMONSET, "numberReady", 2);
    down.sh("systemctl stop kubelet");
    lab.patch(&down.path(), &json!({"spec": {"taints": [{"key": "down", "effect": "NoSchedule"}]}}));
    // Long enough for the Job to start the cleaner: Helm takes the Job's permissions away when it gives up.
    helm_in(&lab, "uninstall kubelet-agent --timeout 45s").exits(1);

    wait_for("the first node to be clean", || {
        lab.get(CLEANER)["status"]["numberReady"] == 1 && !up.exists(TETHER_MARKER)
    });
    assert!(down.exists(TETHER_MARKER));
    down.sh("systemctl start kubelet");
    wait_rolled_out(&lab, CLEANER, "numberReady", 2);
    lab.nodes().for_each(|node| assert_clean(&node));
}

#[test]
fn an_uninstall_with_an_image_that_is_not_there_is_finished_by_way_of_a_new_install() {
    let lab = lab_with_image(&["default"]);
    let node = lab.node(1);
    let helm = |line: &str| helm_in(&lab, line);
    helm("install kubelet-agent CHART --create-namespace --set reportOnly=true").ok();
    wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);
    helm("upgrade kubelet-agent CHART --set reportOnly=true,image.tag=absent,image.pullPolicy=Never").ok();
    helm("uninstall kubelet-agent --timeout 10s").exits(1);
    assert!(node.exists(TETHER_MARKER));

    helm("install kubelet-agent CHART --set reportOnly=true").ok();
    wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);
    helm("uninstall kubelet-agent").ok();
    assert_clean(&node);
}

#[test]
#[ignore = "needs the release's commit"]
fn a_release_upgraded_from_the_first_chart_is_cleaned_off_the_hosts() {
    let lab = lab_with_image(&["default"]);
    let node = lab.node(1);
    let folder = lab.dir().display();
    let extract = format!("git -c safe.directory=$PWD archive 11720b8:packaging/helm | tar -x -C {folder}");
    run(Command::new("sh").args(["-c", &extract]).current_dir(repository())).ok();
    let values = format!("reportOnly=true,image.tag={}", env!("CARGO_PKG_VERSION"));
    helm_in(&lab, &format!("install kubelet-agent {folder}/kubelet-agent --create-namespace --set {values}")).ok();
    wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);
    assert!(node.exists(TETHER_MARKER));

    helm_in(&lab, "upgrade kubelet-agent CHART --reuse-values").ok();
    helm_in(&lab, "uninstall kubelet-agent --cascade foreground").ok();
    assert_clean(&node);
    assert_eq!(lab.kubectl(&["get", "daemonsets,jobs", "--all-namespaces", "-o", "name"]), "");
}

#[test]
fn waiting_for_a_chart_of_kubelet_configs_fails_unless_they_roll_out() {
    let lab = Lab::up(1);
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    lab.wait_for_crds();
    lab.node(1).install_agent();
    let folder = lab.dir().join("configs");
    std::fs::create_dir_all(folder.join("templates")).unwrap();
    std::fs::write(folder.join("Chart.yaml"), "{apiVersion: v2, name: configs, version: 1.0.0}").unwrap();
    let install = |fields: Value, timeout: &str| {
        let objects = format!("{}\n---\n{}", pool("worker", 1, "0s"), kubelet_config("ours", "worker", fields));
        std::fs::write(folder.join("templates/objects.yaml"), objects).unwrap();
        helm_in(&lab, &format!("upgrade --install configs {} --wait --timeout {timeout}", folder.display()))
    };
    // Nothing has judged it yet.
    install(json!({"maxPods": 50}), "3s").exits(1);
    let _controller = lab.controller(&[]);
    install(json!({"maxPods": 51}), "2m").ok();
    assert_eq!(lab.node(1).max_pods(), 51);
    install(json!({"imageGCHighThresholdPercent": 200}), "15s").exits(1).says("ours");
    install(json!({"podLogsDir": "/proc/pod-logs"}), "30s").exits(1);
    lab.wait_pool("worker", "Stalled", "True", "node1");
}
