//! The simulator: the real daemon, controller and commands, on virtual time, among models of all that is around them.
//! docs/internals/simulator.md says what it models, and how to add to it.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

#[cfg(not(tokio_unstable))]
compile_error!("the simulator needs `--cfg tokio_unstable`. .cargo/config.toml passes it, unless RUSTFLAGS is set");

mod api;
mod cluster;
mod commands;
mod events;
mod host;
mod interruptions;
mod invariants;
mod kubelet;
mod lone_node;
mod model;
mod next_start;
mod people;
mod process;
mod rollouts;
mod run;
mod script;
mod search;
mod trace;
mod world;

use people::{Action, Command};
use script::Script;
use serde_json::json;
use world::secs;

#[test]
#[ignore = "scripts/simulate runs it"]
fn search_from_the_environment() {
    let number = |name| std::env::var(name).unwrap().parse::<u64>().unwrap();
    search::search(number("SIMULATE_SEED")..number("SIMULATE_SEED") + number("SIMULATE_RUNS"));
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow without `--profile sim`")]
fn the_first_seeds_find_no_fault() {
    search::search(0..200);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow without `--profile sim`")]
fn later_seeds_that_have_found_a_fault_find_none() {
    // A repair brought back a drain that waited for a person. A blocked node's Pending pods held up no other drain.
    // A full disk was blamed on a reservation of memory. A person's restart hid a late crash from the probation.
    // A pod started between the plan and the change. A pool did not say that it waited for its window.
    // An override's change and its pool's were taken for one another, or went past the budget together.
    // A node gave up its slot while a person's rollback restarted its kubelet.
    for seed in [66, 606, 776, 1092, 1292, 1601, 1836, 2123, 2200, 2673, 3556, 4159] {
        search::search(seed..seed + 1);
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "too slow without `--profile sim`")]
fn a_seed_replays_exactly() {
    let digests = || search::run_each(&[1, 2, 3, 4]).iter().map(|report| report.digest).collect::<Vec<_>>();
    let first = digests();
    assert_eq!(first, digests());
    assert_ne!(first[0], first[1]);
}

#[test]
fn an_ordinary_change_reaches_every_node_with_one_restart_each() {
    let mut script = Script::quiet();
    script.steps.push((secs(60), Action::Operator(Command::Edit("logs", json!({"containerLogMaxFiles": 6})))));
    script.steps.push((secs(50 * 60), Action::Operator(Command::DeleteBudgets)));
    let began = std::time::Instant::now();
    let report = run::run(&script, 0);
    println!("five nodes for {:.0?} of virtual time took {:.2?}", report.simulated, began.elapsed());
    assert!(report.violation.is_none(), "{report}");
    let count = |words: &str| report.trace.iter().filter(|line| line.contains(words)).count();
    assert_eq!(count("the kubelet starts (Agent)"), 5, "{report}");
    assert_eq!(count("nodes --wait --timeout 20s: Done"), 1, "{report}");
}
