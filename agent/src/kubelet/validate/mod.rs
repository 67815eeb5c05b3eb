//! What would stop a kubelet, be ignored by it, or do harm, as far as the configuration alone can tell.

mod features;
pub mod harm;
mod managers;
pub mod pod_logs;
mod relations;
pub mod shape;
mod spelling;
#[cfg(test)]
mod tests;
mod values;

use std::path::{Path, PathBuf};

use super::content::Content;
use super::document::{self, Document};
use super::effective::{Effective, Origin};
use super::inputs::Inputs;
use super::problem::Problem;
use super::version::Version;

pub use self::managers::reserved;
pub use self::spelling::closest;

/// Every problem of one file, errors first. An overlay is judged without the node's own config below it.
pub fn offline(content: &Content, overlay: bool, version: Option<Version>) -> Vec<Problem> {
    let (document, mut problems) = match file(content, overlay, version) {
        Ok(read) => read,
        Err(problem) => return vec![problem],
    };
    let mut inputs = blank_host(overlay);
    let path = inputs.our_drop_in().or(inputs.config_file.clone()).unwrap_or_default();
    inputs.set(&path, Some(document::to_json(&shape::with_header(document.value.clone()))));
    let (effective, _) = Effective::as_far_as_possible(&inputs);
    let scope = Scope { version, base_unknown: overlay };
    let mut found = rules(&effective, scope);
    found.extend(feature_gates(&effective, scope));
    found.extend(harm::check(&effective, None));
    if !overlay {
        found.extend(harm::lost_thresholds(&effective, None));
    }
    problems.extend(found.into_iter().map(|problem| shape::locate(&document, problem)));
    sort(&mut problems);
    problems
}

/// Stands in for a node where there is none: a main file that sets nothing, and no flags.
pub fn blank_host(with_drop_ins: bool) -> Inputs {
    let path = Path::new("/etc/kubernetes/kubelet.conf");
    let config_dir = with_drop_ins.then(|| PathBuf::from("/etc/kubernetes/kubelet.conf.d"));
    let mut inputs = Inputs { config_file: Some(path.to_owned()), config_dir, ..Inputs::default() };
    inputs.set(path, Some(document::to_yaml(&shape::with_header(Default::default()))));
    inputs
}

/// Reads one file that we are asked to apply, with its problems of keys and types. `Err` if it is no config at all.
pub fn file(content: &Content, overlay: bool, version: Option<Version>) -> Result<(Document, Vec<Problem>), Problem> {
    let document = document::parse(content.bytes())?;
    shape::header(&document.value, overlay).map_err(|problem| shape::locate(&document, problem))?;
    let (_, mut problems) = shape::typed(&document.value, overlay);
    problems.extend(spelling::keys(&document.value, version));
    let located = problems.into_iter().map(|problem| shape::locate(&document, problem));
    let problems = document.duplicates.iter().cloned().chain(located).collect();
    Ok((document, problems))
}

/// What is known about the kubelet that the config is for.
#[derive(Clone, Copy, Default)]
pub struct Scope {
    pub version: Option<Version>,
    /// Only an overlay is known: what looks like a default may be set by the node's own config.
    pub base_unknown: bool,
}

/// The rules that the kubelet applies to effective values.
pub fn rules(effective: &Effective, scope: Scope) -> Vec<Problem> {
    let mut findings = Findings { effective, scope, problems: Vec::new() };
    values::check(&mut findings);
    relations::check(&mut findings);
    managers::check(&mut findings);
    findings.problems
}

/// The rules on feature gates, for a stock kubelet. They stand apart because distributions have their own gates.
pub fn feature_gates(effective: &Effective, scope: Scope) -> Vec<Problem> {
    let mut findings = Findings { effective, scope, problems: Vec::new() };
    features::check(&mut findings);
    findings.problems
}

/// Errors first, each kind in the order of the file.
pub fn sort(problems: &mut Vec<Problem>) {
    problems.sort_by_key(|problem| (problem.severity, problem.line.is_none(), problem.line));
    problems.dedup();
}

struct Findings<'a> {
    effective: &'a Effective,
    scope: Scope,
    problems: Vec<Problem>,
}

impl Findings<'_> {
    fn error(&mut self, field: &str, message: impl Into<String>) {
        self.problems.push(Problem::error(field, message));
    }

    fn warning(&mut self, field: &str, message: impl Into<String>) {
        self.problems.push(Problem::warning(field, message));
    }

    /// A name that no kubelet we know takes. A newer one may.
    fn unknown_word(&mut self, field: &str, message: String) {
        match self.scope.version.filter(|version| *version > Version::NEWEST) {
            Some(version) => self.warning(field, format!("{message} (unless it is new in Kubernetes {version})")),
            None => self.error(field, message),
        }
    }

    /// A rule across `fields` is broken. It is reported on the first of them that is set.
    fn conflict(&mut self, fields: &[&str], message: impl Into<String>) {
        let (set, unset): (Vec<&str>, Vec<&str>) =
            fields.iter().partition(|field| *self.effective.origin(field) != Origin::Default);
        let field = set.first().or(unset.first()).copied().unwrap_or_default();
        // The field's name is shown before its message.
        let message: String = message.into();
        let verbs = ["needs ", "must ", "cannot ", "works "];
        let rest = message.strip_prefix(field).and_then(|rest| rest.strip_prefix(' '));
        let message = rest.filter(|rest| verbs.iter().any(|verb| rest.starts_with(verb))).unwrap_or(&message);
        if self.scope.base_unknown && !unset.is_empty() {
            let unless = format!("unless the node's own config sets {}", unset.join(" or "));
            self.warning(field, format!("{message} (it will be refused {unless})"));
        } else {
            self.error(field, message);
        }
    }
}
