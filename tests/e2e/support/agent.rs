//! Our binary and units on a node.

use std::fs;

use super::{Node, Output, binary, repository, run, run_with_input};

impl Node<'_> {
    /// Puts the binary and the units where a package would, and starts nothing.
    pub fn install_files(&self) {
        let units = fs::read_dir(repository().join("units")).unwrap().map(|entry| entry.unwrap().path());
        let units = units.filter(|path| path.extension().is_some_and(|extension| extension == "service"));
        let units: Vec<_> = units.map(|path| self.lab.share(&path)).collect();
        // Where /usr is read-only, /usr/local is not.
        self.sh(&format!(
            "prefix=/usr; [ -w /usr/bin ] || prefix=/usr/local
             install -D -m755 {} $prefix/libexec/kubelet-agent
             ln -sf ../libexec/kubelet-agent $prefix/bin/kubelet-agent
             install -D -m644 -t $prefix/lib/systemd/system {}
             sed -i s,=/usr/libexec/,=$prefix/libexec/, $prefix/lib/systemd/system/kubelet-agent*.service",
            self.lab.share(&binary()),
            units.join(" "),
        ));
    }

    /// Installs, enables and starts the agent. Write settings and environment first.
    pub fn install_agent(&self) {
        self.install_files();
        self.sh("systemctl -q enable kubelet-agent kubelet-agent-recover; systemctl start kubelet-agent");
    }

    /// The outage outlasts the deadline of a call, and the time between two pings.
    pub fn lose_the_api_while_applying(&self) {
        self.wait_reason("Applying");
        self.lab.stop_api();
        std::thread::sleep(std::time::Duration::from_secs(25));
        self.lab.start_api();
    }

    /// Those that `protectKernelDefaults` needs at the next boot.
    pub fn persist_sysctls(&self) {
        self.write(
            "/etc/sysctl.d/90-kubelet.conf",
            "vm.overcommit_memory=1\nkernel.panic=10\nkernel.panic_on_oops=1\n",
        );
    }

    /// Writes the settings drop-in of the tests, replacing the last one.
    pub fn settings(&self, toml: &str) {
        self.write("/etc/kubelet-agent/config.d/50-test.toml", toml);
    }

    /// Sets the daemon's environment from its next start on, replacing the last one.
    pub fn agent_environment(&self, variables: &[(&str, &str)]) {
        let lines: String = variables.iter().map(|(name, value)| format!("Environment=\"{name}={value}\"\n")).collect();
        self.write("/etc/systemd/system/kubelet-agent.service.d/test.conf", format!("[Service]\n{lines}"));
        self.sh("systemctl daemon-reload");
    }

    /// Runs `kubelet-agent ARGUMENTS` in the node.
    pub fn agent(&self, arguments: &[&str]) -> Output {
        run(self.command("kubelet-agent").args(arguments))
    }

    pub fn agent_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
        run_with_input(self.command("kubelet-agent").args(arguments), input)
    }

    /// 0 while the daemon is down.
    pub fn agent_pid(&self) -> u32 {
        self.unit_property("kubelet-agent", "MainPID").parse().unwrap()
    }

    pub fn agent_journal(&self) -> String {
        self.journal("kubelet-agent")
    }
}
