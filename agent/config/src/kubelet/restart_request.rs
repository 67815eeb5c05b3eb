//! How `rollout restart` reaches a node: as a comment on the last line of an overlay. So a restart is a rendered config
//! of its own, with its own hash, and is rolled out as any other.

use jiff::Timestamp;

use super::content::Content;

const PREFIX: &str = "# kubelet-agent.io/restartedAt: ";

/// `overlay` ends in a newline.
pub fn add(overlay: Content, time: Option<Timestamp>) -> Content {
    match time {
        Some(time) => [overlay.bytes(), format!("{PREFIX}{time}\n").as_bytes()].concat().into(),
        None => overlay,
    }
}

/// The inverse of [`add`].
pub fn read(overlay: &Content) -> Option<Timestamp> {
    str::from_utf8(overlay.bytes()).ok()?.lines().next_back()?.strip_prefix(PREFIX)?.parse().ok()
}
