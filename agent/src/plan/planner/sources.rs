//! The files of the desired config, so that a problem can point into them.

use crate::kubelet::content::Content;
use crate::kubelet::document::{self, Document};
use crate::kubelet::inputs::Inputs;
use crate::kubelet::problem::{Problem, Severity};
use crate::kubelet::validate::shape::Role;
use crate::kubelet::version::Version;
use crate::kubelet::{validate, value};
use crate::machine_config::desired::Desired;

pub(super) struct Source<'a> {
    /// Given only where there are several files.
    pub name: Option<&'a str>,
    pub document: Document,
}

pub(super) fn read_sources<'a>(
    desired: &'a Desired,
    version: Option<Version>,
    standing: &[&Inputs],
    problems: &mut Vec<Problem>,
) -> Vec<Source<'a>> {
    let several = desired.overlays.len() + desired.complete.iter().count() > 1;
    let complete = desired.complete.iter().map(|content| (None, content, Role::Complete));
    let overlays = desired.overlays.iter().map(|(name, it)| (several.then_some(name.as_str()), it, Role::Overlay));
    let read = |(name, content, role): (Option<&'a str>, &Content, Role)| {
        let (document, found) = match validate::file(content, role, version) {
            Ok((document, mut found)) => {
                let stands = |problem: &&mut Problem| stray_key_stands(&problem.field, &document, standing);
                found.iter_mut().filter(stands).for_each(|problem| problem.severity = Severity::Warning);
                (Some(document), found)
            }
            Err(problem) => (None, vec![problem]),
        };
        problems.extend(found.into_iter().map(|problem| named(name, problem)));
        Some(Source { name, document: document? })
    };
    complete.chain(overlays).filter_map(read).collect()
}

fn stray_key_stands(key: &str, asked: &Document, standing: &[&Inputs]) -> bool {
    let has_it =
        |content: &Content| document::parse(content.bytes()).is_ok_and(|it| it.value.get(key) == asked.value.get(key));
    validate::is_out_of_place(key) && standing.iter().flat_map(|inputs| inputs.files.values()).any(has_it)
}

pub(super) fn named(name: Option<&str>, problem: Problem) -> Problem {
    let Some(name) = name else { return problem };
    Problem { message: format!("in {}: {}", value::quote(name), problem.message), ..problem }
}
