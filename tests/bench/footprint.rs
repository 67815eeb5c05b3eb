//! Memory, and requests to the API server.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::*;

/// In MiB.
pub struct Memory {
    pub resident: f64,
    pub anonymous: f64,
    /// The most that has been resident since the start.
    pub peak: f64,
}

impl Memory {
    pub fn of_agent(node: &Node<'_>) -> Self {
        let status = node.read(&format!("/proc/{}/status", node.agent_pid()));
        let field = |name| {
            let value = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            value.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
        };
        Self { resident: field("VmRSS:"), anonymous: field("RssAnon:"), peak: field("VmHWM:") }
    }
}

pub struct Traffic {
    pub watches: usize,
    pub unfiltered_watches: usize,
    /// Of one agent in a second, by the timeouts that its watches ask for.
    pub renewals: f64,
    pub first_requests: usize,
    pub idle_writes: usize,
    pub idle_reads: usize,
}

impl Traffic {
    /// Installs the agent, and reads the audit log after 30 s and after 90 s.
    pub fn of_new_agent(node: &Node<'_>) -> Self {
        let start = Instant::now();
        node.install_agent();
        let read_at = |seconds| {
            sleep(Duration::from_secs(seconds).saturating_sub(start.elapsed()));
            agent_requests(node)
        };
        let (first, all) = (read_at(30), read_at(90));
        assert!(!first.is_empty(), "the audit log shows no request of the agent");
        let watches: Vec<_> = first.iter().filter(|entry| entry["verb"] == "watch").collect();
        let is_read = |entry: &&Value| ["get", "list", "watch"].iter().any(|verb| entry["verb"] == *verb);
        let (reads, writes): (Vec<_>, Vec<_>) = all[first.len()..].iter().partition(is_read);
        Self {
            watches: watches.len(),
            unfiltered_watches: watches.iter().filter(|entry| entry["objectRef"]["name"].is_null()).count(),
            renewals: watches.iter().map(|watch| 1.0 / timeout_seconds(watch)).sum(),
            first_requests: first.len(),
            idle_writes: writes.len(),
            idle_reads: reads.len(),
        }
    }
}

fn timeout_seconds(watch: &Value) -> f64 {
    let mut parameters = watch["requestURI"].as_str().unwrap().split(['?', '&']);
    parameters.find_map(|parameter| parameter.strip_prefix("timeoutSeconds=")).unwrap().parse().unwrap()
}

/// The first entry of each request that was made with the kubelet's credentials, but not by the kubelet.
fn agent_requests(node: &Node<'_>) -> Vec<Value> {
    let (user, mut seen) = (format!("system:node:{}", node.name), BTreeSet::new());
    let by_kubelet = |entry: &Value| entry["userAgent"].as_str().is_some_and(|agent| agent.starts_with("kubelet/"));
    let entries = node.lab.audit().into_iter().filter(|entry| entry["user"]["username"] == *user && !by_kubelet(entry));
    entries.filter(|entry| seen.insert(entry["auditID"].to_string())).collect()
}
