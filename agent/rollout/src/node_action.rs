//! The changes that the controller makes to a Node.

use agent_api::annotations::controller::{CANARY, KEEP_FROM_AUTOSCALERS};
use agent_api::annotations::{ORDER, RETRY, openshift};
use agent_api::crd::kubelet_override::config_name;
use agent_api::order::{Order, OrderPurpose, OrderState};
use jiff::Timestamp;
use serde_json::json;

use crate::node::Node;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeAction {
    Assign(Assignment),
    /// Leaves the node without a `desiredConfig`.
    Unassign,
    SetOrderState(OrderState),
    /// Gives a spent order to a node that runs its config without one, so that a restore of etcd moves no node.
    SpendOrder,
    KeepFromAutoscalers,
    ReleaseToAutoscalers,
    LiftStartupTaint,
}

/// A config, and an order to change to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub config: String,
    pub purpose: OrderPurpose,
    pub has_checks: bool,
    pub spares_pods: bool,
    /// Lets the node try a config that has failed on it.
    pub retried_at: Option<Timestamp>,
}

impl Assignment {
    pub fn new(config: &str, purpose: OrderPurpose) -> Self {
        Self { config: config.to_owned(), purpose, has_checks: false, spares_pods: false, retried_at: None }
    }
}

impl NodeAction {
    /// With the override `id` on top of any config of the pool that this assigns.
    pub fn keeping_override(&self, id: Option<&str>) -> Self {
        match self {
            Self::Assign(it) if it.purpose != OrderPurpose::Override => {
                Self::Assign(Assignment { config: config_name(&it.config, id), ..it.clone() })
            }
            other => other.clone(),
        }
    }

    /// `None` removes an annotation.
    pub fn annotations(&self, node: &Node, now: Timestamp) -> Vec<(&'static str, Option<String>)> {
        let order = |order: Order| (ORDER, Some(json!(order).to_string()));
        match self {
            Self::Assign(Assignment { config, purpose, has_checks, spares_pods, retried_at }) => {
                let new = Order {
                    has_checks: *has_checks,
                    spares_pods: *spares_pods,
                    earlier_evictions: node.unchecked_evictions(),
                    ..Order::new(config, *purpose, node.applied_at(), now)
                };
                let retry = retried_at.map(|time| (RETRY, Some(time.to_string())));
                [(openshift::DESIRED_CONFIG, Some(config.clone())), order(new)].into_iter().chain(retry).collect()
            }
            Self::Unassign => vec![(openshift::DESIRED_CONFIG, None), (ORDER, None)],
            Self::SetOrderState(state) => {
                node.order.iter().map(|it| order(Order { state: *state, ..it.clone() })).collect()
            }
            Self::SpendOrder => {
                let spent = Order::new(&node.desired_config(), OrderPurpose::Rollout, None, now);
                vec![order(Order { state: OrderState::Passed, ..spent })]
            }
            // An annotation that the node's owner has set stays theirs.
            Self::KeepFromAutoscalers => {
                let ours = KEEP_FROM_AUTOSCALERS.into_iter().filter(|key| !node.keep_annotations.contains(key));
                let mark = (CANARY, Some(ours.clone().collect::<Vec<_>>().join(",")));
                ours.map(|key| (key, Some("true".to_owned()))).chain([mark]).collect()
            }
            Self::ReleaseToAutoscalers => {
                let is_ours = |key: &&str| node.canary_mark.as_ref().is_some_and(|mark| mark.contains(key));
                KEEP_FROM_AUTOSCALERS.into_iter().filter(is_ours).chain([CANARY]).map(|key| (key, None)).collect()
            }
            Self::LiftStartupTaint => Vec::new(),
        }
    }
}
