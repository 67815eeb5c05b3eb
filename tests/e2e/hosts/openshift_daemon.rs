//! A stand-in for OpenShift's machine-config-daemon, as far as kubelet.conf goes. The test calls each of its rounds.

use crate::support::annotations::openshift;
use crate::support::*;

const RECORD: &str = "/etc/machine-config-daemon/currentconfig";
const POLICY: &str = include_str!("../../../packaging/openshift/node-disruption-policy.yaml");

pub struct OpenShiftDaemon<'lab> {
    node: Node<'lab>,
    /// The kubelet.conf of the current config.
    current: String,
    /// The file as this daemon left it. Stricter than the real one's inotify: any write in between shows.
    left: String,
    annotations: Value,
}

impl<'lab> OpenShiftDaemon<'lab> {
    pub fn provision(node: &Node<'lab>) -> Self {
        let mut daemon =
            Self { node: node.clone(), current: String::new(), left: String::new(), annotations: json!({}) };
        node.lab.apply(&machine_config("rendered-first", BASE_CONF));
        daemon.annotate(json!({openshift::DESIRED_CONFIG: "rendered-first"}));
        daemon.finish("rendered-first", BASE_CONF);
        daemon
    }

    /// One attempt at an update under our NodeDisruptionPolicy. The real daemon repeats a failed one for ever.
    pub fn update(&mut self, name: &str, conf: &str) -> Result<(), String> {
        self.begin(name, conf);
        let policy: Value = serde_saphyr::from_str(POLICY).unwrap();
        let rule = &policy["spec"]["nodeDisruptionPolicy"]["files"][0];
        assert_eq!((&rule["path"], &rule["actions"][0]["type"]), (&json!(KUBELET_CONF), &json!("Restart")));
        let unit = rule["actions"][0]["restart"]["serviceName"].as_str().unwrap();
        if self.node.try_sh(&format!("systemctl restart {unit}")).success() {
            assert_eq!(self.node.read(KUBELET_CONF), conf, "content mismatch after the gate passed");
            self.finish(name, conf);
            return Ok(());
        }
        let left_by_gate = self.node.read(KUBELET_CONF);
        self.node.write(KUBELET_CONF, &self.current);
        self.left = self.stamp();
        self.annotate(json!({openshift::STATE: "Degraded", openshift::REASON: "could not apply update"}));
        Err(left_by_gate)
    }

    /// An update that changes more than the policy covers.
    pub fn update_with_reboot(&mut self, name: &str, conf: &str) {
        self.reboot_into(name, conf);
        wait_for("the kubelet", || self.node.kubelet_is_healthy());
        self.finish(name, conf);
    }

    pub fn reboot_into(&mut self, name: &str, conf: &str) {
        self.begin(name, conf);
        self.node.reboot();
    }

    /// What it does when it starts, and the file is not the one that it last wrote.
    pub fn find_a_mismatch(&mut self) {
        let reason =
            format!("unexpected on-disk state validating against a config: content mismatch for file {KUBELET_CONF:?}");
        self.annotate(json!({openshift::STATE: "Degraded", openshift::REASON: reason}));
    }

    /// After a content mismatch, a person has put this daemon back on a config whose file is in place.
    pub fn revert_to(&mut self, name: &str, conf: &str) {
        self.annotate(json!({openshift::DESIRED_CONFIG: name}));
        self.finish(name, conf);
    }

    /// Fails on whatever would degrade the node, or mislead OpenShift's node controller.
    #[track_caller]
    pub fn validate(&self) {
        assert_eq!(self.node.read(KUBELET_CONF), self.current, "content mismatch");
        assert_eq!(self.stamp(), self.left, "another program wrote the file");
        assert!(self.left.starts_with("644 "), "mode mismatch");
        let seen = self.node.annotations();
        for (key, value) in self.annotations.as_object().unwrap() {
            assert_eq!(value, seen.get(key), "another program wrote {key}");
        }
    }

    fn begin(&mut self, name: &str, conf: &str) {
        self.validate();
        self.node.lab.apply(&machine_config(name, conf));
        self.annotate(json!({openshift::DESIRED_CONFIG: name, openshift::STATE: "Working"}));
        self.node.write(KUBELET_CONF, conf);
    }

    fn finish(&mut self, name: &str, conf: &str) {
        self.node.write(RECORD, machine_config(name, conf).to_string());
        (self.current, self.left) = (conf.into(), self.stamp());
        self.annotate(json!({openshift::CURRENT_CONFIG: name, openshift::STATE: "Done", openshift::REASON: ""}));
    }

    fn stamp(&self) -> String {
        self.node.sh(&format!("stat -c '%a %y' {KUBELET_CONF}"))
    }

    fn annotate(&mut self, changes: Value) {
        json_patch::merge(&mut self.annotations, &changes);
        self.node.lab.patch(&self.node.path(), &json!({"metadata": {"annotations": changes}}));
    }
}
