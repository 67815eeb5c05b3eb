//! The canary, the order and the budget.

use super::*;

#[test]
fn one_canary_soaks_and_then_the_rest_go_within_the_budget() {
    let mut world = World::new(6, json!(2));
    world.aim(A);
    assert_eq!(world.step(), ["n0"]);
    world.wait(600);
    assert_eq!(world.step(), NOBODY, "the soak starts when the canary is done");
    world.done("n0");
    assert_eq!(world.decide(&|_| true).wake, Some(world.now + SignedDuration::from_secs(60)));
    world.step();
    world.wait(59);
    assert_eq!(world.step(), NOBODY);
    world.says("Updating", "the canary n0 soaks until");
    world.wait(1);
    assert_eq!(world.step(), ["n1", "n2"]);
    assert_eq!(world.step(), NOBODY);
    world.done("n2");
    assert_eq!(world.step(), ["n3"]);
}

#[test]
fn a_percentage_rounds_down_and_zero_means_one() {
    for (limit, first_wave) in
        [(json!("39%"), 3), (json!("1%"), 1), (json!(0), 1), (Value::Null, 1), (json!("100%"), 9)]
    {
        let mut world = World::new(10, limit.clone());
        world.aim(A);
        assert_eq!(world.finish()[0].len(), first_wave, "{limit}");
        assert!(world.condition("Updated").holds());
    }
}

#[test]
fn settings_that_make_no_sense_hold_the_pool_and_say_so() {
    let mut world = World::new(2, json!("many"));
    world.aim(A);
    assert_eq!(world.step(), NOBODY);
    world.says("Degraded", "spec.maxUnavailable");
    world.pool["spec"]["maxUnavailable"] = json!(1);
    world.pool["metadata"]["annotations"][controller::SOAK] = json!("-1m");
    assert_eq!(world.step(), NOBODY);
    world.says("Degraded", "kubelet-agent.io/soak");
}

#[test]
fn zones_go_in_order_then_the_oldest_and_zoneless_nodes_last() {
    let mut world = World::new(5, json!(1));
    for (name, zone) in [("n1", "b"), ("n2", "b"), ("n3", "a"), ("n4", "c")] {
        world.node(name)["metadata"]["labels"]["topology.kubernetes.io/zone"] = zone.into();
    }
    world.node("n1")["metadata"]["creationTimestamp"] = json!("1970-01-01T00:00:09Z");
    world.aim(A);
    assert_eq!(world.finish().concat(), ["n2", "n1", "n4", "n0"]);
}

#[test]
fn a_paused_pool_assigns_nothing() {
    let mut world = World::on_a(2, json!(1));
    world.pool["spec"]["paused"] = json!(true);
    world.aim(B);
    assert_eq!(world.step(), NOBODY);
    assert_eq!((world.condition("Updating").holds(), &*world.condition("Updating").reason), (false, "Paused"));
}

#[test]
fn a_canary_that_may_have_tried_the_config_is_replaced_only_when_a_person_says_so() {
    let mut world = World::on_a(4, json!(3));
    world.aim(B);
    world.step();
    world.report("n0", "Degraded", "DiskUnusable: the disk is full");
    assert_eq!(world.step(), NOBODY);
    world.says("Updating", "run `kubelet-agent rollout promote worker`");
    world.promote();
    assert_eq!(world.step(), ["n1"]);
    world.done("n1");
    world.set_ready("n1", "Unknown");
    assert_eq!(world.step(), NOBODY);
    world.says("Updating", "the canary n1 (not ready) must recover");
}

#[test]
fn going_back_to_the_last_good_config_needs_no_soak() {
    let mut world = World::on_a(4, json!(2));
    world.aim(B);
    world.pass_canary();
    world.done("n1");
    world.fail("n2");
    world.step();
    world.aim(A);
    assert_eq!(world.step(), ["n2", "n0"]);
}

#[test]
fn a_canary_that_leaves_or_falters_does_not_count() {
    let mut world = World::on_a(3, json!(2));
    world.aim(B);
    world.step();
    world.done("n0");
    world.step();
    world.wait(50);
    world.set_ready("n0", "False");
    world.step();
    world.set_ready("n0", "True");
    world.step();
    world.wait(59);
    assert_eq!(world.step(), NOBODY);
    world.node("n0")["spec"] = json!({"taints": [{"key": "ToBeDeletedByClusterAutoscaler"}]});
    world.wait(60);
    assert_eq!(world.step(), ["n1"], "one new canary, not a wave");
}

#[test]
fn a_newer_config_goes_to_the_node_that_is_busy_already() {
    let mut world = World::on_a(3, json!(1));
    world.aim(B);
    world.step();
    world.aim(C);
    assert_eq!(world.step(), ["n0"]);
}

#[test]
fn nodes_that_are_down_or_cordoned_use_up_the_budget_and_are_named() {
    let mut world = World::on_a(4, json!(2));
    world.set_ready("n0", "Unknown");
    world.node("n1")["spec"] = json!({"unschedulable": true});
    world.aim(B);
    assert_eq!(world.step(), ["n1"], "updating a cordoned node takes no further slot");
    world.done("n1");
    world.step();
    world.wait(60);
    assert_eq!(world.step(), NOBODY);
    world.says("Updating", "n0 (not ready), n1 (cordoned)");
}

#[test]
fn many_cordoned_nodes_are_not_restarted_at_once() {
    let mut world = World::on_a(6, json!(2));
    world.nodes.values_mut().for_each(|node| node["spec"] = json!({"unschedulable": true}));
    world.aim(B);
    assert_eq!(world.finish().iter().map(Vec::len).collect::<Vec<_>>(), [2, 2, 1]);
}

#[test]
fn nodes_unreachable_are_named_and_skipped() {
    let mut world = World::new(5, json!(1));
    world.node("n0")["metadata"]["annotations"] = json!({});
    world.annotate("n1", annotations::PAUSED, "1970-01-01T00:00:00Z");
    world.annotate("n2", annotations::MODE, "observe");
    world.aim(A);
    assert_eq!(world.finish(), [["n4"]]);
    world.says("NodesSkipped", "n0 (no agent), n1 (paused), n2 (managed by OpenShift's daemon)");
    assert!(!world.condition("Updated").holds());
}

#[test]
fn a_first_config_that_sets_nothing_needs_no_soak() {
    let mut world = World::new(3, json!(2));
    world.aim("rendered-worker-empty");
    assert_eq!(world.step(), ["n0", "n1"]);

    let mut world = World::on_a(3, json!(2));
    world.aim("rendered-worker-empty");
    assert_eq!(world.step(), ["n0"], "a withdrawal is a change like any other");
}

#[test]
fn a_config_that_is_not_stored_intact_is_not_assigned() {
    let mut world = World::on_a(2, json!(1));
    world.aim(B);
    world.add("new");
    let mut decision = world.decide(&|_| false);
    assert!(decision.actions.is_empty() && decision.queue.pop().is_none());
}

#[test]
fn the_queue_moves_on_with_plain_progress_and_gives_up_on_anything_else() {
    let mut world = World::on_a(4, json!(1));
    world.aim(B);
    world.pass_canary();
    let mut queue = world.decide(&|_| true).queue;
    let mut change = |queue: &mut Queue, name: &str, edit: &dyn Fn(&mut World)| {
        let old: Node = view(world.nodes[name].clone());
        edit(&mut world);
        queue.absorb(&old, &view(world.nodes[name].clone()))
    };
    assert!(change(&mut queue, "n1", &|world| world.report("n1", "Working", "Applying: now")));
    assert_eq!(queue.pop(), None);
    assert!(change(&mut queue, "n1", &|world| world.done("n1")));
    assert_eq!((queue.pop().map(|it| it.0), queue.pop()), (Some("n2".into()), None));
    assert!(change(&mut queue, "n2", &|world| world.annotate("n2", openshift::DESIRED_CONFIG, B)));
    assert!(!change(&mut queue, "n2", &|world| world.fail("n2")));
    assert!(!change(&mut queue, "n1", &|world| world.fail("n1")));
    assert!(!change(&mut queue, "n3", &|world| world.set_ready("n3", "False")));
}

proptest::proptest! {
    /// Whatever the order in which agents finish, fail, and configs change.
    #[test]
    fn no_history_exceeds_the_budget_or_moves_a_halted_pool(
        limit in 1..4_usize,
        events in proptest::collection::vec((0..10_u8, 0..6_usize), 0..40),
    ) {
        let mut world = World::on_a(6, json!(limit));
        for (event, index) in events {
            let name = format!("n{index}");
            match event {
                0 => world.aim([A, B, C][index % 3]),
                1 => world.fail(&name),
                2 | 3 => world.wait(60),
                _ => world.done(&name),
            }
            let written = world.step();
            let (pool, nodes) = world.views();
            proptest::prop_assert!(nodes.iter().filter(|node| node.progress() == Progress::Busy).count() <= limit);
            proptest::prop_assert!(pool.halt.is_none() || written.is_empty());
        }
    }
}

#[test]
fn a_node_that_has_gone_over_to_reporting_only_is_skipped_and_holds_no_slot() {
    let mut world = World::on_a(3, json!(1));
    world.report("n0", "Done", "ReportOnly: the settings have report_only = true");
    world.annotate("n0", annotations::OBSERVED_CONFIG, "");
    world.aim(B);
    assert_eq!(world.pass_canary(), ["n2"]);
    assert!(world.views().1[0].activity().starts_with("ReportOnly"));
}

#[test]
fn a_node_that_has_not_had_its_turn_is_not_called_done() {
    let mut world = World::on_a(2, json!(1));
    world.aim(B);
    world.says("Updating", "waiting for n0 (it has yet to be given the config)");
}

#[test]
fn an_invalid_pool_is_not_updated_though_its_nodes_run_its_config() {
    let mut world = World::on_a(2, json!(1));
    assert!(world.condition("Updated").holds());
    world.pool["spec"]["maxUnavailable"] = "a few".into();
    let updated = world.condition("Updated");
    assert!(!updated.holds() && updated.reason == "InvalidPool", "{updated:?}");
}
