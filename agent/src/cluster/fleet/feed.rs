//! An endless stream of one collection's changes, on kube's watcher.

use std::borrow::Cow;
use std::time::Duration;

use futures::StreamExt as _;
use futures::stream::{self, LocalBoxStream};
use kube::api::ObjectMeta;
use kube::core::ClusterResourceScope;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::api::Failure;
use super::kind::Kind;
use crate::cluster::client::WATCH_SECONDS;
use crate::contract::object::Object;

const LIST_DEADLINE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A watch that lasted this long was healthy.
const STEADY: Duration = Duration::from_secs(5);

pub enum Update {
    /// Forget everything: the collection is being listed.
    Reset,
    Put(Object),
    Gone(Object),
    Listed,
    Failed(Failure),
}

/// One type for every kind, so that the binary holds one copy of the watcher.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Object")]
struct Watched {
    /// The watcher reads nothing but the resource version.
    meta: ObjectMeta,
    object: Object,
}

impl From<Object> for Watched {
    fn from(object: Object) -> Self {
        let resource_version = Some(object.metadata.resource_version.clone());
        Self { meta: ObjectMeta { resource_version, ..ObjectMeta::default() }, object }
    }
}

impl Resource for Watched {
    type DynamicType = Kind;
    type Scope = ClusterResourceScope;

    fn url_path(kind: &Kind, _: Option<&str>) -> String {
        kind.path()
    }
    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural().into()
    }
    // These three only serve to build a path.
    fn kind(_: &Kind) -> Cow<'_, str> {
        "".into()
    }
    fn group(_: &Kind) -> Cow<'_, str> {
        "".into()
    }
    fn version(_: &Kind) -> Cow<'_, str> {
        "".into()
    }
    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }
    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

struct Feed {
    api: Api<Watched>,
    config: watcher::Config,
    events: Option<LocalBoxStream<'static, watcher::Result<Event<Watched>>>>,
    listed_at: Option<Instant>,
    failures: u32,
    retry: watch::Receiver<()>,
}

/// After any error it lists again, so a consumer never acts on a gap. A signal on `retry` ends the pause before that.
pub fn follow(client: Client, kind: Kind, retry: watch::Receiver<()>) -> LocalBoxStream<'static, (Kind, Update)> {
    // Small pages bound the memory that a list takes.
    let page_size = if kind == Kind::MachineConfigs { 20 } else { 100 };
    let mut config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(page_size);
    config.field_selector = kind.only().map(|name| format!("metadata.name={name}"));
    let feed = Feed { api: Api::all_with(client, &kind), config, events: None, listed_at: None, failures: 0, retry };
    stream::unfold(feed, move |mut feed| async move { Some(((kind, feed.next().await), feed)) }).boxed_local()
}

impl Feed {
    async fn next(&mut self) -> Update {
        loop {
            match self.event().await {
                // After a failure, that is still the news.
                Ok(Event::Init) if self.failures > 0 => {}
                Ok(Event::Init) => return Update::Reset,
                Ok(Event::InitApply(watched) | Event::Apply(watched)) => return Update::Put(watched.object),
                Ok(Event::Delete(watched)) => return Update::Gone(watched.object),
                Ok(Event::InitDone) => {
                    self.listed_at = Some(Instant::now());
                    return Update::Listed;
                }
                Err(failure) => {
                    self.events = None;
                    let was_steady = self.listed_at.take().is_some_and(|time| time.elapsed() > STEADY);
                    self.failures = if was_steady { 1 } else { self.failures.saturating_add(1) };
                    // Watches expire and connections drop in a healthy cluster too.
                    let routine = self.failures == 1 && !failure.is_absent() && !failure.is_denied();
                    return if routine { Update::Reset } else { Update::Failed(failure) };
                }
            }
        }
    }

    async fn event(&mut self) -> Result<Event<Watched>, Failure> {
        if self.events.is_none() && self.failures > 0 {
            let pause = (FIRST_PAUSE * 2_u32.pow(self.failures.min(8) - 1)).min(LONGEST_PAUSE);
            if let Ok(Ok(())) = timeout(pause.mul_f32(1.0 + fastrand::f32() / 2.0), self.retry.changed()).await {
                self.failures = 1;
            }
        }
        let events =
            self.events.get_or_insert_with(|| watcher::watcher(self.api.clone(), self.config.clone()).boxed_local());
        let event = match self.listed_at {
            // The watcher notices a silent watch by itself, but not a silent list.
            Some(_) => events.next().await,
            None => timeout(LIST_DEADLINE, events.next())
                .await
                .map_err(|_| Failure::local(format!("the API server did not answer within {LIST_DEADLINE:?}")))?,
        };
        event.ok_or_else(|| Failure::local("the watch ended"))?.map_err(|error| match error {
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error) => Failure::of(&error),
            watcher::Error::WatchError(status) => Failure::of(&kube::Error::Api(status)),
            error @ watcher::Error::NoResourceVersion => Failure::local(error.to_string()),
        })
    }
}
