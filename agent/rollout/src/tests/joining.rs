//! Nodes that come, and the pool that each belongs to.

use super::*;

impl World {
    fn lifts_a_taint(&self) -> bool {
        self.decide(&|_| true).actions.contains(&("new".into(), NodeAction::LiftStartupTaint))
    }
}

#[test]
fn a_joiner_that_refuses_a_completed_config_halts_nothing() {
    let mut world = World::on_a(2, json!(1));
    world.aim(B);
    world.finish();
    world.wait(10);
    world.add("odd");
    world.step();
    world.report("odd", "Unreconcilable", "InvalidConfig: it is too small");
    world.add("next");
    assert_eq!((world.step(), world.desired("next")), (vec!["next".to_owned()], B.to_owned()));
    assert_eq!(world.condition("Degraded").reason, "NodesDegraded");
}

#[test]
fn a_joining_node_gets_a_proven_config_at_once_and_takes_no_slot() {
    let mut world = World::on_a(3, json!(1));
    world.aim(B);
    world.add("during-canary");
    world.set_ready("during-canary", "False");
    assert_eq!(world.step(), ["during-canary", "n0"]);
    assert_eq!(world.desired("during-canary"), A);
    world.done("during-canary");
    world.done("n0");
    world.step();
    world.wait(60);
    world.add("while-rolling");
    assert_eq!(world.step(), ["while-rolling", "n1"]);
    assert_eq!(world.desired("while-rolling"), B);
    world.fail("n1");
    world.add("while-halted");
    world.step();
    assert_eq!([world.desired("while-halted"), world.desired("while-rolling")], [A, A]);
}

#[test]
fn a_fleet_that_was_there_before_its_agents_is_rolled_out() {
    let mut world = World::new(0, json!(1));
    world.aim(A);
    world.step();
    let names = ["n0", "n1", "n2"];
    for name in names {
        world.add(name);
    }
    assert_eq!(world.step(), NOBODY);
    for name in names {
        world.done(name);
    }
    assert_eq!(world.finish(), [["n1"], ["n2"]]);
}

#[test]
fn a_joining_node_whose_agent_never_comes_is_rolled_out_later() {
    let mut world = World::on_a(1, json!(1));
    world.add("bare");
    assert_eq!(world.step(), ["bare"]);
    world.wait(3600);
    assert_eq!(world.step(), ["bare"]);
    assert_eq!((world.desired("bare"), world.step()), (String::new(), vec![]));
}

#[test]
fn the_start_up_taint_is_lifted_only_at_done() {
    let mut world = World::on_a(1, json!(1));
    world.add("new");
    world.node("new")["spec"] = json!({"taints": [{"key": "kubelet-agent.io/startup"}, {"key": "gpu"}]});
    world.done("new");
    assert!(!world.lifts_a_taint(), "Done without a config is not enough");
    world.step();
    assert!(!world.lifts_a_taint());
    world.done("new");
    assert!(world.lifts_a_taint());
    assert_eq!(view::<Node>(world.nodes["new"].clone()).taints_once_started, Some(vec![json!({"key": "gpu"})]));
}

#[test]
fn a_node_from_another_pool_waits_for_a_slot() {
    let mut world = World::on_a(1, json!(1));
    for name in ["x", "y"] {
        world.add(name);
        world.annotate(name, openshift::DESIRED_CONFIG, "rendered-other-a");
        world.done(name);
    }
    assert_eq!(world.step(), ["x"]);
}

#[test]
fn master_overrides_all_a_custom_pool_overrides_worker_and_two_custom_pools_cancel() {
    let pools: Vec<Pool> = ["worker", "master", "gpu", "infra"].map(|name| view(pool(name, name))).into();
    let matching_pools = |labels: Value| {
        membership::matching_pools(&view(json!({"metadata": {"labels": labels}})), &pools.iter().collect::<Vec<_>>())
    };
    assert_eq!(matching_pools(json!({"worker": "", "master": "", "gpu": ""})), ["master"]);
    assert_eq!(matching_pools(json!({"worker": "", "gpu": ""})), ["gpu"]);
    assert_eq!(matching_pools(json!({"worker": "", "gpu": "", "infra": ""})), ["gpu", "infra"]);
    assert_eq!(matching_pools(json!({"worker": "", "kubernetes.io/os": "windows"})), NOBODY);
}

#[test]
fn a_young_node_that_was_up_and_fails_takes_a_slot() {
    let mut world = World::on_a(2, json!(1));
    world.add("new");
    world.step();
    world.done("new");
    world.wait(300);
    world.turn("new", "Ready", "False");
    world.aim(B);
    assert_eq!(world.step(), ["new"], "no second node is taken out of service");
}

#[test]
fn a_pool_with_a_broken_selector_keeps_its_nodes_and_gains_none() {
    for expression in [
        json!({"key": "gpu", "operator": "exists"}),
        json!({"key": "gpu", "operator": "Exists", "values": ["large"]}),
        json!({"key": "size", "operator": "NotIn", "values": ["small, medium"]}),
        json!({"key": "no gpu", "operator": "DoesNotExist"}),
    ] {
        let mut broken = pool("gpu", "gpu");
        broken["spec"]["nodeSelector"]["matchExpressions"][0] = expression.clone();
        let pools: [Pool; 2] = [view(pool("worker", "worker")), view(broken)];
        let matching_pools = |desired: &str| {
            let metadata =
                json!({"labels": {"worker": "", "gpu": ""}, "annotations": {openshift::DESIRED_CONFIG: desired}});
            membership::matching_pools(&view(json!({"metadata": metadata})), &[&pools[0], &pools[1]])
        };
        assert_eq!(matching_pools("rendered-gpu-a"), ["gpu"], "{expression}");
        assert_eq!(matching_pools("rendered-gpu-large-a"), ["worker"], "{expression}");
    }
}
