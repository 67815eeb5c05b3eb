//! `check` on a whole GitOps tree: it judges what is ours, skips what is not, and names what it could not judge.

use std::process::Command;

use crate::several_files::{base, check_in, config};
use crate::support::*;

/// The same verdict for the folder, and for its files by name.
#[track_caller]
fn check_tree(others: &[(&str, &str)], status: i32) -> Checked {
    let mut files = vec![("ours.yaml", config("a", "worker", "maxPods: 200"))];
    files.extend(others.iter().map(|(name, text)| (*name, (*text).to_owned())));
    let by_name = check_in(&files, &files.iter().map(|file| file.0).collect::<Vec<_>>().join(" ")).exits(status);
    let folder = check_in(&files, ".").exits(status);
    assert_eq!(by_name.stdout.lines().last(), folder.stdout.lines().last());
    folder
}

#[test]
fn other_tools_patches_templates_and_values_are_skipped() {
    let others = [
        ("patch.yaml", "- {op: replace, path: /spec/replicas, value: 3}\n"),
        ("chart/templates/pod.yaml", "{{- if .Values.on }}\nkind: Pod\n{{- end }}\n"),
        ("chart/values.yaml", "port: 80\nkubelet: {enabled: true, serviceMonitor: {https: true}}\n"),
        ("chart/templates/chrony.yaml", "kind: MachineConfig\nmetadata:\n  name: 50-{{ .Values.role }}\n{{- end }}\n"),
        ("tsconfig.json", "{ /* no JSON */ , ]"),
        ("rbac.yaml", "kind: ClusterRole\nrules: [{resources: [kubeletconfigs]}]\n"),
        ("kinds.yaml", "- {kind: KubeletConfig, plural: kubeletconfigs}\n"),
        ("delete.yaml", "$patch: delete\napiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\n"),
        ("theirs.yaml", "apiVersion: example.com/v1\nkind: RolloutPolicy\n"),
    ];
    check_tree(&others, 0).says("Skipped 9 other objects").says("Valid: no problems");
}

#[test]
fn kubelet_settings_that_are_not_judged_are_named_and_never_valid() {
    let acm = "apiVersion: policy.open-cluster-management.io/v1\nkind: Policy\nspec:\n  policy-templates:\n  - objectDefinition:\n      \
               kind: KubeletConfig\n      spec: {kubeletConfig: {maxPods: 1}}\n";
    for (text, place) in [
        (acm, "other.yaml:5: the kubelet settings in `.spec.\"policy-templates\"[0].objectDefinition`"),
        ("kind: EC2NodeClass\nspec: {kubelet: {maxPods: 9}}", "`.spec.kubelet`"),
        ("kind: Kustomization\npatches: [{target: {kind: KubeletConfig}, path: p.yaml}]", "`.patches[0].target`"),
        ("- {op: replace, path: /spec/kubeletConfig/maxPods, value: 1}", "`.[0].path`"),
        ("kind: KubeletConfig\n{{- if .Values.on }}\nspec: [\n", "it is a template"),
        ("maxPods: 9", "check --merge -"),
        ("kind: PerformanceProfile\n{{- if .Values.on }}\nspec: [\n", "it is a template"),
        ("kind: PerformanceProfile\nspec: {cpu: {reserved: 0-1}}", "`.spec`"),
        (&format!("{HEAD}---\nkind: EC2NodeClass\nspec: {{kubelet: {{maxPods: 9}}}}"), "`.spec.kubelet`"),
    ] {
        let checked = check_tree(&[("other.yaml", text)], NOT_KNOWN).says(place).says("Not all checked");
        assert!(!checked.said.contains("Valid"), "{}", checked.said);
    }
    let both = format!("{}---\n{acm}", config("a", "worker", "maxPods: 200"));
    check(&both, &[]).exits(NOT_KNOWN).says("Not all checked");
    check(&both, &["--strict"]).exits(REFUSED);
    check_tree(&[("broken.yaml", "kind: KubeletConfig\nspec: [\n")], REFUSED).says("broken.yaml");
}

#[test]
fn another_clusters_config_of_the_same_name_is_judged_on_its_own() {
    check_tree(&[("prod/a.yaml", &config("a", "worker", "maxPods: 250"))], NOT_KNOWN).says("Not all checked");
    let motd = machine_config(serde_json::json!([entry("/etc/motd", "")])).to_string();
    check_tree(&[("dev/motd.json", &motd), ("prod/motd.json", &motd)], 0)
        .says("Skipped 1 other object (MachineConfig)");
    check_tree(&[("prod/a.yaml", &config("a", "worker", "maxPods: many"))], REFUSED).says("prod/a.yaml:7: maxPods");
    check_tree(&[("twin.yaml", &config("a", "worker", "maxPods: 250"))], REFUSED).says("is also given");
}

#[test]
fn a_rollout_policy_that_would_hold_its_pool_or_guard_none_is_refused() {
    let policy = |name: &str, spec: &str| {
        format!(
            "apiVersion: kubelet-agent.io/v1alpha1\nkind: RolloutPolicy\nmetadata: {{name: {name}}}\nspec: {spec}\n"
        )
    };
    check_tree(&[("policy.yaml", &policy("worker", "{steps: [{nodes: 10%}]}"))], 0).says("Valid: no problems");
    for (name, spec, complaint) in [
        ("worker", "{window: {days: [Sat], timeZone: Europe/Berlinn}}", "Berlinn"),
        ("worker", "{steps: [{nodes: 500%}]}", "500%"),
        ("worker", "{setps: []}", "setps"),
        ("worker", "\n  steps:\n  - pause: {duration: 10}", "policy.yaml:6: spec.steps[0].pause.duration: "),
        ("worker", "{checks: [{name: a, prometheus: 'sum((up)'}]}", "lacks a closing )"),
        ("worker", "{checks: [{name: a, prometheus: 'up{job=\"a}'}]}", "lacks a closing \""),
        ("worker", "{checks: [{name: a, prometheus: 'rate(up[5m)]'}]}", "a ) that closes nothing"),
        ("worker", "{checks: [{name: a, object: {apiVersion: v1, kind: Pod, name: a}, cel: obj.x}]}", "uses obj"),
        ("worker", "{canary: {nodeSelector: {matchLabels: {a: b}, matchExpression: []}}}", "matchExpression"),
        ("wroker", "{}", "no pool here is named wroker"),
    ] {
        check_tree(&[("policy.yaml", &policy(name, spec))], REFUSED).says(complaint);
    }
    for (spec, warning) in [
        ("{steps: [{nodes: 50%}, {pause: {}}, {nodes: 10%}]}", "`nodes: 10%` adds no node"),
        ("{checks: [{name: a, prometheus: up}, {name: a, prometheus: down}]}", "two are named"),
        (
            "{steps: [{nodes: 20}, {nodes: 10%}], checks: [{name: a, prometheus: 'up{a=\"\\\")\"} # :)'}]}",
            "no problems",
        ),
    ] {
        check_tree(&[("policy.yaml", &policy("worker", spec))], 0).says(warning);
    }
    check(policy("worker", "{}"), &["--kubelet-version", "1.99"]).exits(NOT_KNOWN).says("Not known");
    check(policy("worker", "{steps: [{nodes: 500%}]}"), &[]).exits(REFUSED).says("500%");
}

#[test]
fn folders_that_link_to_each_other_are_read_once() {
    let top = tempfile::tempdir().unwrap();
    for folder in 0..12 {
        std::fs::create_dir(top.path().join(folder.to_string())).unwrap();
        for other in 0..12 {
            std::os::unix::fs::symlink(format!("../{other}"), top.path().join(format!("{folder}/to-{other}"))).unwrap();
        }
    }
    std::fs::write(top.path().join("7/a.yaml"), config("a", "worker", "maxPods: 200")).unwrap();
    run(Command::new(BINARY).arg("check").arg(top.path()), "").exits(0).says("Valid: no problems");
}

#[test]
fn yaml_from_a_web_page_has_its_odd_character_named() {
    let clean = config("a", "worker", "maxPods: 200\neventBurst: 9");
    for (pasted, named) in [
        (clean.replace("\n    event", "\n\u{a0}\u{a0}\u{a0}\u{a0}event"), "U+00A0"),
        (clean.replace("  ", "\u{a0}\u{a0}"), "U+00A0"),
        (clean.replace("maxPods: ", "maxPods:\u{a0}"), "U+00A0"),
        (format!("```yaml\n{clean}```\n"), "Markdown fence"),
    ] {
        check(&pasted, &[]).exits(REFUSED).says(named);
        check_tree(&[("pasted.yaml", &pasted.replace("name: a", "name: b"))], REFUSED).says(named);
    }
}

#[test]
fn a_drop_in_or_a_template_in_a_folder_is_named_until_it_is_excluded() {
    let files = [
        ("ours.yaml", config("a", "worker", "maxPods: 200")),
        ("nodes/20-pods.conf", format!("{HEAD}maxPods: 9\n")),
        ("nodes/kubelet.yaml.j2", "maxPods: {{ pods }}\n".to_owned()),
        ("nginx.conf", "server { listen 80; }\n".to_owned()),
        ("empty.yaml", "# Nothing yet\n".to_owned()),
    ];
    let checked = check_in(&files, ".").exits(NOT_KNOWN).says("20-pods.conf: it has kubelet settings");
    checked.says("kubelet.yaml.j2").says("--exclude").says("Not all checked: 2 warnings").says("(empty file)");
    check_in(&files, ". --exclude nodes/").exits(0).says("Valid: no problems");
    check_in(&files, ". nodes/20-pods.conf --exclude ./nodes/kubelet.yaml.j2")
        .exits(0)
        .says("20-pods.conf: on its own");
    check_in(&files, ". --exclude .").exits(REFUSED).says("what --exclude leaves");
    check_in(&files, "ours.yaml --exclude ours.yaml").exits(REFUSED).says("what --exclude leaves");
    check_in(&files, ". --exclude nodes/*.conf").exits(2).says("without wildcards");
}

#[test]
fn what_is_excluded_is_no_change_from_an_old_folder() {
    let (a, b) = (config("a", "worker", "maxPods: 200"), config("b", "worker", "podPidsLimit: 4096"));
    let files = [("new/a.yaml", a.clone()), ("new/sub/b.yaml", b.clone()), ("old/a.yaml", a), ("old/sub/b.yaml", b)];
    check_in(&files, "new --exclude new/sub --against old").exits(0).says("nothing to change");
}

#[test]
fn a_later_config_hides_no_invalid_value() {
    let (bad, good) = ("podPidsLimit: lots", "podPidsLimit: 4096");
    let later = base(good).replace("\"test\"", "\"z\"");
    for (first, second) in [(config("a", "worker", bad), config("z", "worker", good)), (base(bad), later)] {
        let files = [("a.yaml", first), ("z.yaml", second)];
        check_in(&files, ".").exits(REFUSED).says("error: ./a.yaml:").says("Refused: 1 error");
    }
}

#[test]
fn an_object_gets_the_same_verdict_alone_and_in_a_folder() {
    let good = config("a", "worker", "maxPods: 200");
    let pool = "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfigPool\nmetadata: {name: p}\n";
    let never = "{matchExpressions: [{key: a, operator: Exists}, {key: a, operator: DoesNotExist}], matchLabels";
    let with_nodes = |expression: &str| format!("{pool}spec: {{nodeSelector: {{matchExpressions: [{expression}]}}}}");
    for (text, complaint) in [
        (good.replace("matchLabels", "matchLabel"), "matchLabel"),
        (good.replace("{matchLabels", "{matchExpression: [], matchLabels"), "matchExpression"),
        (good.replace("{matchLabels", never), "no labels can satisfy"),
        (good.replace("io/worker", "io/my worker"), "cannot be a label's key"),
        (good.replace("''}", "'a, b'}"), "cannot be a value of the label"),
        (with_nodes("{key: node-role.kubernetes.io/, operator: DoesNotExist}"), "cannot be a label's key"),
        (with_nodes("{key: tier, operator: NotIn, values: ['db,cache']}"), "cannot be a value of the label tier"),
        (with_nodes("{key: tier, operator: Exists, values: [batch]}"), "takes no values"),
        (good.replace("  machineConfigPoolSelector", "#"), "selects no MachineConfigPool"),
        (good.replace("name: a", "name: More_Pods"), "metadata.name"),
        (good.replace("{name: a}", "{name: a, labels: {team: a b}}"), "metadata.labels"),
        (good.replace("{name: a}", "{name: a, annotations: {a note: b}}"), "metadata.annotations"),
        (good.replace("{name: a}", "{}"), "metadata.name"),
        (good.replace("{name: a}", "{name: a, lables: {team: a}}"), "did you mean labels?"),
        (good.replace("{name: a}", "{name: a, paused: true}"), "metadata.paused"),
        (format!("{good}\nmaxPods: 200"), "no such key at this level"),
        (format!("{pool}spec: {{}}\npaused: true"), "no such key at this level"),
        (format!("{pool}spec: {{nodeSelector: null, matchLabels: {{a: b}}}}"), "under its selector"),
        (format!("{}spec: {{config: null, storage: {{}}}}", pool.replace("Pool", "")), "under spec.config"),
        (format!("{}spec: {{config: {{files: []}}}}", pool.replace("Pool", "")), "under spec.config.storage"),
        (good.replace("metadata:", "metdata:"), "did you mean metadata?"),
        (good.replace("{name: a}", "{name: a, labels: {tier: 1}}"), "metadata.labels.tier"),
        (format!("{pool}spec: {{paused: 'true'}}"), "spec.paused"),
        (good.replace("kind: KubeletConfig", "kind: KubletConfig"), "did you mean KubeletConfig?"),
        ("apiVersion: kubelet-agent.io/v1alpha1\nkind: Rollout".to_owned(), "did you mean RolloutPolicy?"),
        (pool.replace("p}", "p, annotations: {kubelet-agent.io/saok: 1m}}\nspec: {}"), "kubelet-agent.io/soak?"),
        (format!("{pool}spec: {{maxUnavailible: 1}}"), "did you mean maxUnavailable?"),
    ] {
        for words in ["a.yaml", "."] {
            check_in(&[("a.yaml", text.clone())], words).exits(REFUSED).says(complaint).says("Refused: 1 error");
        }
    }
}
