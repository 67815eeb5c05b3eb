//! Only what changes the running values restarts the kubelet, and what is not in effect is named.

use super::{NO_CGROUPS, dry_run, restart_with_flags};
use crate::support::annotations as a;
use crate::support::*;

#[test]
fn the_same_meaning_restarts_nothing_and_what_beats_a_field_is_named() {
    let lab = Lab::up(1);
    lab.install_api();
    let node = lab.node(1);
    let theirs = format!("{DROP_IN_DIR}/50-theirs.conf");
    node.write(&theirs, overlay("kubeAPIBurst: 70\nstaticPodURLHeader: {Authorization: [hunter2]}"));
    restart_with_flags(&node, &format!("{NO_CGROUPS} --config-dir={DROP_IN_DIR} --max-pods=29"));
    node.install_agent();
    node.desire(&machine_config("base", BASE_CONF));
    node.wait_done("base");
    let kubelet = node.kubelet_pid();

    let as_json = serde_saphyr::from_str::<Value>(BASE_CONF).unwrap().to_string();
    for (name, conf) in [
        ("comment", kubelet_conf("# Reviewed.")),
        ("json", as_json),
        ("defaults", kubelet_conf("readOnlyPort: 0\nsyncFrequency: 60s\nclusterDomain: \"\"")),
    ] {
        node.desire(&machine_config(name, &conf));
        assert_eq!(node.wait_done(name).get(a::CONFIG_HASH), hash_of(&conf));
        assert_eq!((node.read(KUBELET_CONF), node.kubelet_pid()), (conf, kubelet));
    }

    let in_vain = kubelet_conf("maxPods: 12\nkubeAPIBurst: 60");
    let plan = dry_run(&node, &in_vain);
    let expected = json!([{"field": "kubeAPIBurst", "by": theirs}, {"field": "maxPods", "by": "--max-pods=29"}]);
    assert_eq!([&plan["overridden"], &plan["changes"], &plan["disruption"]], [&expected, &json!([]), &json!("none")]);
    let text = node.agent_with_input(&["apply", "-", "--dry-run"], &in_vain).exits(0);
    text.says("maxPods is overridden by --max-pods=29");
    node.desire(&machine_config("in-vain", &in_vain));
    let overridden = format!("kubeAPIBurst ({theirs}), maxPods (--max-pods=29)");
    assert_eq!(node.wait_done("in-vain").get(a::OVERRIDDEN), overridden);
    assert_eq!((node.max_pods(), node.kubelet_pid()), (29, kubelet));

    let explain = |field| node.agent(&["explain", field, "-o", "json"]).exits(0).json()["fields"][0].take();
    let expected = json!({
        "field": "maxPods", "value": 29, "source": "--max-pods=29", "beats": [{"value": 12, "source": KUBELET_CONF}],
        "default": 110, "running": 29, "verdict": "confirmed", "askedBy": null,
    });
    assert_eq!(explain("maxPods"), expected);
    assert_eq!(explain("kubeAPIBurst")["source"], theirs);
    assert_eq!(explain("cgroupDriver")["verdict"], "unverified");
    node.agent(&["explain", "maxPods"]).exits(0).says(&format!("12 in {KUBELET_CONF}"));
    node.agent(&["explain", "maxpods"]).exits(2).says("did you mean maxPods?");
    for arguments in [&["explain"][..], &["explain", "--all", "-o", "json"], &["explain", "staticPodURLHeader"]] {
        let said = node.agent(arguments).exits(0).says("<masked>").to_string();
        assert!(!said.contains("hunter2"), "{said}");
    }

    // /configz cannot be believed on the cgroup driver, so nothing is concluded from it.
    node.settings("allow = ['cgroupDriver']");
    node.desire(&machine_config("driver", &BASE_CONF.replace("systemd", "cgroupfs")));
    let done = node.wait_done("driver");
    assert_eq!([done.get(a::UNVERIFIED), done.get(a::OVERRIDDEN)], ["cgroupDriver", ""]);

    node.sh("systemctl stop kubelet-agent");
    node.write(&theirs, overlay("kubeAPIBurst: 71"));
    node.agent(&["explain", "kubeAPIBurst"]).exits(0).says("70 (differs)").says("changed since the kubelet started");
    node.sh("systemctl stop kubelet");
    node.agent(&["explain", "maxPods"]).exits(0).says("--max-pods=29").says("unverified");
}
