//! The values that a kubelet ends up with, built the way it builds them: main file, defaults, drop-ins, defaults
//! again, flags.

mod drop_ins;
mod gated_defaults;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::cache::Cache;
use super::content::Content;
use super::fields::{
    self, DEFAULT_EVICTION_HARD, Entry, FIELDS, Field, FieldName, FieldRef, OPTIONAL_SECTIONS, Protection, RawPath,
    ValueType,
};
use super::inputs::Inputs;
use super::merge::{self, Object};
pub use super::origin::Origin;
use super::problem::{Problem, ProblemCode};
use super::validate::shape::{self, Role};
use super::version::Version;
use super::{document, flags, value};
use crate::field;

/// The values that a kubelet runs with: its files, defaults and flags combined. It has no `Debug`, because it holds
/// secrets. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Effective {
    /// By the field's path. An unset field has no entry; an optional section that is present has an empty one.
    values: Arc<BTreeMap<&'static str, Value>>,
    /// Keys that are not in the table. A newer kubelet may know them.
    unknown: Object,
    /// By dotted name: of fields, and of the entries of maps, deleted ones included.
    origins: Arc<BTreeMap<String, Origin>>,
    /// The paths of the unset fields that a feature gate has given a default.
    filled_in: BTreeSet<&'static str>,
    version: Option<Version>,
}

/// Whether a kubelet would run the same on both. Files that do not parse are the same only if their bytes are.
pub fn same_meaning(a: &Inputs, b: &Inputs) -> bool {
    if a == b {
        return true;
    }
    // Not having learnt the version is no difference.
    let read =
        |it: &Inputs| Effective::combine(&Inputs { version: it.version.or(a.version).or(b.version), ..it.clone() });
    let (Ok(a), Ok(b)) = (read(a), read(b)) else { return false };
    !a.names().union(&b.names()).any(|name| differs(&a, &b, RawPath(name)))
}

/// For one of `Effective::names`.
pub fn differs(a: &Effective, b: &Effective, name: impl FieldRef) -> bool {
    match fields::containing(name.dotted()) {
        Some((field, _)) => !value::same(field, a.get(&name), b.get(&name)),
        None => a.get(&name) != b.get(&name),
    }
}

impl Effective {
    /// Fails if the kubelet could not load the files.
    pub fn combine(inputs: &Inputs) -> Result<Self, Problem> {
        let (effective, unloadable) = Self::as_far_as_possible(inputs);
        match unloadable.into_iter().next() {
            Some((path, problem)) => Err(problem.in_file(&path)),
            None => Ok(effective),
        }
    }

    /// As a baseline: a value of the wrong type leaves the rest known. `None` if a protected field may be among the
    /// unknown.
    pub(crate) fn despite_bad_values(inputs: &Inputs) -> Option<Self> {
        let (effective, unloadable) = Self::as_far_as_possible(inputs);
        let unprotected = |dotted| fields::containing(dotted).is_some_and(|(it, _)| it.protection == Protection::None);
        unloadable.iter().all(|(_, problem)| unprotected(&problem.field)).then_some(effective)
    }

    /// Leaves out each file and value that the kubelet could not load, and says why.
    pub fn as_far_as_possible(inputs: &Inputs) -> (Self, Vec<(PathBuf, Problem)>) {
        thread_local! {
            static RECENT: Cache<Inputs, (Effective, Vec<(PathBuf, Problem)>)> = const { Cache::new() };
        }
        let bytes = inputs.files.values().map(|content| content.bytes().len()).sum();
        RECENT.with(|recent| recent.get_or_insert(inputs, bytes, Self::build))
    }

    /// The files come first and by themselves, since nodes that differ in their flags share those.
    fn build(inputs: &Inputs) -> (Self, Vec<(PathBuf, Problem)>) {
        let gates = flags::parse(&inputs.args).into_iter().filter(|flag| flag.field.path == field!("featureGates"));
        let gates: Vec<_> = gates.map(|flag| format!("--{}={}", flag.field.flag, flag.text)).collect();
        let (mut effective, unloadable) = match gates == inputs.args {
            true => Self::read_files(inputs),
            false => Self::as_far_as_possible(&Inputs { args: gates, ..inputs.clone() }),
        };
        effective.apply_flags(&inputs.args);
        (effective, unloadable)
    }

    /// Of the flags, only the feature gates bear on it.
    fn read_files(inputs: &Inputs) -> (Self, Vec<(PathBuf, Problem)>) {
        let mut effective = Self { version: inputs.version, ..Self::default() };
        let mut unloadable = Vec::new();
        let mut load = |path: &Path, content, role| {
            let (document, problems) = load(content, role, inputs.version);
            unloadable.extend(problems.into_iter().map(|problem| (path.to_owned(), problem)));
            document
        };
        match &inputs.config_file {
            Some(path) => effective.start_from_file(path, &load(path, inputs.main(), Role::Complete)),
            None => effective.start_without_file(),
        }
        effective.fill_defaults();
        // Without a main file, the defaults are older than the flags.
        effective.note_gated_defaults(if inputs.config_file.is_some() { &inputs.args } else { &[] });
        if inputs.config_dir.is_some() {
            let read = |(path, content): (&Path, _)| (path.to_owned(), load(path, Some(content), Role::Overlay));
            effective.add_drop_ins(inputs.drop_ins().map(read).collect());
            effective.note_gated_defaults(&inputs.args);
        }
        (effective, unloadable)
    }

    pub fn version(&self) -> Option<Version> {
        self.version
    }

    /// A field, or an entry of a map (`evictionHard.memory.available`). `None` is "unset".
    pub fn get(&self, name: impl FieldRef) -> Option<&Value> {
        let dotted = name.dotted();
        if let Some(value) = self.values.get(dotted) {
            return Some(value);
        }
        match fields::containing(dotted) {
            Some((field, entry)) => self.values.get(field.path)?.get(entry?),
            None => self.unknown.get(dotted),
        }
    }

    pub fn origin(&self, name: impl FieldRef) -> &Origin {
        let dotted = name.dotted();
        let of_field = || {
            let (field, _) = fields::containing(dotted)?;
            // Files set a map entry by entry, so they are not the origin of an entry that they do not name.
            let whole =
                |origin: &&Origin| !matches!(field.kind, ValueType::Map(_)) || matches!(origin, Origin::Flag(_));
            self.origins.get(field.path).filter(|origin| whole(origin) && field.path != field!("featureGates"))
        };
        self.origins.get(dotted).or_else(of_field).unwrap_or(&Origin::Default)
    }

    /// Every dotted name that has a value or was deleted. Maps are listed by their entries.
    pub fn names(&self) -> BTreeSet<String> {
        let is_map = |name: &str| fields::find(name).is_some_and(|field| matches!(field.kind, ValueType::Map(_)));
        let named = self.values.keys().map(|path| (*path).to_owned()).chain(self.origins.keys().cloned());
        named.filter(|name| !is_map(name)).collect()
    }

    /// As a document, without `apiVersion` and `kind`.
    pub fn tree(&self) -> Object {
        let mut tree = Object::new();
        for (path, value) in self.values.iter() {
            let nested = path.rsplit('.').fold(value.clone(), |inner, key| Value::from_iter([(key, inner)]));
            if let Some(nested) = nested.as_object() {
                merge::apply(&mut tree, nested);
            }
        }
        tree
    }

    pub fn is_on(&self, name: impl FieldRef) -> bool {
        self.get(name).and_then(Value::as_bool).unwrap_or_default()
    }

    pub fn number(&self, name: impl FieldRef) -> i64 {
        self.get(name).and_then(Value::as_i64).unwrap_or_default()
    }

    pub fn text(&self, name: impl FieldRef) -> &str {
        self.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn nanos(&self, name: impl FieldRef) -> i64 {
        self.get(name).and_then(value::nanos).unwrap_or_default()
    }

    pub fn items(&self, name: impl FieldRef) -> &[Value] {
        self.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn entries(&self, name: FieldName) -> impl Iterator<Item = (&String, &Value)> {
        self.get(name).and_then(Value::as_object).into_iter().flatten()
    }

    /// Whether the kubelet's `/configz` would show what we mask.
    pub fn has_secrets(&self) -> bool {
        self.values.iter().any(|(path, it)| value::masked(path, it) != *it)
    }

    /// The value, masked, for a message.
    pub fn show(&self, name: impl FieldRef) -> String {
        value::show(name.dotted(), self.get(&name))
    }

    fn start_from_file(&mut self, path: &Path, document: &Object) {
        self.patch(document, &Origin::File(path.to_owned()));
        for field in FIELDS {
            if field.has_default() && !self.values.contains_key(field.path) {
                // Generated files spell out zeroes that ask for nothing.
                Arc::make_mut(&mut self.origins).remove(field.path);
            }
            if let (ValueType::File, Some(Value::String(file))) =
                (field.kind, Arc::make_mut(&mut self.values).get_mut(field.path))
                && !file.is_empty()
                && !file.starts_with('/')
            {
                *file = beside(path, file);
            }
        }
        if document.get("evictionHard").is_none_or(Value::is_null) || self.is_on(field!("mergeDefaultEvictionSettings"))
        {
            let mut thresholds = default_eviction_hard();
            thresholds.extend(self.entries(field!("evictionHard")).map(|(key, value)| (key.clone(), value.clone())));
            for signal in thresholds.keys() {
                Arc::make_mut(&mut self.origins).entry(fields::join("evictionHard", signal)).or_insert(Origin::Default);
            }
            Arc::make_mut(&mut self.values).insert("evictionHard", thresholds.into());
        }
    }

    /// Without `--config` the older, open defaults of the flags apply.
    fn start_without_file(&mut self) {
        Arc::make_mut(&mut self.values).extend([
            ("authentication.anonymous.enabled", true.into()),
            ("authentication.webhook.enabled", false.into()),
            ("authorization.mode", "AlwaysAllow".into()),
            ("readOnlyPort", 10255.into()),
        ]);
    }

    fn patch(&mut self, document: &Object, origin: &Origin) {
        fields::walk(document, &mut |path, entry, value| match entry {
            Entry::Field(field) => self.set(field, value, origin),
            Entry::Section => self.set_section(path, value, origin),
            // Kept apart from the field that it looks like.
            Entry::Unknown if fields::containing(path).is_some() => {}
            Entry::Unknown => {
                merge::apply(&mut self.unknown, &Map::from_iter([(path.to_owned(), value.clone())]));
                Arc::make_mut(&mut self.origins).insert(path.to_owned(), origin.clone());
            }
        });
    }

    fn set_section(&mut self, path: &str, value: &Value, origin: &Origin) {
        let optional = OPTIONAL_SECTIONS.iter().find(|section| **section == path);
        if value.is_null() {
            let inside = FIELDS.iter().filter(|field| fields::is_within(field.path, path));
            for field in inside {
                self.set(field, value, origin);
            }
            Arc::make_mut(&mut self.values).remove(path);
        } else if let Some(section) = optional {
            Arc::make_mut(&mut self.values).insert(section, Object::new().into());
            Arc::make_mut(&mut self.origins).insert(path.to_owned(), origin.clone());
        }
    }

    /// Merges `value` into the field.
    fn set(&mut self, field: &'static Field, value: &Value, origin: &Origin) {
        Arc::make_mut(&mut self.origins).insert(field.path.to_owned(), origin.clone());
        self.filled_in.remove(field.path);
        let old = Arc::make_mut(&mut self.values).remove(field.path);
        let mut value = value.clone();
        if let ValueType::Map(entry) = field.kind {
            let mut map = if let Some(Value::Object(map)) = old { map } else { Object::new() };
            let patch =
                value.as_object().cloned().unwrap_or_else(|| map.keys().map(|k| (k.clone(), Value::Null)).collect());
            Arc::make_mut(&mut self.origins)
                .extend(patch.keys().map(|key| (fields::join(field.path, key), origin.clone())));
            merge::apply(&mut map, &patch);
            if matches!(origin, Origin::File(_)) {
                // Only a drop-in deletes with null. In the main file it is an entry with the zero value.
                let zero = if matches!(entry, ValueType::Bool) { Value::from(false) } else { Value::from("") };
                map.extend(patch.into_iter().filter(|(_, it)| it.is_null()).map(|(key, _)| (key, zero.clone())));
            }
            value = map.into();
        }
        if field.path == field!("podPidsLimit") && value.as_i64().is_some_and(i64::is_negative) {
            value = (-1).into();
        }
        let after_the_defaults = match origin {
            Origin::Flag(_) => true,
            Origin::DropIn(_) => self.version.is_some_and(Version::merges_drop_ins_late),
            Origin::Default | Origin::File(_) => false,
        };
        let keeps_zero = field.keeps_zero || (after_the_defaults && field.has_default());
        if !value.is_null() && (keeps_zero || !value::is_zero(field.kind, &value)) {
            Arc::make_mut(&mut self.values).insert(field.path, value);
        } else if after_the_defaults {
            Arc::make_mut(&mut self.values).extend(field.default_in(self.version).map(|zero| (field.path, zero)));
        }
    }

    fn fill_defaults(&mut self) {
        if let Some(update) = self.values.get("nodeStatusUpdateFrequency").cloned() {
            Arc::make_mut(&mut self.values).entry("nodeStatusReportFrequency").or_insert(update);
        }
        if self.number(field!("maxParallelImagePulls")) > 1 {
            Arc::make_mut(&mut self.values).entry("serializeImagePulls").or_insert(false.into());
        }
        for field in FIELDS {
            if !self.values.contains_key(field.path) {
                Arc::make_mut(&mut self.values)
                    .extend(field.default_in(self.version).map(|default| (field.path, default)));
            }
        }
    }

    fn apply_flags(&mut self, args: &[String]) {
        let mut seen = BTreeSet::new();
        for flag in flags::in_effect(args) {
            let Some(mut value) = flag.value() else { continue };
            let field = flag.field;
            let origin = Origin::Flag(flag.shown());
            // A flag replaces what the files say, except feature gates. Repeating it adds to a list or a map.
            if seen.insert(field.path) {
                if matches!(field.kind, ValueType::Map(_)) && field.path != field!("featureGates") {
                    self.set(field, &Value::Null, &origin);
                }
            } else if let Some(items) = value.as_array_mut() {
                items.splice(..0, self.items(field.name()).iter().cloned());
            }
            self.set(field, &value, &origin);
        }
    }
}

/// As Go's `filepath.Join`, which takes out `..` without looking at the disk.
fn beside(main_file: &Path, relative: &str) -> String {
    let mut path = main_file.with_file_name("");
    for part in relative.split('/').filter(|part| !["", "."].contains(part)) {
        if part == ".." {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path.to_string_lossy().into_owned()
}

pub(crate) fn default_eviction_hard() -> Object {
    DEFAULT_EVICTION_HARD.iter().map(|(signal, threshold)| ((*signal).to_owned(), Value::from(*threshold))).collect()
}

/// The part of a file that the kubelet could load, and what would stop it.
fn load(content: Option<&Content>, role: Role, version: Option<Version>) -> (Object, Vec<Problem>) {
    let missing = || {
        Problem::error(ProblemCode::UnreadableFile, "the file does not exist; apply a complete KubeletConfiguration")
    };
    match content.ok_or_else(missing).and_then(|content| document::parse(content.bytes())) {
        // On disk, a drop-in needs its header too.
        Ok(document) => match shape::header(&document.value, Role::Complete) {
            Err(problem) => (Object::new(), vec![problem]),
            Ok(()) => {
                let (loadable, problems) = shape::typed(&shape::known_to(&document.value, version), role);
                let located = problems.into_iter().map(|problem| shape::locate(&document, problem)).collect();
                (loadable, located)
            }
        },
        Err(problem) => (Object::new(), vec![problem]),
    }
}
