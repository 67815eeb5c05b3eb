//! The fleet from a laptop: the nodes' reports, and the commands that answer from them.

mod audit;
mod forecast;
mod in_a_pod;
mod protobuf;
mod reports;

use crate::support::*;

pub const REPORTS: &str = "/apis/kubelet-agent.io/v1alpha1/kubeletreports";

/// Someone with nothing but the readers' ClusterRole.
pub struct Reader<'a> {
    lab: &'a Lab,
    kubeconfig: String,
}

impl<'a> Reader<'a> {
    pub const USER: &'static str = "system:serviceaccount:default:reader";

    pub fn new(lab: &'a Lab) -> Self {
        lab.kubectl(&["create", "serviceaccount", "reader"]);
        lab.kubectl(&[
            "create",
            "clusterrolebinding",
            "reader",
            "--clusterrole=kubelet-agent-reader",
            "--user",
            Self::USER,
        ]);
        Self { lab, kubeconfig: lab.kubeconfig_of("default", "reader").display().to_string() }
    }

    /// With the planner's ClusterRole besides.
    pub fn and_planner(self) -> Self {
        let role = "--clusterrole=kubelet-agent-planner";
        self.lab.kubectl(&["create", "clusterrolebinding", "planner", role, "--user", Self::USER]);
        self
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.run_with_input(arguments, "")
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &str) -> Output {
        run_with_input(self.lab.command(binary()).args(arguments).args(["--kubeconfig", &self.kubeconfig]), input)
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["-o", "json"]].concat()).exits(0).json()
    }

    pub fn wait_until_all_are_known(&self) {
        wait_for("every report", || {
            let answer = self.run(&["get", "maxPods", "-o", "json"]).result().map_err(|it| it.to_string())?;
            if answer.contains(r#""unknown": []"#) { Ok(()) } else { Err(answer) }
        });
    }
}
