//! The commands that steer a rollout. Each writes to the PoolRollout's spec, and waits for the controller to act on it.

use std::time::Duration;

use agent_api::crd::pool_rollout::Pin;
use agent_api::text::{inert, some_of};
use agent_client::clock;
use agent_rollout::amounts::IntOrPercent;
use agent_rollout::node::Node;
use agent_rollout::policy::Policy;
use agent_rollout::record::{Promotable, Record, later};
use agent_rollout::render::changes;
use agent_rollout::{membership, undo};
use anyhow::{anyhow, bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::session::Session;
use crate::cli::output::{self, Exit};

const CHECK_THE_CONTROLLER: &str = "check that the controller runs, and is of this release";

pub(super) async fn promote(mut session: Session) -> anyhow::Result<Exit> {
    let (pool, record) = (session.pool()?, session.record()?);
    let name = pool.name().to_owned();
    match (&pool.halt, &pool.settings, &pool.policy) {
        (Some(halt), ..) => bail!("a promotion does not end a halt: {}", halt.message(pool.name())),
        (_, Err(error), _) => bail!("the pool {name} is held: {}", error.message()),
        (.., Policy::Invalid(why) | Policy::Unknown(why)) => bail!("the pool {name} is held: {why}"),
        _ => {}
    }
    let Some(wait) = record.promotable(pool.policy.rules()) else {
        bail!(
            "the pool {name} is in no pause and no soak, and no evidence is unknown; `kubelet-agent rollout status {name}` says where it stands"
        );
    };
    let (config, promotion) = (record.config.clone(), record.promotion(wait));
    let what = match wait {
        Promotable::Pause(step) => format!("step {}", step.number),
        Promotable::Soak => "its soak".to_owned(),
        Promotable::Unknown(code) => {
            let waits = record.waits.iter().filter(|wait| wait.code == code).map(|wait| inert(&wait.message));
            format!("this: {}", waits.collect::<Vec<_>>().join("; "))
        }
    };
    session.steer(json!({"promoted": promotion})).await?;
    if !session.until(|_, pool, _| pool.steering.promoted.is_none()).await {
        bail!("the promotion is on the PoolRollout {name}, but the rollout has not gone on; {CHECK_THE_CONTROLLER}");
    }
    output::print(&format!("pool {name}: {} is promoted past {what}\n", inert(&config)))?;
    Ok(Exit::Done)
}

pub(super) async fn set_paused(mut session: Session, paused: bool) -> anyhow::Result<Exit> {
    let was_paused = session.pool()?.is_paused();
    session.steer(json!({"paused": paused})).await?;
    let pool = session.pool()?;
    let name = pool.name();
    if !paused && pool.is_paused() {
        bail!("the pool {name} itself is paused too; to go on, {}", pool.how_to_resume());
    }
    let what = match paused {
        true => {
            format!("paused. A node that has begun to write finishes\nTo go on: kubelet-agent rollout resume {name}")
        }
        false if was_paused => "resumed".to_owned(),
        false => "was not paused".to_owned(),
    };
    output::print(&format!("pool {name}: {what}\n"))?;
    Ok(Exit::Done)
}

pub(super) async fn retry(mut session: Session) -> anyhow::Result<Exit> {
    let pool = session.pool()?;
    let name = pool.name().to_owned();
    if let Err(error) = &pool.settings {
        bail!("the pool {name} is held: {}", error.message());
    }
    if pool.halt.is_none() && pool.steering.pinned.is_none() {
        bail!(
            "the pool {name} is neither halted nor pinned; `kubelet-agent rollout status {name}` says where it stands"
        );
    }
    session.steer(json!({"retry": true})).await?;
    if !session.until(|_, pool, _| !pool.steering.retry).await {
        bail!("the retry is on the PoolRollout {name}, but the rollout has not gone on; {CHECK_THE_CONTROLLER}");
    }
    let config = inert(&session.record()?.config);
    output::print(&format!(
        "pool {name}: trying {config} again\nTo follow it: kubelet-agent nodes --wait --pool {name}\n"
    ))?;
    Ok(Exit::Done)
}

/// The time that a restart of the pool gets, or why the pool cannot have one now. A restart is a new config, and so
/// would end a halt, or be mixed up with an edit.
pub(super) fn time_of_restart(session: &Session) -> anyhow::Result<Timestamp> {
    let (pool, record, cluster) = (session.pool()?, session.record()?, session.mirror().snapshot());
    let (name, status) = (pool.name(), format!("`kubelet-agent rollout status {}`", pool.name()));
    let members = membership::members(&cluster.pools, cluster.nodes.iter().copied()).remove(name).unwrap_or_default();
    ensure!(!members.nodes.is_empty(), "the pool {name} has no node to restart");
    ensure!(
        pool.halt.is_none(),
        "the pool {name} is halted, so nothing was restarted; end that first, as {status} says"
    );
    ensure!(
        pool.pin().is_none(),
        "the pool {name} is pinned, so nothing was restarted; end that first, as {status} says"
    );
    let is_at_rest = record.is_finished()
        && record.render.error.is_none()
        && record.render.fingerprint == cluster.inputs(pool).fingerprint();
    ensure!(is_at_rest, "the pool {name} has yet to finish its last change, so nothing was restarted; see {status}");
    let is_too_old = |node: &&&Node| node.report.as_ref().is_some_and(|it| it.agent_version.starts_with("0.1."));
    let old: Vec<_> = members.nodes.iter().filter(is_too_old).map(|node| &*node.name).collect();
    ensure!(old.is_empty(), "the agents of {} would say Done without a restart; upgrade them first", some_of(&old, 5));
    // Nodes restart only for a later time, and the last may have come from a clock that is ahead.
    Ok(clock::now().max(pool.steering.restarted_at.map_or(Timestamp::MIN, |last| later(last, Duration::from_secs(1)))))
}

pub(super) async fn restart(mut session: Session, time: Timestamp) -> anyhow::Result<Exit> {
    let name = session.pool()?.name().to_owned();
    session.steer(json!({"restartedAt": time})).await?;
    if !session.until(|_, _, record| record.render.restarted_at >= Some(time)).await {
        bail!("the restart is on the PoolRollout {name}, but the rollout has not begun; {CHECK_THE_CONTROLLER}");
    }
    if session.pool()?.is_paused() {
        output::tell(&format!(
            "warning: the pool {name} is paused; no kubelet restarts until you {}",
            session.pool()?.how_to_resume()
        ));
    }
    output::print(&format!(
        "pool {name}: restarting its kubelets, a canary first\nTo follow it: kubelet-agent rollout status {name} --watch\n"
    ))?;
    Ok(Exit::Done)
}

pub(super) async fn undo(mut session: Session, to: Option<&str>, budget: Option<IntOrPercent>) -> anyhow::Result<Exit> {
    let name = session.pool()?.name().to_owned();
    // In an emergency, a missing PoolRollout or permission must show before any wait.
    session.steer(json!({})).await?;
    // A pin ends when the sources change, so it must be about the sources as they are.
    if !session
        .until(|mirror, pool, record| {
            pool.settings.is_err() || record.render.fingerprint == mirror.inputs(pool).fingerprint()
        })
        .await
    {
        bail!(
            "the last change to the sources of {name} is not rendered yet, so nothing was undone; \
             {CHECK_THE_CONTROLLER}"
        );
    }
    let (pool, record) = (session.pool()?, session.record()?);
    if let Err(error) = &pool.settings {
        bail!("the pool {name} is held, so nothing was undone: {}", error.message());
    }
    let config = undo::target(pool, record, to).map_err(|why| anyhow!(why))?;
    if session.mirror().machine_configs.get(&config).is_none() {
        bail!("{config} has been pruned; choose a later revision, or put its values in a KubeletConfig");
    }
    let earlier_budget = pool.pin().and_then(|pin| pin.max_unavailable.clone());
    let max_unavailable = budget.map(|share| share.to_string()).or(earlier_budget);
    let [from, to] = [&record.config, &config].map(|name| session.mirror().machine_configs.get(name));
    let fields: String =
        changes::between(from, to).iter().map(|it| format!("  {}\n", inert(&it.to_string()))).collect();
    let pin = Pin { config, instead_of: record.asked_for().to_owned(), max_unavailable };
    session.steer(json!({"pinned": pin})).await?;

    let follows_it = |record: &Record| record.config == pin.config && record.is_proven();
    if !session.until(|_, pool, record| follows_it(record) || pool.pin() != Some(&pin)).await {
        bail!("the pin is on the PoolRollout {name}, but no node goes back yet; {CHECK_THE_CONTROLLER}");
    }
    if !follows_it(session.record()?) {
        bail!(
            "the sources of {name} changed meanwhile, so nothing was undone; see `kubelet-agent rollout status {name}`"
        );
    }
    if session.pool()?.is_paused() {
        output::tell(&format!(
            "warning: the pool {name} is paused; no node goes back until you {}",
            session.pool()?.how_to_resume()
        ));
    }
    let config = inert(&pin.config);
    let what = if pin.config == pin.instead_of {
        format!("goes back to {config} without further waits")
    } else {
        format!("pinned to {config} until its sources no longer ask for what was undone")
    };
    output::print(&format!("pool {name}: {what}\n{fields}To follow it: kubelet-agent nodes --wait --pool {name}\n"))?;
    Ok(Exit::Done)
}
