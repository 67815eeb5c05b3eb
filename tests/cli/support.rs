//! Runs `check`, and builds the files to give it.

use std::io::{Seek as _, Write as _};
use std::process::{Command, Output};

use agent_config::machine_config::COMPLETE_PATH;
use agent_config::machine_config::data_url;
use serde_json::{Value, json};

pub const BINARY: &str = match option_env!("CLI_TESTS_BINARY") {
    Some(other) => other,
    None => env!("CARGO_BIN_EXE_kubelet-agent"),
};
pub const HEAD: &str = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
pub const NOT_KNOWN: i32 = 1;
pub const REFUSED: i32 = 3;

pub struct Checked {
    pub status: Option<i32>,
    pub stdout: String,
    /// Both streams.
    pub said: String,
}

impl Checked {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{:.2000}", self.said);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.said.contains(text), "no {text:?} in {:.2000}", self.said);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {:.2000}", self.said))
    }
}

/// `kubelet-agent check - FLAGS`, with `file` on standard input.
pub fn check(file: impl AsRef<[u8]>, flags: &[&str]) -> Checked {
    run(Command::new(BINARY).args(["check", "-"]).args(flags), file)
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Checked {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).unwrap();
    file.rewind().unwrap();
    let Output { status, stdout, stderr } = command.stdin(file).output().unwrap();
    let stdout = String::from_utf8(stdout).unwrap();
    Checked { status: status.code(), said: format!("{stdout}{}", String::from_utf8(stderr).unwrap()), stdout }
}

pub fn saved(content: impl AsRef<[u8]>) -> tempfile::TempPath {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file.into_temp_path()
}

pub fn machine_config(files: Value) -> Value {
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig", "metadata": {"name": "test"},
        "spec": {"config": {"ignition": {"version": "3.4.0"}, "storage": {"files": files}}},
    })
}

pub fn entry(path: &str, content: impl AsRef<[u8]>) -> Value {
    json!({"path": path, "contents": {"source": data_url::encode(content.as_ref())}})
}

pub fn kubelet_entry(content: impl AsRef<[u8]>) -> Value {
    entry(COMPLETE_PATH, content)
}

/// An entry that decompresses to `copies` times `content`.
pub fn gzip_entry(path: &str, content: &[u8], copies: usize) -> Value {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(content).unwrap();
    let mut entry = entry(path, encoder.finish().unwrap().repeat(copies));
    entry["contents"]["compression"] = "gzip".into();
    entry
}
