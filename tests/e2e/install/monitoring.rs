use std::process::Command;

use crate::support::*;

const API: &str = "/apis/machineconfiguration.openshift.io/v1";
const ARGO_CD: &str = include_str!("../../../packaging/monitoring/argocd-health.yaml");

#[test]
fn the_argo_cd_check_and_the_agents_metrics_follow_a_rollout() {
    let lab = Lab::up(1);
    lab.install_api();
    let node = lab.node(1);
    node.install_agent();
    node.wait_reason("NoDesiredConfig");
    node.settings("[metrics]\nlisten = '127.0.0.1:9753'");
    let _controller = lab.spawn_cli(&["controller"]);
    let page = || wait_for("the metrics", || node.try_sh("curl -fsS 127.0.0.1:9753/metrics").result());
    let shows = |sample: &str| wait_for(sample, || Some(page()).filter(|page| page.lines().any(|line| line == sample)));
    let health_is = |path: &str, status: &str| {
        wait_for(&format!("{path} to be {status}"), || {
            let found = health(&lab.try_get(&format!("{API}/{path}"))?);
            if found == status { Ok(()) } else { Err(found) }
        });
    };

    health_is("machineconfigpools/worker", "Healthy");
    lab.patch(&format!("{API}/machineconfigpools/worker"), &json!({"spec": {"paused": true}}));
    let stored = lab.apply(&worker_config("tuning", &json!({"maxPods": 42})));
    assert_eq!(health(&stored), "Progressing");
    health_is("kubeletconfigs/tuning", "Healthy");
    health_is("machineconfigpools/worker", "Suspended");
    assert_eq!(
        health(&lab.patch(&format!("{API}/machineconfigpools/worker"), &json!({"spec": {"paused": false}}))),
        "Progressing"
    );
    health_is("machineconfigpools/worker", "Healthy");
    assert_eq!(node.max_pods(), 42);
    shows(r#"kubelet_agent_state{state="Done"} 1"#);
    shows("kubelet_agent_rollbacks_total 0");

    lab.apply(&worker_config("tuning", &serde_saphyr::from_str(FATAL_LINES).unwrap()));
    health_is("machineconfigpools/worker", "Degraded");
    shows(r#"kubelet_agent_state{state="Degraded"} 1"#);
    shows("kubelet_agent_rollbacks_total 1");

    lab.apply(&worker_config("tuning", &json!({"MaxPods": 42})));
    health_is("kubeletconfigs/tuning", "Degraded");
}

/// Runs our check on an object, in the Lua that Argo CD implements.
fn health(object: &Value) -> String {
    let key = format!(
        "resource.customizations.health.machineconfiguration.openshift.io_{}",
        object["kind"].as_str().unwrap()
    );
    let patch: Value = serde_saphyr::from_str(ARGO_CD).unwrap();
    let program =
        format!("obj = {}\nprint((function()\n{}end)().status)", lua(object), patch["data"][key].as_str().unwrap());
    run_with_input(Command::new("lua5.1").arg("-"), program).ok()
}

fn lua(value: &Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::Array(items) => format!("{{{}}}", items.iter().map(|item| lua(item) + ",").collect::<String>()),
        Value::Object(map) => {
            format!("{{{}}}", map.iter().map(|(key, item)| format!("[{key:?}]={},", lua(item))).collect::<String>())
        }
        scalar => scalar.to_string(),
    }
}
