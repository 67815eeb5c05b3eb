//! The workload of scripts/profile-daemon. It prints the symbol of each function that a daemon runs.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a measurement fails by panicking")]

#[path = "../e2e/support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use support::*;

const PROFILE: &str = "/var/daemon.profile";
/// More than the 20 items up to which Rust sorts by insertion alone.
const PODS: u32 = 24;

fn main() {
    let lab = Lab::with_layouts(&["default", "kubeadm"]);
    lab.install_api();
    run(Command::new("cp").args(["-r", "/usr/libexec/valgrind"]).arg(lab.dir().join("share"))).ok();
    for node in [lab.node(1), lab.node(2)] {
        start_under_callgrind(&node);
        work(&node);
        node.sh("systemctl stop kubelet-agent");
        // A function that calls itself has a suffix such as '2.
        for symbol in node.read(PROFILE).lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next()) {
            println!("{symbol}");
        }
    }
}

fn start_under_callgrind(node: &Node<'_>) {
    let valgrind = node.lab.share(Path::new("/usr/bin/valgrind.bin"));
    let unit = format!(
        "[Service]\nEnvironment=VALGRIND_LIB=/share/valgrind\nSystemCallFilter=\nExecStart=\nExecStart={valgrind} \
         --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file={PROFILE} \
         /usr/libexec/kubelet-agent run\n"
    );
    node.write("/etc/systemd/system/kubelet-agent.service.d/profile.conf", unit);
    node.settings("accept_ignored_changes = true\ndrain.force = true");
    node.install_agent();
}

/// What most daemons meet in their life.
fn work(node: &Node<'_>) {
    let desire = |name: &str, lines: &str| {
        let name = format!("{}-{name}", node.name);
        node.desire(&overlay_config(&name, lines));
        name
    };
    node.run_large_pods(PODS);
    node.wait_done(&desire("first", "maxPods: 90"));
    node.wait_done(&desire("reserved", "systemReserved: {memory: 200Mi}\nevictionHard: {nodefs.available: 200Mi}"));

    let formulas =
        "maxPods: min(80 + 10 * vcpus, 250)\nkubeReserved: {memory: 2 * max_pods + 55}\nsystemReserved: {cpu: 2%}";
    node.wait_done(&desire("sized", formulas));

    let interrupted = desire("interrupted", "maxPods: 91");
    node.lose_the_api_while_applying();
    node.wait_done(&interrupted);
    // Longer than the back-off, so that each watch returns while nothing changes.
    std::thread::sleep(Duration::from_secs(20));

    // An API server that has just started may refuse, too.
    node.lab.kubectl(&["delete", "clusterrolebinding", "--selector=app.kubernetes.io/name=kubelet-agent"]);
    let forbidden = desire("forbidden", "maxPods: 92");
    node.wait_reason("ConfigNotFound");
    node.lab.install_api();
    node.wait_done(&forbidden);

    desire("fatal", FATAL_LINES);
    node.wait_reason("RolledBack");
    for (name, lines, complaint) in [
        ("type", "healthzPort: many", "whole number"),
        ("formula", "maxPods: many", "no variable"),
        ("syntax", "maxPods: [", "not valid YAML"),
        ("twice", "maxPods: 1\nmaxPods: 2", "duplicate key"),
    ] {
        desire(name, lines);
        node.wait_annotations("the refusal", |seen| seen.reason().contains(complaint));
    }
    node.run_guarded_pod();
    let drained = desire("drained", "cpuManagerPolicy: static\nreservedSystemCPUs: '0'");
    node.wait_reason("DrainBlocked");
    node.lab.delete(BUDGET);
    node.wait_done(&drained);

    if node.exists(DROP_IN_DIR) {
        node.desire(&large_config("whole", &kubelet_conf("maxPods: 80")));
        node.wait_done("whole");
        node.desire(&large_config("whole-fatal", &kubelet_conf(FATAL_LINES)));
        node.wait_reason("RolledBack");
        node.desire(&large_config("whole-invalid", &kubelet_conf("maxPods: many")));
        node.wait_reason("InvalidConfig");
    }
}
