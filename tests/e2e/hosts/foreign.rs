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
