use crate::catalog::Catalog;
use agent_rollout::outlook::Outlook;
use agent_rollout::pool::Pool;
use agent_rollout::probe::Probes;
use jiff::Timestamp;
use std::collections::BTreeMap;

use agent_api::annotations::{self, openshift};
use agent_client::collection::Collection;
use agent_client::error::ApiError;
use agent_client::fleet::api::Edit;
use agent_client::fleet::mirror::State;
use serde_json::{Value, json};

use super::*;
use crate::outbox::Outbox;
use crate::statuses;

const POOL_CRD: Collection = Collection::Definition(crd::pool::KIND);

/// An API server in memory, and a leader whose writes succeed.
struct World {
    objects: BTreeMap<(Collection, String), Value>,
    forbidden: Option<Collection>,
    catalog: Catalog,
    role: Role,
    default_pool_note: String,
    now: Timestamp,
}

impl World {
    /// The CRDs, which ask for the default pool, and a node with an idle agent.
    fn installed() -> Self {
        let mut world = Self {
            objects: BTreeMap::new(),
            forbidden: None,
            catalog: Catalog::default(),
            role: Role::Leader,
            default_pool_note: String::new(),
            now: Timestamp::UNIX_EPOCH,
        };
        for definition in Collection::DEFINITIONS {
            world.patch(definition, "crd", json!({"metadata": {"uid": "first"}}));
        }
        world.annotate(POOL_CRD, "crd", controller::DEFAULT_POOL, "worker");
        world.annotate(Collection::Nodes, "n", annotations::STATE, "Done");
        world.annotate(Collection::Nodes, "n", annotations::CONDITIONS, "[]");
        world
    }

    /// With a KubeletConfig handed to the canary.
    fn rolling() -> Self {
        let mut world = Self::installed();
        world.set_max_pods(50);
        world.pass();
        world
    }

    fn patch(&mut self, collection: Collection, name: &str, patch: Value) {
        let object = self.objects.entry((collection, name.into())).or_insert(json!({"metadata": {"name": name}}));
        json_patch::merge(object, &patch);
    }

    fn annotate(&mut self, collection: Collection, name: &str, key: &str, value: &str) {
        self.patch(collection, name, json!({"metadata": {"annotations": {key: value}}}));
    }

    fn set_max_pods(&mut self, count: i32) {
        let selector = json!({"matchLabels": crd::pool::default_pool()["metadata"]["labels"]});
        let spec = json!({"machineConfigPoolSelector": selector, "kubeletConfig": {"maxPods": count}});
        self.patch(Collection::KubeletConfigs, "pods", json!({"spec": spec}));
    }

    fn delete_all(&mut self, collection: Collection) {
        self.objects.retain(|key, _| key.0 != collection);
    }

    fn mirror(&self) -> Mirror {
        let mut mirror = Mirror::default();
        for ((collection, _), object) in &self.objects {
            mirror.put(*collection, serde_json::from_value(object.clone()).unwrap());
        }
        for collection in health::needed().into_iter().chain([Collection::RolloutPolicies]) {
            mirror.set_state(collection, State::Live);
        }
        if let Some(collection) = self.forbidden {
            let refusal = ApiError::Refused { code: 403, message: "forbidden".into(), cause: None };
            mirror.set_state(collection, State::Failed(refusal));
        }
        mirror
    }

    fn with_facts<T>(&mut self, decide: impl FnOnce(&PassFacts) -> T) -> T {
        let (mirror, now) = (&self.mirror(), self.now);
        let health = &ControllerHealth::observe(mirror, &self.role, now);
        self.catalog.refresh(mirror, health, now);
        let outlook =
            |pool: &Pool| (pool.name().to_owned(), Outlook { config: pool.config().into(), ..Outlook::default() });
        let Self { catalog, role, default_pool_note, .. } = self;
        decide(&PassFacts {
            mirror,
            catalog,
            health,
            role,
            default_pool_note: default_pool_note.clone(),
            probes: Probes::Off,
            outlooks: &mirror.pools.iter().map(outlook).collect(),
            check_rounds: &BTreeMap::new(),
            now,
        })
    }

    fn write(&mut self, write: Write) -> String {
        let summary = write.describe().split('/').next().unwrap().to_owned();
        match write.edit {
            Edit::Delete | Edit::DeleteVersion(_) => drop(self.objects.remove(&(write.collection, write.name))),
            Edit::Replace(body) => drop(self.objects.insert((write.collection, write.name), body)),
            Edit::Create(body) | Edit::Patch(body) | Edit::PatchStatus(body) => {
                self.patch(write.collection, &write.name, body);
            }
        }
        summary
    }

    /// An edit settles, is recorded, and once it is assessed reaches a node. Returns what was done, in order.
    fn pass(&mut self) -> Vec<String> {
        let first = self.one_pass();
        self.now += jiff::SignedDuration::from_secs(3);
        let mut done = [first, self.one_pass(), self.one_pass()].concat();
        done.dedup();
        done
    }

    fn one_pass(&mut self) -> Vec<String> {
        let (mut done, mut phase) = (Vec::new(), PassPhase::Begun);
        loop {
            match self.with_facts(|facts| next_step(facts, phase)) {
                PassStep::CreateDefaultPool { crd_uid } => {
                    self.patch(Collection::Pools, "worker", crd::pool::default_pool());
                    self.default_pool_note = crd_uid;
                    done.push("create the default pool".to_owned());
                }
                PassStep::ForgoDefaultPool { crd_uid } => self.default_pool_note = crd_uid,
                PassStep::ConfirmDefinitions(kinds) => {
                    done.push(format!("confirm {}", kinds.join(" ")));
                    phase = PassPhase::DefinitionsConfirmed;
                }
                PassStep::StoreConfigs(writes) => {
                    done.extend(writes.into_iter().map(|write| self.write(write)));
                    phase = PassPhase::ConfigsStored;
                }
                PassStep::RollOut { plans, .. } => {
                    let mut outbox = Outbox::default();
                    for plan in plans {
                        done.extend(plan.writes.into_iter().map(|write| self.write(write)));
                        outbox.fill(plan.pool, plan.decision);
                    }
                    done.extend(outbox.next_batch(&self.mirror(), self.now).into_iter().map(|write| self.write(write)));
                    return done;
                }
                PassStep::Rest => return done,
            }
        }
    }

    /// Returns how many statuses were written.
    fn publish(&mut self) -> usize {
        let drafts = self.with_facts(|facts| statuses::compute(facts, facts.health).drafts);
        let count = drafts.len();
        for draft in drafts {
            drop(self.write(draft.write));
        }
        count
    }
}

const STORE: &str = "create machineconfigs";
const RECORD: &str = "update poolrollouts";
const NAME: &str = "update machineconfigpools";
/// An order is given or withdrawn.
const ASSIGN: &str = "update nodes";

type Case = (&'static str, fn(&mut World), &'static [&'static str]);

fn check(start: fn() -> World, cases: &[Case]) {
    for (what, change, expected) in cases {
        let mut world = start();
        change(&mut world);
        assert_eq!(world.pass(), *expected, "{what}");
        assert_eq!(world.pass(), [""; 0], "{what}, in the next pass");
    }
}

#[test]
fn the_first_pass_after_an_installation() {
    let cases: &[Case] = &[
        ("a fresh cluster", |_| {}, &["create the default pool", STORE, "create poolrollouts", NAME, ASSIGN]),
        ("the default pool was deleted", |world| world.default_pool_note = "first".into(), &[]),
        ("the CRD asks for none", |world| world.annotate(POOL_CRD, "crd", controller::DEFAULT_POOL, ""), &[]),
        ("a node is managed", |world| world.annotate(Collection::Nodes, "n", openshift::DESIRED_CONFIG, "x"), &[]),
        ("no Lease for us", |world| world.role = Role::Barred("forbidden".into()), &[]),
        ("OpenShift's controller runs", |world| world.patch(Collection::OpenShiftDeployment, "it", json!({})), &[]),
        ("it may be running", |world| world.forbidden = Some(Collection::OpenShiftLease), &[]),
        ("the nodes are unknown", |world| world.forbidden = Some(Collection::Nodes), &[]),
    ];
    check(World::installed, cases);
}

#[test]
fn a_pass_during_a_rollout() {
    fn edit_under(world: &mut World, key: &str, value: &str) {
        world.annotate(Collection::Pools, "worker", key, value);
        world.set_max_pods(60);
    }
    fn blind_and_robbed(world: &mut World, collection: Collection) {
        world.forbidden = Some(collection);
        world.delete_all(Collection::MachineConfigs);
    }
    let cases: &[Case] = &[
        ("nothing changes", |_| {}, &[]),
        ("an edit", |world| world.set_max_pods(60), &[STORE, RECORD, NAME, ASSIGN, RECORD, ASSIGN]),
        ("an invalid edit", |world| world.set_max_pods(-1), &[RECORD, ASSIGN]),
        ("its config is deleted", |world| world.delete_all(Collection::MachineConfigs), &[STORE]),
        ("that, with sources unknown", |world| blind_and_robbed(world, Collection::KubeletConfigs), &[STORE]),
        ("that, with nodes unknown", |world| blind_and_robbed(world, Collection::Nodes), &[]),
        (
            "a withdrawal",
            |it| it.delete_all(Collection::KubeletConfigs),
            &["confirm KubeletConfig", STORE, RECORD, NAME, ASSIGN, RECORD, ASSIGN],
        ),
        (
            "an edit, with policies forbidden",
            |world| {
                world.forbidden = Some(Collection::RolloutPolicies);
                world.set_max_pods(60);
            },
            &[STORE, RECORD, NAME, ASSIGN],
        ),
        ("an invalid pool", |world| edit_under(world, controller::SOAK, "long"), &[STORE, ASSIGN]),
        ("an unknown key", |it| it.patch(Collection::PoolRollouts, "worker", json!({"status": {"waves": 2}})), &[]),
        (
            "the pool is replaced",
            |it| it.patch(Collection::Pools, "worker", json!({"spec": {"configuration": null}})),
            &[NAME],
        ),
    ];
    check(World::rolling, cases);
}

#[test]
fn no_pool_names_a_config_that_could_not_be_stored() {
    let mut world = World::rolling();
    world.set_max_pods(60);
    world.with_facts(|_| ());
    world.now += jiff::SignedDuration::from_secs(3);
    let step = world.with_facts(|facts| next_step(facts, PassPhase::ConfigsStored));
    assert!(matches!(step, PassStep::RollOut { plans, .. } if plans.is_empty()));
}

#[test]
fn sources_that_went_with_their_crd_withdraw_nothing() {
    let mut world = World::rolling();
    world.delete_all(Collection::KubeletConfigs);
    world.patch(Collection::Definition(crd::kubelet_config::KIND), "crd", json!({"metadata": {"uid": "second"}}));
    assert_eq!(world.pass(), ["confirm KubeletConfig", RECORD, ASSIGN, "confirm KubeletConfig"]);
}

#[test]
fn a_status_holds_only_our_conditions_and_is_written_once() {
    let stale = json!({"type": "Promoted", "status": "True"});
    for (collection, name) in [(Collection::Pools, "worker"), (Collection::KubeletConfigs, "pods")] {
        let mut world = World::rolling();
        world.patch(collection, name, json!({"status": {"conditions": [stale]}}));
        assert_eq!([world.publish(), world.publish()], [3, 0]);
        let conditions = world.objects[&(collection, name.to_owned())]["status"]["conditions"].as_array().unwrap();
        assert!(!conditions.is_empty() && conditions.iter().all(|condition| condition["type"] != "Promoted"));
    }
}

#[test]
fn the_history_is_bounded_and_hides_credentials() {
    let mut world = World::rolling();
    for count in 60..80 {
        world.set_max_pods(count);
        let header = json!({"staticPodURLHeader": {"Authorization": [format!("secret-{count}")]}});
        world.patch(Collection::KubeletConfigs, "pods", json!({"spec": {"kubeletConfig": header}}));
        world.pass();
    }
    let history = world.mirror().pools.only().unwrap().history.clone();
    assert_eq!(history.entries.iter().map(|entry| entry.revision).collect::<Vec<_>>(), Vec::from_iter(12..=21));
    assert!(
        json!(history).to_string().contains("staticPodURLHeader") && !json!(history).to_string().contains("secret-")
    );
}
