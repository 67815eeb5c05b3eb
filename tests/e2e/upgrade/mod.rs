//! This build takes the place of the release at 11720b8, in each way that it was installed. The controller goes first.

mod fleet;
mod interface;
mod release;
mod snapshot;

use self::fleet::{AGENTS, CONTROLLER};
use self::interface::Answers;
use self::release::Release;
use self::snapshot::Snapshot;
use crate::support::*;

#[test]
#[ignore = "needs the release's commit"]
fn units_of_the_release_are_upgraded_in_a_pinned_pool() {
    let release = Release::built();
    let lab = Lab::with_layouts(&["default", "kubeadm"]);
    let (by_hand, packaged) = (lab.node(1), lab.node(2));
    release.install_cluster(&lab, &["--no-daemonset"]);
    by_hand.sh(&format!("{} install", lab.share(&release.binary)));
    packaged.sh(&format!("dpkg -i {}", lab.share(&release.deb)));
    fleet::roll_out(&lab, 50);
    interface::assert_same_view_of_the_fleet(&lab, &release);
    let answers = Answers::from_session(&by_hand);
    fleet::roll_out(&lab, 51);
    lab.cli(&["rollout", "undo", "worker"]).exits(1).says("has no PoolRollout");
    release.cli(&lab, &["rollout", "undo", "worker"]).exits(0);
    fleet::wait_settled(&lab, 50);
    lab.wait_pool("worker", "Pinned", "True", "");
    fleet::fail_by_hand(&packaged);
    fleet::pause(&packaged);

    let before = Snapshot::take(&lab);
    fleet::upgrade_controller(&lab);
    before.assert_kept(&lab);
    by_hand.sh(&format!("{} install", lab.share(&binary())));
    packaged.sh(&format!("dpkg -i {}", lab.share(&release::package_this_build(&lab, "deb"))));
    lab.nodes().for_each(|node| release::wait_for_this_build(&node));
    before.assert_kept(&lab);
    packaged.agent(&["resume"]).exits(0);
    fleet::wait_settled(&lab, 50);
    lab.wait_pool("worker", "Pinned", "True", "");
    before.assert_nothing_restarted(&lab);

    fleet::roll_out(&lab, 52);
    lab.wait_pool("worker", "Pinned", "False", "");
    answers.assert_kept_in(&Answers::from_session(&by_hand));
}

#[test]
#[ignore = "needs the release's commit"]
fn the_daemonset_of_the_release_is_upgraded_in_a_halted_pool() {
    let release = Release::built();
    let lab = Lab::with_layouts(&["default", "kubeadm"]);
    release.install_cluster(&lab, &[]);
    fleet::roll_out(&lab, 50);
    interface::assert_same_view_of_the_fleet(&lab, &release);
    let answers = Answers::from_session(&lab.node(2));
    fleet::halt(&lab, 50);

    let before = Snapshot::take(&lab);
    fleet::upgrade_controller(&lab);
    lab.wait_pool("worker", "Degraded", "True", "RolledBack");
    before.assert_kept(&lab);
    fleet::assert_locked_out(&lab, &release);

    // Our controller, with that release's agents. The canary is not paused, so only its memory keeps it from a retry.
    fleet::roll_out(&lab, 51);
    let other = fleet::other_than(&fleet::halt(&lab, 51));
    fleet::fail_by_hand(&other);
    fleet::pause(&other);

    let before = Snapshot::take(&lab);
    fleet::change_only_the_image(&lab, AGENTS);
    lab.nodes().for_each(|node| release::wait_for_this_build(&node));
    before.assert_kept(&lab);
    fleet::return_to(&lab, 51);
    before.assert_nothing_restarted(&lab);
    fleet::roll_out(&lab, 52);
    answers.assert_kept_in(&Answers::from_session(&lab.node(2)));

    // Our own manifests follow.
    let before = Snapshot::take(&lab);
    lab.install_manifests(&["--crds"]);
    for workload in [AGENTS, CONTROLLER] {
        fleet::wait_rolled_out(&lab, workload);
    }
    lab.nodes().for_each(|node| release::wait_for_this_build(&node));
    before.assert_kept(&lab);

    // That release's way to uninstall, with our image.
    lab.apply_yaml(&release.cli(&lab, &["manifests", "--uninstall", "--image", &release::our_image()]).ok());
    fleet::wait_rolled_out(&lab, AGENTS);
    for node in lab.nodes() {
        assert!(!node.annotations().has(annotations::STATE));
        assert!(!node.try_sh("command -v kubelet-agent").success());
    }
    before.assert_nothing_restarted(&lab);
}
