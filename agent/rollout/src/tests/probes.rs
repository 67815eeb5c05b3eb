//! Probes before and after the change.

use super::*;
use crate::decision::forecast::{NodeWork, Rehearsal, RolloutForecast};
use crate::probe::ProbeCheck::{self, Dns, Logs, Start};

impl World {
    fn probing(nodes: usize) -> Self {
        let mut world = Self::on_a(nodes, json!(3));
        world.findings = Some(Vec::new());
        world.aim(B);
        world
    }

    /// Ends the probe that is asked for, which must be on `node`. Returns the nodes that are then written to.
    #[track_caller]
    fn find(&mut self, node: &str, finding: ProbeOutcome) -> Vec<String> {
        assert_eq!(self.step(), NOBODY);
        let request = self.decide(&|_| true).probe.expect("a probe");
        assert_eq!(request.node, node);
        self.findings = Some(vec![(request, finding)]);
        self.step()
    }
}

fn all_but(broken: &[ProbeCheck]) -> ProbeOutcome {
    let passed = [Start, Dns, Logs].into_iter().filter(|check| !broken.contains(check)).collect();
    ProbeOutcome::Checked { passed, failed: broken.iter().map(|check| (*check, format!("no {check:?}"))).collect() }
}

#[test]
fn a_canary_that_waits_for_its_probe_is_forecast_once() {
    let mut world = World::probing(3);
    world.step();
    let (pool, nodes) = world.views();
    let rehearsal = Rehearsal {
        pool: &pool,
        settings: pool.settings.clone().unwrap(),
        record: pool.record_or_default(),
        nodes: &Vec::from_iter(&nodes),
        outlook: &world.outlook,
        work: &|_| NodeWork::Restart,
        now: world.now,
    };
    let RolloutForecast { canaries, groups, .. } = rehearsal.forecast();
    assert_eq!(canaries, ["n0"]);
    assert_eq!(Vec::from_iter(groups.iter().flat_map(|group| &group.nodes)), ["n1", "n2"]);
}

#[test]
fn what_worked_before_and_fails_after_halts_the_pool_and_sends_the_node_back() {
    let mut world = World::probing(3);
    assert_eq!(world.find("n0", all_but(&[])), ["n0"]);
    world.done("n0");
    world.step();
    world.wait(600);
    assert_eq!((world.find("n0", all_but(&[Dns])), world.desired("n0")), (vec!["n0".to_owned()], A.to_owned()));
    assert_eq!(world.all_done(), NOBODY);
    world.says("Degraded", "n0 is sent back to rendered-worker-a; ProbeFailed on n0: no Dns");
}

#[test]
fn a_probe_that_never_worked_is_tried_on_other_nodes_and_holds_no_ordinary_change() {
    let mut world = World::probing(2);
    world.find("n0", all_but(&[Dns]));
    world.done("n0");
    world.find("n0", all_but(&[Dns]));
    world.wait(60);
    assert_eq!(world.step(), ["n1"]);
    world.says("WorkloadUnproven", "no Dns, as before the change");

    let mut world = World::probing(4);
    assert_eq!([world.find("n0", full()), world.find("n1", full())], [NOBODY; 2]);
    assert_eq!(world.find("n2", full()), ["n2"]);
    world.done("n2");
    world.step();
    world.wait(60);
    assert_eq!(world.step(), ["n0", "n1", "n3"]);
    world.says("WorkloadUnproven", "before the change, no room");
}

fn full() -> ProbeOutcome {
    ProbeOutcome::NoRoom("no room".into())
}

#[test]
fn a_probe_that_ran_before_and_finds_no_room_after_has_failed() {
    let mut world = World::probing(2);
    world.find("n0", all_but(&[]));
    world.done("n0");
    world.find("n0", full());
    world.says("Degraded", "ProbeFailed on n0: no room");
}

#[test]
fn a_probe_that_shows_nothing_of_a_field_that_it_stands_for_waits_for_evidence_or_a_person() {
    let mut world = World::probing(2);
    world.rollout["status"]["rollout"]["change"]["neededProbeChecks"] = json!(["dns"]);
    world.find("n0", all_but(&[Dns]));
    assert_eq!(world.find("n1", all_but(&[Dns])), ["n1"]);
    world.done("n1");
    world.find("n1", all_but(&[Dns]));
    world.wait(600);
    assert_eq!(world.step(), NOBODY);
    world.says("Stalled", "the probe on n1 shows nothing of this change: no Dns");

    let mut promoted = world.clone();
    promoted.promote();
    promoted.step();
    world.find("n1", all_but(&[]));
    for mut world in [world, promoted] {
        world.wait(60);
        assert_eq!(world.step(), ["n0"]);
    }
}

#[test]
fn a_second_edit_is_not_excused_by_the_harm_of_the_first() {
    let mut world = World::probing(3);
    world.find("n0", all_but(&[]));
    world.done("n0");
    world.aim(C);
    assert_eq!(world.step(), ["n0"], "without a new first probe, which would find the DNS broken");
    world.done("n0");
    world.find("n0", all_but(&[Dns]));
    assert_eq!(world.desired("n0"), A);
}

#[test]
fn one_node_of_each_step_goes_first_and_alone() {
    let mut world = World::probing(7);
    world.set_policy(json!({"steps": [{"nodes": 4}]}));
    world.pool["metadata"]["annotations"][controller::SOAK] = "0s".into();
    for (first, others) in [("n0", &[][..]), ("n1", &["n2", "n3"]), ("n4", &["n5", "n6"])] {
        assert_eq!(world.find(first, all_but(&[])), [first]);
        world.done(first);
        assert_eq!(world.find(first, all_but(&[])), others);
        for name in others {
            world.done(name);
        }
    }
}

#[test]
fn a_pool_of_one_is_not_updated_until_its_probe_has_passed() {
    let mut world = World::probing(1);
    world.find("n0", all_but(&[]));
    world.done("n0");
    world.step();
    assert!(!world.condition("Updated").holds());
    world.find("n0", all_but(&[]));
    assert!(world.condition("Updated").holds());
}

#[test]
fn a_canary_that_leaves_is_replaced_and_a_policy_can_turn_probes_off() {
    let mut world = World::probing(3);
    world.find("n0", all_but(&[]));
    world.nodes.remove("n0");
    world.step();
    assert_eq!(world.decide(&|_| true).probe.unwrap().node, "n1");
    world.set_policy(json!({"probe": false}));
    assert_eq!(world.step(), ["n1"]);
}

#[test]
fn a_canary_that_is_unreachable_for_a_moment_is_still_probed() {
    for absence in ["WaitingForPod: it is gone", "NotFollowing: it is gone"] {
        let mut world = World::probing(3);
        world.node("n0")["metadata"]["labels"]["canary"] = "true".into();
        world.set_policy(json!({"canary": {"nodeSelector": {"matchLabels": {"canary": "true"}}}}));
        world.find("n0", all_but(&[]));
        world.done("n0");
        world.report("n0", "Working", absence);
        assert_eq!(world.step(), NOBODY);
        world.done("n0");
        world.step();
        world.wait(600);
        assert_eq!(world.find("n0", all_but(&[Dns])), ["n0"]);
        world.says("Degraded", "ProbeFailed");
    }
}

#[test]
fn no_second_canary_is_chosen_while_the_first_gets_a_new_pod() {
    let mut world = World::probing(3);
    world.find("n0", all_but(&[]));
    world.done("n0");
    world.report("n0", "Working", "WaitingForPod: it is gone");
    assert_eq!((world.step(), world.decide(&|_| true).probe), (vec![], None));
}

#[test]
fn after_a_canary_that_nobody_has_probed_the_next_node_goes_alone() {
    let mut world = World::probing(4);
    world.annotate("n0", openshift::DESIRED_CONFIG, B);
    world.done("n0");
    world.step();
    world.wait(60);
    world.add("joins");
    assert_eq!((world.step(), world.desired("joins")), (vec!["joins".to_owned()], A.to_owned()));
    assert_eq!(world.find("n1", all_but(&[])), ["n1"]);
    world.done("n1");
    assert_eq!(world.find("n1", all_but(&[Dns])), ["n1"]);
    world.says("Degraded", "ProbeFailed");
}
