//! `rollout status --watch`: follows rollouts until they are done, or have failed.

mod screen;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use agent_api::text::inert;
use agent_client::clock;
use agent_client::fleet::Fleet;
use agent_client::fleet::mirror::Mirror;
use agent_rollout::decision::forecast::time_left;
use agent_rollout::membership;
use agent_rollout::state::Rollout;
use agent_rollout::verdict::Verdict;
use anyhow::bail;
use tokio::time::{Instant, sleep};

use self::screen::Screen;
use self::view::PoolView;
use crate::cli::fleet_view;
use crate::cli::output::Exit;

const REFRESH_INTERVAL: Duration = Duration::from_millis(500);

/// What only a person can end is shown, and waited for.
pub(super) async fn follow(mut fleet: Fleet, only: Option<&str>) -> anyhow::Result<Exit> {
    let (mut screen, mut paces, mut views) = (Screen::open(), BTreeMap::new(), Vec::new());
    loop {
        let verdict = match fleet_view::find_lost_watch(&fleet.mirror) {
            Some(collection) => Verdict::Stuck(format!("lost the watch on {}; trying again", collection.plural())),
            None => {
                fleet.mirror.check_heartbeats(clock::now());
                views = look(&fleet.mirror, only, &mut paces);
                fleet.mirror.snapshot().verdict(only, clock::now())
            }
        };
        match &verdict {
            Verdict::Stuck(why) => screen.show(&views, &inert(why))?,
            // "Updated" would speak of the config before an edit that is not rendered yet.
            Verdict::Waiting(why) if views.iter().all(PoolView::is_updated) => screen.show(&[], &inert(why))?,
            _ => screen.show(&views, "")?,
        }
        match verdict {
            Verdict::Done(_) => return Ok(Exit::Done),
            Verdict::Failed(cause) => bail!("{cause}"),
            Verdict::Stuck(_) | Verdict::Waiting(_) => {}
        }
        tokio::select! {
            () = sleep(REFRESH_INTERVAL) => {}
            () = async { loop { fleet.next().await; } } => {}
        }
    }
}

fn look(mirror: &Mirror, only: Option<&str>, paces: &mut BTreeMap<String, Pace>) -> Vec<PoolView> {
    let (pools, now) = (mirror.active_pools(), clock::now());
    let members = membership::members(&pools, mirror.nodes.iter());
    let mut views = Vec::new();
    for pool in pools.iter().filter(|pool| only.is_none_or(|only| only == pool.name())) {
        let rollout = Rollout::observe(pool, members.get(pool.name()).map_or(&[], |it| &it.nodes), now);
        let per_batch = paces.entry(pool.name().to_owned()).or_default().see(&rollout);
        views.push(PoolView::new(&rollout, time_left(&rollout, per_batch, now)));
    }
    views
}

/// How long a pool's nodes hold their slots.
#[derive(Default)]
struct Pace {
    first_seen: BTreeMap<Arc<str>, Instant>,
    total: Duration,
    count: u32,
}

impl Pace {
    /// Returns the mean so far.
    fn see(&mut self, rollout: &Rollout) -> Option<Duration> {
        let mut before = std::mem::take(&mut self.first_seen);
        for node in rollout.census.updating() {
            self.first_seen.insert(node.name.clone(), before.remove(&node.name).unwrap_or_else(Instant::now));
        }
        for since in before.values() {
            (self.total, self.count) = (self.total + since.elapsed(), self.count.saturating_add(1));
        }
        self.total.checked_div(self.count)
    }
}
