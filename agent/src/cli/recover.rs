//! `recover`: finishes or undoes an interrupted change, with neither daemon nor API.

use serde_json::json;

use super::on_host::{self, Plain};
use super::output::{self, Exit, Output};
use crate::apply::change;
use crate::apply::probation::{self, Officer};
use crate::apply::site::Site;
use crate::apply::survey::Survey;
use crate::cluster::link::briefly;
use crate::cluster::own_node;
use crate::contract::reason::Reason;
use crate::host::settings_files;
use crate::host::systemd::Systemd;
use crate::settings::Settings;
use crate::state::lock;
use crate::state::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// Stay until any probation is over, and watch over it whenever no daemon does
    #[arg(long)]
    guard: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    on_host::require_root("recover")?;
    let outcome = recover().await?;
    let (result, reason) = match &outcome {
        None => ("nothing", None),
        Some(Ok(())) => ("applied", None),
        Some(Err(reason)) => ("failed", Some(reason.to_string())),
    };
    args.output.show(&json!({"result": result, "reason": reason}), || match &outcome {
        None => "No change was interrupted.\n".to_owned(),
        Some(Ok(())) => "The interrupted change is finished and proven.\n".to_owned(),
        Some(Err(reason)) => format!("The interrupted change failed. {reason}\n"),
    })?;
    if args.guard {
        guard().await?;
    }
    // For the guard's unit, an undone change is a job well done.
    Ok(if reason.is_some() && !args.guard { Exit::Failed } else { Exit::Done })
}

/// Broken settings must not stand in the way of a rollback.
fn settings() -> Settings {
    settings_files::load()
        .inspect_err(|reason| output::tell(&format!("Using the default settings. {reason}")))
        .unwrap_or_default()
}

async fn recover() -> Result<Option<Result<(), Reason>>, Reason> {
    let (_lock, mut store) = on_host::lock_state().await?;
    let settings = settings();
    let outcome = change::recover(&mut store, &settings, &Systemd::default(), None, &Plain).await;
    store.save_or_log();
    if let Some(outcome) = &outcome {
        on_host::publish(&store.state, outcome.as_ref().err()).await;
    }
    // A daemon lifts a cordon that is left, and may need it still.
    if !lock::Kind::Daemon.is_held()
        && let Ok(Site { link: Some(link), .. }) = Site::discover(settings, &store.state).await
        && let Err(error) = briefly(change::uncordon(&link)).await
    {
        output::tell(&format!("Could not check for a cordon of ours: {error}"));
    }
    Ok(outcome)
}

async fn guard() -> Result<(), Reason> {
    let mut officer = Officer::default();
    loop {
        let state = Store::new(crate::state::FOLDER).peek()?;
        if state.probation.is_none() && state.transaction.is_none() {
            return Ok(());
        }
        if !lock::Kind::Daemon.is_held() {
            look(&mut officer).await?;
        }
        // Half a tick, to see each crash during systemd's pause after it.
        tokio::time::sleep(probation::TICK / 2).await;
    }
}

async fn look(officer: &mut Officer) -> Result<(), Reason> {
    let (_lock, mut store) = on_host::lock_state().await?;
    let site = Site::discover(settings(), &store.state).await?;
    let recovered = change::recover(&mut store, &site.settings, &site.systemd, site.link.as_ref(), &Plain).await;
    let survey = Survey::take(&site, &mut store.state).await?;
    let node = async { briefly(own_node::get(site.link.as_ref()?)).await.ok() }.await.map(|node| node.health);
    let failed = officer.look(&site, &mut store, &survey, node, &Plain).await;
    if let Some(reason) = failed.or(recovered.and_then(Result::err)) {
        output::tell(&reason.to_string());
        on_host::publish(&store.state, Some(&reason)).await;
    }
    store.save()
}
