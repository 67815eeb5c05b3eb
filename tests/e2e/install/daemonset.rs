use super::{
    COPIED_BINARY, DAEMONSET, PACKAGED_BINARY, TETHER_MARKER, assert_clean, assert_runs_from, build, lab_with_image,
    replace_pods, wait_rolled_out,
};
use crate::support::*;

/// Removes the agent from every node, as the manual says to.
fn uninstall_everywhere(lab: &Lab) {
    lab.install_manifests(&["--uninstall"]);
    wait_rolled_out(lab, DAEMONSET, "numberReady", lab.nodes().count());
    lab.nodes().for_each(|node| assert_clean(&node));
}

#[test]
fn the_manual_leads_from_an_empty_cluster_to_a_change_and_back() {
    let lab = lab_with_image(&["default"]);
    let node = lab.node(1);
    let follow = |page, heading| {
        for line in manual_commands(page, heading) {
            lab.at_workstation(&line.replace("registry.example/", "localhost/"));
        }
    };
    follow("install.md", "On a whole cluster");
    follow("pools.md", "Pools");
    assert_eq!(node.max_pods(), 150);
    lab.apply(&crate::pools::objects::rollout_policy("worker", json!({"probe": false})));
    lab.kubectl(&["create", "configmap", "mine", "-n", "kubelet-agent"]);
    follow("install.md", "Uninstall");
    lab.kubectl(&["get", "-n", "kubelet-agent", "configmap/mine", "rolloutpolicy/worker"]);
    assert_eq!(lab.get("/api/v1/namespaces/kubelet-agent")["status"]["phase"], "Active");
    assert_clean(&node);
    assert_eq!(lab.kubectl(&["get", "daemonsets,deployments", "--all-namespaces", "-o", "name"]), "");
    assert_eq!(lab.kubectl(&["get", "kubeletconfigs", "-o", "jsonpath={.items[*].metadata.name}"]), "max-pods");
    assert_eq!(node.max_pods(), 150);
}

#[test]
fn one_command_installs_everything_and_one_removes_it() {
    let lab = lab_with_image(&["kubeadm", "openshift"]);
    let (node, openshift) = (lab.node(1), lab.node(2));
    lab.patch(&openshift.path(), &json!({"metadata": {"labels": {"node-role.kubernetes.io/master": ""}}}));
    // Replacing this file takes every capability that the unit has.
    node.sh("chown 1234:1234 /var/lib/kubelet/config.yaml; chmod 640 /var/lib/kubelet/config.yaml");
    let kubelet = node.kubelet_invocation();
    lab.kubectl(&["apply", "-k", repository().join("packaging/kustomize/with-controller").to_str().unwrap()]);
    wait_rolled_out(&lab, DAEMONSET, "numberReady", 2);
    wait_rolled_out(
        &lab,
        "/apis/apps/v1/namespaces/kubelet-agent/deployments/kubelet-agent-controller",
        "readyReplicas",
        2,
    );
    node.wait_done(&lab.target_of("worker"));
    assert_eq!(node.kubelet_invocation(), kubelet);
    lab.nodes().for_each(|node| assert_runs_from(&node, COPIED_BINARY));

    lab.apply(&worker_config("more-pods", &json!({"maxPods": 42})));
    wait_for("the new value", || node.max_pods() == 42);
    let done = node.wait_done(node.annotations().get(annotations::openshift::DESIRED_CONFIG));
    assert_eq!((done.reason(), done.get(annotations::UNVERIFIED)), ("", ""));
    // The controller has found its own image for the probe.
    lab.wait_pool("worker", "WorkloadUnproven", "False", "a new pod starts");
    assert_eq!(node.sh("stat -c '%u:%g %a' /var/lib/kubelet/config.yaml"), "1234:1234 640");
    node.agent(&["history"]).exits(0).says("maxPods");

    // With /usr read-only, the pod has still left a gate that works.
    openshift.wait_annotations("a report", |seen| seen.get(annotations::MODE) == "observe");
    openshift.write(KUBELET_CONF, kubelet_conf(FATAL_LINES));
    assert!(!openshift.try_sh("systemctl restart kubelet-agent-gate").success());
    assert_eq!(openshift.read(KUBELET_CONF), BASE_CONF);

    uninstall_everywhere(&lab);
    assert_eq!(node.max_pods(), 42);
}

#[test]
fn a_node_recovers_by_itself_when_the_pod_dies_with_the_kubelet_down_and_a_package_takes_over_from_the_pod() {
    let lab = lab_with_image(&["default"]);
    let node = lab.node(1);
    lab.install_api();
    // In /run, so that a reboot disarms it.
    node.write("/etc/systemd/system/kubelet-agent.service.d/armed.conf", "[Service]\nEnvironmentFile=-/run/armed\n");
    lab.install_manifests(&["--no-controller"]);
    node.wait_reason("NoDesiredConfig");

    wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);
    let pod = lab.list("/api/v1/namespaces/kubelet-agent/pods").remove(0);
    let container = pod["status"]["containerStatuses"][0]["containerID"].as_str().unwrap().replace("containerd://", "");
    let script = format!("ctr -n k8s.io tasks kill -s KILL {container}; systemctl kill -s KILL kubelet-agent");
    let kill = || drop(node.sh(&script));
    for (name, fault) in [("killed", &kill as &dyn Fn()), ("rebooted", &|| node.reboot())] {
        node.sh("echo FAILPOINTS=failed=pause >/run/armed; systemctl restart kubelet-agent; rm /run/armed");
        let fatal = kubelet_conf(&format!("{FATAL_LINES}\n# {name}"));
        node.desire(&machine_config(name, &fatal));
        wait_for("the kubelet to be down", || node.unit_property("kubelet", "SubState") == "auto-restart");
        assert_eq!(node.read(KUBELET_CONF), fatal);
        fault();
        wait_for("the old config", || node.read(KUBELET_CONF) == BASE_CONF && node.kubelet_is_healthy());
        node.wait_reason("RolledBack");
        wait_for("the pod", || node.try_sh("pgrep -f 'kubelet-agent install --pod$'").success());
    }
    node.desire(&machine_config("afterwards", &kubelet_conf("maxPods: 41")));
    node.wait_done("afterwards");

    // The package takes the place of the pod's copies.
    let package = build(&lab, "deb", 1);
    node.sh(&format!("dpkg -i /share/{}", package.file_name().unwrap().display()));
    assert_eq!(node.sh("find /usr/local/bin -name 'kubelet-agent*'"), "");
    assert!(!node.exists(TETHER_MARKER));
    assert_runs_from(&node, PACKAGED_BINARY);
    let starts = || node.journal("kubelet").matches("Started kubelet.service").count();
    let before = starts();
    node.desire(&machine_config("both", &kubelet_conf("maxPods: 42")));
    node.wait_done("both");
    node.agent(&["uninstall"]).exits(1).says("DaemonSet");
    node.sh("systemctl is-active kubelet-agent");

    // The next pod leaves the package's files and its daemon alone.
    let daemon = node.agent_pid();
    replace_pods(&lab);
    assert_eq!((node.agent_pid(), node.exists(TETHER_MARKER)), (daemon, false));
    node.desire(&machine_config("taken-over", &kubelet_conf("maxPods: 43")));
    node.wait_done("taken-over");
    assert!(node.agent_journal().contains("taken-over"));
    assert_eq!(starts() - before, 2);
    assert_eq!(
        node.sh("dpkg --verify kubelet-agent; find /usr/local/bin /etc/systemd -type f -name 'kubelet-agent*'"),
        ""
    );
}

#[test]
fn an_image_that_cannot_be_pulled_stays_on_one_node_while_kubelets_restart() {
    let lab = lab_with_image(&["default", "default"]);
    lab.install_manifests(&["--crds", "--no-controller"]);
    wait_rolled_out(&lab, DAEMONSET, "numberAvailable", 2);
    lab.kubectl(&["-n", "kubelet-agent", "set", "image", "daemonset/kubelet-agent", "*=localhost/missing:1"]);
    let updated = || lab.get(DAEMONSET)["status"]["updatedNumberScheduled"].clone();
    wait_for("the first node", || updated() == 1);
    for node in lab.nodes() {
        node.sh("systemctl restart kubelet");
    }
    holds_for(std::time::Duration::from_secs(15), "the other keeps its pod", || updated() == 1);
    assert_eq!(lab.get(DAEMONSET)["status"]["numberReady"], 1);
}
