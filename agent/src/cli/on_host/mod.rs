//! What the commands that work on a node have in common.

mod ending;
mod session;
mod terminal;

use std::time::Duration;

pub use self::ending::{give_up, refuse_unread};
pub use self::session::{ChangeOptions, Intent, Session};
pub use self::terminal::Plain;
use super::output;
use crate::apply::report;
use crate::apply::site::Site;
use crate::cluster::reporting;
use crate::contract::reason::Reason;
use crate::host::settings_files;
use crate::state;
use crate::state::lock::{self, Lock};
use crate::state::model::State;
use crate::state::store::{self, Store};
use crate::telemetry::logging;

pub fn require_root(command: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        nix::unistd::geteuid().is_root(),
        "`{command}` works on the kubelet's files and credentials, so it needs root on the node. Use sudo, or \
         `kubelet-agent check` to try a file anywhere"
    );
    logging::init_at(log::LevelFilter::Warn)
}

/// The state, under the host-wide lock.
pub async fn lock_state() -> Result<(Lock, Store), Reason> {
    let waiting = || output::tell("Waiting for another kubelet-agent to finish its change.");
    let lock = tokio::time::timeout(Duration::from_secs(1), lock::Kind::Change.acquire(|| ())).await;
    let lock = match lock {
        Ok(lock) => lock,
        Err(_) => lock::Kind::Change.acquire(waiting).await,
    };
    let (lock, mut store) = (lock.map_err(store::unusable)?, Store::new(state::FOLDER));
    store.load()?;
    Ok((lock, store))
}

/// Where no daemon runs, the annotations are the commands' to keep true. `failure` is how this command ended.
pub async fn publish(state: &State, failure: Option<&Reason>) {
    if lock::Kind::Daemon.is_held() {
        return;
    }
    let Ok(site) = Site::discover(settings_files::load().unwrap_or_default(), state).await else { return };
    let Some(link) = &site.link else { return };
    let mut report = report::look(&site, &mut state.clone()).await;
    if let Some(reason) = failure {
        (report.state, report.reason) = (reason.code.state(), Some(reason.clone()));
    }
    // What a command did is no answer to a desiredConfig that it did not apply.
    report.observed_config = report.current_config.clone();
    if let Err(error) = reporting::publish_once(link, |_| report).await {
        output::tell(&format!("The Node's annotations were not updated: {error}"));
    }
}
