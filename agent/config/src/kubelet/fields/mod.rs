//! What is known about each field of a v1beta1 KubeletConfiguration. The facts are in `table`.

mod draft;
mod name;
pub mod schema;
mod table;
mod worst_case;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::HashMap;
pub use name::{FieldName, FieldPath, FieldRef, RESERVATIONS, RawPath, Reservation};
use serde_json::{Map, Value};
pub use table::{DEFAULT_EVICTION_HARD, EVICTION_SIGNALS, FIELDS, OPTIONAL_SECTIONS, RESERVED_RESOURCES};
pub use worst_case::{Safeguard, Victim, WorstCase};

use super::version::Version;

/// One row of the field table: a field of KubeletConfiguration, and all that we know of it.
#[derive(Debug)]
pub struct Field {
    /// Dotted. A prefix of a path is a section.
    pub path: &'static str,
    pub kind: ValueType,
    /// As it would be written for the flag; empty when the default is the type's zero.
    default: &'static str,
    /// Defaults that depend on the version, each from that minor version on.
    defaults_from: &'static [(u16, &'static str)],
    /// Whether an explicit `0`, `false` or `""` is kept. Otherwise it means "use the default".
    pub keeps_zero: bool,
    pub rule: Rule,
    /// The command-line flag that overrides it, or empty.
    pub flag: &'static str,
    pub since: Version,
    /// The feature gate needed for any value but the default, or empty.
    pub gate: &'static str,
    pub impact: Impact,
    pub protection: Protection,
    pub configz: Configz,
    pub worst_case: WorstCase,
}

/// The type that the kubelet decodes a field as.
#[derive(Clone, Copy, Debug)]
pub enum ValueType {
    Bool,
    Int32,
    Int64,
    Float,
    Text,
    /// Relative to the main file's directory when it stands in that file.
    File,
    Duration,
    /// A duration, or a number of nanoseconds.
    DurationOrNanos,
    /// A number, or a quantity in a string.
    Quantity,
    List(&'static ValueType),
    Map(&'static ValueType),
    /// An item of a list, by its members.
    Record(&'static [(&'static str, ValueType)]),
}

/// What a value must be, beyond its type. Rules across fields are in `validate::relations`.
#[derive(Debug)]
pub enum Rule {
    Any,
    Range(RangeInclusive<i64>),
    /// The shortest and the longest duration; an empty bound is open.
    Lasts(&'static str, &'static str),
    ZeroOrSeconds,
    /// For a list, of each item.
    OneOf(&'static [&'static str]),
    Fraction,
    Ip,
    Size,
    CpuList,
    CleanPath,
    Endpoint,
    TracingEndpoint,
    Thresholds,
    GracePeriods,
    Reclaims,
    Reservations,
    QosShares,
    Sysctls,
    SysctlValues,
    Taints,
    NumaMemory,
    Vmodule,
    IdsPerPod,
    ImagePatterns,
}

/// What a change asks of the running pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impact {
    Restart,
    /// A restart, and only pods created afterwards see it.
    NewPods,
    /// A restart, but the value is only used when the Node is first registered.
    Registration,
    /// A drain if the running pods no longer fit.
    Capacity,
    Drain,
    /// A drain and a fresh checkpoint, under the static policy or on a change of policy.
    CpuManager,
    MemoryManager,
}

/// Which changes would hand over the node or cut it off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    None,
    /// Each holds the consequence, to follow "this change ...".
    Change(&'static str),
    /// From zero or unset to anything else.
    Set(&'static str),
    /// To `false`, or to empty.
    Unset(&'static str),
    /// From the default to anything else.
    LeaveDefault(&'static str),
    /// To an address that only the host itself reaches.
    Loopback(&'static str),
}

/// How far the running kubelet's `/configz` can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Configz {
    Reliable,
    /// When it is not set, the kubelet fills in a value that depends on its version or its host.
    OnlyWhenSet,
    /// It can show another value than the one in use.
    Unreliable,
}

impl Field {
    /// Of a version before our oldest, we know only that it lacks what that one does.
    pub fn is_unknown_to(&self, version: Version) -> bool {
        self.since > version.max(Version::OLDEST)
    }

    pub fn has_default(&self) -> bool {
        !self.default.is_empty()
    }

    /// The value in effect when nothing sets the field. `None` is "unset".
    pub fn default_in(&self, version: Option<Version>) -> Option<Value> {
        let later = self.defaults_from.iter().rfind(|(minor, _)| version.is_some_and(|it| it.minor >= *minor));
        match self.kind {
            _ if version.is_some_and(|version| self.is_unknown_to(version)) => None,
            _ if let Some((_, default)) = later => self.kind.read(default),
            _ if self.has_default() => self.kind.read(self.default),
            _ if self.keeps_zero => None,
            ValueType::Bool => Some(false.into()),
            ValueType::Int32 | ValueType::Int64 => Some(0.into()),
            ValueType::Duration => Some("0s".into()),
            _ => None,
        }
    }
}

impl ValueType {
    /// A scalar or a list of them, as written on a command line.
    pub fn read(self, text: &str) -> Option<Value> {
        match self {
            Self::Bool => go_bool(text).map(Value::from),
            Self::Int32 | Self::Int64 => text.parse::<i64>().ok().map(Value::from),
            Self::Float => text.parse::<f64>().ok().map(Value::from),
            Self::List(item) => text.split(',').filter(|part| !part.is_empty()).map(|part| item.read(part)).collect(),
            Self::Map(_) | Self::Record(_) => None,
            _ => Some(text.into()),
        }
    }
}

/// Go's `strconv.ParseBool`.
pub(crate) fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// The table by what is looked up in it. One plan does that thousands of times, and a fleet has thousands of plans.
struct Index {
    by_path: HashMap<&'static str, &'static Field>,
    by_flag: HashMap<&'static str, &'static Field>,
    /// Each with the first version that has any field of it.
    sections: HashMap<&'static str, Version>,
    /// Of any path. A key in a file may have far more.
    most_parts: usize,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut sections = HashMap::default();
    for field in FIELDS {
        for (end, _) in field.path.match_indices('.') {
            let since = sections.entry(&field.path[..end]).or_insert(field.since);
            *since = field.since.min(*since);
        }
    }
    Index {
        by_path: FIELDS.iter().map(|field| (field.path, field)).collect(),
        by_flag: FIELDS.iter().filter(|field| !field.flag.is_empty()).map(|field| (field.flag, field)).collect(),
        sections,
        most_parts: FIELDS.iter().map(|field| field.path.split('.').count()).max().unwrap_or_default(),
    }
});

pub fn find(path: &str) -> Option<&'static Field> {
    INDEX.by_path.get(path).copied()
}

/// The field that this flag, without its dashes, sets.
pub(crate) fn find_by_flag(flag: &str) -> Option<&'static Field> {
    INDEX.by_flag.get(flag).copied()
}

/// The field that `dotted` names or lies in, and the rest: `evictionHard` and `memory.available`.
pub fn containing(dotted: &str) -> Option<(&'static Field, Option<&str>)> {
    if let Some(field) = find(dotted) {
        return Some((field, None));
    }
    let mut ends = dotted.match_indices(['.', '[']).take(INDEX.most_parts).map(|(end, _)| dotted.split_at(end));
    ends.find_map(|(path, rest)| Some((find(path)?, Some(rest.strip_prefix('.').unwrap_or(rest)))))
}

/// Puts `value` at a field, or at an entry of a map, of `document`.
pub fn set(document: &mut Map<String, Value>, dotted: &str, value: Value) {
    let (path, entry) = containing(dotted).map_or((dotted, None), |(field, entry)| (field.path, entry));
    let keys = entry.into_iter().chain(path.rsplit('.'));
    if let Value::Object(nested) = keys.fold(value, |inner, key| Value::from_iter([(key, inner)])) {
        super::merge::apply(document, &nested);
    }
}

pub fn is_section(path: &str) -> bool {
    INDEX.sections.contains_key(path)
}

/// The first version that has any field of it.
pub(crate) fn section_since(path: &str) -> Version {
    INDEX.sections.get(path).copied().or_else(|| Some(find(path)?.since)).unwrap_or(Version::OLDEST)
}

/// Whether `dotted` is `outer`, or a part of it.
pub fn is_within(dotted: &str, outer: &str) -> bool {
    dotted.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

pub fn join(section: &str, key: &str) -> String {
    if section.is_empty() { key.to_owned() } else { format!("{section}.{key}") }
}

/// The value of a field or section in a document.
pub fn lookup<'a>(document: &'a Map<String, Value>, path: &str) -> Option<&'a Value> {
    match path.split_once('.') {
        Some((section, rest)) => lookup(document.get(section)?.as_object()?, rest),
        None => document.get(path),
    }
}

/// Takes a field or section out of a document.
pub fn remove(document: &mut Map<String, Value>, path: &str) {
    match path.split_once('.') {
        Some((section, rest)) => {
            if let Some(inner) = document.get_mut(section).and_then(Value::as_object_mut) {
                remove(inner, rest);
            }
        }
        None => drop(document.remove(path)),
    }
}

/// What a key of a document is.
#[derive(Clone, Copy)]
pub enum Entry {
    Field(&'static Field),
    Section,
    Unknown,
}

/// Calls `visit` for each key but `apiVersion` and `kind`, and goes into sections.
pub fn walk<'a>(document: &'a Map<String, Value>, visit: &mut impl FnMut(&str, Entry, &'a Value)) {
    fn descend<'a>(section: &str, map: &'a Map<String, Value>, visit: &mut impl FnMut(&str, Entry, &'a Value)) {
        for (key, value) in map {
            let path = join(section, key);
            match find(&path) {
                _ if path == "apiVersion" || path == "kind" => {}
                // A dotted key is one unknown key, not a way to reach into a section.
                _ if key.contains('.') => visit(&path, Entry::Unknown, value),
                Some(field) => visit(&path, Entry::Field(field), value),
                None if is_section(&path) => {
                    visit(&path, Entry::Section, value);
                    if let Some(inner) = value.as_object() {
                        descend(&path, inner, visit);
                    }
                }
                None => visit(&path, Entry::Unknown, value),
            }
        }
    }
    descend("", document, visit);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn paths_and_flags_are_unique_and_defaults_have_their_type() {
        let flags: Vec<_> = FIELDS.iter().map(|field| field.flag).filter(|flag| !flag.is_empty()).collect();
        assert_eq!(flags.iter().collect::<BTreeSet<_>>().len(), flags.len());
        assert_eq!(FIELDS.iter().map(|field| field.path).collect::<BTreeSet<_>>().len(), FIELDS.len());
        for field in FIELDS.iter().filter(|field| field.has_default()) {
            assert!(field.default_in(None).is_some(), "{}", field.path);
        }
    }

    #[test]
    fn each_version_has_the_fields_that_its_source_lists() {
        let listed = include_str!("../upstream/fields.txt").lines().filter(|line| !line.starts_with('#'));
        let row = |field: &'static Field| {
            let name = field.path.split('.').next().unwrap();
            let versions = Version::OLDEST.minor..=Version::NEWEST.minor;
            let marks: String = versions.map(|it| if it < section_since(name).minor { '-' } else { '+' }).collect();
            format!("{marks} {name}")
        };
        assert_eq!(FIELDS.iter().map(row).collect::<BTreeSet<_>>(), listed.map(str::to_owned).collect());
    }

    #[test]
    fn a_field_names_a_protection_as_its_guard_exactly_if_it_has_one() {
        for field in FIELDS {
            let is_named = field.worst_case.safeguards().contains(&Safeguard::Protection);
            assert_eq!(is_named, field.protection != Protection::None, "{}", field.path);
        }
    }

    #[test]
    fn entries_of_maps_are_found_in_their_field() {
        let split = |dotted| containing(dotted).map(|(field, rest)| (field.path, rest));
        assert_eq!(split("evictionSoft.memory.available"), Some(("evictionSoft", Some("memory.available"))));
        assert_eq!(split("evictionSoftGracePeriod"), Some(("evictionSoftGracePeriod", None)));
        assert_eq!(split("authentication"), None);
    }

    #[test]
    #[ignore = "needs ../shared"]
    fn the_table_has_exactly_upstreams_fields() {
        let list =
            std::fs::read_to_string("../../../shared/reference/upstream/kubelet-conf/v1beta1-fields-1.36.tsv").unwrap();
        let rows: Vec<Vec<&str>> = list.lines().skip(1).map(|line| line.split('\t').collect()).collect();
        let released = FIELDS.iter().filter(|field| field.since <= Version::new(36));
        let ours: BTreeSet<_> = released.filter_map(|field| field.path.split('.').next()).collect();
        assert_eq!(ours, rows.iter().map(|row| row[0]).collect());
        for row in rows {
            let Some(field) = find(row[0]) else {
                assert_eq!((row[1], row[2] == "yes"), ("object", OPTIONAL_SECTIONS.contains(&row[0])), "{}", row[0]);
                continue;
            };
            let kind = match field.kind {
                ValueType::Text | ValueType::File => "string".to_owned(),
                ValueType::Float => "float64".to_owned(),
                ValueType::List(_) => "list".to_owned(),
                ValueType::Map(_) => "map".to_owned(),
                other => format!("{other:?}").to_lowercase(),
            };
            // Upstream's list counts pointers only; a list can also be empty without being nil.
            let pointer = field.keeps_zero && kind != "list";
            assert_eq!((kind.as_str(), pointer), (row[1], row[2] == "yes"), "{}", row[0]);
        }
    }
}
