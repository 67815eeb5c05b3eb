//! Who owns a file, and who may use it.

use std::os::unix::fs::MetadataExt as _;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Access {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
}

impl Access {
    /// Of a link, that of its target.
    pub(crate) fn of(path: &Path) -> std::io::Result<Self> {
        path.metadata().map(|it| Self { mode: it.mode() & 0o7777, uid: it.uid(), gid: it.gid() })
    }
}
