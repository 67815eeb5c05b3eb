//! The commands of the manual's page on operating, run as they are written.

use super::{adopted, max_pods};
use crate::support::*;

#[test]
fn the_commands_of_the_operating_page_work_in_their_order() {
    let lab = Lab::up(1);
    let node = adopted(&lab);
    node.write("/root/new.yaml", max_pods(64));
    let page = std::fs::read_to_string(repository().join("docs/operate.md")).unwrap();
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let mut printed = String::new();
    for line in blocks.flat_map(str::lines) {
        let line = line.replace("FILE", "/root/new.yaml").replace("NODE", &node.name);
        printed += &match line.strip_prefix("kubelet-agent nodes") {
            Some(_) => lab.cli(&["nodes"]).ok(),
            None if line.starts_with("kubectl") => run(lab.command("sh").args(["-c", &line])).ok(),
            None => node.sh(&line),
        };
    }
    for expected in ["This was a dry run", "the kubelet is proven", "maxPods  64 -> 110", "Resumed"] {
        assert!(printed.contains(expected), "{expected} in {printed}");
    }
    node.wait_done("base");
    assert_eq!(node.max_pods(), 110);
}
