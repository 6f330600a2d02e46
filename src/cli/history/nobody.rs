//! What to say when the history has no holder.

use std::net::IpAddr;

use crate::inventory::Snapshot;
use crate::pool::{Range, RangeSet};
use crate::text::some_of;
use crate::text::time::{self, TimeZone};

pub fn on_record(address: Option<IpAddr>, read: &[Snapshot<'_>], zone: &TimeZone) -> String {
    let events = read.iter().filter_map(|it| it.history.first());
    let reach = match events.map(|event| event.time).min() {
        Some(oldest) => format!("The history begins at {}", time::show(oldest, zone)),
        None => "There is no history, since only podlease keeps one".to_owned(),
    };
    let offer = address.and_then(|address| {
        let snapshot = read.iter().find(|it| it.pool.offers(address))?;
        let network = &snapshot.network.name;
        if snapshot.pool.spec().is_cluster_wide() {
            return Some(format!(
                " Network {network} is cluster-wide, so `kubectl podlease history {address}` may find it on another node."
            ));
        }
        Some(format!(
            " Network {network} offers {address}, so as far as is known, nobody had it."
        ))
    });
    format!(
        "No holder is on record. {reach}.{}",
        offer.unwrap_or_default()
    )
}

/// Why no pod here can be given `address`. `None` if one can, or if that cannot be told.
pub fn could_have(address: IpAddr, read: &[Snapshot<'_>]) -> Option<String> {
    if read.iter().any(|it| it.pool.offers(address)) {
        return None;
    }
    let ranges = read.iter().flat_map(|snapshot| {
        let ranges = snapshot.pool.sets().iter().flat_map(RangeSet::ranges);
        ranges.map(|range| (snapshot.network.name.as_str(), range))
    });
    let ranges = Vec::from_iter(ranges);
    let find = |test: &dyn Fn(&Range) -> bool| ranges.iter().find(|(_, it)| test(it));

    if let Some((network, _)) = find(&|it| it.gateway() == Some(address)) {
        return Some(format!(
            "{address} is the gateway of network {network}, and is never leased."
        ));
    }
    if let Some((network, _)) = find(&|it| it.span().contains(address)) {
        return Some(format!(
            "{address} is not leased, since ipam.exclude of network {network} rules it out."
        ));
    }
    if let Some((network, range)) = find(&|it| it.subnet().contains(&address)) {
        return Some(format!(
            "{address} is in the subnet of network {network}, but this node leases only {} of that.",
            range.span()
        ));
    }
    let knows_all = !read.is_empty() && read.iter().all(|it| it.source.is_some());
    knows_all.then(|| {
        format!(
            "{address} is outside this node's ranges ({}). If it is a pod's, it is another node's, \
             and `kubectl podlease history {address}` finds that node.",
            some_of(&ranges, |(_, it)| it.subnet())
        )
    })
}
