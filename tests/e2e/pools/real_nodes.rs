//! Three real kubelets, from a KubeletConfig.

use std::time::Duration;

use super::objects::*;
use super::watch::FleetWatch;
use crate::support::*;

#[test]
fn three_nodes_on_our_crds() {
    let lab = Lab::up(3);
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    lab.wait_for_crds();
    roll_out_lose_the_leader_halt_and_resume(&lab);
}

#[test]
#[ignore = "needs ../shared"]
fn three_nodes_on_openshifts_crds() {
    let lab = Lab::up(3);
    assert!(lab.install_openshift_api());
    lab.install_rbac(&[]);
    roll_out_lose_the_leader_halt_and_resume(&lab);
}

fn roll_out_lose_the_leader_halt_and_resume(lab: &Lab) {
    let fleet = FleetWatch::start(lab, Duration::ZERO);
    lab.nodes().for_each(|node| node.install_agent());
    lab.nodes().for_each(|node| drop(node.wait_reason("NoDesiredConfig")));
    let mut leader = lab.controller(&["--lease-duration", "7"]);
    wait_for("a leader", || leader.log().contains("elected leader"));
    let standby = lab.controller(&[]);
    wait_for("a standby", || standby.log().contains("standing by"));

    lab.apply_before_its_pool(&max_pods(50));
    lab.apply(&pool("worker", 1, "1s"));
    wait_for("the rollout to be past its canary", || fleet.books().assignments.len() >= 2);
    leader.signal(nix::sys::signal::SIGKILL);
    lab.wait_for_fleet().exits(0);
    let good = lab.target_of("worker");
    assert!(lab.nodes().all(|node| node.max_pods() == 50));
    assert_eq!(fleet.given(&good).len(), 3);

    let kubelets = || lab.nodes().map(|node| (node.name.clone(), node.kubelet_invocation())).collect::<Vec<_>>();
    let before = kubelets();
    let bad = lab.retarget(&kubelet_config("pods", "worker", serde_saphyr::from_str(FATAL_LINES).unwrap()));
    lab.wait_for_fleet().exits(1).says("RolledBack");
    let [canary] = &fleet.given(&bad)[..] else { panic!("it went to {:?}", fleet.given(&bad)) };
    lab.wait_pool("worker", "Degraded", "True", &format!("{canary} reported RolledBack"));
    assert!(lab.nodes().all(|node| node.kubelet_is_healthy() && node.annotations().current() == good));
    let restarted: Vec<_> =
        kubelets().into_iter().filter(|kubelet| !before.contains(kubelet)).map(|(name, _)| name).collect();
    assert_eq!(restarted, [canary.as_str()]);

    lab.apply(&max_pods(50));
    lab.wait_for_fleet().exits(0);
    lab.wait_pool("worker", "Updated", "True", &good);
    assert_eq!((fleet.given(&bad).len(), fleet.books().most_at_once), (1, 1));
}
