//! What `rollout status --watch` shows of one pool at one moment.

use std::collections::BTreeMap;
use std::time::Duration;

use agent_api::text::inert;
use agent_rollout::census::Member;
use agent_rollout::decision::forecast;
use agent_rollout::node::Progress;
use agent_rollout::state::{Rollout, RolloutState};
use anstyle::Style;

use crate::cli::laptop::thousands;
use crate::cli::output::{self, BAD, FAINT, GOOD, NOTICE};

const BAR_WIDTH: usize = 30;
const MOST_ZONES: usize = 8;
const MOST_NODES: usize = 8;

pub(super) struct PoolView {
    pool: String,
    revision: Option<u64>,
    stage: &'static str,
    has_failed: bool,
    /// What the rollout as a whole waits for.
    waits_for: String,
    /// By zone, how many nodes run the config, and how many there are.
    zones: BTreeMap<String, (usize, usize)>,
    /// The nodes that are at work or in trouble, each with what it waits for. Those in trouble come first.
    in_flight: Vec<(String, String)>,
    time_left: Option<Duration>,
}

impl PoolView {
    pub(super) fn new(rollout: &Rollout, time_left: Option<Duration>) -> Self {
        let Rollout { pool, record, census, state, .. } = rollout;
        let mut zones: BTreeMap<String, (usize, usize)> = BTreeMap::new();
        for member in &census.members {
            let (updated, all) = zones.entry(member.node.zone().unwrap_or_default().to_owned()).or_default();
            (*updated, *all) = (*updated + usize::from(member.is_updated()), *all + 1);
        }
        let is_in_trouble =
            |it: &&Member| it.deferred || matches!(it.progress, Progress::Rejected | Progress::Impaired);
        let nodes = census.members.iter().filter(is_in_trouble).map(|it| it.node).chain(census.updating());
        let lists_its_nodes =
            matches!(state, RolloutState::Canary(_) | RolloutState::Rolling { .. } | RolloutState::RollingBack(_));
        let step = record.step_number(pool.policy.rules()).map(|step| step.to_string());
        Self {
            pool: pool.name().to_owned(),
            revision: pool.history.revision_of(&record.config),
            stage: state.code(),
            has_failed: pool.halt.is_some(),
            waits_for: if lists_its_nodes { step.unwrap_or_default() } else { rollout.describe_state() },
            zones,
            in_flight: nodes.map(|node| (node.name.to_string(), node.activity())).collect(),
            time_left,
        }
    }

    pub(super) fn is_updated(&self) -> bool {
        self.stage == RolloutState::Updated.code()
    }

    fn headline(&self) -> String {
        let (updated, all) = self.zones.values().fold((0, 0), |sum, zone| (sum.0 + zone.0, sum.1 + zone.1));
        let revision = self.revision.map(|number| format!(", revision {number}")).unwrap_or_default();
        format!("{}{revision}: {}, {} of {} updated", self.pool, self.stage, thousands(updated), thousands(all))
    }

    pub(super) fn describe_time_left(&self) -> String {
        match self.time_left.map(|left| left.as_secs()) {
            Some(0) => String::new(),
            Some(seconds @ ..60) => format!(", about {}s left", seconds.next_multiple_of(5)),
            Some(seconds) => {
                format!(", about {} left", forecast::show(Duration::from_secs(seconds.saturating_add(30) / 60 * 60)))
            }
            None => ", no end in sight".to_owned(),
        }
    }

    /// For a log. It leaves out the time, so that it changes only with the rollout.
    pub(super) fn line(&self) -> String {
        let zones = self.zones.iter().take(if self.zones.len() > 1 { MOST_ZONES } else { 0 });
        let zones = zones.map(|(zone, (updated, all))| format!("{} {updated}/{all}", name_of(zone)));
        let nodes = self.in_flight.iter().take(3).map(|(node, activity)| format!("{node} ({activity})"));
        let more = if self.in_flight.len() > 3 {
            format!("{} more in flight", self.in_flight.len() - 3)
        } else {
            String::new()
        };
        let parts = [self.headline(), zones.collect::<Vec<_>>().join(", "), self.waits_for.clone()].into_iter();
        inert(&parts.chain(nodes).chain([more]).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; "))
    }

    /// For a terminal of this width.
    pub(super) fn lines(&self, width: usize) -> Vec<String> {
        let style = match self.time_left {
            _ if self.has_failed => BAD,
            Some(Duration::ZERO) => GOOD,
            Some(_) => Style::new().bold(),
            None => NOTICE,
        };
        let mut lines = vec![format!("{style}{}{style:#}{}", inert(&self.headline()), self.describe_time_left())];
        let zone = |(zone, &(updated, all)): (&String, &(usize, usize))| {
            let done = updated * BAR_WIDTH / all;
            let bar = "█".repeat(done) + &"░".repeat(BAR_WIDTH - done);
            vec![format!("  {}", name_of(zone)), format!("{}/{}", thousands(updated), thousands(all)), bar]
        };
        let node = |(node, activity): &(String, String)| vec![format!("  {node}"), activity.clone()];
        let zones: Vec<_> = self.zones.iter().take(MOST_ZONES).map(zone).collect();
        let nodes: Vec<_> = self.in_flight.iter().take(MOST_NODES).map(node).collect();
        for (rows, all, what) in [(zones, self.zones.len(), "zones"), (nodes, self.in_flight.len(), "nodes in flight")]
        {
            lines.extend(output::table(&rows).lines().map(str::to_owned));
            if all > rows.len() {
                lines.push(format!("  {FAINT}and {} more {what}{FAINT:#}", thousands(all - rows.len())));
            }
        }
        lines.extend(
            output::wrap(&inert(&self.waits_for), width.saturating_sub(2)).iter().map(|line| format!("  {line}")),
        );
        lines
    }
}

fn name_of(zone: &str) -> &str {
    if zone.is_empty() { "(no zone)" } else { zone }
}
