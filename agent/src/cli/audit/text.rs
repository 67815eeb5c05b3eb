//! An audit for a person: a line for each control, and under it the failing nodes by value and source.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use agent_api::text::{inert, shorten};
use agent_config::kubelet::value;
use agent_fleet::audit::control::Check;
use agent_fleet::audit::judge::Seen;
use agent_fleet::audit::verdicts::{Audit, ControlResult, Grade};
use agent_rollout::overrides::NodeOverride;

use crate::cli::laptop::{self, count_nodes, some_names};
use crate::cli::output::{BAD, FAINT, GOOD, NOTICE};

/// A flag such as --hostname-override has as many values as there are nodes.
const MOST_GROUPS: usize = 5;
const MOST_BYTES: usize = 100;

pub(super) fn render(audit: &Audit, overrides: &[NodeOverride]) -> String {
    let width = audit.profile.controls.iter().map(|it| it.id.chars().count()).max().unwrap_or_default();
    let controls: String = audit.controls.iter().map(|verdict| render_control(verdict, width)).collect();
    let count = |grade| audit.controls.iter().filter(|verdict| verdict.grade() == grade).count();
    let mut counts = vec![format!("{} pass", count(Grade::Pass)), format!("{} fail", count(Grade::Fail))];
    let rare = [
        (count(Grade::Unknown), "unknown"),
        (count(Grade::NotApplicable), "not applicable"),
        (audit.profile.skipped.len(), "skipped"),
    ];
    counts.extend(rare.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")));
    let hint = match audit.grade() {
        Grade::Fail => "\nWith -o kubeletconfig, this prints what fixes the failures.",
        _ => "",
    };
    let (name, nodes) = (inert(&audit.profile.name), count_nodes(audit.members.len()));
    let unknown = laptop::unknown_text(&audit.unknown());
    let overrides: String = overrides.iter().map(|it| format!("\n{}\n", inert(&it.describe()))).collect();
    format!("{controls}{unknown}{overrides}{hint}\nThe controls of {name} on {nodes}: {}\n", counts.join(", "))
}

fn render_control(verdict: &ControlResult, width: usize) -> String {
    let (control, grade) = (verdict.control, verdict.grade());
    let style = match grade {
        Grade::Pass => GOOD,
        Grade::Fail => BAD,
        Grade::Unknown => NOTICE,
        Grade::NotApplicable => FAINT,
    };
    let title = if control.title.is_empty() { demand(&control.check) } else { control.title.clone() };
    let mut text = format!("{style}{:7}{style:#}  {:width$}  {}\n", grade.word(), inert(&control.id), inert(&title));
    let mut details = failures(verdict);
    let unknown: Vec<_> = verdict.nodes(Grade::Unknown).collect();
    if !unknown.is_empty() {
        details.push(format!("unknown on {}: {}", count_nodes(unknown.len()), some_names(&unknown)));
    }
    for line in &details {
        text += &format!("{:11}{}\n", "", inert(line));
    }
    text
}

fn demand(check: &Check) -> String {
    format!("{} must be {}", check.subject(), shorten(&check.expected(), MOST_BYTES))
}

fn failures(verdict: &ControlResult) -> Vec<String> {
    let mut groups: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (member, seen) in verdict.failed() {
        groups.entry(finding(seen)).or_default().push(member.name());
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, nodes)| Reverse(nodes.len()));
    let rest: Vec<_> = groups.iter().skip(MOST_GROUPS).flat_map(|(_, nodes)| nodes.iter().copied()).collect();
    let line =
        |finding: &str, nodes: &[&str]| format!("{finding}, on {}: {}", count_nodes(nodes.len()), some_names(nodes));
    let shown = groups.iter().take(MOST_GROUPS).map(|(finding, nodes)| line(finding, nodes));
    shown.chain((!rest.is_empty()).then(|| line("other values, which -o csv lists", &rest))).collect()
}

fn finding(Seen { check, value, source, is_default }: &Seen) -> String {
    let found = value.as_ref().and_then(|it| it.as_str()).unwrap_or_default();
    match check {
        Check::Field(field) if value.is_none() && *is_default => format!("{} is not set", field.name),
        Check::Field(field) => {
            format!("{} is {} ({source})", field.name, shorten(&value::show(&field.name, value.as_ref()), MOST_BYTES))
        }
        Check::NoFlag(flag) => format!("--{flag} is given"),
        Check::Mode(..) => format!("mode {found} ({source})"),
        Check::Owner(_) => format!("owner {found} ({source})"),
    }
}
