//! Follows one object by name, for ever, with a node's credentials.

use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt as _;

use super::collection::Collection;
use super::error::ApiError;
use super::link::{DEADLINE, Link};
use super::watch::{Interruption, Pacing, Phase, Source, Update, Watch};
use crate::contract::object::Object;

const PACING: Pacing = Pacing {
    list_deadline: DEADLINE,
    first_pause: Duration::from_millis(500),
    longest_pause: Duration::from_secs(16),
    // A node may not watch CRDs, so a missing one is the one thing that has to be polled for.
    longest_pause_for_crd: Duration::from_secs(3),
    steady: Duration::from_secs(16),
};
/// A page that is full makes the server look for a next one.
const PAGE_SIZE: u32 = 500;

pub(crate) enum Sighting {
    Present(Box<Object>),
    Absent,
    Failed(ApiError),
}

pub(crate) enum Subject<'a> {
    OwnNode,
    MachineConfig(&'a str),
}

pub(crate) async fn follow(link: &Link, subject: Subject<'_>, see: &mut dyn FnMut(Sighting)) -> Infallible {
    let mut credentials = link.credential_changes();
    loop {
        tokio::select! {
            () = relay(link, &subject, see) => {}
            _ = credentials.changed() => {}
        }
    }
}

async fn relay(link: &Link, subject: &Subject<'_>, see: &mut dyn FnMut(Sighting)) {
    let (collection, name) = match subject {
        Subject::OwnNode => (Collection::Nodes, link.node_name()),
        Subject::MachineConfig(name) => (Collection::MachineConfigs, (*name).to_owned()),
    };
    let source = Source::Link(link.clone());
    let watch = Watch { source, collection, only: Some(name), page_size: PAGE_SIZE, pacing: PACING, retry_now: None };
    let mut updates = watch.start();
    let mut found = false;
    while let Some(update) = updates.next().await {
        match update {
            Update::Put(object) => {
                found = true;
                see(Sighting::Present(Box::new(object)));
            }
            Update::Listed if found => {}
            Update::Listed | Update::Gone(_) => see(Sighting::Absent),
            Update::Interrupted(Interruption { error, during, .. }) => {
                found = false;
                // It is routine for a watch to break or expire. The next list tells whether more is wrong.
                if during == Phase::Listing || error.is_denied() {
                    see(Sighting::Failed(error));
                }
            }
        }
    }
}
