//! How drop-ins go onto the main file, which changed in Kubernetes 1.32.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::{Effective, Origin};
use crate::field;
use crate::kubelet::merge::{self, Object};
use crate::kubelet::version::Version;

/// The internal type has another name for it, so a drop-in's key matches nothing.
const RENAMED_INSIDE: &str = field!("resolvConf").as_str();

impl Effective {
    pub(super) fn add_drop_ins(&mut self, drop_ins: Vec<(PathBuf, Object)>) {
        if self.version.is_some_and(Version::merges_drop_ins_late) {
            return self.add_after_the_defaults(drop_ins);
        }
        // The kubelet passes the config through JSON here, which drops empty lists.
        Arc::make_mut(&mut self.values).retain(|_, value| value.as_array().is_none_or(|items| !items.is_empty()));
        for (path, document) in drop_ins {
            self.patch(&document, &Origin::DropIn(path));
        }
        self.fill_defaults();
    }

    /// The drop-ins are merged with each other first, so a `null` deletes only what an earlier drop-in has set.
    fn add_after_the_defaults(&mut self, drop_ins: Vec<(PathBuf, Object)>) {
        let mut merged = Object::new();
        for (_, document) in &drop_ins {
            merge::apply(&mut merged, document);
        }
        merged.remove(RENAMED_INSIDE);
        for (path, mut document) in drop_ins {
            keep_what_lasts(&mut document, &merged);
            self.patch(&document, &Origin::DropIn(path));
        }
    }
}

fn keep_what_lasts(document: &mut Object, merged: &Object) {
    document.retain(|key, value| match (value, merged.get(key)) {
        (Value::Null, _) | (_, None) => false,
        (Value::Object(inner), Some(Value::Object(merged))) => {
            keep_what_lasts(inner, merged);
            true
        }
        _ => true,
    });
}
