use super::{change_and_roll_back, on_each};
use crate::support::*;

const KOPS_CONFIG: &str = "/var/lib/kubelet/kubelet.conf";

#[test]
fn overlays_are_merged_and_rolled_back_on_kind_and_kops() {
    let lab = Lab::with_layouts(&["kind", "kops"]);
    lab.install_api();
    let (kind, kops) = (lab.node(1), lab.node(2));
    on_each(&lab, |node| {
        change_and_roll_back(node, if node.name == kind.name { "/var/lib/kubelet/config.yaml" } else { KOPS_CONFIG });
    });
    assert!(!kind.exists("/run/dbus/system_bus_socket"));
    assert!(kops.read(KOPS_CONFIG).contains("i-node2"), "the instance's own values stay");

    // kOps always passes this one as a flag.
    kops.desire(&overlay_config("beaten", "maxPods: 42\nruntimeRequestTimeout: 5m"));
    let overridden = kops.wait_done("beaten").get(annotations::OVERRIDDEN).to_owned();
    assert!(overridden.contains("--runtime-request-timeout"), "{overridden}");
}
