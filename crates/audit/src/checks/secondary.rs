//! Pods that have one address on one of Multus's secondary networks.

use podlease_text::{Severity, count, some_of};

use super::holders::Holder;
use crate::cluster::{Cluster, Stage, Word};
use crate::report::{Check, Report};

pub fn check<'a>(cluster: &'a Cluster, report: &mut Report<'a>) {
    let mut all = Vec::new();
    let running = (cluster.pods.iter()).filter(|(_, pod)| pod.stage == Stage::Active);
    for (name, pod) in running {
        let holder = |address| Holder { address, name, pod };
        all.extend((pod.secondary.iter()).map(|(network, it)| (network, holder(*it))));
    }
    let place = |(network, holder): &(&'a Word, Holder<'a>)| {
        let is_local = cluster.node_local.iter().any(|it| **it == *network.0);
        (
            *network,
            holder.address,
            is_local.then_some(&holder.pod.node),
        )
    };
    all.sort_by_key(place);
    for same in all.chunk_by(|a, b| place(a) == place(b)) {
        let [(network, first), _, ..] = same else {
            continue;
        };
        let mut message = format!(
            "{} on network {} is shared by {}: {}",
            first.address,
            network.0,
            count(same.len(), "pod"),
            some_of(same, |(_, holder)| holder),
        );
        if same.iter().any(|(_, it)| it.pod.node != first.pod.node) {
            message += "; each node leases on its own, so a network that spans nodes needs a range for each, \
                and one that does not needs --node-local";
        }
        let pods = same.iter().map(|(_, holder)| holder.name);
        report.add(
            Severity::Problem,
            Check::SharedSecondaryAddress,
            message,
            pods,
        );
    }
}
