//! Pod ranges that cover nodes' own addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use podlease_text::{Severity, some_of};

use super::{ClusterCidrs, NodeCidr, outermost, within};
use crate::cluster::{AuditedNode, Cluster, Name};
use crate::report::{Check, Report};

pub fn check<'a>(
    cluster: &'a Cluster,
    sorted: &[NodeCidr<'a>],
    cluster_cidrs: Option<&ClusterCidrs>,
    report: &mut Report<'a>,
) {
    let mut addresses = BTreeSet::new();
    for (name, node) in &cluster.nodes {
        let own = node.addresses.iter().filter(|it| !serves_pods(node, **it));
        addresses.extend(own.map(|&address| (address, name)));
    }
    let addresses = Vec::from_iter(addresses);
    let mut report_on = |cidr: IpNet, range: String, owner: Option<&'a Name>| {
        let covered = within(&addresses, cidr);
        if !covered.is_empty() {
            let nodes = some_of(covered, |(address, node)| format!("{node} ({address})"));
            let message = format!("{range} covers the address of {nodes}");
            let others = covered
                .iter()
                .map(|it| it.1)
                .filter(|it| Some(*it) != owner);
            let objects = owner.into_iter().chain(others);
            report.add(Severity::Problem, Check::CidrCoversNode, message, objects);
        }
    };
    for (cidr, node) in outermost(sorted) {
        report_on(cidr, format!("the podCIDR of {node} ({cidr})"), Some(node));
    }
    for &cidr in cluster_cidrs.iter().flat_map(|it| &it.0) {
        report_on(cidr, format!("the cluster CIDR {cidr}"), None);
    }
}

/// Some cloud providers list every interface of a node, the pods' bridge and tunnel too, and some
/// give a node the first address of its own podCIDR.
fn serves_pods(node: &AuditedNode, address: IpAddr) -> bool {
    let main = (node.addresses.iter()).find(|it| it.is_ipv4() == address.is_ipv4());
    let mut own = node.pod_cidrs.iter().filter(|it| it.contains(&address));
    own.any(|cidr| main != Some(&address) || address == cidr.network())
}
