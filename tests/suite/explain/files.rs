//! The runtime cannot use the config, or uses another.

use serde_json::{Value, json};

use super::{BIN_DIR, CONF_DIR, Host, bridged, finds, flannel, listed, pods, with};
use crate::support::{needs, peer, podlease};

const NO_NETWORK: &str = "note not-checked";

fn multus(keys: Value) -> Value {
    with(
        json!({"cniVersion": "1.0.0", "name": "multi", "type": "multus"}),
        keys,
    )
}

#[test]
fn the_extension_must_suit_the_content_and_the_advice_mends_it() {
    needs!(Node, Peer("bridge"));
    let (one, list) = (pods(), listed(&pods(), &[]));
    for (file, config, more) in [
        ("10-pods.conf", &list, None),
        ("10-pods.json", &list, None),
        ("10-pods.conflist", &one, None),
        ("10-pods.conflist.txt", &list, Some(NO_NETWORK)),
        ("10-pods.yaml", &one, Some(NO_NETWORK)),
    ] {
        let host = Host::new();
        host.configure(file, config);
        let report = host.finds(&Vec::from_iter(["wrong-extension"].into_iter().chain(more)));
        host.node.sh(report.command("mv"));
        host.finds(&[]);
    }
}

#[test]
fn backups_drop_ins_and_other_programs_files_are_no_fault() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&pods());
    let invalid = bridged("old", "10.61.0.5/24");
    host.configure("05-old.conf.bak", &invalid);
    host.configure("backup/05-old.conf", &invalid);
    host.configure(
        "whereabouts.d/whereabouts.conf",
        r#"{"datastore": "kubernetes"}"#,
    );
    host.configure(
        "20-side.conflist",
        r#"{"cniVersion": "1.1.0", "name": "side"}"#,
    );
    host.configure("side/bridge.conf", r#"{"type": "bridge"}"#);
    host.finds(&[]);
}

#[test]
fn a_byte_order_mark_stops_the_runtime() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    host.configure("10-pods.conf", format!("\u{feff}{}", pods()));
    host.finds(&["invalid-config"]).says("plain UTF-8");
    host.configure("10-pods.conf", format!("\r\n{}\r\n", pods()));
    host.finds(&[]);
}

#[test]
fn a_stock_config_in_front_of_the_clusters() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    host.start_flannel();
    host.configure("20-flannel.conflist", flannel());
    host.configure("90-stock.conf", bridged("stock", "10.88.0.0/16"));
    host.finds(&[]);
    host.node
        .sh(&format!("cd {CONF_DIR}; mv 90-stock.conf 100-stock.conf"));
    host.finds(&["shadowed-config"]).says(
        "pods use /run/net.d/100-stock.conf, which comes first, and not /run/net.d/20-flannel",
    );
}

#[test]
fn between_equals_the_winner_is_named_and_the_losers_faults_are_notes() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&pods());
    host.configure("20-other.conf", bridged("other", "10.88.0.0/16"));
    host.finds(&["note shadowed-config"]);

    host.install("calico");
    host.configure("10-pods.conf", with(pods(), json!({"type": "calico"})));
    host.configure("20-flannel.conflist", flannel());
    host.finds(&[
        "note shadowed-config",
        "note missing-plugin",
        "note no-pod-cidr",
    ])
    .never_says("20-other");
}

#[test]
fn a_plugin_that_is_missing_misspelt_or_cannot_run() {
    needs!(Node, Peer("bridge"), Peer("portmap"));
    let host = Host::new();
    let check = |config, expected: &[&str]| {
        host.configure("10-pods.conflist", config);
        host.finds(expected)
    };
    check(listed(&pods(), &["portmap"]), &[]);
    check(listed(&pods(), &["portmpa"]), &["missing-plugin"]).says("did you mean portmap?");
    for impossible in ["../bin/portmap", "..", "port\0map", &"p".repeat(300)] {
        check(listed(&pods(), &[impossible]), &["missing-plugin"]);
    }
    let misspelt = with(pods(), json!({"ipam": {"type": "host_local"}}));
    check(listed(&misspelt, &[]), &["missing-plugin", NO_NETWORK]).says("did you mean host-local?");

    host.start_flannel();
    check(flannel(), &[]);
    host.node.sh(&format!(
        "cd {BIN_DIR}; rm host-local portmap; echo half >portmap"
    ));
    check(flannel(), &["missing-plugin"; 2])
        .says("the plugin host-local, which is not in /run/bin")
        .says("/run/bin/portmap, which is empty or not executable");
}

#[test]
fn antrea_needs_no_host_local_on_the_node() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    host.install("antrea");
    host.node.sh(&format!("rm {BIN_DIR}/host-local"));
    let antrea = json!({"cniVersion": "0.3.0", "name": "antrea", "type": "antrea", "ipam": {"type": "host-local"}});
    host.configure("10-antrea.conf", antrea);
    let report = host.doctor().run().ok().stdout;
    assert!(!report.contains("missing-plugin"), "{report}");
}

#[test]
fn a_version_that_a_plugin_lacks() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    let script = r#"#!/bin/sh
        echo '{"supportedVersions": ["0.3.1", "0.4.0"]}'"#;
    host.configure("/run/bin/old", script);
    host.node
        .sh("chmod +x /run/bin/old; cp /bin/false /run/bin/mute");
    let check = |versions, expected: &[&str]| {
        let config = with(listed(&pods(), &["old", "mute"]), versions);
        host.configure("10-pods.conflist", config);
        host.finds(expected)
    };
    check(json!({}), &["wrong-plugin"])
        .says("cniVersion 1.0.0, which /run/bin/old does not support")
        .says("such as 0.4.0");
    check(json!({"cniVersion": "0.4.0"}), &[]);
    // An older runtime ignores the list.
    check(
        json!({"cniVersion": "0.4.0", "cniVersions": ["1.0.0"]}),
        &[],
    );
    check(
        json!({"cniVersion": null, "cniVersions": ["1.0.0"]}),
        &["wrong-plugin"],
    );
}

#[test]
fn plugins_are_sought_in_the_flag_then_cni_path_then_the_usual_places() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&with(pods(), json!({"type": "exotic"})));
    let doctor = || podlease(["doctor", "--conf-dir", CONF_DIR]).on(&host.node);
    let usual = "/var/lib/rancher/k3s/data/cni";
    host.node.sh(&format!(
        "mkdir -p {usual}; cp -d {BIN_DIR}/host-local {usual}"
    ));
    finds(doctor(), &["missing-plugin"]).says("give --bin-dir");
    host.node.sh(&format!("ln -s /bin/sh {usual}/exotic"));
    finds(doctor(), &[]);
    finds(doctor().env("CNI_PATH", BIN_DIR), &["missing-plugin"]);
    let both = format!("{BIN_DIR}:{usual}");
    finds(doctor().env("CNI_PATH", &both), &[]);
    finds(host.doctor().env("CNI_PATH", &both), &["missing-plugin"]);
    finds(host.doctor().args(["--bin-dir", usual]), &[]);
    let ran = doctor().args(["--bin-dir", "/run/none"]).run().exits(2);
    assert!(ran.stderr.contains("cannot read /run/none"), "{ran:#?}");
}

#[test]
fn a_container_is_not_misled_by_what_it_does_not_mount() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&with(
        pods(),
        json!({"ipam": {"resolvConf": "/run/dns/resolv.conf"}}),
    ));
    host.configure("/run/dns/resolv.conf", "");
    let script =
        format!("for it in /run/dns {BIN_DIR}; do mount -t tmpfs tmpfs $it; done; exec \"$@\"");
    finds(
        host.doctor()
            .under(["unshare", "--mount", "sh", "-ec", &script, "sh"]),
        &[],
    );
}

#[test]
fn a_link_that_leads_nowhere_is_missing_only_on_the_node() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&pods());
    host.node
        .sh(&format!("ln -sf /run/data/cni {BIN_DIR}/bridge"));
    host.finds(&["missing-plugin"]);
    finds(host.doctor().under(["unshare", "--mount"]), &[]);
}

#[test]
fn a_config_that_needs_podlease_where_host_local_is_back() {
    needs!(Node, HostLocal, Peer("bridge"));
    let config = with(
        pods(),
        json!({"ipam": {"subnet": null, "podCIDRFile": "/run/cidrs"}}),
    );
    let host = Host::with(&config);
    host.configure("/run/cidrs", super::SUBNET);
    host.finds(&[]);
    host.node.sh(&format!(
        "ln -sf {} {BIN_DIR}",
        peer("host-local").display()
    ));
    host.start(&config, "a")
        .fails_with("no IP ranges specified");
    host.finds(&["wrong-plugin"])
        .says("install --as-host-local");
    host.configure("10-pods.conf", pods());
    host.finds(&[]);
}

#[test]
fn a_file_that_a_config_names() {
    needs!(Node, Peer("bridge"));
    let calico = json!({"type": "calico", "kubernetes": {"kubeconfig": "/run/named"}});
    for config in [
        with(pods(), json!({"ipam": {"resolvConf": "/run/named"}})),
        with(pods(), calico),
        multus(json!({"readinessindicatorfile": "/run/named", "delegates": [pods()]})),
    ] {
        let host = Host::with(&config);
        host.install("calico multus");
        host.finds(&["missing-file"]).says("names /run/named");
        host.configure("/run/named", "");
        host.finds(&[]);
    }
}

#[test]
fn flannels_subnet_file_is_gone() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    host.start_flannel();
    host.configure("10-flannel.conflist", flannel());
    host.start(&bridged("cbr0", super::SUBNET), "a").ok();
    host.finds(&[]);
    host.node.sh("rm -r /run/flannel");
    host.finds(&["no-pod-cidr"])
        .says("flannel's subnet file /run/flannel/subnet.env does not exist");
}

#[test]
fn a_misspelt_or_misplaced_ipam_or_type() {
    needs!(Node, Peer("bridge"));
    let ipam = &pods()["ipam"];
    for (change, check, words) in [
        (
            json!({"ipam": null, "ipma": ipam}),
            "no-ipam",
            "did you mean ipam?",
        ),
        (
            json!({"ipam": null, "addresses": ipam}),
            "no-ipam",
            "addresses is ignored",
        ),
        (
            json!({"ipam": {"type": null, "tpye": "podlease"}}),
            "no-ipam",
            "type for tpye?",
        ),
        (
            json!({"ipam": null, "ipMasq": true}),
            "no-ipam",
            "has no ipam",
        ),
        (
            json!({"ipam": null, "type": "loopback"}),
            "no-ipam",
            "loopback plugin",
        ),
        (
            json!({"ipam": null, "type": null, "plugin": []}),
            "invalid-config",
            "plugins for plugin?",
        ),
    ] {
        Host::with(&with(pods(), change))
            .finds(&[check, NO_NETWORK])
            .says(words);
    }
    let host = Host::with(&with(pods(), json!({"type": null, "typ": "bridge"})));
    host.finds(&["invalid-config"])
        .says("did you mean type for typ?");

    host.start_flannel();
    let inside =
        json!({"name": "cbr0", "type": "flannel", "delegate": {"ipam": {"type": "podlease"}}});
    host.configure("10-pods.conf", inside);
    host.finds(&["invalid-config"])
        .says("flannel refuses delegate.ipam");
    host.configure(
        "10-pods.conf",
        multus(json!({"delegates": [flannel(), {"plugins": []}]})),
    );
    host.install("multus");
    host.finds(&["invalid-config"])
        .says("list of plugins is empty");
}

#[test]
fn configs_nested_in_multus_or_in_nerdctls_directories_are_read() {
    needs!(Node, Peer("bridge"));
    let side = |subnet| with(bridged("side", subnet), json!({"bridge": "side0"}));
    let without_ipam = json!({"name": "l2", "type": "bridge", "bridge": "l2", "ipam": {}});
    for (subnet, expected) in [
        ("10.62.0.0/24", &[][..]),
        ("10.62.0.5/24", &["invalid-config"]),
    ] {
        let delegates = json!([pods(), listed(&side(subnet), &[]), without_ipam]);
        let host = Host::with(&multus(json!({"delegates": delegates})));
        host.install("multus");
        host.finds(expected);

        let host = Host::with(&pods());
        host.configure("default/nerdctl-side.conflist", listed(&side(subnet), &[]));
        host.finds(expected);
    }
}

#[test]
fn the_config_to_which_multus_hands_on_is_the_one_that_counts() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&pods());
    host.install("multus multus-shim flannel");
    host.configure("20-flannel.conflist", flannel());
    for keys in [
        json!({"type": "multus-shim", "clusterNetwork": "/host/etc/cni/net.d/20-flannel.conflist"}),
        json!({"clusterNetwork": "cbr0", "delegates": [bridged("ignored", "invalid")]}),
    ] {
        host.configure("00-multus.conf", multus(keys));
        host.finds(&["no-pod-cidr"]).says("20-flannel.conflist");
    }
}

#[test]
fn having_checked_nothing_is_no_success() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    host.finds(&[NO_NETWORK]);
    host.configure(
        "10-pods.conf",
        with(pods(), json!({"ipam": {"type": "static"}})),
    );
    host.finds(&[NO_NETWORK])
        .says("pods use /run/net.d/10-pods.conf");
}

#[test]
fn pods_have_leases_but_the_config_is_gone() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    let doctor = || host.doctor().args(["--data-dir", "/var/lib/cni/networks"]);
    // Nomad keeps its config in memory, and names no pod.
    let nomad = with(bridged("nomad", "10.62.0.0/24"), json!({"bridge": "nomad"}));
    host.node.pod("task");
    host.call("ADD", &nomad, "task").cni_args("").run().ok();
    finds(doctor(), &[]);
    host.start(&pods(), "a").ok();
    finds(doctor(), &["no-config"]);
}
