use std::process::Command;

use crate::support::*;

#[test]
fn the_demo_shows_a_change_and_a_rollback_and_leaves_nothing_behind() {
    let scratch = tempfile::tempdir().unwrap();
    let mut demo = Command::new(repository().join("scripts/demo"));
    demo.env("KUBELET_AGENT_BINARY", binary()).env("TMPDIR", scratch.path());
    run(&mut demo).exits(0).says("node1   150").says("reason: RolledBack").says(FATAL_ERROR);
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
