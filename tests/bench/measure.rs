//! The measuring program of scripts/bench. Times run from just before a request to the arrival of a watch event.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a measurement fails by panicking")]

mod footprint;
mod latency;
#[path = "../e2e/support/mod.rs"]
mod support;
mod table;

use std::time::Instant;

use support::*;
use table::{Samples, Table};

fn main() {
    let quick = std::env::args().any(|argument| argument == "--quick");
    let (rounds, changes) = if quick { (3, 10) } else { (15, 100) };
    let mut table = Table::default();
    on_one_node(&mut table, rounds, changes);
    on_a_node_with_pods(&mut table, rounds, if quick { 5 } else { 50 });
    on_a_full_node(&mut table, rounds, if quick { 15 } else { 110 });
    table.amount("Binary", binary().metadata().unwrap().len() as f64 / 1e6, "MB", 12.0);
    check_large_config(&mut table, rounds);
    table.print();
}

fn on_one_node(table: &mut Table, rounds: u32, changes: u32) {
    let lab = Lab::up(1);
    let node = lab.node(1);
    lab.install_api();
    eprintln!("bare restarts");
    let mut floor: Samples = (0..rounds).map(|round| latency::bare_restart(&node, 20 + round)).collect();

    eprintln!("a minute and a half of an idle agent");
    node.desire(&machine_config("first", &node.read(KUBELET_CONF)));
    let (traffic, idle) = (footprint::Traffic::of_new_agent(&node), footprint::Memory::of_agent(&node));

    eprintln!("{changes} changes");
    let change = |round| (latency::change(&node, 50 + round), latency::kubelets_own_check(&node));
    let (timed, own_checks): (Vec<_>, Samples) = (0..rounds).map(change).unzip();
    for round in rounds..changes {
        let name = format!("untimed-{round}");
        node.desire(&machine_config(&name, &kubelet_conf(&format!("maxPods: {}", 50 + round))));
        node.wait_done(&name);
    }
    let used = footprint::Memory::of_agent(&node);

    eprintln!("changes with 50 pods");
    let slots = latency::slots_with_pods(&node, 50, rounds);

    eprintln!("rollbacks, starts, and edits of a KubeletConfig");
    let rollbacks: Samples = (0..rounds).map(|round| latency::rollback(&node, 200 + round)).collect();
    node.desire(&machine_config("last", &kubelet_conf("")));
    node.wait_done("last");
    let starts: Samples = (0..rounds).map(|_| latency::first_report(&node)).collect();
    let guards: Samples = (0..rounds).map(|_| latency::start_guard(&node)).collect();
    let edits = latency::kubelet_config_edits(&node, rounds);

    // Half of the floor comes last, so that a machine that slows down or speeds up does not skew the ratios.
    eprintln!("bare restarts again");
    // A stopped agent is not enough: its guard would put the drop-in back, and add its own time to the floor.
    node.agent(&["uninstall"]).ok();
    node.sh("rm -f /etc/openshift/kubelet.conf.d/*");
    floor.extend((0..rounds).map(|round| latency::bare_restart(&node, 20 + round)));

    table.time("Floor: bare restart → value live", &floor, None);
    table.ratio("desiredConfig → value live", &timed.iter().map(|change| change.live).collect(), &floor, 1.25);
    table.time("  of that, the kubelet's own check", &own_checks, None);
    table.ratio("desiredConfig → Done", &timed.iter().map(|change| change.done).collect(), &floor, 4.5);
    table.ratio("desiredConfig → slot free, 50 pods proven", &slots, &floor, 6.0);
    table.ratio("KubeletConfig edit → Done", &edits, &floor, 5.0);
    table.ratio("Late-dying config → old one running", &rollbacks, &floor, 4.0);
    table.time("The guard, at a start of the kubelet", &guards, Some(0.05));
    table.time("Start → first report", &starts, Some(0.25));
    for (when, memory) in [("idle".to_owned(), idle), (format!("after {changes} changes"), used)] {
        add_memory(table, &when, &memory);
    }
    table.count("Watches", traffic.watches, 2);
    table.count("  not filtered by name", traffic.unfiltered_watches, 0);
    table.amount("  renewed by 5,000 idle agents", 5000.0 * traffic.renewals, "a second", 40.0);
    table.count("Requests in the first 30 s, two for the report among them", traffic.first_requests, 10);
    table.count("Writes in the next 60 s", traffic.idle_writes, 0);
    table.note("Other requests in the next 60 s", &traffic.idle_reads.to_string());
}

fn on_a_node_with_pods(table: &mut Table, rounds: u32, pods: u32) {
    let lab = Lab::up(1);
    let node = lab.node(1);
    lab.install_api();
    eprintln!("the same with {pods} pods");
    let names: Vec<_> = (0..pods).map(|number| format!("pod-{number}")).collect();
    for name in &names {
        node.run_pod(name);
    }
    let bare_restarts = || (0..rounds).map(|round| latency::bare_restart(&node, 60 + round));
    let mut floor: Samples = bare_restarts().collect();
    node.install_agent();
    node.wait_reason("NoDesiredConfig");
    let timed: Vec<_> = (0..rounds).map(|round| latency::change(&node, 90 + round)).collect();
    let rollbacks: Samples = (0..rounds).map(|round| latency::rollback(&node, 200 + round)).collect();
    node.agent(&["uninstall"]).ok();
    floor.extend(bare_restarts());
    assert!(names.iter().all(|name| node.container_of(name).is_some()), "a pod was lost");

    table.time(&format!("With {pods} pods: floor"), &floor, None);
    table.ratio("  value live", &timed.iter().map(|change| change.live).collect(), &floor, 1.25);
    table.ratio("  Done", &timed.iter().map(|change| change.done).collect(), &floor, 4.5);
    table.ratio("  old config running again", &rollbacks, &floor, 4.0);
}

/// The daemon's memory after large configs, a rollback, an invalid config and an outage of the API server.
fn on_a_full_node(table: &mut Table, rounds: u32, pods: u32) {
    let lab = Lab::up(1);
    let node = lab.node(1);
    lab.install_api();
    eprintln!("memory with {pods} large pods");
    node.run_large_pods(pods);
    node.settings("accept_ignored_changes = true");
    node.install_agent();
    let desire = |name: &str, lines: &str| node.desire(&large_config(name, &kubelet_conf(lines)));
    let change = |max_pods: u32| {
        desire(&format!("good-{max_pods}"), &format!("maxPods: {max_pods}"));
        node.wait_done(&format!("good-{max_pods}"));
    };
    for round in 0..rounds {
        change(120 + round);
    }
    desire("fatal", FATAL_LINES);
    node.wait_reason("RolledBack");
    desire("invalid", "maxPods: many");
    node.wait_reason("InvalidConfig");
    desire("interrupted", "maxPods: 200");
    node.lose_the_api_while_applying();
    node.wait_done("interrupted");
    for round in 0..rounds {
        change(150 + round);
    }
    add_memory(table, &format!("with {pods} large pods"), &footprint::Memory::of_agent(&node));
}

fn add_memory(table: &mut Table, when: &str, memory: &footprint::Memory) {
    table.amount(&format!("Agent RSS, {when}"), memory.resident, "MiB", 12.0);
    table.amount("  of that, anonymous", memory.anonymous, "MiB", 2.5);
    table.amount("  the peak", memory.peak, "MiB", 14.0);
}

fn check_large_config(table: &mut Table, rounds: u32) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = shared("reference/rendered/rendered-worker.yaml").unwrap_or_else(|| {
        std::fs::write(&file, serde_saphyr::to_string(&large_config("large", BASE_CONF)).unwrap()).unwrap();
        file.path().into()
    });
    let check = |_| {
        let start = Instant::now();
        run(std::process::Command::new(binary()).arg("check").arg(&path)).ok();
        start.elapsed()
    };
    let name = format!("check, {} KB rendered config", path.metadata().unwrap().len() / 1000);
    table.time(&name, &(0..rounds).map(check).collect(), None);
}
