//! Which kubeconfig a command uses, and what it says of one that it cannot use.

use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, Checked, run};

const TOKEN: &str = "token-that-must-not-be-printed";

/// Every request to the server at the returned URL is refused with the message "the mock server was asked".
fn start_mock_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let body = r#"{"kind":"Status","status":"Failure","code":400,"message":"the mock server was asked"}"#;
            let head = format!("HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-length: {}", body.len());
            // The command exits at its first refusal, and may have closed its other connections.
            drop(write!(stream, "{head}\r\n\r\n{body}"));
        }
    });
    url
}

fn valid_kubeconfig() -> String {
    format!(
        "current-context: prod\n\
         contexts: [{{name: prod, context: {{cluster: east, user: me}}}}]\n\
         clusters: [{{name: east, cluster: {{server: '{}', insecure-skip-tls-verify: true}}}}]\n\
         users: [{{name: me, user: {{token: {TOKEN}}}}}]\n",
        start_mock_server()
    )
}

fn list_nodes(home: &Path, variable: &str, flags: &[&str]) -> Checked {
    let mut command = Command::new(BINARY);
    command.env_clear().env("HOME", home).env("KUBECONFIG", variable).current_dir(home);
    run(command.arg("nodes").args(flags), "").exits(1)
}

#[test]
fn a_broken_kubeconfig_is_named_with_its_fault_however_it_was_found() {
    let home = tempfile::tempdir().unwrap();
    std::fs::create_dir(home.path().join(".kube")).unwrap();
    let valid = valid_kubeconfig();
    for (content, complaint) in [
        (valid.replace("current-context: prod", "current-context: prdo"), "has no context \"prdo\""),
        (valid.replace("current-context: prod", "current-context: ''"), "has no current-context"),
        (String::new(), "has no current-context"),
        (valid.replace("cluster: east", "cluster: west"), "has no cluster \"west\""),
        (valid.replace(TOKEN, &format!("{TOKEN}]")), "is not a valid kubeconfig; check its YAML at line 4"),
        (valid.replace("server:", "sever:"), "cluster url is missing"),
        (valid.replace("insecure-skip-tls-verify: true", "certificate-authority: absent.crt"), "absent.crt"),
    ] {
        std::fs::write(home.path().join(".kube/config"), content).unwrap();
        for (variable, flags) in [("", &[][..]), (".kube/config", &[]), ("", &["--kubeconfig", ".kube/config"])] {
            let output = list_nodes(home.path(), variable, flags).says(".kube/config").says(complaint);
            assert!(!output.said.contains(TOKEN), "{}", output.said);
        }
    }
}

#[test]
fn a_missing_kubeconfig_is_an_error_unless_the_list_has_another() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    list_nodes(home, "", &[]).says("there is no kubeconfig, and no pod's service account");
    list_nodes(home, "", &["--context", "prod"]).says("no kubeconfig in which to look for the context \"prod\"");
    list_nodes(home, "absent", &[]).says("KUBECONFIG is absent, and there is no such file");

    std::fs::write(home.join("valid"), valid_kubeconfig()).unwrap();
    std::fs::write(home.join("blank"), "current-context: ''").unwrap();
    std::fs::write(home.join("broken"), "clusters: [").unwrap();
    list_nodes(home, "absent:blank:valid", &[]).says("the mock server was asked");
    list_nodes(home, "valid:broken", &[]).says("broken is not a valid kubeconfig");

    std::fs::create_dir(home.join(".kube")).unwrap();
    std::os::unix::fs::symlink("absent", home.join(".kube/config")).unwrap();
    list_nodes(home, "", &[]).says(".kube/config: No such file");
}

#[test]
fn the_proxy_is_chosen_as_kubectl_chooses_it() {
    let home = tempfile::tempdir().unwrap();
    // The mock refuses to be a tunnel, so only a direct request gets its message.
    let proxy = start_mock_server();
    let list_nodes = |kubeconfig: String, exceptions: &str| {
        std::fs::write(home.path().join("config"), kubeconfig).unwrap();
        let mut command = Command::new(BINARY);
        command.env_clear().envs([("HTTPS_PROXY", &*proxy), ("HTTP_PROXY", &proxy), ("NO_PROXY", exceptions)]);
        run(command.current_dir(home.path()).args(["nodes", "--kubeconfig", "config"]), "").exits(1)
    };
    for exceptions in ["", "corp.test,", "10.0.0.0/33"] {
        list_nodes(valid_kubeconfig(), exceptions).says("the mock server was asked");
    }
    list_nodes(valid_kubeconfig().replace("server:", &format!("proxy-url: '{proxy}', server:")), "*")
        .says("unsuccessful");
}

#[test]
fn crds_are_printed_only_for_no_cluster_or_one_that_is_known_not_to_be_openshift() {
    let home = tempfile::tempdir().unwrap();
    let print = |flags: &[&str]| {
        let mut command = Command::new(BINARY);
        run(command.env_clear().env("HOME", home.path()).args(["manifests", "--crds"]).args(flags), "")
    };
    print(&[]).exits(0).says("kubeletconfigs.machineconfiguration.openshift.io");

    std::fs::create_dir(home.path().join(".kube")).unwrap();
    std::fs::write(home.path().join(".kube/config"), valid_kubeconfig()).unwrap();
    assert_eq!(print(&[]).exits(1).says("the mock server was asked").says("--offline").stdout, "");
    print(&["--offline"]).exits(0);
}
