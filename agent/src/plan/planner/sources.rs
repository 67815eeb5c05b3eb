//! The files of the desired config, so that a problem can point into them.

use super::{Planner, Setting};
use crate::kubelet::content::Content;
use crate::kubelet::document::Document;
use crate::kubelet::effective::Origin;
use crate::kubelet::problem::Problem;
use crate::kubelet::version::Version;
use crate::kubelet::{fields, validate, value};
use crate::machine_config::desired::Desired;

pub(super) struct Source<'a> {
    /// Given only where there are several files.
    name: Option<&'a str>,
    pub document: Document,
}

pub(super) fn read_sources<'a>(
    desired: &'a Desired,
    version: Option<Version>,
    problems: &mut Vec<Problem>,
) -> Vec<Source<'a>> {
    let several = desired.overlays.len() + desired.complete.iter().count() > 1;
    let complete = desired.complete.iter().map(|content| (None, content, false));
    let overlays = desired.overlays.iter().map(|(name, it)| (Some(name.as_str()).filter(|_| several), it, true));
    let read = |(name, content, overlay): (Option<&'a str>, &Content, bool)| {
        let (document, found) = match validate::file(content, overlay, version) {
            Ok((document, found)) => (Some(document), found),
            Err(problem) => (None, vec![problem]),
        };
        problems.extend(found.into_iter().map(|problem| named(name, problem)));
        Some(Source { name, document: document? })
    };
    complete.chain(overlays).filter_map(read).collect()
}

fn named(name: Option<&str>, problem: Problem) -> Problem {
    let Some(name) = name else { return problem };
    Problem { message: format!("in {}: {}", value::quote(name), problem.message), ..problem }
}

impl Planner<'_> {
    /// Adds the line in the desired config, or else says where the value comes from.
    pub(super) fn locate(&self, problem: Problem) -> Problem {
        let Some((field, entry)) = fields::containing(&problem.field) else { return problem };
        let origin = self.to.origin(&problem.field);
        let sets_it = |source: &&Source| {
            let value = fields::lookup(&source.document.value, field.path);
            value.is_some_and(|it| !it.is_object() || entry.is_none_or(|key| it.get(key).is_some()))
        };
        match self.sources.iter().rev().find(sets_it).filter(|_| !self.is_foreign(origin)) {
            Some(source) => {
                let line = source.document.line(&problem.field);
                named(source.name, problem.at(line))
            }
            None if *origin == Origin::Default || self.setting != Setting::Node => problem,
            None => Problem { message: format!("{} (set by {origin})", problem.message), ..problem },
        }
    }
}
