//! This build takes the place of the release at 775130f, in each way that it was installed, under that release's RBAC.

mod fleet;
mod interface;
mod possessions;
mod release;
mod sizes;

use self::fleet::{AGENTS, CONTROLLER};
use self::interface::Answers;
use self::possessions::Possessions;
use self::release::Release;
use crate::support::*;

#[test]
#[ignore = "needs the release's commit"]
fn units_of_the_release_are_upgraded_before_its_controller() {
    let release = Release::built();
    let lab = Lab::with_layouts(&["default", "kubeadm"]);
    let (by_hand, packaged) = (lab.node(1), lab.node(2));
    release.install_cluster(&lab, &["--no-daemonset"]);
    by_hand.sh(&format!("{} install", lab.share(&release.binary)));
    packaged.sh(&format!("dpkg -i {}", lab.share(&release.deb)));
    fleet::roll_out(&lab, 50);
    let answers = Answers::of_a_session(&by_hand);
    let canary = fleet::halt(&lab, 50);
    fleet::fail_by_hand(&fleet::other_than(&canary));
    lab.nodes().for_each(|node| fleet::pause(&node));

    let before = Possessions::of(&lab);
    by_hand.sh(&format!("{} install", lab.share(&binary())));
    packaged.sh(&format!("dpkg -i {}", lab.share(&release::package_this_build(&lab, "deb"))));
    lab.nodes().for_each(|node| release::wait_for_this_build(&node));
    before.assert_kept(&lab);
    interface::assert_same_listing(&lab, &release);
    fleet::return_to(&lab, 50);
    before.assert_nothing_restarted(&lab);

    // That release's controller, with our agents.
    fleet::roll_out(&lab, 51);
    answers.assert_kept_in(&Answers::of_a_session(&by_hand));
    fleet::halt(&lab, 51);

    let before = Possessions::of(&lab);
    fleet::upgrade_controller(&lab);
    before.assert_kept(&lab);
    fleet::return_to(&lab, 51);
    before.assert_nothing_restarted(&lab);
}

#[test]
#[ignore = "needs the release's commit"]
fn the_daemonset_of_the_release_is_upgraded_after_its_controller() {
    let release = Release::built();
    let lab = Lab::with_layouts(&["default", "kubeadm"]);
    release.install_cluster(&lab, &[]);
    fleet::roll_out(&lab, 50);
    let answers = Answers::of_a_session(&lab.node(2));
    fleet::halt(&lab, 50);

    let before = Possessions::of(&lab);
    fleet::upgrade_controller(&lab);
    before.assert_kept(&lab);

    // Our controller, with that release's agents. The canary is not paused, so only its memory keeps it from a retry.
    fleet::roll_out(&lab, 51);
    let other = fleet::other_than(&fleet::halt(&lab, 51));
    fleet::fail_by_hand(&other);
    fleet::pause(&other);
    interface::assert_same_listing(&lab, &release);

    let before = Possessions::of(&lab);
    fleet::change_only_the_image(&lab, AGENTS);
    lab.nodes().for_each(|node| release::wait_for_this_build(&node));
    before.assert_kept(&lab);
    fleet::return_to(&lab, 51);
    before.assert_nothing_restarted(&lab);
    fleet::roll_out(&lab, 52);
    answers.assert_kept_in(&Answers::of_a_session(&lab.node(2)));

    // Our own manifests follow.
    let before = Possessions::of(&lab);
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
