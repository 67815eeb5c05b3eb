//! A cluster, and what happens to it. [`Script::random`] draws both from a seed.
//!
//! As in swarm testing, each run uses only a few kinds of trouble, so that a common failure does not hide the rare
//! ones. No kind knows of another, or of the failure that it may lead to.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::cluster::PodKind;
use crate::host::{Layout, Machine};
use crate::kubelet::CLUSTER_DNS;
use crate::people::{Action, ClusterEvent, Command, HostEvent, POOL, Pick, SECOND_POOL};
use crate::world::{millis, secs};

#[derive(Clone, Debug)]
pub struct Script {
    pub machines: Vec<Machine>,
    pub max_unavailable: u64,
    pub has_autoscaler: bool,
    /// Each action, after a pause.
    pub steps: Vec<(Duration, Action)>,
}

/// Draws one action of its kind.
type Kind = fn(&mut Rng) -> Action;

fn one_of<T>(random: &mut Rng, choices: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> T {
    random.choice(choices).unwrap()
}

fn on_a_host(random: &mut Rng, event: impl FnOnce(&mut Rng) -> HostEvent) -> Action {
    let pick = one_of(random, [Pick::Nth(0), Pick::Nth(1), Pick::Nth(2), Pick::LastChanged, Pick::LastChanged]);
    Action::OnHost(pick, event(random))
}

/// Of a fault.
fn duration(random: &mut Rng) -> Duration {
    secs(one_of(random, [7, 40, 150, 420]))
}

/// Its own KubeletConfig, so that other edits leave it standing.
fn special_edit(values: Value) -> Action {
    Action::Operator(Command::Edit("special", values))
}

fn harmless_edit(random: &mut Rng) -> Action {
    let (name, field) = one_of(random, [("logs", "containerLogMaxFiles"), ("pulls", "registryBurst")]);
    Action::Operator(Command::Edit(name, json!({field: random.u8(11..60)})))
}

const EDITS: &[Kind] = &[
    |_| special_edit(json!({"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"})),
    |_| special_edit(json!({"cpuManagerPolicy": "static", "kubeReserved": {"cpu": "1"}})),
    |_| special_edit(json!({"reservedSystemCPUs": "0"})),
    |random| special_edit(json!({"maxPods": one_of(random, [1, 2, 60, 250])})),
    |random| special_edit(json!({"systemReserved": {"memory": one_of(random, ["1Gi", "6Gi", "14Gi"])}})),
    |_| special_edit(json!({"clusterDNS": ["10.96.0.99"]})),
    |_| special_edit(json!({"seccompDefault": true})),
    |_| special_edit(json!({"podLogsDir": "/proc/pod-logs"})),
    |_| special_edit(json!({"eventBurst": 77})),
];

const TROUBLES: &[Kind] = &[
    |_| special_edit(json!({})),
    |random| {
        Action::Operator(one_of(random, [Command::Rename("logs", "logs-2"), Command::Rename("special", "special-2")]))
    },
    |_| Action::Operator(Command::Undo),
    |random| {
        Action::Operator(one_of(random, [Command::Undo, Command::Undo, Command::ReplacePool, Command::RecreatePool]))
    },
    |random| Action::Operator(one_of(random, [Command::Undo, Command::Retry, Command::Promote])),
    |random| Action::Operator(Command::PauseRollout(random.bool())),
    |random| Action::Operator(Command::PausePool(random.u8(..3) > 0)),
    |random| Action::Operator(one_of(random, [Command::PausePool(true), Command::DeleteBudgets])),
    |random| {
        let steps = json!({"steps": [{"nodes": "50%"}, {"pause": {"duration": "2m"}}, {"nodes": "100%"}]});
        let at_night = json!({"window": {"startTime": "01:00", "endTime": "05:00"}});
        let policy = one_of(random, [steps, at_night, json!({"onFailure": "Revert"}), json!({})]);
        Action::Operator(if random.u8(..4) == 0 { Command::Promote } else { Command::SetPolicy(policy) })
    },
    |_| Action::Operator(Command::RemoveDiskLabel),
    |random| on_a_host(random, |_| HostEvent::Reboot),
    |random| on_a_host(random, |random| HostEvent::KillAgent(duration(random))),
    |random| on_a_host(random, |_| HostEvent::RestartKubelet),
    |random| on_a_host(random, |_| HostEvent::StopKubelet),
    |random| on_a_host(random, |random| HostEvent::FillDisk(duration(random))),
    |random| on_a_host(random, |random| HostEvent::FreezeRuntime(duration(random))),
    |random| on_a_host(random, |random| HostEvent::FreezeRuntimeAtNextStart(duration(random).min(secs(40)))),
    |random| on_a_host(random, |_| HostEvent::Rename),
    |random| on_a_host(random, |_| HostEvent::ReplaceKubeletBinary),
    |random| {
        let values = one_of(
            random,
            [json!({"readOnlyPort": 10255}), json!({"containerLogMaxFiles": 3}), json!({"eventRecordQPS": 20})],
        );
        on_a_host(random, |_| HostEvent::EditFile(values))
    },
    |random| {
        let values = one_of(random, [json!({}), json!({"eventRecordQPS": 30}), json!({"kubeReservedCgroup": "/kube"})]);
        on_a_host(random, |_| HostEvent::RewriteFile(values))
    },
    |random| {
        let add = HostEvent::AddDropIn(json!({"containerLogMaxFiles": 3, "registryBurst": 3}));
        Action::OnHost(Pick::Nth(0), one_of(random, [add, HostEvent::DeleteDropIn]))
    },
    |random| on_a_host(random, |random| HostEvent::Run(one_of(random, ["rollback", "rollback", "pause", "resume"]))),
    |random| {
        let join = ClusterEvent::Join(Machine { memory_gib: one_of(random, [4, 16]), ..Machine::default() });
        one_of(random, [Action::Cluster(join), Action::OnHost(Pick::Newest, HostEvent::Remove)])
    },
    |_| Action::Cluster(ClusterEvent::JoinControlPlane),
    |random| Action::Cluster(ClusterEvent::ApiOutage(duration(random))),
    |random| Action::Cluster(ClusterEvent::LagWatches(millis(one_of(random, [1, 500, 3000])))),
    |_| Action::Cluster(ClusterEvent::RestartController),
    |random| Action::Cluster(one_of(random, [ClusterEvent::BackUpEtcd, ClusterEvent::RestoreEtcd])),
];

const OVERRIDES_AND_RESTARTS: &[Kind] = &[
    |_| Action::Operator(Command::Restart),
    |random| {
        Action::Operator(Command::Override(format!(
            "remove node{}{}",
            random.u8(1..=2),
            one_of(random, ["", " --disrupt-pods"])
        )))
    },
    set_override,
    set_override,
];

fn set_override(random: &mut Rng) -> Action {
    let values = one_of(
        random,
        [
            "containerLogMaxFiles=8",
            "registryBurst=8 eventRecordQPS=8",
            "maxPods=200",
            "podLogsDir=/proc/pod-logs",
            "eventBurst=77",
            "cpuManagerPolicy=static reservedSystemCPUs=0",
            "cpuManagerPolicy=static reservedSystemCPUs=0 --disrupt-pods",
        ],
    );
    let (node, lifetime) = (random.u8(1..=2), one_of(random, ["1m", "6m", "20m", "100h"]));
    Action::Operator(Command::Override(format!("set node{node} {values} --for {lifetime} --reason trial")))
}

/// Beside the plain pods that every cluster has.
const WORKLOADS: [PodKind; 8] = [
    PodKind::Probed,
    PodKind::Bare,
    PodKind::Scratch,
    PodKind::Device,
    PodKind::DeviceInInit,
    PodKind::Selective,
    PodKind::Guarded,
    PodKind::Confined,
];

impl Script {
    /// Five alike nodes with ten pods, to which nothing happens.
    pub fn quiet() -> Self {
        let steps = vec![(secs(0), Action::Operator(Command::Deploy(PodKind::Plain, 10)))];
        Self { machines: vec![Machine::default(); 5], max_unavailable: 1, has_autoscaler: false, steps }
    }

    pub fn pools(&self) -> Vec<&'static str> {
        let has_two = self.machines.iter().any(|machine| machine.is_in_second_pool);
        [POOL].into_iter().chain(has_two.then_some(SECOND_POOL)).collect()
    }

    /// One seed in a thousand has 50 nodes. One in five has overrides and restarts among its other actions.
    pub fn random(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let is_large = seed % 1000 == 999;
        let nodes = if is_large { 50 } else { random.usize(3..=5) };
        let layout = one_of(random, [Layout::DropIns, Layout::Kubeadm, Layout::RewrittenAtBoot]);
        let has_zones = random.u8(..3) == 0;
        let zone = |index: usize| if has_zones && index % 2 == 1 { "b" } else { "a" };
        let mut machines: Vec<_> =
            (0..nodes).map(|index| Machine { layout, zone: zone(index), ..Machine::default() }).collect();
        if is_large || nodes > 3 && random.u8(..4) == 0 {
            for machine in &mut machines[nodes * 2 / 3..] {
                machine.is_in_second_pool = true;
            }
        }
        let odd = &mut machines[one_of(random, [0, 0, 1])];
        match random.u8(..10) {
            0 | 1 => odd.flags.push(format!("--cluster-dns={CLUSTER_DNS}")),
            2 => odd.flags.push("--registry-burst=10".into()),
            3 => odd.own_values = json!({"podsPerCore": 10}),
            _ => {}
        }
        let deploy = |kind, replicas| (secs(0), Action::Operator(Command::Deploy(kind, replicas)));
        let mut steps = vec![deploy(PodKind::Plain, nodes * if is_large { 1 } else { random.usize(1..=3) })];
        for _ in 0..one_of(random, [0, 1, 1, 2]) {
            steps.push(deploy(one_of(random, WORKLOADS), 3));
        }
        let mut kinds: Vec<Kind> = vec![harmless_edit];
        if random.u8(..3) > 0 {
            kinds.push(*one_of(random, EDITS));
        }
        for _ in 0..random.u8(1..=2) {
            kinds.push(*one_of(random, TROUBLES));
        }
        for index in 0..random.usize(4..=10) {
            let pause = match random.u8(..4) {
                _ if index == 0 => secs(40),
                0 => millis(random.u64(..5_000)),
                1 => secs(random.u64(5..60)),
                2 => secs(random.u64(60..300)),
                _ => secs(random.u64(400..800)),
            };
            let kind = *one_of(random, &kinds);
            steps.push((pause, kind(random)));
        }
        let max_unavailable = if is_large { 5 } else { one_of(random, [1, 1, 2]) };
        let has_autoscaler = random.u8(..6) == 0;
        if seed % 5 == 1 {
            let deployments = steps.iter().take_while(|(pause, _)| pause.is_zero()).count();
            for _ in 0..random.u8(2..=5) {
                let action = one_of(random, OVERRIDES_AND_RESTARTS)(random);
                steps.insert(
                    random.usize(deployments + 1..=steps.len()),
                    (secs(one_of(random, [1, 30, 200, 420])), action),
                );
            }
        }
        Self { machines, max_unavailable, has_autoscaler, steps }
    }
}
