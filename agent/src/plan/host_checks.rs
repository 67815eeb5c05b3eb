//! What depends on the machine.

use std::path::PathBuf;

use serde_json::Value;

use super::capacity::Resource;
use super::facts::{FileState, HostFacts};
use crate::kubelet::effective::Effective;
use crate::kubelet::inputs::{Inputs, flag};
use crate::kubelet::problem::Problem;
use crate::kubelet::quantity::{self, Threshold, show_bytes};
use crate::kubelet::validate::reserved;
use crate::kubelet::version::Version;
use crate::kubelet::{cpu_list, diff, fields, value};

/// Each file in the kubelet's root folder, and the field whose policy it records.
pub const CHECKPOINTS: [(&str, &str); 2] =
    [("cpu_manager_state", "cpuManagerPolicy"), ("memory_manager_state", "memoryManagerPolicy")];

/// Each sysctl, the value that the kubelet wants, and the one that Linux boots with.
pub const KERNEL_DEFAULTS: [(&str, i64, i64); 6] = [
    ("vm.overcommit_memory", 1, 0),
    ("vm.panic_on_oom", 0, 0),
    ("kernel.panic", 10, 0),
    ("kernel.panic_on_oops", 1, 0),
    ("kernel.keys.root_maxkeys", 1_000_000, 1_000_000),
    ("kernel.keys.root_maxbytes", 25_000_000, 25_000_000),
];

/// With less memory than this left for pods, they are killed whatever they request.
const LEAST_MEMORY_FOR_PODS: i64 = 128 << 20;

#[derive(Clone, Copy)]
enum Expect {
    Certificate,
    Key,
    File,
    Folder,
    FileOrFolder,
}

/// What the kubelet opens, besides its configuration.
pub fn referenced_files(inputs: &Inputs, config: &Effective) -> Vec<PathBuf> {
    let files = references(inputs, config).into_iter().map(|(_, path, _)| path);
    files.chain(sockets(config).map(|(_, path)| path)).collect()
}

fn sockets(config: &Effective) -> impl Iterator<Item = (&'static str, PathBuf)> {
    ["containerRuntimeEndpoint", "imageServiceEndpoint"].into_iter().filter_map(|field| {
        let path = config.text(field).trim_start_matches("unix://");
        path.starts_with('/').then(|| (field, path.into()))
    })
}

/// Only for a new endpoint: a runtime that is down is not the config's fault.
fn missing_sockets(from: Option<&Effective>, to: &Effective, host: &HostFacts) -> Vec<Problem> {
    let is_new = |field| from.is_some_and(|from| diff::differs(from, to, field));
    let missing =
        sockets(to).filter(|(field, path)| is_new(field) && host.files.get(path) == Some(&FileState::Missing));
    let problem = |(field, _)| {
        let fault = "does not exist on this host, so the kubelet would not start; start that service first";
        Problem::error(field, format!("{} {fault}", to.show(field)))
    };
    missing.map(problem).collect()
}

fn references(inputs: &Inputs, config: &Effective) -> Vec<(&'static str, PathBuf, Expect)> {
    let mut fields = vec![("authentication.x509.clientCAFile", Expect::Certificate), ("resolvConf", Expect::File)];
    if !config.is_on("serverTLSBootstrap") {
        fields.extend([("tlsCertFile", Expect::Certificate), ("tlsPrivateKeyFile", Expect::Key)]);
    }
    let mut flags = vec![
        ("--image-credential-provider-bin-dir", Expect::Folder),
        ("--image-credential-provider-config", Expect::FileOrFolder),
    ];
    if flag(&inputs.args, "bootstrap-kubeconfig").is_none() {
        flags.push(("--kubeconfig", Expect::File));
    }
    // We create the folder if we have something to put there.
    if inputs.drop_ins().next().is_none() {
        flags.push(("--config-dir", Expect::Folder));
    }
    let fields = fields.into_iter().map(|(field, expect)| (field, Some(config.text(field)), expect));
    let flags =
        flags.into_iter().map(|(name, expect)| (name, flag(&inputs.args, name.trim_start_matches('-')), expect));
    let absolute = |(name, path, expect): (_, Option<&str>, _)| {
        Some((name, path.filter(|it| it.starts_with('/'))?.into(), expect))
    };
    fields.chain(flags).filter_map(absolute).collect()
}

/// What would stop the kubelet on this machine.
pub(super) fn fatal(inputs: &Inputs, from: Option<&Effective>, to: &Effective, host: &HostFacts) -> Vec<Problem> {
    let mut problems = files(inputs, to, host);
    problems.retain(|problem| problem.field != "resolvConf");
    problems.extend(missing_sockets(from, to, host));
    problems.extend(addresses(to, host).chain(kernel(to, host)).chain(sysctls(to, host)));
    problems.extend(
        topology(to, host).into_iter().chain(Resource::ALL.into_iter().filter_map(|it| oversized(it, to, host))),
    );
    problems
}

/// What the change would do to pods on this machine, though the kubelet would run.
pub(super) fn harm(inputs: &Inputs, from: Option<&Effective>, to: &Effective, host: &HostFacts) -> Vec<Problem> {
    let found = |config| {
        let resolver = files(inputs, config, host).into_iter().filter(|problem| problem.field == "resolvConf");
        resolver.chain(Resource::ALL.into_iter().filter_map(|it| crowded_out(it, config, host))).collect::<Vec<_>>()
    };
    let old = from.map(found).unwrap_or_default();
    found(to).into_iter().filter(|problem| !old.contains(problem)).chain(pressure(from, to, host)).collect()
}

fn files(inputs: &Inputs, config: &Effective, host: &HostFacts) -> Vec<Problem> {
    let problem = |(name, path, expect): (&str, PathBuf, Expect)| {
        let fault = match (expect, host.files.get(&path)?) {
            (_, FileState::Missing) => "does not exist on this host",
            (Expect::Folder, FileState::File { .. }) => "is not a folder",
            (Expect::Certificate | Expect::Key | Expect::File, FileState::Folder) => "is a folder",
            (Expect::Certificate, FileState::File { certificate: false, .. }) => "holds no PEM certificate",
            (Expect::Key, FileState::File { key: false, .. }) => "holds no PEM private key",
            _ => return None,
        };
        let harm = if name == "resolvConf" { "new pods would stay Pending" } else { "the kubelet would not start" };
        let message = format!(
            "{} {fault}, so {harm}; put it in place, or correct the path",
            value::quote(&path.to_string_lossy())
        );
        Some(if name.starts_with('-') {
            Problem::error("", format!("the kubelet's {name} {message}"))
        } else {
            Problem::error(name, message)
        })
    };
    references(inputs, config).into_iter().filter_map(problem).collect()
}

fn addresses(to: &Effective, host: &HostFacts) -> impl Iterator<Item = Problem> {
    let listeners = [("address", to.is_on("enableServer")), ("healthzBindAddress", to.number("healthzPort") > 0)];
    let foreign = |field| to.text(field).parse().is_ok_and(|address| host.foreign_addresses.contains(&address));
    listeners.into_iter().filter(move |(field, used)| *used && foreign(field)).map(|(field, _)| {
        Problem::error(
            field,
            format!(
                "{} is not an address of this host, so the kubelet cannot listen on it; use one that is",
                to.show(field)
            ),
        )
    })
}

fn kernel(to: &Effective, host: &HostFacts) -> impl Iterator<Item = Problem> {
    let by_default = host.version.is_some_and(|version| version >= Version::new(35));
    let known = host.version.is_none_or(|version| version >= Version::new(31));
    let fail_v1 = known && to.get("failCgroupV1").and_then(Value::as_bool).unwrap_or(by_default);
    let faults = [
        (
            "failSwapOn",
            host.swap_on && to.is_on("failSwapOn"),
            "this host has swap on; turn it off, or set `failSwapOn: false`",
        ),
        (
            "failCgroupV1",
            host.cgroup_v1 && fail_v1,
            "this host runs cgroup v1; move it to v2, or set `failCgroupV1: false`",
        ),
        (
            "singleProcessOOMKill",
            host.cgroup_v1 && to.get("singleProcessOOMKill") == Some(&Value::Bool(false)),
            "false needs cgroup v2, and this host runs v1; remove it",
        ),
    ];
    faults
        .into_iter()
        .filter(|(_, fault, _)| *fault)
        .map(|(field, _, why)| Problem::error(field, format!("the kubelet would not start: {why}")))
}

fn sysctls(to: &Effective, host: &HostFacts) -> Option<Problem> {
    const FIELD: &str = "protectKernelDefaults";
    let wrong = |at_boot: bool| {
        let is_wrong = |(name, wanted, initial): &(&str, i64, i64)| {
            host.sysctls
                .get(name)
                .is_some_and(|it| *wanted != if at_boot { it.persisted.unwrap_or(*initial) } else { it.now })
        };
        let lines = KERNEL_DEFAULTS.into_iter().filter(is_wrong).map(|(name, wanted, _)| format!("{name}={wanted}"));
        Some(lines.collect::<Vec<_>>().join(", ")).filter(|lines| to.is_on(FIELD) && !lines.is_empty())
    };
    let now = wrong(false).map(|lines| {
        Problem::error(
            FIELD,
            format!("the kubelet would not start without {lines}; add that to /etc/sysctl.d and run `sysctl --system`"),
        )
    });
    now.or_else(|| {
        let lines = wrong(true)?;
        let message = format!("the sysctls are right now but not persisted, so the kubelet would not start after a reboot; add {lines} to /etc/sysctl.d");
        Some(Problem::warning(FIELD, message))
    })
}

fn topology(to: &Effective, host: &HostFacts) -> Vec<Problem> {
    let mut problems = Vec::new();
    if let (Some(wanted), Some(online)) = (cpu_list::parse(to.text("reservedSystemCPUs")), &host.cpus)
        && let Some(cpu) = wanted.difference(online).next()
    {
        let message = format!("CPU {cpu} is not one of this host's {} online CPUs; list only those", online.len());
        problems.push(Problem::error("reservedSystemCPUs", message));
    }
    if to.text("memoryManagerPolicy") != "Static" {
        return problems;
    }
    let mut total = 0i64;
    for (index, item) in to.items("reservedMemory").iter().enumerate() {
        let node = item.get("numaNode").and_then(Value::as_i64).unwrap_or_default();
        if host.numa_nodes.as_ref().is_some_and(|nodes| !nodes.iter().any(|it| i64::from(*it) == node)) {
            problems.push(Problem::error(
                format!("reservedMemory[{index}]"),
                format!("this host has no NUMA node {node}; remove the entry"),
            ));
        }
        let bytes = item.pointer("/limits/memory").and_then(|it| quantity::units(&value::quantity_text(it)));
        total = total.saturating_add(bytes.unwrap_or_default());
    }
    if let (Some(threshold @ Threshold::Percent(_)), Some(capacity)) =
        (Threshold::parse(to.text("evictionHard.memory.available")), host.capacity("memory.available"))
        && let needed = reserved(to, "memory").saturating_add(threshold.of(capacity))
        // The kubelet computes the share in single precision.
        && needed.abs_diff(total) > (capacity >> 20).unsigned_abs()
    {
        let message = format!(
            "must add up to {} on this host; give evictionHard.memory.available as an amount",
            show_bytes(needed)
        );
        problems.push(Problem::error("reservedMemory", message));
    }
    problems
}

/// The field to blame for how little of `resource` is left.
fn largest_claim(resource: Resource, config: &Effective, capacity: i64) -> &'static str {
    let claim = |field: &&&str| match Threshold::parse(config.text(field)) {
        _ if **field == "reservedSystemCPUs" => config.get(field).map_or(0, |_| i64::MAX),
        _ if resource == Resource::Cpu => quantity::millis(config.text(field)).unwrap_or_default(),
        amount => amount.map_or(0, |amount| amount.of(capacity)),
    };
    resource.fields().iter().max_by_key(claim).copied().unwrap_or_default()
}

fn oversized(resource: Resource, to: &Effective, host: &HostFacts) -> Option<Problem> {
    let capacity = resource.capacity(host)?;
    let claimed = capacity.saturating_sub(resource.allocatable(to, Some(host)));
    let message = format!(
        "{} is reserved, with the hard eviction threshold, and this host has {}; the kubelet would not start. Reserve less",
        resource.show(claimed),
        resource.show(capacity)
    );
    (claimed > capacity).then(|| Problem::error(largest_claim(resource, to, capacity), message))
}

fn crowded_out(resource: Resource, config: &Effective, host: &HostFacts) -> Option<Problem> {
    let (capacity, left) = (resource.capacity(host)?, resource.allocatable(config, Some(host)));
    let least = if resource == Resource::Memory { LEAST_MEMORY_FOR_PODS } else { 1 };
    let field = largest_claim(resource, config, capacity);
    let message =
        format!("leaves pods only {} on a host with {}; reserve less", resource.show(left), resource.show(capacity));
    match left {
        ..0 => None,
        _ if left < least => Some(Problem::error(field, message)),
        _ => (left < capacity / 10).then(|| Problem::warning(field, message)),
    }
}

/// Thresholds that the host is already past, and was not before.
fn pressure(from: Option<&Effective>, to: &Effective, host: &HostFacts) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (signal, supply) in &host.supplies {
        let limit = |config: &Effective, field: &str| {
            Threshold::parse(config.text(field)).map_or(0, |it| it.of(supply.capacity))
        };
        let names = ["evictionHard", "evictionSoft"].map(|field| fields::join(field, signal));
        if from.is_some_and(|from| names.iter().any(|name| limit(from, name) > supply.available)) {
            continue;
        }
        for name in names.iter().filter(|name| limit(to, name) > supply.available) {
            let show = |amount: i64| {
                if signal.ends_with("inodesFree") || signal.starts_with("pid") {
                    amount.to_string()
                } else {
                    show_bytes(amount)
                }
            };
            let message = format!(
                "{} asks for {} to be free and this host has {}, so pods would be evicted at once; lower it, or make room",
                to.show(name),
                show(limit(to, name)),
                show(supply.available)
            );
            // Without an earlier config there is no telling whether this is the change's doing.
            let changed = from.is_some_and(|from| diff::differs(from, to, name));
            problems.push(if changed { Problem::error(name, message) } else { Problem::warning(name, message) });
        }
    }
    problems
}
