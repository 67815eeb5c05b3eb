//! Which limits a config sets, and which are taken off again.

use super::*;
use crate::kubelet::effective::Effective;
use crate::plan::limits::{self, Claim, Limit};

const FRESH: [&str; 3] = ["max", "5000", "100"];
const LIMITED: [&str; 3] = ["1073741824", "900", "20"];

fn enforcing(entry: &str, cgroup: &str, reserved: &str) -> String {
    format!(
        "cgroupDriver: systemd\nenforceNodeAllocatable: [{entry}]\nsystemReservedCgroup: {cgroup}\n\
         systemReserved: {{{reserved}}}"
    )
}

fn on_system_slice(reserved: &str) -> String {
    enforcing("system-reserved", "/system.slice", reserved)
}

fn claims_with(lines: &str, flags: &str, [memory, tasks, weight]: [&str; 3]) -> Vec<Claim> {
    let files = [("memory.max", memory), ("pids.max", tasks), ("cpu.weight", weight), ("cpuset.cpus", "")];
    let read = |cgroup: &str| {
        let exists = ["/system.slice", "/a.slice/a-b.slice", "/plain", "/../etc"].contains(&cgroup);
        if !exists {
            return Default::default();
        }
        files.iter().map(|(file, value)| ((*file).to_owned(), (*value).to_owned())).collect()
    };
    limits::claims(&Effective::combine(&host(lines, &[], flags)).unwrap(), &read)
}

fn claims(lines: &str, values: [&str; 3]) -> Vec<Claim> {
    claims_with(lines, "", values)
}

fn show(limits: &[Limit]) -> String {
    limits.iter().map(|limit| format!("{}={}", limit.file, limit.value)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_config_claims_only_what_it_reserves_and_enforces() {
    let files = |claims: Vec<Claim>| claims.into_iter().map(|it| it.limit.file).collect::<Vec<_>>().join(" ");
    let all = "cpu: 500m, memory: 1Gi, pid: '900'";
    assert_eq!(files(claims(&on_system_slice(all), FRESH)), "cpu.weight cpuset.cpus memory.max pids.max");
    assert_eq!(files(claims(&on_system_slice("memory: 1Gi"), FRESH)), "cpuset.cpus memory.max");
    let compressible = enforcing("system-reserved-compressible", "/system.slice", all);
    assert_eq!(files(claims(&compressible, FRESH)), "cpu.weight cpuset.cpus");
    assert_eq!(files(claims(&enforcing("pods", "/system.slice", all), FRESH)), "");
    assert_eq!(files(claims_with(&on_system_slice(all), "--enforce-node-allocatable=pods", FRESH)), "");
    let kube = on_system_slice("pid: '900'").replace("system-", "kube-").replace("systemRes", "kubeRes");
    assert_eq!(files(claims(&kube, FRESH)), "cpuset.cpus pids.max");
}

#[test]
fn a_name_is_read_as_either_driver_does_and_never_leaves_the_hierarchy() {
    let found = |name| claims(&enforcing("system-reserved", name, "cpu: '1'"), FRESH).pop().map(|it| it.limit.cgroup);
    assert_eq!(found("/system").as_deref(), Some("/system.slice"));
    assert_eq!(found("a-b.slice").as_deref(), Some("/a.slice/a-b.slice"));
    assert_eq!(found("/plain").as_deref(), Some("/plain"));
    assert_eq!([found("/"), found("/absent"), found("/../etc")], [None, None, None]);
}

#[test]
fn the_hosts_own_values_outlast_a_second_change_and_come_back_on_withdrawal() {
    let (first, second) = (on_system_slice("memory: 1Gi, pid: '900'"), on_system_slice("memory: 100Mi, pid: '900'"));
    let mut originals = Vec::new();
    limits::record(&mut originals, &[], &claims(&first, FRESH));
    let (old, new) = (claims(&first, LIMITED), claims(&second, LIMITED));
    let before = limits::record(&mut originals, &old, &new);
    assert_eq!(show(&originals), "memory.max=max pids.max=5000");

    assert_eq!(show(&limits::before_a_change(&originals, &old, &new)), "memory.max=max");
    assert_eq!(show(&limits::before_a_rollback(&originals, &before, &old)), "memory.max=1073741824 pids.max=900");
    assert_eq!(show(&limits::before_a_rollback(&originals, &before, &[])), "memory.max=max pids.max=5000");
    assert_eq!(show(&limits::unclaimed(&originals, &new)), "");
    assert_eq!(
        show(&limits::unclaimed(&originals, &claims(&on_system_slice("memory: 1Gi"), LIMITED))),
        "pids.max=5000"
    );
    let elsewhere = claims(&enforcing("system-reserved", "/plain", "memory: 1Gi, pid: '900'"), FRESH);
    assert_eq!(limits::unclaimed(&originals, &elsewhere), originals);
}

#[test]
fn a_limit_from_before_our_time_is_not_taken_for_the_hosts_own() {
    let mut originals = Vec::new();
    limits::record(&mut originals, &claims(&on_system_slice("cpu: 500m, memory: 1Gi"), LIMITED), &[]);
    assert_eq!(show(&originals), "cpu.weight=100 memory.max=max");
}

#[test]
fn only_less_memory_or_fewer_tasks_is_tighter() {
    let tighter = |file: &str, was: &str, now| {
        Limit { cgroup: "/system.slice".into(), file: file.into(), value: was.into() }.is_tightened_to(now)
    };
    assert!(tighter("memory.max", "max", "4096") && tighter("pids.max", "1000", "900"));
    assert!(
        !tighter("memory.max", "4096", "max") && !tighter("pids.max", "9", "9") && !tighter("cpu.weight", "9", "1")
    );
}

#[test]
fn leaving_the_static_cpu_policy_names_the_pods_that_stay_pinned() {
    let [none, fixed] = ["kubeReserved: {cpu: 1m}", "kubeReserved: {cpu: 1m}\ncpuManagerPolicy: static"];
    let plan = |from, to, daemon: bool| {
        let mut node = node(from);
        add_pod(&mut node, "web", 0, true);
        add_pod(&mut node, "daemon", 0, !daemon);
        change(&node, to)
    };
    assert_has(&plan(fixed, none, true), Warning, "cpuManagerPolicy", "the drain leaves ns/daemon,");
    for quiet in [plan(none, fixed, true), plan(fixed, none, false)] {
        assert!(quiet.problems.iter().all(|problem| problem.field != "cpuManagerPolicy"), "{:?}", quiet.problems);
    }
}
