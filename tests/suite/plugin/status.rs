//! STATUS says whether an ADD could be served, as far as that is worth evicting pods for.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{fill, for_each, tiny_network};
use crate::support::{Call, Network, Node, needs, podlease_bin, subnets};

#[test]
fn it_fails_exactly_while_the_pool_is_full() {
    let net = tiny_network();
    net.status().run().ok();
    fill(&net, 4);
    net.status().run().ok();
    net.add("last").run().ok();

    let before = net.files();
    assert_eq!(
        net.status()
            .run()
            .fails_with("no IP addresses available")
            .code,
        50
    );
    assert_eq!(net.files(), before);

    net.del("last").run().ok();
    net.status().run().ok();
}

#[test]
fn one_full_range_set_is_enough_to_fail() {
    let ranges = json!([[{"subnet": subnets::V6}], [{"subnet": "203.0.113.0/30"}]]);
    let net = Network::new(json!({"ranges": ranges}));
    net.add("a").run().ok();
    assert_eq!(net.status().run().failure().code, 50);
}

#[test]
fn a_stale_lease_counts_as_free_and_is_left_in_place() {
    let net = tiny_network();
    fill(&net, 4);
    net.plant("203.0.113.6", "");
    net.status().run().ok();
    assert_eq!(net.leases().len(), 5);
    assert_eq!(
        net.status()
            .with_ipam("reclaim", "never")
            .run()
            .failure()
            .code,
        50
    );
}

#[test]
fn leases_outside_the_ranges_do_not_count() {
    let net = tiny_network();
    fill(&net, 5);
    net.status()
        .with_ipam("subnet", "198.51.100.0/29")
        .run()
        .ok();
}

#[test]
fn it_passes_with_no_ranges() {
    let net = tiny_network();
    fill(&net, 5);
    net.status()
        .with("ipam", json!({"dataDir": net.data_dir()}))
        .run()
        .ok();
}

/// The code with which it fails.
fn code(status: Call) -> Option<u64> {
    let reply = status.run();
    (!reply.succeeded()).then(|| reply.failure().code.into())
}

/// Under either name, STATUS fails if the config asks for that, and only then.
#[track_caller]
fn assert_fails_only_on_request(status: &Call) {
    for plugin in ["podlease", "host-local"] {
        for (setting, expected) in [
            (None, None),
            (Some("ready"), None),
            (Some("fail"), Some(50)),
        ] {
            let status = status.clone().with_ipam("type", plugin);
            let found = code(status.with_ipam("statusWhenFull", setting));
            assert_eq!(found, expected, "{plugin} with {setting:?}");
        }
    }
}

#[test]
fn a_full_pool_fails_it_only_on_request() {
    let net = tiny_network();
    fill(&net, 4);
    assert_fails_only_on_request(&net.status().with_ipam("maxLeases", 4));
    net.add("last").run().ok();
    assert_fails_only_on_request(&net.status());
}

#[test]
fn a_full_disk_fails_it_only_on_request() {
    needs!(Node);
    // With no room for the directory, for the lock, for a lease's inode, and for its content.
    let cases = [
        ("nr_inodes=1", "true"),
        ("nr_inodes=2", "true"),
        ("nr_inodes=3", "true"),
        ("size=64k", "! cat /dev/zero >filler"),
    ];
    for_each(cases, |(limit, script)| {
        let node = Node::boot();
        let net = Network::on(&node, json!({"subnet": "10.77.0.0/24"}));
        let data = net.data_dir().display().to_string();
        node.sh(&format!(
            "mkdir {data}; mount -t tmpfs -o {limit} small {data}; cd {data}; {script}"
        ));
        assert_fails_only_on_request(&net.status());
    });
}

/// A STATUS in which every such system call fails.
fn with_fault(net: &Network, call: &str, errno: &str) -> Call {
    let inject = format!("inject={call}:error={errno}");
    net.status()
        .under(["strace", "-o", "/dev/null", "-e", &inject])
}

#[test]
fn a_quota_counts_as_a_full_disk() {
    needs!(Tool("strace"));
    assert_fails_only_on_request(&with_fault(&tiny_network(), "?mkdir,mkdirat", "EDQUOT"));
}

#[test]
fn a_look_that_runs_out_of_a_resource_is_no_failure() {
    needs!(Node, Tool("strace"));
    let node = Node::boot();
    let net = Network::on(&node, json!({"subnet": "10.77.0.0/30"}));
    net.add("a").run().ok();
    assert_eq!(code(with_fault(&net, "flock", "ENOLCK")), None);
    node.sh(&format!("rm {}/10.*", net.lease_dir().display()));
    assert_eq!(code(with_fault(&net, "socket", "EMFILE")), None);
}

#[test]
fn a_broken_node_fails_it_but_never_under_the_name_host_local() {
    let net = tiny_network();
    let alias = net.scratch().join("host-local");
    symlink(podlease_bin(), &alias).unwrap();
    let file = net.scratch_file("withheld", "# not yet");
    let cases = [
        ("subnet", json!("nonsense"), 7),
        ("reclaim", json!("always"), 7),
        ("statusWhenFull", json!("maybe"), 7),
        ("dataDir", json!(7), 6),
        ("dataDir", json!(file), 50),
        ("resolvConf", json!("/nonexistent"), 50),
        ("podCIDRFile", json!("/nonexistent"), 50),
        ("podCIDRFile", json!(file), 50),
    ];
    for_each(cases, |(key, value, expected)| {
        for setting in [None, Some("fail")] {
            let status = net.status().with_ipam("statusWhenFull", setting);
            let status = status.with_ipam(key, value.clone());
            assert_eq!(code(status.clone()), Some(*expected));
            assert_eq!(code(status.clone().with_ipam("type", "host-local")), None);
            assert_eq!(code(status.binary(&alias)), None);
        }
    });
    let status = net.status().binary(&alias);
    assert_eq!(code(status.clone().with("ipam", Value::Null)), None);
    // host-local refuses these before it looks at the verb.
    assert_eq!(code(status.clone().with("name", Value::Null)), Some(7));
    assert_eq!(code(status.with("cniVersion", "1.0.0")), Some(1));
}
