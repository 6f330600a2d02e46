//! `maxLeases`: the most attachments on a network.

use super::{dual_stack_network, fill};
use crate::support::Network;

fn network_of_three() -> Network {
    let mut net = dual_stack_network();
    net.config["ipam"]["maxLeases"] = 3.into();
    net
}

#[test]
fn it_counts_attachments_and_not_addresses_or_containers() {
    let net = network_of_three();
    fill(&net, 2);
    net.status().run().ok();
    net.add("c0").ifname("net1").run().ok();
    let before = net.leases();

    let failure = net.add("late").run().fails_with("maxLeases");
    assert!((100..999).contains(&failure.code), "{failure:#?}");
    net.add("late")
        .requesting("203.0.113.77")
        .run()
        .fails_with("maxLeases");
    assert_eq!(net.leases(), before);

    net.del("c1").run().ok();
    net.add("late").run().ok();
}

#[test]
fn a_repeated_add_is_not_one_more() {
    let net = network_of_three();
    let addresses = fill(&net, 3);
    assert_eq!(net.add("c0").run().addresses(), addresses[..2]);
}

#[test]
fn status_takes_the_limit_for_a_full_pool() {
    let net = network_of_three();
    fill(&net, 3);
    assert_eq!(net.status().run().failure().code, 50);
    net.status().with_ipam("statusWhenFull", "ready").run().ok();
}

#[test]
fn leases_made_by_others_count() {
    let net = network_of_three();
    fill(&net, 1);
    net.plant("203.0.113.50", "other\r\neth0");
    net.plant("2001:db8:a::50", "other\r\neth0");
    net.add("third").run().ok();
    net.add("fourth").run().fails_with("maxLeases");
}

#[test]
fn lowering_it_evicts_nobody() {
    let mut net = network_of_three();
    fill(&net, 3);
    net.config["ipam"]["maxLeases"] = 2.into();
    net.add("late").run().fails_with("maxLeases");
    assert_eq!(net.leases().len(), 6);

    net.del("c0").run().ok();
    net.add("late").run().fails_with("maxLeases");
    net.del("c1").run().ok();
    net.add("late").run().ok();
}
