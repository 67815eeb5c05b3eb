//! The controller's order to one node, in the annotation `kubelet-agent.io/order`.
//!
//! `desiredConfig` says what a node is to run, and the order says whether it may change to that now. A `desiredConfig`
//! that a person or OpenShift has set has no order, and never expires.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::annotations::{ORDER, openshift};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub config: String,
    pub purpose: OrderPurpose,
    pub state: OrderState,
    pub given_at: Timestamp,
    /// The node's `appliedAt` when it was given. An order is good for one change, so that the orders which a restore
    /// of etcd brings back move no node.
    pub applied_at: Option<Timestamp>,
    /// The pool's policy has checks, which must pass after the change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_checks: bool,
    /// The node waits, rather than evict a pod for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spares_pods: bool,
    /// Taken over from earlier orders that were replaced before they had passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_evictions: Option<Evictions>,
}

/// Pods that a node has evicted, and whose successors must find a place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evictions {
    /// As in the annotation `evicted`.
    pub workloads: BTreeSet<String>,
    /// When the first order was given that has evicted any.
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OrderPurpose {
    Rollout,
    /// A new node gets its first config.
    Join,
    Rollback,
    /// The node takes a KubeletOverride, or gives one up.
    Override,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OrderState {
    Given,
    /// The node must not begin the change. One that has begun to write finishes.
    Withdrawn,
    /// The controller has checked the node's workloads after the change.
    Passed,
    /// A person has ended the wait for the node's evidence.
    Promoted,
}

impl Order {
    /// The order for a Node's present `desiredConfig`. One that cannot be read counts as withdrawn.
    pub fn from_annotations(annotations: &BTreeMap<String, String>) -> Option<Self> {
        let desired = annotations.get(openshift::DESIRED_CONFIG)?;
        let order = serde_json::from_str(annotations.get(ORDER)?).unwrap_or_else(|_| Self {
            state: OrderState::Withdrawn,
            ..Self::new(desired, OrderPurpose::Rollout, None, Timestamp::UNIX_EPOCH)
        });
        (order.config == *desired).then_some(order)
    }

    pub fn new(config: &str, purpose: OrderPurpose, applied_at: Option<Timestamp>, given_at: Timestamp) -> Self {
        Self {
            config: config.to_owned(),
            purpose,
            state: OrderState::Given,
            given_at,
            applied_at,
            has_checks: false,
            spares_pods: false,
            earlier_evictions: None,
        }
    }

    /// Whether the node has changed its config since this was given. The annotation `appliedAt` has whole seconds.
    pub fn is_spent(&self, applied_at: Option<Timestamp>) -> bool {
        self.applied_at.map(Timestamp::as_second) != applied_at.map(Timestamp::as_second)
    }
}
