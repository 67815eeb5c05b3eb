//! The collections that we use.

use crate::contract::crd::{self, definition};

pub const CLUSTER_OPERATOR: &str = "kubelet-agent";
const OPENSHIFT_NAMESPACE: &str = "openshift-machine-config-operator";
const OPENSHIFT_CONTROLLER: &str = "machine-config-controller";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Nodes,
    Pools,
    MachineConfigs,
    KubeletConfigs,
    /// The CRD of the named kind.
    Definition(&'static str),
    OpenShiftDeployment,
    OpenShiftLease,
    ClusterOperator,
}

impl Kind {
    pub const CONFIGS: [Self; 3] = [Self::Pools, Self::MachineConfigs, Self::KubeletConfigs];
    pub const DEFINITIONS: [Self; 3] = [
        Self::Definition(crd::pool::KIND),
        Self::Definition(crd::machine_config::KIND),
        Self::Definition(crd::kubelet_config::KIND),
    ];
    pub const OPENSHIFT: [Self; 2] = [Self::OpenShiftDeployment, Self::OpenShiftLease];

    pub fn plural(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::Pools => "machineconfigpools",
            Self::MachineConfigs => "machineconfigs",
            Self::KubeletConfigs => "kubeletconfigs",
            Self::Definition(_) => "customresourcedefinitions",
            Self::OpenShiftDeployment => "deployments",
            Self::OpenShiftLease => "leases",
            Self::ClusterOperator => "clusteroperators",
        }
    }

    pub fn path(self) -> String {
        let group = match self {
            Self::Nodes => return "/api/v1/nodes".to_owned(),
            Self::Pools | Self::MachineConfigs | Self::KubeletConfigs => crd::GROUP,
            Self::Definition(_) => "apiextensions.k8s.io",
            Self::OpenShiftDeployment => "apps",
            Self::OpenShiftLease => "coordination.k8s.io",
            Self::ClusterOperator => "config.openshift.io",
        };
        match Self::OPENSHIFT.contains(&self) {
            true => format!("/apis/{group}/v1/namespaces/{OPENSHIFT_NAMESPACE}/{}", self.plural()),
            false => format!("/apis/{group}/v1/{}", self.plural()),
        }
    }

    pub fn path_of(self, name: &str) -> String {
        format!("{}/{name}", self.path())
    }

    /// The one object that matters, where it is not all of them.
    pub fn only(self) -> Option<String> {
        match self {
            Self::Definition(kind) => Some(definition::name(kind)),
            Self::OpenShiftDeployment | Self::OpenShiftLease => Some(OPENSHIFT_CONTROLLER.to_owned()),
            Self::ClusterOperator => Some(CLUSTER_OPERATOR.to_owned()),
            _ => None,
        }
    }
}
