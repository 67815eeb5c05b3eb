use super::{assert_clean, build};
use crate::support::*;

const DAEMONSET: &str = "/apis/apps/v1/namespaces/kubelet-agent/daemonsets/kubelet-agent";

fn lab_with_image(layouts: &[&str]) -> Lab {
    let lab = Lab::with_layouts(layouts);
    let image = build(&lab, "image", 1);
    for node in lab.nodes() {
        run(lab.script("load-image").arg(&node.name).arg(&image)).ok();
    }
    lab
}

fn wait_rolled_out(lab: &Lab, workload: &str, ready: &str, count: usize) {
    wait_for(workload, || {
        let object = lab.get(workload);
        let status = &object["status"];
        let updated = status.get("updatedNumberScheduled").or(status.get("updatedReplicas"));
        let current = status["observedGeneration"] == object["metadata"]["generation"];
        if current && status[ready] == count && updated == Some(&count.into()) { Ok(()) } else { Err(status.clone()) }
    });
}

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
    follow("install.md", "Uninstall");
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
    // Replacing this file takes every capability that the pod has.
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
    assert_eq!(node.kubelet_invocation(), kubelet);

    lab.apply(&worker_config("more-pods", &json!({"maxPods": 42})));
    wait_for("the new value", || node.max_pods() == 42);
    let done = node.wait_done(node.annotations().get(annotations::openshift::DESIRED_CONFIG));
    assert_eq!((done.reason(), done.get(annotations::UNVERIFIED)), ("", ""));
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
fn a_node_recovers_by_itself_when_the_pod_dies_with_the_kubelet_down_and_a_unit_does_not_fight_the_pod() {
    let lab = lab_with_image(&["default"]);
    let node = lab.node(1);
    lab.install_api();
    let root = "            - {name: KUBELET_AGENT_ROOT, value: /host}\n";
    let held = format!("{root}            - {{name: FAILPOINTS, value: failed=pause}}\n");
    lab.apply_yaml(&lab.cli(&["manifests", "--no-controller"]).ok().replace(root, &held));
    node.wait_reason("NoDesiredConfig");

    let kill = || drop(node.sh("pkill -KILL -f 'bin/kubelet-agent run$'"));
    for (name, fault) in [("killed", &kill as &dyn Fn()), ("rebooted", &|| node.reboot())] {
        let fatal = kubelet_conf(&format!("{FATAL_LINES}\n# {name}"));
        node.desire(&machine_config(name, &fatal));
        wait_for("the kubelet to be down", || node.unit_property("kubelet", "SubState") == "auto-restart");
        assert_eq!(node.read(KUBELET_CONF), fatal);
        fault();
        wait_for("the old config", || node.read(KUBELET_CONF) == BASE_CONF && node.kubelet_is_healthy());
        node.wait_reason("RolledBack");
    }

    // Without that safety net, the pod writes nothing.
    let unit = "/etc/systemd/system/kubelet-agent-recover.service";
    node.sh(&format!("systemctl stop kubelet-agent-recover; mv {unit} /root/unit; systemctl daemon-reload"));
    node.desire(&machine_config("unarmed", &kubelet_conf("maxPods: 41")));
    assert!(node.wait_reason("HostError").reason().contains("kubelet-agent-recover"));
    assert_eq!(node.read(KUBELET_CONF), BASE_CONF);
    node.sh(&format!("mv /root/unit {unit}; systemctl daemon-reload"));
    node.wait_done("unarmed");

    // The package takes the place of the pod's copies, and its daemon stands by.
    let package = build(&lab, "deb", 1);
    node.sh(&format!("dpkg -i /share/{}", package.file_name().unwrap().display()));
    assert!(!node.exists("/usr/local/bin/kubelet-agent"));
    let starts = || node.journal("kubelet").matches("Started kubelet.service").count();
    let before = starts();
    node.desire(&machine_config("both", &kubelet_conf("maxPods: 42")));
    node.wait_done("both");
    node.agent(&["uninstall"]).exits(1).says("DaemonSet");
    node.sh("systemctl is-active kubelet-agent");

    // The unit takes over from a pod that goes, and the next pod leaves the package's files alone.
    lab.kubectl(&["-n", "kubelet-agent", "delete", "pods", "--all"]);
    wait_rolled_out(&lab, DAEMONSET, "numberReady", 1);
    node.desire(&machine_config("taken-over", &kubelet_conf("maxPods: 43")));
    node.wait_done("taken-over");
    assert!(node.agent_journal().contains("taken-over"));
    assert_eq!(starts() - before, 2);
    assert_eq!(
        node.sh("dpkg --verify kubelet-agent; find /usr/local/bin /etc/systemd -type f -name 'kubelet-agent*'"),
        ""
    );
}
