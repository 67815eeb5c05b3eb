//! The collections that we use, and where the API serves them.

use agent_api::crd::{self, cluster_operator, definition, kubelet_override, pool_rollout, rollout_policy};
use kube::core::Request;

const OPENSHIFT_NAMESPACE: &str = "openshift-machine-config-operator";
const OPENSHIFT_CONTROLLER: &str = "machine-config-controller";

/// A kind of object that we list and watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Collection {
    Nodes,
    Pools,
    MachineConfigs,
    KubeletConfigs,
    RolloutPolicies,
    PoolRollouts,
    Overrides,
    /// The pods that no node has taken yet.
    UnscheduledPods,
    /// The CRD of the named kind.
    Definition(&'static str),
    OpenShiftDeployment,
    OpenShiftLease,
    ClusterOperator,
    /// The ClusterRole that lets nodes read `/configz`.
    ConfigzRole,
}

impl Collection {
    pub const CONFIGS: [Self; 3] = [Self::Pools, Self::MachineConfigs, Self::KubeletConfigs];
    pub const DEFINITIONS: [Self; 3] = [
        Self::Definition(crd::pool::KIND),
        Self::Definition(crd::machine_config::KIND),
        Self::Definition(crd::kubelet_config::KIND),
    ];
    pub const OPENSHIFT: [Self; 2] = [Self::OpenShiftDeployment, Self::OpenShiftLease];

    pub(super) fn kind(self) -> &'static str {
        match self {
            Self::Nodes => "Node",
            Self::Pools => crd::pool::KIND,
            Self::MachineConfigs => crd::machine_config::KIND,
            Self::KubeletConfigs => crd::kubelet_config::KIND,
            Self::RolloutPolicies => rollout_policy::KIND,
            Self::PoolRollouts => pool_rollout::KIND,
            Self::Overrides => kubelet_override::KIND,
            Self::UnscheduledPods => "Pod",
            Self::Definition(_) => "CustomResourceDefinition",
            Self::OpenShiftDeployment => "Deployment",
            Self::OpenShiftLease => "Lease",
            Self::ClusterOperator => "ClusterOperator",
            Self::ConfigzRole => "ClusterRole",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::Pools => "machineconfigpools",
            Self::MachineConfigs => "machineconfigs",
            Self::KubeletConfigs => "kubeletconfigs",
            Self::RolloutPolicies => rollout_policy::PLURAL,
            Self::PoolRollouts => pool_rollout::PLURAL,
            Self::Overrides => kubelet_override::PLURAL,
            Self::UnscheduledPods => "pods",
            Self::Definition(_) => "customresourcedefinitions",
            Self::OpenShiftDeployment => "deployments",
            Self::OpenShiftLease => "leases",
            Self::ClusterOperator => "clusteroperators",
            Self::ConfigzRole => "clusterroles",
        }
    }

    pub(super) fn group(self) -> &'static str {
        match self {
            Self::Nodes | Self::UnscheduledPods => "",
            Self::Pools | Self::MachineConfigs | Self::KubeletConfigs => crd::GROUP,
            Self::RolloutPolicies | Self::PoolRollouts | Self::Overrides => rollout_policy::GROUP,
            Self::Definition(_) => "apiextensions.k8s.io",
            Self::OpenShiftDeployment => "apps",
            Self::OpenShiftLease => "coordination.k8s.io",
            Self::ClusterOperator => "config.openshift.io",
            Self::ConfigzRole => "rbac.authorization.k8s.io",
        }
    }

    pub fn path(self) -> String {
        let (group, plural) = (self.group(), self.plural());
        match self {
            Self::Nodes | Self::UnscheduledPods => format!("/api/v1/{plural}"),
            Self::OpenShiftDeployment | Self::OpenShiftLease => {
                format!("/apis/{group}/v1/namespaces/{OPENSHIFT_NAMESPACE}/{plural}")
            }
            Self::RolloutPolicies | Self::PoolRollouts | Self::Overrides => {
                format!("/apis/{group}/{}/{plural}", rollout_policy::VERSION)
            }
            _ => format!("/apis/{group}/v1/{plural}"),
        }
    }

    pub(super) fn requests(self) -> Request {
        Request::new(self.path())
    }

    /// The one object that matters, where it is not all of them.
    pub(super) fn only(self) -> Option<String> {
        match self {
            Self::Definition(kind) => Some(definition::name(kind)),
            Self::OpenShiftDeployment | Self::OpenShiftLease => Some(OPENSHIFT_CONTROLLER.to_owned()),
            Self::ClusterOperator => Some(cluster_operator::NAME.to_owned()),
            Self::ConfigzRole => Some("kubelet-agent-configz".to_owned()),
            _ => None,
        }
    }
}
