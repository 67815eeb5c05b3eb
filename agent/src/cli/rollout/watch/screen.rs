//! Where `rollout status --watch` goes: a terminal that is drawn over, or a log that gets a line for each change.

use std::collections::BTreeMap;

use anyhow::Context as _;
use console::{Term, truncate_str};

use super::view::PoolView;
use crate::cli::output;

pub(super) enum Screen {
    Terminal {
        term: Term,
        shown: Vec<String>,
    },
    /// With the last line of each pool, by its place.
    Log(BTreeMap<usize, String>),
}

impl Screen {
    pub(super) fn open() -> Self {
        match output::is_a_terminal() {
            true => Self::Terminal { term: Term::buffered_stdout(), shown: Vec::new() },
            false => Self::Log(BTreeMap::new()),
        }
    }

    /// `note` is what holds for no one pool, or is empty.
    pub(super) fn show(&mut self, pools: &[PoolView], note: &str) -> anyhow::Result<()> {
        match self {
            Self::Terminal { term, shown } => {
                let (height, width) = term.size();
                let (height, width) = (usize::from(height).saturating_sub(1), usize::from(width));
                let lines = pools.iter().flat_map(|pool| pool.lines(width)).chain(output::wrap(note, width));
                // A line that wraps or scrolls away could not be drawn over.
                let mut lines: Vec<_> = lines.map(|line| truncate_str(&line, width, "…").into_owned()).collect();
                if lines.len() > height {
                    lines.truncate(height.saturating_sub(1));
                    lines.push(truncate_str("… name a pool to see the rest", width, "").into_owned());
                }
                if lines != *shown {
                    term.clear_last_lines(shown.len())
                        .and_then(|()| term.flush())
                        .context("cannot write the output")?;
                    output::print(&lines.iter().map(|line| format!("{line}\n")).collect::<String>())?;
                    *shown = lines;
                }
            }
            Self::Log(last) => {
                let lines = pools.iter().map(|pool| (pool.line(), pool.describe_time_left()));
                for (place, (line, time_left)) in
                    [(note.to_owned(), String::new())].into_iter().chain(lines).enumerate()
                {
                    if last.insert(place, line.clone()).as_ref() != Some(&line) && !line.is_empty() {
                        output::print(&format!("{line}{}\n", time_left.replacen(',', ";", 1)))?;
                    }
                }
            }
        }
        Ok(())
    }
}
