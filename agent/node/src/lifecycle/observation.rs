//! What is known of the node at one moment. Observing changes nothing, on the host or in the stored state.

use agent_api::order::{Order, OrderState};
use std::collections::BTreeSet;
use std::time::Duration;

use agent_api::digest::Digest;
use agent_api::node::McdStatus;
use agent_api::probation::PendingChecks;
use agent_api::reason::Reason;
use agent_api::report::Mode;
use agent_config::kubelet::effective::{Effective, same_meaning};
use agent_config::kubelet::inputs::Inputs;
use agent_config::machine_config::desired::Desired;
use agent_config::settings::Settings;
use jiff::Timestamp;

use crate::host::installer_pod::InstallerPod;
use crate::host::layout::Layout;
use crate::host::next_flags::NextFlags;
use crate::host::service::{Life, Status};
use crate::state::model::{AppliedConfig, Failure, State};

/// The input of `next_step`, and of the node's report: the host, the stored state, and what the API server says.
#[derive(Clone, Debug)]
pub struct NodeObservation {
    pub role: Role,
    pub daemon_running: bool,
    pub shutting_down: bool,
    /// This process has been asked to end.
    pub stopping: bool,
    pub mode: Mode,
    pub paused: Option<Timestamp>,
    pub installer_pod: InstallerPod,
    /// The last that were valid.
    pub settings: Settings,
    pub invalid_settings: Option<Reason>,
    pub state: State,
    /// The lock or the state file cannot be used, so nothing may change.
    pub state_unreadable: Option<Reason>,
    pub state_unsaved: Option<Reason>,
    /// `None` if the kubelet was not observed, as while the journal holds a change.
    pub kubelet: Option<Result<KubeletObservation, Reason>>,
    /// The fields of the applied config that a flag or another drop-in overrides.
    pub overridden: Vec<String>,
    pub probation: ProbationFinding,
    /// What keeps a rollout from going on past the config that is on probation.
    pub doubts: PendingChecks,
    /// How long until an observation could settle what has become of the pods.
    pub verdict_due_in: Option<Duration>,
    pub wanted: Wanted,
    /// The wanted config has run here before, or sets nothing. It is worked out only while the installer pod is
    /// missing.
    pub wanted_is_a_rollback: bool,
    /// Our controller's order, as last seen. It stays through an outage.
    pub order: Option<Order>,
    /// The value of the Node's retry annotation.
    pub retry: Option<String>,
    pub cordoned_by_us: bool,
    /// It takes pods, and they have another node to go to.
    pub can_be_cordoned: bool,
    pub mcd: McdStatus,
}

/// Which kind of process observes the node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Daemon,
    /// `recover --guard`, which sees a command's change through while no daemon runs. It follows and repairs nothing.
    Recovery,
    /// Observes once, and ends.
    Command,
}

/// What this node should run. Through an outage it stays what it last was.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Wanted {
    /// Not heard yet.
    #[default]
    Unknown,
    Nothing,
    Config {
        name: Option<String>,
        content: Box<Result<Desired, Reason>>,
    },
}

/// The kubelet's part of a [`NodeObservation`]. What is on disk need not be what the running kubelet loaded.
#[derive(Clone, Debug)]
pub struct KubeletObservation {
    pub layout: Layout,
    pub status: Status,
    /// Why it is not healthy, with the error from its log if there is one.
    pub trouble: Option<Reason>,
    /// Its config files as they are now, and the flags of the running process.
    pub disk: Inputs,
    /// Changes whenever one of those files is touched.
    pub disk_stamp: Digest,
    pub next_flags: NextFlags,
    /// What the running process loaded. `None` if it is down, or a file is newer than it and we have no record.
    pub loaded: Option<Inputs>,
    /// Changes when its binary is upgraded.
    pub binary: Option<String>,
    /// It has yet to start in this boot, and the pre-start hook will put its files right when it does.
    pub awaits_prestart_hook: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ProbationFinding {
    /// There is no probation, or nothing has come of it so far.
    #[default]
    Nothing,
    /// It began in an earlier boot.
    Rebooted,
    PodsLost(Reason),
    /// The processes that have crashed are not those on record.
    Crashes(BTreeSet<String>),
    Failed(Failure),
    /// It has failed under a live kubelet, and this is what a rollback would do.
    TooCostly {
        failure: Failure,
        cost: String,
    },
    /// The kubelet fails on a checkpoint that a reboot has made stale, which says nothing about the config.
    Excused,
    Passed {
        api_in_reach: bool,
    },
}

impl Wanted {
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Config { name, .. } => name.clone(),
            Self::Unknown | Self::Nothing => None,
        }
    }

    pub fn content(&self) -> Option<&Result<Desired, Reason>> {
        match self {
            Self::Config { content, .. } => Some(content),
            Self::Unknown | Self::Nothing => None,
        }
    }

    pub fn desired(&self) -> Option<&Desired> {
        self.content()?.as_ref().ok()
    }
}

impl NodeObservation {
    pub fn kubelet(&self) -> Option<&KubeletObservation> {
        self.kubelet.as_ref()?.as_ref().ok()
    }

    /// Whether the kubelet's files are held to a config, by us or by OpenShift.
    pub(crate) fn is_managed(&self) -> bool {
        self.role == Role::Daemon && self.state.managed && self.paused.is_none()
    }

    /// Whether a difference between the kubelet's files and the applied config counts as drift now.
    pub(crate) fn watches_for_drift(&self, kubelet: &KubeletObservation) -> bool {
        self.state.current.desired().is_some() && self.is_managed() && !kubelet.awaits_prestart_hook
    }

    /// Whether the change to the wanted config must wait for a new order of the controller. A node that runs no config
    /// of a pool, as after it was imaged anew, takes a spent order too.
    pub(crate) fn awaits_order(&self) -> bool {
        let Some((desired, order)) = self.pending().zip(self.order.as_ref()) else { return false };
        let is_spent = self.state.applied().is_some_and(|it| it.desired.pool_owned && order.is_spent(Some(it.at)));
        // An order for another config means that the wanted one is about to be replaced.
        desired.name.as_ref() != Some(&order.config) || order.state == OrderState::Withdrawn || is_spent
    }

    /// The wanted config, unless it is the applied one.
    pub fn pending(&self) -> Option<&Desired> {
        self.wanted.desired().filter(|desired| self.state.current.desired() != Some(desired))
    }
}

impl KubeletObservation {
    pub fn is_healthy(&self) -> bool {
        self.trouble.is_none()
    }

    /// The files and flags that the kubelet would have if it started now.
    pub fn at_next_start(&self) -> Inputs {
        let mut inputs = self.disk.clone();
        if let Some(args) = &self.next_flags.args {
            inputs.args.clone_from(args);
        }
        inputs
    }

    /// Now, or from its next start.
    pub fn has_secrets(&self) -> bool {
        let next = self.at_next_start();
        self.loaded.iter().chain([&self.disk, &next]).any(|it| Effective::as_far_as_possible(it).0.has_secrets())
    }

    pub fn is_stopped(&self) -> bool {
        self.status.life == Life::Stopped
    }

    /// Whether it is running with all that the applied config asks for.
    pub fn runs(&self, current: &AppliedConfig) -> bool {
        match &self.loaded {
            Some(loaded) => current.target(loaded).is_some_and(|it| same_meaning(&it.inputs, loaded)),
            None => current.desired().is_some_and(Desired::asks_for_nothing),
        }
    }
}
