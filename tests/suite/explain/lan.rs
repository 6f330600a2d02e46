//! Other hosts with the pool's addresses, among the entries that pods leave in the neighbour table.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Host, finds, pods, with};
use crate::support::needs;

const PRINTER: &str = "02:00:00:00:00:20";

/// Leases 10.61.1.20 to 10.61.1.29.
fn side(keys: Value) -> Value {
    let range = json!({"rangeStart": "10.61.1.20", "rangeEnd": "10.61.1.29"});
    with(
        with(pods(), json!({"isGateway": null, "ipam": range})),
        keys,
    )
}

fn macvlan() -> Value {
    side(json!({"type": "macvlan", "master": "uplink"}))
}

/// The node is 10.61.1.100 on the segment, by the interface that this gives too.
pub fn on_lan(config: &Value) -> (Host, &'static str) {
    let host = Host::with(config);
    host.node
        .sh("ip link add uplink up type veth peer name wire; ip link set wire up");
    let (device, script) = match config["type"] == "bridge" {
        true => (
            "cni0",
            "ip link add cni0 up type bridge; ip link set uplink master cni0",
        ),
        // The node cannot reach macvlan pods through their parent.
        false => (
            "shim",
            "ip link add shim link uplink up type macvlan mode bridge",
        ),
    };
    host.node.sh(script);
    host.node.add_address(device, "10.61.1.100/24");
    (host, device)
}

/// Only the table shows this host. One in a namespace would be found as a pod is.
pub fn hear(host: &Host, device: &str, address: &str, mac: &str) {
    let entry = format!("{address} dev {device} lladdr {mac} nud reachable");
    host.node.sh(&format!("ip neighbour replace {entry}"));
}

/// An answer counts only from two seconds after a change of the leases, whose time cannot be set.
pub fn let_leases_age() {
    thread::sleep(Duration::from_millis(2200));
}

#[test]
fn a_host_with_a_free_address_until_that_is_excluded() {
    needs!(Node, Peer("macvlan"), Peer("bridge"));
    for config in [macvlan(), side(json!({}))] {
        let (host, device) = on_lan(&config);
        hear(&host, device, "10.61.1.30", "02:00:00:00:00:30");
        host.finds(&[]);
        hear(&host, device, "10.61.1.20", PRINTER);
        host.finds(&["address-on-lan"])
            .says(&format!("10.61.1.20 (at {PRINTER} on {device})"));
        let spared = with(config, json!({"ipam": {"exclude": ["10.61.1.20"]}}));
        host.configure("10-pods.conf", spared);
        host.finds(&[]);
    }
}

#[test]
fn a_leased_address_counts_only_with_another_hosts_hardware_address() {
    needs!(Node, Peer("macvlan"), Peer("bridge"), Tool("ping"));
    for config in [macvlan(), side(json!({}))] {
        let (host, device) = on_lan(&config);
        host.start(&config, "a").ok();
        let_leases_age();
        host.node.sh("ping -c1 -W5 10.61.1.20");
        host.finds(&[]);
        hear(&host, device, "10.61.1.20", PRINTER);
        if device == "cni0" {
            host.node.sh(&format!(
                "bridge fdb add {PRINTER} dev uplink master dynamic"
            ));
        }
        host.finds(&["address-on-lan"]).says("leased to pod shop/a");
    }
}

#[test]
fn a_pod_that_is_gone_is_no_other_host() {
    needs!(Node, Peer("macvlan"), Tool("ping"));
    let (host, device) = on_lan(&macvlan());
    host.start(&macvlan(), "a").ok();
    host.node.sh("ping -c1 -W5 10.61.1.20");
    host.call("DEL", &macvlan(), "a").run().ok();
    assert!(
        host.node
            .sh("ip neighbour show 10.61.1.20")
            .contains("lladdr")
    );
    host.finds(&[]);
    // A manufacturer's address is seldom a pod's.
    hear(&host, device, "10.61.1.21", "00:00:5e:00:53:21");
    host.node.sh("touch /var/lib/cni/networks/pods");
    host.finds(&["note address-on-lan"])
        .never_says("10.61.1.20");
}

#[test]
fn entries_that_show_no_host_are_no_finding() {
    needs!(Node, Peer("macvlan"));
    let (host, device) = on_lan(&macvlan());
    host.node.sh(&format!(
        "ip route add default via 10.61.1.1
        ip neighbour add 10.61.1.20 dev shim lladdr {PRINTER} nud permanent
        ip neighbour add 10.61.1.21 dev shim nud failed
        ip link add docker0 up type bridge"
    ));
    hear(&host, "docker0", "10.61.1.22", PRINTER);
    for address in ["10.61.1.1", "10.61.1.23"] {
        hear(&host, device, address, "12:34:56:78:9a:bc");
    }
    host.finds(&[]);
}

#[test]
fn without_a_config_it_is_a_note() {
    needs!(Node, Peer("macvlan"));
    let (host, device) = on_lan(&macvlan());
    host.start(&macvlan(), "a").ok();
    host.hide_config();
    let_leases_age();
    hear(&host, device, "10.61.1.25", PRINTER);
    finds(host.doctor_of_all_leases(), &["note address-on-lan"]);
}
