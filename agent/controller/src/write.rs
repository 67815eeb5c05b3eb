//! A write to the API, as a value.

use std::collections::BTreeMap;

use agent_api::object::Object;
use agent_api::order::OrderState;
use agent_client::collection::Collection;
use agent_client::error::ApiError;
use agent_client::fleet::api;
use agent_client::fleet::api::Edit;
use agent_client::fleet::mirror::Mirror;
use agent_rollout::node_action::NodeAction;
use futures::{StreamExt as _, stream};
use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use super::role::Role;
use super::shared::Shared;

pub(super) struct Write {
    pub collection: Collection,
    pub name: String,
    pub edit: Edit,
    /// Logged once it has succeeded.
    pub success_message: Option<String>,
}

impl Write {
    pub(super) fn new(collection: Collection, name: &str, edit: Edit) -> Self {
        Self { collection, name: name.to_owned(), edit, success_message: None }
    }

    pub(super) fn log_on_success(mut self, message: String) -> Self {
        self.success_message = Some(message);
        self
    }

    /// One patch for all of `actions`.
    pub(super) fn to_node(mirror: &Mirror, name: &str, actions: &[NodeAction], now: Timestamp) -> Option<Self> {
        let node = mirror.nodes.get(name)?;
        let kept = mirror.overrides.get(name).filter(|it| it.is_kept_by(node, now)).map(|it| it.id.as_str());
        let actions: Vec<_> = actions.iter().map(|action| action.keeping_override(kept)).collect();
        let annotations: BTreeMap<_, _> = actions.iter().flat_map(|action| action.annotations(node, now)).collect();
        // As a rule it carries no resource version: every heartbeat would make it fail.
        let mut patch = json!({"metadata": {"annotations": annotations}});
        if actions.contains(&NodeAction::LiftStartupTaint)
            && let Some(taints) = &node.taints_once_started
        {
            // Taints can only be replaced as a whole.
            patch["metadata"]["resourceVersion"] = mirror.nodes.version(name)?.into();
            patch["spec"] = json!({"taints": taints});
        }
        let success_message = actions.iter().rev().find_map(|action| match action {
            NodeAction::Assign(assignment) => Some(format!("node {name} is to run {}", assignment.config)),
            NodeAction::Unassign => Some(format!("node {name} has no agent or no pool, and so no desired config")),
            NodeAction::SetOrderState(OrderState::Withdrawn) => Some(format!("node {name} is not to change for now")),
            NodeAction::LiftStartupTaint => Some(format!("lifted the start-up taint of {name}")),
            _ => None,
        });
        Some(Self { success_message, ..Self::new(Collection::Nodes, name, Edit::Patch(patch)) })
    }

    /// As in "cannot …".
    pub(super) fn describe(&self) -> String {
        let verb = match self.edit {
            Edit::Create(_) => "create",
            Edit::Replace(_) | Edit::Patch(_) => "update",
            Edit::PatchStatus(_) => "update the status of",
            Edit::Delete | Edit::DeleteVersion(_) => "delete",
        };
        format!("{verb} {}/{}", self.collection.plural(), self.name)
    }
}

const PARALLEL: usize = 8;

/// The answers are in no order.
pub(super) async fn send_all(
    shared: &Shared,
    role: &Role,
    writes: Vec<Write>,
) -> Vec<(Write, Result<Object, ApiError>)> {
    let send = |write: Write| async move {
        let answer = send(shared, role, &write).await;
        (write, answer)
    };
    stream::iter(writes).map(send).buffer_unordered(PARALLEL).collect().await
}

async fn send(shared: &Shared, role: &Role, write: &Write) -> Result<Object, ApiError> {
    if !role.is_barred() && Instant::now() >= shared.leading_until.get() {
        return Err(ApiError::Unreachable("the Lease was not renewed in time".into()));
    }
    let answer = api::edit(&shared.client, write.collection, &write.name, &write.edit).await;
    shared.metrics.borrow_mut().count_write(write.collection, answer.as_ref().err());
    answer
}
