//! The failure that stops a pool's rollout.

use agent_api::text::some_of;
use serde::{Deserialize, Serialize};

use crate::evidence::{Cause, CauseCode};

/// The first failure of a config.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Halt {
    pub config: String,
    pub node: String,
    pub cause: Cause,
    /// The objects whose edits led to `config`, as `Kind name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edited: Vec<String>,
    /// The config that the node is rolled back to, where its agent sees nothing wrong and so would not go back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_back_to: Option<String>,
    /// The config that `onFailure: Revert` takes the whole pool to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverted_to: Option<String>,
    /// The node is in this other pool, which rolls out the same edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_pool: Option<String>,
    /// `config` changes no value, and comes from `rollout restart`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_restart: bool,
}

impl Halt {
    pub fn new(config: &str, node: &str, cause: Cause) -> Self {
        let (config, node) = (config.to_owned(), node.to_owned());
        Self {
            config,
            node,
            cause,
            edited: Vec::new(),
            sent_back_to: None,
            reverted_to: None,
            other_pool: None,
            is_restart: false,
        }
    }

    pub fn stops(&self, config: &str) -> bool {
        self.config == config
    }

    /// Whether it ends when the node `name` succeeds.
    pub(crate) fn came_from(&self, name: &str) -> bool {
        self.node == name && matches!(self.cause.code, CauseCode::NodeFailed | CauseCode::RolledBackByHand)
    }

    /// No node has tried the config. It ends when an assessment finds no refusal.
    pub(crate) fn is_forecast(&self) -> bool {
        self.cause.code == CauseCode::WouldRefuse
    }

    /// The config that this halt reverts the pool to, while the pool's sources render to `config`.
    pub fn reverts(&self, config: &str) -> Option<&String> {
        if self.stops(config) { self.reverted_to.as_ref() } else { None }
    }

    pub fn message(&self, pool: &str) -> String {
        let Self {
            config,
            node,
            cause: Cause { code, message },
            edited,
            sent_back_to,
            reverted_to,
            other_pool,
            is_restart,
        } = self;
        let culprit = if edited.is_empty() { "the KubeletConfig".to_owned() } else { some_of(edited, 5) };
        let rollback = match (reverted_to, sent_back_to) {
            (Some(earlier), _) => format!("the pool is reverted to {earlier}; "),
            (None, Some(earlier)) => format!("{node} is sent back to {earlier}; "),
            (None, None) => String::new(),
        };
        let place = other_pool.as_ref().map(|pool| format!("in the pool {pool}, ")).unwrap_or_default();
        let failed_pool = other_pool.as_deref().unwrap_or(pool);
        let what = match code {
            CauseCode::NodeFailed => format!("{node} reported {message}"),
            CauseCode::WouldRefuse => format!("{node} would report {message}"),
            code => format!("{code:?} on {node}: {message}"),
        };
        let retry = format!("`kubelet-agent rollout retry {failed_pool}`");
        let end = match is_restart {
            true => format!("you repair the host and run {retry}, or run `rollout undo`"),
            false => format!("{culprit} is corrected or deleted, or you run {retry}"),
        };
        format!("the rollout of {config} is halted until {end}; {rollback}{place}{what}")
    }
}
