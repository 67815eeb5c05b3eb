//! The files in packaging/ stay in step with the code.

use std::path::Path;
use std::process::Command;

use agent_config::settings::Settings;

use crate::support::{BINARY, run};

#[path = "../../packaging/generator/files.rs"]
mod generated;

#[tokio::test]
async fn the_kustomize_bases_and_the_chart_are_current() {
    for (path, expected) in generated::all().await.unwrap() {
        let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging").join(&path));
        assert!(text.unwrap() == expected, "{path} is stale: cargo run --example generate-packaging");
    }
    let chart = include_str!("../../packaging/helm/kubelet-agent/Chart.yaml");
    assert_eq!(chart.matches(&format!("ersion: {}\n", env!("CARGO_PKG_VERSION"))).count(), 2);
}

#[test]
fn settings_for_every_node_are_checked_and_reach_the_daemonset_as_written() {
    let manifests = |settings: &str| run(Command::new(BINARY).args(["manifests", "--settings", "-"]), settings);
    let printed = manifests("# $(HOME) \"x\"\r\n[metrics]\nlisten = '[::]:9753'\n").exits(0).stdout;
    let daemon_set: serde_json::Value = serde_saphyr::from_str(printed.rsplit("\n---\n").next().unwrap()).unwrap();
    let container = &daemon_set["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["env"][1]["value"], "# $$(HOME) \"x\"\r\n[metrics]\nlisten = '[::]:9753'\n");
    assert_eq!(container["ports"][0]["containerPort"], 9753);
    for (settings, complaint) in [
        ("\nalow = []", "line 2: unknown field `alow`"),
        ("node_name = 'a'", "the same name"),
        ("metrics.listen = '[::]:10250'", "a port of the kubelet's"),
        ("allow = ['readonlyPort']", "did you mean readOnlyPort?"),
    ] {
        let refused = manifests(settings).exits(1);
        assert!(refused.stdout.is_empty() && refused.said.contains(complaint), "{}", refused.said);
    }
}

#[test]
fn in_the_probes_namespace_the_controller_runs_no_probe() {
    let manifests = |flags: &str| run(Command::new(BINARY).arg("manifests").args(flags.split(' ')), "");
    let in_the_probes = manifests("-n kubelet-agent-probe").exits(0);
    assert!(in_the_probes.said.contains("will run no probe"));
    assert_eq!(in_the_probes.stdout, manifests("-n kubelet-agent-probe --no-probe").exits(0).stdout);
}

#[test]
fn the_settings_file_shows_real_settings_and_their_defaults() {
    let read = |uncomment: fn(&str) -> bool| {
        let lines = include_str!("../../packaging/config.toml").lines();
        let lines =
            lines.map(|line| line.strip_prefix('#').filter(|it| it.contains(" = ") && uncomment(it)).unwrap_or(line));
        Settings::from_fragments(&[("config.toml".into(), lines.collect::<Vec<_>>().join("\n"))]).unwrap()
    };
    assert_eq!(read(|_| false), Settings::default());
    assert_eq!(read(|line| !line.contains("example")), Settings::default());
    assert!(read(|_| true).metrics.listen.is_some());
}

#[test]
fn the_krew_manifest_names_an_archive_that_has_the_binary() {
    let folder = tempfile::tempdir().unwrap();
    let binary = folder.path().join("kubelet-agent-1.2.3-arm64");
    std::fs::write(&binary, "a binary").unwrap();
    let krew = Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/krew");
    run(Command::new(krew).arg("https://releases.example/1/").arg(binary), "").exits(0);

    let manifest = std::fs::read_to_string(folder.path().join("kubelet-agent.yaml")).unwrap();
    let spec = serde_saphyr::from_str::<serde_json::Value>(&manifest).unwrap()["spec"].take();
    let platform = &spec["platforms"][0];
    assert_eq!([&spec["version"], &platform["selector"]["matchLabels"]["arch"]], ["v1.2.3", "arm64"]);
    let [uri, sum, bin] = ["uri", "sha256", "bin"].map(|key| platform[key].as_str().unwrap());
    let archive = uri.strip_prefix("https://releases.example/1/").unwrap();
    let script = format!("echo '{sum} {archive}' | sha256sum --quiet -c && tar -xzOf {archive} {bin}");
    assert_eq!(run(Command::new("sh").args(["-c", &script]).current_dir(&folder), "").exits(0).stdout, "a binary");
}
