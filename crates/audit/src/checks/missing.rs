//! Nodes that lack a podCIDR which other nodes have.

use std::collections::BTreeSet;

use podlease_text::{Severity, count, some_of};

use crate::cluster::{AuditedNode, Cluster, Name};
use crate::report::{Check, Report};

pub fn check<'a>(cluster: &'a Cluster, report: &mut Report<'a>) {
    let bare = nodes(cluster, |node| node.pod_cidrs.is_empty());
    if !bare.is_empty() {
        let what = format!("the ranges of {}", count(bare.len(), "node"));
        let nodes = some_of(&bare, |node| node);
        report.skip(&what, format_args!("no podCIDR on {nodes}"));
    }
    // If none has one, the network plugin has pools of its own.
    if bare.len() < cluster.nodes.len() {
        without_any(cluster, bare, report);
        without_a_family(cluster, report);
    }
}

fn nodes(cluster: &Cluster, is_wanted: impl Fn(&AuditedNode) -> bool) -> Vec<&Name> {
    let wanted = cluster.nodes.iter().filter(|(_, node)| is_wanted(node));
    wanted.map(|(name, _)| name).collect()
}

fn without_any<'a>(cluster: &Cluster, mut bare: Vec<&'a Name>, report: &mut Report<'a>) {
    let others = cluster.nodes.len() - bare.len();
    let addressed = (cluster.pods.values()).filter(|it| !it.host_network && !it.held().is_empty());
    let served: BTreeSet<_> = addressed.filter_map(|pod| pod.node.as_ref()).collect();
    // Such a node's pods get their addresses elsewhere.
    bare.retain(|node| !served.contains(node));
    if !bare.is_empty() {
        let message = format!(
            "no podCIDR on {}, unlike {}; the cluster CIDR may be used up, which \
             kube-controller-manager reports as CIDRNotAvailable",
            some_of(&bare, |node| node),
            count(others, "other node"),
        );
        report.add(Severity::Problem, Check::NoPodCidr, message, bare);
    }
}

/// A node from before the cluster became dual-stack never gets its second podCIDR.
fn without_a_family<'a>(cluster: &'a Cluster, report: &mut Report<'a>) {
    for (family, is_ipv4) in [("IPv4", true), ("IPv6", false)] {
        let has =
            |node: &AuditedNode| (node.pod_cidrs.iter()).any(|it| it.addr().is_ipv4() == is_ipv4);
        let lacking = nodes(cluster, |node| !node.pod_cidrs.is_empty() && !has(node));
        let having = nodes(cluster, has).len();
        if !lacking.is_empty() && having >= lacking.len() {
            let message = format!(
                "no {family} podCIDR on {}, unlike {}",
                some_of(&lacking, |node| node),
                count(having, "other node"),
            );
            report.add(Severity::Note, Check::NoPodCidr, message, lacking);
        }
    }
}
