//! One line on a terminal that says how far long work has come, and leaves no trace.

use std::collections::BTreeMap;
use std::io::{IsTerminal as _, Write as _};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::words::thousands;

const QUIET_AT_FIRST: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

pub(crate) struct Progress(Mutex<Counts>);

struct Counts {
    by_words: BTreeMap<&'static str, usize>,
    /// `None` where there is no terminal.
    next_line: Option<Instant>,
    is_shown: bool,
}

impl Progress {
    pub(crate) fn start() -> Self {
        let next_line = std::io::stderr().is_terminal().then(|| Instant::now() + QUIET_AT_FIRST);
        Self(Mutex::new(Counts { by_words: BTreeMap::new(), next_line, is_shown: false }))
    }

    /// `words` say what is counted, as in `pods read`.
    pub(crate) fn add(&self, words: &'static str, more: usize) {
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *counts.by_words.entry(words).or_default() += more;
        if counts.next_line.is_some_and(|time| time <= Instant::now()) {
            let parts: Vec<_> =
                counts.by_words.iter().map(|(words, it)| format!("{words}: {}", thousands(*it))).collect();
            replace_line(&parts.join(", "));
            (counts.next_line, counts.is_shown) = (Some(Instant::now() + INTERVAL), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.0.get_mut().is_ok_and(|counts| counts.is_shown) {
            replace_line("");
        }
    }
}

/// A terminal that has gone does not stop the work.
fn replace_line(text: &str) {
    write!(std::io::stderr(), "{CLEAR_LINE}{text}").unwrap_or_default();
}
