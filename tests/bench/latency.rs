//! One timed round of each kind.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use crate::support::*;
use crate::table::Samples;

/// Lets the last kubelet finish starting, and the second of its heartbeat pass.
fn rest() {
    sleep(Duration::from_millis(2500));
}

/// Runs a command in the node and returns when it began there, which leaves out the cost of getting in.
fn begin(node: &Node<'_>, command: &str) -> Instant {
    let began = Duration::from_secs_f64(node.sh(&format!("echo $EPOCHREALTIME; {command}")).parse().unwrap());
    Instant::now() - (SystemTime::UNIX_EPOCH + began).elapsed().unwrap()
}

/// The recorder's watch takes our open connection. Making another is no part of a change, so it is done before the
/// start.
fn begin_through_api(node: &Node<'_>) -> (Recorder, Instant) {
    let recorder = node.record();
    sleep(Duration::from_millis(100));
    node.annotations();
    (recorder, Instant::now())
}

fn has_max_pods(node: &Value, max_pods: u32) -> bool {
    node["status"]["capacity"]["pods"].as_str() == Some(&max_pods.to_string())
}

fn heartbeat(node: &Value) -> Value {
    let mut conditions = node["status"]["conditions"].as_array().unwrap().iter();
    conditions.find(|condition| condition["type"] == "Ready").unwrap()["lastHeartbeatTime"].clone()
}

pub fn bare_restart(node: &Node<'_>, max_pods: u32) -> Duration {
    node.write(KUBELET_CONF, kubelet_conf(&format!("maxPods: {max_pods}")));
    node.sh("systemctl reset-failed kubelet");
    let recorder = node.record();
    rest();
    let start = begin(node, "systemctl restart kubelet");
    recorder.arrival("the new value", |node| has_max_pods(node, max_pods)) - start
}

/// The kubelet's binary judging a config, as the agent asks it to before each change.
pub fn kubelets_own_check(node: &Node<'_>) -> Duration {
    let absent = ["root-dir", "cert-dir", "kubeconfig", "tls-cert-file", "tls-private-key-file"];
    let flags = absent.map(|flag| format!("--{flag}=/run/absent")).join(" ");
    let kubelet = format!("/proc/{}/exe", node.unit_property("kubelet", "MainPID"));
    let printed = node.sh(&format!(
        "exec 2>&1; TIMEFORMAT=%R; time env -i GOGC=off {kubelet} --config={KUBELET_CONF} {flags} \
         --exit-on-lock-contention || :"
    ));
    assert!(printed.contains("no lock file specified"), "{printed}");
    Duration::from_secs_f64(printed.lines().last().unwrap().parse().unwrap())
}

pub struct Change {
    pub live: Duration,
    pub done: Duration,
}

fn desire_after_rest(node: &Node<'_>, name: &str, lines: &str) -> (Recorder, Instant) {
    node.lab.apply(&machine_config(name, &kubelet_conf(lines)));
    rest();
    let (recorder, start) = begin_through_api(node);
    node.set_desired(name);
    (recorder, start)
}

pub fn change(node: &Node<'_>, max_pods: u32) -> Change {
    let name = format!("good-{max_pods}");
    let (recorder, start) = desire_after_rest(node, &name, &format!("maxPods: {max_pods}"));
    Change {
        live: recorder.arrival("the new value", |node| has_max_pods(node, max_pods)) - start,
        done: recorder.arrival("Done", |node| Annotations::of(node).is_done(&name)) - start,
    }
}

/// Until the node has proven its pods, which frees its slot in a rollout.
pub fn slots_with_pods(node: &Node<'_>, pods: u32, rounds: u32) -> Samples {
    let names: Vec<_> = (0..pods).map(|index| format!("load-{index}")).collect();
    for name in &names {
        node.lab.apply(&pod(name, &node.name));
    }
    for name in &names {
        wait_for("a pod", || node.container_of(name));
    }
    let round = |round| {
        let name = format!("with-pods-{round}");
        let (recorder, start) = desire_after_rest(node, &name, &format!("maxPods: {}", pods + 10 + round));
        let is_free = |node: &Value| {
            let now = Annotations::of(node);
            now.is_done(&name) && now.get(annotations::PROBATION).contains("proven")
        };
        recorder.arrival("the verdict", is_free) - start
    };
    let samples = (0..rounds).map(round).collect();
    node.lab.delete("/api/v1/namespaces/default/pods");
    wait_for("the pods to go", || node.sh("ctr -n k8s.io tasks ls -q").is_empty());
    samples
}

/// Until the old config's kubelet posts its status, as for the floor. The dying one never gets that far.
pub fn rollback(node: &Node<'_>, max_pods: u32) -> Duration {
    let name = format!("fatal-{max_pods}");
    let (recorder, start) = desire_after_rest(node, &name, &format!("maxPods: {max_pods}\n{FATAL_LINES}"));
    node.wait_reason("RolledBack");
    let versions = recorder.versions();
    assert!(!versions.iter().any(|(_, node)| has_max_pods(node, max_pods)), "the fatal config posted a status");
    recorder.arrival("a heartbeat", |node| heartbeat(node) != heartbeat(&versions[0].1)) - start
}

pub fn first_report(node: &Node<'_>) -> Duration {
    node.sh("systemctl stop kubelet-agent");
    node.annotate(annotations::STATE, None);
    let recorder = node.record();
    rest();
    let start = begin(node, "systemctl start kubelet-agent");
    recorder.arrival("a report", |node| Annotations::of(node).has(annotations::STATE)) - start
}

pub fn kubelet_config_edits(node: &Node<'_>, rounds: u32) -> Samples {
    // The controller creates no pool in a cluster whose nodes have a desiredConfig.
    node.lab.apply(&agent_api::crd::pool::default_pool());
    let _controller = node.lab.spawn_cli(&["controller"]);
    let edit = |max_pods: u32| {
        rest();
        let (recorder, start) = begin_through_api(node);
        node.lab.apply(&worker_config("bench", &json!({"maxPods": max_pods})));
        let before = Annotations::of(&recorder.versions()[0].1);
        let done = |node: &Value| {
            let now = Annotations::of(node);
            has_max_pods(node, max_pods) && now.current() != before.current() && now.is_done(now.current())
        };
        recorder.arrival("Done", done) - start
    };
    // The first round includes the controller's own start.
    (0..=rounds).map(|round| edit(70 + round)).collect::<Samples>().split_off(1)
}

/// From the start of the unit's guard to that of its kubelet, on systemd's clock.
pub fn start_guard(node: &Node<'_>) -> Duration {
    node.sh("systemctl reset-failed kubelet; systemctl restart kubelet");
    let micros = |property| node.unit_property("kubelet", property).parse::<u64>().unwrap();
    let commands = node.sh(
        "busctl --json=short get-property org.freedesktop.systemd1 /org/freedesktop/systemd1/unit/kubelet_2eservice \
         org.freedesktop.systemd1.Service ExecStartPre",
    );
    let commands: Value = serde_json::from_str(&commands).unwrap();
    let guard = commands["data"].as_array().unwrap().last().unwrap();
    assert_eq!(guard[1][1], "prestart", "{commands}");
    Duration::from_micros(micros("ExecMainStartTimestampMonotonic") - guard[4].as_u64().unwrap())
}
