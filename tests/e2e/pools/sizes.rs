//! One KubeletConfig that follows the node's size. A lab node is given another size by a file over its /proc/meminfo,
//! which its kubelet reads too; `vm::sizes` has a real resize.

use super::objects::*;
use crate::support::*;

const SIZER: &str = "[Unit]\nDefaultDependencies=no\nBefore=sysinit.target\n[Service]\nType=oneshot\nRemainAfterExit=yes\n\
                     ExecStart=mount --bind /etc/meminfo /proc/meminfo\n[Install]\nWantedBy=sysinit.target\n";

/// Kept in the same inode, so that it takes effect at once where it is mounted.
fn set_memory(node: &Node, mib: u64) {
    node.sh(&format!(
        "text=$(sed 's/^MemTotal:.*/MemTotal: {} kB/' /proc/meminfo); echo \"$text\" >/etc/meminfo",
        mib << 10
    ));
}

/// Of memory, in Mi: the reservations and the eviction threshold.
pub fn kept_from_pods(node: &Node) -> u64 {
    let status = node.lab.get(&node.path())["status"].take();
    let bytes = |key: &str| {
        let text = status[key]["memory"].as_str().unwrap();
        let unit =
            [("Ki", 10), ("Mi", 20), ("Gi", 30), ("", 0)].into_iter().find(|(unit, _)| text.ends_with(unit)).unwrap();
        text.trim_end_matches(unit.0).parse::<u64>().unwrap() << unit.1
    };
    (bytes("capacity") - bytes("allocatable")) >> 20
}

#[test]
fn a_node_resolves_its_own_values_and_gets_new_ones_only_by_booting_at_another_size() {
    let (lab, _controller) = Lab::with_controller(1);
    let node = lab.node(1);
    node.write("/etc/systemd/system/sizer.service", SIZER);
    set_memory(&node, 100_000);
    node.sh("systemctl enable --now sizer; systemctl restart kubelet");
    lab.patch(&node.path(), &json!({"metadata": {"labels": {"karpenter.sh/nodepool": "default"}}}));
    node.install_agent();
    let threshold = kept_from_pods(&node);
    lab.apply(&pool("worker", 1, "0s"));
    let mut fields = json!({"maxPods": "memory_mib / / 2000", "systemReserved": {"memory": "1%"}});
    lab.apply(&kubelet_config("sized", "worker", fields.clone()));
    lab.wait_kubelet_config("sized", "Failure", "maxPods: at character 14 of the expression");

    fields["maxPods"] = "200 - memory_mib / 1000".into();
    let sized = kubelet_config("sized", "worker", fields);
    let plan = || run_with_input(lab.command(binary()).args(["plan", "-f", "-"]), sized.to_string());
    let foretold =
        "x100000Mi (node1): maxPods 110 -> 100, systemReserved.memory (unset) -> 1000Mi, with memory_mib=100000";
    wait_for("a plan", || Some(plan()).filter(|it| it.stdout.contains(foretold)))
        .says("formula: systemReserved.memory = 1%")
        .says("of the NodeClass");
    let config = lab.retarget(&sized);
    let settles_on = |pods, reserved| {
        node.wait_done(&config);
        wait_for("the Node's values", || node.max_pods() == pods && kept_from_pods(&node) == threshold + reserved);
    };
    settles_on(100, 1000);
    let boots_with = |mib| {
        set_memory(&node, mib);
        node.reboot();
        wait_for("a look at the new kubelet", || node.try_sh(LOOKED).success());
    };
    boots_with(99_990);
    wait_for("Karpenter's warning", || node.sh("kubelet-agent status").contains("of the NodeClass"));
    settles_on(100, 1000);

    boots_with(150_000);
    settles_on(50, 1500);
    let derivation = "  maxPods  50  from 200 - memory_mib / 1000, with memory_mib=150000\n";
    node.agent(&["explain", "maxPods"]).says(derivation);
    wait_for("its report", || lab.cli(&["explain", "maxPods", "--node", "node1"]).stdout.contains(derivation));

    boots_with(200_000);
    settles_on(50, 1500);
    wait_for("a warning", || node.sh("kubelet-agent status").contains("They stay, because the new ones are refused"));
    let history = node.sh("kubelet-agent history");
    assert!(history.contains("the machine booted as") && !history.contains("foreign"), "{history}");
    let journal = node.agent_journal();
    assert!(!journal.to_lowercase().contains("drift"), "{journal}");
    assert_eq!(journal.matches("restarting the kubelet").count(), 1, "{journal}");
}

/// The daemon's record is of the kubelet that runs now.
const LOOKED: &str = "[ \"$(jq -r .baseline.process /var/lib/kubelet-agent/state.json)\" = \
                      \"$(systemctl show -P InvocationID kubelet)\" ]";
