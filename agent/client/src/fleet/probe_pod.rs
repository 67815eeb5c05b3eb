//! The requests for one probe pod.

use std::time::Duration;

use agent_api::digest::Digest;
use agent_api::object::{Meta, Object};
use agent_api::probe::NAMESPACE;
use agent_config::plan::SAFE_TO_EVICT;
use futures::TryStreamExt as _;
use kube::Client;
use kube::api::{DeleteParams, GetParams, ListParams, LogParams, WatchEvent, WatchParams};
use kube::core::Request;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use super::api;
use crate::error::ApiError;

const CONTAINER: &str = "probe";
const POOL_LABEL: &str = "kubelet-agent.io/probe-pool";
const RUN_LABEL: &str = "kubelet-agent.io/probe-run";
/// How long the kubelet may take to post the pod's first status.
const FIRST_STATUS_DEADLINE: Duration = Duration::from_secs(20);
const RUN_DEADLINE: Duration = Duration::from_secs(60);
/// The API server dials a port that drops its packets for half a minute.
const LOG_DEADLINE: Duration = Duration::from_secs(10);
const PULL_FAILURES: [&str; 4] = ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"];

#[derive(Clone, Debug, Default)]
pub struct Image {
    pub name: String,
    pub pull_secrets: Vec<Value>,
}

/// The pods of one probe, which may take several tries.
#[derive(Clone)]
pub struct Run {
    client: Client,
    /// A pool's name may be too long for a label.
    pool_digest: String,
    id: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// The kubelet's reason, and its message.
    Rejected(String, String),
    /// Why its image cannot be pulled.
    NoImage(String),
    /// What it was last waiting for.
    NeverRan(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnSpec {
    containers: Vec<OwnContainer>,
    image_pull_secrets: Vec<Value>,
}

#[derive(Deserialize)]
struct OwnContainer {
    name: String,
    image: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProbePodStatus {
    phase: String,
    reason: String,
    message: String,
    start_time: Option<String>,
    container_statuses: Vec<ProbeContainerStatus>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct ProbeContainerStatus {
    name: String,
    state: ProbeContainerState,
}

#[derive(Clone, Default, Deserialize)]
struct ProbeContainerState {
    waiting: Option<Detail>,
    terminated: Option<Detail>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    reason: String,
    message: String,
    exit_code: i32,
}

/// The image of the pod that we run in. It is read each time, since a tool may have rewritten the manifests' own.
pub async fn own_image(client: &Client, pod: &str) -> Result<Image, ApiError> {
    let pods = Request::new(format!("/api/v1/namespaces/{}/pods", client.default_namespace()));
    let own: Object<OwnSpec> = api::send(client, pods.get(pod, &GetParams::default())).await?;
    let container = own.spec.containers.into_iter().min_by_key(|container| container.name != "controller");
    Ok(Image { name: container.map(|it| it.image).unwrap_or_default(), pull_secrets: own.spec.image_pull_secrets })
}

/// Those of every pool.
pub async fn delete_all(client: &Client) -> Result<(), ApiError> {
    Run::new(client, "").delete(POOL_LABEL).await
}

fn pods() -> Request {
    Request::new(format!("/api/v1/namespaces/{NAMESPACE}/pods"))
}

impl Run {
    pub fn new(client: &Client, pool: &str) -> Self {
        let pool_digest = format!("{:.32}", Digest::sha256([pool.as_bytes()]).hex());
        Self { client: client.clone(), pool_digest, id: format!("{:016x}", fastrand::u64(..)) }
    }

    pub async fn create(&self, node: &str, image: &Image) -> Result<Meta, ApiError> {
        let pod = json!({
            "metadata": {
                "generateName": "probe-",
                "annotations": {SAFE_TO_EVICT: "true"},
                "labels": {"app.kubernetes.io/component": "probe", POOL_LABEL: self.pool_digest, RUN_LABEL: self.id},
            },
            "spec": {
                "nodeName": node,
                "tolerations": [{"operator": "Exists"}],
                "restartPolicy": "Never",
                "activeDeadlineSeconds": RUN_DEADLINE.as_secs() * 2,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "imagePullSecrets": image.pull_secrets,
                // With no requests it fits wherever one more pod does. The user is the image's, or OpenShift's choice.
                "containers": [{
                    "name": CONTAINER,
                    "image": image.name,
                    "imagePullPolicy": "IfNotPresent",
                    "args": ["probe"],
                    "securityContext": {
                        "runAsNonRoot": true,
                        "allowPrivilegeEscalation": false,
                        "readOnlyRootFilesystem": true,
                        "capabilities": {"drop": ["ALL"]},
                        "seccompProfile": {"type": "RuntimeDefault"},
                    },
                }],
            },
        });
        let created: Object =
            api::send(&self.client, pods().create(&api::posting(), serde_json::to_vec(&pod)?)).await?;
        Ok(created.metadata)
    }

    pub async fn await_ending(&self, pod: &Meta) -> Result<Ending, ApiError> {
        let began = Instant::now();
        let params = WatchParams::default().fields(&format!("metadata.name={}", pod.name));
        let request = pods().watch(&params, &pod.resource_version).map_err(kube::Error::BuildRequest)?;
        let events =
            timeout(FIRST_STATUS_DEADLINE, self.client.request_events::<Object<IgnoredAny, ProbePodStatus>>(request));
        let mut events = std::pin::pin!(events.await.map_err(|_| ApiError::timed_out())??);
        let mut status = ProbePodStatus::default();
        loop {
            let limit = if status.start_time.is_some() { RUN_DEADLINE } else { FIRST_STATUS_DEADLINE };
            let Ok(event) = timeout_at(began + limit, events.try_next()).await else {
                // A watch can fall silent, which must not be held against the node.
                let request = pods().get(&pod.name, &GetParams::default());
                let status = api::send::<Object<IgnoredAny, ProbePodStatus>>(&self.client, request).await?.status;
                return Ok(status.ending().unwrap_or_else(|| status.after_waiting(limit)));
            };
            match event? {
                Some(WatchEvent::Added(pod) | WatchEvent::Modified(pod)) => status = pod.status,
                Some(WatchEvent::Bookmark(_)) => {}
                Some(WatchEvent::Error(status)) => return Err(kube::Error::Api(status).into()),
                Some(WatchEvent::Deleted(_)) => return Err(ApiError::Unreachable("someone deleted the pod".into())),
                None => return Err(ApiError::Unreachable("the watch of the pod ended".into())),
            }
            if let Some(ending) = status.ending() {
                return Ok(ending);
            }
        }
    }

    pub async fn log(&self, pod: &Meta) -> Result<String, ApiError> {
        let params = LogParams { container: Some(CONTAINER.into()), limit_bytes: Some(1024), ..LogParams::default() };
        let request = pods().logs(&pod.name, &params).map_err(kube::Error::BuildRequest)?;
        Ok(timeout(LOG_DEADLINE, self.client.request_text(request)).await.map_err(|_| ApiError::timed_out())??)
    }

    pub async fn delete_own(&self) -> Result<(), ApiError> {
        self.delete(&format!("{RUN_LABEL}={}", self.id)).await
    }

    /// Those that an earlier leader has left for this pool.
    pub async fn delete_leftovers(&self) -> Result<(), ApiError> {
        self.delete(&format!("{POOL_LABEL}={}", self.pool_digest)).await
    }

    async fn delete(&self, selector: &str) -> Result<(), ApiError> {
        let at_once = DeleteParams::default().grace_period(0);
        let request = pods().delete_collection(&at_once, &ListParams::default().labels(selector));
        api::send::<IgnoredAny>(&self.client, request).await.map(drop)
    }
}

impl ProbePodStatus {
    fn state(&self) -> Option<&ProbeContainerState> {
        Some(&self.container_statuses.iter().find(|container| container.name == CONTAINER)?.state)
    }

    fn ending(&self) -> Option<Ending> {
        match self.state() {
            _ if self.phase == "Failed" && !self.reason.is_empty() => {
                Some(Ending::Rejected(self.reason.clone(), self.message.clone()))
            }
            Some(ProbeContainerState { terminated: Some(end), .. })
                if matches!(&*end.reason, "Completed" | "Error") =>
            {
                Some(Ending::Exited(end.exit_code))
            }
            Some(ProbeContainerState { terminated: Some(end), .. }) => Some(Ending::NeverRan(end.describe())),
            Some(ProbeContainerState { waiting: Some(why), .. }) if PULL_FAILURES.contains(&&*why.reason) => {
                Some(Ending::NoImage(why.describe()))
            }
            _ => None,
        }
    }

    fn after_waiting(&self, limit: Duration) -> Ending {
        Ending::NeverRan(match self.state().and_then(|state| state.waiting.as_ref()) {
            Some(why) => format!("{} after {limit:?}", why.describe()),
            None if self.start_time.is_some() => format!("it has not ended after {limit:?}"),
            None => format!("the kubelet has not taken it up after {limit:?}"),
        })
    }
}

impl Detail {
    fn describe(&self) -> String {
        if self.message.is_empty() { self.reason.clone() } else { format!("{}: {}", self.reason, self.message) }
    }
}
