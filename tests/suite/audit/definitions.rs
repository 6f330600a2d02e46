//! NetworkAttachmentDefinitions.

use serde_json::{Value, json};

use super::{Report, attached, audit, audit_of, list, node, with};

fn definition(name: &str, config: &Value) -> Value {
    json!({
        "apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition",
        "metadata": {"namespace": "shop", "name": name}, "spec": {"config": config.to_string()},
    })
}

pub fn macvlan(name: &str, ipam: &Value) -> Value {
    definition(
        name,
        &json!({"type": "macvlan", "master": "eth1", "ipam": ipam}),
    )
}

fn host_local() -> Value {
    json!({"type": "host-local", "subnet": "10.62.0.0/24"})
}

fn between(first: u8, last: u8) -> Value {
    let ipam = with(host_local(), "rangeStart", format!("10.62.0.{first}"));
    with(ipam, "rangeEnd", format!("10.62.0.{last}"))
}

pub fn whereabouts(range: &str) -> Value {
    json!({"type": "whereabouts", "range": range})
}

fn fixed(address: &str) -> Value {
    json!({"type": "static", "addresses": [{"address": address}]})
}

pub fn per_node(cluster_cidr: &str) -> Value {
    json!({"type": "podlease", "perNode": {"subnet": "10.62.0.0/20", "clusterCIDR": cluster_cidr}})
}

fn two_nodes_and(objects: &[Value]) -> Vec<Value> {
    [
        &[node("n0", &["10.0.0.0/24"]), node("n1", &["10.0.1.0/24"])],
        objects,
    ]
    .concat()
}

pub fn on_two_nodes(objects: &[Value]) -> Report {
    audit(&two_nodes_and(objects))
}

/// The definition `lan`, with a pod on each node.
fn in_use(lan: Value, second_address: &str) -> Vec<Value> {
    two_nodes_and(&[
        lan,
        attached("a", 0, "shop/lan", &["10.62.0.2"]),
        attached("b", 1, "shop/lan", &[second_address]),
    ])
}

fn overlap(a: Value, b: Value) -> bool {
    let findings = on_two_nodes(&[a, b]).findings();
    findings.contains(&"problem definitions-overlap: a b".to_owned())
}

#[test]
fn a_node_local_range_on_a_lan_is_a_note_until_two_nodes_use_it() {
    let lan = macvlan("lan", &host_local());
    audit(&[node("n0", &["10.0.0.0/24"]), lan.clone()]).finds(&[]);
    on_two_nodes(std::slice::from_ref(&lan))
        .finds(&["note node-local-range: lan"])
        .says("shop/lan has each node lease 10.62.0.2-10.62.0.254 on its own");
    let used = in_use(lan, "10.62.0.3");
    audit(&used)
        .finds(&["problem node-local-range: lan"])
        .says("they run on n0, n1");
    Report::from(audit_of(list(&used)).arg("--node-local=shop/lan")).finds(&[]);
}

#[test]
fn it_is_found_however_the_config_is_written() {
    let ranges = json!({"type": "podlease", "ranges": [[{"subnet": "fd62::/64"}]]});
    for config in [
        json!({"type": "ipvlan", "ipam": ranges}),
        json!({"type": "sriov", "vlan": 7, "ipam": host_local()}),
        json!({"type": "host-device", "device": "eth2", "ipam": host_local()}),
        json!({"plugins": [{"type": "vlan", "vlanId": 7, "ipam": host_local()}, {"type": "tuning"}]}),
        json!({"plugins": [{"type": "loopback"}, {"type": "macvlan", "ipam": host_local()}]}),
        json!({"Type": "macvlan", "master": null, "IPAM": with(host_local(), "gateway", "")}),
    ] {
        audit(&[definition("lan", &config)]).finds(&["note node-local-range: lan"]);
    }
}

#[test]
fn sound_definitions_raise_no_alarm() {
    for ipam in [
        per_node("10.0.0.0/16"),
        whereabouts("10.62.0.0/24"),
        json!({"type": "podlease", "podCIDRFile": "/run/lan"}),
        json!({"type": "host-local", "subnet": "usePodCidr"}),
        json!({"type": "dhcp"}),
        json!({"type": "static"}),
        json!({}),
    ] {
        let report = audit(&in_use(macvlan("lan", &ipam), "10.62.0.20")).finds(&[]);
        assert!(
            !report.0["notChecked"].to_string().contains("shop/lan"),
            "{ipam}"
        );
    }
    on_two_nodes(&[macvlan("pinned", &between(9, 9))]).finds(&[]);
    on_two_nodes(&[
        macvlan("first", &between(2, 99)),
        macvlan("second", &between(100, 199)),
        attached("a", 0, "shop/first", &["10.62.0.2"]),
        attached("b", 1, "shop/second", &["10.62.0.100"]),
    ])
    .finds(&[]);
}

#[test]
fn pods_that_may_name_their_own_addresses_are_only_a_note() {
    let config = json!({"type": "macvlan", "capabilities": {"ips": true}, "ipam": host_local()});
    audit(&in_use(definition("lan", &config), "10.62.0.3")).finds(&["note node-local-range: lan"]);
}

#[test]
fn a_bridge_is_not_taken_for_a_lan() {
    let config = json!({"type": "bridge", "bridge": "br1", "ipam": host_local()});
    let plain = definition("lan", &config);
    audit(&in_use(plain.clone(), "10.62.0.3"))
        .finds(&[])
        .could_not_check("whether the network spans nodes, for shop/lan");
    audit(&in_use(plain, "10.62.0.2")).finds(&["problem shared-secondary-address: a b"]);

    let routed = definition("lan", &with(config, "isGateway", true));
    let mut objects = in_use(routed, "10.62.0.2");
    audit(&objects).finds(&["note shared-secondary-address: a b"]);
    objects.push(attached("c", 1, "shop/lan", &["10.62.0.2"]));
    audit(&objects).finds(&["problem shared-secondary-address: a b c"]);
}

#[test]
fn overlapping_definitions_are_found_with_the_address_that_they_doubled() {
    on_two_nodes(&[
        macvlan(
            "red",
            &with(whereabouts("10.62.0.0/24"), "network_name", "red"),
        ),
        macvlan("blue", &whereabouts("10.62.0.128/25")),
        attached("a", 0, "shop/red", &["10.62.0.129"]),
        attached("b", 1, "shop/blue", &["10.62.0.129"]),
    ])
    .finds(&[
        "problem shared-secondary-address: a b",
        "problem definitions-overlap: blue red",
    ])
    .says("shop/blue (10.62.0.129-10.62.0.254), shop/red (10.62.0.1-10.62.0.254)")
    .says("10.62.0.129 on eth1 is shared by 2 pods: shop/a on n0 through shop/red");
}

#[test]
fn ranges_overlap_only_if_nothing_keeps_their_leases_apart() {
    let wide = || whereabouts("10.62.0.0/24");
    let unreserved = |range| with(whereabouts(range), "enable_overlapping_ranges", false);
    let listed = json!({"type": "whereabouts", "ipRanges": [{"range": "fd62::/64"}]});
    for (a, b, expected) in [
        (between(2, 100), between(100, 199), true),
        (between(2, 99), between(100, 199), false),
        (wide(), between(9, 9), true),
        (wide(), wide(), false),
        (wide(), whereabouts("10.62.0.0/25"), false),
        (wide(), unreserved("10.62.0.0/24"), false),
        (wide(), unreserved("10.62.0.0/25"), true),
        (
            whereabouts("10.62.0.2-10.62.0.9/24"),
            between(10, 20),
            false,
        ),
        (
            whereabouts("10.62.0.2-10.62.0.10/24"),
            between(10, 20),
            true,
        ),
        (
            with(wide(), "range_start", "10.62.0.21"),
            between(10, 20),
            false,
        ),
        (
            with(wide(), "exclude", ["10.62.0.16/28"]),
            between(16, 31),
            false,
        ),
        (
            with(wide(), "exclude", ["10.62.0.16/28"]),
            between(16, 32),
            true,
        ),
        (
            with(wide(), "exclude", ["10.62.0.16/28"]),
            between(15, 31),
            true,
        ),
        (
            with(host_local(), "exclude", ["10.62.0.5-10.62.0.9"]),
            fixed("10.62.0.9/24"),
            false,
        ),
        (host_local(), fixed("10.62.0.9/24"), true),
        (host_local(), fixed("10.62.0.1/24"), false),
        (
            with(host_local(), "gateway", "none"),
            fixed("10.62.0.1/24"),
            true,
        ),
        (listed, fixed("fd62::9/64"), true),
        (per_node("10.0.0.0/16"), wide(), true),
    ] {
        assert_eq!(
            overlap(macvlan("a", &a), macvlan("b", &b)),
            expected,
            "{a} {b}"
        );
    }
}

#[test]
fn copies_of_one_network_share_its_leases() {
    let copy = |name, ipam| {
        definition(
            name,
            &json!({"name": "lan", "type": "macvlan", "ipam": ipam}),
        )
    };
    let shares = || per_node("10.0.0.0/16");
    assert!(!overlap(copy("a", shares()), copy("b", shares())));
    assert!(overlap(
        copy("a", shares()),
        copy("b", per_node("10.0.0.0/15"))
    ));
    assert!(!overlap(copy("a", host_local()), copy("b", host_local())));
    on_two_nodes(&[
        copy("a", host_local()),
        copy("b", host_local()),
        attached("p", 0, "shop/a", &["10.62.0.2"]),
        attached("q", 1, "shop/b", &["10.62.0.3"]),
    ])
    .finds(&["problem definitions-overlap: a b"]);
}

#[test]
fn only_definitions_on_one_link_overlap() {
    let on = |name, link: &Value| {
        let definition = definition(name, &with(link.clone(), "ipam", host_local()));
        let annotations = json!({"k8s.v1.cni.cncf.io/resourceName": link["pool"]});
        with(definition, "metadata.annotations", annotations)
    };
    let master = |name| json!({"type": "macvlan", "master": name});
    let sriov = |pool, vlan| json!({"type": "sriov", "pool": pool, "vlan": vlan});
    let bridge = |name| json!({"type": "bridge", "bridge": name});
    for (a, b, expected) in [
        (master("eth1"), master("eth2"), false),
        (master("eth1"), master("eth1.7"), false),
        (
            master("eth1"),
            json!({"type": "ipvlan", "master": "eth1"}),
            true,
        ),
        (
            master("eth1.7"),
            json!({"type": "vlan", "master": "eth1", "vlanId": 7}),
            true,
        ),
        (
            master("eth1"),
            with(master("eth1"), "linkInContainer", true),
            false,
        ),
        (sriov("nics", 7), sriov("nics", 7), true),
        (sriov("nics", 7), sriov("nics", 8), false),
        (sriov("nics", 7), sriov("others", 7), false),
        (bridge("br1"), bridge("br1"), true),
        (bridge("br1"), bridge("br2"), false),
    ] {
        assert_eq!(overlap(on("a", &a), on("b", &b)), expected, "{a} {b}");
    }
}

#[test]
fn a_definition_that_tells_nothing_is_named_and_stops_nothing() {
    let with_config = |name, config: Value| with(macvlan(name, &json!({})), "spec.config", config);
    on_two_nodes(&[
        with_config("bare", json!(null)),
        with_config("cut", json!("{")),
        with_config("deep", json!("[".repeat(10_000))),
        with_config("map", json!({})),
        macvlan("reversed", &between(9, 2)),
        macvlan("sound", &host_local()),
        attached("a", 0, "shop/absent", &["10.62.0.2"]),
    ])
    .finds(&["note node-local-range: sound"])
    .could_not_check("in a file on each node, for shop/bare")
    .could_not_check(
        "4 secondary networks: the config cannot be read, for shop/cut (it is not JSON",
    )
    .could_not_check("shop/reversed (ipam: 10.62.0.9-10.62.0.2 is no range in 10.62.0.0/24)")
    .could_not_check("no NetworkAttachmentDefinition for shop/absent");
}

#[test]
fn ranges_may_reach_both_ends_of_the_address_space() {
    let all = json!({"type": "podlease", "subnet": "::/0", "rangeStart": "::"});
    let other = || macvlan("b", &fixed("fd00::1/64"));
    assert!(overlap(macvlan("a", &all), other()));
    assert!(!overlap(
        macvlan("a", &with(all, "exclude", ["::/0"])),
        other()
    ));
}
