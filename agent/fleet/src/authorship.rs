//! Who has asked for a value on a node: a KubeletConfig, an override, or whoever has edited the file by hand.

use std::fmt;

use agent_config::kubelet::effective::{Effective, Origin, differs};
use agent_config::kubelet::fields::{self, RawPath, is_within};
use agent_config::kubelet::inputs::Inputs;
use agent_config::kubelet::sizing::Sizing;
use agent_config::kubelet::value;
use agent_config::plan::NodeInput;
use agent_rollout::overrides::NodeOverride;
use agent_rollout::render::inputs::KubeletConfig;
use serde::{Serialize, Serializer};

/// What the cluster asks of one node. It is empty on a host, whose credentials may not read that.
#[derive(Default)]
pub struct Requests<'a> {
    /// Later ones win.
    pub kubelet_configs: Vec<&'a KubeletConfig>,
    pub node_override: Option<&'a NodeOverride>,
}

#[derive(Debug, PartialEq)]
pub enum Author {
    KubeletConfig(String),
    /// With who has asked, until when and why.
    Override(String),
    /// The config that the agent has applied, where no KubeletConfig is known to have that value now.
    AppliedConfig(Option<String>),
    /// Someone has changed the value that the applied config gives it, which is this.
    HandEdit {
        instead_of: String,
    },
    /// The file's value is none of ours.
    Host,
}

/// What the agent has written on a node, and what stands there now.
pub struct Authorship {
    disk: Inputs,
    on_disk: Effective,
    /// With the applied config in place.
    accepted: Option<Effective>,
    /// The fields that our overlay sets in the main file.
    merged: Vec<String>,
    sizing: Option<Sizing>,
    applied_config: Option<String>,
}

impl Authorship {
    pub fn new(node: &NodeInput, applied_config: Option<String>) -> Self {
        Self {
            on_disk: Effective::as_far_as_possible(&node.disk).0,
            accepted: node.accepted.as_ref().map(|it| Effective::as_far_as_possible(it).0),
            merged: node.merged.iter().flat_map(|it| it.owned()).map(|path| path.join(".")).collect(),
            disk: node.disk.clone(),
            sizing: node.sizing.clone(),
            applied_config,
        }
    }

    /// `None` for a default, and for a flag, which says for itself where it comes from.
    pub fn author_of(&self, field: &str, requests: &Requests) -> Option<Author> {
        let origin = self.on_disk.origin(RawPath(field));
        if matches!(origin, Origin::Flag(_)) {
            return None;
        }
        if let Some(accepted) = self.accepted.as_ref().filter(|it| differs(it, &self.on_disk, RawPath(field))) {
            return Some(Author::HandEdit { instead_of: accepted.show(RawPath(field)) });
        }
        let is_ours = match origin {
            Origin::DropIn(path) => Some(path) == self.disk.our_drop_in().as_ref(),
            Origin::File(_) => self.merged.iter().any(|it| is_within(field, it)),
            Origin::Default | Origin::Flag(_) => return None,
        };
        if let Some(it) =
            requests.node_override.filter(|it| is_ours && it.values().iter().any(|(name, _)| name == field))
        {
            return Some(Author::Override(it.describe_request()));
        }
        // A complete file is ours too, and only a KubeletConfig's own value shows that.
        let is_sized = self.sizing.iter().flat_map(|it| &it.values).any(|it| it.field == field);
        let setter = requests.kubelet_configs.iter().rev().find_map(|config| {
            let (known, entry) = fields::containing(field)?;
            let given = fields::lookup(config.overlay.as_ref().ok()?, known.path)?;
            Some((&config.meta.name, entry.map_or(Some(given), |key| given.get(key))?))
        });
        let has_it = |given| {
            is_sized
                || value::meaning(field, Some(&value::masked(field, given)))
                    == value::meaning(field, self.on_disk.get(RawPath(field)))
        };
        let may_be_ours = is_ours || matches!(origin, Origin::File(_));
        Some(match setter {
            Some((name, given)) if may_be_ours && has_it(given) => Author::KubeletConfig(name.clone()),
            _ if is_ours => Author::AppliedConfig(self.applied_config.clone()),
            _ => Author::Host,
        })
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KubeletConfig(name) => write!(f, "KubeletConfig {name}"),
            Self::Override(request) => write!(f, "an override {request}"),
            Self::AppliedConfig(Some(name)) => write!(f, "the applied config, {name}"),
            Self::AppliedConfig(None) => f.write_str("`kubelet-agent apply` on the node"),
            Self::HandEdit { instead_of } => write!(f, "a hand edit; the applied config has {instead_of}"),
            Self::Host => f.write_str("no KubeletConfig: the host's own file, or a hand edit of that"),
        }
    }
}

impl Serialize for Author {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
