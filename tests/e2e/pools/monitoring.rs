//! The alerts and the dashboard, on a real Prometheus that scrapes the controller and an agent.

use super::objects::*;
use crate::support::*;

const ALERTS: &str = include_str!("../../../packaging/monitoring/alerts.yaml");
const DASHBOARD: &str = include_str!("../../../packaging/monitoring/dashboard.json");

/// It answers at 127.0.0.1:9091/prefix, and scrapes the agents and the controller at 127.0.0.1:8081.
pub fn start_prometheus(lab: &Lab, agents: &[String]) -> Background {
    let config = lab.dir().join("prometheus.yaml");
    let targets = [agents, &["127.0.0.1:8081".to_owned()]].concat();
    let job = json!({"job_name": "ours", "scrape_interval": "1s", "static_configs": [{"targets": targets}]});
    std::fs::write(&config, json!({"scrape_configs": [job]}).to_string()).unwrap();
    let mut command = lab.command("prometheus");
    command.arg("--config.file").arg(config).arg("--storage.tsdb.path").arg(lab.dir().join("tsdb"));
    Background::start(
        command.args(["--web.listen-address=127.0.0.1:9091", "--web.external-url=http://127.0.0.1:9091/prefix"]),
    )
}

fn has_samples(lab: &Lab, query: &str) -> bool {
    let mut curl = lab.command("curl");
    curl.args(["-sS", "--noproxy", "*", "http://127.0.0.1:9091/prefix/api/v1/query", "--data-urlencode"]);
    let Ok(answer) = serde_json::from_str::<Value>(&run(curl.arg(format!("query={query}"))).stdout) else {
        return false;
    };
    assert_eq!(answer["status"], "success", "{query}: {answer}");
    answer["data"]["result"] != json!([])
}

/// The values of `key` in every item of each of `lists`' items.
fn nested<'a>(lists: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    lists.as_array().unwrap().iter().flat_map(move |it| it[key].as_array().unwrap())
}

#[test]
fn every_query_finds_its_metrics_and_what_is_stuck_matches_its_alert() {
    let lab = Lab::up(1);
    let node = lab.node(1);
    lab.install_rbac(&["--crds", "--no-default-pool"]);
    lab.wait_for_crds();
    node.settings("[metrics]\nlisten = '0.0.0.0:9753'\n[probation]\nduration = '0s'");
    node.install_agent();
    node.wait_reason("NoDesiredConfig");
    let _controller = lab.controller(&["--listen=127.0.0.1:8081"]);
    let address = node.object()["status"]["addresses"][0]["address"].as_str().unwrap().to_owned();
    let _prometheus = start_prometheus(&lab, &[format!("{address}:9753")]);
    lab.apply_before_its_pool(&max_pods(50));
    lab.apply(&pool("worker", 1, "0s"));
    lab.wait_for_fleet().exits(0);
    lab.retarget(&max_pods(60));
    lab.wait_for_fleet().exits(0);

    let alerts: Value = serde_saphyr::from_str(ALERTS).unwrap();
    let rules: Vec<_> = nested(&alerts["groups"], "rules").collect();
    let expression = |name: &str| rules.iter().find(|it| it["alert"] == name).unwrap()["expr"].as_str().unwrap();
    let matches_after = |alert: &str, cause: &dyn Fn()| {
        assert!(!has_samples(&lab, expression(alert)), "{alert} matches too soon");
        cause();
        wait_for(alert, || has_samples(&lab, expression(alert)));
    };
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    for target in nested(&dashboard["panels"], "targets") {
        let query = target["expr"].as_str().unwrap().replace("$pool", ".*");
        wait_for(&query, || has_samples(&lab, &query));
    }
    for rule in &rules {
        let (name, query) = (&rule["alert"], rule["expr"].as_str().unwrap());
        wait_for(&format!("{name} to be quiet"), || !has_samples(&lab, query));
    }

    matches_after("KubeletPoolPinned", &|| drop(lab.cli(&["rollout", "undo", "worker"]).ok()));
    lab.wait_for_fleet();
    lab.cli(&["rollout", "retry", "worker"]).ok();
    lab.wait_for_fleet().exits(0);
    matches_after("KubeletValueNotInEffect", &|| {
        node.write("/etc/openshift/kubelet.conf.d/zzz.conf", kubelet_conf("maxPods: 70"));
        node.sh("systemctl restart kubelet");
    });
    matches_after("KubeletNodesPaused", &|| drop(node.agent(&["pause"]).ok()));
    matches_after("KubeletOverrideForgotten", &|| {
        let spec = json!({
            "kubeletConfig": {"maxPods": 40}, "until": "2999-01-01T00:00:00Z", "reason": "a test", "requestedBy": "admin",
        });
        lab.apply(&json!({
            "apiVersion": "kubelet-agent.io/v1alpha1", "kind": "KubeletOverride", "metadata": {"name": "node1"}, "spec": spec,
        }));
    });
    matches_after("KubeletAgentSilent", &|| drop(lab.apply(&bare_node("bare"))));
    matches_after("KubeletRolloutStuck", &|| {
        lab.simulate(&["cordoned", "waiting"]);
        lab.kubectl(&["cordon", "bare"]);
        lab.retarget(&max_pods(61));
    });
    matches_after("KubeletPoolPaused", &|| drop(lab.cli(&["rollout", "pause", "worker"]).ok()));

    let words = ALERTS.split(|c: char| !c.is_alphanumeric() && c != '_');
    for metric in words.filter(|word| word.starts_with("kubelet_agent_")) {
        assert!(has_samples(&lab, metric), "{metric}");
    }
}
