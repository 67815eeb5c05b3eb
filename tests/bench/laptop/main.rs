//! The commands of a laptop on the real API server, beside kubectl on the same objects. Takes the fleet sizes.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a measurement fails by panicking")]

mod etcd;
#[path = "../fleet.rs"]
mod fleet;
mod models;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../e2e/pools/objects.rs"]
mod objects;
mod pods;
#[path = "../../e2e/support/mod.rs"]
mod support;
#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../e2e/pools/watch.rs"]
mod watch;

use std::process::Stdio;

use kubelet_agent::table;
use models::Models;
use objects::kubelet_config;
use support::*;

const ROUNDS: usize = 3;
const MOST_MIB: f64 = 300.0;

const TREE_FILES: usize = 5000;
const NODE_LISTS: [&str; 2] = ["/api/v1/nodes", "/apis/kubelet-agent.io/v1alpha1/kubeletreports"];

/// The commands, by their place in a round.
const KUBECTL_NODES: usize = 0;
const KUBECTL_PODS: usize = 7;
const NAMES: [&str; 11] = [
    "kubectl get nodes -o json",
    "floor: fetch Nodes and reports",
    "get",
    "audit",
    "nodes",
    "diff",
    "rollout status",
    "kubectl get pods -A -o json",
    "floor: fetch those and the pods",
    "plan",
    "check of 5,000 files",
];
/// The most that each of these may take, × kubectl.
const GOALS: [(&str, f64); 3] = [("get", 0.2), ("audit", 0.2), ("plan", 0.15)];

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    processor_seconds: f64,
    peak_mib: f64,
}

struct Measured {
    nodes: usize,
    /// For each command, its rounds.
    costs: [Vec<Cost>; NAMES.len()],
}

fn main() {
    let mut sizes: Vec<usize> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    if sizes.is_empty() {
        sizes = if std::env::args().any(|argument| argument == "--quick") { vec![30, 100] } else { vec![500, 5000] };
    }
    let models = Models::from_real_nodes();
    let mut smallest = None;
    sizes.sort_unstable();
    for nodes in sizes {
        let measured = measure(&models, nodes);
        println!("{}", table(&measured.rows(smallest.as_ref().unwrap_or(&measured))));
        smallest.get_or_insert(measured);
    }
}

fn measure(models: &Models, nodes: usize) -> Measured {
    eprintln!("{nodes} nodes: creating");
    let lab = Lab::up(0);
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    lab.wait_for_crds();
    models.create_pool(&lab);
    fleet::for_each_index(nodes, |index| models.create_node(&lab, index));
    pods::create(&lab, &(0..nodes).map(fleet::node_name).collect::<Vec<_>>());

    // The reservation makes the planner weigh each node's pods.
    let change = json!({"systemReserved": {"cpu": "200m", "memory": "512Mi"}, "containerLogMaxFiles": 7});
    let file = lab.dir().join("change.json");
    std::fs::write(&file, kubelet_config("change", "worker", change).to_string()).unwrap();
    let ours = binary();
    let ours = ours.to_str().unwrap();
    let (tree, names) = (write_tree(&lab), [0, 1].map(fleet::node_name));
    let fetch =
        |lists: &[&str]| lists.iter().map(|list| format!("kubectl get --raw {list} & ")).collect::<String>() + "wait";
    let floors = [fetch(&NODE_LISTS), fetch(&[&NODE_LISTS[..], &["/api/v1/pods"]].concat())];
    let commands: [&[&str]; NAMES.len()] = [
        &["kubectl", "get", "nodes", "-o", "json"],
        &["sh", "-c", &floors[0]],
        &[ours, "get", "maxPods", "readOnlyPort", "evictionHard", "-o", "json"],
        &[ours, "audit", "-o", "json"],
        &[ours, "nodes"],
        &[ours, "diff", &names[0], &names[1]],
        &[ours, "rollout", "status"],
        &["kubectl", "get", "pods", "-A", "-o", "json"],
        &["sh", "-c", &floors[1]],
        &[ours, "plan", "-f", file.to_str().unwrap(), "-o", "json"],
        &[ours, "check", tree.to_str().unwrap()],
    ];
    let place = |name| NAMES.iter().position(|it| *it == name).unwrap();
    check_answers(GOALS.map(|(name, _)| lab.cli(&commands[place(name)][1..]).json()), nodes);

    eprintln!("{nodes} nodes: measuring");
    let mut costs = NAMES.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((name, command), costs) in NAMES.iter().zip(commands).zip(&mut costs) {
            // No lab node passes the whole of CIS.
            costs.push(cost_of(&lab, command, i32::from(*name == "audit")));
        }
    }
    Measured { nodes, costs }
}

/// As a GitOps repository has them: one file in a hundred is ours.
fn write_tree(lab: &Lab) -> std::path::PathBuf {
    let tree = lab.dir().join("tree");
    for index in 0..TREE_FILES {
        let object = match index % 100 {
            0 => kubelet_config(&format!("config-{index}"), "worker", json!({"containerLogMaxFiles": 7})),
            _ => {
                json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": pods::spec("node", "app")})
            }
        };
        let folder = tree.join(format!("app-{}", index / 20));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(format!("{index}.yaml")), serde_saphyr::to_string(&object).unwrap()).unwrap();
    }
    tree
}

/// An unknown node costs next to nothing, so there must be none.
fn check_answers([get, audit, plan]: [Value; 3], nodes: usize) {
    assert_eq!((&get["unknown"], &audit["unknown"]), (&json!([]), &json!([])));
    let groups = get["fields"][0]["values"].as_array().unwrap();
    assert_eq!(groups.iter().map(|group| group["nodes"].as_array().unwrap().len()).sum::<usize>(), nodes);
    assert!(groups.iter().all(|group| group["source"] != "/configz only"), "a report contradicts itself");
    assert_eq!(audit["nodes"].as_array().unwrap().len(), nodes);
    assert_eq!(plan["summary"]["restart"], nodes, "{:#} {:#}", plan["summary"], plan["nodes"][0]);
}

fn cost_of(lab: &Lab, command: &[&str], status: i32) -> Cost {
    let file = lab.dir().join("cost");
    let mut timed = lab.command("/usr/bin/time");
    // kubectl keeps a cache, which must not land in the home folder.
    timed.env("KUBECACHEDIR", lab.dir().join("kube-cache"));
    timed.args(["--quiet", "--format=%e %U %S %M", "--output"]).arg(&file).args(command).stdout(Stdio::null());
    run(&mut timed).exits(status);
    let text = std::fs::read_to_string(file).unwrap();
    let numbers: Vec<f64> = text.split_whitespace().map(|number| number.parse().unwrap()).collect();
    Cost { seconds: numbers[0], processor_seconds: numbers[1] + numbers[2], peak_mib: numbers[3] / 1024.0 }
}

impl Measured {
    /// The least, the median and the greatest.
    fn spread(&self, command: usize, part: fn(&Cost) -> f64) -> [f64; 3] {
        let mut values: Vec<f64> = self.costs[command].iter().map(part).collect();
        values.sort_by(f64::total_cmp);
        [values[0], values[values.len() / 2], values[values.len() - 1]]
    }

    fn seconds(&self, command: usize) -> f64 {
        self.spread(command, |cost| cost.seconds)[1]
    }

    fn processor_per_node(&self, command: usize) -> f64 {
        self.spread(command, |cost| cost.processor_seconds)[1] / self.nodes as f64
    }

    fn rows(&self, smallest: &Self) -> Vec<Vec<String>> {
        let judged = |text: String, is_met| format!("{text}: {}", if is_met { "met" } else { "MISSED" });
        let row = |(command, name): (usize, &&str)| {
            let [least, median, greatest] = self.spread(command, |cost| cost.seconds);
            let [.., peak] = self.spread(command, |cost| cost.peak_mib);
            let ratio = median / self.seconds(if command < KUBECTL_PODS { KUBECTL_NODES } else { KUBECTL_PODS });
            let goal = GOALS.iter().find(|(ours, _)| ours == name).map(|(_, goal)| *goal);
            let (memory, per_node) = (format!("{peak:.0} MiB"), self.processor_per_node(command));
            let at_smallest = smallest.processor_per_node(command);
            vec![
                (*name).to_owned(),
                format!("{median:.2} s"),
                format!("{least:.2}-{greatest:.2} s"),
                goal.map_or(format!("{ratio:.2}"), |goal| judged(format!("{ratio:.2} ({goal})"), ratio <= goal)),
                if goal.is_some() { judged(memory, peak <= MOST_MIB) } else { memory },
                format!("{:.2} ms", per_node * 1e3),
                // `time` counts in hundredths of a second.
                if at_smallest > 0.0 { format!("{:.2}", per_node / at_smallest) } else { "-".to_owned() },
            ]
        };
        let heading = vec![
            format!("{} nodes, {} pods", self.nodes, self.nodes * pods::PER_NODE),
            format!("median of {ROUNDS}"),
            "range".to_owned(),
            "× kubectl (goal)".to_owned(),
            format!("peak RSS ({MOST_MIB})"),
            "processor per node".to_owned(),
            format!("× at {} nodes", smallest.nodes),
        ];
        [heading].into_iter().chain(NAMES.iter().enumerate().map(row)).collect()
    }
}
