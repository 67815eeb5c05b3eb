//! `nodes`: the fleet, from the Nodes' annotations.

mod listing;
mod skew;

use std::time::Duration;

use agent_api::crd::selector::Selector;
use agent_client::clock;
use agent_client::collection::Collection;
use agent_client::fleet::Fleet;
use agent_client::fleet::mirror::Change;
use agent_config::kubelet::duration;
use agent_rollout::verdict::Verdict;
use anyhow::bail;
use tokio::time::{Instant, sleep, timeout_at};

use self::listing::{Filter, NodeListing};
use super::credentials::Credentials;
use super::fleet_view;
use super::output::{self, Exit, Format, Output};

/// How long to go on waiting when nothing is moving: an agent may just be starting.
const PATIENCE: Duration = Duration::from_secs(15);
const MAX_ROWS: usize = 50;
const REFRESH_INTERVAL: Duration = Duration::from_millis(200);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    credentials: Credentials,
    /// Only this pool and its nodes
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// List only the nodes with these labels, as in kubectl. --wait still waits for their whole pools
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// List only the nodes that need a look: failed, down, passed by, warning, or with a field that is not in effect
    #[arg(long)]
    problems: bool,
    /// Give each node a row. Without it, nodes that are alike share one when there are more than 50
    #[arg(long)]
    all: bool,
    /// Show progress until every node runs what was last applied (exit 0), or that has failed (exit 1)
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long, such as 10m
    #[arg(long, requires = "wait", value_name = "DURATION", value_parser = timeout)]
    timeout: Option<Duration>,
    /// How to print the result. wide has the configs' names, the versions and whole reasons
    #[arg(short = 'o', long, value_enum, default_value = "text", value_name = "FORMAT")]
    output: NodesFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum NodesFormat {
    Text,
    Wide,
    Json,
}

pub(super) fn timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()));
    seconds.or_else(|| duration::parse(text)).ok_or("a duration looks like 90s or 10m")
}

pub(super) async fn run(args: Args) -> anyhow::Result<Exit> {
    let client = args.credentials.connect().await?;
    let mut fleet = fleet_view::watch(&client, &fleet_view::ALL);
    let mut verdict = Verdict::Waiting("waiting for the API server".to_owned());
    let work = async {
        // A listing needs only the Nodes. Waiting needs all: what cannot be read could be an edit that is yet to land.
        let needed: &[Collection] = if args.wait { &fleet_view::ALL } else { &[Collection::Nodes] };
        fleet_view::load(&mut fleet, &fleet_view::ALL, needed).await?;
        if let Some(pool) = &args.pool {
            fleet_view::pool(&fleet.mirror, pool)?;
        }
        if args.wait {
            wait(&mut fleet, args.pool.as_deref(), &mut verdict).await;
        }
        anyhow::Ok(())
    };
    match args.timeout {
        Some(limit) => tokio::time::timeout(limit, work).await.unwrap_or(Ok(()))?,
        None => work.await?,
    }
    let filter = Filter { pool: args.pool.as_deref(), labels: args.selector.as_ref(), only_problems: args.problems };
    let overrides: Vec<_> = fleet.mirror.overrides.iter().collect();
    let listing = NodeListing::new(&fleet.mirror.snapshot(), &overrides, filter, clock::now());
    let format = if args.output == NodesFormat::Json { Format::Json } else { Format::Text };
    let text = || listing.text(if args.all { usize::MAX } else { MAX_ROWS }, args.output == NodesFormat::Wide);
    Output { format }.show(&listing, text)?;
    if !args.wait {
        return Ok(Exit::Done);
    }
    for caveat in listing.caveats() {
        output::tell(&caveat);
    }
    match verdict {
        Verdict::Done(summary) => output::tell(&summary),
        Verdict::Failed(cause) | Verdict::Stuck(cause) => bail!("{cause}"),
        Verdict::Waiting(progress) => bail!("timed out: {progress}"),
    }
    Ok(Exit::Done)
}

/// Keeps `verdict` up to date, and returns once it is final.
async fn wait(fleet: &mut Fleet, pool: Option<&str>, verdict: &mut Verdict) {
    let mut give_up = None;
    let (mut told, mut next_line) = (String::new(), Instant::now());
    loop {
        *verdict = match fleet_view::find_lost_watch(&fleet.mirror) {
            Some(collection) => Verdict::Waiting(format!("lost the watch on {}; trying again", collection.plural())),
            None => fleet.mirror.snapshot().verdict(pool, clock::now()),
        };
        let progress = match verdict {
            Verdict::Done(_) | Verdict::Failed(_) => return,
            Verdict::Stuck(_) if give_up.is_some_and(|time| Instant::now() >= time) => return,
            Verdict::Stuck(progress) => {
                give_up.get_or_insert(Instant::now() + PATIENCE);
                progress
            }
            Verdict::Waiting(progress) => {
                give_up = None;
                progress
            }
        };
        if *progress != told && Instant::now() >= next_line {
            output::tell(progress);
            told.clone_from(progress);
            next_line = Instant::now() + PROGRESS_INTERVAL;
        }
        let change = async { while matches!(fleet.next().await, Change::None) {} };
        if timeout_at(Instant::now() + PROGRESS_INTERVAL, change).await.is_ok() {
            // Changes come in bursts, and each look costs as much as the fleet is large.
            tokio::select! {
                () = sleep(REFRESH_INTERVAL) => {}
                () = async { loop { fleet.next().await; } } => {}
            }
        }
    }
}
