use super::{change_and_roll_back, on_each};
use crate::support::*;

#[test]
fn k3s_and_rke2_get_a_drop_in_and_a_restart_of_their_own_unit() {
    let lab = Lab::with_layouts(&["k3s", "rke2"]);
    lab.install_api();
    on_each(&lab, |node| {
        let is_k3s_server = node.name == "node1";
        let product = if is_k3s_server { "k3s" } else { "rke2" };
        change_and_roll_back(
            node,
            &format!("/var/lib/rancher/{product}/agent/etc/kubelet.conf.d/99-kubelet-agent.conf"),
        );

        let plan = node.agent_with_input(&["apply", "-", "--merge", "--dry-run"], overlay("maxPods: 50")).ok();
        assert_eq!(plan.contains("control plane"), is_k3s_server, "{plan}");
        node.agent_with_input(&["apply", "-"], BASE_CONF).exits(3).says("--config");
    });

    // RKE2 always passes this one as a flag.
    let rke2 = lab.node(2);
    rke2.desire(&overlay_config("beaten", "maxPods: 42\nsyncFrequency: 20s"));
    let overridden = rke2.wait_done("beaten").get(annotations::OVERRIDDEN).to_owned();
    assert!(overridden.contains("--sync-frequency"), "{overridden}");
}
