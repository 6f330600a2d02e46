//! `uninstall` also finds the configs that lie one directory deeper than the usual ones.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Host;

/// Multus's cache, cri-dockerd's, and nerdctl's config for one namespace of containerd.
fn nested_forms(ipam: Value) -> [(&'static str, String); 3] {
    let list = json!({"name": "pods", "plugins": [{"type": "bridge", "ipam": ipam}]}).to_string();
    let saved = json!({"kind": "cniCacheV1", "config": BASE64_STANDARD.encode(&list)}).to_string();
    [
        ("cache/multus/results/pods-c0ffee-net1", saved.clone()),
        ("cache/cache/results/pods-c0ffee-eth0", saved),
        ("net.d/default/nerdctl-pods.conflist", list),
    ]
}

#[test]
fn a_nested_config_that_needs_podlease_stops_the_step_that_would_strand_its_pod() {
    let cases = [
        (
            json!({"type": "host-local", "podCIDRFile": "/run/x"}),
            &[][..],
        ),
        (json!({"type": "podlease"}), &["--purge"]),
    ];
    for (ipam, flags) in cases {
        for (place, content) in nested_forms(ipam) {
            let host = Host::with_host_local();
            host.swap().run().ok();
            let file = host.write(place, content);

            let stderr = host.uninstall().args(flags).run().exits(1).stderr;
            assert!(stderr.contains(place), "{stderr}");
            assert!(host.holds_podlease("bin/host-local"));

            fs::remove_file(file).unwrap();
            host.uninstall().args(flags).run().ok();
        }
    }
}

#[test]
fn nested_files_that_need_no_podlease_are_no_obstacle() {
    let host = Host::with_host_local();
    host.swap().run().ok();
    for (place, content) in nested_forms(json!({"type": "host-local", "subnet": "10.0.0.0/24"})) {
        host.write(place, content);
    }
    host.write(
        "cache/flannel/results",
        "a file, of a container with that id",
    );
    host.write("net.d/backup/old.conf", r#"{"ipam": {"type": "podlease"}}"#);

    host.uninstall().arg("--purge").run().ok();
    assert_eq!(host.names("bin"), ["host-local"]);
}
