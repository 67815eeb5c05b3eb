//! Keeps the node's KubeletReport equal to the last observation, or else says on the Node that it is stale.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agent_api::annotations::{REFRESH_REPORT, STALE_REPORT};
use agent_api::digest::Digest;
use agent_api::node::OwnNode;
use agent_api::text::{inert, shorten};
use agent_client::backoff::Backoff;
use agent_client::error::ApiError;
use agent_client::link::Link;
use agent_client::own_node;
use agent_client::own_report;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::shared::{Contact, Shared};
use crate::apply::ConfigzCache;
use crate::host::{RUNTIME_DIR, files};
use crate::os::fs;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// Long, because a cluster may do without reports for good.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Default)]
struct Reporter {
    configz_cache: ConfigzCache,
    /// Of what is stored.
    written: Option<Digest>,
    has_crd: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Stored,
    NoCrd,
}

pub(super) async fn keep_reported(link: &Link, shared: &Shared) -> Infallible {
    let (mut builders, mut contact) = (shared.node_report.subscribe(), shared.contact.subscribe());
    let (mut reporter, mut backoff, mut last_occasion) = (Reporter::default(), Backoff::default(), None);
    loop {
        let (builder, node) = (builders.borrow_and_update().clone(), contact.borrow().node().cloned());
        let (now, was_marked) = (occasion(&contact.borrow(), shared), is_marked_stale(&contact.borrow()));
        if now.is_some() && std::mem::replace(&mut last_occasion, now.clone()) != now {
            reporter = Reporter::default();
        }
        let mut pause = None;
        if let Some((builder, node)) = builder.zip(node) {
            let ending =
                reporter.store(link, &node, async |configz_cache| json!(builder.build(configz_cache).await)).await;
            let is_marked = mark(link, &node, ending.as_ref().err()).await;
            match ending {
                Ok(Ending::Stored) if is_marked => backoff = Backoff::default(),
                _ => pause = Some(backoff.next(FIRST_PAUSE, LONGEST_PAUSE)),
            }
        }
        let is_news = |contact: &Contact| occasion(contact, shared) != now || is_marked_stale(contact) != was_marked;
        let next_try = pause.or(reporter.configz_cache.next_try_in());
        tokio::select! {
            _ = builders.changed(), if pause.is_none() => {}
            _ = contact.wait_for(is_news) => {}
            () = sleep(next_try.unwrap_or_default()), if next_try.is_some() => {}
        }
    }
}

fn is_marked_stale(contact: &Contact) -> bool {
    contact.node().is_some_and(|node| node.annotation(STALE_REPORT).is_some())
}

/// When this changes, the report is written whatever it holds.
fn occasion(contact: &Contact, shared: &Shared) -> Option<(String, Option<String>, u32)> {
    contact
        .node()
        .map(|node| (node.uid.clone(), node.annotation(REFRESH_REPORT).map(str::to_owned), shared.restores.get()))
}

impl Reporter {
    async fn store(
        &mut self,
        link: &Link,
        node: &OwnNode,
        draw_up: impl AsyncFnOnce(&mut ConfigzCache) -> Value,
    ) -> Result<Ending, ApiError> {
        self.has_crd = self.has_crd || own_report::has_its_crd(link).await?;
        if !self.has_crd {
            return Ok(Ending::NoCrd);
        }
        let status = draw_up(&mut self.configz_cache).await;
        let digest = Digest::sha256([status.to_string().as_bytes()]);
        if self.written.as_ref() == Some(&digest) {
            return Ok(Ending::Stored);
        }
        // A write whose answer is lost may still have been stored.
        self.written = None;
        let known = fs::read_to_string(version_file()).ok();
        match own_report::write(link, &node.uid, &status, known.as_deref()).await {
            Ok(version) => {
                self.written = Some(digest);
                if let Err(error) = files::replace(&version_file(), version.as_bytes()) {
                    log::debug!("the next KubeletReport will replace this one instead of updating it: {error}");
                }
                Ok(Ending::Stored)
            }
            Err(error) if error.is_absent() => {
                self.has_crd = false;
                Ok(Ending::NoCrd)
            }
            Err(error) => Err(error),
        }
    }
}

/// The stored report's resource version outlives the daemon, so that its restart changes nothing in the cluster.
fn version_file() -> PathBuf {
    Path::new(RUNTIME_DIR).join("report-version")
}

/// Whether the Node now says what is so.
async fn mark(link: &Link, node: &OwnNode, failure: Option<&ApiError>) -> bool {
    if failure.is_some() == node.annotation(STALE_REPORT).is_some() {
        return true;
    }
    let if_denied = ". Apply the chart or `kubelet-agent manifests` again; the agent retries within five minutes";
    let remedy = |error: &ApiError| if error.is_denied() { if_denied } else { "" };
    let cause = failure.map(|error| shorten(&inert(&format!("{error}{}", remedy(error))), 500));
    let marked = own_node::patch(link, json!({"metadata": {"annotations": {STALE_REPORT: cause}}})).await.is_ok();
    // Where the server does not answer at all, the Node's watcher says so.
    if marked && let Some(cause) = cause {
        log::warn!("cannot write the KubeletReport: {cause}");
    }
    marked
}
