//! One pool's part of a pass: its rollout's decision, and the write that records it.

use jiff::Timestamp;
use serde_json::json;

use crate::cluster::collection::Collection;
use crate::cluster::fleet::api::Edit;
use crate::cluster::fleet::mirror::Mirror;
use crate::contract::annotations::controller;
use crate::contract::crd::pool::Configuration;
use crate::controller::catalog::{Catalog, SOURCE_KINDS};
use crate::controller::write::Write;
use crate::rollout::node::Node;
use crate::rollout::pool::Pool;
use crate::rollout::record::{Halt, Stage};
use crate::rollout::{self, Decision};

pub(crate) struct PoolPlan {
    /// It must succeed before the decision is acted on.
    pub record: Option<Write>,
    pub decision: Decision,
}

impl PoolPlan {
    /// `None` if the pool's config could not be stored. That is the controller's failure, and is tried again.
    pub(super) fn of(mirror: &Mirror, catalog: &Catalog, pool: &Pool, nodes: &[&Node], now: Timestamp) -> Option<Self> {
        let render = catalog.renders.get(pool.name())?;
        let is_stored = |config: &str| catalog.is_stored(mirror, config);
        let mut record = pool.record_or_default();
        let mut configuration = pool.spec.configuration.clone();
        // A broken selector would look like a withdrawal. The status says what to correct.
        if pool.pace.is_ok() {
            record.inputs = render.fingerprint.clone();
            match render.target() {
                Err(error) => record.error = Some(error),
                Ok(target)
                    if render.sources.is_empty()
                        && record.would_undo_a_predecessor(pool.name(), &target.name, nodes) =>
                {
                    record.error = Some(rollout::HAS_A_PREDECESSOR.to_owned());
                }
                Ok(target) if !is_stored(&target.name) => return None,
                Ok(target) => {
                    record.aim_at(&target.name, target.effect(), pool.halt.as_ref(), nodes);
                    record.error = None;
                    let uids = SOURCE_KINDS.map(|kind| (kind.to_owned(), mirror.definition_uid(kind).to_owned()));
                    record.definitions.extend(uids);
                    let source = Some(render.sources.clone());
                    configuration = Some(Configuration { name: target.name.clone(), source });
                }
            }
        }
        let decision = rollout::decide(pool, record, nodes, &is_stored, now);
        Some(Self { record: recording(pool, &decision, configuration), decision })
    }
}

/// `None` if the pool says all that already.
fn recording(pool: &Pool, decision: &Decision, configuration: Option<Configuration>) -> Option<Write> {
    if pool.record.as_ref() == Some(&decision.record)
        && pool.halt == decision.halt
        && pool.spec.configuration == configuration
    {
        return None;
    }
    let annotations = json!({
        controller::ROLLOUT: json!(decision.record).to_string(),
        controller::HALTED: decision.halt.as_ref().map(Halt::annotation),
    });
    let patch = json!({
        "metadata": {"resourceVersion": pool.meta.resource_version, "annotations": annotations},
        "spec": {"configuration": configuration},
    });
    Some(Write { news: news(pool, decision), ..Write::new(Collection::Pools, pool.name(), Edit::Patch(patch)) })
}

/// The log lines for a change of a pool's record.
fn news(pool: &Pool, Decision { record: new, halt, .. }: &Decision) -> Vec<(log::Level, String)> {
    use log::Level::{Info, Warn};
    let old = pool.record_or_default();
    let config = &new.config;
    let mut lines = Vec::new();
    let mut say = |level, line: &str| lines.push((level, format!("pool {}: {line}", pool.name())));
    if new.error != old.error
        && let Some(error) = &new.error
    {
        say(Warn, &format!("stays on its last good config: {error}"));
    }
    if *config != old.config {
        say(Info, &format!("rolling out {config}"));
    } else if new.stage != old.stage {
        match &new.stage {
            Stage::Canary => say(Info, "the canary is gone or unwell, so its soak does not count"),
            Stage::Soaking { node, .. } => say(Info, &format!("the canary {node} runs {config}, and soaks")),
            Stage::Rolling => say(Info, &format!("the canary has soaked; {config} goes to the rest")),
            Stage::Unknown(_) => {}
        }
    }
    if *halt != pool.halt {
        match halt {
            Some(halt) => say(Warn, &halt.message()),
            None => say(Info, "no longer halted"),
        }
    }
    if new.finished && !(old.finished && old.config == *config) {
        say(Info, &format!("every node in reach runs {config}"));
    }
    lines
}
