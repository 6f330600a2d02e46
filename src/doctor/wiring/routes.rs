//! Routes that take this node's pods elsewhere.

use super::{Node, ranges};
use crate::doctor::report::{Check, Findings, quoted};
use crate::inventory::Snapshot;
use crate::kernel;
use crate::kernel::topology::{Interface, Route};
use crate::pool::Range;
use crate::text::Severity;

pub fn foreign(snapshot: &Snapshot<'_>, node: &Node, findings: &mut Findings<'_>) {
    let routes = &node.routes;
    for route in routes {
        let Route {
            destination,
            gateway: Some(gateway),
            device,
            metric,
            ..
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
        // The rest of such a range is rightly routed to other nodes.
        if snapshot.pool.spec().is_cluster_wide()
            && !snapshot
                .leased()
                .any(|leased| *destination == leased.into())
        {
            continue;
        }
        let Some(Interface { name: device, .. }) = node.numbered(*device) else {
            continue;
        };
        // A gateway that may be the node itself is no ground for advice to delete the route.
        if kernel::is_own_address(*gateway).unwrap_or(true) {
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
}
