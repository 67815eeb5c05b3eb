//! A plan, for people.

use std::io::IsTerminal as _;

use agent_api::text::{inert, some_of};
use agent_config::kubelet::diff::Change;
use agent_config::kubelet::fields::{self, Impact};
use agent_config::kubelet::problem::Problem;
use agent_config::kubelet::problem::ProblemCode;
use agent_config::kubelet::value::quote;
use agent_config::plan::DrainScope;
use agent_config::plan::{Disruption, Plan};
use anstyle::{AnsiColor, Style};

use super::output::{BAD, FAINT, GOOD, NOTICE, wrap};
use super::sizing_view;
use super::verdict::{self, tally};

const HEADING: Style = Style::new().bold();
const OLD: Style = AnsiColor::Red.on_default();
const NEW: Style = AnsiColor::Green.on_default();
/// One long name or value does not push all the others to the right.
const MAX_COLUMN: usize = 44;
const MAX_PODS_NAMED: usize = 20;
/// Of a problem's message on a terminal; with its indent it fits 80 columns.
const WRAP_AT: usize = 72;

/// With colours, which `output::print` drops where there is no terminal.
pub(super) fn render(plan: &Plan) -> String {
    let pods = (!plan.pods_at_risk.is_empty()).then(|| inert(&some_of(&plan.pods_at_risk, MAX_PODS_NAMED)));
    let sections = [
        sized(plan),
        section("Changes", changes(&plan.changes)),
        section("Not in effect", not_in_effect(plan)),
        section("Pods at risk", pods.into_iter().collect()),
        section("Problems", problems(plan)),
    ];
    let unsure = plan.missing_facts.as_ref().map(|_| "Not known: this plan may be wrong for that version".to_owned());
    let notes: String = plan.notes.iter().chain(&unsure).map(|note| format!("Note:       {}\n", inert(note))).collect();
    format!("{}{}\n{notes}{FAINT}Hash:       {}{FAINT:#}\n", sections.concat(), disruption(plan), plan.hash)
}

fn sized(plan: &Plan) -> String {
    plan.sizing.as_ref().map(|it| sizing_view::section(it) + "\n").unwrap_or_default()
}

pub(super) fn indented(text: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".to_owned() } else { format!("  {line}\n") }).collect()
}

fn not_in_effect(plan: &Plan) -> Vec<String> {
    let how = |ignored| if ignored { "ignored" } else { "overridden" };
    plan.overridden
        .iter()
        .map(|it| format!("{} is {} by {}", quote(&it.field), how(it.ignored), inert(&it.by)))
        .collect()
}

/// Only the problems, and whether the config passes.
pub(super) fn render_problems(plan: &Plan) -> String {
    let lines: String = problems(plan).into_iter().map(|line| line + "\n").collect();
    lines + &verdict::last_line(&plan.problems)
}

/// For a plan whose problems are told elsewhere. Only one that is `compared` with an old config has a disruption.
pub(super) fn render_effects(plan: &Plan, compared: bool) -> String {
    let sections =
        [sized(plan), section("Changes", changes(&plan.changes)), section("Not in effect", not_in_effect(plan))];
    let goes_ahead = compared && plan.disruption != Disruption::Refused;
    sections.concat() + &if goes_ahead { disruption(plan) + "\n" } else { String::new() }
}

pub(super) fn label(problem: &Problem) -> String {
    let (style, label) = if problem.is_error() { (BAD, "error:") } else { (NOTICE, "warning:") };
    format!("{style}{label}{style:#}")
}

fn section(heading: &str, lines: Vec<String>) -> String {
    let body: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    if lines.is_empty() { body } else { format!("{HEADING}{heading}{HEADING:#}\n{body}\n") }
}

pub(super) fn changes(changes: &[Change]) -> Vec<String> {
    let rows: Vec<_> = changes.iter().map(|it| [quote(&it.field), it.shown_from(), it.shown_to()]).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).filter(|it| *it <= MAX_COLUMN).max();
    let (names, olds) = (width(0).unwrap_or_default(), width(1).unwrap_or_default());
    let line = |([field, old, new], change): (&[String; 3], &Change)| {
        let known = fields::containing(&change.field);
        let new_pods = known.is_some_and(|(field, _)| field.impact == Impact::NewPods);
        let unknown = known.is_none() && !fields::is_section(&change.field);
        let notes = [(change.to_default, "default"), (new_pods, "for new pods"), (unknown, "not a known field")];
        let notes: Vec<_> = notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| *note).collect();
        let notes = if notes.is_empty() { String::new() } else { format!("  {FAINT}({}){FAINT:#}", notes.join(", ")) };
        format!("{field:names$}  {OLD}{old:>olds$}{OLD:#} -> {NEW}{new}{NEW:#}{notes}")
    };
    rows.iter().zip(changes).map(line).collect()
}

/// A line each for a pipe, where they are searched. On a terminal the message is wrapped below its field.
fn problems(plan: &Plan) -> Vec<String> {
    let on_terminal = std::io::stdout().is_terminal();
    plan.problems.iter().flat_map(|it| problem(it, on_terminal)).collect()
}

fn problem(problem: &Problem, on_terminal: bool) -> Vec<String> {
    let label = label(problem);
    if !on_terminal || problem.field.is_empty() {
        return vec![format!("{label} {}", inert(&problem.to_string()))];
    }
    let line = problem.line.map(|line| format!(" {FAINT}(line {line}){FAINT:#}")).unwrap_or_default();
    let mut lines = vec![format!("{label} {HEADING}{}{HEADING:#}{line}", quote(&problem.field))];
    lines.extend(wrap(&inert(&problem.message()), WRAP_AT).iter().map(|line| format!("    {line}")));
    lines
}

fn disruption(plan: &Plan) -> String {
    let (style, what) = match plan.disruption {
        Disruption::None if plan.changed => (GOOD, "the file is written, and the kubelet keeps running".to_owned()),
        Disruption::None => (GOOD, "nothing to change".to_owned()),
        Disruption::Restart if plan.skips_the_drain => (BAD, "the drain is skipped, so pods may be killed".to_owned()),
        Disruption::Restart if !plan.pods_at_risk.is_empty() => {
            (NOTICE, "the kubelet restarts, and ends the pods at risk".to_owned())
        }
        Disruption::Restart if plan.problems.iter().any(|problem| problem.code == ProblemCode::PodsUnknown) => {
            (NOTICE, "the kubelet restarts, and what becomes of the pods is unknown".to_owned())
        }
        Disruption::Restart => (GOOD, "the kubelet restarts, and pods keep running".to_owned()),
        Disruption::Drain if plan.drain_scope != DrainScope::WholeNode => {
            (NOTICE, "only the pods at risk are evicted first".to_owned())
        }
        Disruption::Drain if plan.checkpoints.is_empty() => (NOTICE, "pods are evicted first".to_owned()),
        Disruption::Drain => {
            (NOTICE, format!("pods are evicted first, and {} is set aside", plan.checkpoints.join(" and ")))
        }
        Disruption::Reboot => (NOTICE, "OpenShift drains the node and reboots it, without the gate".to_owned()),
        Disruption::Refused => (BAD, format!("{}; nothing is touched", tally(&plan.problems))),
    };
    let cause = plan.cause.as_ref().map(|cause| format!("\nBecause of: {}", inert(cause))).unwrap_or_default();
    let waits = plan.waits.as_ref().map(|why| format!("\n{NOTICE}Not yet:{NOTICE:#}    {why}")).unwrap_or_default();
    format!("{HEADING}Disruption:{HEADING:#} {style}{}{style:#} ({what}){cause}{waits}", plan.disruption)
}

#[cfg(test)]
mod tests {
    use agent_config::field;
    use agent_config::kubelet::problem::ProblemCode;
    use agent_config::kubelet::testing::config;
    use agent_config::machine_config::desired::Desired;

    use super::*;

    fn plain(text: &str) -> String {
        anstream::adapter::strip_str(text).to_string()
    }

    #[test]
    fn changes_line_up_and_the_class_names_its_cause() {
        let file = |lines| Desired { complete: Some(config(lines)), ..Desired::default() };
        let (old, new) = (file("port: 1"), file("topologyManagerPolicy: restricted\nclusterDomain: a"));
        let plan = agent_config::plan::plan_offline(&new, Some(&old), &Default::default());
        let expected = "\
Changes
  clusterDomain          (unset) -> a  (for new pods)
  port                         1 -> 10250  (default)
  topologyManagerPolicy     none -> restricted

Disruption: drain (pods are evicted first)
Because of: topologyManagerPolicy
";
        assert_eq!(plain(&render(&plan)), format!("{expected}Hash:       {}\n", plan.hash));
    }

    #[test]
    fn a_problem_is_one_line_in_a_pipe_and_wrapped_on_a_terminal() {
        let words = "word ".repeat(20);
        let long = Problem::error(ProblemCode::InvalidValue, words.trim_end()).on(field!("port")).at(Some(3));
        assert_eq!(plain(&problem(&long, false).join("\n")), format!("error: port (line 3): {}", &words[..99]));
        let expected = format!("error: port (line 3)\n    {}\n    {}", &words[..69], &words[..29]);
        assert_eq!(plain(&problem(&long, true).join("\n")), expected);
    }
}
