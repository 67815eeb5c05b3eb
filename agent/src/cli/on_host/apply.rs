//! `apply`: one change on this host, by hand.

use std::path::PathBuf;

use agent_api::reason::Code;
use agent_config::kubelet::problem::{Problem, ProblemCode};
use agent_config::machine_config::file;
use agent_node::apply::{Request, commands};

use super::change::{ChangeOptions, OpenHost};
use super::ending::{give_up, refuse_unread};
use super::root::require_root;
use crate::cli::input;
use crate::cli::output::{Exit, Output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A MachineConfig, a KubeletConfig or a KubeletConfiguration; `-` is standard input [default: the node's desired
    /// config]
    file: Option<PathBuf>,
    /// Take a KubeletConfiguration as an overlay on what the host has, not as the whole file
    #[arg(long, requires = "file")]
    merge: bool,
    /// Add FILE to the applied overlay, instead of replacing that; implies --merge
    #[arg(long, requires = "file")]
    on_top: bool,
    #[command(flatten)]
    options: ChangeOptions,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn run(Args { file, merge, on_top, options, output }: Args) -> anyhow::Result<Exit> {
    require_root("apply")?;
    let reading = match file.map(|path| file::read_named(&path, &input::read(&path)?, merge || on_top)).transpose() {
        Ok(reading) => reading,
        Err(problem) => return refuse_unread(problem, output),
    };
    let host = match OpenHost::new(&options).await {
        Ok(host) => host,
        Err(reason) => return give_up(reason, output),
    };
    let request = match reading.as_ref().map(|reading| reading.desired.clone()) {
        Some(desired) if on_top => Request::AddFile(desired),
        Some(desired) => Request::ApplyFile(desired),
        None => match commands::fetch_desired_config(&host.local.host(&host.kubelet.layout)).await? {
            Ok(desired) => Request::ApplyDesired(desired),
            Err(reason) if reason.code == Code::InvalidConfig => {
                return refuse_unread(Problem::error(ProblemCode::UnreadableFile, reason.message), output);
            }
            Err(reason) => return Err(reason.into()),
        },
    };
    let mut prepared = host.prepare(request).await;
    if let Some(reading) = reading {
        reading.locate(&mut prepared.plan.problems);
        prepared.add(reading.problems);
    }
    host.finish(prepared, output).await
}
