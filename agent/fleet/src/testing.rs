//! Nodes with reports, for unit tests.

use agent_api::VERSION;
use agent_api::object::Object;
use agent_api::reason::{Code, Reason};
use agent_api::report::Mode;
use agent_config::kubelet::inputs::Inputs;
use agent_config::kubelet::testing::host;
use agent_config::kubelet::version::Version;
use agent_config::machine_config::desired::Desired;
use agent_config::openshift::policy::GatedFile;
use agent_config::plan::past::{FailedConfig, Past};
use agent_config::plan::{HostFacts, NodeInput, NodePolicy};
use agent_config::settings::DrainPolicy;
use serde_json::{Value, json};

use super::member::Member;
use super::report::{FORMAT, Kubelet, KubeletState, NodeReport, Process, RunningValues};

/// A node of Kubernetes 1.34 that is `Done` on `rendered-old`.
#[derive(Default)]
pub struct Reported {
    pub main: &'static str,
    /// The lines of our drop-in.
    pub ours: Option<&'static str>,
    /// Of others, by their names.
    pub drop_ins: &'static [(&'static str, &'static str)],
    pub flags: &'static str,
    /// Its label `role`.
    pub role: &'static str,
    pub observes: bool,
    pub drain: DrainPolicy,
    pub failed: Option<Desired>,
}

pub fn object(json: Value) -> Object {
    serde_json::from_value(json).unwrap()
}

/// What the agent of this node would report.
pub fn report(node: &NodeInput) -> NodeReport {
    let agent = json!({
        "state": "Done", "currentConfig": "rendered-old", "agentVersion": VERSION, "overridden": [], "unverified": [],
        "mode": node.mode,
    });
    let process = Process {
        state: KubeletState::Running,
        kubeconfig: None,
        running: RunningValues::Closed(String::new()),
        not_started: Default::default(),
        files: Vec::new(),
        hides_flags: false,
    };
    let facts = HostFacts { version: node.disk.version, ..HostFacts::default() };
    NodeReport {
        format: FORMAT,
        agent: serde_json::from_value(agent).unwrap(),
        boot_id: String::new(),
        kubelet: Some(Kubelet::new(process, node, facts)),
        policy: node.policy.clone(),
        gated: if node.mode == Mode::Observe { GatedFile::ALL.into() } else { [].into() },
        past: node.past.clone(),
        history: Vec::new(),
    }
}

/// What a reader of the stored report makes of it.
pub fn read_back(report: &NodeReport) -> NodeInput {
    let report = NodeReport::read(&serde_json::to_string(report).unwrap()).unwrap();
    report.node_input(report.kubelet.as_ref().unwrap())
}

impl Reported {
    pub fn node_input(&self) -> NodeInput {
        let mut drop_ins = self.drop_ins.to_vec();
        drop_ins.extend(self.ours.map(|lines| ("99-kubelet-agent", lines)));
        let disk = Inputs { version: Some(Version::new(34)), ..host(self.main, &drop_ins, self.flags) };
        let reason = Reason::new(Code::RolledBack, "it failed here");
        NodeInput {
            mode: if self.observes { Mode::Observe } else { Mode::Apply },
            policy: NodePolicy { drain: self.drain, ..NodePolicy::default() },
            past: Past {
                failed: self.failed.iter().map(|it| FailedConfig::new(it, &reason)).collect(),
                ..Past::default()
            },
            ..NodeInput::new(disk)
        }
    }

    pub fn member(self) -> Member {
        let report = report(&self.node_input());
        let mut annotations = report.agent.annotations();
        annotations.retain(|_, value| value.is_some());
        let node = json!({"metadata": {"name": "a", "labels": {"role": self.role}, "annotations": annotations}});
        let mut member = Member::from_node(serde_json::from_value(node).unwrap(), jiff::Timestamp::UNIX_EPOCH);
        member.report = Ok(report);
        member
    }
}
