//! After `uninstall`, every running pod can still be deleted.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Host, ORIGINAL};
use crate::support::{Network, subnets};

/// Each place where a config may wait for a DEL, with the config as it is wrapped there.
pub fn saved_forms(version: &str, ipam: Value) -> [(&'static str, Value); 5] {
    let mut plugin = json!({"name": "pods", "type": "bridge", "ipam": ipam});
    let list = json!({"cniVersion": version, "name": "pods", "plugins": [plugin]});
    plugin["cniVersion"] = version.into();
    let encoded = |config: &Value| BASE64_STANDARD.encode(config.to_string());
    let result = json!({"kind": "cniCacheV1", "config": encoded(&list)});
    [
        ("cache/results/pods-c0ffee-eth0", result),
        ("cache/multus/c0ffee", json!([{"Bytes": encoded(&plugin)}])),
        (
            "net.d/00-multus.conf",
            json!({"type": "multus", "delegates": [list]}),
        ),
        ("cache/flannel/c0ffee", plugin),
        ("net.d/10-pods.conflist", list),
    ]
}

#[test]
fn a_del_that_replays_the_type_podlease_still_frees_its_lease() {
    let host = Host::with_host_local();
    host.swap().run().ok();
    let mut net = Network::new(json!({}));
    net.config["ipam"]["podCIDRFile"] = net.scratch_file("cidrs", subnets::V4).into();
    let plugin = host.path("bin/podlease");
    net.add("web").binary(&plugin).run().address();

    host.uninstall().run().ok();
    net.del("web").binary(&plugin).run().ok();
    assert_eq!(net.leased(), [""; 0]);
}

#[test]
fn host_local_does_not_come_back_while_its_del_would_reject_a_config() {
    let rejected = [
        json!({"type": "host-local", "PodCidrFile": "/run/x"}),
        json!({"type": "host-local", "subnet": "10.0.0.2/31"}),
        json!({"type": "host-local", "perNode": {"subnet": "10.0.0.0/20", "clusterCIDR": "10.1.0.0/16"}}),
        json!({"type": "host-local", "subnet": "10.0.0.0/24", "gateway": "none"}),
        json!({"type": "host-local", "ranges": [[{"subnet": "10.0.0.0/24", "gateway": "none"}]]}),
        json!({"type": "host-local", "ranges": [[{"subnet": "10.0.0.0/24"}], [{"subnet": "fd00::1/128"}]]}),
    ];
    for (place, config) in rejected
        .into_iter()
        .flat_map(|ipam| saved_forms("1.0.0", ipam))
    {
        let host = Host::with_host_local();
        host.swap().run().ok();
        let saved = host.write(place, config.to_string());

        let stderr = host.uninstall().run().exits(1).stderr;
        assert!(stderr.contains(place), "{stderr}");
        assert!(host.holds_podlease("bin/host-local"));

        fs::remove_file(saved).unwrap();
        host.uninstall().run().ok();
        assert_eq!(host.read("bin/host-local"), ORIGINAL);
    }
}

#[test]
fn purge_is_refused_whole_while_a_config_calls_podlease() {
    for (place, config) in saved_forms("1.0.0", json!({"type": "podlease"})) {
        let host = Host::with_host_local();
        host.swap().run().ok();
        host.write(place, config.to_string());

        let stderr = host.uninstall().arg("--purge").run().exits(1).stderr;
        assert!(stderr.contains(place), "{stderr}");
        assert!(host.holds_podlease("bin/host-local") && host.holds_podlease("bin/podlease"));

        host.uninstall().args(["--purge", "--force"]).run().ok();
        assert_eq!(host.names("bin"), ["host-local"]);
        assert!(host.path(place).exists());
    }
}

#[test]
fn a_saved_config_is_read_as_the_plugin_reads_it() {
    for config in [
        r#"{"ipam": {"type": "host-local"}, "ipam": {"podCIDRFile": "/run/x"}}"#,
        r#"{"ipam": {"Type": "other", "type": "host-local", "podCIDRFile": "/run/x"}}"#,
        r#"{"note": "\ud800", "ipam": {"type": "host-local", "podCIDRFile": "/run/x"}}"#,
        r#"{"type": "flannel", "ipam": {"podCIDRFile": "/run/x"}}"#,
    ] {
        let host = Host::with_host_local();
        host.swap().run().ok();
        host.write("cache/flannel/c0ffee", config);
        host.uninstall().run().exits(1);
    }
}

#[test]
fn files_that_need_no_podlease_are_no_obstacle() {
    let host = Host::with_host_local();
    host.swap().run().ok();
    for (place, config) in saved_forms(
        "1.0.0",
        json!({"type": "host-local", "subnet": "10.0.0.0/30"}),
    ) {
        host.write(place, config.to_string());
    }
    host.write("net.d/old.conf.bak", r#"{"ipam": {"type": "podlease"}}"#);
    host.write("cache/results/torn", r#"{"config": "e"#);
    let bottomless = r#"{"plugins":["#.repeat(10_000) + &"]}".repeat(10_000);
    host.write("cache/results/deep", bottomless);
    host.write("cache/bin/program", vec![0; 5 << 20]);
    host.write("cache/networks/pods/10.0.0.2", "podlease\r\neth0");

    host.uninstall().arg("--purge").run().ok();
    assert_eq!(host.names("bin"), ["host-local"]);
}
