//! Says on the Node that the pod could not install the daemon.

use crate::apply::report::report;
use crate::cluster::link::Link;
use crate::cluster::own_node::OwnNode;
use crate::cluster::reporting;
use crate::contract::reason::{Code, Reason};
use crate::contract::report::Report;
use crate::host::identity::Identity;
use crate::host::settings_files;
use crate::state::lock;
use crate::state::store::Store;

pub(super) async fn tell_node(error: &anyhow::Error) {
    // After a failed upgrade the report is still the running daemon's to make.
    if lock::Kind::Daemon.is_held() {
        return;
    }
    let message = format!("the pod cannot install the agent on the host: {error:#}. Repair that; the pod tries again");
    let reason = Reason::new(Code::HostError, message);
    let link = Link::new(Identity::find(&settings_files::load().unwrap_or_default(), None).credentials);
    let state = Store::new(crate::state::FOLDER).peek().unwrap_or_default();
    let report = |node: &OwnNode| Report {
        observed_config: node.desired_config().map(str::to_owned),
        ..report(&state, Some(reason), Vec::new())
    };
    if let Err(error) = reporting::publish_once(&link, report).await {
        log::warn!("cannot report this on the Node: {error}");
    }
}
