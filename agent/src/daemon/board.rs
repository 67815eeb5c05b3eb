//! What the daemon's loops share.

use std::net::SocketAddr;

use jiff::Timestamp;
use tokio::sync::{Notify, watch};

use super::metrics::Metrics;
use super::supervisor;
use crate::cluster::own_node::OwnNode;
use crate::contract::reason::{NodeState, Reason};
use crate::contract::report::Report;
use crate::machine_config::desired::Desired;
use crate::state::status_file;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Contact {
    #[default]
    NotYet,
    Lost {
        since: Timestamp,
    },
    /// The API answers, and our Node is not registered.
    NoNode,
    Node(OwnNode),
}

impl Contact {
    pub fn node(&self) -> Option<&OwnNode> {
        match self {
            Self::Node(node) => Some(node),
            _ => None,
        }
    }
}

/// What this node should run. Through an outage it stays what it last was.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Want {
    /// Not heard yet.
    #[default]
    Unknown,
    Nothing,
    Config {
        name: Option<String>,
        content: Box<Result<Desired, Reason>>,
    },
}

impl Want {
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Config { name, .. } => name.clone(),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Board {
    pub contact: watch::Sender<Contact>,
    pub want: watch::Sender<Want>,
    /// What the Node should say.
    pub report: watch::Sender<Option<Report>>,
    pub listen: watch::Sender<Option<SocketAddr>>,
    pub stopping: watch::Sender<bool>,
    /// Asks for a pass.
    pub wake: Notify,
    pub metrics: Metrics,
    last_posted: watch::Sender<Option<Report>>,
}

impl Board {
    pub async fn stopped(&self) {
        // The sender is ours, so this cannot fail.
        self.stopping.subscribe().wait_for(|stopping| *stopping).await.map(drop).unwrap_or_default();
    }

    pub fn set_want(&self, want: Want) {
        if want != Want::Unknown && *self.want.borrow() != want {
            self.wake.notify_one();
        }
        self.want.send_replace(want);
    }

    /// Says it once in the log, in `systemctl status` and for `status`; and on the Node, if it is `for_node`.
    pub fn post(&self, report: Report, for_node: bool) {
        if for_node {
            self.report.send_if_modified(|slot| slot.replace(report.clone()).as_ref() != Some(&report));
        }
        let last = self.last_posted.send_replace(Some(report.clone()));
        if last.as_ref() == Some(&report) {
            return;
        }
        self.metrics.set_state(report.state);
        if let Err(error) = status_file::write(&report) {
            log::warn!("`kubelet-agent status` will be out of date: {error}");
        }
        let headline = report.headline();
        if last.is_some_and(|last| last.state == report.state && last.headline() == headline) {
            return;
        }
        supervisor::status(&format!("{}: {headline}", report.state));
        let level = match report.state {
            NodeState::Degraded | NodeState::Unreconcilable => log::Level::Error,
            NodeState::Done | NodeState::Working => log::Level::Info,
        };
        let (state, code) = (report.state.to_string(), report.reason.as_ref().map(|reason| reason.code.to_string()));
        let (code, config) = (code.unwrap_or_default(), report.observed_config.unwrap_or_default());
        log::log!(level, state = state.as_str(), code = code.as_str(), config = config.as_str(); "{state}: {headline}");
    }
}
