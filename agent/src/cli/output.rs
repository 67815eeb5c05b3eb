//! Exit statuses, the `-o` option, and writing to a terminal or a pipe.

use std::cell::RefCell;
use std::io::{self, IsTerminal as _, Write as _};
use std::process::ExitCode;

use agent_api::text::inert;
use agent_config::kubelet::version::Version;
use anstyle::{AnsiColor, Style};
use anyhow::Context as _;
use serde::Serialize;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const NOTICE: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It worked, or would.
    Done = 0,
    /// It failed, and was rolled back.
    Failed = 1,
    Usage = 2,
    /// The config was refused, and nothing was touched.
    Refused = 3,
    /// Only of the controller's probe pod.
    Unresolved = agent_api::probe::UNRESOLVED as isize,
}

impl Exit {
    /// Nothing passes for a Kubernetes version that the checks do not cover.
    pub(super) fn unless_unknown(self, version: Option<Version>) -> Self {
        if self == Self::Done && version.and_then(Version::missing_facts).is_some() { Self::Failed } else { self }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// Flatten this into the arguments of every command that reports.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Output {
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value = "text", value_name = "FORMAT")]
    pub format: Format,
}

impl Output {
    /// Prints `value` as JSON, or else what `text` returns, which ends in a newline.
    pub(crate) fn show(self, value: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        match self.format {
            Format::Text => print(&text()),
            Format::Json => print(&(serde_json::to_string_pretty(value).context("cannot make JSON")? + "\n")),
        }
    }
}

/// What a command has printed, colours included.
#[derive(Debug, Default)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

tokio::task_local! {
    static CAPTURED: RefCell<Printed>;
}

/// Collects what `command` prints, instead of printing it.
pub(crate) async fn capture<T>(command: impl Future<Output = T>) -> (T, Printed) {
    CAPTURED.scope(RefCell::default(), async { (command.await, CAPTURED.with(RefCell::take)) }).await
}

/// Writes to standard output, with colours only on a terminal. A reader that has left, such as `head`, is no error.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    if CAPTURED.try_with(|printed| printed.borrow_mut().stdout += text).is_ok() {
        return Ok(());
    }
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

/// Whether standard output is one on which text can be drawn over.
pub(crate) fn is_a_terminal() -> bool {
    CAPTURED.try_with(|_| ()).is_err()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|it| it != "dumb")
}

/// `text` in lines of this many characters, but for a word that is longer.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// A line of progress on standard error.
pub(crate) fn tell(line: &str) {
    to_stderr(&inert(line));
}

pub(crate) fn complain(message: &str) {
    to_stderr(&format!("{BAD}error:{BAD:#} {}", inert(message)));
}

/// A terminal that has gone must not stop a change half-way, and there is nowhere left to say so.
fn to_stderr(line: &str) {
    if CAPTURED.try_with(|printed| printed.borrow_mut().stderr += &format!("{line}\n")).is_err() {
        writeln!(anstream::stderr(), "{line}").unwrap_or_default();
    }
}

/// Rows as left-aligned columns, two spaces apart. Cells are made inert.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(|cell| inert(cell)).collect()).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_lines_have_no_trailing_space() {
        let rows = [vec!["é".into(), "b\x1b".into()], vec!["long".into(), String::new()]];
        assert_eq!(table(&rows), "é     b\\u{1b}\nlong\n");
    }
}
