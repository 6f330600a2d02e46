//! `podCIDRFile`: ranges read from a file on every ADD.

use std::fs;

use serde_json::json;

use super::for_each;
use crate::support::{Network, saved_forms, subnets};

const FILE: &str = "pod-cidrs";

fn network_reading(content: impl AsRef<[u8]>) -> Network {
    let mut net = Network::new(json!({}));
    net.config["ipam"]["podCIDRFile"] = net.scratch_file(FILE, content).into();
    net
}

#[test]
fn every_format_gives_the_same_ranges_however_it_was_saved() {
    let node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "worker", "annotations": {"note": "# was 10.9.0.0/24"}},
        "spec": {"podCIDR": subnets::V4, "podCIDRs": [subnets::V4, subnets::V6]},
    });
    let formats = [
        "203.0.113.0/24,2001:db8:a::/64\n".into(),
        "203.0.113.0/24 , \t2001:DB8:A::/64,\n".into(),
        "# was 10.9.0.0/24\n\n  203.0.113.0/24 # IPv4\n2001:db8:a::/64#IPv6\n".into(),
        "FLANNEL_NETWORK=203.0.0.0/16\nFLANNEL_SUBNET=203.0.113.1/24\n\
         FLANNEL_IPV6_NETWORK=2001:db8::/32\nFLANNEL_IPV6_SUBNET=2001:db8:a::1/64\n\
         FLANNEL_MTU=1450\nFLANNEL_IPMASQ=true\n"
            .into(),
        format!("{node}\n"),
        format!("\n{node:#}\n"),
    ];
    let expected = json!([
        {"address": "203.0.113.2/24", "gateway": "203.0.113.1"},
        {"address": "2001:db8:a::2/64", "gateway": "2001:db8:a::1"},
    ]);
    for_each(formats, |text: &String| {
        let cased = [text.to_uppercase(), text.to_lowercase()].map(Vec::from);
        for content in saved_forms(text).into_iter().chain(cased) {
            assert_eq!(
                network_reading(content).add("a").run().ok()["ips"],
                expected
            );
        }
    });
}

#[test]
fn a_node_with_only_the_older_field_works() {
    let node = json!({"kind": "Node", "spec": {"podCIDR": subnets::V4}});
    assert_eq!(
        network_reading(node.to_string()).add("a").run().address(),
        "203.0.113.2"
    );
}

#[test]
fn each_family_is_one_set_in_the_files_order_after_all_other_sets() {
    let mut net = network_reading("2001:db8:a::/64 203.0.113.4/30 203.0.113.0/30");
    net.config["ipam"]["subnet"] = subnets::V4_OTHER.into();
    assert_eq!(
        net.add("a").run().addresses(),
        ["198.51.100.2", "2001:db8:a::2", "203.0.113.6"]
    );
    assert_eq!(
        net.add("b").run().addresses(),
        ["198.51.100.3", "2001:db8:a::3", "203.0.113.2"]
    );
    net.add("c")
        .run()
        .fails_with("failed to allocate for range 2: no IP addresses available");
}

#[test]
fn a_change_takes_effect_on_the_next_add_and_old_leases_stay_until_their_del() {
    let net = network_reading(subnets::V4);
    let old = net.add("old").run().ok();

    net.scratch_file(FILE, subnets::V4_OTHER);
    assert_eq!(net.add("new").run().address(), "198.51.100.2");
    assert_eq!(net.leased(), ["198.51.100.2", "203.0.113.2"]);
    net.check("old").with("prevResult", old).run().ok();

    net.del("old").run().ok();
    assert_eq!(net.leased(), ["198.51.100.2"]);
}

#[test]
fn without_the_file_add_says_try_again_and_del_and_gc_still_work() {
    let net = network_reading(subnets::V4);
    net.add("a").run().ok();
    net.add("b").run().ok();
    let path = net.scratch().join(FILE);
    fs::remove_file(&path).unwrap();

    assert_eq!(
        net.add("c").run().fails_with(path.to_str().unwrap()).code,
        11
    );
    assert_eq!(net.status().run().failure().code, 50);
    net.del("a").run().ok();
    assert_eq!(net.leased(), ["203.0.113.3"]);
    net.gc(&[]).run().ok();
    assert!(net.leases().is_empty());
}

#[test]
fn a_file_without_a_cidr_says_try_again_even_beside_other_ranges() {
    let files = [
        "",
        " \n",
        "FLANNEL_MTU=1450\n",
        r#"{"kind":"Node","spec":{}}"#,
    ];
    for_each(files, |content| {
        let net = network_reading(content);
        assert_eq!(net.add("a").run().fails_with(FILE).code, 11);
        let beside = net.add("a").with_ipam("subnet", subnets::V4);
        assert_eq!(beside.run().failure().code, 11);
        assert!(net.leases().is_empty());
    });
}

#[test]
fn the_comments_of_a_file_without_a_cidr_are_quoted() {
    let net = network_reading("# 203.0.113.0/24 is withheld:\n# the node elder has it too\n");
    let reply = net.add("a").run();
    reply.fails_with("203.0.113.0/24 is withheld");
    assert_eq!(reply.fails_with("the node elder has it too").code, 11);
}

#[test]
fn a_malformed_file_is_refused_whole() {
    let cases = [
        ("203.0.113.0/24 2001:db8:a::/640", "2001:db8:a::/640"),
        ("203.0.113.0", "203.0.113.0"),
        ("FLANNEL_SUBNET=soon\n", "soon"),
        (r#"{"spec":{"podCIDRs":["203.0.113.0/24""#, FILE),
        (r#"{"spec":{"podCIDRs":["203.0.113.0/24",7]}}"#, FILE),
    ];
    for_each(cases, |(content, cause)| {
        let net = network_reading(content);
        net.add("a").run().fails_with(cause);
        assert!(net.leases().is_empty());
    });
}

#[test]
fn host_bits_are_cleared_down_to_a_16() {
    let add = |cidr| network_reading(cidr).add("a").run();
    assert_eq!(add("198.19.7.1/16").address(), "198.19.0.2");
    add("198.19.7.1/15").fails_with("cut short");
}

#[test]
fn the_files_cidrs_may_not_overlap_the_configs_ranges() {
    let net = network_reading(subnets::V4);
    let add = net.add("a").with_ipam("subnet", subnets::V4_TINY);
    add.run().fails_with("range set 0 overlaps with 1");
}

#[test]
fn a_family_with_no_address_gets_no_route_through_the_default_gateway() {
    let routes =
        json!([{"dst": "0.0.0.0/0"}, {"dst": "::/0"}, {"dst": "fd00::/8", "gw": "fe80::1"}]);
    let routes_for = |cidrs| {
        let net = network_reading(cidrs);
        let add = net.add("a").with_ipam("routes", routes.clone());
        add.run().ok()["routes"].take()
    };
    assert_eq!(routes_for(subnets::V4), json!([routes[0], routes[2]]));
    assert_eq!(routes_for("203.0.113.0/24 2001:db8:a::/64"), routes);
}
