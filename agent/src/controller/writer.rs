//! The controller's writes, and what becomes of those that fail.

use std::rc::Rc;

use futures::{StreamExt as _, stream};
use http::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Shared;
use crate::cluster::error::ApiError;
use crate::cluster::fleet::api;
use crate::cluster::kind::Kind;
use crate::contract::annotations::openshift;
use crate::contract::object::Object;

const PARALLEL: usize = 8;

pub struct Write {
    pub kind: Kind,
    pub name: String,
    pub verb: Verb,
    pub body: Option<Value>,
    /// Logged once it has succeeded.
    pub news: Vec<(log::Level, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Create,
    Update,
    Patch,
    PatchStatus,
    Delete,
}

impl Write {
    pub fn new(verb: Verb, kind: Kind, name: &str, body: Value) -> Self {
        Self { kind, name: name.to_owned(), verb, body: Some(body).filter(|body| !body.is_null()), news: Vec::new() }
    }

    pub fn saying(mut self, news: String) -> Self {
        self.news.push((log::Level::Info, news));
        self
    }

    /// It carries no resource version: every heartbeat would make it fail.
    pub fn assign(node: &Rc<str>, config: Option<&str>) -> Self {
        let patch = json!({"metadata": {"annotations": {openshift::DESIRED_CONFIG: config}}});
        Self::new(Verb::Patch, Kind::Nodes, node, patch).saying(match config {
            Some(config) => format!("node {node} is to run {config}"),
            None => format!("node {node} still has no agent; it will be rolled out once it has one"),
        })
    }

    /// What failed, for a message.
    pub fn describe(&self) -> String {
        let verb = match self.verb {
            Verb::Create => "create",
            Verb::Update | Verb::Patch => "update",
            Verb::PatchStatus => "update the status of",
            Verb::Delete => "delete",
        };
        format!("cannot {verb} {}/{}", self.kind.plural(), self.name)
    }

    async fn send(&self, shared: &Shared, as_leader: bool) -> Result<Object, ApiError> {
        if as_leader && Instant::now() >= shared.leading_until.get() {
            return Err(ApiError::Unreachable("the Lease was not renewed in time".into()));
        }
        let (method, path) = match self.verb {
            Verb::Create => (Method::POST, self.kind.path()),
            Verb::Update => (Method::PUT, self.kind.path_of(&self.name)),
            Verb::Patch => (Method::PATCH, self.kind.path_of(&self.name)),
            Verb::PatchStatus => (Method::PATCH, self.kind.path_of(&self.name) + "/status"),
            Verb::Delete => (Method::DELETE, self.kind.path_of(&self.name)),
        };
        let answer = api::send(&shared.client, method, &path, self.body.as_ref()).await;
        shared.metrics.borrow_mut().count_write(self.kind, answer.as_ref().err());
        answer
    }
}

/// The answers are in no order.
pub async fn send_all(shared: &Shared, as_leader: bool, writes: Vec<Write>) -> Vec<(Write, Result<Object, ApiError>)> {
    let send = |write: Write| async move {
        let answer = write.send(shared, as_leader).await;
        (write, answer)
    };
    stream::iter(writes).map(send).buffer_unordered(PARALLEL).collect().await
}
