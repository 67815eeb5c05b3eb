//! Where the desired config comes from: the Node and the MachineConfig that it names, or a file.

use agent_api::report::Mode;
use std::convert::Infallible;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use agent_api::annotations::RETRY;
use agent_api::node::OwnNode;
use agent_api::order::Order;
use agent_api::reason::{Code, Reason};
use agent_client::desired_config;
use agent_client::follow::{self, WatchEvent};
use agent_client::input_file;
use agent_client::link::Link;
use agent_config::machine_config;

use super::reading::{self, Reading};
use super::shared::{Contact, Shared};
use crate::distro;
use crate::host::clock;
use crate::lifecycle::Wanted;

pub(super) enum Source {
    Node,
    File(PathBuf),
}

impl Source {
    pub(super) fn order(&self, shared: &Shared) -> Option<Order> {
        match self {
            Self::Node => shared.order.borrow().clone(),
            Self::File(_) => None,
        }
    }

    pub(super) fn wanted(&self, shared: &Shared) -> Wanted {
        let wanted = match self {
            _ if *shared.reports_only.borrow() => Wanted::Nothing,
            Self::Node => shared.wanted.borrow().clone(),
            Self::File(path) => read_file(path),
        };
        let Wanted::Config { name, content } = wanted else { return wanted };
        Wanted::Config { name, content: Box::new(content.map(|desired| desired.for_mode(distro::detect_mode()))) }
    }
}

pub(super) async fn follow_node(link: &Link, shared: &Shared) -> Infallible {
    let mut last_seen: Option<OwnNode> = None;
    let mut see = |sighting| {
        let last = shared.contact.borrow().clone();
        let contact = match (sighting, &last) {
            (WatchEvent::Failed(_), Contact::Lost { .. }) | (WatchEvent::Absent, Contact::NoNode) => return,
            (WatchEvent::Failed(error), _) => {
                log::warn!(
                    "lost the API server: {error}. The kubelet stays protected, and reports follow when it is back"
                );
                Contact::Lost { since: clock::now() }
            }
            (WatchEvent::Absent, _) => {
                log::warn!(
                    "there is no Node {}; waiting for it. If that is the wrong name, set node_name",
                    link.node_name()
                );
                Contact::NoNode
            }
            (WatchEvent::Present(node), _) => Contact::Node(Box::new(OwnNode::from_object(*node))),
        };
        if matches!(last, Contact::Lost { .. }) {
            log::info!("the API server is back");
        }
        if let Some(node) = contact.node() {
            if last_seen.replace(node.clone()).is_some_and(|seen| node.is_older_than(&seen)) {
                shared.restores.set(shared.restores.get().wrapping_add(1));
            }
            if shared.order.send_replace(node.order()) != node.order() {
                shared.wake.notify_one();
            }
        }
        // Not for heartbeats, and not for our own reports.
        let of_interest = |contact: &Contact| {
            let node = contact.node()?;
            // Elsewhere, our own reports write the MCD's annotations.
            let on_openshift =
                (distro::detect_mode() == Mode::Observe).then(|| (node.mcd_status(), node.unschedulable));
            let flags = [node.cordoned_by_us(), node.health.not_ready.is_some()];
            Some((node.annotation(RETRY).map(str::to_owned), flags, on_openshift))
        };
        if of_interest(&last) != of_interest(&contact) {
            shared.wake.notify_one();
        }
        shared.contact.send_replace(contact);
    };
    follow::own_node(link, &mut see).await
}

pub(super) async fn follow_desired_config(link: &Link, shared: &Shared) -> Infallible {
    let mut reports_only = shared.reports_only.subscribe();
    loop {
        let follows = !*reports_only.borrow_and_update();
        tokio::select! {
            never = follow_whichever_is_named(link, shared), if follows => match never {},
            _ = reports_only.changed() => shared.set_wanted(Wanted::Unknown),
        }
    }
}

async fn follow_whichever_is_named(link: &Link, shared: &Shared) -> Infallible {
    let mut contact = shared.contact.subscribe();
    // `None` until the Node has been seen.
    let mut following: Option<Option<String>> = None;
    loop {
        let named = |contact: &Contact| contact.node().map(|node| node.desired_config().map(str::to_owned));
        let renamed = async {
            let seen = contact.wait_for(|contact| named(contact).is_some_and(|name| Some(name) != following)).await;
            seen.ok().and_then(|contact| named(&contact))
        };
        following = tokio::select! {
            name = renamed => name,
            never = follow_named(link, shared, following.clone()) => match never {},
        };
    }
}

async fn follow_named(link: &Link, shared: &Shared, named: Option<Option<String>>) -> Infallible {
    shared.set_wanted(if named == Some(None) { Wanted::Nothing } else { Wanted::Unknown });
    let Some(Some(name)) = named else { return std::future::pending().await };
    if let Err(reason) = desired_config::check_name(&name) {
        shared.set_wanted(reading::wanted(&name, Err(reason)));
        return std::future::pending().await;
    }
    let mut reading = Reading::new(&name);
    let mut tell = |news| {
        let node_is_readable = shared.contact.borrow().node().is_some();
        if let Some(wanted) = reading.on(news, node_is_readable) {
            shared.set_wanted(wanted);
        }
    };
    follow::machine_config(link, &name, &mut tell).await
}

fn read_file(path: &Path) -> Wanted {
    let content = match input_file::read(path) {
        Ok(bytes) => machine_config::file::read(&bytes, false)
            .map_err(|problem| Reason::new(Code::InvalidConfig, format!("{}: {problem}", path.display()))),
        Err(error) => {
            let code = if error.kind() == ErrorKind::NotFound { Code::ConfigNotFound } else { Code::ConfigUnreadable };
            Err(Reason::new(
                code,
                format!("cannot read {}: {error}. It is applied as soon as that changes", path.display()),
            ))
        }
    };
    Wanted::Config { name: content.as_ref().ok().and_then(|desired| desired.name.clone()), content: Box::new(content) }
}
