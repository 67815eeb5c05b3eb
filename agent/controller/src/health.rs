//! Whether the controller may act, and if not, why.

use agent_api::VERSION;
use agent_api::crd::condition::StatusCondition;
use agent_client::collection::Collection;
use agent_client::fleet::mirror::{Mirror, State};
use jiff::Timestamp;

use super::role::Role;

/// The pool condition that carries it.
pub(super) const CONDITION: &str = agent_rollout::pool::CONTROLLER_CONDITION;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ControllerHealth {
    Starting,
    Healthy,
    /// OpenShift's controller is running, on this evidence.
    StandingBack(&'static str),
    Failing(String),
}

impl ControllerHealth {
    pub(super) fn observe(mirror: &Mirror, role: &Role, now: Timestamp) -> Self {
        if let Some(evidence) = openshift_is_running(mirror, now) {
            return Self::StandingBack(evidence);
        }
        if let Role::Barred(cause) = role {
            return Self::Failing(cause.clone());
        }
        let needed = needed();
        match needed.iter().find_map(|collection| fault(mirror, *collection)) {
            Some(cause) => Self::Failing(cause),
            // A failure to read policies holds only the pools that it concerns.
            None if *mirror.state(Collection::RolloutPolicies) == State::Loading => Self::Starting,
            None if needed.iter().all(|collection| mirror.is_live(*collection)) => Self::Healthy,
            None => Self::Starting,
        }
    }

    pub(super) fn condition(&self, kind: &str) -> StatusCondition {
        let about = |text: &str| format!("kubelet-agent's controller {VERSION} {text}");
        match self {
            Self::Starting => StatusCondition {
                status: "Unknown".into(),
                ..StatusCondition::new(kind, false, "Starting", about("is starting"))
            },
            Self::Healthy => StatusCondition::new(kind, true, "AsExpected", about("is running")),
            Self::StandingBack(evidence) => {
                let text = format!("is idle: OpenShift's machine-config-controller is running ({evidence})");
                StatusCondition::new(kind, true, "StandingBack", about(&text))
            }
            Self::Failing(cause) => StatusCondition::new(kind, false, "Failing", cause),
        }
    }
}

/// The collections that must be known before the controller decides anything.
pub(super) fn needed() -> Vec<Collection> {
    [
        &[Collection::Nodes, Collection::PoolRollouts, Collection::Overrides][..],
        &Collection::CONFIGS,
        &Collection::DEFINITIONS,
        &Collection::OPENSHIFT,
    ]
    .concat()
}

/// Why a collection cannot be used, and what to do about it.
pub(super) fn fault(mirror: &Mirror, collection: Collection) -> Option<String> {
    let plural = collection.plural();
    match (mirror.state(collection), collection) {
        (State::Failed(failure), _) if failure.is_absent() && Collection::CONFIGS.contains(&collection) => {
            Some(format!("the CRD for {plural} is not installed; apply `kubelet-agent manifests --crds`"))
        }
        (State::Failed(failure), Collection::PoolRollouts | Collection::Overrides) if failure.is_absent() => Some(
            format!("the CRD for {plural} is not installed; apply this version's chart or `kubelet-agent manifests`"),
        ),
        (State::Failed(failure), _) if failure.is_denied() => {
            Some(format!("cannot watch {plural}: {failure}; apply the RBAC of `kubelet-agent manifests`"))
        }
        (State::Failed(failure), _) => Some(format!("cannot watch {plural}: {failure}")),
        (_, Collection::Definition(kind)) => {
            let crd = mirror.definition(kind).filter(|crd| crd.is_deleting())?;
            Some(format!("the CRD {} is being deleted; nodes keep their configuration", crd.name))
        }
        _ => None,
    }
}

/// It is certain that the pools are ours to write to.
pub(super) fn openshift_is_absent(mirror: &Mirror, now: Timestamp) -> bool {
    Collection::OPENSHIFT.iter().all(|collection| mirror.is_live(*collection))
        && openshift_is_running(mirror, now).is_none()
}

/// Its Deployment counts even with no pod up: we must not step in while it restarts or moves.
fn openshift_is_running(mirror: &Mirror, now: Timestamp) -> Option<&'static str> {
    if mirror.openshift_deployment.only().is_some_and(|deployment| deployment.wants_pods()) {
        Some("its Deployment exists")
    } else if mirror.openshift_lease.only().is_some_and(|lease| lease.is_held(now)) {
        Some("it holds its Lease")
    } else {
        None
    }
}
