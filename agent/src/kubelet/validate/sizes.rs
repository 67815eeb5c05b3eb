//! Sizes in bytes that were written without their unit, or with that of CPU.

use crate::kubelet::fields;
use crate::kubelet::quantity;

const LOG_SIZE: &str = "containerLogMaxSize";
const MAPS: [&str; 5] = ["systemReserved", "kubeReserved", "evictionHard", "evictionSoft", "evictionMinimumReclaim"];
/// Nobody means fewer bytes than this.
const LEAST_BYTES: i64 = 1 << 16;

fn is_in_bytes(dotted: &str) -> bool {
    match fields::containing(dotted) {
        Some((field, None)) => field.path == LOG_SIZE,
        Some((field, Some(entry))) => {
            let is_a_size = ["memory", "ephemeral-storage"].contains(&entry) || entry.ends_with(".available");
            MAPS.contains(&field.path) && is_a_size && entry != "pid.available"
        }
        None => false,
    }
}

/// `512Mi` for `512` or `512m`.
pub(super) fn size_meant(dotted: &str, written: &str) -> Option<String> {
    let number = written.strip_suffix('m').unwrap_or(written);
    let too_small = quantity::units(written).is_some_and(|bytes| (1..LEAST_BYTES).contains(&bytes));
    (is_in_bytes(dotted) && too_small && number.parse::<u32>().is_ok()).then(|| format!("{number}Mi"))
}

/// What is wrong with how this size is written, if it is one.
pub(super) fn fault(dotted: &str, written: &str) -> Option<String> {
    if let Some(meant) = size_meant(dotted, written) {
        let unit = if written.ends_with('m') { "thousandths of a byte" } else { "bytes" };
        return Some(format!("is {} {unit}; did you mean {meant}?", written.trim_end_matches('m')));
    }
    let whole = as_a_whole_number(written).filter(|_| dotted == LOG_SIZE)?;
    Some(format!("the kubelet does not start on {written} here; write {whole}"))
}

/// The kubelet reads this size as an integer, which Kubernetes cannot do for a fraction of a binary unit, or of a byte.
fn as_a_whole_number(written: &str) -> Option<String> {
    let bytes = quantity::units(written)?;
    let has_a_fraction =
        written.contains('.') && (written.ends_with('i') || written.ends_with(|c: char| c.is_ascii_digit()));
    let is_part_of_a_byte = written.ends_with(['m', 'u', 'n']);
    (has_a_fraction || is_part_of_a_byte).then(|| format!("{}Mi", (bytes >> 20).max(1)))
}
