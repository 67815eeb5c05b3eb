//! One case of the catalogue on one node.

use std::fs;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::catalogue::{Case, Stopped, as_yaml, laid_over};
use crate::support::*;

/// For what must work, a deadline only ends a broken test.
const GENEROUS: u32 = 240;

pub struct Bench<'lab> {
    node: Node<'lab>,
    path: &'static str,
    base: String,
    /// How many seconds something is given to work, before its failure counts as the harm.
    patience: u32,
}

impl<'lab> Bench<'lab> {
    pub fn new(node: Node<'lab>, path: &'static str, base: String, patience: u32) -> Self {
        node.write("/root/probes.sh", include_str!("../../harm/probes.sh"));
        for name in ["admin.crt", "admin.key"] {
            node.write(&format!("/root/{name}"), fs::read(node.lab.dir().join("pki").join(name)).unwrap());
        }
        let (folder, root) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let image = folder.path().join("spare.tar");
        run(Command::new(repository().join("tests/lab/lab"))
            .arg("image")
            .arg(&image)
            .arg("localhost/spare:lab")
            .arg(root.path())
            .arg("true"))
        .ok();
        node.write("/root/spare.tar", fs::read(image).unwrap());
        node.write("/root/busybox.tar", fs::read(node.lab.dir().join("busybox.tar")).unwrap());
        node.settings("[probation]\ngrace = '3s'");
        Self { node, path, base, patience }
    }

    /// Takes cases until there are none left. Returns what was not as the catalogue says.
    pub fn try_all(&self, cases: &Mutex<impl Iterator<Item = Case>>) -> Vec<String> {
        let mut faults = Vec::new();
        while let Some(case) = Some(cases).and_then(|cases| cases.lock().unwrap().next()) {
            let began = Instant::now();
            let outcome = self.try_one(&case);
            let tidied = self.sh(&case.after, GENEROUS);
            match outcome.and_then(|stopped| tidied.map(|_| stopped)) {
                Ok(stopped) => {
                    println!("harmful {stopped:?}: {} ({:.0?})", case.config, began.elapsed());
                    faults.extend((stopped != case.stopped).then(|| format!("{}: stopped {stopped:?}", case.config)));
                }
                Err(fault) => {
                    println!("not shown: {}: {fault}", case.config);
                    faults.push(format!("{}: {fault}", case.config));
                }
            }
        }
        faults
    }

    fn sh(&self, script: &str, patience: u32) -> Result<String, String> {
        let whole = format!("CONFIG={} PATIENCE={patience}; source /root/probes.sh\n{script}", self.path);
        self.node.try_sh(&whole).result().map_err(|output| format!("`{script}` failed: {:.300}", output.stderr))
    }

    fn try_one(&self, case: &Case) -> Result<Stopped, String> {
        let base = laid_over(&self.base, &[&case.base]);
        self.prepare(case, &base)?;
        let config = self.sh(&format!("echo \"{}\"", case.config), GENEROUS)?;
        match (&case.works, &case.harm) {
            (Some(works), None) => drop(self.sh(works, GENEROUS)?),
            (None, Some(harm)) => drop(self.sh(&format!("! {{ {harm}; }}"), GENEROUS)?),
            _ => return Err("it needs either `works` or `harm`".into()),
        }
        let stopped = match self.stopped_beforehand(&config, &base) {
            Some(stopped) => stopped,
            None => {
                let stopped = self.stopped_by_the_proof(&config);
                self.sh(&case.after, GENEROUS)?;
                self.prepare(case, &base)?;
                stopped
            }
        };
        self.node.write(self.path, laid_over(&base, &[&config]));
        self.show_the_harm(case)?;
        Ok(stopped)
    }

    fn prepare(&self, case: &Case, base: &str) -> Result<(), String> {
        self.sh("systemctl stop kubelet-agent-recover; clear_node", GENEROUS)?;
        self.node.write(self.path, base);
        self.sh("restart && ! kubelet_died && soon ready", GENEROUS)?;
        self.sh(&format!("set -e; {}", case.given), GENEROUS).map(drop)
    }

    fn stopped_beforehand(&self, config: &str, base: &str) -> Option<Stopped> {
        let old = tempfile::NamedTempFile::new().unwrap();
        fs::write(&old, base).unwrap();
        let mut check = Command::new(binary());
        check.args(["check", "-", "--merge", "--kubelet-version", "1.34", "--against"]).arg(old.path());
        if run_with_input(&mut check, as_yaml(config)).status == 3 {
            return Some(Stopped::Offline);
        }
        let plan = wait_for_within(Duration::from_secs(GENEROUS.into()), "a plan with the node's pods", || {
            let plan =
                self.node.agent_with_input(&["apply", "-", "--merge", "--dry-run", "-o", "json"], as_yaml(config));
            if plan.stdout.contains("the API did not answer") { Err(plan) } else { Ok(plan.json()) }
        });
        ["refused", "drain"].iter().any(|class| plan["disruption"] == *class).then_some(Stopped::Host)
    }

    fn stopped_by_the_proof(&self, config: &str) -> Stopped {
        let applied = self.node.agent_with_input(&["apply", "-", "--merge"], as_yaml(config)).success();
        let caught = "caught() { kubelet-agent status | grep -E 'RolledBack|PodsLost|ProbationFailed'; }; soon caught";
        if !applied || self.sh(caught, self.patience * 2).is_ok() { Stopped::Proof } else { Stopped::No }
    }

    /// The config is in place, and no check of ours stands in its way.
    fn show_the_harm(&self, case: &Case) -> Result<(), String> {
        self.sh("validation_accepts", GENEROUS)?;
        if case.reboot {
            self.sh("restart && ! kubelet_died; sync", GENEROUS)?;
            self.node.reboot();
        } else {
            self.sh("restart || true", GENEROUS)?;
        }
        if let Some(works) = &case.works
            && self.sh(works, self.patience).is_ok()
        {
            return Err(format!("`{works}` still works"));
        }
        let Some(harm) = &case.harm else { return self.still_runs(case) };
        self.sh(&format!("harmed() {{ {harm}; }}; soon harmed"), case.wait.unwrap_or(self.patience * 3))?;
        if harm == "kubelet_died" { Ok(()) } else { self.still_runs(case) }
    }

    fn still_runs(&self, case: &Case) -> Result<(), String> {
        if case.may_die { Ok(()) } else { self.sh("! kubelet_died", GENEROUS).map(drop) }
    }
}
