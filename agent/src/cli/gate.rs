//! `gate`: what OpenShift's daemon starts in place of a reboot, once it has written the kubelet's file.

use anyhow::Context as _;

use super::on_host::{self, ChangeOptions, Intent, Session};
use super::output::{self, Exit};
use super::plan_view;
use crate::apply::planning;
use crate::contract::reason::{NodeState, Reason};
use crate::host::files;
use crate::machine_config::desired::Desired;
use crate::state::model::Origin;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<Exit> {
    on_host::require_root("gate")?;
    let mut session = Session::open(&ChangeOptions::default()).await?;
    let written =
        session.survey.disk.inputs.main().context("the kubelet has no --config file for the gate to guard")?;
    let desired = Desired { complete: Some(written.clone()), ..Desired::default() };
    // OpenShift's daemon retries for ever, so bytes that have failed must fail again at once.
    let known_bad = session.store.state.failure_of(&desired.hash()).cloned();
    let outcome = match &known_bad {
        Some(reason) => Err(reason.clone()),
        None => try_it(&mut session, &desired).await?,
    };
    let Err(reason) = outcome else {
        output::print("The kubelet is proven on the new config.\n")?;
        return Ok(Exit::Done);
    };
    output::complain(&reason.to_string());
    put_back(&session, &desired)?;
    let refused = reason.code.state() == NodeState::Unreconcilable;
    // The daemon finds refusals and failed bytes by itself.
    if !refused && session.store.state.failure_of(&desired.hash()).is_none() {
        session.store.state.note = Some(reason);
    }
    session.store.save()?;
    Ok(if refused { Exit::Refused } else { Exit::Failed })
}

async fn try_it(session: &mut Session, desired: &Desired) -> anyhow::Result<Result<(), Reason>> {
    let Session { site, store, survey, .. } = &*session;
    let planned = planning::plan(site, &store.state, survey, desired, false).await;
    output::print(&plan_view::render(&planned.plan))?;
    let goal = store.state.standing.with(desired, None, site.layout.binary_stamp());
    session.carry_out(&planned, Intent { origin: Origin::Gate, goal, owns_main: true, pauses: false }).await
}

/// Bytes that never got as far as a restart are still on disk, where the kubelet's next start would read them.
fn put_back(session: &Session, failed: &Desired) -> anyhow::Result<()> {
    let Some(path) = &session.site.layout.config_file else { return Ok(()) };
    if files::read(path)? != failed.complete {
        return Ok(());
    }
    match session.store.state.baseline.as_ref().and_then(|baseline| baseline.inputs.main()) {
        Some(good) => files::replace(path, good.bytes())?,
        None => output::complain(&format!("could not restore {}: there is no last good copy", path.display())),
    }
    Ok(())
}
