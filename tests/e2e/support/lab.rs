//! The life of one lab, and programs on its control network.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::api::Api;
use super::{Background, Node, Output, run};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The binary under test. `KUBELET_AGENT_BINARY` names another than the one cargo built.
pub fn binary() -> PathBuf {
    std::env::var_os("KUBELET_AGENT_BINARY").map_or_else(|| env!("CARGO_BIN_EXE_kubelet-agent").into(), PathBuf::from)
}

/// Optional test data from OpenShift, such as `reference/rendered/rendered-worker.yaml`, which we do not redistribute.
/// A test that cannot do without it is marked as ignored; see docs/internals/development.md.
pub fn shared(path: &str) -> Option<PathBuf> {
    let full = repository().join("../shared").join(path);
    if !full.exists() {
        println!("left out: ../shared/{path} is not there");
    }
    full.exists().then_some(full)
}

/// The newest of each minor version that the lab can install. The last is its default.
pub const RELEASES: [&str; 5] = ["1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3"];

fn script(release: Option<&str>) -> Command {
    let mut command = Command::new(repository().join("tests/lab/lab"));
    if let Some(release) = release {
        command.env("LAB_K8S_VERSION", release).env_remove("LAB_K8S_BIN");
    }
    command
}

/// A running cluster, taken down on drop. When the test fails, it first prints the nodes' journals.
pub struct Lab {
    pub api: Api,
    folder: Folder,
    nodes: usize,
    release: Option<String>,
}

struct Folder(PathBuf);

impl Lab {
    /// Nodes are node1 to nodeN. With none, only etcd and the API server run.
    pub fn up(nodes: usize) -> Self {
        Self::start(nodes, &[&nodes.to_string()], None)
    }

    /// One node, on another Kubernetes than the default. It is installed on first use.
    pub fn of_release(release: &str) -> Self {
        run(script(Some(release)).arg("deps")).ok();
        Self::start(1, &["1"], Some(release))
    }

    /// A node for each name in tests/lab/layouts, or `default`.
    pub fn with_layouts(layouts: &[&str]) -> Self {
        Self::start(layouts.len(), layouts, None)
    }

    fn start(nodes: usize, arguments: &[&str], release: Option<&str>) -> Self {
        assert!(nix::unistd::geteuid().is_root(), "the lab needs root");
        let folder = Folder(tempfile::Builder::new().prefix("kube-lab-").tempdir().unwrap().keep());
        run(script(release).arg("up").arg(&folder.0).args(arguments)).ok();
        Self { api: Api::connect(&folder.0), folder, nodes, release: release.map(str::to_owned) }
    }

    pub fn dir(&self) -> &Path {
        &self.folder.0
    }

    /// Counts from 1.
    pub fn node(&self, number: usize) -> Node<'_> {
        assert!((1..=self.nodes).contains(&number), "this lab has no node{number}");
        Node { lab: self, name: format!("node{number}") }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (1..=self.nodes).map(|number| self.node(number))
    }

    /// The machine of etcd and the API server. It has a shell and a journal, but no kubelet.
    pub fn control(&self) -> Node<'_> {
        Node { lab: self, name: "control".into() }
    }

    /// `tests/lab/lab VERB DIR`, to add arguments to.
    pub fn script(&self, verb: &str) -> Command {
        let mut command = script(self.release.as_deref());
        command.arg(verb).arg(self.dir());
        command
    }

    /// A program of this machine on the control network, with the admin's `KUBECONFIG`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.script("run");
        for proxy in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
            command.env_remove(proxy);
        }
        command.arg(program);
        command
    }

    /// Our binary on the control network: for `nodes`, `manifests` and `controller`, never for a node's commands.
    pub fn cli(&self, arguments: &[&str]) -> Output {
        run(self.command(binary()).args(arguments))
    }

    pub fn spawn_cli(&self, arguments: &[&str]) -> Background {
        Background::start(self.command(binary()).args(arguments))
    }

    /// Makes a file of this machine visible in every node, and returns its path there.
    pub fn share(&self, file: &Path) -> String {
        let name = file.file_name().unwrap().to_str().unwrap();
        let target = self.dir().join("share").join(name);
        if !target.exists() {
            // Only a whole copy gets the name. `cp` writes it, since a fork on another thread would inherit our open
            // file, and the program could then not be run.
            let folder = tempfile::tempdir_in(self.dir().join("share")).unwrap();
            let copy = folder.path().join(name);
            run(Command::new("cp").arg("--preserve=mode").arg(file).arg(&copy)).ok();
            fs::rename(copy, target).unwrap();
        }
        format!("/share/{name}")
    }

    pub fn stop_api(&self) {
        self.control().sh("systemctl stop kube-apiserver");
    }

    pub fn start_api(&self) {
        self.control().sh("systemctl start kube-apiserver");
        super::wait_for("the API server", || self.try_get("/api/v1/namespaces/default"));
    }

    /// The audit log so far: an entry for each request, and two for each watch.
    pub fn audit(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.dir().join("audit.log")).unwrap();
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for node in self.nodes() {
            let journals = node.try_sh(
                "journalctl -q -o short-precise -n 60 -u 'kubelet-agent*'; echo '--- the kubelet';
                 journalctl -q -o short-precise -n 15 -u kubelet -u 'k3s*' -u 'rke2*' | cut -c1-400;
                 for log in /var/log/pods/*kubelet-agent*/*/*.log; do [ ! -e $log ] || { echo \"--- $log\"; tail -n 40 $log; }; done",
            );
            eprintln!("--- {}: the agent\n{}{}", node.name, journals.stdout, journals.stderr);
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("LAB_KEEP").is_some() {
            return eprintln!("kept for you; end it with: tests/lab/lab down {}", self.0.display());
        }
        let down = run(script(None).arg("down").arg(&self.0));
        assert!(down.success() || std::thread::panicking(), "{down}");
    }
}
