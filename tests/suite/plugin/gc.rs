//! GC frees what the runtime does not list, as far as that is safe.

use serde_json::{Value, json};

use super::{fill, for_each, tiny_network};
use crate::support::{Call, Network, Node, needs};

const KEYS: [&str; 2] = ["cni.dev/valid-attachments", "cni.dev/attachments"];

/// Leases of unknown state at .2 and .3, and a stale one, which names no owner, at .6.
fn network_with_leftovers() -> Network {
    let net = tiny_network();
    fill(&net, 2);
    net.plant("203.0.113.6", "");
    net
}

fn gc_without_a_list(net: &Network) -> Call {
    net.call("GC").with("cniVersion", "1.1.0")
}

#[test]
fn it_frees_what_is_not_listed_under_either_key() {
    for_each(KEYS, |key| {
        let net = network_with_leftovers();
        net.add("c1").ifname("net1").run().ok();
        let list = json!([
            {"containerID": "c1", "ifname": "eth0"},
            {"containerID": "never-added", "ifname": "eth0"},
        ]);
        gc_without_a_list(&net).with(key, list).run().ok();
        assert_eq!(net.leased(), ["203.0.113.3"]);
    });
}

#[test]
fn null_is_an_empty_list() {
    for_each([json!([]), Value::Null], |list| {
        let net = network_with_leftovers();
        gc_without_a_list(&net)
            .with(KEYS[0], list.clone())
            .run()
            .ok();
        assert!(net.leases().is_empty());
    });
}

#[test]
fn with_no_list_it_frees_only_stale_leases() {
    let net = network_with_leftovers();
    gc_without_a_list(&net).run().ok();
    assert_eq!(net.leased(), ["203.0.113.2", "203.0.113.3"]);
}

#[test]
fn unknown_leases_go_only_when_reclaim_is_auto() {
    let cases: [(_, &[&str]); 3] = [
        ("auto", &[]),
        ("reboot", &["203.0.113.2", "203.0.113.3"]),
        ("never", &["203.0.113.2", "203.0.113.3", "203.0.113.6"]),
    ];
    for_each(cases, |&(reclaim, left)| {
        let net = network_with_leftovers();
        net.gc(&[]).with_ipam("reclaim", reclaim).run().ok();
        assert_eq!(net.leased(), left);
    });
}

#[test]
fn a_malformed_list_frees_nothing() {
    let lists = [
        json!("c0"),
        json!({}),
        json!(["c0"]),
        json!([{"containerID": 7}]),
    ];
    for_each(lists, |list| {
        let net = network_with_leftovers();
        gc_without_a_list(&net)
            .with(KEYS[0], list.clone())
            .run()
            .failure();
        assert_eq!(net.leases().len(), 3);
    });
}

#[test]
fn it_needs_no_ranges_and_no_store() {
    tiny_network().gc(&[]).run().ok();

    let net = network_with_leftovers();
    let no_ranges = json!({"dataDir": net.data_dir()});
    net.gc(&["c0"]).with("ipam", no_ranges).run().ok();
    assert_eq!(net.leased(), ["203.0.113.2"]);
}

#[test]
fn a_lease_with_a_bare_id_is_kept_for_any_listed_interface() {
    let net = tiny_network();
    net.plant("203.0.113.2", "listed");
    net.plant("203.0.113.3", "unlisted");
    net.gc(&["listed"]).run().ok();
    assert_eq!(net.leased(), ["203.0.113.2"]);
}

#[test]
fn it_never_frees_a_live_lease() {
    needs!(Node);
    let node = Node::boot();
    let net = Network::on(&node, json!({"subnet": "10.1.0.0/24"}));
    net.add("has-namespace")
        .netns(node.pod("a").path())
        .run()
        .ok();
    net.add("has-address").run().ok();
    node.pod("b").add_address("eth0", "10.1.0.3/24");
    net.add("has-nothing").run().ok();

    net.gc(&[]).run().ok();
    assert_eq!(net.leased(), ["10.1.0.2", "10.1.0.3"]);
}
