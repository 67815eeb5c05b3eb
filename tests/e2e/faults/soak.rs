//! Seeded changes, good and bad, each under a seeded fault. `scripts/soak` sets the size and the seed.

use std::collections::BTreeMap;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::inject::OWN_DISKS;
use super::subject::{Config, Subject};
use crate::support::*;

const NODES: usize = 3;
/// Caches and the allocator's arenas fill during the first changes.
const WARM_UP: usize = 20;
const MOST_GROWTH_KIB: u64 = 1024;
/// Connections come and go.
const MOST_EXTRA_DESCRIPTORS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Good,
    Fatal,
    Invalid,
    Comment,
    Draining,
    FatalDraining,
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
}

const CHANGES: [Change; 10] = {
    use Change::*;
    [Good, Fatal, Draining, Good, FatalDraining, Good, Fatal, Invalid, Comment, Good]
};
/// The first node's agent is never killed, so that a leak would show.
const SURVIVABLE: [Fault; 6] = {
    use Fault::*;
    [ApiDown, BusRestart, FullDisk, KubeletRestart, NewCertificate, None]
};
const DEADLY: [Fault; 8] = {
    use Fault::*;
    [Kill, Kill, Kill, Reboot, Kill, Kill, KubeletRestart, ApiDown]
};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn the_promises_hold_after_every_change() {
    let (changes, seed) = (setting("SOAK_CHANGES", 18) as usize, setting("SOAK_SEED", 1));
    let (lab, began) = (Lab::up(NODES), Instant::now());
    lab.install_api();
    let rounds: Vec<(Change, Fault)> = thread::scope(|scope| {
        let nodes: Vec<_> = (lab.nodes().enumerate())
            .map(|(index, node)| {
                let share = (index..changes).step_by(NODES).count();
                let rng = Rng::with_seed(seed.wrapping_mul(NODES as u64).wrapping_add(index as u64));
                scope.spawn(move || soak(Subject::new(node), share, index == 0, rng))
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

fn soak(mut subject: Subject, count: usize, steady: bool, mut rng: Rng) -> Vec<(Change, Fault)> {
    if steady {
        subject.separate_disks(&OWN_DISKS);
    }
    subject.start();
    let faults = deal(if steady { &SURVIVABLE } else { &DEADLY }, count, &mut rng);
    let rounds: Vec<_> = deal(&CHANGES, count, &mut rng).into_iter().zip(faults).collect();
    let (agent, mut usage) = (subject.node.agent_pid(), Vec::new());
    for (change, fault) in &rounds {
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
        if steady {
            assert_eq!(subject.node.agent_pid(), agent, "the agent was restarted");
            usage.push(Usage::of(&subject.node, agent));
        }
    }
    assert_flat(&usage);
    rounds
}

fn make(subject: &mut Subject, change: Change) -> Config {
    match change {
        Change::Good => subject.good(),
        Change::Fatal => subject.fatal(),
        Change::Invalid => subject.with("imageGCLowThresholdPercent: 200"),
        Change::Comment => subject.with(""),
        Change::Draining => subject.draining(""),
        Change::FatalDraining => subject.draining(FATAL_LINES),
    }
}

fn inflict(subject: &Subject, fault: Fault, config: &Config, length: Duration) {
    let node = &subject.node;
    match fault {
        Fault::None => {}
        Fault::Kill => drop(node.sh("systemctl kill --kill-who=main -s KILL kubelet-agent")),
        Fault::Reboot => node.reboot(),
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
        Change::Good | Change::Comment | Change::Draining => {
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

#[derive(Clone, Copy)]
struct Usage {
    /// Anonymous memory: the pages of the binary come and go with the machine's page cache.
    kibibytes: u64,
    descriptors: u64,
}

impl Usage {
    fn of(node: &Node, pid: u32) -> Self {
        let numbers = node.sh(&format!("grep RssAnon /proc/{pid}/status | tr -dc '0-9\\n'; ls /proc/{pid}/fd | wc -l"));
        let (kibibytes, descriptors) = numbers.split_once('\n').unwrap();
        Self { kibibytes: kibibytes.parse().unwrap(), descriptors: descriptors.parse().unwrap() }
    }
}

/// Compares the medians of the first and the last quarter. A short run says something only about descriptors.
fn assert_flat(usage: &[Usage]) {
    let warm = usage.len() >= 2 * WARM_UP;
    let usage = if warm { &usage[WARM_UP..] } else { usage };
    if usage.is_empty() {
        return;
    }
    let ends = |measure: fn(&Usage) -> u64| {
        let quarter = usage.len().div_ceil(4);
        [&usage[..quarter], &usage[usage.len() - quarter..]].map(|part| {
            let mut values: Vec<u64> = part.iter().map(measure).collect();
            values.sort_unstable();
            values[(values.len() - 1) / 2]
        })
    };
    let (memory, descriptors) = (ends(|it| it.kibibytes), ends(|it| it.descriptors));
    println!("first and last quarter: {memory:?} KiB of anonymous memory, {descriptors:?} file descriptors");
    assert!(descriptors[1] <= descriptors[0] + MOST_EXTRA_DESCRIPTORS, "file descriptors leak");
    assert!(!warm || memory[1] <= memory[0] + MOST_GROWTH_KIB, "memory leaks");
}
