//! A KubeletConfig's conditions. As in OpenShift, the last is `Success` or `Failure`.

use agent_api::crd::condition::StatusCondition;
use agent_api::text::some_of;
use agent_config::kubelet::problem::Problem;

use super::inputs::KubeletConfig;
use super::{Base, Rendering};

/// `outcomes` are those of all pools, by name. The conditions are not dated.
pub fn conditions(config: &KubeletConfig, outcomes: &[(&str, &Rendering)]) -> Vec<StatusCondition> {
    let (mut problems, mut conflicts, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for (pool, outcome) in outcomes {
        let Some(notes) = outcome.notes.get(&config.meta.name) else { continue };
        problems.extend(notes.problems.iter().cloned());
        conflicts.extend(notes.conflicts.iter().map(|conflict| format!("{conflict} in the pool {pool}")));
        results.push(match &outcome.result {
            Ok(rendered) => format!("rendered into {}", rendered.name),
            Err(error) => format!("valid, but the pool {pool} keeps its present config because of {error}"),
        });
    }
    if results.is_empty() {
        problems = problems_alone(config);
    }
    let (errors, warnings): (Vec<_>, Vec<_>) = problems.into_iter().partition(Problem::is_error);
    let missing = match &config.selector {
        Ok(selector) if results.is_empty() => Some(format!(
            "could not find any MachineConfigPool with the labels {selector}; create or label one, and this takes \
             effect at once"
        )),
        _ => None,
    };
    if !errors.is_empty() || missing.is_some() {
        let reason = if errors.is_empty() { "NoPool" } else { "InvalidConfig" };
        let causes: Vec<_> = distinct(&errors).into_iter().chain(missing).collect();
        let message = format!("Error: {}", causes.join("; "));
        return vec![
            StatusCondition::new("Accepted", false, reason, &message),
            StatusCondition::new("Failure", true, reason, message),
        ];
    }

    let mut conditions = vec![StatusCondition::new("Accepted", true, "AsExpected", "")];
    let mut message = results.join("; ");
    for (kind, reason, items) in [("Conflict", "Overridden", conflicts), ("Warning", "Risky", distinct(&warnings))] {
        if !items.is_empty() {
            conditions.push(StatusCondition::new(kind, true, reason, some_of(&items, 10)));
            message += &format!("; {}: {}", kind.to_lowercase(), some_of(&items, 1));
        }
    }
    conditions.push(StatusCondition::new("Success", true, "Rendered", message));
    conditions
}

pub fn problems_alone(config: &KubeletConfig) -> Vec<Problem> {
    let mut problems = match &config.overlay {
        Ok(overlay) => Base::default().problems_with(overlay, &config.accepted_risks),
        Err(problem) => vec![problem.clone()],
    };
    problems.extend(config.selector.clone().err());
    problems.extend(config.annotation_warnings.clone());
    problems
}

/// Several pools find the same problem.
fn distinct(problems: &[Problem]) -> Vec<String> {
    let first = problems.iter().enumerate().filter(|(index, problem)| !problems[..*index].contains(problem));
    first.map(|(_, problem)| problem.to_string()).collect()
}
