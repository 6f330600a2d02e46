//! Nodes that lack a podCIDR which other nodes have.

use std::collections::BTreeSet;

use podlease_text::{Severity, count, some_of};

use crate::cluster::{Cluster, Name};
use crate::report::{Check, Report};

pub fn check<'a>(cluster: &'a Cluster, report: &mut Report<'a>) {
    let bare = (cluster.nodes.iter()).filter(|(_, node)| node.pod_cidrs.is_empty());
    let bare = Vec::from_iter(bare.map(|(name, _)| name));
    if !bare.is_empty() {
        let what = format!("the ranges of {}", count(bare.len(), "node"));
        let nodes = some_of(&bare, |node| node);
        report.skip(&what, format_args!("no podCIDR on {nodes}"));
    }
    // If none has one, the network plugin has pools of its own.
    if bare.len() < cluster.nodes.len() {
        without_any(cluster, bare, report);
    }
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
