//! How the values of fields are spread over nodes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use agent_config::field;
use agent_config::kubelet::effective::Origin;
use agent_config::kubelet::fields::{self, FIELDS, ValueType};
use agent_config::kubelet::value;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::member::{Member, Unknown, UnknownReason};
use super::values::{RunningValue, ValueSource, Values};

/// Which nodes have which values of some fields. It is the JSON of `get`.
#[derive(Serialize)]
pub struct Spread {
    pub fields: Vec<FieldSpread>,
    pub unknown: Vec<Unknown>,
}

/// Which nodes have which values of one field.
#[derive(Serialize)]
pub struct FieldSpread {
    pub field: String,
    /// The most common first.
    pub values: Vec<ValueGroup>,
}

/// The nodes that have the same value from the same source.
#[derive(Serialize)]
pub struct ValueGroup {
    pub value: Option<Value>,
    pub source: String,
    pub nodes: Vec<String>,
}

/// A field in which two nodes differ.
#[derive(Serialize)]
pub struct Difference {
    pub field: String,
    pub values: [Option<Value>; 2],
    pub sources: [String; 2],
}

/// Where a fleet disagrees. It is the JSON of `get` with no field.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    pub fields: Vec<FieldSpread>,
    /// Each with the values that come from a flag, and that a KubeletConfig therefore cannot change.
    pub from_flags: Vec<FieldSpread>,
    /// The fields that differ because they name one machine.
    pub of_one_machine: Vec<String>,
    pub unknown: Vec<Unknown>,
}

/// So many nodes are read side by side. All of a fleet's values at once would fill the memory.
const BATCH: usize = 128;

/// The nodes that have each value of each field.
pub(crate) struct Tally<'a> {
    /// By field, and then by the value's meaning and its source.
    fields: BTreeMap<String, BTreeMap<(String, String), Tallied>>,
    pub known: Vec<&'a str>,
    pub unknown: Vec<Unknown>,
}

struct Tallied {
    value: RunningValue,
    /// Indices into `known`.
    nodes: Vec<usize>,
}

/// A section represents its fields, and a map for the entries that any of the nodes has.
pub fn across(asked: &[String], members: &[Member]) -> Spread {
    let tally = Tally::new(asked, &Vec::from_iter(members));
    let mut fields: Vec<_> = tally.names().map(|field| tally.spread(field, |_| true)).collect();
    fields.sort_by_key(|it| asked.iter().position(|asked| fields::is_within(&it.field, asked)));
    Spread { fields, unknown: tally.unknown }
}

pub fn find_drift(members: &[Member]) -> Drift {
    let tally = Tally::of_every_field(&Vec::from_iter(members));
    let (mut fields, mut from_flags, mut of_one_machine) = (Vec::new(), Vec::new(), Vec::new());
    for field in tally.names() {
        let differs = tally.shared_value(field).is_none();
        if names_one_machine(field) {
            if differs {
                of_one_machine.push(field.to_owned());
            }
            continue;
        }
        if differs {
            fields.push(tally.spread(field, |_| true));
        }
        let flags = tally.spread(field, |source| matches!(source, ValueSource::Known(Origin::Flag(_))));
        if !flags.values.is_empty() {
            from_flags.push(flags);
        }
    }
    Drift { fields, from_flags, of_one_machine, unknown: tally.unknown }
}

pub(crate) fn names_one_machine(field: &str) -> bool {
    [field!("providerID"), field!("address"), field!("podCIDR")].iter().any(|it| it.as_str() == field)
}

impl<'a> Tally<'a> {
    pub(crate) fn of_every_field(members: &[&'a Member]) -> Self {
        Self::new(&FIELDS.iter().map(|field| field.path.to_owned()).collect::<Vec<_>>(), members)
    }

    fn new(asked: &[String], members: &[&'a Member]) -> Self {
        let plain: BTreeSet<String> = asked.iter().flat_map(|it| plain_names(it)).collect();
        let is_asked = |map: &&str| is_map(map) && asked.iter().any(|it| fields::is_within(map, it));
        let maps: Vec<_> = FIELDS.iter().map(|it| it.path).filter(is_asked).collect();
        let read = |member: &&Member| {
            let values = Values::from_member(member)?;
            let all = if maps.is_empty() { BTreeSet::new() } else { values.names() };
            let entries = all
                .into_iter()
                .filter(|name| !plain.contains(name) && maps.iter().any(|map| fields::is_within(name, map)));
            let keyed = |name: String| {
                let value = values.get(&name)?;
                Ok((key_of(&name, &value), value, name))
            };
            plain.iter().cloned().chain(entries).map(keyed).collect::<Result<Vec<_>, UnknownReason>>()
        };
        let fields = plain.iter().map(|name| (name.clone(), BTreeMap::new())).collect();
        let mut tally = Self { fields, known: Vec::new(), unknown: Vec::new() };
        for batch in members.chunks(BATCH) {
            for (member, read) in batch.iter().zip(batch.par_iter().map(read).collect::<Vec<_>>()) {
                match read {
                    Ok(values) => {
                        for (key, value, name) in values {
                            tally.add(name, key, value, [tally.known.len()]);
                        }
                        tally.known.push(member.name());
                    }
                    Err(unknown_reason) => tally.unknown.push(member.unknown(&unknown_reason)),
                }
            }
        }
        for map in maps {
            if !tally.names().any(|name| fields::is_within(name, map)) {
                tally.fields.insert(map.to_owned(), BTreeMap::new());
            }
        }
        tally.add_unset_entries();
        tally
    }

    fn add(
        &mut self,
        name: String,
        key: (String, String),
        value: RunningValue,
        nodes: impl IntoIterator<Item = usize>,
    ) {
        self.fields
            .entry(name)
            .or_default()
            .entry(key)
            .or_insert(Tallied { value, nodes: Vec::new() })
            .nodes
            .extend(nodes);
    }

    /// For the entries of maps that only some nodes have.
    fn add_unset_entries(&mut self) {
        let unset = RunningValue { value: None, source: ValueSource::Known(Origin::Default) };
        for (name, groups) in &mut self.fields {
            let mut lacks_it = vec![true; self.known.len()];
            for node in groups.values().flat_map(|group| &group.nodes) {
                lacks_it[*node] = false;
            }
            if lacks_it.contains(&true) {
                let group =
                    groups.entry(key_of(name, &unset)).or_insert(Tallied { value: unset.clone(), nodes: Vec::new() });
                group.nodes.extend((0..lacks_it.len()).filter(|node| lacks_it[*node]));
                group.nodes.sort_unstable();
            }
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// `None` if the nodes disagree, and `Some(None)` if all leave it unset.
    pub(crate) fn shared_value(&self, field: &str) -> Option<Option<&Value>> {
        let mut groups = self.fields.get(field)?.iter();
        let Some(((meaning, _), first)) = groups.next() else { return Some(None) };
        if groups.all(|((other, _), _)| other == meaning) { Some(first.value.value.as_ref()) } else { None }
    }

    /// Of the values whose source is chosen.
    pub(crate) fn spread(&self, field: &str, is_chosen: fn(&ValueSource) -> bool) -> FieldSpread {
        let group = |Tallied { value, nodes }: &Tallied| ValueGroup {
            value: value.value.clone(),
            source: value.source.to_string(),
            nodes: nodes.iter().map(|node| self.known[*node].to_owned()).collect(),
        };
        let groups = self.fields.get(field).into_iter().flat_map(BTreeMap::values);
        let mut values: Vec<_> = groups.filter(|it| is_chosen(&it.value.source)).map(group).collect();
        values.sort_by_key(|group| Reverse(group.nodes.len()));
        FieldSpread { field: field.to_owned(), values }
    }
}

fn key_of(field: &str, RunningValue { value, source }: &RunningValue) -> (String, String) {
    (value::meaning(field, value.as_ref()).to_string(), source.to_string())
}

fn is_map(name: &str) -> bool {
    fields::find(name).is_some_and(|field| matches!(field.kind, ValueType::Map(_)))
}

/// What `asked` represents on any node.
fn plain_names(asked: &str) -> Vec<String> {
    if matches!(fields::containing(asked), Some((_, Some(_)))) {
        return vec![asked.to_owned()];
    }
    let inside = FIELDS.iter().filter(|field| fields::is_within(field.path, asked) && !is_map(field.path));
    inside.map(|field| field.path.to_owned()).collect()
}

/// The fields that differ in meaning, and those that are not known on both.
pub fn between(one: &Values, other: &Values) -> (Vec<Difference>, Vec<String>) {
    let (mut differences, mut unknown) = (Vec::new(), Vec::new());
    for field in one.names().union(&other.names()).cloned() {
        match (one.get(&field), other.get(&field)) {
            (Ok(a), Ok(b)) if a.value == b.value && a.value.iter().any(|it| it.to_string().contains(value::MASK)) => {
                unknown.push(field);
            }
            (Ok(a), Ok(b)) if value::meaning(&field, a.value.as_ref()) == value::meaning(&field, b.value.as_ref()) => {}
            (Ok(a), Ok(b)) => {
                let sources = [a.source.to_string(), b.source.to_string()];
                differences.push(Difference { field, values: [a.value, b.value], sources });
            }
            _ => unknown.push(field),
        }
    }
    (differences, unknown)
}
