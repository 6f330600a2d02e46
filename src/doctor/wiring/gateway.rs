//! What leaves pods with no gateway.

use std::net::IpAddr;

use super::{Wiring, gateway_of, live_in, ranges};
use crate::config::file::Bridge;
use crate::doctor::report::{Check, Findings, problem_if, quoted};
use crate::kernel::topology::Interface;
use crate::pool::Range;
use crate::text::{count, some_of};

/// The main plugin needs a gateway, and a range has none that it can use.
pub fn unusable(wiring: &Wiring<'_>, findings: &mut Findings<'_>) {
    let plugin = wiring.plugin;
    let is_ptp = plugin.plugin_type == "ptp";
    let is_gateway = plugin.bridge.as_ref().is_some_and(|it| it.is_gateway);
    // ptp makes a route to its gateway, but only after those in `ipam.routes`.
    let must_be_near =
        is_gateway || plugin.routes_via_gateway && (is_ptp || plugin.bridge.is_some());
    for range in ranges(wiring.snapshot) {
        let subnet = range.subnet();
        let fault = match range.gateway() {
            None if is_ptp || is_gateway => {
                format!("{subnet} is too small to have a gateway by default")
            }
            Some(it) if is_ptp && it.is_ipv4() != range.is_ipv4() => {
                format!("the gateway {it} is not of the family of {subnet}")
            }
            Some(it) if must_be_near && !subnet.contains(&it) && !is_link_local(it) => {
                format!("the gateway {it} is not in {subnet}")
            }
            _ => continue,
        };
        findings.problem(
            Check::NoGateway,
            format!(
                "{fault}, and the {} plugin needs one that pods can reach",
                plugin.plugin_type
            ),
            "give the range a gateway in its subnet",
        );
    }
}

/// The kernel takes no route through a gateway that is not on the pod's link.
pub fn of_routes(wiring: &Wiring<'_>, findings: &mut Findings<'_>) {
    let (plugin, subnets) = (wiring.plugin, || ranges(wiring.snapshot).map(Range::subnet));
    if plugin.plugin_type != "ptp" && plugin.bridge.is_none() || subnets().next().is_none() {
        return;
    }
    let on_link = plugin.routes.iter().filter(|it| it.scope.is_some());
    let is_near = |gateway: &IpAddr| {
        is_link_local(*gateway)
            || gateway.is_unspecified()
            || (subnets().chain(on_link.clone().map(|it| it.dst))).any(|it| it.contains(gateway))
    };
    for route in &plugin.routes {
        // A gateway of the other family has a finding of its own.
        let alike = route
            .gw
            .filter(|gateway| gateway.is_ipv4() == route.dst.addr().is_ipv4());
        if let Some(gateway) = alike.filter(|gateway| !is_near(gateway)) {
            findings.problem(
                Check::NoGateway,
                format!(
                    "the route to {} goes through {gateway}, which is in no subnet of the pods, so every new pod is refused",
                    route.dst
                ),
                "give that route a gw in the pods' subnet, or none",
            );
        }
    }
}

/// Every IPv6 interface can reach these.
fn is_link_local(address: IpAddr) -> bool {
    matches!(address, IpAddr::V6(v6) if v6.is_unicast_link_local())
}

/// The bridge is down, or has lost the gateway's address, under running pods.
pub fn lost(wiring: &Wiring<'_>, bridge: &Bridge, findings: &mut Findings<'_>) {
    let device = wiring.node.interface(&bridge.gateway_device);
    let Some(device) = device.filter(|_| !wiring.node.ports_of(&bridge.name).is_empty()) else {
        return;
    };
    let name = quoted(&device.name);
    let gateways = ranges(wiring.snapshot).filter_map(gateway_of);
    let mut needed = gateways
        .filter(|&it| live_in(wiring.snapshot, it) > 0)
        .peekable();
    let (fault, cure) = if !device.is_up && needed.peek().is_some() {
        ("is down".to_owned(), format!("ip link set {name} up"))
    } else if let Some(gateway) = needed
        .find(|it| bridge.is_gateway && !device.addresses.iter().any(|own| own.addr() == it.addr()))
    {
        (
            format!("lacks {gateway}"),
            format!("ip address add {gateway} dev {name}"),
        )
    } else {
        return;
    };
    findings.problem(
        Check::NoGateway,
        format!(
            "bridge {} {fault}, so running pods have no gateway",
            device.name
        ),
        format!(
            "run `{cure}`, and keep NetworkManager and systemd-networkd from managing the bridge"
        ),
    );
}

/// Deleting a bridge cuts its pods off, and the plugin then makes a new one for new pods alone.
pub fn detached_pods(
    wiring: &Wiring<'_>,
    Bridge { name, .. }: &Bridge,
    findings: &mut Findings<'_>,
) {
    // The ptp plugin names its links alike, but gives each an address.
    let is_detached = |it: &&Interface| {
        let is_plugins = it
            .name
            .strip_prefix("veth")
            .is_some_and(|id| id.len() == 8 && id.bytes().all(|it| it.is_ascii_hexdigit()));
        is_plugins && it.master.is_none() && it.addresses.is_empty()
    };
    let detached = Vec::from_iter(wiring.node.interfaces.iter().filter(is_detached));
    let live = ranges(wiring.snapshot)
        .map(|it| live_in(wiring.snapshot, it.subnet()))
        .max();
    let missing = live
        .unwrap_or(0)
        .saturating_sub(wiring.node.ports_of(name).len());
    if missing > 0 && !detached.is_empty() {
        findings.problem(
            Check::NoGateway,
            format!(
                "bridge {name} has lost {}; these links are on no bridge: {}",
                count(missing, "running pod"),
                some_of(&detached, |it| &it.name)
            ),
            "recreate those pods; this happens when a bridge is deleted before the node is drained",
        );
    }
}

/// Pods route through a gateway that the bridge does not have, and it leads to no other segment.
pub fn nowhere(
    wiring: &Wiring<'_>,
    bridge: &Bridge,
    is_problem: bool,
    findings: &mut Findings<'_>,
) {
    let node = wiring.node;
    if bridge.is_gateway
        || !wiring.plugin.routes_via_gateway
        || node.interface(&bridge.name).is_none()
        || node.has_uplink(&bridge.name)
    {
        return;
    }
    let mut gateways = ranges(wiring.snapshot)
        .filter_map(gateway_of)
        .map(|it| it.addr());
    // A port beyond those of the pods may lead to a router.
    let has_other_port = node.ports_of(&bridge.name).len() > wiring.snapshot.attachments();
    if let Some(gateway) = gateways.find(|&gateway| !has_other_port && !node.has_address(gateway)) {
        findings.add(
            problem_if(is_problem),
            Check::NoGateway,
            format!("pods route through {gateway}, but bridge {} has neither that address nor an uplink", bridge.name),
            "set isGateway to true, unless the pods are meant to reach only each other",
        );
    }
}
