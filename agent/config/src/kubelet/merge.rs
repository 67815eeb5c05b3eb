//! JSON merge patches, which is how the kubelet applies drop-ins: maps merge, lists are replaced, null deletes.

use serde_json::{Map, Value};

/// A JSON object, such as a whole config or a section of one.
pub type Object = Map<String, Value>;

/// The keys that lead to a value. They are not joined, since a key such as `memory.available` has a dot of its own.
pub type KeyPath = Vec<String>;

pub fn apply(base: &mut Object, patch: &Object) {
    let mut merged = Value::Object(std::mem::take(base));
    json_patch::merge(&mut merged, &Value::Object(patch.clone()));
    if let Value::Object(merged) = merged {
        *base = merged;
    }
}

/// Extends `patch` so that on `base` it does what it did before and then what `later` does. Nulls are kept.
pub fn compose(patch: &mut Object, later: &Object, base: &Object) {
    let nothing = Object::new();
    for (key, value) in later {
        let below = base.get(key).and_then(Value::as_object).unwrap_or(&nothing);
        match (patch.get_mut(key), value) {
            (Some(Value::Object(earlier)), Value::Object(value)) => compose(earlier, value, below),
            // One patch cannot delete a map and fill it again, so the old entries are deleted one by one.
            (Some(earlier), Value::Object(value)) => {
                let mut emptied = below.keys().map(|key| (key.clone(), Value::Null)).collect();
                compose(&mut emptied, value, below);
                *earlier = emptied.into();
            }
            _ => drop(patch.insert(key.clone(), value.clone())),
        }
    }
}

/// Takes back from `current` the edit that turned `before` into `after`, except where it has been edited again.
pub fn revert(current: &mut Object, before: &Object, after: &Object) {
    let nothing = Object::new();
    for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
        let (old, new) = (before.get(key), after.get(key));
        if current.get(key) == new {
            match old {
                Some(old) => current.insert(key.clone(), old.clone()),
                None => current.remove(key),
            };
        } else if let (Some(Value::Object(inner)), Some(Value::Object(new))) = (current.get_mut(key), new) {
            revert(inner, old.and_then(Value::as_object).unwrap_or(&nothing), new);
        }
    }
}

/// The path of each value that `patch` sets or deletes.
pub fn list_paths(patch: &Object) -> Vec<KeyPath> {
    let mut paths = Vec::new();
    for (key, value) in patch {
        let below = value.as_object().map_or_else(|| vec![KeyPath::new()], list_paths);
        paths.extend(below.into_iter().map(|rest| [vec![key.clone()], rest].concat()));
    }
    paths
}

pub fn get<'a>(document: &'a Object, path: &[String]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(document.get(first)?, |value, key| value.get(key))
}

/// Gives `current` the value that `source` has at `path`, or none if `source` has none.
pub(crate) fn copy_path(current: &mut Object, source: &Object, path: &[String]) {
    let Some((key, rest)) = path.split_first() else { return };
    if get(current, path) == get(source, path) {
        return;
    }
    let mut value = source.get(key).cloned();
    if !rest.is_empty() {
        let source_map = source.get(key).and_then(Value::as_object);
        let mut map = current.get(key).and_then(Value::as_object).cloned().unwrap_or_default();
        copy_path(&mut map, source_map.unwrap_or(&Object::new()), rest);
        // A map that only held this value goes with it.
        if source_map.is_some() || !map.is_empty() {
            value = Some(map.into());
        }
    }
    match value {
        Some(value) => current.insert(key.clone(), value),
        None => current.remove(key),
    };
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Few keys, so that documents collide.
    fn object() -> impl Strategy<Value = Object> {
        let map = |value| prop::collection::btree_map("[abc]", value, 0..4).prop_map(Object::from_iter);
        let leaf = prop_oneof![Just(Value::Null), (0..3).prop_map(Value::from), Just(serde_json::json!([1]))];
        map(leaf.prop_recursive(3, 16, 3, move |inner| map(inner).prop_map(Value::from)).boxed())
    }

    fn patched(base: &Object, patches: &[&Object]) -> Object {
        let mut result = base.clone();
        for patch in patches {
            apply(&mut result, patch);
        }
        result
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn composed_patches_do_what_they_do_in_turn(base in object(), a in object(), b in object(), c in object()) {
            let mut all = a.clone();
            compose(&mut all, &b, &base);
            compose(&mut all, &c, &base);
            prop_assert_eq!(patched(&base, &[&all]), patched(&base, &[&a, &b, &c]));
        }

        #[test]
        fn patching_twice_is_patching_once(base in object(), patch in object()) {
            prop_assert_eq!(patched(&base, &[&patch, &patch]), patched(&base, &[&patch]));
        }

        #[test]
        fn reverting_restores_the_base_and_keeps_later_edits(base in object(), patch in object(), edit in object()) {
            let after = patched(&base, &[&patch]);
            let edit = Object::from_iter([("other".to_owned(), edit.into())]);
            let mut current = patched(&after, &[&edit]);
            revert(&mut current, &base, &after);
            prop_assert_eq!(current, patched(&base, &[&edit]));
        }
    }
}
