//! A list and then a watch of any collection, on kube's watcher.

use std::borrow::Cow;

use futures::StreamExt as _;
use futures::stream::LocalBoxStream;
use kube::api::ObjectMeta;
use kube::core::ClusterResourceScope;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use serde::Deserialize;

use super::client::WATCH_SECONDS;
use super::error::ApiError;
use crate::contract::object::Object;

pub type Events = LocalBoxStream<'static, Result<Event<Object>, Break>>;

/// After either, start anew: kube would resume some watches for ever at a version that is gone.
pub enum Break {
    Listing(ApiError),
    Watching(ApiError),
}

/// The objects at `path`, or the one of them that is named `only`.
pub fn start(client: Client, path: &String, only: Option<&str>, page_size: u32) -> Events {
    let mut config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(page_size);
    config.field_selector = only.map(|name| format!("metadata.name={name}"));
    let plain = |event: watcher::Result<Event<Watched>>| match event {
        Ok(Event::Init) => Ok(Event::Init),
        Ok(Event::InitApply(watched)) => Ok(Event::InitApply(watched.object)),
        Ok(Event::InitDone) => Ok(Event::InitDone),
        Ok(Event::Apply(watched)) => Ok(Event::Apply(watched.object)),
        Ok(Event::Delete(watched)) => Ok(Event::Delete(watched.object)),
        Err(watcher::Error::InitialListFailed(error)) => Err(Break::Listing(error.into())),
        Err(error @ watcher::Error::NoResourceVersion) => Err(Break::Listing(ApiError::Unreachable(error.to_string()))),
        Err(watcher::Error::WatchStartFailed(error) | watcher::Error::WatchFailed(error)) => {
            Err(Break::Watching(error.into()))
        }
        Err(watcher::Error::WatchError(status)) => Err(Break::Watching(kube::Error::Api(status).into())),
    };
    watcher::watcher(Api::all_with(client, path), config).map(plain).boxed_local()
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
    /// The collection's path.
    type DynamicType = String;
    type Scope = ClusterResourceScope;

    fn url_path(path: &String, _: Option<&str>) -> String {
        path.clone()
    }
    // These four only serve to build a path.
    fn plural(_: &String) -> Cow<'_, str> {
        "".into()
    }
    fn kind(_: &String) -> Cow<'_, str> {
        "".into()
    }
    fn group(_: &String) -> Cow<'_, str> {
        "".into()
    }
    fn version(_: &String) -> Cow<'_, str> {
        "".into()
    }
    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }
    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
