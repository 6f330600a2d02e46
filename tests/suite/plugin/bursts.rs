//! A new node's DaemonSets all start at once, on a store that does not exist yet.

use std::collections::BTreeMap;

use serde_json::json;

use super::dual_stack_network;
use crate::support::{Network, Plugin, Reply, needs, run_together, subnets};

fn burst(net: &Network, verb: &str, pods: usize, plugins: &[Plugin]) -> Vec<Reply> {
    let call = |n| {
        net.call(verb)
            .container(format!("c{n}"))
            .by(plugins[n % plugins.len()])
    };
    run_together((0..pods).map(call))
}

/// Asserts that the store holds what the replies granted, and no address twice.
fn assert_granted(net: &Network, replies: &[Reply], addresses: usize) {
    let mut granted = BTreeMap::new();
    for (n, reply) in replies
        .iter()
        .enumerate()
        .filter(|(_, reply)| reply.succeeded())
    {
        for address in reply.addresses() {
            let earlier = granted.insert(address.clone(), format!("c{n}\r\neth0"));
            assert_eq!(earlier, None, "{address} was granted twice");
        }
    }
    assert_eq!(granted.len(), addresses);
    assert_eq!(net.leases(), granted);
}

fn dual_stack_burst(adding: &[Plugin], deleting: &[Plugin]) {
    let net = dual_stack_network();
    let replies = burst(&net, "ADD", 250, adding);
    replies
        .iter()
        .for_each(|reply| assert_eq!(reply.addresses().len(), 2));
    assert_granted(&net, &replies, 500);

    for reply in burst(&net, "DEL", 250, deleting) {
        reply.ok();
    }
    assert!(net.leases().is_empty());
}

#[test]
fn simultaneous_dual_stack_adds_get_distinct_addresses() {
    dual_stack_burst(&[Plugin::Podlease], &[Plugin::Podlease]);
}

#[test]
fn so_they_do_when_host_local_makes_half_of_them() {
    needs!(HostLocal);
    use Plugin::{HostLocal, Podlease};
    dual_stack_burst(&[Podlease, HostLocal], &[Podlease, Podlease, HostLocal]);
}

#[test]
fn more_adds_than_addresses_fill_the_pool_exactly_and_the_rest_fail_cleanly() {
    let net = Network::new(json!({"subnet": subnets::V4}));
    let replies = burst(&net, "ADD", 300, &[Plugin::Podlease]);
    assert_granted(&net, &replies, 253);
    for reply in replies.iter().filter(|reply| !reply.succeeded()) {
        reply.fails_with("no IP addresses available in range set: 203.0.113.1-203.0.113.254");
    }
}

#[test]
fn simultaneous_requests_for_one_address_have_one_winner() {
    let net = dual_stack_network();
    let call = |n| net.add(&format!("c{n}")).requesting("2001:db8:a::7");
    assert_granted(&net, &run_together((0..40).map(call)), 2);
}

#[test]
fn simultaneous_retries_of_one_add_share_one_lease() {
    let net = dual_stack_network();
    for reply in run_together((0..40).map(|_| net.add("a"))) {
        assert_eq!(reply.addresses(), ["203.0.113.2", "2001:db8:a::2"]);
    }
    assert_eq!(net.leases().len(), 2);
}

#[test]
fn max_leases_holds_under_a_burst() {
    let net = Network::new(json!({"subnet": subnets::V4, "maxLeases": 17}));
    assert_granted(&net, &burst(&net, "ADD", 60, &[Plugin::Podlease]), 17);
}
