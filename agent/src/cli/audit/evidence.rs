//! An audit to keep: as JSON, and as CSV with a row for each control on each node.

use std::borrow::Cow;

use agent_api::VERSION;
use agent_api::report::rfc3339;
use agent_api::text::inert;
use agent_fleet::audit::judge::{Outcome, Seen};
use agent_fleet::audit::verdicts::{Audit, ControlResult, Grade};
use agent_fleet::member::{Member, Unknown};
use agent_rollout::overrides::{NodeOverride, OverrideRecord};
use anyhow::Context as _;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

const COLUMNS: [&str; 12] = [
    "time",
    "profile",
    "id",
    "field",
    "expected",
    "node",
    "pool",
    "kubeletVersion",
    "result",
    "value",
    "source",
    "reason",
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Evidence<'a> {
    time: String,
    agent_version: &'static str,
    profile: &'a str,
    result: &'static str,
    controls: Vec<ControlRecord<'a>>,
    skipped: &'a [String],
    nodes: Vec<NodeRecord<'a>>,
    unknown: Vec<Unknown>,
    overrides: Vec<OverrideRecord<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ControlRecord<'a> {
    id: &'a str,
    title: &'a str,
    field: String,
    expected: String,
    result: &'static str,
    passed: usize,
    failed: Vec<FailureRecord<'a>>,
    unknown: Vec<&'a str>,
    not_applicable: Vec<&'a str>,
}

#[derive(Serialize)]
struct FailureRecord<'a> {
    node: &'a str,
    field: String,
    value: &'a Option<Value>,
    source: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeRecord<'a> {
    node: &'a str,
    pool: Option<&'a str>,
    kubelet_version: &'a str,
}

pub(super) fn json<'a>(audit: &'a Audit, overrides: &'a [NodeOverride], time: Timestamp) -> anyhow::Result<String> {
    let node =
        |it: &'a Member| NodeRecord { node: it.name(), pool: it.pool.as_deref(), kubelet_version: &it.kubelet_version };
    let evidence = Evidence {
        time: rfc3339(time),
        agent_version: VERSION,
        profile: &audit.profile.name,
        result: audit.grade().word(),
        controls: audit.controls.iter().map(control).collect(),
        skipped: &audit.profile.skipped,
        nodes: audit.members.iter().map(node).collect(),
        unknown: audit.unknown(),
        overrides: overrides.iter().map(NodeOverride::to_record).collect(),
    };
    Ok(serde_json::to_string_pretty(&evidence).context("cannot make JSON")? + "\n")
}

fn control<'a>(verdict: &'a ControlResult) -> ControlRecord<'a> {
    let failure = |(member, Seen { check, value, source, .. }): (&'a Member, &'a Seen)| FailureRecord {
        node: member.name(),
        field: check.subject(),
        value,
        source,
    };
    ControlRecord {
        id: &verdict.control.id,
        title: &verdict.control.title,
        field: verdict.control.check.subject(),
        expected: verdict.control.check.expected(),
        result: verdict.grade().word(),
        passed: verdict.nodes(Grade::Pass).count(),
        failed: verdict.failed().map(failure).collect(),
        unknown: verdict.nodes(Grade::Unknown).collect(),
        not_applicable: verdict.nodes(Grade::NotApplicable).collect(),
    }
}

pub(super) fn csv(audit: &Audit, time: Timestamp) -> anyhow::Result<String> {
    let (time, mut writer) = (rfc3339(time), csv::Writer::from_writer(Vec::new()));
    writer.write_record(COLUMNS)?;
    for ControlResult { control, outcomes } in &audit.controls {
        let usual = (control.check.subject(), control.check.expected());
        for (member, outcome) in outcomes {
            let (check, value, source, reason) = match outcome {
                Outcome::Passed(it) | Outcome::Failed(it) => (it.check, plain(it.value.as_ref()), &*it.source, ""),
                Outcome::NotApplicable(why) => (&control.check, "".into(), "", *why),
                Outcome::Unknown(why) => (&control.check, "".into(), "", why.as_str()),
            };
            let further = (!std::ptr::eq(check, &control.check)).then(|| (check.subject(), check.expected()));
            let (field, expected) = further.as_ref().unwrap_or(&usual);
            let row: [&str; COLUMNS.len()] = [
                &time,
                &audit.profile.name,
                &control.id,
                field,
                expected,
                member.name(),
                member.pool.as_deref().unwrap_or_default(),
                &member.kubelet_version,
                Grade::from_outcome(outcome).word(),
                &value,
                source,
                reason,
            ];
            writer.write_record(row.map(cell))?;
        }
    }
    String::from_utf8(writer.into_inner()?).context("cannot make CSV")
}

fn plain(value: Option<&Value>) -> Cow<'_, str> {
    match value {
        None => "(unset)".into(),
        Some(Value::String(text)) => text.into(),
        Some(other) => other.to_string().into(),
    }
}

/// A spreadsheet runs a cell that starts like a formula, and a node chooses its own values and paths.
fn cell(text: &str) -> String {
    let text = inert(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        let cells = ["=1+1", " @SUM(A1)", "--port=1", "+1", "\t=1", "a\n=1", "4.2.1"].map(cell);
        assert_eq!(cells, ["'=1+1", "' @SUM(A1)", "'--port=1", "'+1", r"\t=1", r"a\n=1", "4.2.1"]);
    }
}
