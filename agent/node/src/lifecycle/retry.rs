//! Keeps the daemon from repeating what has just failed.

use std::time::Duration;

use agent_api::condition::Condition;
use agent_api::reason::Code;
use agent_client::backoff::Backoff;
use agent_config::kubelet::inputs::Inputs;
use agent_config::machine_config::desired::Desired;
use agent_config::settings::Settings;
use tokio::time::Instant;

use super::observation::{KubeletObservation, NodeObservation, Wanted};
use super::outcome::Outcome;

/// For trouble that no watch covers.
pub const RETRY: Duration = Duration::from_secs(10);

/// What an attempt depended on that we can see change. A change in any of it is worth a new attempt at once.
#[derive(Clone, Debug, PartialEq)]
pub struct RetryKey {
    pub desired: Option<Desired>,
    settings: Settings,
    disk: Inputs,
    next_flags: Option<Vec<String>>,
    /// The kubelet has read what is on disk.
    loaded: bool,
    binary: Option<String>,
    healthy: bool,
    retries: u64,
    awaits_order: bool,
    spares_pods: bool,
    /// Its labels and pod CIDRs bear on a review.
    node_is_known: bool,
}

impl RetryKey {
    pub fn new(node: &NodeObservation, kubelet: &KubeletObservation, desired: Option<&Desired>) -> Self {
        Self {
            desired: desired.cloned(),
            settings: node.settings.clone(),
            disk: kubelet.disk.clone(),
            next_flags: kubelet.next_flags.args.clone(),
            loaded: kubelet.loaded.as_ref() == Some(&kubelet.disk),
            binary: kubelet.binary.clone(),
            healthy: kubelet.is_healthy(),
            retries: node.state.retries,
            awaits_order: node.awaits_order(),
            spares_pods: node.order.as_ref().is_some_and(|order| order.spares_pods),
            node_is_known: node.wanted != Wanted::Unknown,
        }
    }
}

/// An attempt that failed. Its cause, such as a missing file, a full disk or a PodDisruptionBudget, cannot be watched,
/// so it is tried again after growing pauses, unless its config is known to be bad.
#[derive(Clone, Debug)]
pub struct RetryState {
    pub retry_key: RetryKey,
    pub why: Condition,
    pub retry_at: Instant,
    backoff: Backoff,
}

impl RetryState {
    /// `None` if `outcome` is no failure.
    pub fn after(earlier: Option<Self>, retry_key: RetryKey, outcome: &Outcome, now: Instant) -> Option<Self> {
        let why = outcome.failure()?.clone();
        let same = earlier.filter(|it| it.retry_key.desired == retry_key.desired && it.why.code == why.code);
        let mut backoff = same.map(|earlier| earlier.backoff).unwrap_or_default();
        let (first, most) = match outcome {
            // Each try restarts the kubelet.
            Outcome::RolledBack(_) | Outcome::RollbackPending(_) => (20, 900),
            Outcome::Refused(_) => (10, 300),
            _ if why.code == Code::WaitingForPool => (10, 300),
            _ if why.code == Code::DrainFailed => (10, 120),
            _ => (2, 20),
        };
        let retry_at = now + backoff.next(Duration::from_secs(first), Duration::from_secs(most));
        Some(Self { retry_key, why, retry_at, backoff })
    }

    pub fn holds(&self, retry_key: &RetryKey, now: Instant) -> bool {
        self.retry_key == *retry_key && now < self.retry_at
    }

    pub(crate) fn is_about(&self, desired: &Desired) -> bool {
        self.retry_key.desired.as_ref() == Some(desired)
    }
}
