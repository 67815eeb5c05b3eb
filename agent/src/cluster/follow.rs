//! Follows one object by name, for ever: a list and a watch, both made anew after any failure.

use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt as _;
use kube::runtime::watcher::Event;
use tokio::time::{Instant, sleep, timeout};

use super::backoff::Backoff;
use super::error::ApiError;
use super::kind::Kind;
use super::link::{DEADLINE, Link};
use super::watch::{self, Break};
use crate::contract::object::Object;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);
/// A node may not watch CRDs, so a missing one is the one thing that has to be polled for.
const LONGEST_PAUSE_FOR_CRD: Duration = Duration::from_secs(3);
/// A page that is full makes the server look for a next one.
const PAGE_SIZE: u32 = 500;

pub enum Sighting {
    Present(Box<Object>),
    Absent,
    Failed(ApiError),
}

pub enum Subject<'a> {
    OwnNode,
    MachineConfig(&'a str),
}

pub async fn follow(link: &Link, subject: Subject<'_>, see: &mut dyn FnMut(Sighting)) -> Infallible {
    let (mut backoff, mut credentials) = (Backoff::default(), link.credential_changes());
    loop {
        let began = Instant::now();
        let interruption = tokio::select! {
            interruption = session(link, &subject, see) => interruption,
            _ = credentials.changed() => continue,
        };
        if began.elapsed() > LONGEST_PAUSE {
            backoff = Backoff::default();
        }
        let (Interruption::Ended(error) | Interruption::Refused(error)) = &interruption;
        link.learn_from(error);
        let pause = backoff.next(FIRST_PAUSE, if error.is_absent() { LONGEST_PAUSE_FOR_CRD } else { LONGEST_PAUSE });
        if let Interruption::Refused(error) = interruption {
            see(Sighting::Failed(error));
        }
        tokio::select! { () = sleep(pause) => {}, _ = credentials.changed() => {} }
    }
}

enum Interruption {
    /// A watch that was running broke or expired. That is routine; the next list tells whether more is wrong.
    Ended(ApiError),
    Refused(ApiError),
}

async fn session(link: &Link, subject: &Subject<'_>, see: &mut dyn FnMut(Sighting)) -> Interruption {
    let (kind, name) = match subject {
        Subject::OwnNode => (Kind::Nodes, link.node_name()),
        Subject::MachineConfig(name) => (Kind::MachineConfigs, (*name).to_owned()),
    };
    let client = match timeout(DEADLINE, link.client()).await.unwrap_or_else(|_| Err(ApiError::timed_out())) {
        Ok(client) => client,
        Err(error) => return Interruption::Refused(error),
    };
    let mut events = watch::start(client, &kind.path(), Some(&name), PAGE_SIZE);
    let (mut listed, mut found) = (false, false);
    loop {
        let patience = if listed { Duration::MAX } else { DEADLINE };
        let Ok(Some(event)) = timeout(patience, events.next()).await else {
            return Interruption::Refused(ApiError::timed_out());
        };
        match event {
            Ok(Event::Init) => (listed, found) = (false, false),
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                found = true;
                see(Sighting::Present(Box::new(object)));
            }
            Ok(Event::InitDone) => {
                listed = true;
                if !found {
                    see(Sighting::Absent);
                }
            }
            Ok(Event::Delete(_)) => see(Sighting::Absent),
            Err(Break::Watching(error)) if !error.is_denied() => return Interruption::Ended(error),
            Err(Break::Listing(error) | Break::Watching(error)) => return Interruption::Refused(error),
        }
    }
}
