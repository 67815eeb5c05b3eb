//! The mirror of the cluster that `nodes` and `rollout` look at.

use agent_client::collection::Collection;
use agent_client::fleet::Fleet;
use agent_client::fleet::mirror::{Mirror, State};
use agent_rollout::pool::Pool;
use anyhow::{Context as _, bail};
use kube::Client;

use super::output;

pub(super) const ALL: [Collection; 4] =
    [Collection::Nodes, Collection::Pools, Collection::MachineConfigs, Collection::KubeletConfigs];

/// These are watched too. A pool says for itself when it has one that cannot be read.
const OF_OUR_CONTROLLER: [Collection; 3] =
    [Collection::RolloutPolicies, Collection::PoolRollouts, Collection::Overrides];

/// The first collection whose watch has broken.
pub(super) fn find_lost_watch(mirror: &Mirror) -> Option<Collection> {
    let is_denied = |it: &Collection| matches!(mirror.state(*it), State::Failed(failure) if failure.is_denied());
    let ours = OF_OUR_CONTROLLER.into_iter().filter(|it| !is_denied(it));
    ALL.into_iter().chain(ours).find(|collection| !mirror.is_known(*collection))
}

pub(super) fn watch(client: &Client, collections: &[Collection]) -> Fleet {
    let mut fleet = Fleet::watch(client, &[collections, &OF_OUR_CONTROLLER].concat());
    fleet.mirror.policies_are_optional = true;
    fleet
}

/// Fails if one of `needed` cannot be listed, and warns of the others.
pub(super) async fn load(fleet: &mut Fleet, watched: &[Collection], needed: &[Collection]) -> anyhow::Result<()> {
    while watched.iter().chain(&OF_OUR_CONTROLLER).any(|it| *fleet.mirror.state(*it) == State::Loading) {
        fleet.next().await;
    }
    for &collection in watched.iter().filter(|collection| !fleet.mirror.is_known(**collection)) {
        let State::Failed(failure) = fleet.mirror.state(collection) else { continue };
        if needed.contains(&collection) {
            let remedy = match failure.is_denied() {
                true if collection == Collection::MachineConfigs => "bind the ClusterRole kubelet-agent-planner too",
                true => "use credentials that may list and watch them",
                false => "check the kubeconfig, and that its API server is up",
            };
            bail!("cannot list {}: {failure}; {remedy}", collection.plural());
        }
        // The reader's role leaves them out, and a listing uses only their controller's version.
        if collection == Collection::MachineConfigs && failure.is_denied() {
            continue;
        }
        output::tell(&format!("warning: shown without {}, which cannot be listed: {failure}", collection.plural()));
    }
    Ok(())
}

pub(super) fn pool<'a>(mirror: &'a Mirror, name: &str) -> anyhow::Result<&'a Pool> {
    let pool = mirror.pools.get(name);
    pool.with_context(|| format!("there is no pool named {name}; `kubectl get machineconfigpools` lists them"))
}
