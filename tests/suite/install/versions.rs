//! Neither command leaves a node with a plugin that lacks its config's `cniVersion`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::stranding::saved_forms;
use super::{Host, plugin_of};
use crate::support::{Node, Plugin, needs};

fn list(version: &str, ipam: &str) -> String {
    let plugins = [json!({"type": "ptp", "ipam": {"type": ipam, "subnet": "10.0.0.0/24"}})];
    json!({"cniVersion": version, "name": "pods", "plugins": plugins}).to_string()
}

#[test]
fn an_original_that_lacks_the_version_of_a_current_or_saved_config_does_not_come_back() {
    let ipam = json!({"type": "host-local", "subnet": "10.0.0.0/24"});
    for (version, status) in [("1.0.0", 0), ("1.1.0", 1)] {
        for (place, config) in saved_forms(version, ipam.clone()) {
            let host = Host::bare();
            host.write_program("bin/host-local", plugin_of(&["0.4.0", "1.0.0"]));
            host.swap().run().ok();
            host.write(place, config.to_string());

            let stderr = host.uninstall().run().exits(status).stderr;
            let is_refused = status == 1;
            assert_eq!(host.holds_podlease("bin/host-local"), is_refused);
            let is_named = stderr.contains(place) && stderr.contains("it supports 1.0.0");
            assert_eq!(is_named, is_refused, "{stderr}");
            host.uninstall().arg("--force").run().ok();
            assert!(!host.holds_podlease("bin/host-local"));
        }
    }
}

#[test]
fn an_original_that_gives_no_answer_comes_back_with_a_remark() {
    let host = Host::with_host_local();
    host.swap().run().ok();
    host.write("net.d/10-pods.conflist", list("1.1.0", "host-local"));
    let stdout = host.uninstall().run().ok().stdout;
    assert!(stdout.contains("cannot tell which cniVersion"), "{stdout}");
    assert!(!host.holds_podlease("bin/host-local"));
}

#[test]
fn a_config_needs_its_version_of_each_plugin_but_the_one_that_is_swapped() {
    let host = Host::bare();
    host.write_program("bin/host-local", plugin_of(&["1.0.0"]));
    host.write_program("bin/ptp", plugin_of(&["1.0.0", "1.1.0"]));
    let file = host.write("10-pods.conflist", list("1.1.0", "host-local"));
    let stderr = host
        .install()
        .arg("--conf")
        .arg(&file)
        .run()
        .exits(1)
        .stderr;
    assert!(stderr.contains("bin/host-local lacks"), "{stderr}");
    assert_eq!(host.names("net.d"), [""; 0]);

    host.swap().arg("--conf").arg(&file).run().ok();
    assert_eq!(host.names("net.d"), ["10-pods.conflist"]);
}

/// The real one, which is linked dynamically, through a link that only the node can follow.
#[test]
fn from_a_container_a_plugin_is_asked_in_the_nodes_root() {
    needs!(Node, HostLocal);
    let (node, host) = (Node::boot(), Host::bare());
    let real = Plugin::HostLocal.path();
    fs::create_dir(host.path("bin")).unwrap();
    symlink("/run/plugins/host-local", host.path("bin/host-local")).unwrap();
    node.sh(&format!(
        "mkdir /run/root && mount --rbind / /run/root && mount --make-rprivate /run/root &&
         mount -t tmpfs run /run/root/run && mkdir /run/root/run/plugins &&
         cp {} /run/root/run/plugins/host-local",
        real.display()
    ));
    host.write("net.d/10-pods.conflist", list("1.0.0", "host-local"));

    for (flags, can_tell) in [(&[][..], false), (&["--node-root=/run/root"], true)] {
        host.swap().run().ok();
        let ensure = host.command("ensure").arg("--host-local=restore");
        let ensure = ensure.arg("--cache-dir").arg(host.path("cache"));
        let stdout = ensure.args(flags).on(&node).run().ok().stdout;
        assert_eq!(!stdout.contains("cannot tell"), can_tell, "{stdout}");
        assert!(host.path("bin/host-local").is_symlink());
    }
}
