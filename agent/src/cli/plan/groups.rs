//! Nodes with the same outcome, and the words that both the text and the Markdown use for them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use agent_config::kubelet::diff::Change;
use agent_config::kubelet::problem::{ProblemCode, Severity};
use agent_fleet::forecast::{Class, NodeForecast, Summary, Wait};
use agent_fleet::member::UnknownReason;

use super::answer::PlanOutput;
use super::sizes;
use crate::cli::laptop::{count_nodes, some_names, thousands};
use crate::cli::verdict::{HOW_TO_EXCLUDE, Verdict};

/// Of each class. The rest are counted.
const MOST_GROUPS: usize = 8;

pub(super) struct Group {
    pub class: Class,
    /// Such as `187 nodes in the pool worker`.
    pub extent: String,
    pub names: String,
    /// Those that follow the node's size are among the remarks.
    pub changes: Vec<Change>,
    /// Each with its label.
    pub remarks: Vec<(Label, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label {
    Error,
    Warning,
    Plain(&'static str),
}

impl Label {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Plain(word) => word,
        }
    }
}

pub(super) fn word(class: Class) -> &'static str {
    match class {
        Class::None => "unchanged",
        Class::Restart => "restart",
        Class::Drain => "drain",
        Class::Reboot => "reboot",
        Class::Refused => "refused",
        Class::Unknown => "unknown",
    }
}

/// Worst first, and then largest first.
pub(super) fn group_nodes(answer: &PlanOutput) -> Vec<Group> {
    let mut by_class: BTreeMap<Class, BTreeMap<GroupKey, Vec<&NodeForecast>>> = BTreeMap::new();
    for node in &answer.nodes {
        by_class.entry(node.disruption).or_default().entry(GroupKey::new(node)).or_default().push(node);
    }
    let mut groups = Vec::new();
    for (class, alike) in by_class {
        let mut alike: Vec<_> = alike.into_values().collect();
        alike.sort_by_key(|nodes| Reverse(nodes.len()));
        let rest = alike.split_off(alike.len().min(MOST_GROUPS));
        groups.extend(alike.iter().filter_map(|nodes| Group::new(nodes)));
        if !rest.is_empty() {
            let nodes = rest.concat();
            let extent = format!("{} more, with {} other outcomes", count_nodes(nodes.len()), thousands(rest.len()));
            let remarks = vec![(Label::Plain("note"), "-o json has each, and -l or --pool shows fewer".to_owned())];
            groups.push(Group { class, extent, names: names(&nodes), changes: Vec::new(), remarks });
        }
    }
    groups
}

/// What the nodes of a group have in common. It holds no message, since those have a node's own numbers and pods.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum GroupKey<'a> {
    Unknown(&'a UnknownReason),
    Known {
        pool: Option<&'a str>,
        /// Each field with its new value.
        changes: Vec<(&'a str, String)>,
        formulas: Vec<String>,
        waits: Option<String>,
        problems: Vec<(Severity, ProblemCode, &'a str)>,
        overridden: Vec<&'a str>,
    },
}

impl<'a> GroupKey<'a> {
    fn new(node: &'a NodeForecast) -> Self {
        if let Some(unknown_reason) = &node.unknown_reason {
            return Self::Unknown(unknown_reason);
        }
        Self::Known {
            pool: node.pool.as_deref(),
            changes: sizes::fixed_changes(node).map(|change| (change.field.as_str(), change.shown_to())).collect(),
            formulas: sizes::formulas(node).collect(),
            waits: node.waits.as_ref().map(Wait::kind),
            problems: node.problems.iter().map(|it| (it.severity, it.code, it.field.as_str())).collect(),
            overridden: node.overridden.iter().map(|it| it.field.as_str()).collect(),
        }
    }
}

fn with_every_old_value(change: &Change, nodes: &[&NodeForecast]) -> Change {
    let of_field = nodes.iter().flat_map(|node| &node.changes).filter(|it| it.field == change.field);
    match of_field.map(Change::shown_from).collect::<BTreeSet<_>>().len() {
        1 => change.clone(),
        count => Change { from: Some(format!("({count} different values)").into()), ..change.clone() },
    }
}

fn names(nodes: &[&NodeForecast]) -> String {
    some_names(&nodes.iter().map(|it| &it.node).collect::<Vec<_>>())
}

impl Group {
    fn new(nodes: &[&NodeForecast]) -> Option<Self> {
        let first = nodes.first()?;
        let place = match &first.pool {
            _ if first.disruption == Class::Unknown => String::new(),
            Some(pool) => format!(" in the pool {pool}"),
            None => " in no pool".to_owned(),
        };
        let mut remarks: Vec<_> = sizes::formulas(first).map(|line| (Label::Plain("formula"), line)).collect();
        remarks.extend(sizes::results(nodes).into_iter().map(|line| (Label::Plain("size"), line)));
        // What is not the same on all is given for the first that has it.
        let mut add = |of: &dyn Fn(&NodeForecast) -> Vec<(Label, String)>| {
            let all: Vec<_> = nodes.iter().map(|node| (&node.node, of(node))).collect();
            let Some((node, example)) = all.iter().find(|(_, lines)| !lines.is_empty()) else { return };
            for line @ (label, text) in example {
                let is_common = all.iter().all(|(_, lines)| lines.contains(line));
                remarks.push((*label, if is_common { text.clone() } else { format!("for example on {node}, {text}") }));
            }
        };
        let plain = |label, lines: &[String]| lines.iter().map(|it| (Label::Plain(label), it.clone())).collect();
        // A restart's cause is the changes themselves.
        if first.disruption != Class::Restart || first.changes.is_empty() {
            add(&|node| plain("because", node.cause.as_slice()));
        }
        add(&|node| {
            let label = |is_error| if is_error { Label::Error } else { Label::Warning };
            node.problems.iter().map(|it| (label(it.is_error()), it.to_string())).collect()
        });
        add(&|node| node.overridden.iter().map(|it| (Label::Plain("not in effect"), it.to_string())).collect());
        add(&|node| node.waits.iter().map(|why| (Label::Plain("not yet"), why.to_string())).collect());
        add(&|node| plain("note", &node.notes));
        let pods: Vec<_> = nodes.iter().flat_map(|node| &node.pods_at_risk).collect();
        if !pods.is_empty() {
            remarks.push((Label::Plain("pods at risk"), some_names(&pods)));
        }
        let extent = count_nodes(nodes.len()) + &place;
        Some(Self {
            class: first.disruption,
            extent,
            names: names(nodes),
            changes: sizes::fixed_changes(first).map(|change| with_every_old_value(change, nodes)).collect(),
            remarks,
        })
    }
}

/// What only the nodes can check, each once.
pub(super) fn left_to_nodes(answer: &PlanOutput) -> Vec<&String> {
    let mut seen = BTreeSet::new();
    answer.nodes.iter().flat_map(|node| &node.left_to_node).filter(|check| seen.insert(*check)).collect()
}

pub(super) const LEFT_TO_NODES: &str = "Only a node can check, before it writes anything";

/// Such as `2,000 nodes: 1,802 restart, 187 drain, 9 refused, 2 unchanged`.
pub(super) fn last_line(answer: &PlanOutput) -> String {
    if answer.nodes.is_empty() {
        return "No node was planned: correct the input first".to_owned();
    }
    let Summary { none, restart, drain, reboot, refused, unknown } = answer.summary;
    let counts = [
        (restart, Class::Restart),
        (drain, Class::Drain),
        (reboot, Class::Reboot),
        (refused, Class::Refused),
        (none, Class::None),
        (unknown, Class::Unknown),
    ];
    let parts =
        counts.iter().filter(|(count, _)| *count > 0).map(|(it, class)| format!("{} {}", thousands(*it), word(*class)));
    let waiting = match answer.nodes.iter().filter(|it| it.waits.is_some() && it.disruption != Class::None).count() {
        0 => String::new(),
        count => format!(" ({} of them not yet)", thousands(count)),
    };
    let unread = match answer.verdict_on_objects() {
        Verdict::NotAllChecked => format!(". Not all files are checked. {HOW_TO_EXCLUDE}"),
        _ => String::new(),
    };
    format!("{}: {}{waiting}{unread}", count_nodes(answer.nodes.len()), parts.collect::<Vec<_>>().join(", "))
}
