use std::process::Command;

use crate::support::*;

#[test]
fn the_demo_shows_a_plan_a_rollout_a_halt_and_an_undo_and_leaves_nothing_behind() {
    let scratch = tempfile::tempdir().unwrap();
    let mut demo = Command::new(repository().join("scripts/demo"));
    demo.env("KUBELET_AGENT_BINARY", binary()).env("TMPDIR", scratch.path());
    let output = run(&mut demo).exits(0).says("pods at risk: default/web-").says("3 of 3 updated");
    let output = output.says("a new pod starts, resolves").says("ProbeFailed on node").says("pinned");
    let warnings = output.stdout.lines().chain(output.stderr.lines()).filter(|line| line.contains("warning:"));
    assert_eq!(warnings.filter(|line| !line.contains("by `rollout undo`")).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
