//! Which feature gates each stock kubelet knows, and what they default to. The facts are in `gates.txt`.

use super::version::Version;

const TABLE: &str = include_str!("gates.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// The kubelet refuses the name.
    Absent,
    Default(bool),
    Locked(bool),
    /// We cannot tell.
    Unknown,
}

/// A gate's state in each version, from the oldest.
#[derive(Clone, Copy)]
pub(crate) struct Gate(&'static [u8]);

fn rows() -> impl Iterator<Item = (&'static str, Gate)> {
    let rows = TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
    rows.map(|(states, name)| (name, Gate(states.as_bytes())))
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    rows().map(|(name, _)| name)
}

/// Reads the table once, for many look-ups.
pub(crate) fn all() -> std::collections::BTreeMap<&'static str, Gate> {
    rows().collect()
}

pub(crate) fn find(name: &str) -> Option<Gate> {
    rows().find(|(known, _)| *known == name).map(|(_, gate)| gate)
}

impl Gate {
    pub(crate) fn at(self, version: Version) -> State {
        let Some(index) = version.minor.checked_sub(Version::OLDEST.minor) else { return State::Unknown };
        match self.0.get(usize::from(index)) {
            Some(b'-') => State::Absent,
            Some(b'f') => State::Default(false),
            Some(b't') => State::Default(true),
            Some(b'F') => State::Locked(false),
            Some(b'T') => State::Locked(true),
            // A gate that is gone does not come back.
            None if self.0.ends_with(b"-") => State::Absent,
            _ => State::Unknown,
        }
    }

    /// Its state in `version`, or without one in every version that the table has.
    pub(crate) fn states(self, version: Option<Version>) -> Vec<State> {
        let all = (Version::OLDEST.minor..).take(self.0.len()).map(Version::new);
        version.map_or_else(|| all.map(|version| self.at(version)).collect(), |version| vec![self.at(version)])
    }

    /// Whether it was gone by `version`, as opposed to not there yet.
    pub(crate) fn is_removed(self, version: Version) -> bool {
        (version.minor..=Version::NEWEST.minor.max(version.minor))
            .all(|minor| self.at(Version::new(minor)) == State::Absent)
    }
}
