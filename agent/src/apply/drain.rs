//! Empties the node before a change that its pods would not survive.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::failpoint::failpoint;
use super::observer::Observer;
use crate::cluster::drain;
use crate::cluster::link::Link;
use crate::contract::reason::{Code, Reason};
use crate::contract::text::some_of;
use crate::state::pause;

/// A budget that blocks an eviction cannot be watched with a node's credentials.
const ROUND: Duration = Duration::from_secs(1);

pub enum Drained {
    Empty,
    Cancelled,
    TimedOut(Reason),
}

/// The cordon stays in every case; the caller lifts it.
pub async fn drain(link: &Link, timeout: Duration, kubelet_alive: bool, observer: &dyn Observer) -> Drained {
    let pause_at_start = pause::stamp();
    observer.progress(Reason::new(Code::Draining, "cordoning the node and evicting its pods"));
    let give_up = Instant::now() + timeout;
    let mut said = String::new();
    loop {
        if observer.cancelled() || pause::stamp().is_some_and(|stamp| Some(stamp) != pause_at_start) {
            return Drained::Cancelled;
        }
        let round = async {
            // In every round, since pods would land on a node that someone has uncordoned.
            drain::cordon(link).await?;
            failpoint("cordoned");
            drain::evict_all(link, kubelet_alive).await
        };
        let obstacle = match round.await {
            Ok(remaining) if remaining.is_empty() => {
                failpoint("drained");
                return Drained::Empty;
            }
            Ok(remaining) => some_of(&remaining.iter().map(ToString::to_string).collect::<Vec<_>>(), 4),
            Err(error) => format!("the API ({error})"),
        };
        failpoint("evicting");
        if Instant::now() >= give_up {
            let message = format!(
                "after {timeout:?} the drain was still waiting for {obstacle}. The kubelet's config is untouched. Move \
                 those pods or relax their budget, and the agent tries again"
            );
            return Drained::TimedOut(Reason::new(Code::DrainFailed, message));
        }
        if obstacle != said {
            observer.progress(Reason::new(Code::Draining, format!("waiting for {obstacle}")));
            said = obstacle;
        }
        sleep(ROUND).await;
    }
}
