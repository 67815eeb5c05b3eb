use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::*;
use crate::contract::annotations::{self, controller, openshift};
use crate::contract::crd::condition::{self, Condition};
use crate::contract::object::{View, view};

const A: &str = "rendered-worker-a";
const B: &str = "rendered-worker-b";
const C: &str = "rendered-worker-c";

/// One pool, with the controller's part played by `step` and the agents' by the test.
struct World {
    pool: Value,
    nodes: BTreeMap<String, Value>,
    now: Timestamp,
}

fn node(name: &str, created: Timestamp) -> Value {
    json!({"metadata": {"name": name, "creationTimestamp": created, "labels": {"pool": "x"}}})
}

fn pool(name: &str, label: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"nodeSelector": {"matchExpressions": [{"key": label, "operator": "Exists"}]}}})
}

impl World {
    /// Nodes n0, n1, … with idle agents.
    fn new(nodes: usize, max_unavailable: Value) -> Self {
        let mut world = Self { pool: pool("worker", "pool"), nodes: BTreeMap::new(), now: Timestamp::UNIX_EPOCH };
        world.pool["spec"]["maxUnavailable"] = max_unavailable;
        for name in (0..nodes).map(|index| format!("n{index}")) {
            world.add(&name);
            world.report(&name, "Done", "NoDesiredConfig: none");
        }
        world.wait(3600);
        world
    }

    /// With A rolled out to every node.
    fn on_a(nodes: usize, max_unavailable: Value) -> Self {
        let mut world = Self::new(nodes, max_unavailable);
        world.aim(A);
        world.finish();
        world
    }

    fn add(&mut self, name: &str) {
        self.nodes.insert(name.to_owned(), node(name, self.now));
    }

    fn node(&mut self, name: &str) -> &mut Value {
        self.nodes.get_mut(name).unwrap()
    }

    fn annotate(&mut self, name: &str, key: &str, value: &str) {
        self.node(name)["metadata"]["annotations"][key] = value.into();
    }

    fn desired(&self, name: &str) -> String {
        view::<Node>(self.nodes[name].clone()).desired
    }

    fn report(&mut self, name: &str, state: &str, reason: &str) {
        let desired = self.desired(name);
        self.annotate(name, annotations::STATE, state);
        self.annotate(name, annotations::REASON, reason);
        self.annotate(name, annotations::OBSERVED_CONFIG, &desired);
        if state == "Done" {
            self.annotate(name, annotations::CURRENT_CONFIG, &desired);
        }
    }

    fn done(&mut self, name: &str) {
        self.report(name, "Done", "");
    }

    fn fail(&mut self, name: &str) {
        self.report(name, "Degraded", "RolledBack: the kubelet exited");
    }

    fn set_ready(&mut self, name: &str, ready: &str) {
        self.node(name)["status"] = json!({"conditions": [{"type": "Ready", "status": ready}]});
    }

    fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    fn views(&self) -> (Pool, Vec<Node>) {
        (view(self.pool.clone()), self.nodes.values().cloned().map(view).collect())
    }

    fn store(&mut self, record: &Record) {
        self.pool["metadata"]["annotations"][controller::ROLLOUT] = json!(record).to_string().into();
        self.pool["spec"]["configuration"]["name"] = record.config.clone().into();
    }

    fn aim(&mut self, config: &str) {
        let (pool, nodes) = self.views();
        let mut record = pool.record_or_default();
        record.aim_at(config, config.ends_with("empty"), pool.halt.as_ref(), &nodes.iter().collect::<Vec<_>>());
        self.store(&record);
    }

    fn decide(&self, exists: &dyn Fn(&str) -> bool) -> Decision {
        let (pool, nodes) = self.views();
        let members = membership::members(&[&pool], nodes.iter());
        decide(&pool, pool.record_or_default(), &members["worker"].nodes, exists, self.now)
    }

    /// Returns the nodes that were written to.
    fn step(&mut self) -> Vec<String> {
        let Decision { record, halt, mut assignments, mut queue, .. } = self.decide(&|_| true);
        self.store(&record);
        self.pool["metadata"]["annotations"][controller::HALTED] = json!(halt).to_string().into();
        assignments.extend(std::iter::from_fn(|| queue.pop()).map(|node| (node, Some(record.config.clone()))));
        for (name, config) in &assignments {
            self.annotate(name, openshift::DESIRED_CONFIG, config.as_deref().unwrap_or_default());
        }
        assignments.iter().map(|(name, _)| name.to_string()).collect()
    }

    /// The canary succeeds and soaks. Returns the next nodes.
    fn pass_canary(&mut self) -> Vec<String> {
        let canary = self.step();
        assert_eq!(canary.len(), 1);
        self.done(&canary[0]);
        assert!(self.step().is_empty());
        self.wait(60);
        self.step()
    }

    /// Returns the waves after the canary.
    fn finish(&mut self) -> Vec<Vec<String>> {
        let mut waves = vec![self.pass_canary()];
        while let Some(wave) = waves.last().filter(|wave| !wave.is_empty()).cloned() {
            wave.iter().for_each(|name| self.done(name));
            waves.push(self.step());
        }
        waves.pop();
        waves
    }

    fn condition(&self, kind: &str) -> Condition {
        let (pool, nodes) = self.views();
        let status = status::of(&pool, &membership::members(&[&pool], nodes.iter())["worker"], self.now);
        condition::find(status.conditions(), kind).unwrap().clone()
    }

    #[track_caller]
    fn says(&self, kind: &str, text: &str) {
        let condition = self.condition(kind);
        assert!(condition.holds() && condition.message.contains(text), "{condition:?}");
    }
}

const NOBODY: [&str; 0] = [];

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
fn a_paused_pool_hands_out_nothing() {
    let mut world = World::on_a(2, json!(1));
    world.pool["spec"]["paused"] = json!(true);
    world.aim(B);
    assert_eq!(world.step(), NOBODY);
    assert_eq!((world.condition("Updating").holds(), &*world.condition("Updating").reason), (false, "Paused"));
}

#[test]
fn a_halt_quotes_the_node_outlives_it_and_ends_with_a_correction() {
    let mut world = World::on_a(3, json!(3));
    world.aim(B);
    world.step();
    world.fail("n0");
    assert_eq!(world.step(), NOBODY);
    world.nodes.remove("n0");
    world.wait(600);
    assert_eq!(world.step(), NOBODY);
    world.says("Degraded", "n0 reported RolledBack: the kubelet exited");
    world.aim(C);
    assert_eq!(world.finish(), [["n2"]]);
    assert!(!world.condition("Degraded").holds());
}

#[test]
fn a_failure_in_probation_halts_a_rollout_that_has_moved_on() {
    let mut world = World::on_a(4, json!(1));
    world.aim(B);
    assert_eq!(world.pass_canary(), ["n1"]);
    world.done("n1");
    world.fail("n0");
    assert_eq!(world.step(), NOBODY);
}

#[test]
fn a_canary_that_loses_pods_halts_the_pool_until_that_is_acknowledged() {
    let mut world = World::on_a(2, json!(1));
    world.aim(B);
    world.step();
    world.done("n0");
    world.step();
    world.report("n0", "Done", "PodsLost: the restarted kubelet ended default/db");
    world.wait(60);
    assert_eq!([world.step(), world.step()], [NOBODY; 2]);
    world.says("Degraded", "n0 reported PodsLost");
    world.done("n0");
    world.step();
    world.wait(60);
    assert_eq!(world.step(), ["n1"]);
}

#[test]
fn nobody_gets_a_config_that_a_node_is_rolling_back_from() {
    let mut world = World::on_a(6, json!(2));
    world.aim(B);
    assert_eq!(world.pass_canary(), ["n1", "n2"]);
    let mut queue = world.decide(&|_| true).queue;
    let old: Node = view(world.nodes["n1"].clone());
    world.report("n1", "Working", "RollingBack: the kubelet exited");
    assert!(!queue.absorb(&old, &view(world.nodes["n1"].clone())));
    world.done("n2");
    world.add("new");
    assert_eq!((world.step(), world.desired("new")), (vec!["new".to_owned()], A.to_owned()));
    world.nodes.remove("new");
    world.report("n1", "Degraded", "RuntimeDown: containerd does not answer");
    assert_eq!(world.step(), ["n3"], "it was not the config after all");
}

#[test]
fn a_kubelet_that_is_briefly_down_takes_a_slot_and_restarts_the_soak_but_halts_nothing() {
    let mut world = World::on_a(3, json!(1));
    world.aim(B);
    world.step();
    world.done("n0");
    world.step();
    world.wait(60);
    for (state, reason) in [("Working", "WaitingForKubelet: down"), ("Degraded", "KubeletDown: stopped")] {
        world.report("n0", state, reason);
        assert_eq!(world.step(), NOBODY);
        world.says("Updating", &format!("n0 ({reason})"));
    }
    world.done("n0");
    assert_eq!(world.step(), NOBODY);
    world.wait(60);
    assert_eq!(world.step(), ["n1"]);
}

#[test]
fn a_canary_whose_host_takes_no_config_is_replaced_but_one_that_went_down_is_not() {
    let mut world = World::on_a(4, json!(3));
    world.aim(B);
    world.step();
    world.report("n0", "Degraded", "DiskUnusable: the disk is full");
    assert_eq!(world.step(), ["n1"]);
    world.done("n1");
    world.set_ready("n1", "Unknown");
    assert_eq!(world.step(), NOBODY);
    world.says("Updating", "the canary n1 (not ready) must recover");
}

#[test]
fn a_failure_of_an_earlier_config_does_not_halt_the_next() {
    let mut world = World::on_a(3, json!(1));
    world.aim(B);
    world.pass_canary();
    world.fail("n1");
    world.step();
    world.aim(C);
    assert_eq!(world.step(), ["n1"], "the node that failed is the canary");
    assert!(world.decide(&|_| true).halt.is_none());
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
fn a_correction_reaches_a_node_that_the_bad_config_took_down() {
    let mut world = World::on_a(2, json!(1));
    world.aim(B);
    world.step();
    world.report("n0", "Degraded", "RollbackFailed: the old config does not start either");
    world.step();
    world.aim(C);
    assert_eq!(world.step(), ["n0"]);
}

#[test]
fn a_halt_ends_when_the_node_succeeds_on_a_retry() {
    let mut world = World::on_a(2, json!(1));
    world.aim(B);
    world.step();
    world.fail("n0");
    world.step();
    world.report("n0", "Working", "Applying: again");
    assert!(world.decide(&|_| true).halt.is_some());
    world.done("n0");
    assert_eq!(world.step(), NOBODY);
    world.wait(60);
    assert_eq!(world.step(), ["n1"]);
}

#[test]
fn trouble_with_a_host_holds_its_slot_but_does_not_halt() {
    let mut world = World::on_a(4, json!(1));
    world.aim(B);
    world.pass_canary();
    world.report("n1", "Degraded", "ConfigNotFound: no such MachineConfig");
    assert_eq!(world.step(), NOBODY);
    world.says("Updating", "n1 (ConfigNotFound");
    world.nodes.remove("n1");
    assert_eq!(world.step(), ["n2"]);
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
fn nodes_out_of_reach_are_named_and_passed_by() {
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
fn a_config_that_was_halted_after_it_finished_is_not_the_last_good_one() {
    let mut world = World::on_a(2, json!(1));
    world.aim(B);
    world.finish();
    world.fail("n1");
    world.step();
    world.aim(C);
    world.add("new");
    world.step();
    assert_eq!(world.desired("new"), A);
}

#[test]
fn a_fleet_that_was_there_before_its_agents_is_rolled_out() {
    let mut world = World::new(0, json!(1));
    world.aim(A);
    world.step();
    let names = ["n0", "n1", "n2"];
    names.iter().for_each(|name| world.add(name));
    assert_eq!(world.step(), NOBODY);
    names.iter().for_each(|name| world.done(name));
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
    assert!(world.decide(&|_| true).started.is_empty(), "Done without a config is not enough");
    world.step();
    assert!(world.decide(&|_| true).started.is_empty());
    world.done("new");
    assert_eq!(world.decide(&|_| true).started, ["new".into()]);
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
fn a_first_config_that_sets_nothing_needs_no_soak() {
    let mut world = World::new(3, json!(2));
    world.aim("rendered-worker-empty");
    assert_eq!(world.step(), ["n0", "n1"]);

    let mut world = World::on_a(3, json!(2));
    world.aim("rendered-worker-empty");
    assert_eq!(world.step(), ["n0"], "a withdrawal is a change like any other");
}

#[test]
fn a_config_that_is_not_stored_intact_is_not_handed_out() {
    let mut world = World::on_a(2, json!(1));
    world.aim(B);
    world.add("new");
    let mut decision = world.decide(&|_| false);
    assert!(decision.assignments.is_empty() && decision.queue.pop().is_none());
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
    assert_eq!((queue.pop(), queue.pop()), (Some("n2".into()), None));
    assert!(change(&mut queue, "n2", &|world| world.annotate("n2", openshift::DESIRED_CONFIG, B)));
    assert!(!change(&mut queue, "n2", &|world| world.fail("n2")));
    assert!(!change(&mut queue, "n1", &|world| world.fail("n1")));
    assert!(!change(&mut queue, "n3", &|world| world.set_ready("n3", "False")));
}

#[test]
fn an_unchanged_failure_from_a_writer_without_observed_config_is_about_the_earlier_config() {
    let failed = |desired: &str| {
        let annotations = json!({openshift::DESIRED_CONFIG: desired, annotations::STATE: "Degraded"});
        json!({"metadata": {"annotations": annotations}})
    };
    let earlier: Node = view(failed(A));
    let later = Node::of(serde_json::from_value(failed(B)).unwrap(), Some(&earlier));
    assert_eq!((earlier.progress(), later.progress()), (Progress::Rejected, Progress::Busy));
}

#[test]
fn master_beats_all_a_custom_pool_beats_worker_and_two_custom_pools_cancel() {
    let pools: Vec<Pool> = ["worker", "master", "gpu", "infra"].map(|name| view(pool(name, name))).into();
    let claimants = |labels: Value| {
        membership::claimants(&view(json!({"metadata": {"labels": labels}})), &pools.iter().collect::<Vec<_>>())
    };
    assert_eq!(claimants(json!({"worker": "", "master": "", "gpu": ""})), ["master"]);
    assert_eq!(claimants(json!({"worker": "", "gpu": ""})), ["gpu"]);
    assert_eq!(claimants(json!({"worker": "", "gpu": "", "infra": ""})), ["gpu", "infra"]);
    assert_eq!(claimants(json!({"worker": "", "kubernetes.io/os": "windows"})), NOBODY);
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
