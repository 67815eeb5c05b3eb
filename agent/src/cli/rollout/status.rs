//! `rollout status`.

use agent_api::crd::condition::{self, StatusCondition};
use agent_api::text::some_of;
use agent_client::clock;
use agent_client::fleet::mirror::Mirror;
use agent_rollout::membership;
use agent_rollout::pool::Pool;
use agent_rollout::state::Rollout;
use agent_rollout::status;
use agent_rollout::verdict::Verdict;
use anyhow::ensure;
use serde::Serialize;
use serde_json::json;

use super::session::record_of;
use crate::cli::fleet_view;
use crate::cli::output::{Exit, Output, table};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RolloutStatus<'a> {
    pool: &'a str,
    revision: Option<u64>,
    config: &'a str,
    last_good: Option<&'a str>,
    /// The reason of the pool's `Updating` condition.
    stage: &'static str,
    /// `done`, `waiting`, `stuck` or `failed`, as `nodes --wait` would have it.
    verdict: &'static str,
    message: String,
    pinned: bool,
    halted: bool,
    paused: bool,
    canaries: Vec<&'a str>,
    /// From 1, while the rollout is in one of the policy's steps.
    step: Option<usize>,
    steps: Vec<String>,
    nodes: usize,
    updated: usize,
    unavailable: usize,
    on_probation: Vec<&'a str>,
    conditions: Vec<StatusCondition>,
}

/// The names of the pool that is asked for, or else of all.
pub(super) fn choose_pools(mirror: &Mirror, only: Option<&str>) -> anyhow::Result<Vec<String>> {
    let pools = match only {
        Some(name) => vec![fleet_view::pool(mirror, name)?],
        None => mirror.active_pools(),
    };
    ensure!(!pools.is_empty(), "the cluster has no MachineConfigPool; apply one, or check that the controller runs");
    for pool in &pools {
        record_of(pool)?;
        ensure!(!pool.meta.is_deleting(), "the pool {} is being deleted", pool.name());
    }
    Ok(pools.iter().map(|pool| pool.name().to_owned()).collect())
}

/// The JSON of one pool that was named is its status alone.
pub(super) fn show(mirror: &Mirror, pools: &[String], is_named: bool, output: Output) -> anyhow::Result<Exit> {
    let read = |name: &String| read_status(mirror, fleet_view::pool(mirror, name)?);
    let all = pools.iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;
    let text = || all.iter().map(RolloutStatus::text).collect::<Vec<_>>().join("\n");
    match &all[..] {
        [only] if is_named => output.show(only, text)?,
        _ => output.show(&json!({"pools": all}), text)?,
    }
    Ok(if all.iter().any(|status| status.verdict == "failed") { Exit::Failed } else { Exit::Done })
}

fn read_status<'a>(mirror: &'a Mirror, pool: &'a Pool) -> anyhow::Result<RolloutStatus<'a>> {
    let (record, now, cluster) = (record_of(pool)?, clock::now(), mirror.snapshot());
    let members = membership::members(&cluster.pools, cluster.nodes.iter().copied()).remove(pool.name());
    let members = members.unwrap_or_default();
    let Rollout { census, state, .. } = Rollout::observe(pool, &members.nodes, now);
    let conditions = status::conditions(pool, &members, now);
    let (verdict, message) = match cluster.pool_verdict(pool, &members, now) {
        Verdict::Done(text) => ("done", text),
        Verdict::Waiting(text) => ("waiting", text),
        Verdict::Stuck(text) => ("stuck", text),
        Verdict::Failed(text) => ("failed", text),
    };
    let rules = pool.policy.rules();
    Ok(RolloutStatus {
        pool: pool.name(),
        revision: pool.history.revision_of(&record.config),
        config: &record.config,
        last_good: record.last_good.as_deref(),
        stage: state.code(),
        verdict,
        message,
        pinned: record.instead_of.is_some(),
        halted: pool.halt.is_some(),
        paused: pool.is_paused(),
        canaries: record.trials.iter().filter(|it| it.is_canary && it.is_under_way()).map(|it| &*it.node).collect(),
        step: record.step_number(rules).map(|step| step.number),
        steps: rules.steps.iter().map(ToString::to_string).collect(),
        nodes: members.nodes.len(),
        updated: census.updated().count(),
        unavailable: census.unavailable().count(),
        on_probation: members.nodes.iter().filter(|node| node.probation().is_some()).map(|node| &*node.name).collect(),
        conditions,
    })
}

impl RolloutStatus<'_> {
    fn text(&self) -> String {
        let mark = |(index, step): (usize, &String)| match self.step {
            Some(current) if current == index + 1 => format!("[{step}]"),
            _ => step.clone(),
        };
        let said = |kind| condition::find(&self.conditions, kind).map(|it| it.message.clone()).unwrap_or_default();
        let revision = self.revision.map(|number| format!(" (revision {number})")).unwrap_or_default();
        let rows = [
            ("Pool", self.pool.to_owned()),
            ("Config", format!("{}{revision}", self.config)),
            ("Last good", self.last_good.unwrap_or_default().to_owned()),
            ("Stage", self.stage.to_owned()),
            ("Steps", self.steps.iter().enumerate().map(mark).collect::<Vec<_>>().join(", ")),
            ("Progress", self.message.clone()),
            ("Canaries", some_of(&self.canaries, 5)),
            ("Pinned", said("Pinned")),
            ("Probe", said("WorkloadUnproven")),
            ("On probation", some_of(&self.on_probation, 5)),
            ("Skipped", said("NodesSkipped")),
            ("Overridden", said("FieldsOverridden")),
            ("Warnings", said("NodeWarnings")),
            ("Ignored", said("UnknownAnnotations")),
        ];
        let rows = rows.into_iter().filter(|(_, text)| !text.is_empty());
        table(&rows.map(|(label, text)| vec![format!("{label}:"), text]).collect::<Vec<_>>())
    }
}
