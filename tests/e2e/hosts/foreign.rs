use crate::install::lab_with_image;
use crate::support::*;

#[test]
fn hosts_whose_files_belong_to_another_system_are_reported_and_left_alone() {
    let lab = Lab::with_layouts(&["gardener", "bottlerocket", "talos"]);
    lab.install_api();
    let owners = [
        ("Gardener", "/var/lib/kubelet/config/kubelet"),
        ("Bottlerocket", "/etc/kubernetes/kubelet/config"),
        ("Talos", "/etc/kubernetes/kubelet.yaml"),
    ];
    for (node, (owner, file)) in lab.nodes().zip(owners) {
        let kubelet = node.sh("pgrep -x kubelet");
        node.desire(&overlay_config("good", "maxPods: 42"));
        node.install_agent();
        let seen = node.wait_reason("UnsupportedHost");
        assert!(seen.reason().contains(owner), "{seen:#?}");
        node.agent(&["status"]).says(owner);
        assert!(!node.agent_with_input(&["apply", "-", "--merge"], overlay("maxPods: 42")).says(owner).success());
        assert_eq!((node.read(file).as_str(), node.sh("pgrep -x kubelet")), (BASE_CONF, kubelet));
    }
}

#[test]
fn on_managed_and_old_hosts_the_daemonset_works_or_says_why_not() {
    let lab = lab_with_image(&["gke", "gke-cos", "aks", "default"]);
    let (gke, cos, aks, old) = (lab.node(1), lab.node(2), lab.node(3), lab.node(4));
    // The loader meets a library without the symbol versions that the binary needs, as with an old glibc.
    old.sh("cd /usr/lib/*-linux-gnu; ln -sf libresolv.so.2 libgcc_s.so.1");
    lab.install_api();
    lab.install_manifests(&["--no-controller"]);
    lab.nodes().for_each(|node| node.desire(&overlay_config("good", "maxPods: 42")));

    let verdict = |node: &Node<'_>| {
        node.wait_annotations("a verdict", |seen| seen.observed() == "good" && seen.state() != "Working")
    };
    let verdicts = [&gke, &cos, &aks, &old].map(|node| verdict(node).reason().to_owned());
    let expected = ["", "UnsupportedHost: Container-Optimized OS", "--kubelet-config", "glibc 2.34"];
    assert!(verdicts.iter().zip(expected).all(|(reason, words)| reason.contains(words)), "{verdicts:#?}");
    for node in [&cos, &old] {
        assert_eq!(node.sh("find /etc/systemd /usr/local -name '*kubelet-agent*'"), "");
    }

    gke.wait_done("good");
    assert_eq!(gke.max_pods(), 42);
    gke.desire(&overlay_config("fatal", FATAL_LINES));
    assert!(gke.wait_reason("RolledBack").reason().contains(FATAL_ERROR));
    assert!(gke.kubelet_is_healthy());
}
