//! The controller's single requests, with a deadline.

use std::time::Duration;

use agent_api::object::Object;
use kube::Client;
use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use crate::collection::Collection;
use crate::error::ApiError;
use crate::link::Request;

const DEADLINE: Duration = Duration::from_secs(20);
pub(super) const FIELD_MANAGER: &str = "kubelet-agent-controller";

/// One write to one object.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Create(Value),
    Replace(Value),
    /// A JSON merge patch.
    Patch(Value),
    PatchStatus(Value),
    /// The answer is not the object.
    Delete,
    /// The same, unless the object has changed since this resource version.
    DeleteVersion(String),
}

pub async fn get(client: &Client, collection: Collection, name: &str) -> Result<Object, ApiError> {
    send(client, collection.requests().get(name, &GetParams::default())).await
}

pub async fn edit(client: &Client, collection: Collection, name: &str, edit: &Edit) -> Result<Object, ApiError> {
    let requests = collection.requests();
    let patching = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
    let request = match edit {
        Edit::Create(object) => requests.create(&posting(), serde_json::to_vec(object)?),
        Edit::Replace(object) => requests.replace(name, &posting(), serde_json::to_vec(object)?),
        Edit::Patch(patch) => requests.patch(name, &patching, &Patch::Merge(patch)),
        Edit::PatchStatus(patch) => requests.patch_subresource("status", name, &patching, &Patch::Merge(patch)),
        Edit::Delete => requests.delete(name, &DeleteParams::default()),
        Edit::DeleteVersion(version) => {
            let preconditions = Preconditions { resource_version: Some(version.clone()), uid: None };
            requests.delete(name, &DeleteParams::default().preconditions(preconditions))
        }
    };
    send(client, request).await
}

pub(super) fn posting() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() }
}

pub async fn send<T: DeserializeOwned>(client: &Client, request: Request) -> Result<T, ApiError> {
    let request = request.map_err(kube::Error::BuildRequest)?;
    let answer = timeout(DEADLINE, client.request_text(request)).await.map_err(|_| ApiError::timed_out())??;
    Ok(serde_json::from_str(&answer)?)
}
