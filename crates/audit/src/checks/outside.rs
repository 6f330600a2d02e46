//! Pods with an address outside their node's podCIDR.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use crate::cluster::{Cluster, Name};
use crate::report::{Check, Report};
use podlease_text::Severity;
use podlease_text::{count, some_of};

/// With fewer nodes than this at fault, the fault is taken to be theirs and not the cluster's.
const MIN_NODES_FOR_A_PATTERN: usize = 5;

/// A pod, and those of its addresses that are out of place.
type Stray<'a> = (&'a Name, Vec<IpAddr>);

pub fn check<'a>(cluster: &'a Cluster, report: &mut Report<'a>) {
    let mut strays = BTreeMap::<&Name, Vec<Stray>>::new();
    let mut compared = 0;
    // A cluster-wide pool has nothing to do with podCIDRs.
    let claims = (cluster.claims.values()).filter(|claim| claim.is_cluster_wide);
    let claimed = BTreeSet::from_iter(claims.map(|claim| (claim.pod.as_ref(), claim.address)));
    let (mut without_node, mut without_family) = (Vec::new(), Vec::new());
    for (name, pod) in &cluster.pods {
        if pod.host_network || pod.held().is_empty() {
            continue;
        }
        let node = pod
            .node
            .as_ref()
            .and_then(|node| cluster.nodes.get_key_value(node));
        let Some((node_name, node)) = node else {
            without_node.push(name);
            continue;
        };
        if node.pod_cidrs.is_empty() {
            continue;
        }
        compared += 1;
        let mut addresses = comparable(pod.held(), &node.pod_cidrs);
        if addresses.len() < pod.held().len() {
            without_family.push(name);
        }
        addresses.retain(|address| !node.pod_cidrs.iter().any(|cidr| cidr.contains(address)));
        addresses.retain(|&address| !claimed.contains(&(Some(name), address)));
        if !addresses.is_empty() {
            strays.entry(node_name).or_default().push((name, addresses));
        }
    }

    for (pods, why) in [
        (without_node, "the input lacks the node of"),
        (
            without_family,
            "the node has no podCIDR for one address family of",
        ),
    ] {
        if !pods.is_empty() {
            let what = format!("{} against a podCIDR", count(pods.len(), "pod"));
            report.skip(&what, format_args!("{why} {}", some_of(&pods, |pod| pod)));
        }
    }

    let total: usize = strays.values().map(Vec::len).sum();
    if strays.len() >= MIN_NODES_FOR_A_PATTERN && total * 2 > compared {
        let nodes = strays.len();
        let strays: Vec<Stray> = strays.into_values().flatten().collect();
        // Still a problem: a cluster whose nodes all registered anew looks the same.
        let message = format!(
            "{total} of {compared} pods, on {nodes} nodes, are outside their node's podCIDR, \
             which is harmless only if the network plugin does not use podCIDRs: {}",
            describe(&strays),
        );
        report.add(
            Severity::Problem,
            Check::CidrsIgnored,
            message,
            strays.iter().map(|&(pod, _)| pod),
        );
        return;
    }
    for (node, strays) in strays {
        let message = format!(
            "{node} ({}) has {} outside its podCIDR: {}",
            some_of(&cluster.nodes[node].pod_cidrs, |cidr| cidr),
            count(strays.len(), "pod"),
            describe(&strays),
        );
        let pods = strays.iter().map(|&(pod, _)| pod);
        report.add(
            Severity::Problem,
            Check::PodOutsideCidr,
            message,
            [node].into_iter().chain(pods),
        );
    }
}

/// A dual-stack pod on a node with one podCIDR gets its other address from elsewhere, so that one
/// is left out. A pod with no address in the podCIDR's family is simply outside it.
fn comparable(addresses: &[IpAddr], cidrs: &[IpNet]) -> Vec<IpAddr> {
    let covered = |address: &IpAddr| {
        cidrs
            .iter()
            .any(|cidr| cidr.addr().is_ipv4() == address.is_ipv4())
    };
    let comparable: Vec<IpAddr> = addresses.iter().copied().filter(covered).collect();
    if comparable.is_empty() {
        addresses.to_vec()
    } else {
        comparable
    }
}

fn describe(strays: &[Stray]) -> String {
    some_of(strays, |(pod, addresses)| {
        format!("{pod} ({})", some_of(addresses, |address| address))
    })
}
