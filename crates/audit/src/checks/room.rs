//! How many more nodes the cluster's CIDRs have podCIDRs for.

use std::str::FromStr;

use ipnet::IpNet;

use super::{NodeCidr, describe_cidrs, group, node_names};
use crate::report::{Check, Report};
use podlease_text::Severity;
use podlease_text::count;

/// kube-controller-manager's `--cluster-cidr`: one CIDR, or one of each family.
#[derive(Clone)]
pub struct ClusterCidrs(pub(super) Vec<IpNet>);

impl FromStr for ClusterCidrs {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let parse = |word: &str| match word.trim().parse::<IpNet>() {
            Ok(cidr) => Ok(cidr.trunc()),
            Err(_) => Err(format!("{word:?} is not a CIDR")),
        };
        let cidrs = list.split(',').map(parse).collect::<Result<Vec<_>, _>>()?;
        match cidrs[..] {
            [_] => Ok(Self(cidrs)),
            [a, b] if !same_family(a, b) => Ok(Self(cidrs)),
            _ => Err("give one CIDR, or one IPv4 and one IPv6".to_owned()),
        }
    }
}

pub fn check<'a>(cluster_cidrs: &ClusterCidrs, sorted: &[NodeCidr<'a>], report: &mut Report<'a>) {
    let rooms = cluster_cidrs
        .0
        .iter()
        .map(|&cidr| room(cidr, sorted, report));
    let rooms: Vec<Option<u64>> = rooms.collect();
    // A node needs a podCIDR of each family. `None` is the least: one unknown makes all unknown.
    report.more_nodes = rooms.into_iter().min().flatten();
}

fn room<'a>(cluster_cidr: IpNet, sorted: &[NodeCidr<'a>], report: &mut Report<'a>) -> Option<u64> {
    let family = sorted
        .iter()
        .filter(|(cidr, _)| same_family(*cidr, cluster_cidr));
    let (inside, outside): (Vec<NodeCidr>, Vec<NodeCidr>) = family
        .clone()
        .partition(|(cidr, _)| cluster_cidr.contains(cidr) || cidr.contains(&cluster_cidr));
    if !outside.is_empty() {
        let message = format!(
            "podCIDRs outside {cluster_cidr}: {}",
            describe_cidrs(&outside)
        );
        report.add(
            Severity::Note,
            Check::ClusterCidr,
            message,
            node_names(&outside),
        );
    }

    // The controller's mask size is not in the dump, so new nodes are taken to get the commonest.
    let sizes = group(family.map(|(cidr, _)| (cidr.prefix_len(), ())));
    let Some((&mask, _)) = sizes.iter().max_by_key(|(_, nodes)| nodes.len()) else {
        let what = format!("how many more nodes fit in {cluster_cidr}");
        report.skip(
            &what,
            "no Node has a podCIDR of that family to take the size from",
        );
        return None;
    };

    // The blocks of that size in a CIDR. A /0 of /128s saturates, which no cluster will notice.
    let blocks = |cidr: IpNet| 2_u128.saturating_pow(mask.saturating_sub(cidr.prefix_len()).into());
    let total = if mask < cluster_cidr.prefix_len() {
        0
    } else {
        blocks(cluster_cidr)
    };
    let (mut used, mut last) = (0_u128, None::<IpNet>);
    for (cidr, _) in inside {
        // A smaller podCIDR spoils the whole block that it is in.
        let spoilt = IpNet::new(cidr.addr(), cidr.prefix_len().min(mask))
            .map_or(cidr, |block| block.trunc());
        if !last.is_some_and(|last| last.contains(&spoilt)) {
            used = used.saturating_add(blocks(spoilt));
            last = Some(spoilt);
        }
    }
    let used = used.min(total);
    let free = u64::try_from(total - used).unwrap_or(u64::MAX);
    let message = format!(
        "{cluster_cidr} has room for {}: {used} of its {total} /{mask} blocks are taken",
        count(free, "more node"),
    );
    report.add(Severity::Note, Check::ClusterCidr, message, []);
    Some(free)
}

fn same_family(a: IpNet, b: IpNet) -> bool {
    a.addr().is_ipv4() == b.addr().is_ipv4()
}
