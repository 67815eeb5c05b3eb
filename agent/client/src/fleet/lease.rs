//! The Lease that elects one controller. Expiry is judged on our own clock, from when we saw it last change.

use std::time::Duration;

use agent_api::annotations::controller;
use k8s_openapi::api::coordination::v1::{self, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{GetParams, ObjectMeta};
use kube::core::Request;
use kube::{Client, Resource as _};
use tokio::time::Instant;

use super::api;
use crate::clock;
use crate::error::ApiError;

pub const NAME: &str = "kubelet-agent-controller";
/// The `leaseDurationSeconds` that we write, beside the real duration in an annotation. A controller of release 0.1.0
/// does not know the PoolRollouts, and this keeps it from ever leading again.
const NEVER_EXPIRES: i32 = i32::MAX;

pub struct Lease {
    client: Client,
    requests: Request,
    identity: String,
    duration: Duration,
    /// As last read or written; empty before that.
    metadata: ObjectMeta,
    spec: LeaseSpec,
    /// When we first saw `spec` as it is.
    unchanged_since: Instant,
    /// Some pool has a PoolRollout. Until then, an upgrade that has failed can be rolled back.
    pub locks_out_old_releases: bool,
}

pub enum Holder {
    Us,
    Other(String),
}

enum Intent {
    Hold,
    Release,
}

impl Lease {
    pub fn new(client: Client, namespace: &str, identity: String, duration: Duration) -> Self {
        Self {
            client,
            requests: Request::new(v1::Lease::url_path(&(), Some(namespace))),
            identity,
            duration,
            metadata: ObjectMeta::default(),
            spec: LeaseSpec::default(),
            unchanged_since: Instant::now(),
            locks_out_old_releases: false,
        }
    }

    /// The CRD for which a leader has dealt with the default pool.
    pub fn default_pool_note(&self) -> &str {
        self.annotation(controller::DEFAULT_POOL)
    }

    fn annotation(&self, key: &str) -> &str {
        self.metadata.annotations.as_ref().and_then(|all| all.get(key)).map_or("", String::as_str)
    }

    fn is_ours(&self) -> bool {
        self.spec.holder_identity.as_ref() == Some(&self.identity)
    }

    /// Another holder, unless its time has run out.
    fn rival(&self) -> Option<&str> {
        let holder = self.spec.holder_identity.as_deref()?;
        let seconds = match self.spec.lease_duration_seconds {
            Some(NEVER_EXPIRES) => self.annotation(controller::LEASE_SECONDS).parse().ok(),
            seconds => seconds.and_then(|seconds| u64::try_from(seconds).ok()),
        };
        let expired = self.unchanged_since.elapsed() >= seconds.map_or(self.duration, Duration::from_secs);
        if holder.is_empty() || self.is_ours() || expired { None } else { Some(holder) }
    }

    /// Renews it, or takes it if it is free. A `default_pool_note` that is not empty replaces the stored one.
    pub async fn claim(&mut self, default_pool_note: &str) -> Result<Holder, ApiError> {
        if self.is_ours() {
            match self.write(Intent::Hold, default_pool_note).await {
                Err(failure) if failure.is_conflict() => {}
                result => return result.map(|()| Holder::Us),
            }
        }
        self.read().await?;
        if let Some(rival) = self.rival() {
            return Ok(Holder::Other(rival.to_owned()));
        }
        self.write(Intent::Hold, default_pool_note).await.map(|()| Holder::Us)
    }

    /// Lets a successor start at once.
    pub async fn release(&mut self, default_pool_note: &str) -> Result<(), ApiError> {
        if self.is_ours() {
            // A renewal may have been cut off after the server took it.
            self.read().await?;
        }
        if self.is_ours() { self.write(Intent::Release, default_pool_note).await } else { Ok(()) }
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        match api::send(&self.client, self.requests.get(NAME, &GetParams::default())).await {
            Ok(lease) => self.remember(lease),
            // Deleted under its holder, who goes on leading: its term is waited out all the same.
            Err(failure) if failure.is_absent() => self.metadata.resource_version = None,
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn remember(&mut self, lease: v1::Lease) {
        let spec = lease.spec.unwrap_or_default();
        if spec != self.spec {
            self.unchanged_since = Instant::now();
        }
        self.spec = spec;
        self.metadata = lease.metadata;
    }

    /// A PUT creates a Lease too, and unlike a POST it can be granted for one name.
    async fn write(&mut self, intent: Intent, default_pool_note: &str) -> Result<(), ApiError> {
        let mut metadata = ObjectMeta {
            name: Some(NAME.to_owned()),
            resource_version: self.metadata.resource_version.clone(),
            labels: self.metadata.labels.clone(),
            annotations: self.metadata.annotations.clone(),
            ..ObjectMeta::default()
        };
        let annotations = metadata.annotations.get_or_insert_default();
        let seconds = match intent {
            Intent::Hold => self.duration.as_secs(),
            Intent::Release => 0,
        };
        annotations.insert(controller::LEASE_SECONDS.into(), seconds.to_string());
        if !default_pool_note.is_empty() {
            annotations.insert(controller::DEFAULT_POOL.into(), default_pool_note.into());
        }
        let now = MicroTime(clock::now());
        let mut spec = self.spec.clone();
        if !self.is_ours() {
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        let locks_out = self.locks_out_old_releases || spec.lease_duration_seconds == Some(NEVER_EXPIRES);
        let seconds = i32::try_from(self.duration.as_secs()).unwrap_or(NEVER_EXPIRES);
        spec.lease_duration_seconds = Some(if locks_out { NEVER_EXPIRES } else { seconds });
        spec.holder_identity = match intent {
            Intent::Hold => Some(self.identity.clone()),
            Intent::Release => locks_out.then(|| "released".to_owned()),
        };
        let body = serde_json::to_vec(&v1::Lease { metadata, spec: Some(spec) })?;
        let stored = api::send(&self.client, self.requests.replace(NAME, &api::posting(), body)).await?;
        self.remember(stored);
        Ok(())
    }
}
