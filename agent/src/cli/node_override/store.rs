//! The requests for one node's KubeletOverride. They need no right to anything else.

use agent_api::crd::kubelet_override::{API_VERSION, KIND, OverrideSpec};
use agent_api::object::{Object, View as _};
use agent_client::collection::Collection;
use agent_client::error::ApiError;
use agent_client::fleet::api::{self, Edit};
use agent_rollout::overrides::NodeOverride;
use anyhow::{Context as _, anyhow};
use kube::Client;
use kube::api::PostParams;
use kube::core::Request;
use serde_json::{Value, json};

pub(super) const NO_CONTROLLER: &str = "overrides need our controller, of this release. Where OpenShift's controller \
    renders, one node cannot have values of its own; give it a pool of its own instead";

pub(super) struct OverrideStore {
    pub client: Client,
    pub node: String,
}

impl OverrideStore {
    pub(super) async fn get(&self) -> anyhow::Result<Option<NodeOverride>> {
        match api::get(&self.client, Collection::Overrides, &self.node).await {
            Ok(object) => Ok(Some(NodeOverride::from_object(object))),
            Err(error) if error.is_absent() => Ok(None),
            Err(error) => Err(explain("read", &error)),
        }
    }

    pub(super) async fn create(&self, spec: &OverrideSpec) -> anyhow::Result<NodeOverride> {
        let object = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": self.node}, "spec": spec});
        Ok(NodeOverride::from_object(self.edit("create", Edit::Create(object)).await?))
    }

    /// Merges `spec` into that of `stored`, unless someone has replaced that.
    pub(super) async fn patch(&self, stored: &NodeOverride, spec: Value) -> anyhow::Result<NodeOverride> {
        let patch = json!({"metadata": {"uid": stored.meta.uid}, "spec": spec});
        Ok(NodeOverride::from_object(self.edit("change", Edit::Patch(patch)).await?))
    }

    pub(super) async fn delete(&self) -> anyhow::Result<()> {
        self.edit("delete", Edit::Delete).await.map(drop)
    }

    async fn edit(&self, verb: &str, edit: Edit) -> anyhow::Result<Object> {
        api::edit(&self.client, Collection::Overrides, &self.node, &edit).await.map_err(|error| explain(verb, &error))
    }

    /// Any user may ask that.
    pub(super) async fn own_name(&self) -> anyhow::Result<String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let request = Request::new("/apis/authentication.k8s.io/v1/selfsubjectreviews")
            .create(&PostParams::default(), review.to_string().into());
        let answer: Value = api::send(&self.client, request)
            .await
            .context("cannot ask the API server who you are; check the kubeconfig")?;
        let name = answer["status"]["userInfo"]["username"].as_str();
        Ok(name.context("the API server does not say who you are; log in")?.to_owned())
    }
}

pub(super) fn explain(verb: &str, error: &ApiError) -> anyhow::Error {
    match error {
        _ if error.is_absent() => anyhow!("this cluster has no KubeletOverrides: {NO_CONTROLLER}"),
        _ if error.is_denied() => anyhow!(
            "cannot {verb} KubeletOverrides: {error}. The ClusterRole kubelet-agent-overrider has all that is needed"
        ),
        _ => anyhow!("cannot {verb} KubeletOverrides: {error}; try again"),
    }
}
