//! Routing rules are a problem only if they keep the node from its pods.

use serde_json::{Value, json};

use super::{Host, dual_stack, pods, with};
use crate::support::{Program, needs, tool};

/// With a pod at 10.61.1.2, and a VPN whose table is read before the main one, as Tailscale's is.
fn with_vpn(config: &Value) -> Host {
    let host = Host::with(config);
    host.start(config, "a").ok();
    host.node.add_address("eth0", "172.30.0.2/24");
    host.node.sh("
        ip route add default via 172.30.0.1
        ip link add vpn0 up type bridge; ip address add 100.64.0.1/32 dev vpn0
        ip route add 100.64.0.0/10 dev vpn0 table 52
        for family in -4 -6; do ip $family rule add priority 5270 lookup 52; done");
    host
}

fn reaches_pod(host: &Host) -> bool {
    let ping = Program::new(tool("ping")).args(["-c1", "-W1", "10.61.1.2"]);
    ping.on(&host.node).run().status.success()
}

#[test]
fn a_rule_that_takes_or_drops_the_pods_traffic() {
    needs!(Node, Peer("bridge"), Peer("ptp"), Tool("ping"));
    for plugin in ["bridge", "ptp"] {
        for (script, words) in [
            (
                "ip route add 10.61.0.0/16 dev vpn0 table 52",
                "table 52, whose route for 10.61.0.0/16 leads to vpn0",
            ),
            (
                "ip route add default via 172.30.0.9 table 51820; ip rule add priority 9000 not fwmark 51820 lookup 51820",
                "table 51820",
            ),
            (
                "ip route add blackhole 10.0.0.0/8 table 52",
                "drops traffic",
            ),
            (
                "ip rule add priority 9000 to 10.61.1.2 prohibit",
                "drops traffic",
            ),
        ] {
            let host = with_vpn(&with(pods(), json!({"type": plugin})));
            host.node.sh(script);
            assert!(!reaches_pod(&host), "{script}");
            let report = host
                .finds(&["policy-route"])
                .says(words)
                .says("1 running pod");
            host.node
                .sh(&report.command("ip rule add").replace("NUMBER", "5000"));
            assert!(reaches_pod(&host), "{script}");
            host.finds(&[]);
        }
    }
}

#[test]
fn an_ipv6_route_counts_only_in_a_table_that_is_read() {
    needs!(Node, Peer("bridge"));
    let host = with_vpn(&dual_stack());
    host.node.add_address("eth0", "fd30::2/64");
    host.node
        .sh("ip route add fd00:61::/64 via fd30::1 table 77");
    host.finds(&[]);
    host.node.sh("ip -6 rule add priority 100 lookup 77");
    host.finds(&["policy-route"])
        .says("ip -6 rule add to fd00:61::/64");
}

#[test]
fn the_rules_of_healthy_nodes_are_no_finding() {
    needs!(Node, Peer("bridge"), Peer("ptp"), Tool("ping"));
    for plugin in ["bridge", "ptp"] {
        let host = with_vpn(&with(pods(), json!({"type": plugin})));
        host.node.sh("
            # Tailscale, with an exit node and access to local networks
            ip rule add priority 5210 fwmark 0x80000/0xff0000 lookup main
            ip rule add priority 5250 fwmark 0x80000/0xff0000 unreachable
            ip route add default dev vpn0 table 52; ip route add throw 10.61.1.0/24 table 52
            # Cilium
            ip rule add priority 9 fwmark 0x200/0xf00 lookup 2004
            ip route add local default dev lo table 2004
            ip rule add priority 100 lookup local; ip rule del priority 0
            # EKS
            ip rule add priority 1024 fwmark 0x80/0x80 lookup main
            ip rule add priority 1536 from 10.61.1.9 lookup 2
            ip route add default via 172.30.0.1 table 2
            # Calico with WireGuard
            ip route add blackhole 10.61.1.0/24 metric 100
            ip rule add priority 99 not fwmark 0x100000/0x100000 lookup 1
            ip route add 10.61.2.0/24 dev vpn0 table 1; ip route add throw 10.61.1.0/24 table 1
            # wg-quick
            ip rule add priority 32764 lookup main suppress_prefixlength 0
            ip rule add priority 32765 not fwmark 51820 lookup 51820
            ip route add default dev vpn0 table 51820");
        assert!(reaches_pod(&host));
        host.finds(&[]);
    }
}

#[test]
fn a_copy_of_the_pods_route_in_another_table_is_no_finding() {
    needs!(Node, Peer("bridge"));
    let host = with_vpn(&pods());
    host.node.sh("ip route add 10.61.1.0/24 dev cni0 table 52");
    host.finds(&[]);
}
