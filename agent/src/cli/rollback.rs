//! `rollback`: back to a revision from the history.

use anyhow::Context as _;

use super::on_host::{self, ChangeOptions, Intent, Session};
use super::output::{self, Exit, Output};
use crate::apply::change;
use crate::apply::planning::{self, Planned};
use crate::contract::report::Mode;
use crate::host::layout::owner;
use crate::kubelet::inputs::OUR_DROP_IN;
use crate::machine_config::desired::Desired;
use crate::state::history::{History, Kind, OwnFiles, Revision};
use crate::state::model::{Origin, Standing};

#[derive(clap::Args)]
pub struct Args {
    /// A revision from `history`; 0 is the file found at the first start [default: the last good one before this]
    #[arg(value_name = "REV")]
    revision: Option<u64>,
    #[command(flatten)]
    options: ChangeOptions,
    #[command(flatten)]
    output: Output,
}

pub async fn run(Args { revision, options, output }: Args) -> anyhow::Result<Exit> {
    on_host::require_root("rollback")?;
    if !options.dry_run && owner::mode() == Mode::Observe {
        return on_host::give_up(change::owned_by_openshift(), output);
    }
    let session = match Session::open(&options).await {
        Ok(session) => session,
        Err(reason) => return on_host::give_up(reason, output),
    };
    let revision = choose(&session, revision)?;
    output::tell(&format!("Going back to revision {}, of {:.0}.", revision.number, revision.at));
    let (planned, intent) = plan(&session, revision).await;
    session.finish(planned, intent, &options, output).await
}

pub fn choose(session: &Session, number: Option<u64>) -> anyhow::Result<Revision> {
    let history = History::in_state_folder(session.store.folder());
    if let Some(number) = number {
        anyhow::ensure!(
            history.numbers()?.contains(&number),
            "there is no revision {number}; `kubelet-agent history` lists them"
        );
        return Ok(history.read(number)?);
    }
    let current = OwnFiles::of(&session.survey.disk.inputs);
    let failed = |revision: &Revision| {
        revision.standing.desired().is_some_and(|it| session.store.state.failure_of(&it.hash()).is_some())
    };
    let good = |revision: &Revision| matches!(revision.kind, Kind::Original | Kind::Applied) && !failed(revision);
    let found = history.readable()?.find(|revision| good(revision) && revision.files != current);
    found.context("the history has no earlier good config to go back to; see `kubelet-agent history`")
}

pub async fn plan(session: &Session, revision: Revision) -> (Planned, Intent) {
    let Session { site, store, survey, .. } = session;
    let OwnFiles { main, drop_in } = revision.files;
    let overlays = drop_in.map(|content| (OUR_DROP_IN.to_owned(), content)).into_iter().collect();
    let files = Desired { complete: main, overlays, ..Desired::default() };
    // What was asked for then, so that the hash is the one that the Node showed then.
    let asked = revision
        .standing
        .desired()
        .map_or_else(|| files.clone(), |it| Desired { name: None, pool_owned: false, ..it.clone() });
    let ran_here = matches!(revision.kind, Kind::Original | Kind::Applied);
    let mut planned = planning::plan(site, &store.state, survey, &files, ran_here).await;
    planned.plan.hash = asked.hash();
    if let Some(reason) = store.state.failure_of(&asked.hash()) {
        planned.refuse(reason.clone());
    }
    let goal: Standing = store.state.standing.with(&asked, revision.standing.merged, site.layout.binary_stamp());
    (planned, Intent { origin: Origin::Manual, goal, owns_main: true, pauses: true })
}
