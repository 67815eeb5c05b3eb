//! The agent's own metrics.

use super::{adopted, max_pods};
use crate::support::*;

#[test]
fn metrics_are_off_the_network_until_asked_for_and_count_what_happened() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    assert!(!node.sh("ss -Hltnp").contains("kubelet-agent"));
    node.settings("metrics.listen = '127.0.0.1:9753'");
    node.desire(&machine_config("good", &max_pods(50)));
    node.wait_done("good");
    node.write(KUBELET_CONF, max_pods(51));
    node.wait_reason("Drift");
    node.desire(&machine_config("invalid", &kubelet_conf("MaxPods: 1")));
    node.wait_reason("InvalidConfig");
    node.desire(&machine_config("fatal", &kubelet_conf(FATAL_LINES)));
    node.wait_reason("RolledBack");

    let metrics = node.sh("curl -fsS 127.0.0.1:9753/healthz 127.0.0.1:9753/metrics");
    let value = |name: &str| -> i64 {
        let line = metrics.lines().find_map(|line| line.strip_prefix(&format!("kubelet_agent_{name} ")));
        line.unwrap_or_else(|| panic!("no {name} in {metrics}")).parse().unwrap()
    };
    assert_eq!([value(r#"state{state="Degraded"}"#), value(r#"state{state="Done"}"#)], [1, 0]);
    let applies = ["applied", "refused", "rolled_back", "failed"]
        .map(|result| value(&format!("applies_total{{result=\"{result}\"}}")));
    assert_eq!(applies, [3, 1, 1, 0], "the adoption, the change and the repair were applied");
    assert_eq!([value("rollbacks_total"), value("drift_total"), value("apply_duration_seconds_count")], [1, 1, 3]);
    assert!(value("api_last_contact_timestamp_seconds") > 1_000_000_000);

    node.desire(&machine_config("other-port", &kubelet_conf("healthzPort: 9000")));
    node.wait_done("other-port");
    node.sh("systemctl stop kubelet");
    node.settings("metrics.listen = '127.0.0.1:9000'");
    node.wait_annotations("a warning", |seen| seen.get(annotations::WARNINGS).contains("that port is the kubelet's"));
    assert!(!node.sh("ss -Hltnp").contains("kubelet-agent"));
}
