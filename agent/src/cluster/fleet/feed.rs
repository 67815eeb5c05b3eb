//! An endless stream of one collection's changes.

use std::time::Duration;

use futures::StreamExt as _;
use futures::stream::{self, LocalBoxStream};
use kube::Client;
use kube::runtime::watcher::Event;
use tokio::time::{Instant, timeout};

use crate::cluster::backoff;
use crate::cluster::error::ApiError;
use crate::cluster::kind::Kind;
use crate::cluster::watch::{self, Break, Events};
use crate::contract::object::Object;

const LIST_DEADLINE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A watch that lasted this long was healthy.
const STEADY: Duration = Duration::from_secs(5);

pub enum Update {
    /// Forget everything: the collection is being listed.
    Reset,
    Put(Object),
    Gone(Object),
    Listed,
    Failed(ApiError),
}

type Retry = tokio::sync::watch::Receiver<()>;

struct Feed {
    client: Client,
    kind: Kind,
    events: Option<Events>,
    listed_at: Option<Instant>,
    failures: u32,
    retry: Retry,
}

/// After any error it lists again, so a consumer never acts on a gap. A signal on `retry` ends the pause before that.
pub fn follow(client: Client, kind: Kind, retry: Retry) -> LocalBoxStream<'static, (Kind, Update)> {
    let feed = Feed { client, kind, events: None, listed_at: None, failures: 0, retry };
    stream::unfold(feed, move |mut feed| async move { Some(((kind, feed.next().await), feed)) }).boxed_local()
}

impl Feed {
    async fn next(&mut self) -> Update {
        loop {
            match self.event().await {
                // After a failure, that is still the news.
                Ok(Event::Init) if self.failures > 0 => {}
                Ok(Event::Init) => return Update::Reset,
                Ok(Event::InitApply(object) | Event::Apply(object)) => return Update::Put(object),
                Ok(Event::Delete(object)) => return Update::Gone(object),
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

    async fn event(&mut self) -> Result<Event<Object>, ApiError> {
        if self.events.is_none() && self.failures > 0 {
            let pause = backoff::pause(self.failures - 1, FIRST_PAUSE, LONGEST_PAUSE);
            if let Ok(Ok(())) = timeout(pause, self.retry.changed()).await {
                self.failures = 1;
            }
        }
        let Self { client, kind, events, .. } = self;
        // Small pages bound the memory that a list takes.
        let page_size = if *kind == Kind::MachineConfigs { 20 } else { 100 };
        let events =
            events.get_or_insert_with(|| watch::start(client.clone(), &kind.path(), kind.only().as_deref(), page_size));
        let event = match self.listed_at {
            // The watcher notices a silent watch by itself, but not a silent list.
            Some(_) => events.next().await,
            None => timeout(LIST_DEADLINE, events.next()).await.map_err(|_| ApiError::timed_out())?,
        };
        let event = event.ok_or_else(|| ApiError::Unreachable("the watch ended".into()))?;
        event.map_err(|(Break::Listing(error) | Break::Watching(error))| error)
    }
}
