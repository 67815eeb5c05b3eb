//! Our binary and units on a host that has no package of them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::files::{self, Staged};

pub const DAEMON_UNIT: &str = "kubelet-agent.service";
pub const GATE_UNIT: &str = "kubelet-agent-gate.service";
pub const RECOVER_UNIT: &str = "kubelet-agent-recover.service";
const UNITS: [(&str, &str); 3] = [
    (DAEMON_UNIT, include_str!("../../../units/kubelet-agent.service")),
    (GATE_UNIT, include_str!("../../../units/kubelet-agent-gate.service")),
    (RECOVER_UNIT, include_str!("../../../units/kubelet-agent-recover.service")),
];

/// Not under /usr/local: on RHCOS that is in /var, which is mounted after systemd has loaded its units.
const UNIT_FOLDER: &str = "etc/systemd/system";
const PACKAGE_UNIT_FOLDERS: [&str; 2] = ["usr/lib/systemd/system", "lib/systemd/system"];
const PACKAGE_BINARY: &str = "usr/bin/kubelet-agent";
/// The first that can be written. Flatcar's /usr/local is read-only.
const BINARIES: [&str; 2] = ["usr/local/bin/kubelet-agent", "opt/bin/kubelet-agent"];
/// Starts each unit that we wrote, and is followed by the binary's path. Any other file is someone else's.
const MARK: &str = "# `kubelet-agent install` wrote this, and replaces it; use a drop-in for changes. Binary: ";

pub struct Installation {
    root: PathBuf,
}

pub struct Placed {
    pub binary: PathBuf,
    pub units_changed: bool,
}

impl Installation {
    pub fn of_host() -> Self {
        Self { root: "/".into() }
    }

    /// The package's binary, if there is a package.
    pub fn packaged(&self) -> Option<PathBuf> {
        let has_units = PACKAGE_UNIT_FOLDERS.iter().any(|folder| self.root.join(folder).join(RECOVER_UNIT).is_file());
        Some(self.root.join(PACKAGE_BINARY)).filter(|binary| has_units && binary.is_file())
    }

    /// The binary of a daemon that is installed as a unit.
    pub fn as_unit(&self) -> Option<PathBuf> {
        let has_unit = |folder| self.root.join(folder).join(DAEMON_UNIT).is_file();
        let installed = [UNIT_FOLDER, "usr/local/lib/systemd/system"].into_iter().any(has_unit);
        let mut binaries = BINARIES.iter().chain([&PACKAGE_BINARY]).map(|binary| self.root.join(binary));
        binaries.find(|binary| installed && binary.is_file())
    }

    /// Copies the binary and then `units`, where they differ.
    pub fn place(&self, program: &[u8], units: &[&str]) -> io::Result<Placed> {
        let binary = self.writable_binary()?;
        put(&binary, program, 0o755)?;
        let mut units_changed = false;
        for (name, text) in UNITS.iter().filter(|(name, _)| units.contains(name)) {
            let path = self.unit_path(name);
            if fs::symlink_metadata(&path).is_err() || self.binary_of(name).is_some() {
                let text = text.replace("=kubelet-agent ", &format!("={} ", binary.display()));
                units_changed |= put(&path, format!("{MARK}{}\n{text}", binary.display()).as_bytes(), 0o644)?;
            }
        }
        Ok(Placed { binary, units_changed })
    }

    /// Removes what `place` copied, and says whether there was any.
    pub fn remove_copies(&self) -> io::Result<bool> {
        let copies: Vec<_> = UNITS.iter().filter_map(|(name, _)| Some((name, self.binary_of(name)?))).collect();
        // The units last, so that a second try still knows the binary.
        copies.iter().try_for_each(|(_, binary)| files::remove(binary))?;
        copies.iter().try_for_each(|(name, _)| files::remove(&self.unit_path(name)))?;
        Ok(!copies.is_empty())
    }

    fn unit_path(&self, name: &str) -> PathBuf {
        self.root.join(UNIT_FOLDER).join(name)
    }

    /// The binary that a unit of ours names.
    fn binary_of(&self, unit: &str) -> Option<PathBuf> {
        let text = fs::read_to_string(self.unit_path(unit)).ok()?;
        let named = Path::new(text.lines().next()?.strip_prefix(MARK)?);
        BINARIES.iter().map(|binary| self.root.join(binary)).find(|binary| binary == named)
    }

    fn writable_binary(&self) -> io::Result<PathBuf> {
        let writable =
            |folder: &Path| files::create_folder(folder, 0o755).is_ok() && access(folder, AccessFlags::W_OK).is_ok();
        let found =
            BINARIES.iter().map(|binary| self.root.join(binary)).find(|binary| writable(files::folder_of(binary)));
        found.ok_or_else(|| io::Error::other("neither /usr/local/bin nor /opt/bin can be written; run this as root"))
    }
}

/// Says whether it had to write.
fn put(path: &Path, bytes: &[u8], mode: u32) -> io::Result<bool> {
    if fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(false);
    }
    files::create_folder(files::folder_of(path), 0o755)?;
    let staged = Staged::beside(path, "new");
    staged.write(bytes)?;
    staged.set_mode(mode)?;
    staged.install().map(|()| true)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt as _, symlink};

    use super::*;

    fn host() -> (tempfile::TempDir, Installation) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_owned();
        (folder, Installation { root })
    }

    #[test]
    fn copies_are_written_once_and_removed_again() {
        let (_folder, host) = host();
        let binary = host.place(b"one", &[RECOVER_UNIT]).unwrap().binary;
        let first = fs::metadata(&binary).unwrap();
        assert_eq!(first.mode() & 0o777, 0o755);
        let unit = fs::read_to_string(host.unit_path(RECOVER_UNIT)).unwrap();
        assert!(unit.contains(&format!("\nExecStart={} recover", binary.display())), "{unit}");
        assert_eq!(host.as_unit(), None);

        assert!(!host.place(b"one", &[RECOVER_UNIT]).unwrap().units_changed);
        assert!(host.place(b"one", &[DAEMON_UNIT]).unwrap().units_changed);
        assert_eq!(fs::metadata(&binary).unwrap().ino(), first.ino());
        assert_eq!(host.as_unit().as_ref(), Some(&binary));

        host.remove_copies().unwrap();
        assert!(!binary.exists() && files::list(&host.root.join(UNIT_FOLDER)).unwrap().is_empty());
    }

    #[test]
    fn an_operators_own_or_masked_unit_is_neither_replaced_nor_removed() {
        let (_folder, host) = host();
        put(&host.unit_path(GATE_UNIT), b"theirs", 0o644).unwrap();
        symlink("/dev/null", host.unit_path(DAEMON_UNIT)).unwrap();
        host.place(b"one", &[DAEMON_UNIT, GATE_UNIT, RECOVER_UNIT]).unwrap();
        host.remove_copies().unwrap();
        assert_eq!(fs::read(host.unit_path(GATE_UNIT)).unwrap(), b"theirs");
        assert!(host.unit_path(DAEMON_UNIT).is_symlink());
    }

    #[test]
    fn the_binary_goes_to_opt_where_usr_local_cannot_take_it() {
        let (_folder, host) = host();
        put(&host.root.join("usr/local"), b"", 0o644).unwrap();
        assert_eq!(host.place(b"one", &[]).unwrap().binary, host.root.join("opt/bin/kubelet-agent"));
    }
}
