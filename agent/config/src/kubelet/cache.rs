//! Remembers what the last inputs came to. One plan, or one observation of a node, reads the same few configs dozens of
//! times, and parsing them is most of its work. The nodes of a fleet have much the same files.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::collections::VecDeque;

const MOST_ENTRIES: usize = 32;
/// Ordinary files are far smaller. This bounds what the daemon's memory can grow by.
const MOST_BYTES_PER_ENTRY: usize = 16 << 10;

/// The most recently used comes first.
pub(super) struct Cache<Key, T>(RefCell<VecDeque<(Key, T)>>);

impl<Key, T: Clone> Cache<Key, T> {
    pub(super) const fn new() -> Self {
        Self(RefCell::new(VecDeque::new()))
    }

    /// `bytes` is the size of `key`.
    pub(super) fn get_or_insert<K>(&self, key: &K, bytes: usize, compute: fn(&K) -> T) -> T
    where
        K: ToOwned<Owned = Key> + PartialEq + ?Sized,
        Key: Borrow<K>,
    {
        if bytes > MOST_BYTES_PER_ENTRY {
            return compute(key);
        }
        let position = self.0.borrow().iter().position(|(known, _)| known.borrow() == key);
        let known = position.and_then(|position| self.0.borrow_mut().remove(position));
        let (key, value) = known.unwrap_or_else(|| (key.to_owned(), compute(key)));
        let mut entries = self.0.borrow_mut();
        entries.push_front((key, value.clone()));
        entries.truncate(MOST_ENTRIES);
        value
    }
}
