//! One pool, watched for as long as a command runs.

use std::time::Duration;

use agent_client::collection::Collection;
use agent_client::fleet::Fleet;
use agent_client::fleet::api::{self, Edit};
use agent_client::fleet::mirror::Mirror;
use agent_rollout::pool::{Pool, PoolError};
use agent_rollout::record::Record;
use anyhow::{Context as _, bail};
use kube::Client;
use serde_json::{Value, json};

use crate::cli::credentials::Credentials;
use crate::cli::fleet_view;

/// Long enough for a standby to take over.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Session {
    client: Client,
    fleet: Fleet,
    name: String,
}

pub(super) async fn load(credentials: &Credentials, needed: &[Collection]) -> anyhow::Result<(Client, Fleet)> {
    let client = credentials.connect().await?;
    let mut fleet = fleet_view::watch(&client, needed);
    fleet_view::load(&mut fleet, needed, needed).await?;
    Ok((client, fleet))
}

pub(super) fn record_of(pool: &Pool) -> anyhow::Result<&Record> {
    if let Err(PoolError::UnknownRollout(why)) = &pool.settings {
        bail!("{why}");
    }
    pool.record.as_ref().with_context(|| {
        format!(
            "our controller has not rendered the pool {}; check that it runs. Under OpenShift's controller, change the \
             KubeletConfig instead",
            pool.name()
        )
    })
}

impl Session {
    /// Without the Nodes, whose list takes long in a large cluster.
    pub(super) async fn open(credentials: &Credentials, name: String) -> anyhow::Result<Self> {
        Self::watch(credentials, name, &Collection::CONFIGS).await
    }

    pub(super) async fn with_nodes(credentials: &Credentials, name: String) -> anyhow::Result<Self> {
        Self::watch(credentials, name, &fleet_view::ALL).await
    }

    async fn watch(credentials: &Credentials, name: String, needed: &[Collection]) -> anyhow::Result<Self> {
        let (client, fleet) = load(credentials, needed).await?;
        record_of(fleet_view::pool(&fleet.mirror, &name)?)?;
        Ok(Self { client, fleet, name })
    }

    pub(super) fn mirror(&self) -> &Mirror {
        &self.fleet.mirror
    }

    pub(super) fn pool(&self) -> anyhow::Result<&Pool> {
        fleet_view::pool(self.mirror(), &self.name)
    }

    pub(super) fn record(&self) -> anyhow::Result<&Record> {
        record_of(self.pool()?)
    }

    /// Returns false if that did not come about in time.
    pub(super) async fn until(&mut self, holds: impl Fn(&Mirror, &Pool, &Record) -> bool) -> bool {
        let Self { fleet, name, .. } = self;
        let is_reached = |mirror: &Mirror| {
            Collection::CONFIGS.iter().chain([&Collection::PoolRollouts]).all(|it| mirror.is_live(*it))
                && mirror
                    .pools
                    .get(name)
                    .is_some_and(|pool| pool.record.as_ref().is_some_and(|record| holds(mirror, pool, record)))
        };
        let wait = async {
            while !is_reached(&fleet.mirror) {
                fleet.next().await;
            }
        };
        tokio::time::timeout(PATIENCE, wait).await.is_ok()
    }

    /// Merges `spec` into that of the pool's PoolRollout.
    pub(super) async fn steer(&mut self, spec: Value) -> anyhow::Result<()> {
        let name = &self.name;
        match api::edit(&self.client, Collection::PoolRollouts, name, &Edit::Patch(json!({"spec": spec}))).await {
            Ok(rollout) => drop(self.fleet.mirror.put(Collection::PoolRollouts, rollout)),
            Err(failure) if failure.is_absent() => {
                bail!("the pool {name} has no PoolRollout; upgrade the controller, or use the CLI of its release")
            }
            Err(failure) if failure.is_denied() => {
                bail!("cannot change the PoolRollout {name}: {failure}; use credentials that may patch it")
            }
            Err(failure) => bail!("cannot change the PoolRollout {name}: {failure}; try again"),
        }
        Ok(())
    }
}
