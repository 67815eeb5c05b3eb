//! Follows one object by name, for ever: a list and a watch, both made anew after any failure.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt as _;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher::{self, Event, watcher};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::backoff::Backoff;
use super::client::WATCH_SECONDS;
use super::link::{ApiError, DEADLINE, Link};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);
/// A node may not watch CRDs, so a missing one is the one thing that has to be polled for.
const LONGEST_PAUSE_FOR_CRD: Duration = Duration::from_secs(3);

pub enum Sighting {
    Present(Value),
    Absent,
    Failed(ApiError),
}

pub enum Object<'a> {
    OwnNode,
    MachineConfig(&'a str),
}

pub async fn follow(link: &Link, object: Object<'_>, see: &mut dyn FnMut(Sighting)) -> Infallible {
    let (mut backoff, mut credentials) = (Backoff::default(), link.credential_changes());
    loop {
        let began = Instant::now();
        let interruption = tokio::select! {
            interruption = session(link, &object, see) => interruption,
            _ = credentials.changed() => continue,
        };
        if began.elapsed() > LONGEST_PAUSE {
            backoff = Backoff::default();
        }
        let (Interruption::Ended(error) | Interruption::Refused(error)) = &interruption;
        link.learn_from(error);
        let pause =
            backoff.next(FIRST_PAUSE, if error.code() == Some(404) { LONGEST_PAUSE_FOR_CRD } else { LONGEST_PAUSE });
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

async fn session(link: &Link, object: &Object<'_>, see: &mut dyn FnMut(Sighting)) -> Interruption {
    let (group, kind, name) = match object {
        Object::OwnNode => ("", "Node", link.node_name()),
        Object::MachineConfig(name) => ("machineconfiguration.openshift.io", "MachineConfig", (*name).to_owned()),
    };
    let client = match timeout(DEADLINE, link.client()).await.unwrap_or_else(|_| Err(ApiError::timed_out())) {
        Ok(client) => client,
        Err(error) => return Interruption::Refused(error),
    };
    let api = Api::<DynamicObject>::all_with(client, &ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind)));
    let config = watcher::Config::default().fields(&format!("metadata.name={name}")).timeout(WATCH_SECONDS);
    let mut events = pin!(watcher(api, config));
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
                see(Sighting::Present(whole(object, group, kind)));
            }
            Ok(Event::InitDone) => {
                listed = true;
                if !found {
                    see(Sighting::Absent);
                }
            }
            Ok(Event::Delete(_)) => see(Sighting::Absent),
            Err(watcher::Error::InitialListFailed(error)) => return Interruption::Refused(error.into()),
            Err(watcher::Error::WatchStartFailed(kube::Error::Api(status)) | watcher::Error::WatchError(status)) => {
                let refused = matches!(status.code, 401 | 403);
                return if refused { Interruption::Refused } else { Interruption::Ended }(ApiError::Status(status));
            }
            Err(watcher::Error::WatchStartFailed(error) | watcher::Error::WatchFailed(error)) => {
                return Interruption::Ended(error.into());
            }
            Err(error) => return Interruption::Refused(ApiError::Unreachable(error.to_string())),
        }
    }
}

/// The object as JSON, without copying its body.
fn whole(DynamicObject { mut metadata, mut data, .. }: DynamicObject, group: &str, kind: &str) -> Value {
    metadata.managed_fields = None;
    if let Some(fields) = data.as_object_mut() {
        fields.insert("apiVersion".into(), format!("{group}/v1").trim_start_matches('/').into());
        fields.insert("kind".into(), kind.into());
        fields.insert("metadata".into(), serde_json::to_value(metadata).unwrap_or_default());
    }
    data
}
