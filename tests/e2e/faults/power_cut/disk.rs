//! A disk that promises only what POSIX does. A file's data is safe after its own fsync, and a name after its
//! folder's. Until then a power cut may leave any of their earlier states, each independently of all others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::trace::Call;

#[derive(Default)]
pub struct Disk {
    /// The inodes that each name may have after a cut, from the durable one to the present one.
    names: BTreeMap<PathBuf, Vec<Option<usize>>>,
    inodes: Vec<Inode>,
}

#[derive(Default)]
struct Inode {
    present: Vec<u8>,
    /// The other contents that a cut may leave.
    earlier: Vec<Vec<u8>>,
}

impl Disk {
    /// A file that is there, and durable, at the start.
    pub fn holding(path: &str, content: &[u8]) -> Self {
        let names = BTreeMap::from([(path.into(), vec![Some(0)])]);
        Self { names, inodes: vec![Inode { present: content.to_vec(), earlier: Vec::new() }] }
    }

    pub fn run(&mut self, call: &Call) {
        match call {
            Call::Open { path, .. } | Call::MakeFolder(path) if self.inode(path).is_none() => {
                self.inodes.push(Inode::default());
                self.bind(path, Some(self.inodes.len() - 1));
            }
            Call::Open { path, truncate: true } => self.change(path, Vec::clear),
            Call::Open { path, .. } | Call::MakeFolder(path) => panic!("{} is overwritten in place", path.display()),
            Call::Write(path, bytes) => {
                let (head, tail) = bytes.split_at(bytes.len() / 2);
                self.change(path, |content| content.extend(head));
                self.change(path, |content| content.extend(tail));
            }
            Call::Rename(from, to) => {
                self.bind(to, Some(self.inode(from).expect("a file from outside the simulated disk")));
                self.bind(from, None);
            }
            Call::Remove(path) => self.bind(path, None),
            Call::Sync(path) => {
                if let Some(inode) = self.inode(path) {
                    self.inodes[inode].earlier.clear();
                }
                for (_, states) in self.names.iter_mut().filter(|(name, _)| name.parent() == Some(path)) {
                    states.drain(..states.len() - 1);
                }
            }
        }
    }

    /// All that `path` may hold after a cut now. `None` is absent, also because a folder above it is lost.
    pub fn after_cut(&self, path: &Path) -> BTreeSet<Option<&[u8]>> {
        let mut contents = BTreeSet::new();
        for state in self.names.get(path).map_or(&[None][..], Vec::as_slice) {
            match state.map(|inode| &self.inodes[inode]) {
                Some(inode) => contents.extend(inode.earlier.iter().chain([&inode.present]).map(|it| Some(&it[..]))),
                None => contents.extend([None]),
            }
        }
        if path.ancestors().filter_map(|above| self.names.get(above)).any(|states| states.contains(&None)) {
            contents.insert(None);
        }
        contents
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.names.keys().map(PathBuf::as_path)
    }

    fn inode(&self, path: &Path) -> Option<usize> {
        *self.names.get(path)?.last()?
    }

    fn bind(&mut self, path: &Path, inode: Option<usize>) {
        self.names.entry(path.to_owned()).or_insert_with(|| vec![None]).push(inode);
    }

    fn change(&mut self, path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
        let inode = self.inode(path).expect("a write to a file that was never opened");
        let Inode { present, earlier } = &mut self.inodes[inode];
        earlier.push(present.clone());
        change(present);
    }
}
