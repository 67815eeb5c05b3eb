//! What `explain` knows of a kubelet.

use std::collections::BTreeMap;

use agent_api::node::OwnNode;
use agent_config::kubelet::inputs::Inputs;
use agent_config::kubelet::outward::Outward;
use agent_config::kubelet::sizing::Sizing;
use agent_config::plan::HostFacts;
use agent_fleet::authorship::Authorship;
use agent_fleet::masking::MaskedInputs;
use agent_fleet::member::UnknownReason;
use agent_fleet::report::{KubeletState, NodeReport};
use anyhow::Context as _;
use serde_json::Value;

/// All that an answer is drawn from, on the host or from its report.
pub(crate) struct Observation {
    pub disk: Inputs,
    pub loaded: Option<Inputs>,
    /// Or why it is closed.
    pub configz: Result<Value, String>,
    /// What shows without it.
    pub outward: Outward,
    pub not_started: BTreeMap<String, String>,
    pub host: HostFacts,
    /// `disk` as a report has it.
    pub masked: Option<MaskedInputs>,
    pub sizing: Option<Sizing>,
    pub authorship: Authorship,
}

impl Observation {
    pub(super) fn from_report((node, mut report): (OwnNode, NodeReport)) -> anyhow::Result<Self> {
        let kubelet = report
            .kubelet
            .take()
            .with_context(|| format!("{} is unknown: {}", node.place.name, UnknownReason::NoKubelet))?;
        let configz = kubelet.configz();
        let shows = configz.is_err() && kubelet.state == KubeletState::Running;
        Ok(Self {
            authorship: Authorship::new(&report.node_input(&kubelet), report.agent.current_config.clone()),
            disk: kubelet.disk.inputs(),
            loaded: kubelet.loaded(),
            outward: if shows { Outward::new(&node, kubelet.host.recorded_policies()) } else { Outward::default() },
            configz,
            not_started: kubelet.not_started,
            host: kubelet.host,
            masked: Some(kubelet.disk),
            sizing: kubelet.sizing,
        })
    }
}
