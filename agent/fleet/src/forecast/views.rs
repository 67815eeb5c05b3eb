//! A cluster's objects, as the controller would keep them.

use agent_api::object::{Object, View};
use agent_rollout::cluster::Cluster;
use agent_rollout::membership;
use agent_rollout::overrides::NodeOverride;
use agent_rollout::policy::RolloutPolicy;
use agent_rollout::pool::Pool;
use agent_rollout::pool_rollout::PoolRollout;
use agent_rollout::render::inputs::{Inputs, KubeletConfig, MachineConfig};

use super::proposal::Sources;
use crate::member::Member;

pub(super) struct Views {
    pub pools: Vec<Pool>,
    pub machine_configs: Vec<MachineConfig>,
    pub kubelet_configs: Vec<KubeletConfig>,
    pub overrides: Vec<NodeOverride>,
    pub objects: Sources,
}

impl Views {
    pub(super) fn new(objects: Sources) -> Self {
        fn views<T: View>(objects: &[Object]) -> Vec<T> {
            objects.iter().map(|object| T::from_object(object.clone())).collect()
        }
        let mut pools: Vec<Pool> = views(&objects.pools);
        pools.retain(|pool| !pool.meta.is_deleting());
        let rollouts: Vec<PoolRollout> = views(&objects.pool_rollouts);
        let policies: Vec<RolloutPolicy> = views(&objects.policies);
        for pool in &mut pools {
            let policy = policies.iter().find(|policy| policy.meta.name == pool.meta.name);
            pool.policy = policy.map(RolloutPolicy::to_policy).unwrap_or_default();
            pool.attach(rollouts.iter().find(|rollout| rollout.meta.name == pool.meta.name));
        }
        let (machine_configs, kubelet_configs) = (views(&objects.machine_configs), views(&objects.kubelet_configs));
        Self { pools, machine_configs, kubelet_configs, overrides: views(&objects.overrides), objects }
    }

    pub(super) fn as_cluster<'a>(&'a self, members: &'a [Member]) -> Cluster<'a> {
        Cluster {
            nodes: members.iter().map(|member| &member.for_rollout).collect(),
            pools: self.pools.iter().collect(),
            machine_configs: self.machine_configs.iter().collect(),
            kubelet_configs: self.kubelet_configs.iter().collect(),
        }
    }

    pub(super) fn pool(&self, name: &str) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.name() == name)
    }

    pub(super) fn machine_config(&self, name: &str) -> Option<&MachineConfig> {
        self.machine_configs.iter().find(|config| config.meta.name == name)
    }

    pub(super) fn inputs(&self, pool: &Pool) -> Inputs<'_> {
        pool.inputs(&self.pools.iter().collect::<Vec<_>>(), self.machine_configs.iter(), self.kubelet_configs.iter())
    }

    /// With more than one, none manages it.
    pub(super) fn claimants(&self, member: &Member) -> Vec<&str> {
        membership::matching_pools(&member.for_rollout, &self.pools.iter().collect::<Vec<_>>())
    }

    pub(super) fn is_openshifts(&self) -> bool {
        let has_its_config = |pool: &Pool| self.machine_config(pool.target()).is_some_and(|it| it.ours.is_none());
        self.pools.iter().any(|pool| pool.record.is_none() && has_its_config(pool))
    }
}
