//! A panic leaves enough to find its cause.

use std::process::Command;

use crate::support::*;

#[test]
fn a_panic_prints_its_stack_unasked() {
    let mut command = Command::new(BINARY);
    // The failpoint library panics on an action that it does not know.
    command.args(["check", "-"]).env("FAILPOINTS", "any=nonsense").env_remove("RUST_BACKTRACE");
    let ended = run(&mut command, HEAD).says("panicked at").says("kubelet_agent::cli::main");
    assert_ne!(ended.status, Some(0));
}
