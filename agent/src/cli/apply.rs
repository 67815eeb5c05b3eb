//! `apply`: one change on this host, by hand.

use std::path::PathBuf;

use anyhow::Context as _;

use super::input;
use super::on_host::{self, ChangeOptions, Intent, Session};
use super::output::{Exit, Output};
use crate::apply::site::Site;
use crate::apply::{admission, change, planning};
use crate::cluster::link::briefly;
use crate::cluster::{desired_config, own_node};
use crate::contract::reason::{Code, Reason};
use crate::contract::report::Mode;
use crate::host::layout::owner;
use crate::kubelet::problem::Problem;
use crate::machine_config::desired::Desired;
use crate::machine_config::file;
use crate::state::model::Origin;

#[derive(clap::Args)]
pub struct Args {
    /// A MachineConfig, a KubeletConfig or a KubeletConfiguration; `-` is standard input [default: the node's desired config]
    file: Option<PathBuf>,
    /// Take a KubeletConfiguration as an overlay on what the host has, not as the whole file
    #[arg(long, requires = "file")]
    merge: bool,
    #[command(flatten)]
    options: ChangeOptions,
    #[command(flatten)]
    output: Output,
}

pub async fn run(Args { file, merge, options, output }: Args) -> anyhow::Result<Exit> {
    on_host::require_root("apply")?;
    let (from_file, origin) = match file.map(|path| file::read_with_origin(&input::read(&path)?, merge)).transpose() {
        Ok(read) => read.unzip(),
        Err(problem) => return on_host::refuse_unread(problem, output),
    };
    let session = match Session::open(&options).await {
        Ok(session) => session,
        Err(reason) => return on_host::give_up(reason, output),
    };
    let pauses = from_file.is_some();
    let desired = match from_file {
        // The cluster has not asked for it, so it has no name there.
        Some(desired) => Desired { name: None, pool_owned: false, ..desired },
        None => match desired_by_node(&session.site).await? {
            Ok(desired) => desired,
            Err(reason) if reason.code == Code::InvalidConfig => {
                return on_host::refuse_unread(Problem::error("", reason.message), output);
            }
            Err(reason) => return Err(reason.into()),
        },
    };
    let Session { site, store, survey, .. } = &session;
    let mut planned = planning::plan(site, &store.state, survey, &desired, false).await;
    origin.unwrap_or_default().locate(&mut planned.plan.problems);
    if let Err(reason) = admission::admit(&desired, &store.state, &site.settings) {
        planned.refuse(reason);
    }
    if !options.dry_run && owner::mode() == Mode::Observe {
        planned.refuse(change::owned_by_openshift());
    }
    let merged = planned.plan.target.as_ref().and_then(|target| target.merged.clone());
    let goal = store.state.standing.with(&desired, merged, site.layout.binary_stamp());
    let intent = Intent { origin: Origin::Manual, goal, owns_main: desired.complete.is_some(), pauses };
    session.finish(planned, intent, &options, output).await
}

async fn desired_by_node(site: &Site) -> anyhow::Result<Result<Desired, Reason>> {
    let link =
        site.link.as_ref().context("this kubelet is in no cluster, so there is no desired config; name a FILE")?;
    let name = link.node_name();
    let node = briefly(own_node::get(link)).await.map_err(|error| {
        anyhow::anyhow!("cannot read the Node {name}: {error}. A FILE can be applied without the API")
    })?;
    let config = node.desired_config().with_context(|| format!("the Node {name} has no desiredConfig; name a FILE"))?;
    Ok(desired_config::get(link, config).await)
}
