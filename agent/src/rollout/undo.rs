//! Where `rollout undo` takes a pool.

use super::history::{Entry, Outcome};
use super::pool::Pool;
use super::record::Record;

/// `to` is a revision or a rendered config. The error says what to do instead.
pub(crate) fn target(pool: &Pool, record: &Record, to: Option<&str>) -> Result<String, String> {
    let name = pool.name();
    let entries = || pool.history.entries.iter().rev();
    let see_history = format!("`kubelet-agent rollout history {name}` lists them");
    let config = match to {
        Some(to) => {
            let is_it = |entry: &&Entry| entry.revision.to_string() == to || entry.config == to;
            let entry = entries().find(is_it).ok_or_else(|| format!("{name} has no revision {to}; {see_history}"))?;
            let is_proven = entries().any(|other| other.config == entry.config && other.proven);
            if !is_proven && record.last_good.as_ref() != Some(&entry.config) {
                return Err(format!(
                    "revision {to} never ran on the whole pool without a halt, and an undo has no canary; choose one \
                     that completed, or put its values in a KubeletConfig"
                ));
            }
            &entry.config
        }
        // A second undo must not go further back than the first.
        None if record.instead_of.is_some() => &record.config,
        None if record.back && !record.finished => {
            return Err(format!("{name} is going back to {} already; to go further, pass --to", record.config));
        }
        None => {
            let proven = entries().filter(|entry| entry.outcome == Outcome::Completed);
            let mut earlier = record.last_good.iter().chain(proven.map(|entry| &entry.config));
            let found = earlier.find(|config| **config != record.config);
            found.ok_or_else(|| format!("{name} has had no earlier good config; delete the KubeletConfig instead"))?
        }
    };
    if config == record.asked_for() {
        return Err(match record.instead_of {
            Some(_) => format!("the sources of {name} ask for {config}; {}", pool.how_to_unpin()),
            None => format!("{config} is the config of {name} already; choose an earlier revision: {see_history}"),
        });
    }
    Ok(config.clone())
}
