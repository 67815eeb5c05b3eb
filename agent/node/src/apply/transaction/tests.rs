//! The transaction on real files and a model kubelet, killed at random steps.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agent_config::machine_config::desired::Desired;
use futures::FutureExt as _;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::host::layout::{Launch, Layout};
use crate::state::model::{AppliedConfig, Before, FileChange, LastGood};

type Files = Vec<Option<String>>;

/// It dies on a file that says "bad", and on a checkpoint that was made under other files.
struct Model {
    paths: Vec<PathBuf>,
    checkpoint: Option<PathBuf>,
    running: RefCell<Option<Files>>,
    /// The agent is killed when this reaches zero.
    steps_left: Cell<Option<u32>>,
    boots: Cell<u32>,
}

impl Model {
    fn disk(&self) -> Files {
        self.paths.iter().map(|path| fs::read_to_string(path).ok()).collect()
    }

    fn start(&self) -> bool {
        let disk = self.disk();
        let stamp = format!("{disk:?}");
        let fits = |path: &PathBuf| match fs::read_to_string(path) {
            Ok(found) => found == stamp,
            Err(_) => fs::write(path, &stamp).is_ok(),
        };
        let lives = self.checkpoint.iter().all(fits) && !disk.contains(&Some("bad".into()));
        *self.running.borrow_mut() = lives.then_some(disk);
        lives
    }
}

impl Kubelet for Model {
    async fn reached(&self, _: &'static str) {
        match self.steps_left.get() {
            Some(0) => std::future::pending().await,
            left => self.steps_left.set(left.map(|left| left - 1)),
        }
    }

    fn rolling_back(&self, _: &Failure) {}

    async fn runs_disk(&self, _: Option<&LastGood>, _: bool) -> bool {
        *self.running.borrow() == Some(self.disk())
    }

    async fn stop(&self, _: &Change) -> Result<(), Failure> {
        self.running.take();
        Ok(())
    }

    async fn verify(&self, _: &Change, _: Direction, restart: bool) -> Verdict {
        let lives = !restart || self.start();
        self.reached("restarted").await;
        let failure = Failure { what: "it died".into(), fault: Fault::Config, invocation: None };
        if lives { Verdict::Verified { heartbeat: true } } else { Verdict::Failed(failure) }
    }

    async fn host_trouble(&self, _: &Change, _: &Failure) -> Option<Failure> {
        None
    }

    async fn last_words(&self, _: &str) -> Option<String> {
        None
    }

    async fn confirm(&self, _: &Change, _: Direction, _: Option<&LastGood>) -> Confirmation {
        Confirmation::default()
    }

    fn boot(&self) -> String {
        self.boots.get().to_string()
    }

    fn probation_start(&self) -> Option<(String, Duration)> {
        None
    }
}

fn change_in(directory: &Path, model: &Model, old: &Files, new: &Files) -> Change {
    let content = |text: &Option<String>| text.clone().map(Into::into);
    let file = |((path, old), new): ((&PathBuf, _), _)| FileChange {
        path: path.clone(),
        old: content(old),
        new: content(new),
        found: None,
    };
    let layout = Layout {
        version: None,
        unit: "model.service".into(),
        launch: Launch::Direct,
        restarts_control_plane: false,
        binary: None,
        args: vec![],
        config_file: None,
        config_dir: None,
        kubeconfig: None,
        root_dir: directory.into(),
        cert_dir: directory.into(),
    };
    Change {
        origin: Origin::Daemon,
        layout,
        files: model.paths.iter().zip(old).zip(new).map(file).collect(),
        restart: true,
        checkpoints: model.checkpoint.iter().cloned().collect(),
        fields: vec![],
        goal: AppliedConfig::default().with(
            &Desired { complete: Some("goal".into()), ..Desired::default() },
            None,
            None,
        ),
        previous: AppliedConfig::default(),
        before: Before::default(),
    }
}

fn content(choices: &'static [&'static str]) -> impl Strategy<Value = Option<String>> {
    proptest::option::of(proptest::sample::select(choices).prop_map(String::from))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_run_ends_verified_or_rolled_back(
        sides in proptest::collection::vec((content(&["old"]), content(&["new", "bad"])), 1..3),
        checkpoint: bool,
        kills in proptest::collection::vec((0u32..12, any::<bool>()), 0..4),
    ) {
        let (old, new): (Files, Files) = sides.into_iter().unzip();
        prop_assume!(old != new);
        let (host, state) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let model = Model {
            paths: (0..old.len()).map(|n| host.path().join(format!("{n}.conf"))).collect(),
            checkpoint: checkpoint.then(|| state.path().join("cpu_manager_state")),
            running: RefCell::default(),
            steps_left: Cell::default(),
 boots: Cell::default(),
        };
        for (path, text) in model.paths.iter().zip(&old) {
            if let Some(text) = text {
fs::write(path, text).unwrap();
}
        }
        prop_assert!(model.start());
        let change = change_in(host.path(), &model, &old, &new);

        for (life, kill) in kills.into_iter().map(Some).chain([None]).enumerate() {
            model.steps_left.set(kill.map(|(steps, _)| steps));
            let mut store = Store::new(state.path());
            store.load().unwrap();
            let ended = match store.state.transaction.clone() {
                _ if life == 0 => begin(&mut store, change.clone(), String::new(), &model).now_or_never().map(drop),
                Some(pending) => resume(&mut store, pending, &model).now_or_never().map(drop),
                None => break,
            };
            for ((found, old), new) in model.disk().iter().zip(&old).zip(&new) {
                prop_assert!(found == old || found == new);
            }
            let rebooted = kill.is_some_and(|(_, reboot)| reboot);
            if ended.is_none() && rebooted {
                model.start();
            }
        }

        let bad = new.contains(&Some("bad".into()));
        let expected = if bad { old } else { new };
        let saved = Store::new(state.path()).peek().unwrap();
        prop_assert_eq!(&model.disk(), &expected);
        prop_assert_eq!(fs::read_dir(host.path()).unwrap().count(), expected.iter().flatten().count());
        prop_assert_eq!(model.running.take(), Some(expected));
        prop_assert_eq!(saved.transaction, None);
        prop_assert_eq!(saved.failed.len(), usize::from(bad));
        prop_assert_eq!(saved.current, if bad { change.previous } else { change.goal });
    }
}

/// The agent is killed once the new file is in place, and the host boots `reboots` times. Returns the configs held.
fn held_after(phase: Phase, reboots: u32) -> usize {
    let (host, state) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let path = host.path().join("0.conf");
    fs::write(&path, "new").unwrap();
    let (running, steps_left, boots) = Default::default();
    let model = Model { paths: vec![path], checkpoint: None, running, steps_left, boots };
    let mut change = change_in(host.path(), &model, &vec![Some("old".into())], &vec![Some("new".into())]);
    change.before.boot = Some(model.boot());
    let mut store = Store::new(state.path());
    store.state.transaction = Some(Transaction { change, phase });
    for boot in 0..=reboots {
        model.boots.set(boot);
        model.steps_left.set((boot < reboots).then_some(0));
        let pending = store.state.transaction.clone().unwrap();
        assert_eq!(resume(&mut store, pending, &model).now_or_never().is_some(), boot == reboots);
    }
    store.state.past().bad_hashes().len()
}

#[test]
fn a_config_that_the_host_does_not_survive_is_held() {
    let timeout = Phase::RollingBack(Failure { what: "no answer".into(), fault: Fault::Timeout, invocation: None });
    assert_eq!([0, 1].map(|reboots| held_after(timeout.clone(), reboots)), [0, 1]);
    assert_eq!([0, 1, 2].map(|reboots| held_after(Phase::Trying { attempt: 1 }, reboots)), [0, 0, 1]);
}
