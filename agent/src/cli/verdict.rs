//! What a command's problems come to: its last line, and its exit status.

use agent_config::kubelet::problem::{Problem, ProblemCode};

use super::output::{BAD, Exit, GOOD, NOTICE};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Refused,
    /// The checks do not cover the Kubernetes version.
    NotKnown,
    /// The input has kubelet settings that were not judged.
    NotAllChecked,
    ValidWithWarnings,
    Valid,
}

impl Verdict {
    pub(super) fn of<'a>(problems: impl IntoIterator<Item = &'a Problem> + Clone) -> Self {
        let has = |code| problems.clone().into_iter().any(|problem| problem.code == code);
        if problems.clone().into_iter().any(Problem::is_error) {
            Self::Refused
        } else if has(ProblemCode::UnknownVersion) {
            Self::NotKnown
        } else if has(ProblemCode::NotChecked) {
            Self::NotAllChecked
        } else if problems.into_iter().next().is_some() {
            Self::ValidWithWarnings
        } else {
            Self::Valid
        }
    }

    pub(super) fn exit(self, is_strict: bool) -> Exit {
        match self {
            Self::Valid => Exit::Done,
            Self::Refused => Exit::Refused,
            _ if is_strict => Exit::Refused,
            Self::NotKnown | Self::NotAllChecked => Exit::Failed,
            Self::ValidWithWarnings => Exit::Done,
        }
    }
}

/// What lets a pipeline pass whose files are not all checked.
pub(super) const HOW_TO_EXCLUDE: &str = "To pass without those files, leave them out with --exclude PATH";

pub(super) fn last_line(problems: &[Problem]) -> String {
    let (style, word) = match Verdict::of(problems) {
        Verdict::Refused => (BAD, "Refused"),
        Verdict::NotKnown => (NOTICE, "Not known"),
        Verdict::NotAllChecked => (NOTICE, "Not all checked"),
        Verdict::ValidWithWarnings | Verdict::Valid => (GOOD, "Valid"),
    };
    format!("{style}{word}{style:#}: {}\n", tally(problems))
}

pub(super) fn tally(problems: &[Problem]) -> String {
    let errors = problems.iter().filter(|problem| problem.is_error()).count();
    let counts = [(errors, "error"), (problems.len() - errors, "warning")].into_iter().filter(|(count, _)| *count > 0);
    let words: Vec<_> =
        counts.map(|(count, word)| format!("{count} {word}{}", if count == 1 { "" } else { "s" })).collect();
    if words.is_empty() { "no problems".to_owned() } else { words.join(", ") }
}
