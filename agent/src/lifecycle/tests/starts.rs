use super::*;
use crate::settings::DriftPolicy;
use crate::state::model::fingerprint;

const REWRITTEN: &str = "maxPods: 29";

struct Start {
    state: State,
    disk: Inputs,
    last_good: Inputs,
    mode: Mode,
    paused: bool,
    first_of_boot: bool,
    written_since_boot: bool,
}

fn main_only(lines: &str) -> Inputs {
    Inputs { config_dir: None, ..files(lines) }
}

/// The kubelet last ran on `standing`, and a tool has since written its own file again.
fn rewritten_under(standing: Desired) -> Start {
    let target = crate::plan::target(&standing, &main_only(REWRITTEN), None).unwrap();
    Start {
        state: State {
            standing: Standing::default().with(&standing, target.merged, None),
            managed: true,
            ..State::default()
        },
        disk: main_only(REWRITTEN),
        last_good: target.inputs,
        mode: Mode::Apply,
        paused: false,
        first_of_boot: false,
        written_since_boot: true,
    }
}

fn overlay() -> Start {
    let overlays = [("a".to_owned(), config(STANDING))].into();
    rewritten_under(Desired { name: Some("old".into()), overlays, ..Desired::default() })
}

fn complete() -> Start {
    rewritten_under(desired("old", STANDING))
}

impl Start {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn at_boot(self) -> Self {
        self.with(|start| start.first_of_boot = true)
    }

    fn journalled(self, phase: Phase) -> Self {
        let path = self.disk.config_file.clone().unwrap();
        let file = FileChange { path, old: Some(config(STANDING)), new: Some(config(REWRITTEN)), found: None };
        let change = Change { files: vec![file], ..change(Origin::Daemon) };
        self.with(|start| start.state.transaction = Some(Transaction { change, phase }))
    }

    fn decision(&self) -> String {
        let decision = before_start(&StartFacts {
            state: &self.state,
            disk: &self.disk,
            last_good: &self.last_good,
            mode: self.mode,
            paused: self.paused,
            drift: DriftPolicy::Repair,
            boot: "this",
            first_of_boot: self.first_of_boot,
            written_since_boot: self.written_since_boot,
        });
        format!("{decision:?}").split('(').next().unwrap().to_owned()
    }
}

#[test]
fn a_start_gets_the_standing_config_back_and_never_bytes_that_are_known_to_be_bad() {
    let bytes = Desired { complete: Some(config(REWRITTEN)), ..Desired::default() };
    let failed = |code| complete().with(|start| start.state.remember_failure(&bytes, &reason(code)));
    let openshift = |start: Start| start.with(|start| start.mode = Mode::Observe);
    let paused = |start: Start| start.with(|start| start.paused = true);
    let in_no_pool = || overlay().with(|start| start.state.managed = false);
    let by_hand = in_no_pool().with(|start| start.state.standing.applied.as_mut().unwrap().desired.name = None);
    let second_reboot = complete().journalled(Phase::Trying { attempt: 2 }).at_boot().with(|start| {
        let before = &mut start.state.transaction.as_mut().unwrap().change.before;
        before.boot = Some("last".into());
        before.rebooted = true;
    });
    for (situation, start, expected) in [
        ("a trial that takes the host down", second_reboot, "FinishRollback"),
        ("untouched", overlay().with(|start| start.disk = start.last_good.clone()), "Leave"),
        ("an upgrade", overlay(), "PutBack"),
        ("an upgrade in no pool", by_hand, "PutBack"),
        ("after leaving its pool", in_no_pool(), "Leave"),
        ("a boot after leaving its pool", in_no_pool().at_boot(), "PutBack"),
        ("an edit of a whole file", complete(), "Leave"),
        ("a boot under a whole file", complete().at_boot(), "PutBack"),
        ("an edit in a pause", paused(overlay()), "Leave"),
        ("a boot in a pause", paused(overlay()).at_boot(), "PutBack"),
        (
            "an edit in a pause, then a boot",
            paused(overlay()).at_boot().with(|it| it.written_since_boot = false),
            "Leave",
        ),
        ("failed bytes", failed(Code::RolledBack), "LoadLastGood"),
        ("bytes without evidence", failed(Code::RollbackFailed), "Leave"),
        ("failed bytes in a pause", paused(failed(Code::RolledBack)), "Leave"),
        ("OpenShift reboots on failed bytes", openshift(failed(Code::RolledBack)).at_boot(), "LoadLastGood"),
        (
            "or on refused ones",
            openshift(complete()).with(|it| it.state.turned_away.push(fingerprint(&bytes))),
            "LoadLastGood",
        ),
        ("or on new ones", openshift(complete()).at_boot(), "AskKubelet"),
        ("a trial", failed(Code::RolledBack).journalled(Phase::Trying { attempt: 1 }).at_boot(), "Leave"),
        ("a rollback that was cut off", complete().journalled(Phase::RollingBack(failure())), "FinishRollback"),
    ] {
        assert_eq!(start.decision(), expected, "{situation}");
    }
}
