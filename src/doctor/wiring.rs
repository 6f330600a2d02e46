//! The node's bridge and routes, against today's ranges.

use std::io;

use ipnet::IpNet;

use super::report::{Check, Findings, quoted};
use crate::config::file;
use crate::inventory::Snapshot;
use crate::node;
use crate::node::topology::{self, Route};
use crate::pool::{Range, RangeSet};
use crate::text::Severity;
use crate::text::some_of;

/// These put pods on another segment, which the node may well reach through a router.
const OFF_NODE_PLUGINS: [&str; 5] = ["host-device", "ipvlan", "macvlan", "sriov", "vlan"];

pub fn check(snapshot: &Snapshot<'_>, all: &[Snapshot<'_>], findings: &mut Findings<'_>) {
    let checked = [
        ("bridge", check_bridge(snapshot, all, findings)),
        ("routes", check_routes(snapshot, findings)),
    ];
    for (what, outcome) in checked {
        if let Err(error) = outcome {
            let message = format!("cannot read the node's {what}: {error}");
            findings.note(Check::NotChecked, message, "run on the node itself");
        }
    }
}

fn ranges<'a>(snapshot: &'a Snapshot<'_>) -> impl Iterator<Item = &'a Range> {
    snapshot.pool.sets().iter().flat_map(RangeSet::ranges)
}

fn plugin<'a>(snapshot: &Snapshot<'a>) -> Option<&'a file::Network> {
    snapshot.network.config().map(|config| &config.network)
}

fn check_bridge(
    snapshot: &Snapshot<'_>,
    all: &[Snapshot<'_>],
    findings: &mut Findings<'_>,
) -> io::Result<()> {
    let Some(file::Network {
        bridge: Some(bridge),
        is_gateway,
        ..
    }) = plugin(snapshot)
    else {
        return Ok(());
    };
    // One bridge may serve several networks, but one that nobody uses explains nothing.
    let shares_bridge = |other: &&Snapshot<'_>| {
        plugin(other).is_some_and(|it| it.bridge.as_ref() == Some(bridge))
            && other.entries.values().any(|it| it.entry.is_owned_lease())
    };
    let current = all.iter().filter(shares_bridge).flat_map(ranges);
    let current: Vec<_> = current.chain(ranges(snapshot)).map(Range::subnet).collect();
    let addresses = topology::addresses_of(bridge)?;

    for address in addresses.iter().filter(|it| !current.contains(&it.trunc())) {
        let is_alike = |subnet: &IpNet| subnet.addr().is_ipv4() == address.addr().is_ipv4();
        let wanted: Vec<_> = ranges(snapshot)
            .map(Range::subnet)
            .filter(is_alike)
            .collect();
        if wanted.is_empty() {
            continue;
        }
        // Beside today's address, or on a bridge that is no gateway, it may be there on purpose.
        let is_in_the_way = *is_gateway && !addresses.iter().any(|it| wanted.contains(&it.trunc()));
        findings.add(
            if is_in_the_way { Severity::Problem } else { Severity::Note },
            Check::OldBridgeAddress,
            format!("bridge {bridge} has {address}, but pods now get {}", some_of(&wanted, |it| it)),
            format!(
                "if that is from an old podCIDR, drain the node and run `ip address del {address} dev {}`",
                quoted(bridge)
            ),
        );
    }
    Ok(())
}

fn check_routes(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) -> io::Result<()> {
    if plugin(snapshot).is_some_and(|it| OFF_NODE_PLUGINS.contains(&it.plugin_type.as_str())) {
        return Ok(());
    }
    let routes = topology::routes()?;
    for route in &routes {
        let Route {
            destination,
            gateway: Some(gateway),
            device,
            metric,
        } = route
        else {
            continue;
        };
        // A wider route, such as the default or the cluster's, loses to the bridge's or the pod's own.
        let is_diverted = |range: &&Range| {
            destination.prefix_len() > 0
                && range.subnet().contains(destination)
                && range.span().intersection(&(*destination).into()).is_some()
                && !range.span().contains(*gateway)
        };
        let Some(range) = ranges(snapshot).find(is_diverted) else {
            continue;
        };
        if node::is_own_address(*gateway) {
            continue;
        }
        let is_beaten = routes.iter().any(|other| {
            other.destination == *destination && other.gateway.is_none() && other.metric < *metric
        });
        let (severity, verb) = match is_beaten {
            true => (
                Severity::Note,
                "a route that loses only by its metric would send",
            ),
            false => (Severity::Problem, "a route sends"),
        };
        findings.add(
            severity,
            Check::ForeignRoute,
            format!("{verb} {destination} to {gateway} on {device}, but this node leases from {}", range.subnet()),
            format!(
                "`podlease audit` shows whether another node has this podCIDR; if none does, run `ip route del {destination} via {gateway} dev {}`",
                quoted(device)
            ),
        );
    }
    Ok(())
}
