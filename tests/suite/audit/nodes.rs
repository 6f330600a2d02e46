//! podCIDRs and capacities.

use serde_json::{Value, json};

use super::{Report, audit, audit_of, list, node, with};

fn admitting(pods: impl Into<Value>, name: &str, cidr: &str) -> Value {
    with(node(name, &[cidr]), "status.allocatable.pods", pods)
}

fn room(cluster_cidr: &str, nodes: &[Value]) -> Report {
    Report::from(audit_of(list(nodes)).args(["--cluster-cidr", cluster_cidr]))
}

#[test]
fn equal_and_nested_cidrs_overlap_and_adjacent_ones_do_not() {
    audit(&[
        node("a", &["10.0.0.0/24", "fd00:1::/64"]),
        node("b", &["10.0.0.7/24", "fd00:2::/64"]),
        node("adjacent", &["10.0.1.0/24", "fd00:2::/64"]),
        node("first", &["10.0.4.0/24"]),
        node("last", &["10.0.7.0/24"]),
        node("wide", &["10.0.4.0/22"]),
        node("after", &["10.0.8.0/24"]),
    ])
    .finds(&[
        "problem cidr-overlap: a b",
        "problem cidr-overlap: wide first last",
        "problem cidr-overlap: adjacent b",
        "note no-pod-cidr: after first last wide",
    ])
    .says("wide (10.0.4.0/22), first (10.0.4.0/24)");
}

#[test]
fn a_node_with_only_the_singular_pod_cidr_is_checked() {
    let old = with(node("old", &[]), "spec", json!({"podCIDR": "10.0.0.0/24"}));
    audit(&[old, node("new", &["10.0.0.0/24"])]).finds(&["problem cidr-overlap: new old"]);
}

#[test]
fn a_node_may_admit_as_many_pods_as_it_has_addresses_and_no_more() {
    audit(&[admitting("253", "a", "10.0.0.0/24")]).finds(&[]);
    audit(&[admitting("254", "a", "fd00::/120")]).finds(&[]);
    audit(&[admitting("1k", "a", "::/0")]).finds(&[]);
    for (pods, cidr, words) in [
        (
            json!("254"),
            "10.0.0.0/24",
            "254 pods admitted, but the podCIDR has addresses for 253",
        ),
        (json!("1k"), "10.0.0.0/23", "1000 pods admitted"),
        (
            json!(110),
            "10.0.0.0/26",
            "addresses for 61, on a (10.0.0.0/26)",
        ),
        (json!("1"), "10.0.0.0/32", "addresses for 0"),
        (json!("255"), "fd00::/120", "addresses for 254"),
        (json!(null), "10.0.0.0/27", "110 pods admitted"),
    ] {
        audit(&[admitting(pods, "a", cidr)])
            .finds(&["problem cidr-too-small: a"])
            .says(words);
    }
}

#[test]
fn a_capacity_unlike_most_is_a_note() {
    let cluster = |capacities: &[u32]| {
        let node = |(n, pods): (usize, &u32)| {
            admitting(
                pods.to_string(),
                &format!("n{n}"),
                &format!("10.0.{n}.0/24"),
            )
        };
        audit(&capacities.iter().enumerate().map(node).collect::<Vec<_>>())
    };
    cluster(&[30, 110, 30])
        .finds(&["note unusual-capacity: n1"])
        .says("a capacity of 110 pods on n1, where 2 of 3 nodes have 30");
    cluster(&[30, 110, 30, 64]).finds(&["note unusual-capacity: n3", "note unusual-capacity: n1"]);
    for nothing_usual in [&[30, 110][..], &[30, 30, 110, 110], &[30, 64, 110]] {
        cluster(nothing_usual).finds(&[]);
    }
}

#[test]
fn a_node_without_a_cidr_or_a_status_is_named_as_unchecked() {
    audit(&[json!({"kind": "Node", "metadata": {"name": "new"}, "spec": null})])
        .finds(&[])
        .could_not_check("no podCIDR on new")
        .could_not_check("the pod capacity of 1 node");
}

#[test]
fn room_is_the_untouched_blocks_of_the_commonest_size() {
    let nodes = |cidrs: &[&str]| -> Vec<Value> {
        cidrs
            .iter()
            .enumerate()
            .map(|(n, cidr)| node(&format!("n{n}"), &[cidr]))
            .collect()
    };
    let usual = ["10.0.0.0/24", "10.0.1.0/24", "10.0.2.0/24"];
    for (cluster_cidr, others, more) in [
        ("10.0.0.0/16", &[][..], 253),
        ("10.0.0.0/16", &["10.0.0.0/24"], 253),
        ("10.0.0.0/16", &["10.0.4.0/22"], 249),
        ("10.0.0.0/16", &["10.0.0.0/22"], 252),
        ("10.0.0.0/16", &["10.0.4.0/25", "10.0.4.128/25"], 252),
        ("10.0.0.0/16", &["10.0.0.0/8"], 0),
        ("10.0.0.0/16", &["10.9.0.0/24"], 253),
        ("10.0.0.0/22", &["10.0.3.0/24"], 0),
        ("10.7.0.0/25", &[], 0),
    ] {
        let report = room(cluster_cidr, &nodes(&[&usual, others].concat()));
        assert_eq!(
            report.0["moreNodes"], more,
            "{cluster_cidr} with {others:?}"
        );
    }
    room("10.1.0.0/16", &nodes(&usual[..1]))
        .finds(&["note cluster-cidr: n0", "note cluster-cidr:"])
        .says("podCIDRs outside 10.1.0.0/16: n0");
}

#[test]
fn the_tighter_family_limits_a_dual_stack_cluster() {
    let nodes = [node("a", &["10.0.0.0/24", "fd00::/64"])];
    let report = room("10.0.0.0/16,fd00::/60", &nodes)
        .says("10.0.0.0/16 has room for 255 more nodes")
        .says("fd00::/60 has room for 15 more nodes");
    assert_eq!(report.0["moreNodes"], 15);
    assert_eq!(
        room("::/0", &[node("a", &["fd00::1/128"])]).0["moreNodes"],
        u64::MAX
    );
}

#[test]
fn room_is_not_guessed_for_a_family_that_no_node_has() {
    let report = room("10.0.0.0/16,fd00::/56", &[node("a", &["10.0.0.0/24"])]);
    let report = report.could_not_check("how many more nodes fit in fd00::/56");
    assert_eq!(report.0["moreNodes"], Value::Null);
}

#[test]
fn a_bad_cluster_cidr_is_wrong_usage() {
    for (cidr, cause) in [
        ("10.0.0.0", "is not a CIDR"),
        ("10.0.0.0/16,10.1.0.0/16", "one IPv4 and one IPv6"),
    ] {
        let ran = audit_of(list(&[])).args(["--cluster-cidr", cidr]).run();
        assert!(ran.exits(2).stderr.contains(cause));
    }
}
