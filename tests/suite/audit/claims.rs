//! AddressClaims, and Whereabouts' IPPools and reservations.

use serde_json::{Value, json};

use super::definitions::{macvlan, on_two_nodes, per_node, whereabouts};
use super::{attached, audit, list, pod, refuses, with};

const POOL: &str = "10.62.0.0-24";

fn cluster_wide(range: &str) -> Value {
    json!({"type": "podlease", "range": range})
}

fn lan(ipam_type: &str) -> Value {
    macvlan("lan", &json!({"type": ipam_type, "range": "10.62.0.0/24"}))
}

fn on_lan(name: &str, node: u8, host: u8) -> Value {
    attached(name, node, "shop/lan", &[&format!("10.62.0.{host}")])
}

fn claim(host: u8, pod: &str, node: &str) -> Value {
    let address = format!("10.62.0.{host}");
    json!({
        "apiVersion": "podlease.io/v1", "kind": "AddressClaim", "metadata": {"name": address},
        "spec": {
            "networkName": "", "address": address,
            "range": {"first": "10.62.0.1", "last": "10.62.0.254", "size": 254},
            "holder": {"node": node, "containerId": "c", "pod": {"namespace": "shop", "name": pod, "uid": "u"}},
        },
    })
}

fn of_whereabouts(kind: &str, name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "whereabouts.cni.cncf.io/v1alpha1", "kind": kind,
        "metadata": {"namespace": "kube-system", "name": name}, "spec": spec,
    })
}

fn ip_pool(entries: &[(u8, &str)]) -> Value {
    let entry = |&(host, pod): &(u8, &str)| (host.to_string(), json!({"id": "c", "podref": pod}));
    let entries = Value::from_iter(entries.iter().map(entry));
    of_whereabouts(
        "IPPool",
        POOL,
        json!({"range": "10.62.0.0/24", "allocations": entries}),
    )
}

fn reservation(name: &str, pod: &str) -> Value {
    of_whereabouts(
        "OverlappingRangeIPReservation",
        name,
        json!({"containerid": "c", "podref": pod}),
    )
}

#[test]
fn a_network_in_the_middle_of_a_move_is_sound_whatever_kinds_the_dump_lacks() {
    let kinds = [
        vec![on_lan("a", 0, 1), on_lan("b", 1, 2)],
        vec![ip_pool(&[(1, "shop/a"), (2, "")])],
        vec![
            reservation("10.62.0.1", "shop/a"),
            reservation("10.62.0.2", ""),
        ],
        vec![
            claim(2, "b", "n1"),
            with(claim(3, "", ""), "spec.holder", Value::Null),
        ],
    ];
    for definition in [lan("podlease"), lan("whereabouts")] {
        for lacking in 0..1 << kinds.len() {
            let present = (0..kinds.len()).filter(|kind| lacking >> kind & 1 == 0);
            let objects = present.flat_map(|kind| kinds[kind].clone());
            let report = on_two_nodes(&Vec::from_iter(objects.chain([definition.clone()])));
            assert_eq!(report.0["problems"], 0, "{:#}", report.0);
            assert!(lacking > 0 || report.findings().is_empty());
        }
    }
}

#[test]
fn an_entry_has_leaked_if_its_pod_is_gone_has_ended_or_shows_another_address() {
    let entries = [
        (1, "shop/gone"),
        (2, "shop/b"),
        (3, "shop/c"),
        (4, "shop/c"),
        (5, "shop/starting"),
        (6, "shop/d"),
    ];
    on_two_nodes(&[
        with(on_lan("b", 0, 2), "status.phase", "Succeeded"),
        on_lan("c", 0, 4),
        pod("starting", "n0", &[]),
        with(on_lan("d", 0, 9), "metadata.deletionTimestamp", "2020-01-01T00:00:00Z"),
        ip_pool(&entries),
        reservation("10.62.0.1", "shop/gone"),
        reservation("blue-fd62--7", "shop/lost"),
    ])
    .finds(&[
        "problem leaked-entry: 10.62.0.0-24",
        "problem leaked-entry: 10.62.0.0-24 b",
        "problem leaked-entry: 10.62.0.0-24 c",
        "problem leaked-entry: blue-fd62--7",
    ])
    .says("10.62.0.1 is kept for pod shop/gone by IPPool kube-system/10.62.0.0-24, but there is no such pod")
    .says("but that pod shows 10.62.0.4")
    .says("fd62::7 is kept for pod shop/lost");
}

#[test]
fn no_leak_is_inferred_from_what_the_dump_lacks() {
    let beside = with(pod("dns", "n0", &[]), "metadata.namespace", "kube-system");
    on_two_nodes(&[beside, ip_pool(&[(1, "shop/a"), (2, "")])])
        .finds(&[])
        .could_not_check("lacks the Pods of their namespaces")
        .could_not_check("has no AddressClaims");
}

#[test]
fn an_entry_that_names_no_pod_and_mirrors_no_claim_may_be_an_operators() {
    let of_another = with(claim(2, "a", "n0"), "spec.holder.containerId", "other");
    for claim in [claim(3, "a", "n0"), of_another] {
        on_two_nodes(&[ip_pool(&[(2, "")]), claim])
            .finds(&["note leaked-entry: 10.62.0.0-24"])
            .says("unless someone has reserved it");
    }
}

#[test]
fn an_address_is_doubled_only_within_one_network_name() {
    let half = |name: &str| {
        let pool = with(ip_pool(&[(1, "shop/b")]), "spec.range", "10.62.0.0/25");
        with(pool, "metadata.name", name)
    };
    let whole = ip_pool(&[(1, "shop/a")]);
    audit(&[whole.clone(), half("10.62.0.0-25")])
        .finds(&["problem doubled-entry: 10.62.0.0-24 10.62.0.0-25"]);
    audit(&[whole.clone(), half("blue-10.62.0.0-25")]).finds(&[]);
    audit(&[whole.clone(), claim(1, "b", "n0")])
        .finds(&["problem doubled-entry: 10.62.0.1 10.62.0.0-24"]);

    let config = json!({"type": "macvlan", "master": "eth2", "ipam": whereabouts("10.62.0.0/25")});
    on_two_nodes(&[
        whole,
        half("10.62.0.0-25"),
        lan("whereabouts"),
        with(
            macvlan("far", &json!({})),
            "spec.config",
            config.to_string(),
        ),
        on_lan("a", 0, 1),
        attached("b", 1, "shop/far", &["10.62.0.1"]),
    ])
    .finds(&[]);
}

#[test]
fn a_pod_needs_its_own_claim_or_entry() {
    let pods = [on_lan("a", 0, 1), on_lan("b", 1, 1), on_lan("c", 1, 2)];
    for records in [
        [lan("podlease"), claim(1, "a", "n0"), ip_pool(&[])].to_vec(),
        [lan("whereabouts"), ip_pool(&[(1, "shop/a")])].to_vec(),
    ] {
        let holder = records[1]["metadata"]["name"].as_str().unwrap();
        on_two_nodes(&[&pods[..], &records].concat())
            .finds(&[
                "problem shared-secondary-address: a b",
                &format!("problem claim-mismatch: b {holder}"),
                "problem unclaimed-address: c",
            ])
            .says("its pool is cluster-wide");
    }
    on_two_nodes(&[lan("podlease"), claim(1, "a", "n0"), on_lan("c", 1, 2)])
        .finds(&["note unclaimed-address: c"]);
}

#[test]
fn a_gone_nodes_claims_are_named_and_a_claimed_address_needs_no_pod_cidr() {
    let pod = pod("a", "n0", &["10.62.0.1"]);
    on_two_nodes(&[
        pod,
        claim(1, "a", "n0"),
        claim(2, "b", "n9"),
        claim(3, "c", "n9"),
    ])
    .finds(&["note claim-of-gone-node: 10.62.0.2 10.62.0.3"]);
    refuses(
        list(&[with(claim(1, "a", "n0"), "spec.address", "x")]),
        "AddressClaim 10.62.0.1",
    );
}

#[test]
fn definitions_may_overlap_under_one_network_name() {
    let (wide, narrow) = ("10.62.0.0/24", "10.62.0.0/25");
    let listed = json!({"type": "podlease", "ipRanges": [{"range": narrow}]});
    for (other, is_safe) in [
        (listed.clone(), true),
        (whereabouts(narrow), true),
        (
            with(whereabouts(narrow), "enable_overlapping_ranges", false),
            true,
        ),
        (with(listed, "network_name", "blue"), false),
        (with(whereabouts(narrow), "network_name", "blue"), false),
    ] {
        let findings = ["problem definitions-overlap: a b"];
        on_two_nodes(&[macvlan("a", &cluster_wide(wide)), macvlan("b", &other)])
            .finds(if is_safe { &[] } else { &findings });
    }
}

#[test]
fn claims_make_per_node_ranges_of_one_name_harmless() {
    let divided = |name, cluster_cidr| {
        let config = json!({"name": "lan", "type": "macvlan", "ipam": per_node(cluster_cidr)});
        with(macvlan(name, &json!({})), "spec.config", config.to_string())
    };
    let mut objects = vec![divided("a", "10.0.0.0/16"), divided("b", "10.0.0.0/17")];
    on_two_nodes(&objects)
        .finds(&["problem definitions-overlap: a b"])
        .says("claims would make that harmless");
    let of_share = with(claim(1, "a", "n0"), "spec.range", Value::Null);
    objects.push(with(of_share, "spec.networkName", "lan"));
    on_two_nodes(&objects).finds(&["note definitions-overlap: a b"]);
}
