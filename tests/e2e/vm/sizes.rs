//! One KubeletConfig on two machines of different sizes, and then more memory for one of them.

use super::machine::{Vm, eventually};
use crate::pools::sizes::kept_from_pods;
use crate::support::*;

/// Its pods, the memory that is reserved in Mi, and the allocatable CPU.
fn on_the_node(node: &Node, threshold: u64) -> (u64, u64, String) {
    let cpu = node.object()["status"]["allocatable"]["cpu"].as_str().unwrap().to_owned();
    (node.max_pods().into(), kept_from_pods(node).saturating_sub(threshold), cpu)
}

/// The same, from the `sizing` of a plan or of `explain`.
fn foretold(sizing: &Value) -> (u64, u64, String) {
    let of =
        |field: &str| &sizing["values"].as_array().unwrap().iter().find(|it| it["field"] == field).unwrap()["value"];
    let amount = |field| of(field).as_str().unwrap().trim_end_matches(char::is_alphabetic).parse::<u64>().unwrap();
    let cpu = sizing["size"]["vcpus"].as_u64().unwrap() * 1000 - amount("systemReserved.cpu");
    (
        of("maxPods").as_u64().unwrap(),
        amount("kubeReserved.memory") + amount("systemReserved.memory"),
        format!("{cpu}m"),
    )
}

pub fn allocatable_is_as_foretold_and_follows_a_resize(vm: &Vm) {
    let (lab, other) = (vm.lab, vm.lab.node(1));
    other.sh("systemctl start containerd kubelet");
    other.install_agent();
    lab.install_rbac(&["--crds"]);
    let _controller = lab.controller(&[]);
    lab.wait_pool("worker", "Updated", "True", "");
    lab.patch(
        &format!("{}/worker", crate::pools::objects::POOLS),
        &json!({"metadata": {"annotations": {annotations::controller::SOAK: "0s"}}}),
    );
    let example = repository().join("docs/examples/sizing/proportional.yaml");
    let plan = eventually("a plan for both", || {
        let plan = lab.cli(&["plan", "-f", example.to_str().unwrap(), "-o", "json"]).json();
        if plan["summary"]["restart"] == 2 { Ok(plan) } else { Err(format!("{plan:#}")) }
    });
    let planned = |node: &Node| {
        foretold(&plan["nodes"].as_array().unwrap().iter().find(|it| it["node"] == node.name).unwrap()["sizing"])
    };
    assert_ne!(planned(vm).1, planned(&other).1);

    // Nothing is reserved yet.
    let thresholds = [kept_from_pods(vm), kept_from_pods(&other)];
    let config = lab.retarget(&serde_saphyr::from_str(&std::fs::read_to_string(&example).unwrap()).unwrap());
    for (node, threshold) in [vm, &other].into_iter().zip(thresholds) {
        eventually("the values that were foretold", || {
            node.annotations().is_done(&config) && on_the_node(node, threshold) == planned(node)
        });
    }

    other.sh("systemctl stop kubelet-agent kubelet containerd");
    vm.boot_with_memory("3G");
    let resized = eventually("values for the new size", || {
        let answer = lab.cli(&["explain", "--node", "vm", "-o", "json"]).result().map_err(|it| it.to_string())?;
        let sizing = serde_json::from_str::<Value>(&answer).unwrap()["sizing"].take();
        if sizing["size"]["memoryMib"].as_u64() > Some(2500) { Ok(foretold(&sizing)) } else { Err(sizing.to_string()) }
    });
    assert!(resized.1 > planned(vm).1);
    eventually("the Node's new values", || {
        on_the_node(vm, thresholds[0]) == resized && vm.annotations().is_done(&config)
    });
    let journal = vm.sh("journalctl -q -b -u kubelet-agent");
    assert!(!journal.to_lowercase().contains("drift") && !journal.contains("restarting the kubelet"), "{journal}");
    eprintln!("planned {:?} and {:?}; after the resize {resized:?}", planned(&other), planned(vm));
}
