//! The lab's own download of Kubernetes, against a local server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use crate::support::*;

/// Serves each binary as its own URL path, and the checksum of that, but for `damaged`.
fn release_server(damaged: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let body = match path.strip_suffix(".sha256") {
                Some(binary) => hash_of(binary).replace("sha256:", ""),
                None if path.ends_with(damaged) => "cut short".into(),
                None => path.into(),
            };
            write!(stream, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        }
    });
    address
}

fn fetch(server: &str, target: &Path) -> Output {
    let mut command = Command::new(repository().join("tests/lab/fetch-kubernetes"));
    run(command.arg("1.34.3").arg(target).env("LAB_K8S_MIRROR", server).env("no_proxy", "127.0.0.1"))
}

#[test]
fn release_binaries_are_installed_only_when_every_checksum_matches() {
    let cache = tempfile::tempdir().unwrap();
    let target = cache.path().join("bin");

    fetch(&release_server("/kubelet"), &target).exits(1).says("kubelet does not match its published checksum");
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);

    fetch(&release_server("/nothing"), &target).ok();
    let kubelet = std::fs::read_to_string(target.join("kubelet")).unwrap();
    assert!(kubelet.starts_with("/release/v1.34.3/bin/linux/") && kubelet.ends_with("/kubelet"), "{kubelet}");
    assert_eq!(target.read_dir().unwrap().count(), 6);
}
