//! One machine of the lab: its shell, its files, its kubelet and its Node.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use super::{Lab, Output, Recorder, annotations, path_of, pod, repository, run, run_with_input, wait_for};

/// That of [`Node::run_guarded_pod`].
pub const BUDGET: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/keep-db";

#[derive(Clone)]
pub struct Node<'lab> {
    pub lab: &'lab Lab,
    pub name: String,
}

/// A Node's annotations at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotations(pub BTreeMap<String, String>);

impl Annotations {
    pub fn of(node: &Value) -> Self {
        Self(serde_json::from_value::<Option<_>>(node["metadata"]["annotations"].clone()).unwrap().unwrap_or_default())
    }

    /// Empty when absent.
    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn state(&self) -> &str {
        self.get(annotations::STATE)
    }

    pub fn reason(&self) -> &str {
        self.get(annotations::REASON)
    }

    /// The reason's first word.
    pub fn code(&self) -> &str {
        self.reason().split(':').next().unwrap_or_default()
    }

    pub fn current(&self) -> &str {
        self.get(annotations::CURRENT_CONFIG)
    }

    pub fn observed(&self) -> &str {
        self.get(annotations::OBSERVED_CONFIG)
    }

    pub fn is_done(&self, config: &str) -> bool {
        self.state() == "Done" && self.current() == config && self.observed() == config
    }
}

impl Node<'_> {
    /// A program in the node, to add arguments to. Start daemons with `systemd-run`: signals do not reach it.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.lab.script("exec");
        command.args([&self.name, program]);
        command
    }

    /// Runs a bash script that must succeed, and returns its output without the last line break.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        run(self.command("bash").args(["-ec", script])).ok()
    }

    /// Unlike `sh`, goes on after a command fails.
    pub fn try_sh(&self, script: &str) -> Output {
        run(self.command("bash").args(["-c", script]))
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        run(self.command("cat").arg(path)).exits(0).stdout
    }

    pub fn exists(&self, path: &str) -> bool {
        run(self.command("test").args(["-e", path])).success()
    }

    /// Replaces the file by rename, keeping its mode. Creates its folders.
    #[track_caller]
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        // The dot keeps the kubelet from taking the new file for a static pod of its own.
        let script = r#"new="${0%/*}/.${0##*/}~"; mkdir -p "${0%/*}"; cat >"$new"
            [ ! -e "$0" ] || chmod --reference="$0" "$new"; mv "$new" "$0""#;
        run_with_input(self.command("sh").args(["-ec", script, path]), content).ok();
    }

    /// Kills the node and boots it with its files; for the VM, that is a power cut. Returns once systemd runs.
    pub fn reboot(&self) {
        if self.name != "vm" {
            return drop(run(self.lab.script("reboot").arg(&self.name)).ok());
        }
        for verb in ["cut", "boot"] {
            run(Command::new(repository().join("tests/lab/vm")).arg(verb).arg(self.lab.dir())).ok();
        }
    }

    pub fn unit_property(&self, unit: &str, property: &str) -> String {
        run(self.command("systemctl").args(["show", "--value", "-p", property, unit])).ok()
    }

    /// The messages of a unit, or of a pattern of units.
    pub fn journal(&self, unit: &str) -> String {
        run(self.command("journalctl").args(["-q", "-o", "cat", "-u", unit])).ok()
    }

    /// 0 while it is down.
    pub fn kubelet_pid(&self) -> u32 {
        self.unit_property("kubelet", "MainPID").parse().unwrap()
    }

    pub fn kubelet_invocation(&self) -> String {
        self.unit_property("kubelet", "InvocationID")
    }

    pub fn kubelet_is_healthy(&self) -> bool {
        self.try_sh("curl -fsS -m 5 http://127.0.0.1:10248/healthz").success()
    }

    /// The running kubelet's effective configuration.
    #[track_caller]
    pub fn configz(&self) -> Value {
        wait_for("/configz", || self.lab.try_get(&format!("{}/proxy/configz", self.path())))["kubeletconfig"].take()
    }

    /// The Node's API path.
    pub fn path(&self) -> String {
        format!("/api/v1/nodes/{}", self.name)
    }

    #[track_caller]
    pub fn object(&self) -> Value {
        self.lab.get(&self.path())
    }

    /// The pod capacity in the Node's status.
    #[track_caller]
    pub fn max_pods(&self) -> u32 {
        self.object()["status"]["capacity"]["pods"].as_str().unwrap().parse().unwrap()
    }

    pub fn is_cordoned(&self) -> bool {
        self.object()["spec"]["unschedulable"] == true
    }

    #[track_caller]
    pub fn annotations(&self) -> Annotations {
        Annotations::of(&self.object())
    }

    /// `None` removes it.
    pub fn annotate(&self, key: &str, value: Option<&str>) {
        self.lab.patch(&self.path(), &json!({"metadata": {"annotations": {key: value}}}));
    }

    pub fn set_desired(&self, config: &str) {
        self.annotate(annotations::openshift::DESIRED_CONFIG, Some(config));
    }

    /// Stores a MachineConfig and makes it this node's desired one.
    pub fn desire(&self, machine_config: &Value) {
        self.lab.apply(machine_config);
        self.set_desired(machine_config["metadata"]["name"].as_str().unwrap());
    }

    #[track_caller]
    pub fn wait_annotations(&self, what: &str, accept: impl Fn(&Annotations) -> bool) -> Annotations {
        wait_for(&format!("{what} on {}", self.name), || {
            let seen = Annotations::of(&self.lab.try_get(&self.path())?);
            if accept(&seen) { Ok(seen) } else { Err(format!("{:#?}", seen.0)) }
        })
    }

    #[track_caller]
    pub fn wait_done(&self, config: &str) -> Annotations {
        self.wait_annotations(&format!("Done with {config}"), |seen| seen.is_done(config))
    }

    /// Waits for a reason code that speaks of the present `desiredConfig`, so never matches an earlier config's.
    #[track_caller]
    pub fn wait_reason(&self, code: &str) -> Annotations {
        self.wait_annotations(&format!("the reason {code}"), |seen| {
            seen.code() == code && seen.observed() == seen.get(annotations::openshift::DESIRED_CONFIG)
        })
    }

    /// Records every version of the Node from now on.
    pub fn record(&self) -> Recorder {
        Recorder::start(self)
    }

    /// The core Events about this Node.
    pub fn events(&self) -> Vec<Value> {
        self.lab
            .list(&format!("/api/v1/events?fieldSelector=involvedObject.kind=Node,involvedObject.name={}", self.name))
    }

    /// Starts a sleeping pod here, and returns its container's ID.
    pub fn run_pod(&self, name: &str) -> String {
        self.lab.apply(&pod(name, &self.name));
        wait_for(&format!("the pod {name} to run"), || self.container_of(name))
    }

    /// Pods of about 10 KB each, as many real ones are. The API server compresses a list of more than a dozen.
    pub fn run_large_pods(&self, count: u32) {
        let names: Vec<_> = (0..count).map(|number| format!("{}-large-{number}", self.name)).collect();
        let setting = |number| json!({"name": format!("SETTING_{number}"), "value": fastrand::u128(..).to_string()});
        for name in &names {
            let mut pod = pod(name, &self.name);
            pod["spec"]["containers"][0]["env"] = (0..45).map(setting).collect();
            for label in 0..8 {
                pod["metadata"]["labels"][format!("example.com/label-{label}")] = json!(name);
            }
            self.lab.apply(&pod);
        }
        for name in &names {
            wait_for(&format!("the pod {name} to run"), || self.container_of(name));
        }
    }

    /// Starts the pod `db`, under the PodDisruptionBudget `keep-db`, which lets it go only while another replica runs.
    pub fn run_guarded_pod(&self) -> String {
        let container = self.run_pod("db");
        self.lab.kubectl(&["create", "pdb", "keep-db", "--selector=app=db", "--min-available=1"]);
        wait_for("the budget", || self.lab.get(BUDGET)["status"]["currentHealthy"] == 1);
        container
    }

    /// Starts a second replica of the guarded pod. A drain then begins, evicts this one, and waits for `db`.
    pub fn run_second_replica(&self) {
        let mut replica = pod("another-db", &self.name);
        replica["metadata"]["labels"] = json!({"app": "db"});
        self.lab.apply(&replica);
        wait_for("room in the budget", || self.lab.get(BUDGET)["status"]["disruptionsAllowed"] == 1);
    }

    /// The ID of the pod's container, while it runs.
    pub fn container_of(&self, name: &str) -> Option<String> {
        let pod = self.lab.try_get(&path_of(&pod(name, &self.name))).ok()?;
        let status = &pod["status"]["containerStatuses"][0];
        status["state"].get("running").and(status["containerID"].as_str()).map(str::to_owned)
    }
}
