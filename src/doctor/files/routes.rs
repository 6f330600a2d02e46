//! Entries of `ipam.routes` that the kernel refuses when the main plugin adds them in a pod.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{File, is_applied_as_given};
use crate::cni::Route;
use crate::doctor::report::{Check, Findings};
use crate::doctor::runtime::Runtime;
use crate::inventory::ConfigEntry;
use crate::pool::{Range, RangeSet};
use crate::text::Severity;

/// Each route is compared with those before it, so only this many are checked.
const MAX_ROUTES: usize = 1000;

pub fn check(
    file: &File<'_>,
    config: &ConfigEntry,
    runtime: &Runtime,
    findings: &mut Findings<'_>,
) {
    let network = &config.network;
    if !is_applied_as_given(network) {
        return;
    }
    let sets = config.pool().map_or(&[][..], |pool| pool.sets());
    let is_default_gateway = file.setting(network, |keys| keys.get("isDefaultGateway").is_true());
    let pod = Pod {
        ranges: sets.iter().flat_map(RangeSet::ranges).collect(),
        is_ptp: network.plugin_type == "ptp",
        gets_default_route: network.bridge.is_some() && is_default_gateway == Some(true),
        routes: &network.routes,
        has_started: runtime.has_proved(file.path),
    };
    for (index, route) in network.routes.iter().enumerate().take(MAX_ROUTES) {
        let destination = route.dst;
        let (severity, effect, (fault, advice)) = match pod.refusal(route, index) {
            Some(refusal) => (
                runtime.severity_in(file.path),
                "every new pod is refused",
                refusal,
            ),
            // IPv6 clears the bits, and the plugin then misses the route that it asked for.
            None if destination != destination.trunc() => {
                (Severity::Note, "every CHECK fails", host_bits(route))
            }
            None => continue,
        };
        let message = file.has(format_args!(
            "the route to {destination} {fault}, so {effect}"
        ));
        findings.add(severity, Check::RefusedRoute, message, advice);
    }
}

/// What the main plugin sets up in a pod.
struct Pod<'a> {
    /// Empty if they come only with a call.
    ranges: Vec<&'a Range>,
    is_ptp: bool,
    gets_default_route: bool,
    routes: &'a [Route],
    /// Whether a pod has started with these very routes.
    has_started: bool,
}

impl Pod<'_> {
    /// The fault and the advice, for the route that has this index.
    fn refusal(&self, route: &Route, index: usize) -> Option<(String, String)> {
        let is_ipv4 = route.dst.addr().is_ipv4();
        let wrong_gateway = |gateway: IpAddr, what| {
            let advice = "give it a router in the pods' subnet as gw, or no gw";
            (format!("goes through {gateway}, {what}"), advice.to_owned())
        };
        let twice = |fault: &str| (fault.to_owned(), "take it out of ipam.routes".to_owned());
        let mut earlier = self.routes.iter().take(index);
        Some(match route.gw {
            _ if is_ipv4 && route.dst != route.dst.trunc() => host_bits(route),
            Some(gateway) if gateway.is_ipv4() != is_ipv4 => {
                wrong_gateway(gateway, "which is of the other family")
            }
            Some(gateway) if self.is_broadcast(gateway) => {
                wrong_gateway(gateway, "which is the subnet's broadcast address")
            }
            // Plugins before 1.0 pass over a route that is already there.
            _ if self.has_started => return None,
            _ if earlier.any(|other| self.key(other) == self.key(route)) => {
                twice("is listed twice")
            }
            _ if self.is_made_by_plugin(route) => twice("is one that the plugin adds by itself"),
            _ => return None,
        })
    }

    fn is_broadcast(&self, address: IpAddr) -> bool {
        let mut subnets = self.ranges.iter().map(|range| range.subnet());
        address.is_ipv4()
            && subnets.any(|subnet| subnet.prefix_len() < 31 && subnet.broadcast() == address)
    }

    /// What the kernel tells routes apart by.
    fn key(&self, route: &Route) -> (IpNet, Option<IpAddr>, [Option<i64>; 5]) {
        let gateway = route.gw.or_else(|| self.range_for(route)?.gateway());
        let Route {
            dst,
            mtu,
            advmss,
            priority,
            table,
            scope,
            ..
        } = *route;
        (dst, gateway, [mtu, advmss, priority, table, scope])
    }

    /// The range whose gateway a route gets by default.
    fn range_for(&self, route: &Route) -> Option<&Range> {
        let mut ranges = self.ranges.iter().copied();
        ranges.find(|range| range.is_ipv4() == route.dst.addr().is_ipv4())
    }

    fn is_made_by_plugin(&self, route: &Route) -> bool {
        let range = self.range_for(route);
        if route.priority.or(route.table).is_some() {
            return false;
        }
        if self.gets_default_route && route.dst.prefix_len() == 0 {
            // `bridge` leaves its own out only for one that names a gateway.
            let has_family =
                range.is_some() || self.ranges.is_empty() && route.dst.addr().is_ipv4();
            let names_gateway = |other: &Route| other.dst == route.dst && other.gw.is_some();
            return has_family && !self.routes.iter().any(names_gateway);
        }
        range.filter(|_| self.is_ptp).is_some_and(|range| {
            route.dst == range.subnet()
                || range
                    .gateway()
                    .is_some_and(|gateway| route.dst == gateway.into())
        })
    }
}

fn host_bits(route: &Route) -> (String, String) {
    let advice = format!("write its dst as {}", route.dst.trunc());
    ("has host bits set".to_owned(), advice)
}
