//! The wording, and versions that the lab does not run. tests/e2e/validation holds the rules against a real kubelet.

use super::*;
use crate::kubelet::testing::config;

fn problems(lines: &str, minor: Option<u16>) -> Vec<String> {
    let shown = |problem: Problem| format!("{:?} {problem}", problem.severity);
    offline(&config(lines), false, minor.map(Version::new)).into_iter().map(shown).collect()
}

#[test]
fn all_errors_come_at_once_with_field_line_and_fix() {
    let lines = "aNewField: 1\nmaxPod: 1\nport: \"1\"\nsyncFrequency: 60\ncpuManagerPolicy: Static\n\
                 evictionSoft:\n  memory.available: 1Gi\nimageMaximumGCAge: 1s";
    let expected = [
        "Error maxPod (line 4): the kubelet would ignore this key; did you mean maxPods?",
        "Error port (line 5): must be a whole number of at most 2147483647, but is the text \"1\"; remove the quotes",
        "Error syncFrequency (line 6): must be a duration such as 90s or 1h30m (units: ms, s, m, h), but is 60; \
         add a unit, as in 60s",
        "Error cpuManagerPolicy (line 7): Static is not known; did you mean static?",
        "Error evictionSoft.memory.available (line 9): a soft threshold needs a grace period; \
         add `memory.available: 1m` to evictionSoftGracePeriod",
        "Error imageMaximumGCAge (line 10): must be 0s, or above imageMinimumGCAge (2m)",
        "Warning aNewField (line 3): is not a field of Kubernetes 1.30 to 1.37; the kubelet ignores it unless it is \
         newer",
    ];
    assert_eq!(problems(lines, None), expected);
}

#[test]
fn the_verdict_follows_the_kubelets_version() {
    let period = "crashLoopBackOff: {maxContainerRestartPeriod: 10s}";
    for (lines, minor, expected) in [
        (period, Some(31), "Warning"),
        (period, Some(34), "Error"),
        (period, Some(35), ""),
        (period, None, "Warning"),
        ("featureGates: {SidecarContainers: false}", Some(32), ""),
        ("featureGates: {SidecarContainers: false}", Some(33), "Error"),
        ("featureGates: {NeverHeardOf: true}", Some(34), "Warning"),
        ("featureGates: {NodeSwapp: true}", Some(34), "Error"),
        ("maxPods: 77", Some(29), ""),
        ("featureGates: {SeparateCacheWatchRPC: true}", Some(36), "Error"),
        ("cpuManagerPolicy: future", Some(37), "Error"),
        ("cpuManagerPolicy: future", Some(38), "Warning"),
        ("featureGates: {SidecarContainers: false}", Some(35), "Error"),
        ("cpuCFSQuotaPeriod: 50ms", Some(35), "Error"),
        ("cpuCFSQuotaPeriod: 50ms", Some(36), ""),
        ("featureGates: {GracefulNodeShutdown: false}", Some(34), ""),
        ("featureGates: {GracefulNodeShutdown: false}", Some(35), "ErrorError"),
        ("imageMinimumGCAge: -1m", Some(35), ""),
        ("imageMinimumGCAge: -1m", Some(36), "Error"),
        ("allowedUnsafeSysctls: [user.*]", Some(36), "Error"),
        ("allowedUnsafeSysctls: [user.*]", Some(37), ""),
        ("defaultPodSysctls: {vm.swappiness: '1'}", Some(36), "Warning"),
        ("defaultPodSysctls: {vm.swappiness: '1'}\nfeatureGates: {DefaultPodSysctls: true}", Some(37), "Error"),
        ("defaultPodSysctls: {kernel.shmall: '1'}\nfeatureGates: {DefaultPodSysctls: true}", Some(37), ""),
        ("defaultPodSysctls: {kernel.shmall: '1'}", Some(37), "Error"),
        ("enforceNodeAllocatable: [pods, pods]", Some(30), ""),
        ("enforceNodeAllocatable: [pods, pods]", Some(31), "Error"),
        ("maxPods: 70000", Some(30), "Error"),
        ("maxPods: 70000", Some(32), "Error"),
        ("maxPods: 70000", Some(33), "Error"),
    ] {
        let severities: Vec<_> =
            problems(lines, minor).iter().map(|it| it.split(' ').next().unwrap().to_owned()).collect();
        assert_eq!(severities.concat(), expected, "{lines} on {minor:?}");
    }
}

#[test]
fn two_listeners_cannot_share_a_port() {
    assert!(problems("healthzPort: 10250", None)[0].contains("healthzPort and port are both 10250"));
    assert_eq!(problems("healthzPort: 10250\naddress: 10.0.0.1", None), [""; 0]);
}

#[test]
#[ignore = "needs ../shared"]
fn openshifts_rendered_configs_pass_for_every_version() {
    let folder = std::fs::read_dir("../../../shared/reference/rendered").unwrap();
    let mut checked = 0;
    for entry in folder.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with("rendered-")) {
        let desired = crate::machine_config::file::read(&std::fs::read(entry.path()).unwrap(), false).unwrap();
        for version in [None, Some(Version::new(34)), Some(Version::NEWEST)] {
            let found = offline(desired.complete.as_ref().unwrap(), false, version);
            assert!(!found.iter().any(Problem::is_error), "{found:#?}");
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[test]
fn a_key_in_the_wrong_case_is_an_error_after_any_number_of_unknown_ones() {
    for count in [0, 500] {
        let padding: String = (0..count).map(|index| format!("A{index}: 1\n")).collect();
        for line in ["staticpodurl: x", "ſtaticPodURL: x", "Authorization: {}", "authorization: {MODE: AlwaysAllow}"] {
            let first = problems(&format!("{padding}{line}"), None).swap_remove(0);
            assert!(first.starts_with("Error") && first.contains("did you mean"), "{line}: {first}");
        }
    }
}

#[test]
fn a_slip_is_answered_with_what_was_meant() {
    for (lines, advice) in [
        ("containerLogMaxSize: 0.5Gi", "write 512Mi"),
        ("containerLogMaxSize: 100m", "did you mean 100Mi?"),
        ("containerLogMaxSize: '10'", "did you mean 10Mi?"),
        ("systemReserved: {memory: 512m}", "did you mean 512Mi?"),
        ("systemReserved: {memory: 512}", "did you mean 512Mi?"),
        ("systemReserved: {cpu: 500}", "did you mean 500m?"),
        ("systemReserved: {cpu: 500Mi}", "did you mean 500m?"),
        ("systemReserved: {memory: '0.5'}", "did you mean 0.5Gi?"),
        ("evictionHard: {nodefs.available: '0.1'}", "did you mean 10%?"),
        ("evictionHard: {nodefs.available: 10}", "did you mean 10% or 10Gi?"),
        ("evictionHard: {memory: {available: 1Gi}}", "one key, memory.available"),
        ("SidecarContainers: true", "under featureGates"),
        ("clusterDomain: cluster local", "no domain name"),
        ("resolvConf: /var/run/systemd/resolve/stub-resolv.conf", "loopback"),
        ("resolvConf: /tmp/resolv.conf", "gone after a boot"),
        ("podLogsDir: /dev/shm/pods", "in memory"),
        ("kubeReserved: {pid: 512}", "put it in quotes"),
        ("nodefs.available: 10%", "under evictionHard"),
        ("systemReserved:\nmemory: 2Gi", "under systemReserved"),
        ("logLevel: 4", "spec.logLevel"),
        ("nodeLabels: {a: b}", "--node-labels"),
        ("ResolverConfig: /etc/resolv.conf", "did you mean resolvConf?"),
        ("clusterDNS: '[10.96.0.10]'", "remove the quotes"),
    ] {
        let first = problems(lines, None).swap_remove(0);
        assert!(first.starts_with("Error") && first.contains(advice), "{lines}: {first}");
    }
}

/// The fields with an error about gates, on a host whose kubelet is of 1.`minor`.
fn refused_gates(minor: u16, main: &str, drop_in: &str, flags: &str) -> Vec<String> {
    let version = Some(Version::new(minor));
    let inputs = Inputs { version, ..crate::kubelet::testing::host(main, &[("a", drop_in)], flags) };
    let problems = feature_gates(&Effective::combine(&inputs).unwrap(), Scope { version, base_unknown: false });
    problems.into_iter().filter(Problem::is_error).map(|problem| problem.field).collect()
}

#[test]
fn a_gate_cannot_go_off_once_the_kubelet_has_filled_in_its_field() {
    for (gate, null) in [
        ("KubeletCrashLoopBackOffMax", "crashLoopBackOff: {maxContainerRestartPeriod: null}"),
        ("KubeletEnsureSecretPulledImages", "imagePullCredentialsVerificationPolicy: null"),
    ] {
        let [on, off] = [true, false].map(|state| format!("featureGates: {{{gate}: {state}}}"));
        let (flag, with_null) = (format!("--feature-gates={gate}=false"), format!("{off}\n{null}"));
        for (minor, main, drop_in, flags, is_refused) in [
            (35, "", &*off, "", true),
            (37, "", &off, "", true),
            (34, &on, &off, "", true),
            (35, &on, "", &flag, true),
            (35, &off, &on, &flag, true),
            (34, "", &off, "", false),
            (35, &off, &off, "", false),
            (35, "", "", &flag, false),
            (35, "", &with_null, "", false),
        ] {
            let expected = Vec::from_iter(is_refused.then(|| format!("featureGates.{gate}")));
            assert_eq!(refused_gates(minor, main, drop_in, flags), expected, "1.{minor} {main}|{drop_in}|{flags}");
        }
    }
}

#[test]
fn gates_that_go_or_lock_or_are_needed_are_refused_from_that_version() {
    for (minor, name, state) in [(37, "AnyVolumeDataSource", true), (37, "HostnameOverride", false)] {
        let line = format!("featureGates: {{{name}: {state}}}");
        assert_eq!(refused_gates(minor, &line, "", ""), [format!("featureGates.{name}")]);
        assert_eq!(refused_gates(minor - 1, &line, "", ""), [""; 0]);
    }
    assert!(refused_gates(36, "", "featureGates: {AtomicFIFO: false}", "").contains(&"featureGates.AtomicFIFO".into()));
}
