//! The lab's etcd, through its JSON gateway.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

pub fn get(lab: &Lab, key: &str) -> Vec<u8> {
    let answer = call(lab, "range", &json!({"key": STANDARD.encode(key)}).to_string());
    STANDARD.decode(answer["kvs"][0]["value"].as_str().unwrap()).unwrap()
}

pub fn put(lab: &Lab, entries: &[(String, Vec<u8>)]) {
    let request = |(key, value): &(String, Vec<u8>)| json!({"requestPut": {"key": STANDARD.encode(key), "value": STANDARD.encode(value)}});
    let requests: Vec<_> = entries.iter().map(request).collect();
    assert_eq!(call(lab, "txn", &json!({"success": requests}).to_string())["succeeded"], true);
}

fn call(lab: &Lab, method: &str, body: &str) -> Value {
    let mut curl = lab.command("curl");
    curl.args(["-sS", "--fail-with-body", "--data-binary", "@-", &format!("https://127.0.0.1:2379/v3/kv/{method}")]);
    for (flag, file) in [("--cacert", "ca.crt"), ("--cert", "server.crt"), ("--key", "server.key")] {
        curl.arg(flag).arg(lab.dir().join("pki").join(file));
    }
    run_with_input(&mut curl, body).exits(0).json()
}
