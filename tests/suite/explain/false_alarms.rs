//! What looks like a fault, but is how the network is meant to be.

use serde_json::json;

use super::{Host, SUBNET, bridged, finds, flannel, pods, with};
use crate::support::needs;

#[test]
fn a_pinned_address_is_full_only_for_a_second_pod() {
    needs!(Node, Peer("bridge"));
    for ipam in [
        json!({"rangeStart": "10.61.1.53", "rangeEnd": "10.61.1.53"}),
        json!({"subnet": "10.61.1.0/30"}),
        json!({"maxLeases": 1}),
    ] {
        let config = with(pods(), json!({"ipam": ipam}));
        let host = Host::with(&config);
        host.start(&config, "dns").ok();
        host.finds(&[]);
        host.start(&config, "second").failure();
        host.finds(&["nearly-full", "refused-adds"]);
    }
}

#[test]
fn max_pods_is_named_only_where_there_is_a_kubelet() {
    needs!(Node, Peer("bridge"));
    let config = with(pods(), json!({"ipam": {"rangeEnd": "10.61.1.3"}}));
    let host = Host::with(&config);
    for name in ["a", "b"] {
        host.node.pod(name);
        host.call("ADD", &config, name).cni_args("").run().ok();
    }
    host.finds(&["nearly-full"])
        .says("so widen the range")
        .never_says("kubelet");
    host.node.sh("mkdir /var/lib/kubelet");
    host.finds(&["nearly-full"]).says("maxPods");
}

#[test]
fn a_comment_is_known_by_its_key_or_its_text() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    let (note, problem) = ("note unknown-key", "unknown-key");
    for (key, value, expected) in [
        ("Documentation", "/usr/share/doc/cni", note),
        ("description", "pods", note),
        ("$schema", "ipam.json", note),
        ("x-team", "net", note),
        ("releaseNotes", "none", note),
        ("warning", "Ansible writes this file", note),
        ("gatway", "ask the network team", problem),
        ("range_start", "10.61.1.9", problem),
        ("pool", "10.61.1.0/25", problem),
    ] {
        println!("{key}");
        host.configure("10-pods.conf", with(pods(), json!({"ipam": {key: value}})));
        host.finds(&[expected]);
    }
}

#[test]
fn a_slip_in_a_config_that_nothing_uses_is_a_note() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    host.start_flannel();
    host.configure("10-flannel.conflist", flannel());
    let ipam = json!({"gatway": "10.88.0.1", "routes": [{"dst": "10.70.0.1/16"}]});
    let stock = with(bridged("stock", "10.88.0.0/16"), json!({"ipam": ipam}));
    host.configure("90-stock.conf", stock);
    host.finds(&["note refused-route", "note unknown-key"]);
}

#[test]
fn the_node_may_reach_a_secondary_network_through_a_router() {
    needs!(Node, Peer("bridge"));
    let switch = with(pods(), json!({"isGateway": false}));
    let host = Host::with(&switch);
    host.start(&switch, "a").ok();
    host.node.add_address("eth0", "172.30.0.2/24");
    host.node
        .sh(&format!("ip route add {SUBNET} via 172.30.0.1"));
    host.finds(&[]);
    host.hide_config();
    finds(host.doctor_of_all_leases(), &[]);
}
