//! Values that follow a node's size, for people.

use super::output;
use crate::kubelet::sizing::{Resolved, Sizing};

/// A line for each: the field, the result, the expression and its inputs.
pub(super) fn lines(sizing: &Sizing) -> Vec<String> {
    let rows: Vec<_> =
        sizing.values.iter().map(|it| vec![it.field.clone(), it.shown_value(), derivation(it)]).collect();
    output::table(&rows).lines().map(|line| line.to_owned()).collect()
}

pub(super) fn derivation(resolved: &Resolved) -> String {
    match resolved.shown_inputs().as_str() {
        "" => format!("from {}", resolved.shown_expression()),
        inputs => format!("from {}, with {inputs}", resolved.shown_expression()),
    }
}
