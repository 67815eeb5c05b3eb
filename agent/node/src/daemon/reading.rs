//! Turns the watch events of one MachineConfig into this node's desired config.

use agent_api::reason::Reason;
use agent_client::desired_config;
use agent_client::follow::{ConfigEvent, WatchEvent};
use agent_config::machine_config::desired::Desired;

use crate::lifecycle::Wanted;

/// A MachineConfig that cannot be read while the Node can is reported after this many tries.
const TRIES_BEFORE_UNREADABLE: u32 = 3;

pub(super) struct Reading<'name> {
    name: &'name str,
    /// In a row, while the Node could be read.
    failures: u32,
    last_read: Wanted,
}

impl<'name> Reading<'name> {
    pub(super) fn new(name: &'name str) -> Self {
        Self { name, failures: 0, last_read: Wanted::Unknown }
    }

    /// What is wanted from here on, unless that stays as it is.
    pub(super) fn on(&mut self, news: ConfigEvent, node_is_readable: bool) -> Option<Wanted> {
        let failures_before = std::mem::take(&mut self.failures);
        match news {
            ConfigEvent::Unchanged => Some(self.last_read.clone()),
            ConfigEvent::Seen(sighting @ WatchEvent::Present(_)) => {
                self.last_read = self.interpret(sighting);
                Some(self.last_read.clone())
            }
            ConfigEvent::Seen(sighting) if !may_pass(&sighting) => Some(self.interpret(sighting)),
            ConfigEvent::Seen(sighting) if node_is_readable => {
                self.failures = failures_before.saturating_add(1);
                let is_denied = matches!(&sighting, WatchEvent::Failed(error) if error.is_denied());
                // A denial has another remedy than whatever failed before it.
                let is_news =
                    self.failures == TRIES_BEFORE_UNREADABLE || is_denied && self.failures > TRIES_BEFORE_UNREADABLE;
                is_news.then(|| self.interpret(sighting))
            }
            // An outage changes nothing about what we want. The Node's watcher may have been the later one to notice.
            ConfigEvent::Seen(_) => (failures_before >= TRIES_BEFORE_UNREADABLE).then(|| self.last_read.clone()),
        }
    }

    fn interpret(&self, sighting: WatchEvent) -> Wanted {
        wanted(self.name, desired_config::interpret(self.name, sighting))
    }
}

pub(super) fn wanted(name: &str, content: Result<Desired, Reason>) -> Wanted {
    Wanted::Config { name: Some(name.to_owned()), content: Box::new(content) }
}

/// A denial too may pass: an API server that has just started answers 403 until it has loaded the RBAC.
fn may_pass(sighting: &WatchEvent) -> bool {
    matches!(sighting, WatchEvent::Failed(error) if !error.is_absent())
}

#[cfg(test)]
mod tests {
    use agent_api::reason::Code;
    use agent_client::error::ApiError;
    use serde_json::json;

    use super::*;

    fn refused() -> ConfigEvent {
        ConfigEvent::Seen(WatchEvent::Failed(ApiError::Unreachable("connection refused".into())))
    }

    fn forbidden() -> ConfigEvent {
        ConfigEvent::Seen(WatchEvent::Failed(ApiError::Refused { code: 403, message: "no".into(), cause: None }))
    }

    fn present() -> ConfigEvent {
        let file = json!({"path": "/etc/kubernetes/kubelet.conf", "contents": {"source": "data:,maxPods%3A%2042"}});
        let config = json!({"ignition": {"version": "3.4.0"}, "storage": {"files": [file]}});
        let object = json!({"metadata": {"name": "worker-1"}, "spec": {"config": config}});
        ConfigEvent::Seen(WatchEvent::Present(serde_json::from_str(&object.to_string()).unwrap()))
    }

    fn fail_until_unreadable(reading: &mut Reading<'_>) {
        assert_eq!([reading.on(refused(), true), reading.on(refused(), true)], [None, None]);
        let Some(Wanted::Config { content, .. }) = reading.on(refused(), true) else { panic!("nothing is reported") };
        assert_eq!(content.unwrap_err().code, Code::ConfigUnreadable);
    }

    #[test]
    fn an_outage_changes_nothing() {
        let mut reading = Reading::new("worker-1");
        reading.on(present(), true);
        assert!((0..10).all(|_| reading.on(refused(), false).is_none()));
    }

    #[test]
    fn a_refusal_counts_only_once_it_has_outlasted_a_start_of_the_api_server() {
        let mut reading = Reading::new("worker-1");
        let read = reading.on(present(), true);
        assert_eq!([reading.on(forbidden(), true), reading.on(forbidden(), true)], [None, None]);
        assert_eq!(reading.on(ConfigEvent::Unchanged, true), read);

        fail_until_unreadable(&mut reading);
        let Some(Wanted::Config { content, .. }) = reading.on(forbidden(), true) else { panic!("nothing is reported") };
        assert_eq!(content.unwrap_err().code, Code::ConfigNotFound);
    }

    #[test]
    fn a_config_is_not_left_unreadable_by_an_outage_that_the_nodes_watcher_noticed_late() {
        let mut reading = Reading::new("worker-1");
        fail_until_unreadable(&mut reading);
        assert_eq!(reading.on(refused(), false), Some(Wanted::Unknown));

        let read = reading.on(present(), true);
        fail_until_unreadable(&mut reading);
        assert_eq!(reading.on(refused(), true), None);
        assert_eq!(reading.on(refused(), false), read);
    }

    #[test]
    fn a_config_that_is_readable_again_and_unchanged_is_wanted_again() {
        let mut reading = Reading::new("worker-1");
        let read = reading.on(present(), true);
        fail_until_unreadable(&mut reading);
        assert_eq!(reading.on(ConfigEvent::Unchanged, true), read);
    }
}
