//! Nodes and pods that lack an address family which the cluster has. Those from before the cluster
//! became dual-stack never get their second one.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use podlease_text::{Severity, count, some_of};

use super::ClusterCidrs;
use crate::cluster::{AuditedNode, Cluster, Name, Pod, Stage};
use crate::report::{Check, Report};

#[derive(Clone, Copy, strum::Display)]
enum Family {
    #[strum(to_string = "IPv4")]
    V4,
    #[strum(to_string = "IPv6")]
    V6,
}

impl Family {
    fn has(self, address: &IpAddr) -> bool {
        address.is_ipv4() == matches!(self, Self::V4)
    }

    fn is_in(self, cidrs: &[IpNet]) -> bool {
        cidrs.iter().any(|cidr| self.has(&cidr.addr()))
    }

    fn is_on(self, pod: &Pod) -> bool {
        pod.addresses.iter().any(|address| self.has(address))
    }
}

fn is_dual_stack(node: &AuditedNode) -> bool {
    Family::V4.is_in(&node.pod_cidrs) && Family::V6.is_in(&node.pod_cidrs)
}

pub fn check<'a>(cluster: &'a Cluster, cidrs: Option<&ClusterCidrs>, report: &mut Report<'a>) {
    let is_networked =
        |pod: &Pod| pod.stage == Stage::Active && !pod.host_network && !pod.addresses.is_empty();
    let pods = Vec::from_iter(cluster.pods.iter().filter(|(_, pod)| is_networked(pod)));
    for family in [Family::V4, Family::V6] {
        let declared = declaration(cluster, cidrs, family);
        let nodes = nodes_without(family, cluster, &pods, declared.as_deref(), report);
        pods_without(family, cluster, &pods, declared, &nodes, report);
    }
}

/// What shows that the cluster is meant to have the family, whatever its nodes and pods have.
fn declaration(cluster: &Cluster, cidrs: Option<&ClusterCidrs>, family: Family) -> Option<String> {
    let mut cidrs = cidrs.iter().flat_map(|cidrs| &cidrs.0);
    if let Some(cidr) = cidrs.find(|cidr| family.has(&cidr.addr())) {
        return Some(format!("though the cluster CIDR has {cidr}"));
    }
    cluster.services.iter().find_map(|(name, addresses)| {
        let address = addresses.iter().find(|address| family.has(address))?;
        Some(format!("though Service {name} has {address}"))
    })
}

/// Returns the nodes that it has reported.
fn nodes_without<'a>(
    family: Family,
    cluster: &'a Cluster,
    pods: &[(&Name, &Pod)],
    declared: Option<&str>,
    report: &mut Report<'a>,
) -> BTreeSet<&'a Name> {
    let served = pods.iter().filter(|(_, pod)| family.is_on(pod));
    let served = BTreeSet::from_iter(served.filter_map(|(_, pod)| pod.node.as_ref()));
    let with_cidrs = (cluster.nodes.iter()).filter(|(_, node)| !node.pod_cidrs.is_empty());
    let (having, lacking): (Vec<_>, Vec<_>) =
        with_cidrs.partition(|(_, node)| family.is_in(&node.pod_cidrs));
    // The controller gives a new node both families or neither, so one such node is proof.
    let is_usual =
        having.len() >= lacking.len() || having.iter().any(|(_, node)| is_dual_stack(node));
    let evidence = match declared {
        _ if is_usual => format!("unlike {}", count(having.len(), "other node")),
        // If pods have the family though no node does, the network plugin has a pool of its own.
        Some(declared) if served.is_empty() || !having.is_empty() => declared.to_owned(),
        _ => return BTreeSet::new(),
    };
    let mut lacking = Vec::from_iter(lacking.into_iter().map(|(name, _)| name));
    lacking.retain(|node| !served.contains(node));
    if !lacking.is_empty() {
        let nodes = some_of(&lacking, |node| node);
        let message = format!("no {family} podCIDR on {nodes}, {evidence}");
        report.add(Severity::Note, Check::NoPodCidr, message, lacking.clone());
    }
    lacking.into_iter().collect()
}

fn pods_without<'a>(
    family: Family,
    cluster: &Cluster,
    pods: &[(&'a Name, &Pod)],
    declared: Option<String>,
    reported_nodes: &BTreeSet<&Name>,
    report: &mut Report<'a>,
) {
    let has_both = |pod: &Pod| Family::V4.is_on(pod) && Family::V6.is_on(pod);
    let dual = pods.iter().filter(|(_, pod)| has_both(pod)).count();
    let usual = (dual * 2 >= pods.len()).then(|| format!("unlike {}", count(dual, "other pod")));
    let evidence = declared.or(usual);

    let (mut on_dual_node, mut elsewhere) = (Vec::new(), Vec::new());
    for &(name, pod) in pods.iter().filter(|(_, pod)| !family.is_on(pod)) {
        match (pod.node.as_ref()).and_then(|node| cluster.nodes.get_key_value(node)) {
            Some((_, node)) if is_dual_stack(node) => on_dual_node.push(name),
            // A finding about its node, or about pods outside their podCIDR, has the cause.
            Some((name, node))
                if reported_nodes.contains(name) || family.is_in(&node.pod_cidrs) => {}
            _ => elsewhere.push(name),
        }
    }
    let of_node = format!("though the node has an {family} podCIDR");
    for (pods, evidence) in [(on_dual_node, Some(of_node)), (elsewhere, evidence)] {
        if let Some(evidence) = evidence.filter(|_| !pods.is_empty()) {
            let message = format!(
                "no {family} address on {}, {evidence}: {}",
                count(pods.len(), "pod"),
                some_of(&pods, |pod| pod),
            );
            report.add(Severity::Note, Check::PodLacksFamily, message, pods);
        }
    }
}
