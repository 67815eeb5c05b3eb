//! What a config does to the host, and a restart of the kubelet does not undo.

use super::machine::{CONFIG, Vm, enforcing, eventually};
use crate::support::*;

const AMPLE: &str = "cpu: 500m, memory: 900Mi, pid: '900'";
const WARNINGS: &str = "kubelet-agent.io/warnings";

#[track_caller]
fn assert_limited(vm: &Vm, slice: &str) {
    vm.until(&format!("grep -qx 0 /sys/fs/cgroup/{slice}/hugetlb.2MB.max"));
    let limits = vm.limits(slice);
    for line in ["MemoryMax=943718400", "TasksMax=900", "CPUWeight=20", "memory.max:943718400"] {
        assert!(limits.lines().any(|found| found == line), "no {line} in {limits}");
    }
}

pub fn limits_follow_the_config_and_go_with_it(vm: &Vm) {
    // The administrator's own limit is what must come back, and not a default.
    vm.sh("systemctl set-property --runtime system.slice TasksMax=5000");
    let (system, user) = (vm.limits("system.slice"), vm.limits("user.slice"));
    vm.change("limited", &enforcing("system.slice", AMPLE));
    assert_limited(vm, "system.slice");

    vm.change("elsewhere", &enforcing("user.slice", AMPLE));
    assert_limited(vm, "user.slice");
    assert_eq!(vm.limits("system.slice"), system);

    let report = vm.change("withdrawn", "maxPods: 42");
    assert_eq!(vm.limits("user.slice"), user);
    assert_eq!(report.get(WARNINGS), "");
}

pub fn limits_are_restored_after_a_kill_in_the_rollback(vm: &Vm) {
    let before = vm.limits("system.slice");
    // The kubelet limits the first cgroup, and then dies of the second, which is gone once the plan has seen it.
    let lines = enforcing("system.slice", AMPLE).replace("pods,", "pods, kube-reserved,")
        + "\nkubeReservedCgroup: /absent.slice\nkubeReserved: {cpu: 100m}";
    let vanish = format!("until grep -q absent.slice {CONFIG}; do sleep 0.1; done; rmdir /sys/fs/cgroup/absent.slice");
    vm.freeze_daemon_at("rolling-back");
    vm.sh(&format!("mkdir /sys/fs/cgroup/absent.slice; systemd-run -q sh -c '{vanish}'"));
    vm.desire(&overlay_config("half-limited", &lines));
    vm.until("grep -q rollingBack /var/lib/kubelet-agent/state.json");
    assert_limited(vm, "system.slice");
    vm.sh("systemctl kill -s KILL kubelet-agent");
    assert_eq!(vm.verdict_on("half-limited").code(), "RolledBack");
    assert_eq!(vm.limits("system.slice"), before);
}

pub fn a_limit_that_starves_the_host_is_rolled_back(vm: &Vm) {
    let before = vm.limits("system.slice");
    vm.desire(&overlay_config("starving", &enforcing("system.slice", "memory: 30Mi")));
    assert!(vm.verdict_on("starving").reason().contains("its daemons would be OOM-killed"));
    vm.settings("allow = ['systemReserved']");
    vm.report("the config to be let through", |seen| seen.code() != "InvalidConfig");
    let report = vm.verdict_on("starving");
    assert_eq!(report.code(), "RolledBack", "{report:#?}");
    assert_eq!(vm.limits("system.slice"), before);
    assert!(vm.held().contains(&"starving".to_owned()), "{report:#?}");
    vm.sh("grep -q '^oom_kill [1-9]' /sys/fs/cgroup/system.slice/memory.events");
}

pub fn a_container_that_stays_pinned_is_named(vm: &Vm) {
    const SHARED: &str = "kubeReserved: {cpu: 100m}";
    vm.change("static", &format!("{SHARED}\ncpuManagerPolicy: static"));
    let mut template = pod("pinned", &vm.name);
    template["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "1", "memory": "64Mi"}});
    let labels = json!({"app": "pinned"});
    vm.lab.apply(&json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "pinned", "namespace": "default"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": template["spec"]}},
    }));
    let running_other_than = |gone: &str| {
        eventually("the DaemonSet's pod", || {
            let pods = vm.lab.list("/api/v1/namespaces/default/pods?labelSelector=app=pinned");
            let mut names = pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
            names.find(|name| name != gone && vm.container_of(name).is_some())
        })
    };
    let cpus = |name: &str| {
        let id = vm.container_of(name).unwrap().replace("containerd://", "");
        vm.sh(&format!("cat /sys/fs/cgroup/kubepods.slice/*/*{id}.scope/cpuset.cpus.effective"))
    };
    let first = running_other_than("");
    assert_eq!(cpus(&first), "1");

    vm.write("/root/shared.yaml", overlay(SHARED));
    // A plan can name only the pods that the API listed in time.
    let plan = eventually("a plan with the node's pods", || {
        let plan = vm.agent(&["apply", "--merge", "/root/shared.yaml", "--dry-run"]);
        if plan.stdout.contains("the API did not answer") { Err(plan) } else { Ok(plan) }
    });
    plan.says(&format!("the drain leaves default/{first}"));
    vm.change("shared", SHARED);
    vm.report("the warning", |seen| seen.get(WARNINGS).contains(&format!("default/{first} are still pinned")));
    assert_eq!(cpus(&first), "1");

    vm.lab.delete(&path_of(&pod(&first, &vm.name)));
    assert_eq!(cpus(&running_other_than(&first)), "0-1");
    vm.report("the warning to clear", |seen| seen.get(WARNINGS).is_empty());
}

pub fn an_oom_kill_at_the_pods_shared_limit_is_a_loss(vm: &Vm) {
    let mut hog = pod("hog", &vm.name);
    let hold = "dd if=/dev/zero bs=400M count=1 | { head -c1 >/dev/null; echo full; sleep 9999; }";
    hog["spec"]["containers"][0]["command"] = json!(["sh", "-c", hold]);
    hog["spec"]["containers"][0]["resources"] = json!({"requests": {"memory": "10Mi"}, "limits": {"memory": "600Mi"}});
    vm.lab.apply(&hog);
    vm.until("grep -qs full /var/log/pods/default_hog_*/*/0.log");
    vm.settings("[drain]\npolicy = 'skip'");
    vm.desire(&overlay_config("squeezed", "kubeReserved: {memory: 1650Mi}"));
    vm.report("the loss", |seen| seen.observed() == "squeezed" && seen.reason().contains("default/hog (OOMKilled)"));
    vm.lab.delete(&path_of(&hog));
    vm.change("roomy", "maxPods: 42");
}
