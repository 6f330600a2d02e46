//! Where ADD departs from host-local: repeats, failures and what an error says.

use serde_json::json;

use super::{dual_stack_network, fill, for_each, tiny_network};
use crate::support::{Network, Node, needs, subnets};

#[test]
fn a_repeat_returns_the_same_lease_even_from_a_full_pool() {
    let net = dual_stack_network();
    let first = net.add("a").run().ok();
    net.add("b").run().ok();
    let before = net.leases();
    assert_eq!(net.add("a").run().ok(), first);
    assert_eq!(net.add("a").requesting("203.0.113.2").run().ok(), first);
    assert_eq!(net.leases(), before);

    let full = tiny_network();
    fill(&full, 5);
    assert_eq!(full.add("c2").run().address(), "203.0.113.4");
}

#[test]
fn another_interface_of_one_container_is_no_repeat() {
    let net = tiny_network();
    assert_eq!(net.add("a").run().address(), "203.0.113.2");
    assert_eq!(net.add("a").ifname("net1").run().address(), "203.0.113.3");
}

#[test]
fn a_repeat_gets_a_new_address_if_todays_ranges_forbid_the_old() {
    let cases = [
        ("subnet", json!(subnets::V4_OTHER), "198.51.100.2"),
        ("rangeStart", json!("203.0.113.5"), "203.0.113.5"),
        ("gateway", json!("203.0.113.2"), "203.0.113.3"),
        ("exclude", json!(["203.0.113.2"]), "203.0.113.3"),
    ];
    for_each(cases, |(key, value, address)| {
        let net = tiny_network();
        net.add("a").run().ok();
        assert_eq!(
            net.add("a").with_ipam(key, value.clone()).run().address(),
            *address
        );
        net.del("a").run().ok();
        assert!(net.leases().is_empty());
    });
}

#[test]
fn a_repeat_gains_an_address_from_a_range_set_added_since() {
    let net = dual_stack_network();
    let ipv4_only = json!([[{"subnet": subnets::V4}]]);
    net.add("a").with_ipam("ranges", ipv4_only).run().ok();
    assert_eq!(
        net.add("a").run().addresses(),
        ["203.0.113.2", "2001:db8:a::2"]
    );
}

#[test]
fn a_repeat_fails_as_a_duplicate_once_the_address_is_up() {
    needs!(Node);
    // The namespace of the first ADD, the one that has the address, and the repeat's.
    let cases = [["a", "a", "a"], ["a", "a", "b"], ["a", "b", "b"]];
    for_each(cases, |&[first, up_in, repeated]| {
        let node = Node::boot();
        let pods = [node.pod("a"), node.pod("b")];
        let pod = |name| pods.iter().find(|pod| pod.name == name).unwrap();
        let net = Network::on(&node, json!({"subnet": "10.1.0.0/24"}));
        for _ in 0..2 {
            assert_eq!(
                net.add("web").netns(pod(first).path()).run().address(),
                "10.1.0.2"
            );
        }

        pod(up_in).add_address("eth0", "10.1.0.2/24");
        let failure = net.add("web").netns(pod(repeated).path()).run().failure();
        assert_eq!(
            failure.msg,
            "failed to allocate for range 0: 10.1.0.2 has been allocated to web, \
             duplicate allocation is not allowed"
        );
        assert_eq!(net.leased(), ["10.1.0.2"]);
    });
}

#[test]
fn an_attachment_gets_all_of_its_addresses_or_none() {
    let ranges = json!([[{"subnet": subnets::V6}], [{"subnet": "203.0.113.0/30"}]]);
    let net = Network::new(json!({"ranges": ranges}));
    net.add("a").run().ok();
    let before = net.leases();
    let reply = net.add("b").run();
    reply.fails_with("failed to allocate for range 1: no IP addresses available");
    assert_eq!(net.leases(), before);
}

#[test]
fn a_failure_leaves_the_attachments_earlier_leases_alone() {
    let net = Network::new(json!({"subnet": "203.0.113.0/30"}));
    net.add("holder").run().ok();
    net.add("a")
        .with_ipam("subnet", subnets::V4_OTHER)
        .run()
        .ok();
    let before = net.leases();

    let ranges = json!([[{"subnet": subnets::V6}], [{"subnet": "203.0.113.0/30"}]]);
    let wider = net
        .add("a")
        .with_ipam("subnet", subnets::V4_OTHER)
        .with_ipam("ranges", ranges);
    wider.run().fails_with("failed to allocate for range 2");
    assert_eq!(net.leases(), before);

    let unmet = net
        .add("a")
        .with_ipam("subnet", subnets::V4_OTHER)
        .requesting("10.9.9.9");
    unmet
        .run()
        .fails_with("failed to allocate all requested IPs: 10.9.9.9");
    assert_eq!(net.leases(), before);
}

#[test]
fn exhaustion_keeps_host_locals_message_and_explains_itself_in_the_details() {
    let net = Network::new(json!({"subnet": "203.0.113.0/28"}));
    for n in 0..13 {
        let name = if n < 12 { "crash-looper" } else { "bystander" };
        net.add(&format!("c{n}")).for_pod("shop", name).run().ok();
    }
    let reply = net.add("late").run();
    let failure = reply.failure();
    assert_eq!(
        failure.msg,
        "failed to allocate for range 0: no IP addresses available in range set: \
         203.0.113.1-203.0.113.14"
    );
    assert!((100..999).contains(&failure.code), "{failure:#?}");
    assert_eq!(reply.json["cniVersion"], "1.0.0");
    for part in ["13 not checked", "shop/crash-looper", "12", "podlease "] {
        assert!(failure.details.contains(part), "no {part:?}: {failure:#?}");
    }
    assert!(!failure.details.contains("bystander"), "{failure:#?}");
}

#[test]
fn a_refused_request_names_the_holder() {
    let net = tiny_network();
    net.add("holder").for_pod("shop", "cart").run().ok();
    let failure = net.add("a").requesting("203.0.113.2").run().failure();
    assert!(failure.details.contains("shop/cart"), "{failure:#?}");
    assert!((100..999).contains(&failure.code), "{failure:#?}");
}

#[test]
fn a_lease_that_names_the_container_alone_is_found_long_after_the_takeover() {
    let net = super::tiny_network();
    net.plant("203.0.113.5", "old");
    net.add("other").run().ok();
    assert_eq!(net.add("old").run().address(), "203.0.113.5");
    assert_eq!(net.leases()["203.0.113.5"], "old\r\neth0");
}
