//! The manual's commands, so that tests run them as they are written.

use super::{Lab, binary, repository, run};

/// The lines of the `sh` blocks that stand between `heading` and the next heading of a section.
pub fn manual_commands(page: &str, heading: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let section = text.split_once(&format!("# {heading}\n")).unwrap().1.split("\n## ").next().unwrap();
    let blocks = section.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let lines: Vec<_> = blocks.flat_map(str::lines).map(str::to_owned).collect();
    assert!(!lines.is_empty(), "{page} has no commands under {heading}");
    lines
}

impl Lab {
    /// Runs a line as an admin would at the top of the repository, and returns what it printed.
    #[track_caller]
    pub fn at_workstation(&self, line: &str) -> String {
        let script = format!("kubelet-agent() {{ \"$0\" \"$@\"; }}; {line}");
        let mut shell = self.command("timeout");
        run(shell.args(["3m", "bash", "-o", "pipefail", "-c", &script]).arg(binary()).current_dir(repository())).ok()
    }
}
