//! DEL frees one attachment, and needs next to nothing to do so.

use std::fs;

use serde_json::json;

use super::{dual_stack_network, for_each, tiny_network};
use crate::support::{Network, Node, needs};

#[test]
fn it_frees_its_own_attachment_and_no_other() {
    let net = dual_stack_network();
    for (id, ifname) in [("a", "eth0"), ("a", "eth01"), ("ab", "eth0"), ("A", "eth0")] {
        net.add(id)
            .ifname(ifname)
            .for_pod("shop", "cart")
            .run()
            .ok();
    }
    let mut expected = net.leases();
    expected.retain(|_, owner| owner != "a\r\neth0");
    assert_eq!(expected.len(), 6);
    for _ in 0..2 {
        net.del("a").for_pod("shop", "cart").run().ok();
        assert_eq!(net.leases(), expected);
    }
}

#[test]
fn it_succeeds_without_a_store_or_a_namespace() {
    let net = tiny_network();
    net.del("stranger").run().ok();
    net.add("a").run().ok();
    net.del("a").without_env("CNI_NETNS").run().ok();
    assert!(net.leases().is_empty());
}

#[test]
fn it_ignores_every_fault_in_the_ipam_config() {
    let faults = [
        json!({}),
        json!({"subnet": "usePodCidr"}),
        json!({"subnet": "203.0.113.1/24"}),
        json!({"subnet": "10.9.0.0/24"}),
        json!({"subnet": 7, "ranges": "all", "routes": [7], "resolvConf": {}, "type": 7}),
        json!({"ranges": [[{"subnet": "0.0.0.0/0"}], [{"subnet": "::/0"}]]}),
        json!({"ranges": [[{"subnet": "10.1.0.0/24"}], [{"subnet": "10.1.0.0/24"}], []]}),
        json!({"podCIDRFile": "/nonexistent", "exclude": ["x"], "maxLeases": -1}),
        json!({"reuseDelay": "soon", "reclaim": "always", "statusWhenFull": 7, "lockTimeout": []}),
    ];
    for_each(faults, |fault| {
        let net = tiny_network();
        net.add("a").run().ok();
        let mut ipam = fault.clone();
        ipam["dataDir"] = json!(net.data_dir());
        net.del("a").with("ipam", ipam).run().ok();
        assert!(net.leases().is_empty());
    });
}

#[test]
fn it_ignores_every_fault_in_what_the_runtime_adds() {
    let net = dual_stack_network();
    let calls = [
        net.del("a").cni_args("IP=nonsense;;=;x"),
        net.del("a")
            .with("runtimeConfig", json!({"ips": ["x"], "ipRanges": 7})),
        net.del("a").with("args", 7).with("prevResult", "x"),
        net.del("a")
            .with("cniVersion", "0.2.0")
            .with_ipam("subnet", "10.9.0.0/24"),
    ];
    for del in calls {
        net.add("a").run().ok();
        del.run().ok();
        assert!(net.leases().is_empty());
    }
}

#[test]
fn it_works_on_a_full_disk() {
    needs!(Node);
    let node = Node::boot();
    let net = Network::on(&node, json!({"subnet": "10.1.0.0/24"}));
    let dir = net.data_dir().display().to_string();
    node.sh(&format!(
        "mkdir {dir}; mount -t tmpfs -o size=256k,nr_inodes=64 tmpfs {dir}"
    ));
    net.add("a").run().ok();
    net.add("b").run().ok();
    node.sh(&format!(
        "cd {dir}; rm -r .podlease; cat /dev/zero >filler || true
        n=0; while touch filler$n; do n=$((n + 1)); done"
    ));

    net.del("stranger").run().ok();
    net.del("stranger").with("name", "never-used").run().ok();
    net.del("a").run().ok();
    assert_eq!(net.leased(), ["10.1.0.3"]);
}

/// containerd takes a failed DEL for a success if its text says that something was not found.
#[test]
fn a_real_failure_is_reported_and_does_not_read_as_a_missing_lease() {
    needs!(Node);
    let node = Node::boot();
    let net = Network::on(&node, json!({"subnet": "10.1.0.0/24"}));
    net.add("a").run().ok();
    let dir = net.data_dir().display().to_string();
    node.sh(&format!("mount --bind -o ro {dir} {dir}"));

    let failure = net.del("a").run().failure();
    assert_eq!(failure.code, 5);
    let text = failure.text().to_lowercase();
    assert!(text.contains("read-only"), "{text}");
    assert!(
        !text.contains("not found") && !text.contains("no such file"),
        "{text}"
    );
    assert!(fs::exists(net.lease_dir().join("10.1.0.2")).unwrap());
}
