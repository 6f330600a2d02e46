//! Faults in the cluster's plan of addresses.

use serde_json::{Value, json};

use super::{Report, attached, audit, audit_of, host_pod, list, node, pod, with};

fn at(node: Value, addresses: &[&str]) -> Value {
    let internal = |it| json!({"type": "InternalIP", "address": it});
    let mut listed = vec![json!({"type": "Hostname", "address": "worker"})];
    listed.extend(addresses.iter().map(internal));
    with(node, "status.addresses", listed)
}

#[test]
fn a_node_needs_a_pod_cidr_only_where_others_have_one() {
    let (old, late) = (node("old", &["10.0.0.0/24"]), node("late", &[]));
    let proxy = host_pod("proxy", "late", &["192.0.2.2"]);
    audit(&[old.clone(), late.clone(), proxy])
        .finds(&["problem no-pod-cidr: late"])
        .says("unlike 1 other node");
    audit(&[old, late.clone(), pod("web", "late", &["10.9.0.2"])]).finds(&[]);
    audit(&[node("old", &[]), late]).finds(&[]);
}

#[test]
fn a_pod_cidr_that_covers_a_nodes_address() {
    let a = |addresses| at(node("a", &["10.0.0.0/24"]), addresses);
    let b = |addresses| at(node("b", &["10.0.1.0/24"]), addresses);
    audit(&[a(&["10.0.2.0"]), b(&["9.255.255.255"])]).finds(&[]);
    audit(&[a(&["10.0.2.5"]), b(&["10.0.0.255"])])
        .finds(&["problem cidr-covers-node: a b"])
        .says("the podCIDR of a (10.0.0.0/24) covers the address of b (10.0.0.255)");
    audit(&[a(&["10.0.0.9"])]).finds(&["problem cidr-covers-node: a"]);
}

#[test]
fn a_node_may_list_its_own_bridge_and_tunnel() {
    let addresses = ["192.0.2.1", "10.0.0.0", "10.0.0.1", "fd00::"];
    let nodes = [at(node("a", &["10.0.0.0/24", "fd00::/112"]), &addresses)];
    let within = |cidr| Report::from(audit_of(list(&nodes)).args(["--cluster-cidr", cidr]));
    within("10.0.0.0/16").finds(&["note cluster-cidr:"]);
    within("0.0.0.0/0")
        .finds(&["problem cidr-covers-node: a", "note cluster-cidr:"])
        .says("the cluster CIDR 0.0.0.0/0 covers the address of a (192.0.2.1)");
}

#[test]
fn an_address_twice_on_a_secondary_network() {
    let first = attached("a", 0, "shop/storage", &["10.62.0.20", "fe80::1"]);
    let beside = |second| audit(&[first.clone(), second]);
    let twin = attached("b", 1, "shop/storage", &["10.62.0.20"]);
    beside(twin.clone())
        .finds(&["problem shared-secondary-address: a b"])
        .says("10.62.0.20 on network shop/storage is shared by 2 pods")
        .says("a range for each");

    beside(attached("b", 1, "shop/storage", &["10.62.0.21", "fe80::1"])).finds(&[]);
    beside(attached("b", 1, "shop/other", &["10.62.0.20"])).finds(&[]);
    beside(with(twin.clone(), "status.phase", "Succeeded")).finds(&[]);
    for annotations in [json!({"k8s.v1.cni.cncf.io/network-status": "[{"}), json!(7)] {
        beside(with(twin.clone(), "metadata.annotations", annotations)).finds(&[]);
    }
}

#[test]
fn a_node_local_network_may_have_an_address_once_on_each_node() {
    let on = |name, node| attached(name, node, "shop/lab", &["10.62.0.20"]);
    let audit = |pods: &[_]| {
        let audit = super::audit_of(super::list(pods));
        super::Report::from(audit.arg("--node-local=shop/lab"))
    };
    audit(&[on("a", 0), on("b", 1)]).finds(&[]);
    audit(&[on("a", 0), on("b", 1), on("c", 0)]).finds(&["problem shared-secondary-address: a c"]);
}

#[test]
fn an_endpoint_may_be_on_a_secondary_network() {
    let listing = |address: &str| {
        let target = json!({"kind": "Pod", "name": "a"});
        let slice = json!({
            "kind": "EndpointSlice", "metadata": {"namespace": "shop", "name": "disks"},
            "endpoints": [{"addresses": [address], "targetRef": target}],
        });
        audit(&[attached("a", 0, "shop/storage", &["10.62.0.20"]), slice])
    };
    listing("10.62.0.20").finds(&[]);
    listing("10.62.0.21").finds(&["problem stale-endpoint: disks a"]);
}
