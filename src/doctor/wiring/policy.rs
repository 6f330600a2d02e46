//! Routing rules that take the pods' traffic before the main table is read.
//!
//! Healthy nodes have many rules, so none is interpreted here. The kernel is asked where it would
//! send a packet for a pod, and the answer is compared with the main table's route to that pod.

use std::cmp::Reverse;
use std::io;
use std::net::IpAddr;

use ipnet::IpNet;

use super::{Node, is_running, or_none, ranges};
use crate::doctor::report::{Check, Findings};
use crate::inventory::Snapshot;
use crate::kernel::topology::{self, Route, Routing};
use crate::pool::Range;
use crate::text::count;

/// How many running pods of a range are asked about. That is all of them on a usual node.
const MAX_ASKED: usize = 256;

pub fn check(snapshot: &Snapshot<'_>, node: &Node, findings: &mut Findings<'_>) {
    for range in ranges(snapshot) {
        let Some(mut taken) = or_none(taken_in(range, snapshot, node), "routes", findings) else {
            return;
        };
        if taken.is_empty() {
            continue;
        }
        // A pod that has gone meanwhile took its route along, and then a wider one rightly wins.
        let Some(routes) = or_none(topology::routes(), "routes", findings) else {
            return;
        };
        let routes = within(range.subnet(), &routes);
        taken.retain(|(address, _)| direct_route(*address, &routes).is_some());
        report(range.subnet(), &taken, snapshot, node, findings);
    }
}

/// The addresses that go elsewhere, each with its route, or with none if it is dropped.
fn taken_in(
    range: &Range,
    snapshot: &Snapshot<'_>,
    node: &Node,
) -> io::Result<Vec<(IpAddr, Option<Route>)>> {
    let span = range.span();
    let inside = snapshot.entries.range(span.first()..=span.last());
    let running = inside.filter(|(_, judged)| is_running(judged));
    let mut asked = Vec::from_iter(running.map(|(&address, _)| address).take(MAX_ASKED));
    let has_pods = !asked.is_empty();
    if !has_pods {
        asked.push(span.last());
    }
    let (routes, mut taken) = (within(range.subnet(), &node.routes), Vec::new());
    for address in asked {
        let Some(direct) = direct_route(address, &routes) else {
            continue;
        };
        match topology::routing_of(address)? {
            Routing::Diverted(route) if has_pods || route.destination.prefix_len() > 0 => {
                taken.extend((route.device != direct.device).then_some((address, Some(route))));
            }
            // The kernel may pass over the route of a bridge that has no pods, and so no carrier.
            Routing::Dropped if has_pods => taken.push((address, None)),
            _ => {}
        }
    }
    Ok(taken)
}

fn within(subnet: IpNet, routes: &[Route]) -> Vec<&Route> {
    let is_inside = |route: &&Route| subnet.contains(&route.destination);
    routes.iter().filter(is_inside).collect()
}

/// The best of `routes` for `address`, if it leads straight to one of the node's links.
fn direct_route<'a>(address: IpAddr, routes: &[&'a Route]) -> Option<&'a Route> {
    let matching = routes
        .iter()
        .filter(|route| route.destination.contains(&address));
    let best =
        matching.min_by_key(|route| (Reverse(route.destination.prefix_len()), route.metric))?;
    (best.is_unicast && best.gateway.is_none()).then_some(best)
}

fn report(
    subnet: IpNet,
    taken: &[(IpAddr, Option<Route>)],
    snapshot: &Snapshot<'_>,
    node: &Node,
    findings: &mut Findings<'_>,
) {
    let Some((_, first)) = taken.first() else {
        return;
    };
    let fate = match first {
        Some(route) => {
            let device = node.numbered(route.device);
            format!(
                "sends traffic for {subnet} to table {}, whose route for {} leads to {}",
                route.table,
                route.destination,
                device.map_or("another link", |interface| &interface.name)
            )
        }
        None => format!("drops traffic for {subnet}, by itself or through its table"),
    };
    let mut pods = Vec::from_iter(taken.iter().map(|&(address, _)| address));
    pods.retain(|address| snapshot.entries.get(address).is_some_and(is_running));
    let whom = match pods.len() {
        0 => "new pods".to_owned(),
        running => count(running, "running pod"),
    };
    let ip = if subnet.addr().is_ipv4() {
        "ip"
    } else {
        "ip -6"
    };
    findings.problem(
        Check::PolicyRoute,
        format!("a routing rule {fate}, so the node cannot reach {whom}"),
        format!(
            "`{ip} rule` shows it; have whatever made it, such as a VPN, leave the pods' subnet out, \
             or run `{ip} rule add to {subnet} lookup main priority NUMBER` with a number just below that rule's"
        ),
    );
    findings.about(pods);
}
