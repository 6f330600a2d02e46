//! How many pods each node admits, against its podCIDR and against the other nodes.

use ipnet::IpNet;

use super::{describe_cidrs, group, node_names};
use crate::cluster::{Cluster, Name};
use crate::report::{Check, Report};
use podlease_text::Severity;
use podlease_text::{count, some_of};

pub fn check<'a>(cluster: &'a Cluster, report: &mut Report<'a>) {
    let (mut admitted, mut too_small, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    for (name, node) in &cluster.nodes {
        let Some(max_pods) = node.max_pods else {
            unknown.push(name);
            continue;
        };
        admitted.push((max_pods, name));
        for &cidr in &node.pod_cidrs {
            let usable = usable(cidr);
            if usable < max_pods {
                too_small.push(((max_pods, usable), (cidr, name)));
            }
        }
    }
    if !unknown.is_empty() {
        let what = format!("the pod capacity of {}", count(unknown.len(), "node"));
        report.skip(
            &what,
            format_args!("none in the status of {}", some_of(&unknown, |node| node)),
        );
    }
    for ((max_pods, usable), nodes) in group(too_small) {
        let message = format!(
            "{} admitted, but the podCIDR has addresses for {usable}, on {}",
            count(max_pods, "pod"),
            describe_cidrs(&nodes),
        );
        report.add(
            Severity::Problem,
            Check::CidrTooSmall,
            message,
            node_names(&nodes),
        );
    }
    unusual(admitted, report);
}

/// All but the network address, the gateway and, in IPv4, the broadcast address.
fn usable(cidr: IpNet) -> u64 {
    let host_bits = cidr.max_prefix_len() - cidr.prefix_len();
    let reserved = if cidr.addr().is_ipv4() { 3 } else { 2 };
    2_u64
        .saturating_pow(host_bits.into())
        .saturating_sub(reserved)
}

fn unusual<'a>(admitted: Vec<(u64, &'a Name)>, report: &mut Report<'a>) {
    let total = admitted.len();
    let groups = group(admitted);
    // Usual is what most of a node's others have. Two halves have no usual between them.
    let mut common = groups.iter().filter(|(_, nodes)| nodes.len() * 2 >= total);
    let (Some((usual, most)), None) = (common.next(), common.next()) else {
        return;
    };
    for (max_pods, nodes) in groups.iter().filter(|(max_pods, _)| *max_pods != usual) {
        let message = format!(
            "a capacity of {} on {}, where {} of {total} nodes have {usual}",
            count(*max_pods, "pod"),
            some_of(nodes, |node| node),
            most.len(),
        );
        report.add(
            Severity::Note,
            Check::UnusualCapacity,
            message,
            nodes.iter().copied(),
        );
    }
}
