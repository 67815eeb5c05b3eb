//! The commands, flags and JSON keys of the release, as its own binary shows them, all work in this build.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use super::release::Release;
use crate::support::*;

/// Its help leaves these out.
const HIDDEN_COMMANDS: [&str; 2] = ["generate", "idle"];

fn help(program: &Path, words: &[&str]) -> String {
    run(Command::new(program).args(words).arg("--help")).ok()
}

fn commands(program: &Path) -> Vec<String> {
    let page = help(program, &[]);
    let lines = page.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    names.chain(HIDDEN_COMMANDS).map(str::to_owned).collect()
}

/// Each spelling of each flag, with a value if it takes one: `-o=json`, `--output=json`, `--all`.
fn flags(program: &Path, command: &str) -> Vec<String> {
    let page = help(program, &[command]);
    let mut flags = Vec::new();
    for line in page.lines().map(str::trim).filter(|line| line.starts_with('-') && !line.starts_with("- ")) {
        let usage = line.split("  ").next().unwrap();
        let (names, value) = match usage.split_once(" <") {
            None => (usage, ""),
            Some((names, "FORMAT>")) => (names, "=json"),
            Some((names, "VERSION>")) => (names, "=1.34"),
            Some((names, "DURATION>")) => (names, "=10m"),
            Some((names, "SECONDS>")) => (names, "=15"),
            Some((names, "ADDRESS>")) => (names, "=:8080"),
            Some((names, _)) => (names, "=name"),
        };
        flags.extend(names.split(", ").map(|name| format!("{name}{value}")));
    }
    flags
}

#[test]
#[ignore = "needs the release's commit"]
fn every_command_and_flag_of_the_release_is_still_taken() {
    let release = Release::built();
    let mut count = 0;
    for command in commands(&release.binary) {
        // An unknown word before `--help` is an error, and a known one runs nothing.
        for flag in flags(&release.binary, &command) {
            help(&binary(), &[&command, &flag]);
            count += 1;
        }
    }
    assert!(count > 80, "only {count} flags were found");
    run(Command::new(binary()).args(["status", "--no-such-flag", "--help"])).exits(2);

    let prints_json = |command: &String| flags(&release.binary, command).contains(&"--output=json".to_owned());
    let asked = SESSION.iter().filter_map(|(line, ..)| line.split(' ').next()).chain(["nodes"]).map(str::to_owned);
    assert_eq!(BTreeSet::from_iter(commands(&release.binary).into_iter().filter(prints_json)), asked.collect());
}

/// A command line, its standard input and its exit status. The node ends on the config that it began with.
const SESSION: [(&str, &str, i32); 17] = [
    ("apply --dry-run", "", 0),
    ("pause", "", 0),
    ("check - --merge --kubelet-version 1.34", "maxPod: 1", 3),
    ("check - --merge --against /root/old.yaml --allow clusterDomain", "maxPods: 70", 0),
    ("apply - --merge --dry-run", "maxPods: 70", 0),
    ("apply - --merge", "maxPod: 70", 3),
    ("apply - --merge --no-drain --allow clusterDomain", "maxPods: 70", 0),
    ("apply - --merge", FATAL_LINES, 1),
    ("status", "", 0),
    ("explain", "", 0),
    ("explain maxPods", "", 0),
    ("explain --all", "", 0),
    ("history", "", 0),
    ("recover", "", 0),
    ("rollback 0 --dry-run", "", 0),
    ("rollback", "", 0),
    ("resume", "", 0),
];

/// The keys that each line of `SESSION` printed.
pub struct Answers(Vec<Keys>);

impl Answers {
    pub fn of_a_session(node: &Node<'_>) -> Self {
        let (config, max_pods) = (node.annotations().current().to_owned(), node.max_pods());
        node.write("/root/old.yaml", BASE_CONF);
        let answer = |(line, input, status): (&str, &str, i32)| {
            let words: Vec<_> = line.split(' ').chain(["-o", "json"]).collect();
            Keys::of(&node.agent_with_input(&words, input).exits(status).json())
        };
        let answers = SESSION.map(answer);
        node.wait_annotations("the pool's config", |seen| seen.is_done(&config) && !seen.has(annotations::PAUSED));
        wait_for("the pool's value", || node.max_pods() == max_pods);
        Self(answers.into())
    }

    #[track_caller]
    pub fn assert_kept_in(&self, ours: &Self) {
        for (((line, ..), released), ours) in SESSION.iter().zip(&self.0).zip(&ours.0) {
            released.assert_kept_in(ours, line);
        }
    }
}

/// Both builds' `nodes` read this cluster, and ours prints every key.
pub fn assert_same_listing(lab: &Lab, release: &Release) {
    let words = ["nodes", "--pool", "worker", "-o", "json"];
    let released = release.cli(lab, &words).exits(0).json();
    assert_eq!(released["nodes"].as_array().unwrap().len(), lab.nodes().count());
    Keys::of(&released).assert_kept_in(&Keys::of(&lab.cli(&words).exits(0).json()), "nodes");
}

/// Each path, such as `.changes[].field`, with the types that stand there. `null` is no type.
#[derive(Default)]
struct Keys(BTreeMap<String, BTreeSet<&'static str>>);

impl Keys {
    fn of(answer: &Value) -> Self {
        let mut keys = Self::default();
        keys.add(String::new(), answer);
        keys
    }

    fn add(&mut self, path: String, value: &Value) {
        let kind = match value {
            Value::Null => None,
            Value::Bool(_) => Some("boolean"),
            Value::Number(_) => Some("number"),
            Value::String(_) => Some("string"),
            Value::Array(items) => {
                items.iter().for_each(|item| self.add(format!("{path}[]"), item));
                Some("array")
            }
            Value::Object(map) => {
                map.iter().for_each(|(key, item)| self.add(format!("{path}.{key}"), item));
                Some("object")
            }
        };
        self.0.entry(path).or_default().extend(kind);
    }

    #[track_caller]
    fn assert_kept_in(&self, ours: &Self, line: &str) {
        for (path, kinds) in &self.0 {
            let found = ours.0.get(path);
            assert!(
                found.is_some_and(|found| found.is_superset(kinds)),
                "`{line}`: {path} was {kinds:?}, is {found:?}"
            );
        }
    }
}
