//! What `check` finds in several files, and how that reads.

use std::collections::BTreeMap;

use agent_api::text::{inert, some_of};
use serde::Serialize;

use super::sizes::Plans;
use crate::cli::objects::{InFile, other_objects};
use crate::cli::plan_view;
use crate::cli::verdict::{self, HOW_TO_EXCLUDE, Verdict};

const MOST_SOURCES_NAMED: usize = 8;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Findings {
    pub refused: bool,
    /// Of all files and pools, each once. Errors first.
    pub problems: Vec<InFile>,
    pub pools: Vec<PoolFindings>,
    /// Those that hold a config which no pool takes, and are judged on their own.
    pub files: Vec<FileFindings>,
    /// How many other objects there were, by kind.
    pub skipped: BTreeMap<String, usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PoolFindings {
    pub name: String,
    /// It is not among the objects, and is known only by how they select it.
    pub assumed: bool,
    /// `Kind/name`. Later ones win.
    pub sources: Vec<String>,
    /// The name of its config, unless that cannot be rendered.
    pub rendered: Option<String>,
    /// Of that config. Its problems are among the common ones, with their files.
    pub plan: Option<Plans>,
}

#[derive(Serialize)]
pub(super) struct FileFindings {
    pub file: String,
    pub plan: Plans,
}

impl Findings {
    pub(super) fn add(&mut self, problems: impl IntoIterator<Item = InFile>) {
        for problem in problems {
            self.refused |= problem.problem.is_error();
            if !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
    }

    pub(super) fn sort(&mut self) {
        self.problems.sort_by_cached_key(|it| (it.problem.severity, it.file.clone(), it.problem.line));
    }

    /// `compared`: the plans are against an old config, so they have changes to show.
    pub(super) fn render(&self, compared: bool) -> String {
        let part = |heading: String, plan: Option<&Plans>| {
            let details = plan.map(|plan| plan.render_effects(compared)).unwrap_or_default();
            format!("{}\n{}", inert(&heading), plan_view::indented(details.trim_end()))
        };
        let pools = self.pools.iter().map(|pool| part(pool.heading(), pool.plan.as_ref()));
        let files = self.files.iter().map(|it| part(format!("File {}: on its own", it.file), Some(&it.plan)));
        let skipped = other_objects(&self.skipped).map(|others| format!("Skipped {others}\n"));
        let parts: String = pools.chain(files).chain(skipped).collect();
        let problems: String = self
            .problems
            .iter()
            .map(|it| format!("{} {}\n", plan_view::label(&it.problem), inert(&it.to_string())))
            .collect();
        let all: Vec<_> = self.problems.iter().map(|it| it.problem.clone()).collect();
        let mut verdict = verdict::last_line(&all);
        if Verdict::of(&all) == Verdict::NotAllChecked {
            verdict = format!("{HOW_TO_EXCLUDE}\n{verdict}");
        }
        format!("{parts}{}{problems}{verdict}", if parts.is_empty() { "" } else { "\n" })
    }
}

impl PoolFindings {
    fn heading(&self) -> String {
        let assumed = if self.assumed { " (assumed)" } else { "" };
        let sources = match &self.sources[..] {
            [] => "no configs".to_owned(),
            sources => some_of(sources, MOST_SOURCES_NAMED),
        };
        let stuck = if self.rendered.is_none() { "; it would keep what it has" } else { "" };
        format!("Pool {}{assumed}: {sources}{stuck}", self.name)
    }
}
