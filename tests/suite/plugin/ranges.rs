//! Ranges: which are valid, and the order in which their addresses are leased.

use serde_json::json;

use super::twins::{Twins, all_accepted, all_refused, document};
use super::{fill, for_each};
use crate::support::{Network, Node, needs};

#[test]
fn valid_ranges_give_what_host_local_gives() {
    needs!(Node, HostLocal);
    let cases = [
        r#""subnet":"10.1.0.0/24""#,
        r#""subnet":"10.1.0.0/30""#,
        r#""subnet":"10.0.0.0/8""#,
        r#""subnet":"255.255.255.252/30""#,
        r#""subnet":"10.1.0.0/024""#,
        r#""subnet":"10.1.0.0/0000000024""#,
        r#""subnet":"fd01::/64""#,
        r#""subnet":"fd01:100::/24""#,
        r#""subnet":"fd01::/126""#,
        r#""subnet":"FD01:0000:0:0:0:0:0:0/064""#,
        r#""subnet":"fd01:0:0:1:0:0:1:0/112""#,
        r#""subnet":"fd01:0:1:1:1:1:1::/112""#,
        r#""subnet":"fd64::10.1.0.0/120""#,
        r#""subnet":"ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffc/126""#,
        r#""subnet":"10.1.0.0/24","rangeStart":"10.1.0.200""#,
        r#""subnet":"10.1.0.0/24","rangeEnd":"10.1.0.3""#,
        r#""subnet":"10.1.0.0/24","rangeStart":"10.1.0.9","rangeEnd":"10.1.0.9""#,
        r#""subnet":"10.1.0.0/24","rangeStart":"10.1.0.0""#,
        r#""subnet":"10.1.0.0/24","rangeStart":"10.1.0.254","rangeEnd":"10.1.0.255""#,
        r#""subnet":"10.1.0.0/23","rangeStart":"10.1.0.255""#,
        r#""subnet":"fd01::/64","rangeStart":"fd01::ffff""#,
        r#""subnet":"fd01::/64","rangeStart":"fd01::ffff:ffff:ffff:fffe""#,
        r#""subnet":"10.1.0.0/24","rangeStart":"::ffff:10.1.0.7","rangeEnd":"::ffff:a01:8""#,
        r#""subnet":"10.1.0.0/24","gateway":"10.1.0.2""#,
        r#""subnet":"10.1.0.0/24","gateway":"::ffff:10.1.0.2""#,
        r#""subnet":"10.1.0.0/24","gateway":"172.16.0.1""#,
        r#""subnet":"10.1.0.0/24","gateway":"0.0.0.0""#,
        r#""subnet":"10.1.0.0/24","gateway":"fe80::1""#,
        r#""subnet":"fd01::/64","gateway":"10.1.0.1""#,
        r#""subnet":"10.1.0.0/24","gateway":"","rangeStart":"","rangeEnd":"""#,
        r#""subnet":"10.1.0.0/24","ranges":[]"#,
        r#""subnet":"10.1.0.0/24","ranges":[[{"subnet":"fd01::/64"}]]"#,
        r#""ranges":[[{"subnet":"10.2.0.0/24"}]],"subnet":"10.1.0.0/24""#,
        r#""gateway":"10.1.0.9","rangeStart":"10.9.9.9","ranges":[[{"subnet":"10.1.0.0/24"}]]"#,
        r#""ranges":[[{"subnet":"10.2.0.0/30"},{"subnet":"10.1.0.0/30"}]]"#,
        r#""ranges":[[{"subnet":"10.1.0.0/24"}],[{"subnet":"10.2.0.0/24"}],[{"subnet":"fd01::/64"}]]"#,
        r#""ranges":[[{"subnet":"10.1.0.0/24","rangeEnd":"10.1.0.2"},{"subnet":"10.1.0.0/24","rangeStart":"10.1.0.3"}]]"#,
        r#""ranges":[[{"subnet":"10.1.0.0/24","rangeEnd":"10.1.0.9"}],[{"subnet":"10.1.0.0/16","rangeStart":"10.1.0.10"}]]"#,
        // A range skips its own gateway, not its neighbour's.
        r#""ranges":[[{"subnet":"10.1.0.0/30","gateway":"10.2.0.2"},{"subnet":"10.2.0.0/30"}]]"#,
    ];
    all_accepted(cases.map(|ipam| document(ipam, "")));
}

#[test]
fn the_runtimes_ranges_come_before_the_configs() {
    needs!(Node, HostLocal);
    let from_runtime = r#""runtimeConfig":{"ipRanges":[[{"subnet":"10.9.0.0/24","rangeStart":"10.9.0.50"}],[{"subnet":"fd09::/64"}]]}"#;
    let cases = [
        "",
        r#""subnet":"10.1.0.0/24""#,
        r#""ranges":[[{"subnet":"10.2.0.0/24"}]],"subnet":"10.1.0.0/24""#,
    ];
    all_accepted(cases.map(|ipam| document(ipam, from_runtime)));
}

#[test]
fn invalid_ranges_are_refused_in_host_locals_words() {
    needs!(Node, HostLocal);
    let cases = [
        ("", "no IP ranges specified"),
        (r#""ranges":[]"#, "no IP ranges specified"),
        (r#""gateway":"10.1.0.1""#, "no IP ranges specified"),
        (r#""subnet":"""#, "invalid CIDR address: "),
        (r#""subnet":null"#, ""),
        (r#""subnet":"10.1.0.0""#, "invalid CIDR address: 10.1.0.0"),
        (r#""subnet":"10.1.0.0/""#, "invalid CIDR address: 10.1.0.0/"),
        (
            r#""subnet":"10.1.0.0/33""#,
            "invalid CIDR address: 10.1.0.0/33",
        ),
        (
            r#""subnet":"10.1.0.0/+24""#,
            "invalid CIDR address: 10.1.0.0/+24",
        ),
        (
            r#""subnet":"10.1.0.0/280""#,
            "invalid CIDR address: 10.1.0.0/280",
        ),
        (r#""subnet":"10.1.0/24""#, "invalid CIDR address: 10.1.0/24"),
        (
            r#""subnet":"10.01.0.0/24""#,
            "invalid CIDR address: 10.01.0.0/24",
        ),
        (
            r#""subnet":" 10.1.0.0/24""#,
            "invalid CIDR address:  10.1.0.0/24",
        ),
        (
            r#""subnet":"10.1.0.0/255.255.255.0""#,
            "invalid CIDR address",
        ),
        (
            r#""subnet":"fd01::/129""#,
            "invalid CIDR address: fd01::/129",
        ),
        (r#""subnet":"fe80::%eth0/64""#, "invalid CIDR address"),
        (r#""subnet":"::ffff:10.1.0.0/120""#, ""),
        (
            r#""subnet":"10.1.0.1/24""#,
            "invalid range set 0: Network has host bits set.",
        ),
        (
            r#""subnet":"fd01::1/64""#,
            "invalid range set 0: Network has host bits set.",
        ),
        (
            r#""subnet":"10.1.0.0/24","gateway":"10.1.0.1/24""#,
            "10.1.0.1/24",
        ),
        (
            r#""subnet":"10.1.0.0/24","rangeStart":"10.1.0.010""#,
            "10.1.0.010",
        ),
        (
            r#""subnet":"10.1.0.0/24","rangeStart":"10.2.0.1""#,
            "invalid range set 0: RangeStart 10.2.0.1 not in network 10.1.0.0/24",
        ),
        (
            r#""subnet":"10.1.0.0/24","rangeEnd":"fd01::1""#,
            "invalid range set 0: RangeEnd fd01::1 not in network 10.1.0.0/24",
        ),
        (
            r#""subnet":"10.1.0.0/24","rangeStart":"10.1.0.9","rangeEnd":"10.1.0.8""#,
            "invalid range set 0: ",
        ),
        (r#""ranges":[[]]"#, "invalid range set 0: empty range set"),
        (
            r#""subnet":"10.1.0.0/24","ranges":[null]"#,
            "invalid range set 1: empty range set",
        ),
        (r#""ranges":[[{}]]"#, "invalid range set 0: "),
        (r#""ranges":[[null]]"#, "invalid range set 0: "),
        (
            r#""ranges":[[{"subnet":"10.1.0.0/24"},{"subnet":"fd01::/64"}]]"#,
            "invalid range set 0: mixed address families",
        ),
        (
            r#""ranges":[[{"subnet":"10.1.0.0/16"},{"subnet":"10.1.2.0/24"}]]"#,
            "invalid range set 0: subnets 10.1.0.1-10.1.255.254 and 10.1.2.1-10.1.2.254 overlap",
        ),
        (
            r#""ranges":[[{"subnet":"10.1.2.0/24"},{"subnet":"10.1.0.0/16"}]]"#,
            "invalid range set 0: subnets 10.1.2.1-10.1.2.254 and 10.1.0.1-10.1.255.254 overlap",
        ),
        (
            r#""ranges":[[{"subnet":"10.1.2.0/24"}],[{"subnet":"fd01::/64"}],[{"subnet":"10.1.0.0/16"}]]"#,
            "range set 0 overlaps with 2",
        ),
        (
            r#""subnet":"10.1.0.0/24","rangeEnd":"10.1.0.9","ranges":[[{"subnet":"10.1.0.0/24","rangeStart":"10.1.0.9"}]]"#,
            "range set 0 overlaps with 1",
        ),
    ];
    all_refused(cases.map(|(ipam, text)| (document(ipam, ""), text)));
}

#[test]
fn a_lap_runs_through_every_range_and_wraps_as_host_locals_does() {
    needs!(Node, HostLocal);
    let ranges = json!([[
        {"subnet": "10.2.0.0/29", "gateway": "10.2.0.4"},
        {"subnet": "10.1.0.0/24", "rangeStart": "10.1.0.254", "rangeEnd": "10.1.0.255"},
    ]]);
    let twins = Twins::new(&Node::boot(), json!({"ranges": ranges, "reuseDelay": 0}));
    for n in 0..7 {
        twins.accept(|net| net.add(&format!("c{n}")));
    }
    twins.refuse(
        "failed to allocate for range 0: no IP addresses available in range set: \
         10.2.0.1-10.2.0.6,10.1.0.254-10.1.0.255",
        |net| net.add("late"),
    );
    for id in ["c6", "c1"] {
        twins.accept(|net| net.del(id));
    }
    assert_eq!(twins.accept(|net| net.add("a")).address(), "10.2.0.2");
    assert_eq!(twins.accept(|net| net.add("b")).address(), "10.1.0.255");
}

#[test]
fn a_cursor_counts_when_host_local_would_count_it() {
    needs!(Node, HostLocal);
    let node = Node::boot();
    let cursors = [
        "10.1.0.40",
        "10.1.0.254",
        "10.1.0.255",
        "10.1.0.0",
        "10.1.0.40\n",
        " 10.1.0.40",
        "::ffff:10.1.0.40",
        "10.2.0.40",
        "fd01::40",
        "10.1.0.",
        "",
        "\0\0\0\0",
        "a cursor that is far longer than any address that could replace it",
    ];
    for_each(cursors, |cursor| {
        let twins = Twins::new(&node, json!({"subnet": "10.1.0.0/24"}));
        twins.ours.plant("last_reserved_ip.0", cursor);
        twins.theirs.plant("last_reserved_ip.0", cursor);
        twins.accept(|net| net.add("first"));
        twins.accept(|net| net.add("second"));
    });
}

#[test]
fn every_address_of_a_point_to_point_subnet_is_usable_and_there_is_no_gateway() {
    let cases: [(&str, &[&str]); 4] = [
        ("203.0.113.8/31", &["203.0.113.8", "203.0.113.9"]),
        ("203.0.113.8/32", &["203.0.113.8"]),
        ("2001:db8:a::8/127", &["2001:db8:a::8", "2001:db8:a::9"]),
        ("2001:db8:a::8/128", &["2001:db8:a::8"]),
    ];
    for_each(cases, |(subnet, addresses)| {
        let net = Network::new(json!({"subnet": subnet}));
        let (_, prefix) = subnet.split_once('/').unwrap();
        for (n, address) in addresses.iter().enumerate() {
            let result = net.add(&format!("c{n}")).run().ok();
            assert_eq!(
                result["ips"],
                json!([{"address": format!("{address}/{prefix}")}])
            );
        }
        net.add("late")
            .run()
            .fails_with("no IP addresses available");
    });
}

#[test]
fn a_point_to_point_subnet_keeps_a_gateway_that_is_given() {
    let net = Network::new(json!({"subnet": "203.0.113.8/31", "gateway": "203.0.113.8"}));
    let expected = json!([{"address": "203.0.113.9/31", "gateway": "203.0.113.8"}]);
    assert_eq!(net.add("a").run().ok()["ips"], expected);
    net.add("b").run().fails_with("no IP addresses available");
}

#[test]
fn a_range_that_starts_at_the_broadcast_address_never_leaves_its_subnet() {
    let net = Network::new(json!({"subnet": "203.0.113.0/29", "rangeStart": "203.0.113.7"}));
    // host-local goes on to .8 and beyond.
    assert_eq!(net.add("a").run().address(), "203.0.113.7");
    net.add("b").run().fails_with("no IP addresses available");
    assert_eq!(net.leased(), ["203.0.113.7"]);
}

#[test]
fn a_range_with_no_room_beside_its_gateway_is_full() {
    let net = Network::new(json!({"subnet": "203.0.113.0/29", "rangeEnd": "203.0.113.1"}));
    net.add("a").run().fails_with("no IP addresses available");

    let net = Network::new(json!({"subnet": "203.0.113.0/29", "rangeEnd": "203.0.113.2"}));
    assert_eq!(fill(&net, 1), ["203.0.113.2"]);
}

/// Older host-locals cannot count from an address whose first byte is zero.
#[test]
fn subnets_that_start_with_a_zero_byte_work() {
    let cases = [
        ("0.0.0.0/0", "0.0.0.2"),
        ("64:ff9b::/96", "64:ff9b::2"),
        ("::/0", "::2"),
    ];
    for_each(cases, |&(subnet, first)| {
        assert_eq!(fill(&Network::new(json!({"subnet": subnet})), 1), [first]);
    });
}
