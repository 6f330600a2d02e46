//! Clusters that are dual-stack only in part.

use serde_json::Value;

use super::{Report, audit, audit_of, host_pod, list, node, pod, service, with};

fn dual_node() -> Value {
    node("dual", &["10.0.9.0/24", "fd00::/64"])
}

fn dual_service() -> Value {
    service("web", &["10.96.0.7", "fd96::7"])
}

#[test]
fn one_dual_stack_node_shows_what_the_others_lack() {
    let (a, b) = (node("a", &["10.0.0.0/24"]), node("b", &["10.0.1.0/24"]));
    audit(&[a, b, dual_node(), pod("web", "a", &["10.0.0.2"])])
        .finds(&["note no-pod-cidr: a b"])
        .says("no IPv6 podCIDR on a, b, unlike 1 other node");
}

#[test]
fn the_cluster_cidr_or_a_service_shows_a_family_that_no_node_has() {
    let (old, web) = (
        node("old", &["10.0.0.0/24"]),
        pod("web", "old", &["10.0.0.2"]),
    );
    let told = audit_of(list(&[old.clone(), web.clone()]));
    Report::from(told.arg("--cluster-cidr=10.0.0.0/16,fd00::/56"))
        .finds(&["note no-pod-cidr: old", "note cluster-cidr:"])
        .says("no IPv6 podCIDR on old, though the cluster CIDR has fd00::/56");
    audit(&[old, web, dual_service()])
        .finds(&["note no-pod-cidr: old"])
        .says("though Service shop/web has fd96::7");
    audit(&[node("six", &["fd00::/64"]), dual_service()]).says("no IPv4 podCIDR on six");
}

#[test]
fn a_pod_lacks_a_family_that_its_node_has() {
    audit(&[
        dual_node(),
        pod("both", "dual", &["10.0.9.2", "fd00::2"]),
        pod("four", "dual", &["10.0.9.3"]),
        pod("six", "dual", &["fd00::4"]),
        pod("starting", "dual", &[]),
        host_pod("proxy", "dual", &["192.0.2.1"]),
        with(
            pod("done", "dual", &["10.0.9.5"]),
            "status.phase",
            "Succeeded",
        ),
    ])
    .finds(&["note pod-lacks-family: six", "note pod-lacks-family: four"])
    .says("no IPv6 address on 1 pod, though the node has an IPv6 podCIDR: shop/four");
}

#[test]
fn without_pod_cidrs_other_pods_or_a_service_show_it() {
    let old = pod("old", "n", &["10.0.0.2"]);
    audit(&[old.clone(), pod("new", "n", &["10.0.0.3", "fd00::3"])])
        .finds(&["note pod-lacks-family: old"])
        .says("unlike 1 other pod");
    audit(&[old, dual_service()]).finds(&["note pod-lacks-family: old"]);
}

#[test]
fn sound_clusters_of_every_stack_raise_no_alarm() {
    for (cidrs, addresses, cluster_ips) in [
        (&["10.0.0.0/24"][..], &["10.0.0.2"][..], &["10.96.0.1"][..]),
        (&["fd00::/64"], &["fd00::2"], &["fd96::1"]),
        (
            &["10.0.0.0/24", "fd00::/64"],
            &["10.0.0.2", "fd00::2"],
            &["10.96.0.1"],
        ),
        // The network plugin has a pool of its own for IPv6.
        (
            &["10.0.0.0/24"],
            &["10.0.0.2", "fd77::2"],
            &["10.96.0.1", "fd96::1"],
        ),
    ] {
        audit(&[
            node("n", cidrs),
            pod("web", "n", addresses),
            host_pod("proxy", "n", &["192.0.2.1", "2001:db8::1"]),
            service("web", cluster_ips),
        ])
        .finds(&[]);
    }
}
