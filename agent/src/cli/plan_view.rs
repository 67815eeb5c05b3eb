//! A plan, for people.

use anstyle::{AnsiColor, Style};

use super::output::{BAD, FAINT, GOOD, NOTICE};
use crate::contract::text::{inert, some_of};
use crate::kubelet::diff::Change;
use crate::kubelet::fields::{self, Impact};
use crate::kubelet::problem::Problem;
use crate::kubelet::value::quote;
use crate::plan::{Disruption, Plan};

const HEADING: Style = Style::new().bold();
const OLD: Style = AnsiColor::Red.on_default();
const NEW: Style = AnsiColor::Green.on_default();
/// One long name or value does not push all the others to the right.
const MAX_COLUMN: usize = 44;
const MAX_PODS_NAMED: usize = 20;

/// With colours, which `output::print` drops where there is no terminal.
pub fn render(plan: &Plan) -> String {
    let overridden = plan.overridden.iter().map(|it| format!("{} is beaten by {}", quote(&it.field), inert(&it.by)));
    let pods = (!plan.pods_at_risk.is_empty()).then(|| inert(&some_of(&plan.pods_at_risk, MAX_PODS_NAMED)));
    let sections = [
        section("Changes", changes(&plan.changes)),
        section("Not in effect", overridden.collect()),
        section("Pods at risk", pods.into_iter().collect()),
        section("Problems", plan.problems.iter().map(problem).collect()),
    ];
    format!("{}{}\n{FAINT}Config:     {}{FAINT:#}\n", sections.concat(), disruption(plan), plan.hash)
}

/// Only the problems, and whether the config passes.
pub fn render_problems(plan: &Plan) -> String {
    let lines: String = plan.problems.iter().map(|it| problem(it) + "\n").collect();
    let (style, verdict) = if plan.disruption == Disruption::Refused { (BAD, "Refused") } else { (GOOD, "Valid") };
    format!("{lines}{style}{verdict}{style:#}: {}\n", tally(&plan.problems))
}

fn section(heading: &str, lines: Vec<String>) -> String {
    let body: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    if lines.is_empty() { body } else { format!("{HEADING}{heading}{HEADING:#}\n{body}\n") }
}

fn changes(changes: &[Change]) -> Vec<String> {
    let rows: Vec<_> = changes.iter().map(|it| [quote(&it.field), it.shown_from(), it.shown_to()]).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).filter(|it| *it <= MAX_COLUMN).max();
    let (names, olds) = (width(0).unwrap_or_default(), width(1).unwrap_or_default());
    let line = |([field, old, new], change): (&[String; 3], &Change)| {
        let new_pods = fields::containing(&change.field).is_some_and(|(field, _)| field.impact == Impact::NewPods);
        let notes = [(change.to_default, "default"), (new_pods, "for new pods")];
        let notes: Vec<_> = notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| *note).collect();
        let notes = if notes.is_empty() { String::new() } else { format!("  {FAINT}({}){FAINT:#}", notes.join(", ")) };
        format!("{field:names$}  {OLD}{old:>olds$}{OLD:#} -> {NEW}{new}{NEW:#}{notes}")
    };
    rows.iter().zip(changes).map(line).collect()
}

fn problem(problem: &Problem) -> String {
    let (style, label) = if problem.is_error() { (BAD, "error:") } else { (NOTICE, "warning:") };
    format!("{style}{label}{style:#} {}", inert(&problem.to_string()))
}

fn disruption(plan: &Plan) -> String {
    let (style, what) = match plan.disruption {
        Disruption::None if plan.changed => (GOOD, "the file is written, and the kubelet keeps running".to_owned()),
        Disruption::None => (GOOD, "nothing to change".to_owned()),
        Disruption::Restart => (GOOD, "the kubelet restarts, and pods keep running".to_owned()),
        Disruption::Drain if plan.checkpoints.is_empty() => (NOTICE, "pods are evicted first".to_owned()),
        Disruption::Drain => {
            (NOTICE, format!("pods are evicted first, and {} is set aside", plan.checkpoints.join(" and ")))
        }
        Disruption::Refused => (BAD, format!("{}; nothing is touched", tally(&plan.problems))),
    };
    let cause = plan.cause.as_ref().map(|cause| format!("\nBecause of: {}", inert(cause))).unwrap_or_default();
    format!("{HEADING}Disruption:{HEADING:#} {style}{}{style:#} ({what}){cause}", plan.disruption)
}

fn tally(problems: &[Problem]) -> String {
    let errors = problems.iter().filter(|problem| problem.is_error()).count();
    let counts = [(errors, "error"), (problems.len() - errors, "warning")].into_iter().filter(|(count, _)| *count > 0);
    let words: Vec<_> =
        counts.map(|(count, word)| format!("{count} {word}{}", if count == 1 { "" } else { "s" })).collect();
    if words.is_empty() { "no problems".to_owned() } else { words.join(", ") }
}
