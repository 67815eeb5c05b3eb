//! From what the API says about a MachineConfig to the config that we want, or the reason why there is none.

use agent_api::names::is_dns_subdomain;
use agent_api::reason::{Code, Reason};
use agent_config::machine_config::desired::Desired;
use agent_config::machine_config::from_parts;
use kube::api::GetParams;

use super::collection::Collection;
use super::follow::WatchEvent;
use super::link::Link;

/// A name goes into URLs and selectors, so it must be one that an object can have.
pub fn check_name(name: &str) -> Result<(), Reason> {
    if is_dns_subdomain(name) {
        return Ok(());
    }
    Err(Reason::new(
        Code::ConfigNotFound,
        format!("desiredConfig is {name:?}, which is not a valid name; correct the annotation"),
    ))
}

pub async fn get(link: &Link, name: &str) -> Result<Desired, Reason> {
    check_name(name)?;
    let request = Collection::MachineConfigs.requests().get(name, &GetParams::default());
    let event = match link.call(request).await {
        Ok(object) => WatchEvent::Present(object),
        Err(error) if error.is_absent() => WatchEvent::Absent,
        Err(error) => WatchEvent::Failed(error),
    };
    interpret(name, event)
}

pub fn interpret(name: &str, event: WatchEvent) -> Result<Desired, Reason> {
    const INSTALL: &str = "`kubelet-agent manifests --crds` prints";
    let (code, message) = match event {
        WatchEvent::Present(object) => match from_parts(&object.metadata, &object.spec) {
            Ok(desired) => return Ok(desired),
            Err(problem) => (Code::InvalidConfig, format!("MachineConfig {name}: {problem}")),
        },
        WatchEvent::Absent => {
            (Code::ConfigNotFound, format!("MachineConfig {name} does not exist. Create it, or correct desiredConfig"))
        }
        WatchEvent::Failed(error) => match error.code() {
            Some(404) => (
                Code::ConfigNotFound,
                format!("MachineConfig {name} does not exist, nor does its CRD, which {INSTALL}"),
            ),
            // The API server checks permissions first, so this is also the answer where nothing is installed yet.
            Some(403) => (
                Code::ConfigNotFound,
                format!(
                    "MachineConfig {name} is missing or forbidden to this node (HTTP 403). Apply the RBAC that \
                     {INSTALL}"
                ),
            ),
            _ => (Code::ConfigUnreadable, format!("cannot read MachineConfig {name}: {error}. Check the API server")),
        },
    };
    Err(Reason::new(code, message))
}
