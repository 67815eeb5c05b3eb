use std::process::Command;

use super::{PACKAGED_BINARY, assert_clean, assert_runs_from, build};
use crate::support::*;

#[test]
fn the_deb_and_the_rpm_install_upgrade_and_go_without_restarting_the_kubelet_or_losing_history() {
    let lab = Lab::up(1);
    lab.install_api();
    let node = lab.node(1);
    // The node's libraries are not in its RPM database.
    life_of(&node, "deb", "dpkg -i", "dpkg -r kubelet-agent", 42);
    life_of(&node, "rpm", "rpm -U --nodeps", "rpm -e --nodeps kubelet-agent", 43);
    // dpkg calls this an upgrade in part, since the settings file has stayed.
    node.sh("dpkg -i /share/*-1_*.deb; systemctl is-active kubelet-agent; systemctl is-enabled kubelet-agent");
}

#[test]
fn the_packaged_binary_names_our_functions_and_not_those_of_libraries() {
    let out = tempfile::tempdir().unwrap();
    let mut package = Command::new(repository().join("packaging/build"));
    let packaged = run(package.arg("--binary").arg(binary()).arg("--out").arg(out.path()).arg("binary")).ok();
    let names = run(Command::new("nm").args(["--just-symbols", "--demangle", packaged.trim()])).ok();
    let has = |start: &str| names.lines().any(|name| name.starts_with(start));
    for ours in ["kubelet_agent::cli::main", "<agent_node::daemon::cycle::Cycle>::run::{closure"] {
        assert!(has(ours), "{ours}");
    }
    assert!(!has("core::ptr::drop_in_place"), "many of these have one of our types in their name");
}

fn life_of(node: &Node<'_>, format: &str, install: &str, remove: &str, max_pods: u32) {
    let install = |release| {
        let package = build(node.lab, format, release);
        node.sh(&format!("{install} /share/{}", package.file_name().unwrap().display()));
    };
    let kubelet = node.kubelet_invocation();
    install(1);
    node.wait_annotations("a report", |seen| seen.state() == "Done");
    assert_eq!(node.kubelet_invocation(), kubelet);
    node.sh(
        "systemctl is-enabled kubelet-agent; systemctl is-enabled kubelet-agent-recover; systemctl cat kubelet-agent-gate
         zcat /usr/share/man/man1/kubelet-agent-apply.1.gz | grep -q dry
         source /usr/share/bash-completion/completions/kubelet-agent.bash; complete -p kubelet-agent",
    );
    node.lab.share(&node.lab.dir().join("admin.kubeconfig"));
    let fleet = node.sh("KUBECONFIG=/share/admin.kubeconfig kubectl kubelet-agent");
    assert!(fleet.contains("node1"), "{fleet}");

    node.desire(&overlay_config(format, &format!("maxPods: {max_pods}")));
    node.wait_done(format);
    let history = || node.sh("sha256sum /var/lib/kubelet-agent/history/*");
    let (kubelet, revisions) = (node.kubelet_invocation(), history());
    node.sh("echo '# edited' >>/etc/kubelet-agent/config.toml");

    // As under a release whose unit had another slice, and was wanted by another target.
    node.sh("sed -i /^Slice=/d /usr/lib/systemd/system/kubelet-agent.service; cd /etc/systemd/system
         mkdir -p graphical.target.wants; mv multi-user.target.wants/kubelet-agent.service graphical.target.wants/
         systemctl daemon-reload; systemctl restart kubelet-agent");
    let agent = node.agent_pid();

    install(2);
    assert_runs_from(node, PACKAGED_BINARY);
    assert!(node.exists("/etc/systemd/system/multi-user.target.wants/kubelet-agent.service"));
    node.annotate(annotations::STATE, None);
    node.wait_done(format);
    assert_ne!(node.agent_pid(), agent);
    assert!(node.read("/etc/kubelet-agent/config.toml").ends_with("# edited\n"));

    node.sh(remove);
    assert_clean(node);
    assert_eq!((node.kubelet_invocation(), history(), node.max_pods()), (kubelet, revisions, max_pods));
}
