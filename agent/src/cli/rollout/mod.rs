//! `rollout`: look at one pool's rollout, and steer it.

mod history;
mod session;
mod status;
mod steer;
mod watch;

use agent_rollout::amounts::IntOrPercent;

use self::session::Session;
use super::credentials::Credentials;
use super::output::{Exit, Output};
use super::{fleet_view, plan};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    credentials: Credentials,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Show where a pool's rollout stands, and what it waits for. Exit 1 if it has failed
    Status {
        /// The MachineConfigPool. Without it, all
        pool: Option<String>,
        /// Follow it until it is done (exit 0) or has failed (exit 1): a live view on a terminal, and lines elsewhere
        #[arg(short = 'w', long, conflicts_with = "format")]
        watch: bool,
        #[command(flatten)]
        output: Output,
    },
    /// List a pool's last rollouts: when, which objects, who wrote them, which fields, and how each ended
    History(PoolArgs),
    /// End what a pool's rollout waits for: a pause in its steps, the soak, or evidence that does not come
    Promote(PoolName),
    /// Stop a pool's rollout: no node begins a change, and a drain that is under way is cancelled
    Pause(PoolName),
    /// Let a paused rollout go on
    Resume(PoolName),
    /// End a pool's halt or its pin, and try its sources again
    Retry(PoolName),
    /// Restart a pool's kubelets as a rollout, so that they load a flag or a file that is not ours
    Restart {
        /// The MachineConfigPool
        pool: String,
        /// Show what the restart would load on each node, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Take a pool back to an earlier config at once, and pin it there until the undone fields change
    Undo {
        /// The MachineConfigPool
        pool: String,
        /// A revision from `rollout history`. Without it, the last good config
        #[arg(long, value_name = "REV")]
        to: Option<String>,
        /// How many nodes go back at once, such as 10 or 25%. Without it, the pool's maxUnavailable
        #[arg(long, value_name = "NODES", value_parser = share)]
        max_unavailable: Option<IntOrPercent>,
    },
}

#[derive(clap::Args)]
struct PoolName {
    /// The MachineConfigPool
    pool: String,
}

#[derive(clap::Args)]
struct PoolArgs {
    /// The MachineConfigPool
    pool: String,
    #[command(flatten)]
    output: Output,
}

fn share(text: &str) -> Result<IntOrPercent, &'static str> {
    IntOrPercent::parse(text)
        .filter(|share| share.is_valid_step())
        .ok_or("use a number from 1, or a percentage from 1% to 100%")
}

pub(super) async fn run(Args { credentials, verb }: Args) -> anyhow::Result<Exit> {
    match verb {
        Verb::Status { pool, watch, output } => {
            let (_, fleet) = session::load(&credentials, &fleet_view::ALL).await?;
            let pools = status::choose_pools(&fleet.mirror, pool.as_deref())?;
            if watch {
                watch::follow(fleet, pool.as_deref()).await
            } else {
                status::show(&fleet.mirror, &pools, pool.is_some(), output)
            }
        }
        Verb::Restart { pool, dry_run } => {
            let session = Session::with_nodes(&credentials, pool.clone()).await?;
            let time = steer::time_of_restart(&session)?;
            if dry_run {
                plan::show_restart(credentials, &pool, time).await
            } else {
                steer::restart(session, time).await
            }
        }
        Verb::History(PoolArgs { pool, output }) => history::show(&Session::open(&credentials, pool).await?, output),
        Verb::Pause(PoolName { pool }) => steer::set_paused(Session::open(&credentials, pool).await?, true).await,
        Verb::Resume(PoolName { pool }) => steer::set_paused(Session::open(&credentials, pool).await?, false).await,
        Verb::Retry(PoolName { pool }) => steer::retry(Session::open(&credentials, pool).await?).await,
        Verb::Promote(PoolName { pool }) => steer::promote(Session::open(&credentials, pool).await?).await,
        Verb::Undo { pool, to, max_unavailable } => {
            steer::undo(Session::open(&credentials, pool).await?, to.as_deref(), max_unavailable).await
        }
    }
}
