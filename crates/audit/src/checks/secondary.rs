//! Pods that have one address on one of Multus's secondary networks, or on two that share a link.

use std::collections::BTreeSet;
use std::net::IpAddr;

use podlease_text::{Severity, count, some_of};

use super::holders::Holder;
use super::networks::Networks;
use crate::cluster::{Cluster, Name, Stage};
use crate::definition::{Definition, Reach, Segment};
use crate::report::{Check, Report};

/// Where an address must be unique.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Link<'a> {
    /// A network of which only the name is known.
    Named(&'a str),
    Segment(&'a Segment),
}

struct Attachment<'a> {
    holder: Holder<'a>,
    network: &'a str,
    definition: Option<&'a Definition>,
    /// The pod's node, if `--node-local` says that the link ends there.
    only_on: Option<&'a Name>,
}

impl<'a> Attachment<'a> {
    fn place(&self) -> (Link<'a>, IpAddr, Option<&'a Name>) {
        let link = match self.definition {
            Some(definition) => Link::Segment(&definition.segment),
            None => Link::Named(self.network),
        };
        (link, self.holder.address, self.only_on)
    }
}

pub fn check<'a>(cluster: &'a Cluster, networks: &Networks<'a>, report: &mut Report<'a>) {
    let mut all = Vec::new();
    let running = (cluster.pods.iter()).filter(|(_, pod)| pod.stage == Stage::Active);
    for (name, pod) in running {
        for &(ref network, address) in &pod.secondary {
            let network = &*network.0;
            let definition = networks.definition(network);
            let is_local = cluster.node_local.iter().any(|local| local == network)
                || definition.is_some_and(|definition| networks.is_declared_local(definition));
            all.push(Attachment {
                holder: Holder { address, name, pod },
                network,
                definition,
                only_on: pod.node.as_ref().filter(|_| is_local),
            });
        }
    }
    all.sort_by_key(Attachment::place);
    // A pod may have one address on two interfaces, as for a bond.
    all.dedup_by_key(|attachment| (attachment.place(), attachment.holder.name));
    for same in all.chunk_by(|a, b| a.place() == b.place()) {
        if let [first, _, ..] = same {
            let (severity, message) = judge(first, same);
            let pods = same.iter().map(|attachment| attachment.holder.name);
            report.add(severity, Check::SharedSecondaryAddress, message, pods);
        }
    }
}

fn judge(first: &Attachment, same: &[Attachment]) -> (Severity, String) {
    let (address, pods) = (first.holder.address, count(same.len(), "pod"));
    let is_one_network = same.iter().all(|other| other.network == first.network);
    let message = match first.definition {
        Some(Definition { segment, .. }) if !is_one_network => format!(
            "{address} on {segment} is shared by {pods}: {}",
            some_of(same, |other| format!(
                "{} through {}",
                other.holder, other.network
            )),
        ),
        _ => format!(
            "{address} on network {} is shared by {pods}: {}",
            first.network,
            some_of(same, |other| &other.holder),
        ),
    };
    let nodes = BTreeSet::from_iter(same.iter().map(|other| &other.holder.pod.node));
    let ends_at_node = |other: &Attachment| {
        (other.definition).is_some_and(|definition| definition.reach == Reach::Node)
    };
    let mut ranges = first.definition.iter().flat_map(|known| &known.ranges);
    if is_one_network && ranges.any(|range| range.keeper.cluster_wide_space().is_some()) {
        let cure = "its pool is cluster-wide, so delete all but one of the pods";
        (Severity::Problem, format!("{message}; {cure}"))
    } else if nodes.len() == same.len() && same.iter().all(ends_at_node) {
        let doubt = "that is harmless unless the network spans nodes, which its definition does \
                     not suggest; --node-local confirms it";
        (Severity::Note, format!("{message}; {doubt}"))
    } else if nodes.len() > 1 && is_one_network {
        let cure = "each node leases on its own, so a network that spans nodes needs a range for \
                    each, and one that does not needs --node-local";
        (Severity::Problem, format!("{message}; {cure}"))
    } else {
        (Severity::Problem, message)
    }
}
