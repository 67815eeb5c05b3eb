//! A field's name as a person has typed it.

use super::fields::{self, FIELDS, ValueType};
use super::validate::closest;
use super::value::quote;

/// Why no kubelet has a field, a section or an entry of a map by this name.
pub(crate) fn flaw(asked: &str) -> Option<String> {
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
    let of_flag = || fields::of_flag(asked.trim_matches('-'));
    closest(asked, paths())
        .or_else(|| of_flag().map(|it| it.path))
        .or_else(|| paths().find(|path| closest(asked, path.split('.')).is_some()))
}
