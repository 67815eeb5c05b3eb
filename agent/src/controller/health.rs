//! Whether the controller may act, and if not, why.

use jiff::{SignedDuration, Timestamp};

use crate::cluster::fleet::{Fleet, State};
use crate::cluster::kind::Kind;
use crate::contract::VERSION;
use crate::contract::crd::condition::Condition;
use crate::contract::object::Object;

/// The pool condition that carries it.
pub const CONDITION: &str = "ControllerAvailable";
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Starting,
    Healthy,
    /// OpenShift's controller is running, on this evidence.
    StandingBack(&'static str),
    Failing(String),
}

impl Health {
    pub fn of(fleet: &Fleet, barred: Option<&str>, now: Timestamp) -> Self {
        if let Some(evidence) = openshift_is_running(fleet, now) {
            return Self::StandingBack(evidence);
        }
        let needed = [&[Kind::Nodes][..], &Kind::CONFIGS, &Kind::DEFINITIONS, &Kind::OPENSHIFT].concat();
        let failure = barred.map(str::to_owned).or_else(|| needed.iter().find_map(|kind| fault(fleet, *kind)));
        match failure {
            Some(cause) => Self::Failing(cause),
            None if needed.iter().all(|kind| fleet.is_live(*kind)) => Self::Healthy,
            None => Self::Starting,
        }
    }

    pub fn condition(&self, kind: &str) -> Condition {
        let about = |text: &str| format!("kubelet-agent's controller {VERSION} {text}");
        match self {
            Self::Starting => {
                Condition { status: "Unknown".into(), ..Condition::new(kind, false, "Starting", about("is starting")) }
            }
            Self::Healthy => Condition::new(kind, true, "AsExpected", about("is running")),
            Self::StandingBack(evidence) => {
                let text = format!("is standing back: OpenShift's machine-config-controller is running ({evidence})");
                Condition::new(kind, true, "StandingBack", about(&text))
            }
            Self::Failing(cause) => Condition::new(kind, false, "Failing", cause),
        }
    }
}

/// Why a collection is of no use.
pub fn fault(fleet: &Fleet, kind: Kind) -> Option<String> {
    let plural = kind.plural();
    match fleet.state(kind) {
        State::Failed(failure) if failure.is_absent() && Kind::CONFIGS.contains(&kind) => {
            Some(format!("the CRD for {plural} is not installed; apply `kubelet-agent manifests --crds`"))
        }
        State::Failed(failure) if failure.is_denied() => {
            Some(format!("cannot watch {plural}: {failure}; apply the RBAC of `kubelet-agent manifests`"))
        }
        State::Failed(failure) => Some(format!("cannot watch {plural}: {failure}")),
        _ => fleet
            .single(kind)
            .filter(|crd| matches!(kind, Kind::Definition(_)) && crd.metadata.is_deleting())
            .map(|crd| format!("the CRD {} is being deleted; nodes keep their configuration", crd.metadata.name)),
    }
}

/// It is certain that the pools are ours to write to.
pub fn openshift_is_absent(fleet: &Fleet, now: Timestamp) -> bool {
    Kind::OPENSHIFT.iter().all(|kind| fleet.is_live(*kind)) && openshift_is_running(fleet, now).is_none()
}

/// Its Deployment counts even with no pod up: we must not step in while it restarts or moves.
fn openshift_is_running(fleet: &Fleet, now: Timestamp) -> Option<&'static str> {
    let deployed = fleet.single(Kind::OpenShiftDeployment).is_some_and(|deployment| deployment.spec["replicas"] != 0);
    let leading = fleet.single(Kind::OpenShiftLease).is_some_and(|lease| is_held(lease, now));
    deployed.then_some("its Deployment exists").or(leading.then_some("it holds its Lease"))
}

fn is_held(Object { spec, .. }: &Object, now: Timestamp) -> bool {
    let duration = SignedDuration::from_secs(spec["leaseDurationSeconds"].as_i64().unwrap_or_default());
    let renewed = spec["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    spec["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty())
        && renewed.is_none_or(|renewed| now.duration_since(renewed) < duration.saturating_add(CLOCK_SKEW))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::contract::object::view;

    #[test]
    fn a_lease_that_was_released_or_abandoned_shows_no_controller() {
        let lease = |holder| {
            view(
                json!({"spec": {"holderIdentity": holder, "renewTime": "1970-01-01T00:00:00.000000Z", "leaseDurationSeconds": 137}}),
            )
        };
        let at = |second| Timestamp::from_second(second).unwrap();
        assert!(is_held(&lease("pod"), at(190)));
        assert!(!is_held(&lease("pod"), at(200)) && !is_held(&lease(""), at(1)));
    }
}
