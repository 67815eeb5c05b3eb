//! Reads our settings from the host.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::files;
use crate::contract::reason::{Code, Reason};
use crate::settings::{FOLDER, Settings};

pub(crate) fn paths() -> [PathBuf; 2] {
    ["config.toml", "config.d"].map(|name| Path::new(FOLDER).join(name))
}

pub(crate) fn load() -> Result<Settings, Reason> {
    let settings = fragments().map_err(|error| error.to_string()).and_then(|texts| Settings::from_fragments(&texts));
    settings
        .map_err(|error| Reason::new(Code::InvalidSettings, format!("{error}. Correct the file; no restart is needed")))
}

fn fragments() -> io::Result<Vec<(PathBuf, String)>> {
    let [main, folder] = paths();
    let mut paths = files::list(&folder)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.insert(0, main);
    let read = |path: PathBuf| {
        let text = files::optional(fs::read_to_string(&path)).map_err(files::failed("read", &path));
        text.map(|text| text.map(|text| (path, text))).transpose()
    };
    paths.into_iter().filter_map(read).collect()
}
