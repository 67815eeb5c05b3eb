//! The controller: renders pools and rolls them out, where OpenShift's controller is absent.
//!
//! One loop serves all pools, because they share nodes and KubeletConfigs. It runs only on the elected leader, and
//! each term starts from fresh lists.

mod assessor;
mod catalog;
mod checker;
mod cluster_operator;
mod configz_role;
mod decide;
mod election;
mod health;
mod jobs;
mod leader;
mod metrics;
mod outbox;
mod overrides;
mod prober;
mod publisher;
mod reporter;
mod role;
mod schedule;
mod settling;
mod shared;
mod statuses;
mod write;

use std::cell::{Cell, RefCell};
use std::time::Duration;

use agent_api::VERSION;
use agent_client::fleet::lease::Lease;
use agent_client::telemetry::http;
use anyhow::Context as _;
use kube::Client;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use self::leader::Leader;
pub use self::prober::ProbeImage;
use self::role::Role;
use self::shared::Shared;

/// A loop that has not come round for this long is stuck, whatever the API server is doing.
const STUCK: Duration = Duration::from_secs(600);
const RELEASE_DEADLINE: Duration = Duration::from_secs(5);

/// The controller's command-line settings.
pub struct Options {
    pub lease_namespace: String,
    pub lease_duration: Duration,
    pub cluster_operator: bool,
    pub probe_image: ProbeImage,
    /// For the policies' PromQL checks.
    pub prometheus: Option<Client>,
    pub listener: Option<TcpListener>,
}

/// Runs until `stop` ends.
pub async fn run(client: Client, options: Options, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let host = nix::unistd::gethostname().context("cannot read the host's name")?;
    let identity = format!("{}_{:08x}", host.to_string_lossy(), fastrand::u32(..));
    log::info!("controller {VERSION} starting as {identity}");
    let mut lease = Lease::new(client.clone(), &options.lease_namespace, identity, options.lease_duration);
    let shared = Shared {
        client,
        cluster_operator: options.cluster_operator,
        probe_image: options.probe_image,
        prometheus: options.prometheus,
        leading_until: Cell::new(Instant::now()),
        has_rollouts: Cell::new(false),
        last_turn: Cell::new(None),
        default_pool_note: RefCell::default(),
        metrics: RefCell::default(),
    };
    let (announce, role) = watch::channel(Role::Standby);
    let serve = async {
        let Some(listener) = options.listener else { return std::future::pending().await };
        let healthy = || shared.last_turn.get().is_none_or(|turn| turn.elapsed() < STUCK);
        http::serve(listener, || shared.metrics.borrow().encode(), healthy).await;
    };
    tokio::select! {
        () = election::run(&mut lease, options.lease_duration, &shared, announce) => {}
        () = play(role, &shared) => {}
        () = serve => {}
        () = stop => {}
    }
    lease.locks_out_old_releases = shared.has_rollouts.get();
    match timeout(RELEASE_DEADLINE, lease.release(&shared.default_pool_note.take())).await {
        Ok(Ok(())) => log::info!("stopped"),
        Ok(Err(failure)) => log::warn!("cannot release the Lease, so a successor waits until it expires: {failure}"),
        Err(_) => log::warn!("cannot release the Lease, so a successor waits until it expires: no answer in time"),
    }
    Ok(())
}

/// Plays whichever role the election gives, and drops the work of the last one at once.
async fn play(mut roles: watch::Receiver<Role>, shared: &Shared) {
    loop {
        let role = roles.borrow_and_update().clone();
        shared.last_turn.set(None);
        shared.metrics.borrow_mut().take_role(&role);
        let work = async {
            match role {
                Role::Standby => std::future::pending().await,
                Role::Leader | Role::Barred(_) => Leader::new(shared, role).run().await,
            }
        };
        tokio::select! {
            biased;
            changed = roles.changed() => if changed.is_err() { return },
            () = work => {}
        }
    }
}
