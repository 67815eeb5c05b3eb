//! The Lease that elects one controller. Expiry is judged on our own clock, from when we saw it last change.

use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::api;
use crate::cluster::error::ApiError;
use crate::contract::annotations::controller;
use crate::contract::object::Object;

pub const NAME: &str = "kubelet-agent-controller";

pub struct Lease {
    client: Client,
    path: String,
    identity: String,
    duration: Duration,
    /// As last read or written, and since when it has been so.
    seen: Option<(Object, Instant)>,
}

pub enum Holder {
    Us,
    Other(String),
}

impl Lease {
    pub fn new(client: Client, namespace: &str, identity: String, duration: Duration) -> Self {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{NAME}");
        Self { client, path, identity, duration, seen: None }
    }

    /// The CRD for which a leader has dealt with the default pool.
    pub fn default_pool_note(&self) -> &str {
        self.seen.as_ref().map_or("", |(lease, _)| lease.metadata.annotation(controller::DEFAULT_POOL))
    }

    fn is_ours(&self) -> bool {
        self.seen.as_ref().is_some_and(|(lease, _)| lease.spec["holderIdentity"] == *self.identity)
    }

    /// Renews it, or takes it if it is free. A `default_pool_note` that is not empty replaces the stored one.
    pub async fn claim(&mut self, default_pool_note: &str) -> Result<Holder, ApiError> {
        if self.is_ours() {
            match self.write(true, default_pool_note).await {
                Err(failure) if failure.is_conflict() => {}
                result => return result.map(|()| Holder::Us),
            }
        }
        self.read().await?;
        if let Some((lease, since)) = self.seen.as_ref().filter(|_| !self.is_ours()) {
            let holder = lease.spec["holderIdentity"].as_str().unwrap_or_default();
            let duration = lease.spec["leaseDurationSeconds"].as_u64().map_or(self.duration, Duration::from_secs);
            if !holder.is_empty() && since.elapsed() < duration {
                return Ok(Holder::Other(holder.to_owned()));
            }
        }
        self.write(true, default_pool_note).await.map(|()| Holder::Us)
    }

    /// Lets a successor start at once.
    pub async fn release(&mut self, default_pool_note: &str) -> Result<(), ApiError> {
        if self.is_ours() {
            // A renewal may have been cut off after the server took it.
            self.read().await?;
        }
        if self.is_ours() { self.write(false, default_pool_note).await } else { Ok(()) }
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        match api::send(&self.client, Method::GET, &self.path, None).await {
            Ok(lease) if self.seen.as_ref().is_some_and(|(seen, _)| seen.spec == lease.spec) => {
                self.seen = self.seen.take().map(|(_, since)| (lease, since));
            }
            Ok(lease) => self.seen = Some((lease, Instant::now())),
            // Deleted under its holder, who goes on leading: its term is waited out all the same.
            Err(failure) if failure.is_absent() => {
                if let Some((lease, _)) = &mut self.seen {
                    lease.metadata.resource_version.clear();
                }
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// A PUT creates a Lease too, and unlike a POST it can be granted for one name.
    async fn write(&mut self, hold: bool, default_pool_note: &str) -> Result<(), ApiError> {
        let Object { mut metadata, spec, .. } = self.seen.as_ref().map(|(lease, _)| lease.clone()).unwrap_or_default();
        if !default_pool_note.is_empty() {
            metadata.annotations.insert(controller::DEFAULT_POOL.into(), default_pool_note.into());
        }
        let now = Value::from(format!("{:.6}", Timestamp::now()));
        let taking_over = !self.is_ours();
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": NAME,
                "resourceVersion": metadata.resource_version,
                "labels": metadata.labels,
                "annotations": metadata.annotations,
            },
            "spec": {
                "holderIdentity": hold.then_some(&self.identity),
                "leaseDurationSeconds": self.duration.as_secs(),
                "acquireTime": if taking_over { &now } else { &spec["acquireTime"] },
                "renewTime": now,
                "leaseTransitions": spec["leaseTransitions"].as_i64().map_or(0, |count| count + i64::from(taking_over)),
            },
        });
        self.seen = Some((api::send(&self.client, Method::PUT, &self.path, Some(&lease)).await?, Instant::now()));
        Ok(())
    }
}
