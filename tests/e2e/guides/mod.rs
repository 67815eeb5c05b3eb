//! The guides, followed in their order on one cluster. Each command must print what its page shows.

mod transcript;

use std::path::PathBuf;
use std::process::Command;

use crate::install::lab_with_image;
use crate::support::*;

const WORKER: &str = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools/worker";

struct Reader<'a> {
    lab: &'a Lab,
    /// With a copy of the examples, since some commands write files.
    folder: PathBuf,
    followed: Vec<String>,
    differences: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(lab: &'a Lab) -> Self {
        let folder = lab.dir().join("reader");
        let copy = "mkdir $0 && cp -r docs $0 && ln -s $1 $0/kubelet-agent && sed -i 's/soak: 5m/soak: 0s/' \
                    $0/docs/examples/guides/*";
        run(Command::new("sh").args(["-c", copy]).arg(&folder).arg(binary()).current_dir(repository())).ok();
        Self { lab, folder, followed: Vec::new(), differences: Vec::new() }
    }

    fn follow(&mut self, page: &str) {
        let steps = transcript::steps(&std::fs::read_to_string(repository().join(page)).unwrap());
        assert!(!steps.is_empty(), "{page} has no commands");
        std::fs::write(self.folder.join("variables"), "").unwrap();
        for step in steps {
            let mut script = format!("exec 2>&1; PATH=$PWD:$PATH; source ./variables; {}", step.command);
            // A variable keeps the value that it had when it was set, as in the reader's shell.
            if let Some(name) = step.variable() {
                script += &format!(" && declare -p {name} >>variables");
            }
            let mut shell = self.lab.command("timeout");
            let output = run(shell.args(["5m", "bash", "-o", "pipefail", "-c", &script]).current_dir(&self.folder));
            let seen = format!("{page}:\n$ {}\n{}(exit {})", step.command, output.stdout, output.status);
            println!("{seen}");
            if output.status != step.status() || !step.shows(&output.stdout) {
                self.differences.push(seen);
            }
        }
        self.followed.push(page.to_owned());
    }

    fn guide(&mut self, name: &str) {
        self.follow(&format!("docs/guides/{name}.md"));
    }
}

/// A control-plane node and two workers. Someone has edited the last one's file by hand.
fn cluster() -> Lab {
    let lab = lab_with_image(&["kubeadm"; 3]);
    let role = "node-role.kubernetes.io/control-plane";
    let taints = [json!({"key": role, "effect": "NoSchedule"})];
    lab.patch(&lab.node(1).path(), &json!({"metadata": {"labels": {role: ""}}, "spec": {"taints": taints}}));
    for node in lab.nodes() {
        let edits = if node.name == "node3" { "readOnlyPort: 10255\nmaxPods: 40" } else { "" };
        node.sh(&format!("echo '{edits}' >>/var/lib/kubelet/config.yaml; systemctl restart kubelet"));
    }
    lab
}

/// The pod `db-0` on node3, which asks for all but 3 GiB of its memory.
fn start_database(lab: &Lab) {
    let allocatable = lab.node(3).object()["status"]["allocatable"]["memory"].take();
    let kib: u64 = allocatable.as_str().unwrap().trim_end_matches("Ki").parse().unwrap();
    let mut template = pod("db", "");
    json_patch::merge(
        &mut template["spec"],
        &json!({"nodeName": null, "nodeSelector": {"kubernetes.io/hostname": "node3"}}),
    );
    template["spec"]["containers"][0]["resources"] =
        json!({"requests": {"memory": format!("{}Mi", kib / 1024 - 3072)}});
    let labels = json!({"app": "db"});
    lab.apply(&json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "namespace": "default"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": template["spec"]}},
    }));
    wait_for("the database", || lab.node(3).container_of("db-0"));
}

#[test]
fn every_guide_prints_what_it_shows() {
    let lab = cluster();
    let mut reader = Reader::new(&lab);
    start_database(&lab);
    reader.guide("kind");
    assert_eq!([1, 2, 3].map(|number| lab.node(number).max_pods()), [110, 110, 40]);
    assert_eq!(lab.get(WORKER)["metadata"]["annotations"][annotations::controller::SOAK], "0s");

    reader.follow("README.md");
    for name in ["see-the-fleet", "review-a-change", "check-an-upgrade", "harden", "size-reservations"] {
        reader.guide(name);
    }
    assert_eq!(lab.node(3).configz()["readOnlyPort"], Value::Null);
    reader.guide("gitops");
    reader.guide("autoscaled-nodes");
    reader.guide("static-cpu-manager");
    assert_eq!(lab.node(3).configz()["cpuManagerPolicy"], "static");
    reader.guide("control-plane");
    assert_eq!(lab.node(1).configz()["containerLogMaxSize"], "50Mi");

    lab.kubectl(&["apply", "-f", repository().join("docs/examples/guides/short-timeout.yaml").to_str().unwrap()]);
    lab.wait_for_fleet().exits(0);
    reader.guide("undo");
    assert_eq!(lab.node(3).configz()["runtimeRequestTimeout"], "2m0s");
    reader.guide("without-ssh");

    for node in lab.nodes().skip(1) {
        let flags = if node.name == "node3" { " --registry-burst=20" } else { "" };
        node.sh(&format!("sed -i 's/$/{flags}/' /etc/default/kubelet"));
        node.settings("[probation]\nduration = '1s'");
        node.sh("sed -i '/^imageGCHigh/d; $ a imageGCHighThresholdPercent: 90' /var/lib/kubelet/config.yaml; systemctl restart kubelet");
        let shows =
            |field, value| lab.cli(&["explain", field, "--node", &node.name, "-o", "json"]).stdout.contains(value);
        wait_for("its report", || shows("imageGCHighThresholdPercent", "\"running\": 90"));
    }
    lab.wait_for_fleet().exits(0);
    reader.guide("adopt");
    reader.guide("override");
    lab.node(3).sh("sed -i 's/ --registry-burst=20//' /etc/default/kubelet");
    wait_for("its report", || {
        lab.cli(&["explain", "registryBurst", "--node", "node3"]).stdout.contains("have changed since")
    });
    reader.guide("restart");
    assert_eq!(lab.node(3).configz()["registryBurst"], 10);

    assert!(reader.differences.is_empty(), "these print something else:\n\n{}", reader.differences.join("\n\n"));
    assert_eq!(reader.followed.len(), 1 + repository().join("docs/guides").read_dir().unwrap().count());
}
