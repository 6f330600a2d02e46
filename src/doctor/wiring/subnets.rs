//! Pod subnets that the node also has on another interface.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::{Wiring, overlaps, ranges};
use crate::doctor::report::{Check, Findings, problem_if};
use crate::kernel::topology::Interface;
use crate::pool::Range;

/// With these, and with a bridge that is the gateway, the node routes to its pods. Others join pods
/// to a segment that the node may well be on too.
const ROUTED_PLUGINS: [&str; 2] = ["calico", "ptp"];

/// The uplink, or another bridge, is in a subnet that overlaps the pods'.
pub fn overlap(wiring: &Wiring<'_>, findings: &mut Findings<'_>) {
    let bridge = wiring.plugin.bridge.as_ref();
    if !bridge.is_some_and(|it| it.is_gateway)
        && !ROUTED_PLUGINS.contains(&&*wiring.plugin.plugin_type)
    {
        return;
    }
    let is_other = |it: &&Interface| bridge.is_none_or(|own| own.gateway_device != it.name);
    // A /0 is what Calico puts in place of a subnet that it does not know.
    let subnets = ranges(wiring.snapshot)
        .map(Range::subnet)
        .filter(|it| it.prefix_len() > 0);
    for subnet in BTreeSet::from_iter(subnets) {
        for interface in wiring.node.interfaces.iter().filter(is_other) {
            if let Some(&address) = interface.addresses.iter().find(|&&it| competes(it, subnet)) {
                report(wiring, subnet, &interface.name, address, findings);
            }
        }
    }
}

/// A lone address brings no route, and an overlay's tunnel has the subnet's first with a wider mask.
fn competes(address: IpNet, subnet: IpNet) -> bool {
    address.prefix_len() < address.max_prefix_len()
        && address.addr() != subnet.network()
        && overlaps(address, subnet)
}

fn report(
    wiring: &Wiring<'_>,
    subnet: IpNet,
    name: &str,
    address: IpNet,
    findings: &mut Findings<'_>,
) {
    let routes = wiring.node.routes_on(name);
    let router = routes
        .filter_map(|it| it.gateway)
        .find(|it| subnet.contains(it));
    let mut message = format!("the pods' subnet {subnet} overlaps {address} on {name}");
    message.extend(router.map(|it| format!(", and covers the node's router {it}")));
    // Hosting providers route a whole IPv6 subnet to a machine, to be shared out.
    let is_carved_out =
        subnet.addr().is_ipv6() && !subnet.contains(&address.addr()) && router.is_none();
    let mut advice = "give pods a subnet that the node does not otherwise use".to_owned();
    let is_bridge = wiring.node.interface(name).is_some_and(|it| it.is_bridge);
    if is_bridge && !wiring.node.has_uplink(name) {
        advice += &format!(", or remove {name} if an earlier network left it");
    }
    findings.add(
        problem_if(!is_carved_out),
        Check::SubnetOverlap,
        message,
        advice,
    );
}
