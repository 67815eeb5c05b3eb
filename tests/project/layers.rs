//! The table of layers in docs/architecture.md is true.

use std::collections::BTreeMap;

use super::{files_below, read, repository};

/// Each folder's row, counted from the top.
fn rows() -> BTreeMap<String, usize> {
    let page = read("docs/architecture.md");
    let table = page.lines().filter(|line| line.starts_with("| `")).filter_map(|line| line.split('|').nth(1));
    let folders = |(row, cell): (usize, &str)| {
        cell.split('`').filter_map(|name| name.strip_suffix('/')).map(|name| (name.to_owned(), row)).collect::<Vec<_>>()
    };
    table.enumerate().flat_map(folders).collect()
}

/// Each source file's folder, path and text without its tests.
fn sources() -> Vec<(String, String, String)> {
    let top = repository().join("agent/src");
    let source = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&top).ok()?.to_str()?.to_owned();
        let code = read(&path).split("#[cfg(test)]\nmod tests {").next()?.to_owned();
        (!name.ends_with("tests.rs")).then_some((name.split_once('/')?.0.to_owned(), name, code))
    };
    files_below(&top, "rs").into_iter().filter_map(source).collect()
}

#[test]
fn a_folder_uses_only_rows_below_its_own() {
    let rows = rows();
    for (folder, path, code) in sources() {
        for used in code.split("crate::").skip(1) {
            let used: String = used.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
            assert!(used == folder || rows[&used] > rows[&folder], "{path} uses {used}");
        }
    }
}

#[test]
fn decisions_and_meanings_do_no_io() {
    let rows = rows();
    let decides = |folder: &String| rows[folder] >= rows["plan"] || ["lifecycle", "inventory"].contains(&&**folder);
    for (_, path, code) in sources().iter().filter(|(folder, ..)| decides(folder)) {
        for io in ["std::fs", "std::process", "std::env", "tokio", "async fn", "kube::"] {
            assert!(!code.contains(io), "{path} uses {io}");
        }
    }
}

#[test]
fn the_state_machine_in_the_manual_has_the_steps_of_next_step_in_their_order() {
    let source = read("agent/src/lifecycle/step.rs");
    let variants = source.split(" enum Step {\n").nth(1).unwrap().split("\n}").next().unwrap().lines();
    let steps: Vec<String> = variants
        .filter_map(|line| line.strip_prefix("    ").filter(|line| line.starts_with(char::is_uppercase)))
        .map(|line| line.chars().take_while(char::is_ascii_alphabetic).collect())
        .collect();
    let page = read("docs/architecture.md");
    let table = page.split("| Step | When |").nth(1).unwrap().split("\n\n").next().unwrap();
    assert_eq!(table.lines().filter_map(|row| row.split('`').nth(1)).collect::<Vec<_>>(), steps);
}
