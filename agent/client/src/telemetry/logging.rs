//! Structured logs: to the journal under systemd, and to standard error elsewhere.

use std::io::Write as _;

use agent_api::text::inert;
use log::kv::{self, Key, Value, VisitSource};
use log::{LevelFilter, Log, Metadata, Record};

use crate::clock;

const LEVEL_VARIABLE: &str = "KUBELET_AGENT_LOG";

/// Returns whether the journal has taken the record.
type SendToJournal = Box<dyn Fn(&Record) -> bool + Send + Sync>;

struct Logger {
    journal: Option<SendToJournal>,
}

fn connect_to_journal() -> Option<SendToJournal> {
    #[cfg(target_os = "linux")]
    if systemd_journal_logger::connected_to_journal()
        && let Ok(journal) = systemd_journal_logger::JournalLog::new()
    {
        let journal = journal.with_syslog_identifier("kubelet-agent".into());
        return Some(Box::new(move |record| journal.journal_send(record).is_ok()));
    }
    None
}

/// `default` holds unless the environment names a level.
pub fn init(default: LevelFilter) -> anyhow::Result<()> {
    log::set_boxed_logger(Box::new(Logger { journal: connect_to_journal() }))?;
    log::set_max_level(std::env::var(LEVEL_VARIABLE).ok().and_then(|level| level.parse().ok()).unwrap_or(default));
    Ok(())
}

impl Log for Logger {
    /// Only our own lines: kube logs the bodies of responses, and a MachineConfig holds the pull secret.
    fn enabled(&self, metadata: &Metadata) -> bool {
        ["kubelet_agent", "agent_"].iter().any(|prefix| metadata.target().starts_with(prefix))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message = inert(&record.args().to_string());
        let sent = self
            .journal
            .as_ref()
            .is_some_and(|send| send(&record.to_builder().args(format_args!("{message}")).build()));
        if !sent {
            let mut line = Line(format!("{:.3} {:5} {message}", clock::now(), record.level()));
            // Visiting cannot fail, and a failure of standard error has nowhere to go.
            record.key_values().visit(&mut line).unwrap_or_default();
            writeln!(std::io::stderr(), "{}", line.0).unwrap_or_default();
        }
    }

    fn flush(&self) {}
}

struct Line(String);

impl<'kvs> VisitSource<'kvs> for Line {
    fn visit_pair(&mut self, key: Key<'kvs>, value: Value<'kvs>) -> Result<(), kv::Error> {
        self.0 += &format!(" {key}={:?}", value.to_string());
        Ok(())
    }
}
