//! The fleet as a table, or as JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use agent_api::crd::condition::StatusCondition;
use agent_api::crd::selector::Selector;
use agent_api::text::{inert, shorten, some_of};
use agent_rollout::cluster::Cluster;
use agent_rollout::node::{Node, Progress};
use agent_rollout::overrides::{self, NodeOverride, OverrideRecord};
use agent_rollout::pool::Pool;
use agent_rollout::status::conditions;
use agent_rollout::warnings::group_warnings;
use agent_rollout::{membership, status};
use jiff::Timestamp;
use serde::Serialize;

use super::skew::{NodeVersions, find_skew};
use crate::cli::laptop::{count_nodes, thousands};
use crate::cli::output::{table, wrap};

const WIDTH: usize = 120;
const COLUMNS: [&str; 6] = ["NODE", "POOL", "STATE", "REVISION", "UPDATED", "REASON"];
const WIDE_COLUMNS: [&str; 9] =
    ["NODE", "POOL", "STATE", "CURRENT", "NEXT", "AGENT", "CONTROLLER", "OVERRIDDEN", "REASON"];
/// The pool conditions that `--wait` prints as warnings, and that do not make it fail.
const CAVEATS: [&str; 3] = ["Pinned", "WorkloadUnproven", "UnknownAnnotations"];

#[derive(Clone, Copy)]
pub(super) struct Filter<'a> {
    pub pool: Option<&'a str>,
    pub labels: Option<&'a Selector>,
    pub only_problems: bool,
}

#[derive(Serialize)]
pub(super) struct NodeListing<'a> {
    nodes: Vec<NodeRow<'a>>,
    pools: Vec<PoolRow<'a>>,
    /// Versions that disagree, in words.
    skew: Vec<String>,
    summary: Summary,
    overrides: Vec<OverrideRecord<'a>>,
    #[serde(skip)]
    override_lines: Vec<String>,
    /// The nodes that the filter selects, including those that `--problems` leaves out.
    #[serde(skip)]
    chosen: Vec<&'a Node>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    nodes: usize,
    states: BTreeMap<String, usize>,
    /// Of those in one pool, how many run its present config.
    updated: usize,
    in_a_pool: usize,
    on_probation: usize,
    problems: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeRow<'a> {
    #[serde(skip)]
    node: &'a Node,
    name: &'a str,
    /// Several, joined by commas, when they contest the node.
    pool: String,
    /// The agent's state, `Pending` while that is about an earlier config, `Unknown` if it cannot be read, or
    /// `NoAgent`.
    state: String,
    reason: &'a str,
    paused: bool,
    /// That of its pool's history which it runs.
    revision: Option<u64>,
    /// It is `Done` on its pool's present config. `None` unless it is in one pool.
    updated: Option<bool>,
    desired_config: String,
    current_config: &'a str,
    agent_version: &'a str,
    controller_version: &'a str,
    overridden: &'a str,
    /// Each as `Code: message`.
    warnings: Vec<&'a str>,
    on_probation: bool,
    /// What keeps a rollout from going on past it, though it is `Done`.
    doubt: &'a str,
    problem: bool,
}

#[derive(Serialize)]
struct PoolRow<'a> {
    name: &'a str,
    config: &'a str,
    /// The messages of the conditions that call for attention.
    notes: Vec<String>,
    #[serde(skip)]
    caveats: Vec<String>,
}

impl<'a> NodeRow<'a> {
    fn versions(&self) -> NodeVersions<'a> {
        let Self { name, current_config, agent_version, controller_version, .. } = *self;
        NodeVersions { name, current_config, agent_version, controller_version }
    }

    fn new(node: &'a Node, pools: &[&str], its_pool: Option<&Pool>) -> Self {
        let report = node.report.as_ref();
        let is_skipped = pools.len() > 1 || !pools.is_empty() && node.skip_reason().is_some() && !node.foreign;
        let has_failed = matches!(node.progress(), Progress::Rejected | Progress::Impaired) || node.is_failing();
        let has_pending_check = node.probation().is_some_and(|checks| checks.other.is_some());
        let has_something_to_say = node.has_warnings() || !node.overridden().is_empty() || has_pending_check;
        Self {
            on_probation: node.probation().is_some(),
            doubt: node.pending_check().unwrap_or_default(),
            problem: is_skipped || has_failed || has_something_to_say || node.down().is_some(),
            node,
            name: &node.name,
            pool: pools.join(","),
            state: match report {
                None => "NoAgent".to_owned(),
                Some(report) if report.unreadable.is_some() => "Unknown".to_owned(),
                Some(_) if node.report_lags() && !node.has_lost_its_pod() => "Pending".to_owned(),
                Some(report) => report.state.map_or_else(|| "Unknown".to_owned(), |state| state.to_string()),
            },
            reason: node.reason(),
            paused: node.is_paused(),
            revision: its_pool.and_then(|pool| pool.history.revision_of(node.current())),
            updated: its_pool.map(|pool| node.runs(pool.config()) || is_on_probation_with(node, pool)),
            desired_config: node.desired_config(),
            current_config: node.current_config(),
            agent_version: report.map_or("", |report| &report.agent_version),
            controller_version: report.map_or("", |report| &report.controller_version),
            overridden: node.overridden(),
            warnings: node.warnings().iter().map(|warning| warning.text.as_str()).collect(),
        }
    }

    fn describe_state(&self) -> String {
        if self.paused { format!("{},Paused", self.state) } else { self.state.clone() }
    }

    /// The most telling of what there is to say of it.
    fn remark(&self) -> String {
        let unreadable = self.node.unreadable_report().map(ToString::to_string).unwrap_or_default();
        let said = [&unreadable, self.reason, self.doubt, self.node.down().unwrap_or_default()];
        said.into_iter().find(|it| !it.is_empty()).unwrap_or_default().to_owned()
    }

    /// Without the name.
    fn wide_cells(&self) -> Vec<String> {
        let next = if self.desired_config == self.current_config { "" } else { &self.desired_config };
        let (state, remark) = (self.describe_state(), self.remark());
        let cells = [
            &self.pool,
            &state,
            self.current_config,
            next,
            self.agent_version,
            self.controller_version,
            self.overridden,
            &remark,
        ];
        cells.map(or_dash).to_vec()
    }

    /// Without the name. The last is whole, and may not fit.
    fn cells(&self) -> Vec<String> {
        // A config that no pool of ours has rendered has only its name.
        let revision = self.revision.map_or_else(|| shorten(self.node.current(), 24), |number| number.to_string());
        let revision = revision + if self.node.current_override().is_some() { "+override" } else { "" };
        let updated = self.updated.map_or("", |it| if it { "yes" } else { "no" });
        let not_in_effect =
            if self.overridden.is_empty() { String::new() } else { format!("not in effect: {}", self.overridden) };
        let remarks = [self.remark(), not_in_effect].into_iter().filter(|it| !it.is_empty());
        let remarks = remarks.collect::<Vec<_>>().join("; ");
        [&shorten(&self.pool, 20), &self.describe_state(), &revision, updated, &remarks].map(or_dash).to_vec()
    }
}

fn is_on_probation_with(node: &Node, pool: &Pool) -> bool {
    node.progress() == Progress::Probation && node.current() == pool.config()
}

fn or_dash(cell: &str) -> String {
    if cell.is_empty() { "-" } else { cell }.to_owned()
}

/// A table that fits. A reason that is too long for the last column goes below its row.
fn narrow_table(mut rows: Vec<Vec<String>>) -> String {
    let width = |cell: &String| inert(cell).chars().count();
    let widest = |column: usize| rows.iter().map(|row| width(&row[column]) + 2).max().unwrap_or_default();
    let room = WIDTH.saturating_sub((0..COLUMNS.len() - 1).map(widest).sum()).max("REASON".len());
    let take_long_reason = |row: &mut Vec<String>| row.pop_if(|reason| width(reason) > room).unwrap_or_default();
    let long_reasons: Vec<_> = rows.iter_mut().map(take_long_reason).collect();
    let with_reason = |(row, reason): (&str, String)| {
        let below: String = wrap(&inert(&reason), WIDTH - 2).iter().map(|line| format!("  {line}\n")).collect();
        format!("{row}\n{below}")
    };
    table(&rows).lines().zip(long_reasons).map(with_reason).collect()
}

impl<'a> NodeListing<'a> {
    pub(super) fn new(cluster: &Cluster<'a>, overrides: &[&'a NodeOverride], filter: Filter, now: Timestamp) -> Self {
        let row = |&node: &&'a Node| {
            let pools = membership::matching_pools(node, &cluster.pools);
            let is_chosen = filter.pool.is_none_or(|only| pools.contains(&only))
                && filter.labels.is_none_or(|labels| labels.selects_by(&|key| node.labels.get(key)));
            let its_pool = cluster.pools.iter().copied().find(|pool| pools == [pool.name()]);
            if is_chosen { Some(NodeRow::new(node, &pools, its_pool)) } else { None }
        };
        let mut nodes: Vec<NodeRow> = cluster.nodes.iter().filter_map(row).collect();
        let members = membership::members(&cluster.pools, cluster.nodes.iter().copied());
        let pools = cluster.pools.iter().filter(|pool| filter.pool.is_none_or(|only| only == pool.name()));
        let pools = pools.filter_map(|&pool| {
            let conditions = conditions(pool, members.get(pool.name())?, now);
            let is_a_caveat = |it: &&StatusCondition| it.holds() && CAVEATS.contains(&it.kind.as_str());
            let caveats = conditions.iter().filter(is_a_caveat).map(|it| it.message.clone()).collect();
            let notes = conditions.into_iter().filter_map(note).collect();
            Some(PoolRow { name: pool.name(), config: pool.target(), notes, caveats })
        });
        let versions: Vec<_> = nodes.iter().map(NodeRow::versions).collect();
        let (summary, skew) = (Summary::new(&nodes), find_skew(cluster, &versions));
        let chosen = nodes.iter().map(|row| row.node).collect();
        let of_nodes = || nodes.iter().filter_map(|row| overrides::find(overrides, row.name));
        let override_lines = of_nodes().map(NodeOverride::describe).collect();
        let overrides = of_nodes().map(NodeOverride::to_record).collect();
        nodes.retain(|row| row.problem || !filter.only_problems);
        Self { skew, pools: pools.collect(), summary, overrides, override_lines, chosen, nodes }
    }

    /// The warnings to print after `--wait`. They do not change its exit status.
    pub(super) fn caveats(&self) -> Vec<String> {
        let on_probation = self.chosen.iter().filter(|node| node.probation().is_some());
        let on_probation: Vec<&str> = on_probation.map(|node| &*node.name).collect();
        let of_pools =
            self.pools.iter().flat_map(|pool| pool.caveats.iter().map(|it| format!("pool {}: {it}", pool.name)));
        let overridden =
            agent_rollout::warnings::overridden(&self.chosen).map(|fields| format!("not in effect: {fields}"));
        let down = self.chosen.iter().filter_map(|node| Some(format!("{} ({})", node.name, node.down()?)));
        let down = Some(down.collect::<Vec<_>>()).filter(|down| !down.is_empty());
        let down = down.map(|down| format!("down, so their reports may be out of date: {}", some_of(&down, 5)));
        let warnings = status::warnings(&self.chosen).into_iter().chain(overridden).chain(down).chain(of_pools);
        let mut lines: Vec<String> = warnings.map(|warning| format!("warning: {warning}")).collect();
        if !on_probation.is_empty() {
            lines.push(format!("still on probation: {}", some_of(&on_probation, 5)));
        }
        lines
    }

    /// With more than `max_rows` nodes, those that are alike share a line.
    pub(super) fn text(&self, max_rows: usize, is_wide: bool) -> String {
        let is_large = self.nodes.len() > max_rows;
        let header: &[&str] = if is_wide { &WIDE_COLUMNS } else { &COLUMNS };
        let cells = if is_wide { NodeRow::wide_cells } else { NodeRow::cells };
        let rows = grouped(self.nodes.iter().map(|row| (row.name, cells(row))), is_large);
        let rows = rows.into_iter().map(|(names, cells)| [vec![names], cells].concat());
        let rows: Vec<_> = [header.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect();
        let pools =
            self.pools.iter().flat_map(|pool| pool.notes.iter().map(|note| format!("pool {}: {note}", pool.name)));
        let skew = self.skew.iter().map(|skew| format!("version skew: {skew}"));
        let warnings = self.override_lines.iter().cloned().chain(self.warning_lines(is_large));
        let notes = warnings.chain(pools).chain(skew).chain([self.summary.line()]);
        let table = match is_wide {
            _ if self.nodes.is_empty() => String::new(),
            true => table(&rows) + "\n",
            false => narrow_table(rows) + "\n",
        };
        let lay_out = |note: String| if is_wide { inert(&note) } else { wrap(&inert(&note), WIDTH - 2).join("\n  ") };
        table + &notes.map(|note| lay_out(note) + "\n").collect::<String>()
    }

    /// In a large fleet, warnings with the same cause share a line, and the rare ones come last.
    fn warning_lines(&self, is_large: bool) -> Vec<String> {
        let mut lines = Vec::new();
        if is_large {
            let mut groups = group_warnings(self.nodes.iter().map(|row| row.node));
            groups.sort_by_key(|group| Reverse(group.nodes.len()));
            for group in groups {
                lines.push(format!("warning on {}: {}", some_of(&group.nodes, 1), group.describe()));
            }
        } else {
            for row in &self.nodes {
                lines.extend(row.warnings.iter().map(|text| format!("warning on {}: {text}", row.name)));
            }
        }
        lines
    }
}

/// Pairs node names with their text. In a large fleet, nodes with the same text share a line, and rare texts come last.
fn grouped<'a, T: Ord>(said: impl Iterator<Item = (&'a str, T)>, is_large: bool) -> Vec<(String, T)> {
    if !is_large {
        return said.map(|(name, what)| (name.to_owned(), what)).collect();
    }
    let mut groups: BTreeMap<T, Vec<&str>> = BTreeMap::new();
    for (name, what) in said {
        groups.entry(what).or_default().push(name);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, names)| Reverse(names.len()));
    groups.into_iter().map(|(what, names)| (some_of(&names, 1), what)).collect()
}

impl Summary {
    fn new(rows: &[NodeRow]) -> Self {
        let mut states = BTreeMap::new();
        for row in rows {
            *states.entry(row.state.clone()).or_default() += 1;
        }
        let count = |holds: fn(&&NodeRow) -> bool| rows.iter().filter(holds).count();
        Self {
            nodes: rows.len(),
            states,
            updated: count(|row| row.updated == Some(true)),
            in_a_pool: count(|row| row.updated.is_some()),
            on_probation: count(|row| row.on_probation),
            problems: count(|row| row.problem),
        }
    }

    fn line(&self) -> String {
        let mut states = Vec::from_iter(&self.states);
        states.sort_by_key(|(_, count)| Reverse(**count));
        let states: Vec<_> = states.iter().map(|(state, count)| format!("{} {state}", thousands(**count))).collect();
        let mut line = count_nodes(self.nodes);
        if !states.is_empty() {
            line += &format!(": {}", states.join(", "));
        }
        if self.updated < self.in_a_pool {
            line += &format!("; {} of {} updated", thousands(self.updated), thousands(self.in_a_pool));
        }
        for (count, what) in [(self.on_probation, "on probation"), (self.problems, "with a problem")] {
            if count > 0 {
                line += &format!("; {} {what}", thousands(count));
            }
        }
        line
    }
}

/// What a condition has to say, if it calls for attention.
fn note(condition: StatusCondition) -> Option<String> {
    match (condition.kind.as_str(), condition.holds()) {
        ("ControllerAvailable", false) | ("NodeDegraded" | "RenderDegraded" | "Updating", true) => {
            Some(condition.message)
        }
        (kind, true) if CAVEATS.contains(&kind) => Some(condition.message),
        ("Updating", false) if matches!(&*condition.reason, "Paused" | "UnknownPolicy" | "UnknownNodeStatus") => {
            Some(condition.message)
        }
        ("NodesSkipped", true) => Some(format!("skipped: {}", condition.message)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use agent_api::annotations;
    use agent_api::object::view;
    use serde_json::json;

    use super::*;

    #[test]
    fn long_names_and_reasons_fit_and_lose_no_word() {
        let name = "ip-10-123-234-200.eu-central-1.compute.internal";
        let reason = format!("RolledBack: {}the end", "the kubelet exited, ".repeat(20));
        let annotations = json!({
            annotations::STATE: "Degraded",
            annotations::REASON: reason,
            annotations::CONDITIONS: r#"[{"code": "RolledBack", "severity": "failure", "blame": "config"}]"#,
            annotations::CURRENT_CONFIG: "rendered-worker-6d3c7dcf25a0854a7ee1855b8c22a39e",
        });
        let node = view::<Node>(json!({"metadata": {"name": name, "annotations": annotations}}));
        let cluster = Cluster { nodes: vec![&node], pools: vec![], machine_configs: vec![], kubelet_configs: vec![] };
        let filter = Filter { pool: None, labels: None, only_problems: false };
        let listing = NodeListing::new(&cluster, &[], filter, Timestamp::UNIX_EPOCH);
        let text = listing.text(50, false);
        assert!(text.lines().all(|line| line.chars().count() <= WIDTH), "{text}");
        assert!(text.contains(name) && text.replace("\n  ", " ").contains(&reason), "{text}");
        assert!(listing.text(50, true).contains("rendered-worker-6d3c7dcf25a0854a7ee1855b8c22a39e"));
    }

    #[test]
    fn a_fleet_that_is_wholly_on_another_release_has_skew() {
        let skew = |agent: &str, controller: &str| {
            let annotations = json!({
                annotations::STATE: "Done",
                annotations::CONDITIONS: "[]",
                annotations::AGENT_VERSION: agent,
                annotations::CONTROLLER_VERSION: controller,
            });
            let node = view::<Node>(json!({"metadata": {"name": "a", "annotations": annotations}}));
            let cluster =
                Cluster { nodes: vec![&node], pools: vec![], machine_configs: vec![], kubelet_configs: vec![] };
            let filter = Filter { pool: None, labels: None, only_problems: false };
            NodeListing::new(&cluster, &[], filter, Timestamp::UNIX_EPOCH).skew
        };
        let ours = agent_api::VERSION;
        assert_eq!(skew("0.1.0", ours), [format!("agent 0.1.0 on a; this CLI is {ours}")]);
        assert_eq!(skew(ours, "0.1.0"), [format!("controller 0.1.0 on a; this CLI is {ours}")]);
        assert_eq!([skew(ours, ours), skew(ours, "6d3c7dcf25a0854a7ee1855b8c22a39e")].concat(), [""; 0]);
    }

    #[test]
    fn a_large_fleet_shows_each_host_warning_with_its_own_nodes() {
        let nodes = [("a", "swap is on"), ("b", "no daemon runs here"), ("c", "swap is on")].map(|(name, message)| {
            let annotations = json!({
                annotations::STATE: "Done",
                annotations::CONDITIONS: r#"[{"code": "HostWarning", "severity": "warning", "blame": "host"}]"#,
                annotations::WARNINGS: format!("HostWarning: {message}"),
            });
            view::<Node>(json!({"metadata": {"name": name, "annotations": annotations}}))
        });
        let cluster =
            Cluster { nodes: nodes.iter().collect(), pools: vec![], machine_configs: vec![], kubelet_configs: vec![] };
        let listing = NodeListing::new(
            &cluster,
            &[],
            Filter { pool: None, labels: None, only_problems: false },
            Timestamp::UNIX_EPOCH,
        );
        assert_eq!(
            listing.warning_lines(true),
            ["warning on a and 1 more: HostWarning: swap is on", "warning on b: HostWarning: no daemon runs here"]
        );
    }
}
