//! What the Helm chart renders. These tests need Helm, but no lab.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use agent_config::settings::KUBELET_PORTS;

use crate::support::*;

pub fn chart() -> String {
    repository().join("packaging/helm/kubelet-agent").display().to_string()
}

pub fn template(flags: &str) -> Output {
    let arguments = ["template", "kubelet-agent", &chart(), "-n", "kubelet-agent", "--no-hooks"];
    run(Command::new("helm").args(arguments).args(flags.split_whitespace()))
}

/// By kind and name, without the namespace that it makes itself.
fn objects(stream: &str) -> BTreeMap<String, Value> {
    let mut all: Vec<Value> = serde_saphyr::from_multiple(stream).unwrap();
    all.retain(|it| it["kind"] != "Namespace" || it["metadata"]["name"] != "kubelet-agent");
    let key = |it: &Value| format!("{} {} {}", it["kind"], it["metadata"]["name"], it["metadata"]["namespace"]);
    all.into_iter().map(|it| (key(&it), it)).collect()
}

#[test]
fn the_chart_has_the_objects_of_manifests_and_refuses_wrong_values() {
    let manifests = |flags: &str| objects(&run(Command::new(binary()).arg("manifests").args(flags.split(' '))).ok());
    for (values, flags) in [
        ("", "--crds --offline"),
        ("--set controller.defaultPool=false,configz=false", "--crds --offline --no-default-pool --no-configz"),
        (
            "--set controller.clusterOperator=true,agent.enabled=false",
            "--crds --offline --cluster-operator --no-daemonset",
        ),
        ("--set controller.probe=false", "--crds --offline --no-probe"),
        (
            "--set controller.enabled=false,image.repository=a/b,image.tag=c",
            "--crds --offline --no-controller --image a/b:c",
        ),
    ] {
        assert_eq!(objects(&template(values).ok()), manifests(flags), "{values}");
    }
    let mut on_openshift = objects(&template("--set openshift=true").ok());
    on_openshift.retain(|key, _| !key.contains("kubelet-agent-privileged"));
    assert_eq!(on_openshift, manifests("--no-controller --open-configz"));

    let monitored = |values: &str| template(&format!("--set metrics.rules.enabled=true,{values}")).ok();
    assert_eq!(monitored("metrics.podMonitor.enabled=true").matches("kind: PodMonitor").count(), 1);
    let has_controllers_alerts = |values| monitored(values).contains("KubeletControllerNotWorking");
    assert_eq!(["configz=true", "reportOnly=true"].map(has_controllers_alerts), [true, false]);
    for wrong in [
        "settings.drain.polcy=skip",
        "settings.node_name=a",
        "settings.drain.timeout=5",
        "reportonly=true",
        "metrics.address=1.2.3.4:5",
        "metrics.address=1.2.3",
        "settings.metrics.listen=0.0.0.0:99999",
        "metrics.podMonitor.interval=1.5m",
    ] {
        template(&format!("--set {wrong}")).exits(1).says("schema");
    }
    template("--set image.repository=a:5000/b,settings.metrics.listen=[::]:9753,settings.drain.timeout=0.5h").ok();
}

#[test]
fn the_chart_refuses_values_that_it_would_ignore_and_crds_that_would_replace_openshifts() {
    let on_openshift = "--api-versions machineconfiguration.openshift.io/v1/ControllerConfig";
    for (flags, complaint) in [
        (on_openshift, "Set openshift=true"),
        (&format!("{on_openshift} --set reportOnly=true"), "Set openshift=true"),
        ("--set openshift=true,controller.clusterOperator=true", "leaves ours out"),
        ("--set image.repository=a/b:c", "image.tag"),
        ("--set image.repository=https://a/b", "image.tag"),
        ("--set settings.report_only=true", "Set reportOnly"),
        ("--set reportOnly=true,agent.env[0].name=KUBELET_AGENT_SETTINGS", "sets KUBELET_AGENT_SETTINGS itself"),
        ("--set agent.env[0].name=KUBELET_AGENT_ROOT", "sets KUBELET_AGENT_ROOT itself"),
        ("--set metrics.podMonitor.enabled=true,metrics.enabled=true,metrics.address=127.0.0.1", "loopback"),
        ("--set metrics.podMonitor.enabled=true,settings.metrics.listen=[::1]:9753", "loopback"),
        ("--set agent.enabled=false,reportOnly=true", "each host's"),
        ("--set agent.enabled=false,settings.drift=report", "each host's"),
        ("--set metrics.enabled=true,settings.metrics.listen=127.0.0.1:1", "Set only one"),
        ("-n kubelet-agent-probe", "Install into another"),
        ("--set settings.metrics.listen=0.0.0.0:10250", "a port of the kubelet's"),
        ("--set metrics.enabled=true,metrics.port=10250", "a port of the kubelet's"),
        ("--set settings.drain.timeout=0s", "at least 1s"),
    ] {
        template(flags).exits(1).says(complaint);
    }
    for report_only in [false, true] {
        let values = format!("openshift=true,reportOnly={report_only},agent.env[0].name=KUBELET_AGENT_LOG");
        template(&format!("{on_openshift} --set {values}")).exits(0).says("system:openshift:scc:privileged");
    }
}

/// Or a pod would fail on every node, on settings that Helm took.
#[test]
fn the_chart_judges_ports_and_durations_as_the_agent_does() {
    let ports = KUBELET_PORTS.into_iter().chain([9753]).map(|port| ("metrics.listen", format!("[::]:{port}")));
    let names =
        ["drain.timeout", "proof.restart_timeout", "proof.heartbeat_timeout", "probation.grace", "probation.duration"];
    let durations = names.map(|name| ["0s", "0.01m", "1000ms", "168h", "168h1s"].map(|text| (name, text.to_owned())));
    for (name, value) in ports.chain(durations.into_iter().flatten()) {
        let mut manifests = Command::new(binary());
        let agent = run_with_input(manifests.args(["manifests", "--settings", "-"]), format!("{name} = '{value}'"));
        assert_eq!(template(&format!("--set settings.{name}={value}")).status, agent.status, "{name} = {value}");
    }
}

/// Every key of `values` at any depth, as `--set` names it.
fn paths_in(values: &Value) -> Vec<String> {
    let with_those_below = |(key, value): (&String, &Value)| {
        let below = paths_in(value).into_iter().map(|path| format!("{key}.{path}"));
        below.chain([key.clone()]).collect::<Vec<_>>()
    };
    values.as_object().into_iter().flatten().flat_map(with_those_below).collect()
}

/// Helm drops the default of a key that is left blank, which would read as `false`.
#[test]
fn a_blank_value_is_as_its_default_or_is_refused_by_name() {
    let defaults = std::fs::read_to_string(format!("{}/values.yaml", chart())).unwrap();
    let paths = paths_in(&serde_saphyr::from_str(&defaults).unwrap());
    assert!(paths.iter().any(|path| path == "metrics.podMonitor.interval"), "{paths:?}");
    let switches = ["metrics.enabled", "metrics.podMonitor.enabled", "metrics.rules.enabled"];
    for path in &paths {
        let others = switches.iter().filter(|switch| !switch.starts_with(path));
        let flags: String = others.map(|switch| format!(" --set {switch}=true")).collect();
        let blank = template(&format!("--no-hooks=false {flags} --set {path}=null"));
        if blank.status == 0 {
            assert!(blank.ok() == template(&format!("--no-hooks=false {flags}")).ok(), "{path} changes the objects");
        } else {
            blank.says(&format!("{path} is blank"));
        }
    }
}

#[test]
fn an_objects_own_labels_beat_the_common_ones_and_the_removals_pod_follows_the_controllers() {
    let values = [
        "commonLabels.team=all,commonLabels.cost=all",
        "metrics.podMonitor.enabled=true,metrics.podMonitor.labels.team=own",
        "metrics.rules.enabled=true,metrics.rules.labels.team=own",
        "controller.podLabels.team=own,controller.nodeSelector.role=infra,controller.resources.limits.memory=1Gi",
    ];
    let all = objects(&template(&format!("--no-hooks=false --set {}", values.join(","))).ok());
    let of_kind = |kind: &str| all.values().find(|it| it["kind"] == kind).unwrap();
    let pod = &of_kind("Job")["spec"]["template"];
    for object in [of_kind("PodMonitor"), of_kind("PrometheusRule"), pod] {
        let labels = &object["metadata"]["labels"];
        assert_eq!([&labels["team"], &labels["cost"]], ["own", "all"], "{}", object["metadata"]);
    }
    assert_eq!(pod["spec"]["nodeSelector"], json!({"kubernetes.io/os": "linux", "role": "infra"}));
    assert_eq!(pod["spec"]["containers"][0]["resources"], json!({"limits": {"memory": "1Gi"}}));
}

#[test]
fn an_emptied_value_is_as_its_default_and_the_controller_keeps_its_own_tolerations() {
    let rendered = |values: &str| template(&format!("--no-hooks=false --set metrics.rules.enabled=true,{values}")).ok();
    let emptied =
        "settings=null,commonLabels=null,agent.podLabels=null,controller.tolerations=null,metrics.rules.labels=null";
    assert_eq!(rendered(emptied), rendered("configz=true"));

    let tolerations = |flags: &str| {
        let deployment = objects(&template(flags).ok()).into_values().find(|it| it["kind"] == "Deployment").unwrap();
        deployment["spec"]["template"]["spec"]["tolerations"].as_array().unwrap().clone()
    };
    let expected = [tolerations(""), vec![json!({"key": "infra"})]].concat();
    assert_eq!(tolerations("--set controller.tolerations[0].key=infra"), expected);
}

#[test]
fn no_two_objects_share_a_name_and_no_workload_selects_anothers_pods() {
    let monitored = "metrics.podMonitor.enabled=true,metrics.rules.enabled=true,controller.clusterOperator=true";
    for values in ["configz=true", "openshift=true", "reportOnly=true", monitored] {
        let stream = template(&format!("--no-hooks=false --set {values}")).ok();
        let all: Vec<Value> = serde_saphyr::from_multiple(&stream).unwrap();
        let mut names = BTreeSet::new();
        for object in &all {
            let name = format!("{} {} {}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]);
            assert!(names.insert(name.clone()), "{name} is rendered twice with {values}");
        }
        let pods: Vec<_> = all.iter().filter_map(|it| it.pointer("/spec/template/metadata/labels")).collect();
        for selector in all.iter().filter(|it| it["kind"] == "DaemonSet" || it["kind"] == "Deployment") {
            let wanted = selector["spec"]["selector"]["matchLabels"].as_object().unwrap();
            let selected = pods.iter().filter(|labels| wanted.iter().all(|(key, value)| labels[key] == *value));
            assert_eq!(selected.count(), 1, "{} with {values}", selector["metadata"]["name"]);
        }
    }
}

#[test]
fn the_cleaner_is_rendered_suspended_and_no_hook_may_change_the_agents_daemonset() {
    let all = objects(&template("--no-hooks=false --set agent.nodeSelector.role=worker").ok());
    let cleaner = all.values().find(|it| it["kind"] == "DaemonSet" && it["metadata"]["name"] != "kubelet-agent");
    assert_eq!(
        cleaner.expect("no cleaner of its own name")["spec"]["template"]["spec"]["nodeSelector"],
        json!({"kubernetes.io/os": "linux", "role": "worker", "kubelet-agent.io/cleaner-suspended": "true"})
    );
    let hooks = all.values().filter(|it| it["metadata"]["annotations"]["helm.sh/hook"].is_string());
    let rules: Vec<_> = hooks.filter_map(|it| it["rules"].as_array()).flatten().collect();
    assert!(!rules.is_empty());
    for rule in rules {
        assert!(rule["verbs"] == json!(["get"]) || rule["resourceNames"] == json!(["kubelet-agent-cleaner"]), "{rule}");
    }
}

#[test]
fn as_a_dependency_its_condition_turns_it_on_and_off() {
    let parent = tempfile::tempdir().unwrap();
    let dependency = json!({"name": "kubelet-agent", "version": "*", "condition": "kubelet-agent.enabled"});
    let metadata = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]});
    std::fs::write(parent.path().join("Chart.yaml"), metadata.to_string()).unwrap();
    std::fs::create_dir(parent.path().join("charts")).unwrap();
    run(Command::new("cp").args(["-r", &chart()]).arg(parent.path().join("charts"))).ok();
    let render = |values: &str| {
        let arguments = ["template", "platform", "-n", "kubelet-agent", "--no-hooks", "--set", values];
        run(Command::new("helm").args(arguments).arg(parent.path())).ok()
    };
    assert_eq!(objects(&render("kubelet-agent.enabled=true,global.region=a")), objects(&template("").ok()));
    assert!(!render("kubelet-agent.enabled=false").contains("kind:"));
    template("--set enabled=false").exits(1).says("condition: kubelet-agent.enabled");
}

#[test]
fn the_dashboard_arrives_whole_and_each_alert_links_to_the_source() {
    let values =
        "metrics.dashboard.enabled=true,metrics.rules.enabled=true,metrics.rules.sourceUrl=https://git.example/a/";
    let all = objects(&template(&format!("--set {values}")).ok());
    let of_kind = |kind: &str| all.values().find(|it| it["kind"] == kind).unwrap();
    assert_eq!(
        of_kind("ConfigMap")["data"]["kubelet-agent.json"],
        include_str!("../../../packaging/monitoring/dashboard.json")
    );
    assert_eq!(of_kind("ConfigMap")["metadata"]["labels"]["grafana_dashboard"], "1");
    for group in of_kind("PrometheusRule")["spec"]["groups"].as_array().unwrap() {
        for rule in group["rules"].as_array().unwrap() {
            let link = rule["annotations"]["runbook_url"].as_str().unwrap();
            assert!(link.starts_with("https://git.example/a/docs/troubleshooting.md#"), "{link}");
        }
    }
}
