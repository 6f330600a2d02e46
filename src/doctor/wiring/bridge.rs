//! What makes the `bridge` plugin refuse a pod.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::{Wiring, bridge_of, gateway_of, live_in, overlaps, ranges};
use crate::config::file::Bridge;
use crate::doctor::report::{Check, Findings, problem_if, quoted};
use crate::inventory::Snapshot;
use crate::pool::Range;
use crate::text::some_of;

/// The kernel's limits.
const MAX_NAME: usize = 15;
const MAX_PORTS: usize = 1023;

/// The bridge cannot be made, or can take no more pods.
pub fn unusable(wiring: &Wiring<'_>, Bridge { name, .. }: &Bridge, findings: &mut Findings<'_>) {
    let is_forbidden = |c: char| c == '/' || c == ':' || c.is_whitespace();
    let (fault, advice) = if name.len() > MAX_NAME || name.contains(is_forbidden) {
        (
            "is not a name that an interface can have",
            "name the bridge with at most 15 bytes, and no slash, colon or space",
        )
    } else if wiring.node.interface(name).is_some_and(|it| !it.is_bridge) {
        (
            "exists, but is not a bridge",
            "give the config another bridge, or delete that interface",
        )
    } else if wiring.node.ports_of(name).len() >= MAX_PORTS {
        (
            "has 1023 ports, which is all that a bridge can have",
            "remove the sandboxes that are left over, or move pods off this node",
        )
    } else {
        return;
    };
    findings.problem(
        Check::UnusableBridge,
        format!("{name} {fault}, so every new pod is refused"),
        advice,
    );
}

/// The plugin keeps one IPv4 address on a bridge, so it cannot be the gateway of two subnets.
pub fn several_gateways(wiring: &Wiring<'_>, bridge: &Bridge, findings: &mut Findings<'_>) {
    let ipv4 = ranges(wiring.snapshot)
        .filter(|it| it.is_ipv4())
        .filter_map(gateway_of);
    let gateways = Vec::from_iter(BTreeSet::from_iter(ipv4));
    if bridge.is_gateway && gateways.len() > 1 {
        findings.problem(
            Check::UnusableBridge,
            format!(
                "bridge {} would need the gateways {}, but the plugin keeps only one IPv4 address on it",
                bridge.name,
                some_of(&gateways, |it| it)
            ),
            "use one IPv4 subnet and gateway, or the ptp plugin",
        );
    }
}

/// The bridge has an address that is not this network's gateway.
pub fn other_addresses(
    wiring: &Wiring<'_>,
    bridge: &Bridge,
    all: &[Snapshot<'_>],
    findings: &mut Findings<'_>,
) {
    let Some(device) = wiring.node.interface(&bridge.gateway_device).filter(|_| {
        wiring
            .node
            .interface(&bridge.name)
            .is_some_and(|it| it.is_bridge)
    }) else {
        return;
    };
    let gateways = Vec::from_iter(ranges(wiring.snapshot).filter_map(gateway_of));
    for (index, &address) in device.addresses.iter().enumerate() {
        if gateways.contains(&address) {
            continue;
        }
        // The plugin goes through the addresses until it meets the gateway's.
        let mut unmet = gateways
            .iter()
            .filter(|it| !device.addresses[..index].contains(it));
        let is_in_the_way = bridge.is_gateway && unmet.any(|&it| clashes(address, it));
        match other_network(wiring, address, all) {
            Some(other) if is_in_the_way => shared(bridge, address, other, findings),
            Some(_) => {}
            None => left_over(wiring, bridge, address, is_in_the_way, findings),
        }
    }
}

/// Only in IPv6 does the plugin put several subnets on one bridge.
fn clashes(address: IpNet, gateway: IpNet) -> bool {
    address.addr().is_ipv4() && gateway.addr().is_ipv4() || overlaps(address, gateway)
}

/// Another network on the same bridge that has leases in the address's subnet.
fn other_network<'a>(
    wiring: &Wiring<'_>,
    address: IpNet,
    all: &'a [Snapshot<'a>],
) -> Option<&'a Snapshot<'a>> {
    let device = |it| bridge_of(it).map(|it| &it.gateway_device);
    all.iter().find(|other| {
        other.network.location != wiring.snapshot.network.location
            && device(other) == wiring.plugin.bridge.as_ref().map(|it| &it.gateway_device)
            && ranges(other).any(|it| it.subnet() == address.trunc())
            && other.entries.values().any(|it| it.entry.is_owned_lease())
    })
}

fn effect(bridge: &Bridge) -> &'static str {
    match bridge.forces_address {
        true => "the next pod removes that address",
        false => "every new pod is refused",
    }
}

fn shared(bridge: &Bridge, address: IpNet, other: &Snapshot<'_>, findings: &mut Findings<'_>) {
    let (device, other) = (&bridge.gateway_device, &other.network.name);
    findings.problem(
        Check::SharedBridge,
        format!("bridge {device} has {address} for network {other}, so {}", effect(bridge)),
        format!(
            "give each network a bridge of its own; or remove the config of {other}, delete its pods and run `ip address del {address} dev {}`",
            quoted(device)
        ),
    );
}

fn left_over(
    wiring: &Wiring<'_>,
    bridge: &Bridge,
    address: IpNet,
    is_in_the_way: bool,
    findings: &mut Findings<'_>,
) {
    let alike = ranges(wiring.snapshot).filter(|it| it.is_ipv4() == address.addr().is_ipv4());
    let subnets = Vec::from_iter(alike.map(Range::subnet));
    if subnets.is_empty() || !is_in_the_way && subnets.contains(&address.trunc()) {
        return;
    }
    let device = &bridge.gateway_device;
    let mut message = format!(
        "bridge {device} has {address}, but pods now get {}",
        some_of(&subnets, |it| it)
    );
    if is_in_the_way {
        message += &format!(" and that is not their gateway, so {}", effect(bridge));
    }
    let has_uplink = wiring.node.has_uplink(&bridge.name);
    let advice = match has_uplink {
        true => "if that is the node's own address, set isGateway and isDefaultGateway to false, or give pods another bridge".to_owned(),
        false => format!(
            "if that is from an old podCIDR or another network, drain the node and run `ip address del {address} dev {}`",
            quoted(device)
        ),
    };
    // With `forceAddress`, only those who still use the address suffer.
    let does_harm = !bridge.forces_address || has_uplink || live_in(wiring.snapshot, address) > 0;
    findings.add(
        problem_if(is_in_the_way && does_harm),
        Check::OldBridgeAddress,
        message,
        advice,
    );
}
