//! Reads a configuration file as the kubelet does, and writes one that it reads back unchanged.
//!
//! No error quotes the file: it may be credentials, or hold a pull secret.

mod dialect;
pub mod encoding;
mod json;
pub mod limits;
mod scalar;
pub mod tree;
mod write;
mod yaml;

use std::sync::Arc;

use serde_json::{Map, Value};

pub use self::limits::MAX_FILE_BYTES;
use self::limits::{Budget, Limits};
use self::tree::Audience;
use self::tree::{Node, Tree};
pub use self::write::{to_json, to_yaml};
use super::cache::Cache;
use super::problem::{Problem, ProblemCode};

/// A parsed config file, which remembers the line of each key.
#[derive(Clone)]
pub struct Document {
    pub value: Map<String, Value>,
    /// An error for each key that is given twice. `value` has the last, as the kubelet does.
    pub duplicates: Vec<Problem>,
    root: Arc<Node>,
}

impl Document {
    /// The line of a field such as `evictionHard.memory.available` or `clusterDNS[1]`, or else of its nearest parent.
    pub fn line(&self, dotted_field: &str) -> Option<usize> {
        self.root.line_of(dotted_field)
    }
}

impl std::fmt::Debug for Document {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "<{} fields>", self.value.len())
    }
}

/// One of the kubelet's files. Like the kubelet, this reads only the first YAML document. `kind` is not checked.
pub fn parse(bytes: &[u8]) -> Result<Document, Problem> {
    thread_local! {
        static RECENT: Cache<Vec<u8>, Result<Document, Problem>> = const { Cache::new() };
    }
    RECENT.with(|recent| recent.get_or_insert(bytes, bytes.len(), parse_anew))
}

fn parse_anew(bytes: &[u8]) -> Result<Document, Problem> {
    let Some(Tree { root, duplicates, .. }) = first(bytes, &mut Budget::new(&Limits::KUBELET_FILE))? else {
        return Err(Problem::error(
            ProblemCode::InvalidSyntax,
            "the file is empty; a config needs at least apiVersion and kind",
        ));
    };
    match root.to_value() {
        Value::Object(value) => Ok(Document { value, duplicates, root: Arc::new(root) }),
        Value::Null => Err(Problem::error(
            ProblemCode::InvalidSyntax,
            "the first YAML document is empty; remove the extra `---`, or fill it",
        )),
        _ => {
            let message =
                format!("expected fields such as `kind: KubeletConfiguration`, but found {}", root.describe());
            Err(Problem::error(ProblemCode::InvalidSyntax, message).at(Some(root.line)))
        }
    }
}

/// Whether `files`, which are going to be combined, stay within the limits of one file. Other faults are left to
/// `parse`.
pub(crate) fn fit_together<'a>(files: impl IntoIterator<Item = &'a [u8]>) -> Result<(), Problem> {
    let mut budget = Budget::new(&Limits::KUBELET_FILE);
    for bytes in files {
        match first(bytes, &mut budget) {
            Err(problem) if budget.is_spent() => return Err(problem),
            _ => {}
        }
    }
    Ok(())
}

fn first(bytes: &[u8], budget: &mut Budget) -> Result<Option<Tree>, Problem> {
    budget.file(bytes.len())?;
    let text = encoding::decode(bytes)?;
    // The kubelet chooses its reader by the first character, and does not fall back from JSON to YAML.
    if is_json(bytes) {
        json::documents(&text, budget, Audience::Kubelet)
    } else {
        yaml::documents(&text, budget, Audience::Kubelet)
    }
    .map(|trees| trees.into_iter().next())
}

/// Every document of a file that is meant for us, not for the kubelet: JSON values in a row, or a YAML stream.
pub fn parse_all(text: &str) -> Result<Vec<Tree>, Problem> {
    let budget = || Budget::new(&Limits::INPUT);
    let yaml = || yaml::documents(text, &mut budget(), Audience::Agent);
    if !is_json(text.as_bytes()) {
        return yaml();
    }
    let mut json_budget = budget();
    match json::documents(text, &mut json_budget, Audience::Agent) {
        Err(problem) if !json_budget.is_spent() => yaml().map_err(|_| problem),
        result => result,
    }
}

/// Whether the kubelet reads `bytes` as JSON.
pub(crate) fn is_json(bytes: &[u8]) -> bool {
    bytes.utf8_chunks().next().is_some_and(|chunk| chunk.valid().trim_start().starts_with('{'))
}

#[cfg(test)]
mod tests;
