//! The catalogue in tests/harm, on real nodes: where each config is stopped, and what it does when nothing stops it.
//! `ONLY=TEXT` picks the cases whose config has that text; several are separated by `|`.

#[path = "../../harm/catalogue.rs"]
pub mod catalogue;
mod credentials;
mod trial;

use std::sync::Mutex;
use std::thread;

use catalogue::{Case, LAB_BASE, as_yaml, laid_over};
pub use trial::Bench;

use crate::support::*;
use crate::validation::{NO_CGROUPS, restart_with_flags};

const NODES: usize = 4;

pub fn cases(vm: bool) -> Mutex<std::vec::IntoIter<Case>> {
    let only = std::env::var("ONLY").unwrap_or_default();
    let mut cases = catalogue::harmful();
    cases.retain(|case| case.vm == vm && only.split('|').any(|text| case.config.contains(text)));
    Mutex::new(cases.into_iter())
}

fn lab_bench(node: Node) -> Bench {
    node.install_files();
    restart_with_flags(&node, NO_CGROUPS);
    credentials::give_an_old_certificate(&node);
    Bench::new(node, KUBELET_CONF, laid_over(BASE_CONF, &[LAB_BASE]), 15)
}

#[test]
#[ignore = "needs scripts/test --all"]
fn each_harmful_config_is_stopped_where_the_catalogue_says_and_does_its_harm_otherwise() {
    let (lab, cases) = (Lab::up(NODES), cases(false));
    lab.install_api();
    let renewal = "--clusterrole=system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
    lab.kubectl(&["create", "clusterrolebinding", "renewal", renewal, "--group=system:nodes"]);
    let faults: Vec<_> = thread::scope(|scope| {
        let nodes: Vec<_> = lab.nodes().map(|node| scope.spawn(|| lab_bench(node).try_all(&cases))).collect();
        nodes.into_iter().flat_map(|node| node.join().unwrap()).collect()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs scripts/test --all"]
fn no_ordinary_config_is_refused_on_a_node() {
    let lab = Lab::up(1);
    let node = lab.node(1);
    node.install_files();
    node.write(KUBELET_CONF, laid_over(BASE_CONF, &[LAB_BASE]));
    node.persist_sysctls();
    restart_with_flags(&node, NO_CGROUPS);
    node.run_pod("web");
    let mut refused = Vec::new();
    for lines in catalogue::ordinary() {
        let plan = node.agent_with_input(&["apply", "-", "--merge", "--dry-run"], as_yaml(lines));
        println!("ordinary {}: {lines}", if plan.success() { "passed" } else { "refused" });
        refused.extend(plan.result().err().map(|plan| plan.stdout));
    }
    assert!(refused.is_empty(), "{}", refused.concat());
}
