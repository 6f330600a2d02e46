//! CHECK compares an attachment's leases with the result that the runtime remembers.

use std::fs;

use serde_json::{Value, json};

use super::{dual_stack_network, for_each};

const NO_LEASE: &str = "host-local: Failed to find address added by container";

fn prev_result(addresses: &[&str]) -> Value {
    let ip = |address| json!({"address": address, "interface": 0});
    let ips: Value = addresses.iter().map(ip).collect();
    json!({"cniVersion": "1.0.0", "interfaces": [{"name": "eth0"}], "ips": ips})
}

#[test]
fn it_fails_for_an_attachment_without_a_lease() {
    let net = dual_stack_network();
    net.check("a").run().fails_with(&format!("{NO_LEASE} a"));
    net.add("a").run().ok();
    net.check("a").run().ok();
    net.check("a").ifname("net1").run().fails_with(NO_LEASE);
    net.check("b").run().fails_with(NO_LEASE);
    net.del("a").run().ok();
    net.check("a").run().fails_with(NO_LEASE);
}

#[test]
fn it_passes_with_other_plugins_addresses_in_the_result() {
    let net = dual_stack_network();
    net.add("a").run().ok();
    let chain = prev_result(&[
        "10.9.0.2/24",
        "2001:DB8:A:0::2/64",
        "203.0.113.2/24",
        "fe80::1/64",
    ]);
    net.check("a").with("prevResult", chain).run().ok();
    net.check("a").with("prevResult", Value::Null).run().ok();
}

#[test]
fn it_fails_and_names_the_address_when_the_result_and_the_leases_disagree() {
    let net = dual_stack_network();
    net.add("a").run().ok();
    net.add("b").run().ok();
    let before = net.leases();
    let cases: [(&[&str], _); 4] = [
        (&[], "203.0.113.2"),
        (&["203.0.113.2/24"], "2001:db8:a::2"),
        (
            &["203.0.113.2/24", "2001:db8:a::2/64", "203.0.113.3/24"],
            "203.0.113.3",
        ),
        (
            &["203.0.113.2/24", "2001:db8:a::2/64", "203.0.113.99/24"],
            "203.0.113.99",
        ),
    ];
    for_each(cases, |(addresses, at_fault)| {
        let check = net.check("a").with("prevResult", prev_result(addresses));
        check.run().fails_with(at_fault);
    });
    assert_eq!(net.leases(), before);
}

#[test]
fn it_notices_a_lease_that_was_removed_or_given_away() {
    let net = dual_stack_network();
    let result = net.add("a").run().ok();
    let check = net.check("a").with("prevResult", result);

    fs::remove_file(net.lease_dir().join("2001:db8:a::2")).unwrap();
    check.clone().run().fails_with("2001:db8:a::2");
    net.plant("2001:db8:a::2", "b\r\neth0");
    check.run().fails_with("2001:db8:a::2");
}

#[test]
fn it_accepts_the_result_of_an_add_that_was_repeated_after_the_ranges_changed() {
    let mut net = super::tiny_network();
    net.add("a").run().ok();
    net.config["ipam"]["subnet"] = crate::support::subnets::V4_OTHER.into();
    let result = net.add("a").run().ok();
    assert_eq!(net.leased().len(), 2);
    net.check("a").with("prevResult", result).run().ok();
}
