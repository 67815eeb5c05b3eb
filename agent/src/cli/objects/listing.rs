//! Finds the files below the paths that a command is given.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agent_config::kubelet::problem::{Problem, ProblemCode};
use agent_config::machine_config::file::manifest;
use walkdir::{DirEntry, WalkDir};

use super::{InFile, name};
use crate::cli::input;

/// What `kubectl apply` takes from a directory.
const MANIFESTS: &[&str] = &["yaml", "yml", "json"];
/// Drop-ins, and what manifests and user data are generated from. These are searched for kubelet settings.
const SOURCES: &[&str] = &[
    "conf",
    "bu",
    "toml",
    "tf",
    "jsonnet",
    "libsonnet",
    "cue",
    "j2",
    "jinja",
    "erb",
    "tpl",
    "tmpl",
    "gotmpl",
    "tftpl",
    "template",
    "envsubst",
    "in",
];

/// Flatten this into the arguments of a command that takes directories.
#[derive(Default, clap::Args)]
pub(crate) struct Excluded {
    /// Leave this file or directory out; may be repeated
    #[arg(long, value_name = "PATH", value_parser = resolve)]
    exclude: Vec<PathBuf>,
}

fn resolve(path: &str) -> Result<PathBuf, String> {
    let advice = "give one file or directory, from the current directory, without wildcards";
    Path::new(path).canonicalize().map_err(|error| format!("{error}; {advice}"))
}

impl Excluded {
    pub(crate) fn is_empty(&self) -> bool {
        self.exclude.is_empty()
    }

    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.exclude.iter().any(|excluded| real(path).starts_with(excluded))
    }

    /// What is left out below one of `folders` is also left out below `old`, which they are compared with.
    pub(crate) fn also_below(&self, old: &Path, folders: &[PathBuf]) -> Self {
        let mut exclude = self.exclude.clone();
        for folder in folders.iter().map(|folder| real(folder)) {
            let below = self.exclude.iter().filter_map(|excluded| excluded.strip_prefix(&folder).ok());
            exclude.extend(below.filter(|below| *below != Path::new("")).map(|below| real(&old.join(below))));
        }
        Self { exclude }
    }
}

#[derive(Default)]
pub(crate) struct FileList {
    /// Each once, and a directory's in name order.
    pub files: Vec<PathBuf>,
    /// A warning for each other file that has kubelet settings.
    pub not_checked: Vec<InFile>,
    pub faults: Vec<InFile>,
}

pub(crate) fn list(paths: &[PathBuf], excluded: &Excluded) -> FileList {
    let is_excluded = |path: &Path| excluded.covers(path);
    let (mut listing, mut sources, mut directories) = (FileList::default(), Vec::new(), BTreeSet::new());
    for path in paths.iter().filter(|path| !is_excluded(path)) {
        if path == Path::new("-") || !path.is_dir() {
            listing.files.push(path.clone());
            continue;
        }
        let is_wanted = |entry: &DirEntry| {
            (entry.depth() == 0 || !is_hidden(entry.path()))
                && !is_excluded(entry.path())
                // Links can lead to one directory by more ways than there is time for.
                && (!entry.file_type().is_dir() || directories.insert(real(entry.path())))
        };
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) if !entry.file_type().is_file() => {}
                Ok(entry) if ends_in(entry.path(), MANIFESTS) => listing.files.push(entry.into_path()),
                Ok(entry) if ends_in(entry.path(), SOURCES) => sources.push(entry.into_path()),
                Ok(_) => {}
                Err(error) if error.path().is_some_and(is_excluded) => {}
                Err(error) => listing.faults.extend(unlisted(&error)),
            }
        }
    }
    let mut seen = BTreeSet::new();
    listing.files.retain(|path| seen.insert(real(path)));
    sources.retain(|path| seen.insert(real(path)));
    listing.not_checked.extend(sources.iter().filter_map(|path| search(path)));
    listing
}

/// `None` for a file that is known to have no kubelet settings.
fn search(path: &Path) -> Option<InFile> {
    let problem = match input::read(path) {
        Ok(bytes) if !manifest::may_have_kubelet_settings(&bytes) => return None,
        Ok(_) => Problem::warning(
            ProblemCode::NotChecked,
            "it has kubelet settings, and is not checked: in a directory, only .yaml, .yml and .json are. Give \
             `kubelet-agent check` the file, or what it renders to",
        ),
        Err(problem) => Problem::warning(ProblemCode::NotChecked, problem.message()),
    };
    Some(InFile { file: Some(name(path)), problem })
}

/// A path that cannot be resolved fails where it is read.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// `None` where nothing is missed: for a link back to a directory above, and a dangling one that we would not have
/// read.
fn unlisted(error: &walkdir::Error) -> Option<InFile> {
    let (path, cause) = error.path().zip(error.io_error())?;
    let is_wanted = ends_in(path, MANIFESTS) && !is_hidden(path);
    let message = format!("cannot read {}: {cause}; correct that, or leave it out with --exclude", name(path));
    (is_wanted || cause.kind() != std::io::ErrorKind::NotFound)
        .then(|| InFile::nowhere(Problem::error(ProblemCode::UnreadableFile, message)))
}

/// Such as `.git`, and an editor's files.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn ends_in(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|given| extensions.iter().any(|known| given.eq_ignore_ascii_case(known)))
}
