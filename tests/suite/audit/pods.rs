//! Pods' addresses, against each other and against their nodes.

use serde_json::Value;

use super::{audit, host_pod, node, pod, with};

fn terminating(pod: Value) -> Value {
    with(pod, "metadata.deletionTimestamp", "2026-01-01T00:00:00Z")
}

#[test]
fn running_pods_with_one_address_are_a_problem() {
    audit(&[
        pod("a", "n1", &["10.0.0.2"]),
        pod("b", "n2", &["10.0.0.2"]),
        pod("c", "n1", &["10.0.0.3"]),
    ])
    .finds(&["problem shared-address: a b"])
    .says("10.0.0.2 is shared by 2 pods: shop/a on n1, shop/b on n2");
}

#[test]
fn a_second_address_counts_however_it_is_spelt() {
    audit(&[
        pod("a", "n", &["10.0.0.2", "fd00::a"]),
        pod("b", "n", &["10.0.0.3", "FD00:0::A"]),
    ])
    .finds(&["problem shared-address: a b"]);
}

#[test]
fn a_pending_pod_holds_its_address_and_a_finished_one_does_not() {
    let beside = |phase: &str| {
        audit(&[
            pod("a", "n", &["10.0.0.2"]),
            with(pod("b", "n", &["10.0.0.2"]), "status.phase", phase),
        ])
    };
    beside("Pending").finds(&["problem shared-address: a b"]);
    beside("Succeeded").finds(&[]);
    beside("Failed").finds(&[]);
}

#[test]
fn pods_without_addresses_share_nothing() {
    audit(&[
        pod("a", "n", &[""]),
        pod("b", "n", &[""]),
        pod("c", "", &[]),
        pod("d", "", &[]),
    ])
    .finds(&[]);
}

#[test]
fn a_terminating_pod_is_only_a_suspect() {
    let [old, a, b] = ["old", "a", "b"].map(|name| pod(name, "n", &["10.0.0.2"]));
    let old = terminating(old);
    audit(&[old.clone(), a.clone()])
        .finds(&["note shared-address: a old"])
        .says("shop/old on n (terminating)");
    audit(&[old, a, b]).finds(&["problem shared-address: a b old"]);
}

#[test]
fn host_network_pods_on_one_node_are_normal() {
    let addresses = ["192.0.2.1", "2001:db8::1"];
    let mirror = with(
        host_pod("etcd-n", "n", &addresses),
        "metadata.ownerReferences",
        serde_json::json!([{"kind": "Node", "name": "n"}]),
    );
    audit(&[
        node("n", &["10.0.0.0/24"]),
        mirror,
        host_pod("proxy", "n", &addresses),
    ])
    .finds(&["note host-network: etcd-n proxy"])
    .says("2 hostNetwork pods use their node's address, which is normal");
}

#[test]
fn host_network_excuses_nothing_beyond_its_node() {
    let host = host_pod("a", "n1", &["192.0.2.1"]);
    audit(&[host.clone(), host_pod("b", "n2", &["192.0.2.1"])])
        .finds(&["problem shared-address: a b"]);
    audit(&[host, pod("b", "n1", &["192.0.2.1"])]).finds(&["problem shared-address: b a"]);
}

#[test]
fn a_pod_outside_its_nodes_cidr_is_a_problem_until_it_finishes() {
    audit(&[
        node("n", &["10.0.0.0/24", "fd00::/64"]),
        pod("inside", "n", &["10.0.0.2", "fd00::2"]),
        pod("four", "n", &["10.0.1.3", "fd00::3"]),
        pod("six", "n", &["10.0.0.4", "fd01::4"]),
        with(pod("done", "n", &["10.0.1.5"]), "status.phase", "Succeeded"),
    ])
    .finds(&["problem pod-outside-cidr: n four six"])
    .says("shop/four (10.0.1.3), shop/six (fd01::4)");
}

#[test]
fn what_has_no_cidr_to_compare_with_is_unchecked() {
    audit(&[
        node("n", &["10.0.0.0/24"]),
        node("bare", &[]),
        pod("dual", "n", &["10.0.0.2", "fd00::2"]),
        pod("six", "n", &["fd00::3"]),
        pod("on-bare", "bare", &["10.1.0.2"]),
        pod("orphan", "gone", &["10.2.0.2"]),
    ])
    .finds(&["problem pod-outside-cidr: n six"])
    .could_not_check("no podCIDR on bare")
    .could_not_check("one address family of shop/dual")
    .could_not_check("lacks the node of shop/orphan");
}

#[test]
fn a_plugin_that_ignores_pod_cidrs_is_one_finding() {
    let with_strays_on = |faulty: u32| {
        let objects = (0..12).flat_map(|n| {
            let address = format!("{}.0.{n}.2", if n < faulty { 172 } else { 10 });
            let name = format!("n{n}");
            [
                node(&name, &[&format!("10.0.{n}.0/24")]),
                pod(&format!("p{n}"), &name, &[&address]),
            ]
        });
        audit(&objects.collect::<Vec<_>>())
    };
    with_strays_on(7)
        .finds(&["problem cidrs-ignored: p0 p1 p2 p3 p4 p5 p6"])
        .says("7 of 12 pods, on 7 nodes");
    assert_eq!(
        with_strays_on(6).findings()[5],
        "problem pod-outside-cidr: n5 p5"
    );
}
