use agent_api::annotations::{self, openshift};
use agent_api::object::view;
use agent_config::machine_config::{COMPLETE_PATH, data_url};
use serde_json::{Value, json};

use super::*;

/// A pool with one KubeletConfig, rolled out to its one node.
struct World {
    pool: Value,
    /// `None` under OpenShift's controller.
    rollout: Option<Value>,
    node: Value,
    kubelet_configs: Vec<Value>,
    machine_configs: Vec<Value>,
}

impl World {
    fn settled() -> Self {
        let selector = json!({"matchLabels": {"a": "b"}});
        let annotations = json!({
            openshift::DESIRED_CONFIG: "one", annotations::OBSERVED_CONFIG: "one", annotations::CURRENT_CONFIG: "one",
            annotations::STATE: "Done", annotations::CONDITIONS: "[]",
        });
        let mut world = Self {
            pool: json!({
                "metadata": {"name": "worker", "labels": {"a": "b"}},
                "spec": {"nodeSelector": selector, "machineConfigSelector": selector},
            }),
            node: json!({"metadata": {"name": "n", "labels": {"a": "b"}, "annotations": annotations}}),
            kubelet_configs: vec![json!({
                "metadata": {"name": "k", "generation": 1},
                "spec": {"machineConfigPoolSelector": selector, "kubeletConfig": {"maxPods": 50}},
            })],
            rollout: Some(json!({})),
            machine_configs: Vec::new(),
        };
        world.render("one", None);
        assert!(matches!(world.verdict(), Verdict::Done(_)));
        world
    }

    fn halted(reason: &str) -> Self {
        let mut world = Self::settled();
        let halt = json!({"config": "one", "node": "n", "cause": {"code": "NodeFailed", "message": reason}});
        world.rollout()["status"]["halt"] = halt;
        world
    }

    fn rollout(&mut self) -> &mut Value {
        self.rollout.as_mut().unwrap()
    }

    /// What our controller records.
    fn render(&mut self, config: &str, error: Option<&str>) {
        let pool: Pool = view(self.pool.clone());
        let configs: Vec<KubeletConfig> = self.kubelet_configs.iter().cloned().map(view).collect();
        let inputs = Inputs::select(&pool.meta, &pool.spec, &[], &[], [].iter(), configs.iter()).fingerprint();
        let record = json!({"config": config, "render": {"fingerprint": inputs, "error": error}});
        self.rollout()["status"]["rollout"] = record;
        self.pool["spec"]["configuration"] = json!({"name": config});
    }

    fn annotate(&mut self, key: &str, value: &str) {
        self.node["metadata"]["annotations"][key] = value.into();
    }

    fn report(&mut self, state: &str, reason: &str) {
        for (key, value) in crate::tests::status_annotations(state, reason) {
            self.annotate(key, &value);
        }
    }

    fn verdict(&self) -> Verdict {
        self.verdict_on(None)
    }

    fn verdict_on(&self, only: Option<&str>) -> Verdict {
        let (mut pool, node): (Pool, _) = (view(self.pool.clone()), view(self.node.clone()));
        pool.attach(self.rollout.clone().map(view).as_ref());
        let kubelet_configs: Vec<_> = self.kubelet_configs.iter().cloned().map(view).collect();
        let machine_configs: Vec<_> = self.machine_configs.iter().cloned().map(view).collect();
        let (machine_configs, kubelet_configs) = (machine_configs.iter().collect(), kubelet_configs.iter().collect());
        Cluster { nodes: vec![&node], pools: vec![&pool], machine_configs, kubelet_configs }
            .verdict(only, Timestamp::UNIX_EPOCH)
    }

    fn is_waiting(&self) -> bool {
        matches!(self.verdict(), Verdict::Waiting(_))
    }
}

#[test]
fn no_step_between_an_edit_and_its_proof_is_green() {
    let mut world = World::settled();
    world.kubelet_configs[0]["spec"]["kubeletConfig"]["maxPods"] = 60.into();
    assert!(world.is_waiting());
    world.render("two", None);
    assert!(world.is_waiting());
    for key in [openshift::DESIRED_CONFIG, annotations::OBSERVED_CONFIG] {
        world.annotate(key, "two");
        assert!(world.is_waiting());
    }
    world.annotate(annotations::CURRENT_CONFIG, "two");
    assert!(matches!(world.verdict(), Verdict::Done(_)));
}

#[test]
fn a_node_that_says_done_without_conditions_is_never_green() {
    let mut world = World::settled();
    world.annotate(annotations::CONDITIONS, "");
    assert!(matches!(world.verdict(), Verdict::Stuck(text) if text.contains("n (its agent lists no conditions")));
}

#[test]
fn a_deletion_is_waited_for_too() {
    let mut world = World::settled();
    world.kubelet_configs.clear();
    assert!(world.is_waiting());
}

#[test]
fn a_correction_is_not_red_on_the_failure_before_it() {
    let mut world = World::settled();
    world.render("one", Some("KubeletConfig k: bad"));
    assert_eq!(world.verdict(), Verdict::Failed("pool worker: KubeletConfig k: bad".into()));
    world.report("Degraded", "RolledBack: it exited");
    world.kubelet_configs[0]["spec"]["kubeletConfig"]["maxPods"] = 60.into();
    assert!(world.is_waiting());
    world.render("two", None);
    world.annotate(openshift::DESIRED_CONFIG, "two");
    assert!(world.is_waiting());
}

#[test]
fn a_halt_is_red_except_while_its_node_tries_again() {
    let mut world = World::halted("RolledBack: it exited");
    world.report("Degraded", "RolledBack: it exited");
    assert!(matches!(world.verdict(), Verdict::Failed(text) if text.contains("it exited")));
    world.report("Working", "Applying: again");
    assert!(world.is_waiting());
}

#[test]
fn a_joining_node_is_not_waited_for_until_it_can_take_pods() {
    let mut world = World::settled();
    let record = &mut world.rollout()["status"]["rollout"];
    (record["stage"], record["founded"]) = (json!({"Rolling": {}}), "1969-01-01T00:00:00Z".into());
    world.node["metadata"]["annotations"] = json!({openshift::DESIRED_CONFIG: "one"});
    world.node["status"] = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    assert!(matches!(world.verdict(), Verdict::Done(text) if text.contains("still joining: n (no agent)")));
    world.node["status"]["conditions"][0]["status"] = "True".into();
    assert!(matches!(world.verdict(), Verdict::Stuck(text) if text.contains("n (no agent)")));
}

#[test]
fn what_needs_a_person_is_named() {
    let mut world = World::settled();
    world.render("two", None);
    world.annotate(annotations::PAUSED, "since noon");
    assert!(matches!(world.verdict(), Verdict::Stuck(text) if text.contains("n (paused)")));

    let mut world = World::settled();
    world.render("two", None);
    let failing = json!({"type": "ControllerAvailable", "status": "False", "message": "nodes is forbidden"});
    world.pool["status"]["conditions"] = json!([failing]);
    assert!(matches!(world.verdict(), Verdict::Stuck(text) if text.contains("nodes is forbidden")));

    let mut world = World::settled();
    world.pool["metadata"]["labels"] = json!({});
    world.render("one", None);
    assert!(
        matches!(world.verdict(), Verdict::Stuck(text) if text.contains("no MachineConfigPool has the labels a=b"))
    );
}

#[test]
fn the_wait_for_one_pool_does_not_overlook_a_kubelet_config_that_may_be_meant_for_it() {
    let verdict_beside = |label: &str| {
        let mut world = World::settled();
        let spec = json!({"machineConfigPoolSelector": {"matchLabels": {label: "b"}}, "kubeletConfig": {}});
        world.kubelet_configs.push(json!({"metadata": {"name": "new"}, "spec": spec}));
        world.verdict_on(Some("worker"))
    };
    assert!(matches!(verdict_beside("a "), Verdict::Failed(text) if text.contains("KubeletConfig new")));
    assert!(matches!(verdict_beside("other"), Verdict::Done(text) if text.contains("has the labels other=b")));
}

#[test]
fn a_node_outside_every_pool_counts_by_its_own_desired_config() {
    let mut world = World::settled();
    world.node["metadata"]["labels"] = json!({});
    world.report("Unreconcilable", "InvalidConfig: a typo");
    assert!(matches!(world.verdict(), Verdict::Failed(text) if text.starts_with("outside pools")));
}

#[test]
fn both_steps_of_openshifts_controller_are_waited_for() {
    let machine_config = |name: &str, labels: Value, content: &str| {
        let file = json!({"path": COMPLETE_PATH, "contents": {"source": data_url::encode(content.as_bytes())}});
        let config = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}});
        json!({"metadata": {"name": name, "labels": labels}, "spec": {"config": config}})
    };
    let mut world = World::settled();
    world.rollout = None;
    world.pool["spec"]["configuration"]["source"] = json!([{"name": "99"}]);
    world.machine_configs =
        vec![machine_config("99", json!({"a": "b"}), "old"), machine_config("one", json!({}), "old")];
    assert!(world.is_waiting());
    world.kubelet_configs[0]["status"] = json!({"observedGeneration": 1, "conditions": [{"type": "Success"}]});
    assert!(matches!(world.verdict(), Verdict::Done(_)));
    world.machine_configs[0] = machine_config("99", json!({"a": "b"}), "new");
    assert!(world.is_waiting());
}

#[test]
fn a_failure_from_before_the_pool_was_there_is_not_believed() {
    let mut world = World::settled();
    world.rollout = None;
    world.kubelet_configs[0]["status"] = json!({"observedGeneration": 1, "conditions": [{"type": "Failure"}]});
    assert!(matches!(world.verdict(), Verdict::Failed(_)));
    world.pool["spec"]["configuration"] = json!(null);
    assert!(world.is_waiting());
}

#[test]
fn a_node_without_its_pod_is_never_green() {
    for desired in ["one", "two"] {
        let mut world = World::settled();
        world.render(desired, None);
        world.annotate(openshift::DESIRED_CONFIG, desired);
        world.report("Working", "WaitingForPod: gone");
        assert!(world.is_waiting());
        world.report("Degraded", "NotFollowing: gone");
        let is_named = |world: &World| matches!(world.verdict(), Verdict::Stuck(it) if it.contains("n (NotFollowing"));
        assert!(is_named(&world));
        world.node["metadata"]["labels"] = json!({});
        world.annotate(openshift::DESIRED_CONFIG, "");
        assert!(is_named(&world), "outside every pool");
    }
}

#[test]
fn a_value_that_is_not_in_effect_is_no_success() {
    let mut world = World::settled();
    world.annotate(annotations::OVERRIDDEN, "maxPods (--max-pods=29)");
    assert!(matches!(world.verdict(), Verdict::Stuck(text) if text.contains("maxPods (--max-pods=29) on n")));
}

#[test]
fn a_wait_ends_only_once_the_pods_are_verified() {
    let mut world = World::settled();
    world.annotate(annotations::PROBATION, r#"{"config": "one", "pods": "pending"}"#);
    assert!(matches!(world.verdict(), Verdict::Waiting(text) if text.contains("n (its pods have yet to be verified)")));
    world.annotate(annotations::PROBATION, r#"{"config": "one", "pods": "proven"}"#);
    assert!(matches!(world.verdict(), Verdict::Done(_)));
}

#[test]
fn a_node_that_openshifts_daemon_manages_is_named_and_not_waited_for() {
    let mut world = World::settled();
    world.annotate(annotations::MODE, "observe");
    world.render("two", None);
    assert!(matches!(world.verdict(), Verdict::Stuck(text) if text.contains("n (managed by OpenShift's daemon)")));
}

#[test]
fn a_pin_that_the_controller_has_yet_to_see_is_waited_for() {
    let mut world = World::settled();
    world.rollout()["spec"]["pinned"] = json!({"config": "zero", "insteadOf": "one"});
    assert!(matches!(world.verdict(), Verdict::Waiting(_)));
}

#[test]
fn a_halt_stays_a_failure_when_its_node_goes_over_to_reporting_only() {
    let mut world = World::halted("RolledBack: the kubelet exited");
    world.annotate(annotations::OBSERVED_CONFIG, "");
    world.report("Done", "ReportOnly: the settings have report_only = true");
    assert!(matches!(world.verdict(), Verdict::Failed(text) if text.contains("the kubelet exited")));
}
