//! Seeded changes, good and bad, each under a seeded fault. `scripts/soak` sets the size and the seed.

use std::collections::BTreeMap;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::inject::OWN_DISKS;
use super::subject::{Config, Subject};
use super::usage::{Usage, assert_flat};
use crate::install::lab_with_image;
use crate::support::*;

const NODES: usize = 3;
/// Each node is then dealt the first eleven of `CHANGES`.
const ENOUGH_FOR_EACH_KIND: u64 = 33;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Good,
    Fatal,
    Invalid,
    Comment,
    Draining,
    FatalDraining,
    /// A good change, and during its probation one that dies after `Done`. It meets no fault.
    DiesLate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    None,
    Kill,
    Reboot,
    ApiDown,
    BusRestart,
    KubeletRestart,
    FullDisk,
    NewCertificate,
    /// A tool of the host writes its own file.
    Rewrite,
    NetworkOutage,
    PodDeleted,
}

const CHANGES: [Change; 21] = {
    use Change::*;
    [
        Good,
        Fatal,
        Draining,
        Good,
        FatalDraining,
        Good,
        Fatal,
        Invalid,
        Comment,
        Good,
        DiesLate,
        Good,
        Fatal,
        Draining,
        Good,
        FatalDraining,
        Good,
        Fatal,
        Invalid,
        Comment,
        Good,
    ]
};

#[derive(Clone, Copy, PartialEq)]
enum Host {
    /// Its agent is never killed, so that a leak would show.
    Steady,
    /// It writes the kubelet's file anew at each boot.
    Rewriting,
    WithDaemonSet,
}

const HOSTS: [Host; NODES] = [Host::Steady, Host::Rewriting, Host::WithDaemonSet];

impl Host {
    fn faults(self) -> &'static [Fault] {
        use Fault::*;
        match self {
            Self::Steady => &[ApiDown, BusRestart, FullDisk, KubeletRestart, NewCertificate, NetworkOutage, None],
            Self::Rewriting => &[Kill, Reboot, Kill, Rewrite, Kill, Kill, KubeletRestart, Kill],
            Self::WithDaemonSet => &[Kill, PodDeleted, Kill, Reboot, Kill, Kill, ApiDown, Kill],
        }
    }

    fn prepare(self, subject: &mut Subject) {
        let node = subject.node.clone();
        subject.kubelet_unit("[Service]\nRestartSec=3\n");
        match self {
            Self::Steady => subject.separate_disks(&OWN_DISKS),
            Self::Rewriting => {
                node.write("/etc/own-kubelet.conf", BASE_CONF);
                let rewrite = format!("install -m644 /etc/own-kubelet.conf {KUBELET_CONF}");
                let unit = format!("[Unit]\nBefore=kubelet.service\n[Service]\nType=oneshot\nExecStart={rewrite}\n");
                node.write("/etc/systemd/system/rewrite.service", unit);
                node.sh("systemctl -q add-wants multi-user.target rewrite.service");
            }
            Self::WithDaemonSet => {
                let manifests = node.lab.cli(&["manifests", "--no-controller"]).ok();
                let only_here = format!("kubernetes.io/hostname: {}", node.name);
                node.lab.apply_yaml(&manifests.replace("kubernetes.io/os: linux", &only_here));
                let first = subject.with("");
                return subject.apply(&first);
            }
        }
        subject.start();
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn the_promises_hold_after_every_change() {
    let (changes, seed) = (setting("SOAK_CHANGES", ENOUGH_FOR_EACH_KIND) as usize, setting("SOAK_SEED", 1));
    let (lab, began) = (lab_with_image(&["default"; NODES]), Instant::now());
    lab.install_api();
    let rounds: Vec<(Change, Fault)> = thread::scope(|scope| {
        let nodes: Vec<_> = (lab.nodes().enumerate())
            .map(|(index, node)| {
                let share = (index..changes).step_by(NODES).count();
                let rng = Rng::with_seed(seed.wrapping_mul(NODES as u64).wrapping_add(index as u64));
                scope.spawn(move || soak(Subject::new(node), share, HOSTS[index], rng))
            })
            .collect();
        nodes.into_iter().flat_map(|node| node.join().expect("a promise was broken")).collect()
    });
    println!("{} changes with seed {seed} in {:.0?}, and every promise held", rounds.len(), began.elapsed());
    println!("changes: {:?}", tally(rounds.iter().map(|(change, _)| change)));
    println!("faults: {:?}", tally(rounds.iter().map(|(_, fault)| fault)));
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    items.fold(BTreeMap::new(), |mut counts, item| {
        *counts.entry(item).or_default() += 1;
        counts
    })
}

/// `count` cards in the proportions of `kinds`, shuffled.
fn deal<T: Copy>(kinds: &[T], count: usize, rng: &mut Rng) -> Vec<T> {
    let mut cards: Vec<T> = kinds.iter().copied().cycle().take(count).collect();
    rng.shuffle(&mut cards);
    cards
}

fn soak(mut subject: Subject, count: usize, host: Host, mut rng: Rng) -> Vec<(Change, Fault)> {
    host.prepare(&mut subject);
    let faults = deal(host.faults(), count, &mut rng);
    let rounds = deal(&CHANGES, count, &mut rng).into_iter().zip(faults);
    let rounds: Vec<_> =
        rounds.map(|(change, fault)| (change, if change == Change::DiesLate { Fault::None } else { fault })).collect();
    let (agent, mut usage) = (subject.node.agent_pid(), Vec::new());
    let (mut bystander, mut rebooted_in_probation) = (None, false);
    for (number, (change, fault)) in rounds.iter().enumerate() {
        let (name, container) = bystander.take().unwrap_or_else(|| {
            let name = format!("on-{}-{number}", subject.node.name);
            (name.clone(), subject.node.run_pod(&name))
        });
        // A second reboot in one probation rolls its change back, so a new change starts another probation first.
        if *fault == Fault::Reboot && rebooted_in_probation {
            let config = subject.good();
            subject.apply(&config);
        }
        let starts_a_probation = matches!(change, Change::Good | Change::Draining | Change::DiesLate);
        rebooted_in_probation = *fault == Fault::Reboot || rebooted_in_probation && !starts_a_probation;
        if *change == Change::DiesLate {
            dies_in_probation(&mut subject);
            assert_eq!(subject.node.container_of(&name).as_ref(), Some(&container));
            bystander = Some((name, container));
            continue;
        }
        let config = make(&mut subject, *change);
        // The first milliseconds hold the most steps, so short delays are the likelier.
        let delay = Duration::from_secs(4).mul_f64(rng.f64().powi(2));
        println!("{}: {change:?}, and {fault:?} after {delay:.0?}", config.name);
        wait_for("the agent to be back from the last fault", || subject.node.agent_pid() != 0);
        let recorder = subject.node.record();
        subject.desire(&config);
        sleep(delay);
        inflict(&subject, *fault, &config, Duration::from_millis(rng.u64(500..3000)));
        settle(&mut subject, *change, &config, &recorder);
        // A kubelet that starts on the tool's file can leave a checkpoint that takes a drain.
        if matches!(change, Change::Draining | Change::FatalDraining) || matches!(fault, Fault::Reboot | Fault::Rewrite)
        {
            subject.node.lab.kubectl(&["delete", "pod", &name, "--ignore-not-found", "--wait=false"]);
        } else {
            assert_eq!(subject.node.container_of(&name).as_ref(), Some(&container), "{} cost a pod", config.name);
            bystander = Some((name, container));
        }
        if host == Host::Steady {
            assert_eq!(subject.node.agent_pid(), agent, "the agent was restarted");
            usage.push(Usage::of(&subject.node, agent));
        }
    }
    assert_flat(&usage);
    rounds
}

fn make(subject: &mut Subject, change: Change) -> Config {
    match change {
        Change::Good | Change::DiesLate => subject.good(),
        Change::Fatal => subject.fatal(),
        Change::Invalid => subject.with("imageGCLowThresholdPercent: 200"),
        Change::Comment => subject.with(""),
        Change::Draining => subject.draining(""),
        Change::FatalDraining => subject.draining(FATAL_LINES),
    }
}

/// The node goes back past both changes.
fn dies_in_probation(subject: &mut Subject) {
    let node = subject.node.clone();
    // While a config that has failed is the desired one, `resume` would try it again.
    let lasted = subject.good();
    subject.apply(&lasted);
    // This ends its probation.
    node.sh("kubelet-agent pause; kubelet-agent resume");
    for _ in 0..2 {
        let config = subject.good();
        subject.apply(&config);
    }
    let deadly = std::mem::replace(&mut subject.standing, lasted);
    println!("{}: DiesLate", deadly.name);
    // On SIGABRT the kubelet exits by itself, as on a panic.
    let crash = format!("while grep -qx '# {}' {KUBELET_CONF}; do pkill -ABRT -x kubelet; sleep 1; done", deadly.name);
    node.sh(&format!("systemd-run -q --collect sh -c \"{crash}\""));
    wait_for("the rollback", || subject.blames(&deadly) && node.annotations().current() != deadly.name);
    subject.ends_with("RolledBack", &deadly);
}

fn inflict(subject: &Subject, fault: Fault, config: &Config, length: Duration) {
    let node = &subject.node;
    match fault {
        Fault::None => {}
        Fault::Kill => drop(node.sh("systemctl kill --kill-who=main -s KILL kubelet-agent")),
        Fault::Reboot => {
            node.reboot();
            wait_for("the boot's rewrite", || !node.sh("systemctl list-jobs").contains("rewrite"));
            wait_for("one of our files", || node.read(KUBELET_CONF) != BASE_CONF);
        }
        Fault::Rewrite => {
            node.write(KUBELET_CONF, BASE_CONF);
            wait_for("one of our files", || node.read(KUBELET_CONF) != BASE_CONF);
        }
        Fault::NetworkOutage => {
            node.sh("mv /etc/cni/net.d/lab.conflist /root/");
            sleep(length);
            node.sh("cp /root/lab.conflist /etc/cni/net.d/");
        }
        Fault::PodDeleted => {
            drop(node.lab.kubectl(&["-n", "kubelet-agent", "delete", "pods", "--all", "--wait=false"]))
        }
        Fault::BusRestart => drop(node.sh("systemctl reset-failed dbus; systemctl restart dbus")),
        Fault::KubeletRestart => drop(node.sh("systemctl reset-failed kubelet; systemctl --no-block restart kubelet")),
        Fault::NewCertificate => drop(subject.rotate_certificate()),
        Fault::ApiDown => {
            subject.disconnect();
            sleep(length);
            subject.reconnect();
        }
        Fault::FullDisk => {
            subject.fill(&OWN_DISKS);
            sleep(length);
            subject.repair(&OWN_DISKS);
        }
    }
    subject.assert_whole(config);
}

fn settle(subject: &mut Subject, change: Change, config: &Config, recorder: &Recorder) {
    let code = match change {
        Change::Good | Change::Comment | Change::Draining | Change::DiesLate => {
            subject.ends_done(config);
            return assert!(!subject.blames(config));
        }
        Change::Invalid => "InvalidConfig",
        Change::Fatal | Change::FatalDraining => "RolledBack",
    };
    if code == "RolledBack" {
        wait_for(&format!("{} to be marked bad", config.name), || subject.blames(config));
    }
    subject.ends_with(code, config);
    let seen = recorder.wait(code, |seen| seen.observed() == config.name && seen.code() == code);
    assert!(seen.iter().all(|seen| seen.current() != config.name), "{seen:#?}");
}
