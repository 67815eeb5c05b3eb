//! The agent's parsers, compiled from its source without the rest: instrumenting kube and zbus would take minutes.

#![allow(dead_code, unused_imports, reason = "the rest of the agent uses them")]

#[path = "../../agent/src/contract/mod.rs"]
pub mod contract;

#[path = "../../agent/src/kubelet/mod.rs"]
pub mod kubelet;

#[path = "../../agent/src/machine_config/mod.rs"]
pub mod machine_config;

pub fn faults_of_expression(text: &str) -> Vec<String> {
    let overlay = serde_json::json!({"maxPods": text, "kubeReserved": {"memory": text}});
    let requests = overlay.as_object().map(kubelet::sizing::requests).unwrap_or_default();
    requests.iter().filter_map(|request| request.fault()).map(|fault| fault.to_string()).collect()
}
