//! The bridge makes the main plugin refuse a pod, or leaves pods with no gateway.

use serde_json::{Value, json};

use super::{Host, SUBNET, bridged, pods, with};
use crate::support::needs;

const IN_THE_WAY: &str = "already has an IP address different from";

fn with_bridge(config: &Value, addresses: &[&str]) -> Host {
    let host = Host::with(config);
    // A bridge with no MAC address of its own loses it with its last port, and the plugin then fails once.
    host.node
        .sh("ip link add cni0 up address 02:00:00:00:00:01 type bridge");
    addresses
        .iter()
        .for_each(|it| host.node.add_address("cni0", it));
    host
}

fn running(config: &Value) -> Host {
    let host = Host::with(config);
    host.start(config, "a").ok();
    host
}

#[test]
fn an_address_on_the_bridge_is_a_problem_exactly_where_the_plugin_refuses_the_pod() {
    needs!(Node, Peer("bridge"));
    let (v4, v6) = (pods(), bridged("pods", "fd00:61::/64"));
    let forcing = with(pods(), json!({"forceAddress": true}));
    let on_a_lan = with(pods(), json!({"isGateway": false}));
    let (problem, note) = (
        &["old-bridge-address"][..],
        &["note old-bridge-address"][..],
    );
    for (config, addresses, expected) in [
        (&v4, &["10.61.1.1/24"][..], &[][..]),
        (&v4, &["fd00:99::1/64"], &[]),
        (&v4, &["10.61.9.1/24"], problem),
        (&v4, &["10.61.1.254/24"], problem),
        (&v4, &["10.61.1.1/16"], problem),
        (&v4, &["10.61.9.1/24", "10.61.1.1/24"], problem),
        (&v4, &["10.61.1.1/24", "10.61.9.1/24"], note),
        (&v6, &["fd00:99::1/64"], note),
        (&v6, &["fd00:61::99/64"], problem),
        (&forcing, &["10.61.9.1/24"], note),
        (&on_a_lan, &["10.61.1.254/24"], &[]),
    ] {
        println!("{config} {addresses:?}");
        let host = with_bridge(config, addresses);
        let report = host.finds(expected);
        if expected == problem {
            host.start(config, "refused").fails_with(IN_THE_WAY);
            host.node.sh(report.command("ip address del"));
        }
        host.start(config, "served").ok();
    }
}

#[test]
fn the_nodes_own_address_is_never_advised_away() {
    needs!(Node, Peer("bridge"));
    let host = with_bridge(
        &with(pods(), json!({"forceAddress": true})),
        &["10.61.1.250/24"],
    );
    host.node.sh("ip link add eth0 master cni0 type veth");
    host.finds(&["old-bridge-address"])
        .says("the next pod removes that address")
        .never_says("ip address del");
}

#[test]
fn two_networks_on_one_bridge() {
    needs!(Node, Peer("bridge"));
    let (host, stock) = (Host::with(&pods()), bridged("stock", "10.85.0.0/16"));
    host.configure("90-stock.conf", &stock);
    host.start(&stock, "early").ok();
    host.start(&pods(), "late").fails_with(IN_THE_WAY);
    host.finds(&["shared-bridge", "note shadowed-config"])
        .says("bridge cni0 has 10.85.0.1/16 for network stock");

    let ipv6 = bridged("pods", "fd00:61::/64");
    host.configure("10-pods.conf", &ipv6);
    host.start(&ipv6, "late").ok();
    host.finds(&["note shadowed-config"]);
}

#[test]
fn a_bridge_that_cannot_be_made() {
    needs!(Node, Peer("bridge"));
    for (name, words) in [
        ("sixteen-letters!", "not a name"),
        ("lo", "is not a bridge"),
    ] {
        let config = with(pods(), json!({"bridge": name}));
        let host = Host::with(&config);
        host.start(&config, "a").failure();
        host.finds(&["unusable-bridge"]).says(words);
    }
    running(&with(pods(), json!({"bridge": "fifteen-letters"}))).finds(&[]);
}

#[test]
fn a_bridge_with_no_port_left() {
    needs!(Node, Peer("bridge"));
    let host = with_bridge(&pods(), &[]);
    host.node.sh("for n in $(seq 511); do
            echo link add vetha$n master cni0 type veth peer name vethb$n; echo link set vethb$n master cni0
        done | ip -batch -");
    host.finds(&[]);
    host.start(&pods(), "last").ok();
    host.start(&pods(), "late").fails_with("exchange full");
    host.finds(&["unusable-bridge"]).says("1023 ports");
}

#[test]
fn two_ipv4_subnets_on_one_bridge() {
    needs!(Node, Peer("bridge"), Peer("ptp"));
    let ranges = json!([[{"subnet": "10.62.0.0/24"}]]);
    let config = with(pods(), json!({"ipam": {"ranges": ranges}}));
    let host = Host::with(&config);
    host.start(&config, "a").fails_with(IN_THE_WAY);
    host.finds(&["unusable-bridge"])
        .says("10.61.1.1/24, 10.62.0.1/24");
    running(&with(config, json!({"type": "ptp"}))).finds(&[]);
}

#[test]
fn the_bridge_loses_its_address_goes_down_or_is_deleted() {
    needs!(Node, Peer("bridge"));
    let host = running(&pods());
    for damage in ["ip address flush dev cni0", "ip link set cni0 down"] {
        host.node.sh(damage);
        host.node.sh(host.finds(&["no-gateway"]).command("ip "));
        host.finds(&[]);
    }
    host.node.sh("ip link delete cni0");
    host.finds(&["no-gateway"]).says("has lost 1 running pod");
    host.start(&pods(), "b").ok();
    host.finds(&["no-gateway"]).says("has lost 1 running pod");
    host.call("DEL", &pods(), "a").run().ok();
    host.finds(&[]);

    host.call("DEL", &pods(), "b").run().ok();
    host.node
        .sh("ip address flush dev cni0; ip link set cni0 down");
    host.finds(&[]);
}

#[test]
fn pods_route_through_a_gateway_that_nothing_has() {
    needs!(Node, Peer("bridge"));
    let isolated = with(pods(), json!({"isGateway": null}));
    running(&isolated).finds(&[]);
    let host = running(&with(
        isolated,
        json!({"ipam": {"routes": [{"dst": "0.0.0.0/0"}]}}),
    ));
    host.finds(&["no-gateway"]).says("set isGateway to true");
    host.node.sh("ip link add eth0 master cni0 type veth");
    host.finds(&[]);
}

#[test]
fn a_range_with_no_gateway_that_its_plugin_can_use() {
    needs!(Node, Peer("bridge"), Peer("ptp"));
    for (plugin, subnet, gateway, works) in [
        ("ptp", "10.61.1.0/31", None, false),
        ("ptp", "10.61.1.0/31", Some("10.61.1.0"), true),
        ("ptp", SUBNET, Some("10.99.0.1"), false),
        ("ptp", SUBNET, Some("fd00::1"), false),
        ("bridge", SUBNET, Some("10.99.0.1"), false),
        ("bridge", SUBNET, Some("10.61.1.254"), true),
    ] {
        let ipam = json!({"subnet": subnet, "gateway": gateway, "routes": [{"dst": "0.0.0.0/0"}]});
        let config = with(pods(), json!({"type": plugin, "ipam": ipam}));
        let host = Host::with(&config);
        host.finds(if works { &[] } else { &["no-gateway"] });
        assert_eq!(host.start(&config, "a").succeeded(), works, "{config}");
    }
    running(&with(
        pods(),
        json!({"type": "ptp", "ipam": {"gateway": "10.99.0.1"}}),
    ))
    .finds(&[]);
}

#[test]
fn values_with_which_the_real_plugin_refuses_every_pod() {
    needs!(Node, Peer("bridge"));
    let far_route = json!({"ipam": {"routes": [{"dst": "10.9.0.0/16", "gw": "10.8.0.1"}]}});
    for (change, check) in [
        (json!({"mtu": "1500"}), "invalid-config"),
        (json!({"mtu": 20}), "invalid-config"),
        (json!({"vlan": 5000}), "invalid-config"),
        (json!({"ipMasq": "true"}), "invalid-config"),
        (
            json!({"hairpinMode": true, "promiscMode": true}),
            "invalid-config",
        ),
        (far_route, "no-gateway"),
    ] {
        let config = with(pods(), change);
        let host = Host::with(&config);
        host.finds(&[check]);
        assert!(!host.start(&config, "web").succeeded(), "{config}");
    }
    let near_route = json!({"routes": [{"dst": "10.9.0.0/16", "gw": "10.61.1.9"}]});
    let config = with(pods(), json!({"mtu": 0, "vlan": null, "ipam": near_route}));
    let host = Host::with(&config);
    host.start(&config, "web").ok();
    host.finds(&[]);
}
