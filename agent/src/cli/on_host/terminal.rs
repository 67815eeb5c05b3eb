//! How a command shows a change as it goes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context as _;
use tokio::signal::unix::{SignalKind, signal};

use crate::apply::change::Observer;
use crate::cli::output;
use crate::contract::reason::Reason;
use crate::state::pause;

/// Prints progress. After a signal it cancels a drain, but lets a proof finish: a closed terminal must not cost a node.
pub struct Terminal {
    interrupted: Arc<AtomicBool>,
    paused_at_start: bool,
}

impl Terminal {
    pub fn hold_signals() -> anyhow::Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signals, interrupted) = (signal(kind).context("cannot listen for signals")?, interrupted.clone());
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    interrupted.store(true, Ordering::Relaxed);
                    output::tell("Stopping as soon as the kubelet is safe.");
                }
            });
        }
        Ok(Self { interrupted, paused_at_start: pause::since().is_some() })
    }
}

impl Observer for Terminal {
    fn progress(&self, reason: Reason) {
        output::tell(&reason.to_string());
    }

    fn cancelled(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed) || (!self.paused_at_start && pause::since().is_some())
    }
}

/// Prints progress, and leaves signals alone.
pub struct Plain;

impl Observer for Plain {
    fn progress(&self, reason: Reason) {
        output::tell(&reason.to_string());
    }

    fn cancelled(&self) -> bool {
        false
    }
}
