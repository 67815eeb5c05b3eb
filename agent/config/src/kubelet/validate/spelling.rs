//! Keys that the kubelet would ignore without a word.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::kubelet::fields::{self, EVICTION_SIGNALS, Entry, FIELDS, RESERVED_RESOURCES, RawPath, ValueType};
use crate::kubelet::merge::Object;
use crate::kubelet::problem::{Problem, ProblemCode};
use crate::kubelet::version::Version;
use crate::kubelet::{gates, value};

/// Longer than any real name; it bounds the work of comparing.
const MAX_NAME_CHARS: usize = 64;
/// Suggestions are costly, and a file with more strange keys than this is not a matter of typos.
const MAX_LOOKED_UP: usize = 200;

/// Every field and section, by its squeezed path. In a drop-in the kubelet takes a key in any case, so a wrong case
/// must be an error however many strange keys come before it.
static PATHS: LazyLock<BTreeMap<String, &str>> = LazyLock::new(|| {
    let sections =
        FIELDS.iter().flat_map(|field| field.path.match_indices('.').filter_map(|(end, _)| field.path.get(..end)));
    FIELDS.iter().map(|field| field.path).chain(sections).map(|path| (squeezed(path), path)).collect()
});

/// Keys that other tools, the kubelet's flags or its Go type have, and what to do instead.
const ELSEWHERE: &[(&str, &str)] = &[
    ("nodeLabels", "labels are the flag --node-labels, which counts only when a Node registers; use `kubectl label`"),
    ("kubeletExtraArgs", "those are flags; give each as its field, such as maxPods for max-pods"),
    ("kubelet-arg", "those are flags; give each as its field, such as maxPods for max-pods"),
    ("nodeIP", "it is the flag --node-ip, and has no field"),
    ("hostnameOverride", "it is the flag --hostname-override, and has no field"),
    ("cloudProvider", "it is the flag --cloud-provider, and has no field"),
    ("rootDir", "it is the flag --root-dir, and has no field"),
    ("certDir", "it is the flag --cert-dir, and has no field"),
    ("runtimeCgroups", "it is the flag --runtime-cgroups, and has no field"),
    ("imageCredentialProviderConfig", "it is the flag --image-credential-provider-config, and has no field"),
    ("podInfraContainerImage", "the sandbox image is set in the container runtime's config"),
    ("taints", "did you mean registerWithTaints?"),
    ("nodeTaints", "did you mean registerWithTaints?"),
    ("ResolverConfig", "did you mean resolvConf?"),
    ("logLevel", "in a KubeletConfig it is spec.logLevel, beside kubeletConfig; anywhere else, logging.verbosity"),
    ("tlsSecurityProfile", "in a KubeletConfig it is spec.tlsSecurityProfile, beside kubeletConfig"),
    ("autoSizingReserved", "in a KubeletConfig it is spec.autoSizingReserved, beside kubeletConfig"),
    ("machineConfigPoolSelector", "in a KubeletConfig it is spec.machineConfigPoolSelector, beside kubeletConfig"),
];

/// The keys of maps, and the fields that take them.
const MAP_KEYS: [(&[&str], &str); 2] =
    [(EVICTION_SIGNALS, "evictionHard or evictionSoft"), (RESERVED_RESOURCES, "systemReserved or kubeReserved")];

fn maps_that_take(key: &str) -> Option<&'static str> {
    MAP_KEYS.iter().find(|(keys, _)| keys.contains(&key)).map(|(_, maps)| *maps)
}

/// Whether a key at the top of a file has a place elsewhere. No kubelet takes it for a field.
pub fn is_out_of_place(key: &str) -> bool {
    maps_that_take(key).is_some()
        || gates::find(key).is_some()
        || ELSEWHERE.iter().any(|(known, _)| squeezed(known) == squeezed(key))
}

/// Whether a key at the top of a file is a field, or an attempt at one.
pub fn is_meant_for_the_kubelet(key: &str) -> bool {
    let is_a_wrapper = ["apiVersion", "kind", "kubeletconfig"].contains(&key);
    !is_a_wrapper && (siblings("").any(|field| field == key) || strange_key(&Object::new(), key).is_error())
}

pub(super) fn keys(document: &Object, version: Option<Version>) -> Vec<Problem> {
    let mut problems = Vec::new();
    fields::walk(document, &mut |path, entry, value| match entry {
        Entry::Unknown if problems.len() >= MAX_LOOKED_UP => {
            let meant = PATHS.get(&squeezed(path)).filter(|meant| **meant != path);
            problems.push(meant.map_or_else(|| unknown(path), |meant| misspelt(path, meant)));
        }
        Entry::Unknown => problems.push(strange_key(document, path)),
        Entry::Field(field) => {
            if let Some(version) = version.filter(|it| field.is_unknown_to(*it) && !value::is_zero(field.kind, value)) {
                let message = format!(
                    "is new in Kubernetes {}; a {version} kubelet ignores it, so it changes nothing",
                    field.since
                );
                problems.push(Problem::warning(ProblemCode::NoEffect, message).on(RawPath(path)));
            }
            if let ValueType::List(ValueType::Record(members)) = field.kind {
                problems.extend(strange_members(path, members, value));
            }
        }
        Entry::Section => {}
    });
    problems
}

fn strange_key(document: &Object, path: &str) -> Problem {
    let dotted = fields::containing(path).is_some() || fields::is_section(path);
    if dotted && fields::lookup(document, path).is_none() {
        return Problem::error(
            ProblemCode::IgnoredKey,
            "the kubelet ignores a key with dots; write each part as a level of its own",
        )
        .on(RawPath(path));
    }
    if let Some((_, advice)) = ELSEWHERE.iter().find(|(key, _)| squeezed(key) == squeezed(path)) {
        return Problem::error(ProblemCode::IgnoredKey, format!("the kubelet would ignore this key: {advice}"))
            .on(RawPath(path));
    }
    if let Some(maps) = maps_that_take(path) {
        return Problem::error(
            ProblemCode::IgnoredKey,
            format!("the kubelet ignores it at this level; indent it under {maps}"),
        )
        .on(RawPath(path));
    }
    let (section, key) = path.rsplit_once('.').unwrap_or(("", path));
    if let Some(meant) = closest(key, siblings(section)) {
        return misspelt(path, meant);
    }
    if let Some(field) = FIELDS.iter().find(|field| !field.flag.is_empty() && squeezed(field.flag) == squeezed(key)) {
        return misspelt(path, field.path);
    }
    let misplaced = FIELDS.iter().find(|field| field.path.split('.').any(|part| part == key));
    match misplaced.and_then(|field| field.path.get(..field.path.find(key)? + key.len())) {
        Some(home) => Problem::error(
            ProblemCode::IgnoredKey,
            format!("the kubelet ignores it at this level; did you mean {home}?"),
        )
        .on(RawPath(path)),
        None if ["kubeletConfig", "kubeletconfig", "spec"].contains(&path) => Problem::error(
            ProblemCode::IgnoredKey,
            "the kubelet ignores everything under it; move those fields to the top level",
        )
        .on(RawPath(path)),
        None if gates::find(path).is_some() => {
            Problem::error(ProblemCode::IgnoredKey, "is a feature gate; indent it under featureGates").on(RawPath(path))
        }
        None => unknown(path),
    }
}

fn strange_members(path: &str, members: &[(&'static str, ValueType)], list: &Value) -> Vec<Problem> {
    let names = || members.iter().map(|(name, _)| *name);
    let records = list.as_array().into_iter().flatten().enumerate();
    let keys =
        records.filter_map(|(index, item)| Some(item.as_object()?.keys().map(move |key| (index, key)))).flatten();
    let problem = |(index, key): (usize, &String)| {
        let path = format!("{path}[{index}].{key}");
        closest(key, names()).map_or_else(|| unknown(&path), |meant| misspelt(&path, meant))
    };
    keys.filter(|(_, key)| !names().any(|name| name == *key)).map(problem).collect()
}

fn misspelt(path: &str, meant: &str) -> Problem {
    Problem::error(ProblemCode::IgnoredKey, format!("the kubelet would ignore this key; did you mean {meant}?"))
        .on(RawPath(path))
}

fn unknown(path: &str) -> Problem {
    let message = format!(
        "is not a field of Kubernetes {} to {}; the kubelet ignores it unless it is newer",
        Version::OLDEST,
        Version::NEWEST
    );
    Problem::warning(ProblemCode::UnknownField, message).on(RawPath(path))
}

/// The keys that may stand in `section`.
fn siblings(section: &str) -> impl Iterator<Item = &'static str> {
    let inside = move |path: &'static str| match section {
        "" => Some(path),
        _ => path.strip_prefix(section)?.strip_prefix('.'),
    };
    let header = ["apiVersion", "kind"].into_iter().filter(move |_| section.is_empty());
    FIELDS.iter().filter_map(move |field| inside(field.path)?.split('.').next()).chain(header)
}

/// The name that `word` is a near miss of: another case, other separators, or a slip or two.
pub fn closest<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.chars().nth(MAX_NAME_CHARS).is_some() {
        return None;
    }
    let word = squeezed(word);
    let allowed = if word.len() < 8 { 1 } else { 2 };
    let similar_length = names.into_iter().map(|name| (squeezed(name), name));
    let similar_length = similar_length.filter(|(name, _)| name.len().abs_diff(word.len()) <= allowed);
    let distances = similar_length.map(|(squeezed, name)| (strsim::osa_distance(&word, &squeezed), name));
    distances.filter(|(distance, _)| *distance <= allowed).min().map(|(_, name)| name)
}

/// "did you mean ...?" if `word` is close to one of `names`, or else the choices.
pub(super) fn suggest(word: &str, names: &[&str]) -> String {
    match closest(word, names.iter().copied()) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("use one of {}", agent_api::text::some_of(names, 10)),
    }
}

/// By way of the capitals, because Go also takes `ſ` for `s`.
fn squeezed(name: &str) -> String {
    let letters = name.chars().filter(|c| !matches!(c, '-' | '_' | ' '));
    letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}
