//! What would stop a kubelet, be ignored by it, or do harm, as far as the configuration alone can tell.

mod features;
pub mod harm;
mod managers;
pub mod pod_logs;
mod relations;
pub mod shape;
pub mod sizes;
mod spelling;
#[cfg(test)]
mod tests;
mod validator;
mod values;

use std::path::{Path, PathBuf};

use super::problem::Severity;
use super::{accepted_risk, fields};

pub use self::managers::reserved;
use self::shape::Role;
pub use self::spelling::{closest, is_meant_for_the_kubelet, is_out_of_place};
pub use self::validator::Scope;
use self::validator::Validator;
use super::content::Content;
use super::document::{self, Document};
use super::effective::Effective;
use super::inputs::Inputs;
use super::problem::{Problem, ProblemCode};
use super::version::Version;

/// Every problem of one file, errors first. An overlay is judged without the node's own config below it.
pub fn offline(content: &Content, overlay: bool, version: Option<Version>) -> Vec<Problem> {
    let role = if overlay { Role::Overlay } else { Role::Complete };
    let (document, mut problems) = match document::parse(content.bytes()).and_then(|it| check_file(it, role, version)) {
        Ok(read) => read,
        Err(problem) => return vec![problem],
    };
    let mut inputs = Inputs { version, ..blank_host(role) };
    let path = inputs.our_drop_in().or(inputs.config_file.clone()).unwrap_or_default();
    inputs.set(&path, Some(document::to_json(&shape::with_header(document.value.clone()))));
    let (effective, _) = Effective::as_far_as_possible(&inputs);
    let scope = Scope { version, base_unknown: overlay };
    let mut found = rules(&effective, scope);
    found.extend(feature_gates(&effective, scope));
    let accepted = accepted_risk::read(content);
    let mut harm = harm::check(&effective, None);
    for problem in harm.iter_mut().filter(|problem| problem.is_error()) {
        if accepted.iter().any(|field| fields::is_within(&problem.field, field)) {
            problem.severity = Severity::Warning;
        } else {
            problem.remedy = accepted_risk::how_to_accept(&problem.field).map(|how| format!("If it is meant, {how}"));
        }
    }
    harm::add_for_other_fields(&mut found, harm);
    if !overlay {
        found.extend(harm::lost_thresholds(&effective, None));
    }
    problems.extend(found.into_iter().map(|problem| shape::locate(&document, problem)));
    sort(&mut problems);
    problems
}

/// Stands in for a node where there is none: a main file that sets nothing, no flags, and a place for a file of `role`.
pub fn blank_host(role: Role) -> Inputs {
    let path = Path::new("/etc/kubernetes/kubelet.conf");
    let config_dir = (role == Role::Overlay).then(|| PathBuf::from("/etc/kubernetes/kubelet.conf.d"));
    let mut inputs = Inputs { config_file: Some(path.to_owned()), config_dir, ..Inputs::default() };
    inputs.set(path, Some(document::to_yaml(&shape::with_header(Default::default()))));
    inputs
}

/// One file that we are asked to apply, with its problems of keys and types. `Err` if it is no config at all.
pub(crate) fn check_file(
    document: Document,
    role: Role,
    version: Option<Version>,
) -> Result<(Document, Vec<Problem>), Problem> {
    shape::header(&document.value, role).map_err(|problem| shape::locate(&document, problem))?;
    let (_, mut problems) = shape::typed(&shape::known_to(&document.value, version), role);
    problems.extend(spelling::keys(&document.value, version));
    let located = problems.into_iter().map(|problem| shape::locate(&document, problem));
    let problems = document.duplicates.iter().cloned().chain(located).collect();
    Ok((document, problems))
}

/// The rules that the kubelet applies to effective values.
pub fn rules(effective: &Effective, scope: Scope) -> Vec<Problem> {
    let mut validator = Validator { effective, scope, code: ProblemCode::InvalidValue, problems: Vec::new() };
    values::check(&mut validator);
    relations::check(&mut validator);
    managers::check(&mut validator);
    validator.problems
}

/// The rules on feature gates, for a stock kubelet. They stand apart because distributions have their own gates.
pub(crate) fn feature_gates(effective: &Effective, scope: Scope) -> Vec<Problem> {
    let mut validator = Validator { effective, scope, code: ProblemCode::InvalidFeatureGate, problems: Vec::new() };
    features::check(&mut validator);
    validator.problems
}

/// Errors first, each kind in the order of the file.
pub fn sort(problems: &mut Vec<Problem>) {
    problems.sort_by_key(|problem| (problem.severity, problem.line.is_none(), problem.line));
    problems.dedup();
}
