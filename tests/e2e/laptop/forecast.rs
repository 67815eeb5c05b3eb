//! The forecast is the outcome. The judges are the kubelets' own `/configz`, their restarts, the cordons and the pods.

use std::collections::{BTreeMap, BTreeSet};

use agent_config::kubelet::live;

use super::{REPORTS, Reader};
use crate::pools::objects::{MACHINE_CONFIGS, POOLS, condition, kubelet_config, pool};
use crate::support::*;

/// Each replaces the one before. Every class comes up within the first few.
const CHANGES: [&str; 34] = [
    "maxPods: 110",
    "{maxPods: 2, eventBurst: 7}",
    "{maxPods: 40, eventBurst: 7, staticPodURLHeader: {X-Token: [one]}}",
    "{maxPods: 40, eventBurst: 7, staticPodURLHeader: {X-Token: [one]}, syncFrequency: 60s}",
    "{maxPods: 40, featureGates: {OfNoKubelet: true}}",
    "{maxPods: 40, maxpods: 3}",
    "{maxPods: 40, eventBurst: 7, staticPodURLHeader: {X-Token: [two]}}",
    "{maxPods: 40, eventBurst: 7}",
    "{maxPods: 40, kubeReserved: {cpu: 200m}}",
    "{maxPods: 40, kubeReserved: {cpu: '0.2'}}",
    "{maxPods: 40, kubeReserved: {cpu: 200m}, systemReserved: {memory: 9000Gi}}",
    "{maxPods: 40, cpuManagerPolicy: static, reservedSystemCPUs: '0'}",
    "{maxPods: 41, cpuManagerPolicy: static, reservedSystemCPUs: '0'}",
    "{maxPods: 41, cpuManagerPolicy: static, reservedSystemCPUs: '4000'}",
    "maxPods: 41",
    "{maxPods: 41, allowedUnsafeSysctls: [net.core.somaxconn]}",
    "{maxPods: 41, address: 127.0.0.1}",
    "{maxPods: 41, authorization: {mode: AlwaysAllow}}",
    "{maxPods: 41, containerLogMaxSize: 20Mi, containerLogMaxFiles: 3}",
    "{maxPods: 41, containerLogMaxSize: 20480Ki, containerLogMaxFiles: 3}",
    "{maxPods: 41, podLogsDir: /var/log}",
    "{maxPods: 41, logging: {verbosity: 3}}",
    "{maxPods: 41, serializeImagePulls: false}",
    "{maxPods: 41, evictionHard: {memory.available: 50Mi}}",
    "{maxPods: 41, evictionHard: {memory.available: 50Mi, nodefs.available: null}}",
    "{maxPods: 41, featureGates: {CSINodeExpandSecret: true}}",
    "{maxPods: 41, featureGates: {KubeletPSI: false}}",
    "{maxPods: 41, protectKernelDefaults: true}",
    "{maxPods: 41, readOnlyPort: 0, podPidsLimit: 4096}",
    "{maxPods: 41, podsPerCore: 1}",
    "{maxPods: 3, topologyManagerPolicy: best-effort}",
    "maxPods: 1",
    "maxPods: 29",
    "{}",
];

#[derive(Debug, PartialEq)]
struct Ending {
    class: String,
    fields: BTreeSet<String>,
    pods: BTreeSet<String>,
}

struct Before {
    invocation: String,
    configz: Value,
    containers: BTreeMap<String, String>,
    recorder: Recorder,
}

fn texts(list: &Value, pointer: &str) -> BTreeSet<String> {
    list.as_array().unwrap().iter().map(|it| it.pointer(pointer).unwrap().as_str().unwrap().to_owned()).collect()
}

impl Ending {
    fn foretold(forecast: &Value) -> Self {
        let class = forecast["disruption"].as_str().unwrap().to_owned();
        let [mut fields, pods] = [("changes", "/field"), ("podsAtRisk", "")]
            .map(|(key, pointer)| if class == "refused" { BTreeSet::new() } else { texts(&forecast[key], pointer) });
        fields.retain(|field| !is_hidden(field));
        Self { class, fields, pods }
    }

    fn seen(node: &Node, before: &Before, is_refused: bool) -> Self {
        let was_cordoned = before.recorder.versions().iter().any(|(_, node)| node["spec"]["unschedulable"] == true);
        let class = match (is_refused, was_cordoned, node.kubelet_invocation() != before.invocation) {
            (true, false, false) => "refused",
            (false, true, true) => "drain",
            (false, false, true) => "restart",
            (false, false, false) => "none",
            odd => panic!("{} was refused, cordoned and restarted: {odd:?}", node.name),
        };
        let configz = node.configz();
        let mut fields: BTreeSet<_> = live::names(&configz).into_iter().chain(live::names(&before.configz)).collect();
        fields.retain(|it| !is_hidden(it) && live::running(it, &configz) != live::running(it, &before.configz));
        let lost = before.containers.iter().filter(|(pod, id)| node.container_of(pod).as_ref() != Some(id));
        Self { class: class.to_owned(), fields, pods: lost.map(|(pod, _)| format!("default/{pod}")).collect() }
    }
}

/// `/configz` masks the first, is wrong about the second, and works out the others from `reservedSystemCPUs`.
fn is_hidden(field: &str) -> bool {
    ["staticPodURLHeader", "logging", "systemReserved.cpu", "kubeReserved.cpu"].iter().any(|it| field.starts_with(it))
}

/// Each node is a pool of its own, so that one's refusal keeps the change from no other.
fn found_pools(lab: &Lab) {
    for node in lab.nodes() {
        lab.patch(&node.path(), &json!({"metadata": {"labels": {&node.name: ""}}}));
        let mut pool = pool(&node.name, 1, "0s");
        pool["metadata"]["labels"] =
            kubelet_config("", "all", json!({}))["spec"]["machineConfigPoolSelector"]["matchLabels"].take();
        lab.apply(&pool);
    }
}

/// The Nth node has N pods, where they fit.
fn look(node: &Node, count: u32) -> Before {
    let names: Vec<_> = (0..count.min(node.max_pods())).map(|index| format!("{}-{index}", node.name)).collect();
    for name in names.iter().filter(|name| node.container_of(name).is_none()) {
        node.lab.apply(&pod(name, &node.name));
    }
    let running = |name: String| (name.clone(), wait_for(&format!("the pod {name}"), || node.container_of(&name)));
    let containers = names.into_iter().map(running).collect();
    Before { invocation: node.kubelet_invocation(), configz: node.configz(), containers, recorder: node.record() }
}

/// Waits for the controller and then for the node. Returns whether either refused.
fn settle(lab: &Lab, node: &Node, is_valid: bool) -> bool {
    if !is_valid {
        return true;
    }
    let ended = wait_for(&format!("{} to end the change", node.name), || {
        let (target, seen) = (lab.target_of(&node.name), node.annotations());
        let pool = lab.get(&format!("{POOLS}/{}", node.name));
        let halt = condition(&pool, "Degraded")["message"].as_str().unwrap_or_default();
        if halt.contains(&target) && halt.contains("would report") {
            return Ok(None);
        }
        let has_ended = seen.observed() == target && seen.state() != "Working" && !node.is_cordoned();
        if has_ended { Ok(Some(seen)) } else { Err(format!("{target}: {seen:#?}")) }
    });
    let Some(ended) = ended else {
        // The controller has kept the config from the node by the plan's own rules, so the host must agree.
        let config = lab.get(&format!("{MACHINE_CONFIGS}/{}", lab.target_of(&node.name)));
        node.agent_with_input(&["apply", "-", "--dry-run"], config.to_string()).exits(3);
        return true;
    };
    assert!(["Done", "Unreconcilable"].contains(&ended.state()), "{ended:#?}");
    ended.state() == "Unreconcilable"
}

fn forecasts_come_true(changes: &[&str]) {
    let lab = Lab::with_layouts(&["default", "kubeadm", "eks"]);
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    lab.wait_for_crds();
    lab.node(1).persist_sysctls();
    for node in lab.nodes() {
        node.install_agent();
    }
    let _controller = lab.controller(&[]);
    found_pools(&lab);
    lab.wait_for_fleet().exits(0);
    let reader = Reader::new(&lab).and_planner();

    let mut classes = BTreeSet::new();
    for change in changes {
        let config = kubelet_config("change", "all", serde_saphyr::from_str(change).unwrap());
        let before: Vec<_> = lab.nodes().zip(1..).map(|(node, count)| look(&node, count)).collect();
        reader.wait_until_all_are_known();
        let planned = reader.run_with_input(&["plan", "-f", "-", "-o", "json"], &config.to_string());
        let plan = planned.json();
        let is_overfull = plan["problems"].as_array().unwrap().iter().any(|it| it["code"] == "PodsDoNotFit");
        planned.exits(if plan["summary"]["refused"] != 0 || is_overfull { 3 } else { 0 });

        let generation = lab.apply(&config)["metadata"]["generation"].clone();
        // The last condition will not do: it turns to `Failure` as soon as one of the pools halts.
        let is_valid = wait_for("the controller's verdict", || {
            let stored = lab.get(&path_of(&config));
            if stored["status"]["observedGeneration"] != generation {
                return None;
            }
            Some(condition(&stored, "Accepted")["status"] == "True")
        });
        let offline =
            run_with_input(lab.command(binary()).args(["check", "-", "--pools", "-o", "json"]), config.to_string())
                .json();
        let hash = offline["pools"][0]["rendered"].as_str().and_then(|name| name.rsplit('-').next());
        for ((node, before), forecast) in lab.nodes().zip(&before).zip(plan["nodes"].as_array().unwrap()) {
            wait_for("the pool's new config", || !is_valid || lab.target_of(&node.name).ends_with(hash.unwrap()));
            let seen = Ending::seen(&node, before, settle(&lab, &node, is_valid));
            assert_eq!(Ending::foretold(forecast), seen, "{change} on {}: {forecast:#}", node.name);
            println!("{change} on {}: {seen:?}", node.name);
            classes.insert(seen.class);
        }
    }
    assert_eq!(classes.len(), 4, "{classes:?}");
    let verbs: BTreeSet<_> = lab
        .audit()
        .iter()
        .filter(|it| it["user"]["username"] == Reader::USER)
        .map(|it| it["verb"].to_string())
        .collect();
    assert_eq!(verbs, ["\"list\"".to_owned()].into());
}

#[test]
fn for_a_change_of_each_class() {
    forecasts_come_true(&CHANGES[..6]);
}

#[test]
fn for_all_changes() {
    forecasts_come_true(&CHANGES);
}

/// What `apply --dry-run` on the node and `plan` say of the node's desired config with these lines.
fn answers(reader: &Reader, node: &Node, lines: &str) -> [Value; 2] {
    reader.wait_until_all_are_known();
    let config = machine_config("base", &kubelet_conf(lines)).to_string();
    let on_the_host = node.agent_with_input(&["apply", "-", "--dry-run", "-o", "json"], &config).json();
    let planned = reader.run_with_input(&["plan", "-f", "-", "-o", "json"], &config).json();
    [on_the_host, planned["nodes"][0].clone()]
}

#[test]
fn the_hosts_dry_run_and_the_plan_give_one_answer() {
    const STATE: &str = "/var/lib/kubelet-agent/state.json";
    let lab = Lab::up(1);
    lab.install_api();
    let (node, reader) = (lab.node(1), Reader::new(&lab).and_planner());
    node.annotate("machineconfiguration.openshift.io/controlPlaneTopology", Some("SingleReplica"));
    node.install_agent();
    node.desire(&machine_config("base", BASE_CONF));
    node.wait_done("base");
    let on_the_only_node = answers(&reader, &node, "topologyManagerPolicy: best-effort");

    // The node remembers this config as the oldest of twelve that have failed.
    let [dry_run, _] = answers(&reader, &node, "maxPods: 77");
    let later = (0..11).map(|index| json!(agent_api::digest::Digest::sha256([&[index][..]])));
    let failure = |hash| json!({"hash": hash, "reason": {"code": "RolledBack", "message": "it failed here"}});
    node.sh("systemctl stop kubelet-agent");
    let mut state: Value = serde_json::from_str(&node.read(STATE)).unwrap();
    state["failed"] = [dry_run["hash"].clone()].into_iter().chain(later).map(failure).collect();
    node.write(STATE, state.to_string());
    node.sh("systemctl start kubelet-agent");
    wait_for("the failures to be reported", || {
        lab.get(&format!("{REPORTS}/node1"))["status"]["past"]["failed"][0].is_object()
    });
    let after_many_failures = answers(&reader, &node, "maxPods: 77");

    let all = [on_the_only_node, after_many_failures].concat();
    let classes: Vec<_> = all.iter().map(|answer| &answer["disruption"]).collect();
    assert_eq!(classes, ["restart", "restart", "refused", "refused"], "{all:#?}");
    for pair in all.chunks(2) {
        assert_eq!(texts(&pair[0]["problems"], "/message"), texts(&pair[1]["problems"], "/message"));
    }
}
