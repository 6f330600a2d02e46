//! The checks. Each sorts or looks up, and none compares pairs: a cluster in which every node
//! overlaps every other is one finding, found as quickly as none.

mod capacity;
mod claims;
mod covered;
mod definitions;
mod endpoints;
mod entries;
mod families;
mod holders;
mod leases;
mod missing;
mod networks;
mod outside;
mod overlap;
mod records;
mod room;
mod secondary;
mod services;
mod shared;

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use super::cluster::{Cluster, Name};
use super::report::Report;
use holders::Holders;
use networks::Networks;
use podlease_text::some_of;
use records::Records;
pub use room::ClusterCidrs;

const NO_NODES: &str = "the input has no Nodes";
const NO_PODS: &str = "the input has no Pods";

/// Runs every check that the objects at hand allow, and records those that they do not.
pub fn check<'a>(cluster: &'a Cluster, cluster_cidrs: Option<&ClusterCidrs>) -> Report<'a> {
    let mut report = Report::new(cluster);
    let pod_cidrs = pod_cidrs(cluster);
    let holders = Holders::of(cluster);
    let networks = Networks::of(cluster);

    if cluster.nodes.is_empty() {
        report.skip(
            "podCIDR overlaps, pods outside their podCIDR and pod capacity",
            NO_NODES,
        );
    } else {
        missing::check(cluster, &mut report);
        covered::check(cluster, &pod_cidrs, cluster_cidrs, &mut report);
        overlap::check(&pod_cidrs, &mut report);
        outside::check(cluster, &mut report);
        capacity::check(cluster, &mut report);
    }
    if cluster.pods.is_empty() {
        report.skip(
            "shared addresses, pods outside their podCIDR and endpoint addresses",
            NO_PODS,
        );
    } else {
        shared::check(&holders, &mut report);
        secondary::check(cluster, &networks, &mut report);
        leases::check(cluster, &mut report);
        endpoints::check(cluster, &holders, &mut report);
    }
    families::check(cluster, cluster_cidrs, &mut report);
    services::check(cluster, &pod_cidrs, &holders, &mut report);
    definitions::check(cluster, &networks, &mut report);
    let records = Records::of(cluster);
    // A pod that lasted through the first dump had its record there, whatever has become of both since.
    claims::check(cluster, &records, &networks, &mut report);
    entries::check(cluster, &records.lasting(cluster), &networks, &mut report);
    if let Some(cluster_cidrs) = cluster_cidrs {
        room::check(cluster_cidrs, &pod_cidrs, &mut report);
    }
    report
}

/// A podCIDR and its node.
type NodeCidr<'a> = (IpNet, &'a Name);

/// Every podCIDR in address order, each before those that it contains.
fn pod_cidrs(cluster: &Cluster) -> Vec<NodeCidr<'_>> {
    let mut cidrs = Vec::new();
    for (name, node) in &cluster.nodes {
        cidrs.extend(node.pod_cidrs.iter().map(|&cidr| (cidr, name)));
    }
    cidrs.sort_by_key(|(cidr, _)| (cidr.network(), cidr.prefix_len()));
    cidrs
}

/// The podCIDRs that lie in no other. One that does would only repeat the other's finding.
fn outermost<'a>(sorted: &[NodeCidr<'a>]) -> Vec<NodeCidr<'a>> {
    let mut cidrs = sorted.to_vec();
    cidrs.dedup_by(|(later, _), (earlier, _)| earlier.contains(&*later));
    cidrs
}

/// An address, and the Node or the Service that has it.
type Owned<'a> = (IpAddr, &'a Name);

fn within<'s, 'a>(sorted: &'s [Owned<'a>], cidr: IpNet) -> &'s [Owned<'a>] {
    let rest = &sorted[sorted.partition_point(|(address, _)| *address < cidr.network())..];
    &rest[..rest.partition_point(|(address, _)| *address <= cidr.broadcast())]
}

fn describe_cidrs(cidrs: &[NodeCidr]) -> String {
    some_of(cidrs, |(cidr, node)| format!("{node} ({cidr})"))
}

fn node_names<'a>(cidrs: &[NodeCidr<'a>]) -> impl Iterator<Item = &'a Name> {
    cidrs.iter().map(|&(_, node)| node)
}

fn group<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    for (key, value) in pairs {
        groups.entry(key).or_default().push(value);
    }
    groups
}
