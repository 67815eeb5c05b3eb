//! What rendering a pool comes to.

use agent_config::kubelet::problem::Problem;
use agent_config::machine_config::desired::Desired;
use agent_config::openshift::McdUpdate;
use agent_rollout::render::Conflict;

pub(super) enum PoolConfig {
    Ours(Desired),
    /// The blank config of a pool that selects no KubeletConfig and no MachineConfig.
    WithoutSources(Desired),
    OfOpenShift {
        desired: Desired,
        update: McdUpdate,
    },
    /// The pool keeps its present config, for this reason.
    Held(String),
}

/// A problem of an object, whatever the nodes are like.
#[derive(PartialEq)]
pub struct Finding {
    pub kind: &'static str,
    pub name: String,
    pub problem: Problem,
    /// For a value that another KubeletConfig overrides.
    pub conflict: Option<Conflict>,
}

/// Several pools find the same problem.
pub(super) fn add(findings: &mut Vec<Finding>, kind: &'static str, name: &str, problem: Problem) {
    let finding = Finding { kind, name: name.to_owned(), problem, conflict: None };
    if !findings.contains(&finding) {
        findings.push(finding);
    }
}
