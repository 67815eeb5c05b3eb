//! A field's name on the command line.

use crate::kubelet::fields::{self, FIELDS, ValueType};
use crate::kubelet::validate::closest;
use crate::kubelet::value::quote;

/// Why no kubelet has a field, a section or an entry of a map by this name.
pub(super) fn flaw(asked: &str) -> Option<String> {
    match fields::containing(asked) {
        Some((_, None)) => None,
        Some((field, Some(entry))) if matches!(field.kind, ValueType::Map(_)) && !entry.is_empty() => None,
        Some((field, Some(_))) => Some(format!("there is no field {}; did you mean {}?", quote(asked), field.path)),
        None if fields::is_section(asked) => None,
        None => Some(match meant(asked) {
            Some(meant) => format!("there is no field {}; did you mean {meant}?", quote(asked)),
            None => format!("there is no field {}; `explain --all` lists them", quote(asked)),
        }),
    }
}

fn meant(asked: &str) -> Option<&'static str> {
    let paths = || FIELDS.iter().map(|field| field.path);
    let of_flag = || FIELDS.iter().find(|it| !it.flag.is_empty() && it.flag == asked.trim_matches('-'));
    closest(asked, paths())
        .or_else(|| of_flag().map(|it| it.path))
        .or_else(|| paths().find(|path| closest(asked, path.split('.')).is_some()))
}
