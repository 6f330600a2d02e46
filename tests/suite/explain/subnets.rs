//! The pods' subnet is also on another of the node's interfaces.

use serde_json::json;

use super::{Host, bridged, pods, with};
use crate::support::needs;

#[test]
fn an_overlap_with_another_interface() {
    needs!(Node, Peer("bridge"), Peer("ptp"), Peer("macvlan"));
    let of_type = |plugin: &str| with(pods(), json!({"type": plugin}));
    let ipv6 = bridged("pods", "fd00:61:0:0:1::/80");
    let problem = &["subnet-overlap"][..];
    for (config, address, expected) in [
        (pods(), "10.61.1.50/24", problem),
        (pods(), "10.61.0.1/16", problem),
        (pods(), "10.61.1.129/25", problem),
        (of_type("ptp"), "10.61.1.50/24", problem),
        (ipv6.clone(), "fd00:61:0:0:1::9/64", problem),
        (ipv6, "fd00:61::2/64", &["note subnet-overlap"]),
        (pods(), "10.61.2.1/24", &[]),
        (pods(), "10.61.1.0/32", &[]),
        (pods(), "10.61.1.0/16", &[]),
        (of_type("macvlan"), "10.61.1.50/24", &[]),
        (
            with(pods(), json!({"isGateway": false})),
            "10.61.1.50/24",
            &[],
        ),
    ] {
        println!("{config} {address}");
        let host = Host::with(&config);
        host.node.add_address("eth0", address);
        host.finds(expected);
    }
}

#[test]
fn the_bridge_takes_the_routers_address() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&pods());
    host.node.add_address("eth0", "10.61.1.50/24");
    host.node.sh("ip route add default via 10.61.1.1");
    host.start(&pods(), "a").ok();
    host.finds(&["subnet-overlap"])
        .says("overlaps 10.61.1.50/24 on eth0, and covers the node's router 10.61.1.1");
}

#[test]
fn idle_configs_that_overlap_only_each_other_are_a_note() {
    needs!(Node, Peer("bridge"));
    let host = Host::new();
    host.start_flannel();
    host.configure("10-flannel.conflist", super::flannel());
    host.configure("87-one.conf", bridged("one", "10.88.0.0/16"));
    host.configure("88-two.conf", bridged("two", "10.88.0.0/16"));
    host.finds(&["note shared-subnet"]);
    host.configure("88-two.conf", bridged("two", "10.61.0.0/16"));
    host.finds(&["shared-subnet"]);
}

#[test]
fn only_a_bridge_that_leads_nowhere_is_offered_for_removal() {
    needs!(Node, Peer("bridge"));
    let host = Host::with(&pods());
    host.node
        .sh("ip link add old up type bridge; ip address add 10.61.1.50/24 dev old");
    host.finds(&["subnet-overlap"]).says("remove old");
    host.node.sh("ip route add default via 10.61.1.254");
    host.finds(&["subnet-overlap"]).never_says("remove");
}
