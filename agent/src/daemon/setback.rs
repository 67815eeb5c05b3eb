//! Keeps the daemon from repeating what has just failed, and from fighting another writer for ever.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::backoff::Backoff;
use crate::contract::reason::{Code, NodeState, Reason};
use crate::kubelet::inputs::Inputs;
use crate::machine_config::desired::Desired;
use crate::settings::Settings;

/// What an attempt depended on that we can see change. A change in any of it is worth a new attempt at once.
#[derive(Clone, PartialEq)]
pub struct Circumstances {
    pub desired: Desired,
    pub settings: Settings,
    pub disk: Inputs,
    pub binary: Option<String>,
    pub healthy: bool,
    pub retries: u64,
}

/// An attempt that failed without marking its config as bad. The cause, such as a missing file, a full disk or a
/// PodDisruptionBudget, cannot be watched, so it is tried again after growing pauses.
pub struct Setback {
    pub circumstances: Circumstances,
    pub reason: Reason,
    pub retry_at: Instant,
    backoff: Backoff,
}

impl Setback {
    /// `touched` says that the attempt restarted the kubelet, which makes another one expensive.
    pub fn after(earlier: Option<Self>, circumstances: Circumstances, reason: Reason, touched: bool) -> Self {
        let same =
            earlier.filter(|it| it.circumstances.desired == circumstances.desired && it.reason.code == reason.code);
        let mut backoff = same.map(|earlier| earlier.backoff).unwrap_or_default();
        let (first, most) = match &reason.code {
            _ if touched => (20, 900),
            Code::DrainFailed => (10, 120),
            code if code.state() == NodeState::Unreconcilable => (10, 300),
            _ => (2, 20),
        };
        let retry_at = Instant::now() + backoff.next(Duration::from_secs(first), Duration::from_secs(most));
        Self { circumstances, reason, retry_at, backoff }
    }

    pub fn holds(&self, now: &Circumstances) -> bool {
        self.circumstances == *now && Instant::now() < self.retry_at
    }
}

const MOST_REPAIRS: usize = 5;
const FIGHT_WINDOW: Duration = Duration::from_secs(60);

/// The repairs made to one config.
#[derive(Default)]
pub struct Fight {
    repairs: VecDeque<Instant>,
    /// Repairs since the config was last seen in place. Slow restarts would never fill the window.
    in_a_row: usize,
    given_up: bool,
}

impl Fight {
    /// Whether another repair may be made now. Once the answer is no, it stays no.
    pub fn allows_repair(&mut self, now: Instant) -> bool {
        self.repairs.retain(|repair| now.duration_since(*repair) < FIGHT_WINDOW);
        self.given_up |= self.repairs.len().max(self.in_a_row) >= MOST_REPAIRS;
        !self.given_up
    }

    pub fn repaired(&mut self, now: Instant) {
        self.repairs.push_back(now);
        self.in_a_row += 1;
    }

    pub fn held(&mut self) {
        self.in_a_row = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repairs_allowed(every: u64, holds: bool) -> usize {
        let (mut fight, start) = (Fight::default(), Instant::now());
        let mut repair = |now| {
            if holds {
                fight.held();
            }
            fight.allows_repair(now).then(|| fight.repaired(now))
        };
        (0..50).filter_map(|n| repair(start + Duration::from_secs(n * every))).count()
    }

    #[test]
    fn five_repairs_within_a_minute_or_five_that_never_held_end_a_fight() {
        assert_eq!((repairs_allowed(10, true), repairs_allowed(13, true), repairs_allowed(13, false)), (5, 50, 5));
    }
}
