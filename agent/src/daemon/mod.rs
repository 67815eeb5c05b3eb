//! The node's daemon. Watchers put what they see on a board; one loop reconciles whenever that, the kubelet or a file
//! changes; and a publisher keeps the Node's annotations equal to the latest report.

mod attempt;
mod board;
mod decide;
mod metrics;
mod observe;
mod outage;
mod publisher;
mod reconcile;
mod setback;
mod source;
mod supervisor;
mod upkeep;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context as _;
use board::Board;
use reconcile::Reconciler;

use crate::contract::VERSION;
use crate::host::file_watch::{Coverage, FileWatch};
use crate::host::signals;
use crate::state::lock;

/// From the command line; these beat the settings.
#[derive(Clone, Default)]
pub struct Options {
    pub source: Option<PathBuf>,
    pub kubeconfig: Option<PathBuf>,
    pub node_name: Option<String>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let board = Board::default();
    let stop = signals::stop()?;
    supervisor::ready();
    let stopping = async {
        stop.await;
        board.stopping.send_replace(true);
        std::future::pending().await
    };
    tokio::select! {
        result = work(options, &board) => result,
        never = supervisor::feed_watchdog() => match never {},
        () = stopping => Ok(()),
    }
}

async fn work(options: Options, board: &Board) -> anyhow::Result<()> {
    let standing_by = || {
        log::info!("another kubelet-agent runs on this host; standing by until it ends");
        supervisor::status("standing by: another kubelet-agent runs on this host");
    };
    let _only_daemon = tokio::select! {
        lock = lock::Kind::Daemon.acquire(standing_by) => lock.context("the daemon needs root and a writable /run")?,
        () = board.stopped() => return Ok(()),
    };
    let mut reconciler = Reconciler::new(options.clone(), board).await;
    let link = reconciler.link.clone();
    log::info!(node = link.node_name().as_str(); "started, version {VERSION}");
    // Boxed, since together they are too large for the stack's pages to stay small.
    tokio::select! {
        () = Box::pin(reconcile_until_stopped(&mut reconciler, board)) => {}
        never = Box::pin(source::follow_node(&link, board)) => match never {},
        never = Box::pin(source::follow_desired_config(&link, board)), if options.source.is_none() => match never {},
        never = Box::pin(publisher::keep_published(&link, board)) => match never {},
        never = Box::pin(metrics::serve(board)) => match never {},
    }
    publisher::publish_last(&link, board).await;
    Ok(())
}

/// A stop waits for the pass that is running: that cancels a drain, and sees a proof to its end.
async fn reconcile_until_stopped(reconciler: &mut Reconciler<'_>, board: &Board) {
    let mut files: Option<FileWatch> = None;
    let mut units = (reconciler.units(), reconciler.systemd.changes(reconciler.units()));
    let mut watch_failed = false;
    while !*board.stopping.borrow() {
        let mut again_in = reconciler.pass().await;
        if units.0 != reconciler.units() {
            units = (reconciler.units(), reconciler.systemd.changes(reconciler.units()));
        }
        let followed = match &mut files {
            Some(files) => files.follow(reconciler.watched_paths()),
            None => FileWatch::new().and_then(|new| files.insert(new).follow(reconciler.watched_paths())),
        };
        match &followed {
            Ok(Coverage::Unbroken) => {}
            Ok(Coverage::Begun) => again_in = Some(Duration::ZERO),
            Err(error) => {
                if !watch_failed {
                    log::warn!("cannot watch files ({error}), so polling them instead; check the fs.inotify sysctls");
                }
                again_in = Some(again_in.map_or(reconcile::RETRY, |due| due.min(reconcile::RETRY)));
            }
        }
        watch_failed = followed.is_err();

        let woken = async {
            tokio::select! {
                () = board.wake.notified() => {}
                () = board.stopped() => {}
                () = tokio::time::sleep(again_in.unwrap_or(Duration::MAX)) => {}
                () = units.1.next() => {}
            }
        };
        let Some(files) = &files else {
            woken.await;
            continue;
        };
        tokio::select! { () = woken => {}, () = files.changed() => files.quiet().await }
    }
}
