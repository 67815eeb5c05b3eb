//! Fields that a config asks for in vain, because a flag or someone else's drop-in beats it.

use std::fmt;

use serde::Serialize;

use crate::kubelet::effective::{Effective, Origin, differs};
use crate::kubelet::inputs::Inputs;
use crate::kubelet::merge::Object;
use crate::kubelet::{fields, value};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Overridden {
    pub field: String,
    /// The flag as it stands on the command line, or the drop-in's path.
    pub by: String,
}

impl fmt::Display for Overridden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", value::quote(&self.field), self.by)
    }
}

/// `inputs` without flags and without the drop-ins of others.
pub(super) fn ours_alone(inputs: &Inputs) -> Inputs {
    let mut alone = Inputs { args: Vec::new(), ..inputs.clone() };
    let ours = [inputs.config_file.clone(), inputs.our_drop_in()];
    alone.files.retain(|path, _| ours.iter().flatten().any(|own| own == path));
    alone
}

/// `asked` holds the documents of the desired config.
pub(super) fn find(asked: &[&Object], target: &Inputs, effective: &Effective) -> Vec<Overridden> {
    let (alone, _) = Effective::as_far_as_possible(&ours_alone(target));
    let is_asked = |name: &str| {
        let Some((field, entry)) = fields::containing(name) else { return false };
        let mut values = asked.iter().filter_map(|document| fields::lookup(document, field.path));
        *alone.origin(name) != Origin::Default
            && values.any(|it| entry.is_none_or(|key| it.is_null() || it.get(key).is_some()))
    };
    let beaten = alone.names().into_iter().filter(|name| is_asked(name) && differs(&alone, effective, name));
    beaten.map(|field| Overridden { by: effective.origin(&field).to_string(), field }).collect()
}
