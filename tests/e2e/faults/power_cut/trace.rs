//! From the output of `strace -f -y -xx` to the calls that change a disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// `?` lets strace pass over a call that this architecture lacks.
pub const TRACED: &str = "?open,openat,?creat,?mkdir,mkdirat,?rename,?renameat,renameat2,?unlink,unlinkat,?link,linkat,\
                          write,writev,pwrite64,truncate,ftruncate,fallocate,fsync,fdatasync";

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Open { path: PathBuf, truncate: bool },
    MakeFolder(PathBuf),
    Write(PathBuf, Vec<u8>),
    Rename(PathBuf, PathBuf),
    Remove(PathBuf),
    Sync(PathBuf),
}

/// The successful calls on paths that `matters`, in the order in which they returned.
pub fn parse(trace: &str, matters: impl Fn(&Path) -> bool) -> Vec<Call> {
    let mut unfinished = BTreeMap::new();
    let mut calls = Vec::new();
    for line in trace.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (thread, line) = line.split_once(' ').unwrap();
        let line = line.trim_start();
        if let Some(start) = line.strip_suffix(" <unfinished ...>") {
            unfinished.insert(thread, start);
            continue;
        }
        let line = match line.split_once(" resumed>") {
            Some((_, end)) => format!("{}{end}", unfinished.remove(thread).unwrap_or_default()),
            None => line.to_owned(),
        };
        calls.extend(call(&line, &matters));
    }
    calls
}

fn call(line: &str, matters: impl Fn(&Path) -> bool) -> Option<Call> {
    let (name, rest) = line.split_once('(')?;
    let (arguments, result) = rest.rsplit_once(" = ").filter(|(_, result)| !result.starts_with(['-', '?']))?;
    let strings: Vec<_> = arguments.split('"').skip(1).step_by(2).collect();
    let descriptor = || Some(path(arguments.split_once('<')?.1.split_once('>')?.0));
    let on_descriptor = ["write", "writev", "pwrite64", "ftruncate", "fallocate", "fsync", "fdatasync"].contains(&name);
    let first = if on_descriptor { descriptor()? } else { path(strings.first()?) };
    let second = || path(strings[1]);
    if !(matters(&first) || (name.starts_with("rename") && matters(&second()))) {
        return None;
    }
    Some(match name {
        "open" | "openat" if !arguments.contains("O_WRONLY") && !arguments.contains("O_RDWR") => return None,
        "open" | "openat" => Call::Open { path: first, truncate: arguments.contains("O_TRUNC") },
        "mkdir" | "mkdirat" => Call::MakeFolder(first),
        "write" => Call::Write(first, bytes(strings[0])[..result.trim().parse().unwrap()].to_vec()),
        "rename" | "renameat" | "renameat2" if !arguments.contains("RENAME_EXCHANGE") => Call::Rename(first, second()),
        "unlink" | "unlinkat" => Call::Remove(first),
        "fsync" | "fdatasync" => Call::Sync(first),
        _ => panic!("teach the simulated disk about {name}, used on {}", first.display()),
    })
}

fn bytes(escaped: &str) -> Vec<u8> {
    escaped.split("\\x").filter_map(|digits| u8::from_str_radix(digits, 16).ok()).collect()
}

fn path(escaped: &str) -> PathBuf {
    String::from_utf8_lossy(&bytes(escaped)).into_owned().into()
}
