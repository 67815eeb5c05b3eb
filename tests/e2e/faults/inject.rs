//! Faults on one lab node. Each touches only that node's own namespaces.

use super::subject::{Config, STATE_FOLDER, Subject};
use crate::support::*;

pub const CONFIG_DISK: &str = "/etc/kubernetes";
pub const KUBELET_DISK: &str = "/var/lib/kubelet";
/// The disks that the agent itself writes to.
pub const OWN_DISKS: [&str; 2] = [CONFIG_DISK, STATE_FOLDER];
const DISK_SIZE: &str = "1g";
const HOLD: &str = "/var/hold";

impl Subject<'_> {
    /// Moves folders to file systems of their own, before the agent starts. They do not survive a reboot.
    pub fn separate_disks(&self, folders: &[&str]) {
        for folder in folders {
            self.node.sh(&format!(
                "mkdir -p {folder}; copy=$(mktemp -d); cp -a {folder}/. $copy
                 mount -t tmpfs -o size={DISK_SIZE} tmpfs {folder}; cp -a $copy/. {folder}"
            ));
        }
    }

    /// Shrinks them to a little above what they hold, and uses that up.
    pub fn fill(&self, folders: &[&str]) {
        for folder in folders {
            // The kubelet's must stay larger than its eviction threshold, or the config would not fit the host.
            let spare = if *folder == KUBELET_DISK { 128 << 10 } else { 1 << 10 };
            self.node.sh(&format!(
                "mount -o remount,size=$(($(df --output=used {folder} | tail -1) + {spare}))k {folder}
                 cat /dev/zero 2>&1 >{folder}/filler | grep -q 'No space'"
            ));
        }
    }

    pub fn make_read_only(&self, folders: &[&str]) {
        for folder in folders {
            // It is refused during the moment in which a file is open for writing.
            wait_for("the remount", || self.node.try_sh(&format!("mount -o remount,ro {folder}")).result());
        }
    }

    pub fn repair(&self, folders: &[&str]) {
        for folder in folders {
            self.node.sh(&format!("mount -o remount,rw,size={DISK_SIZE} {folder}; rm -f {folder}/filler"));
        }
    }

    /// Adds lines to the kubelet's unit, replacing the last ones.
    pub fn kubelet_unit(&self, lines: &str) {
        self.node.write("/etc/systemd/system/kubelet.service.d/fault.conf", lines);
        self.node.sh("systemctl daemon-reload");
    }

    /// Lets `hold` work.
    pub fn prepare_hold(&self) {
        let wait = format!("while grep -qsxFf {HOLD} {KUBELET_CONF}; do touch {HOLD}.reached; sleep 0.1; done");
        self.kubelet_unit(&format!("[Service]\nExecStartPre=/bin/sh -c '{wait}'\n"));
    }

    /// Sends `config`, and stops its trial between the write and the kubelet's start, until `release`.
    pub fn hold(&self, config: &Config) {
        self.node.sh(&format!("rm -f {HOLD}.reached; echo '# {}' >{HOLD}", config.name));
        self.desire(config);
        wait_for("the trial to begin", || self.node.exists(&format!("{HOLD}.reached")));
    }

    pub fn release(&self) {
        self.node.sh(&format!("rm {HOLD}"));
    }

    /// Applies an nftables verdict to packets for the API server that match, until `reconnect`.
    pub fn filter_api(&self, matching: &str, verdict: &str) {
        self.node.sh(&format!(
            "nft 'add table ip fault; add chain ip fault out {{ type filter hook output priority 0; }};
                  add rule ip fault out {matching} tcp dport 443 {verdict}'"
        ));
    }

    /// To this node alone, the API server is down.
    pub fn disconnect(&self) {
        self.filter_api("", "reject with tcp reset");
        // An idle watch is reset only when it has something to acknowledge.
        self.node.annotate("example.com/nudge", Some(&fastrand::u64(..).to_string()));
    }

    pub fn reconnect(&self) {
        self.node.sh("nft delete table ip fault");
    }

    /// The local ports of the agent's connections to the API server.
    pub fn api_ports(&self) -> Vec<String> {
        let agent = format!("pid={},", self.node.agent_pid());
        let sockets = self.node.sh("ss -Htnp state established dport = :443");
        let port = |line: &str| Some(line.split_whitespace().nth(2)?.rsplit(':').next()?.to_owned());
        sockets.lines().filter(|line| line.contains(&agent)).filter_map(port).collect()
    }

    /// Issues a new client certificate and swaps the link, as the kubelet does. Returns its ID in the audit log.
    pub fn rotate_certificate(&self) -> String {
        let (name, pki) = (&self.node.name, self.node.lab.dir().join("pki"));
        let request = format!(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -CA ca.crt -CAkey ca.key \
             -subj /O=system:nodes/CN=system:node:{name} -addext basicConstraints=CA:FALSE \
             -addext extendedKeyUsage=clientAuth -keyout {name}.new.key -out {name}.new.crt
             openssl x509 -in {name}.new.crt -outform der | sha256sum | cut -c-64; cat {name}.new.crt {name}.new.key"
        );
        let issued = run(std::process::Command::new("sh").args(["-ec", &request]).current_dir(pki)).ok();
        let (digest, pem) = issued.split_once('\n').unwrap();
        self.node.write(&format!("{KUBELET_DISK}/pki/kubelet-client-{digest}.pem"), format!("{pem}\n"));
        self.node.sh(&format!(
            "cd {KUBELET_DISK}/pki; ln -s $PWD/kubelet-client-{digest}.pem next; mv -T next kubelet-client-current.pem"
        ));
        format!("X509SHA256={digest}")
    }
}
