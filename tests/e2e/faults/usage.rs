//! Whether a daemon's memory and descriptors stay flat over many changes.

use crate::support::*;

/// Caches and the allocator's arenas fill during the first changes.
const WARM_UP: usize = 20;
const MOST_GROWTH_KIB: u64 = 1024;
/// Connections come and go.
const MOST_EXTRA_DESCRIPTORS: u64 = 4;

#[derive(Clone, Copy)]
pub struct Usage {
    /// Anonymous memory: the pages of the binary come and go with the machine's page cache.
    kibibytes: u64,
    descriptors: u64,
}

impl Usage {
    pub fn of(node: &Node, pid: u32) -> Self {
        let numbers = node.sh(&format!("grep RssAnon /proc/{pid}/status | tr -dc '0-9\\n'; ls /proc/{pid}/fd | wc -l"));
        let (kibibytes, descriptors) = numbers.split_once('\n').unwrap();
        Self { kibibytes: kibibytes.parse().unwrap(), descriptors: descriptors.parse().unwrap() }
    }
}

/// Compares the medians of the first and the last quarter. A short run says something only about descriptors.
pub fn assert_flat(usage: &[Usage]) {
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
