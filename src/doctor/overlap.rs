//! Networks that can lease the same address. Each has a store and a lock of its own.

use std::collections::BTreeSet;

use super::report::{Check, Findings, problem_if};
use super::runtime::Runtime;
use crate::inventory::Snapshot;
use crate::pool::{RangeSet, Span};
use crate::text::some_of;

/// For each network, the indices of the later ones that lease or offer one of its addresses.
/// Comparing every pair would take too long, where old networks have left many directories.
pub fn rivals(snapshots: &[Snapshot<'_>]) -> Vec<BTreeSet<usize>> {
    let mut spans = Vec::new();
    let numbered = snapshots.iter().enumerate();
    for (index, snapshot) in numbered.filter(|(_, snapshot)| is_in_use(snapshot)) {
        let offered = snapshot.pool.sets().iter().flat_map(RangeSet::usable);
        spans.extend(offered.map(|span| (span.first(), span.last(), index)));
        let others = snapshot
            .leased()
            .filter(|&address| !snapshot.pool.offers(address));
        spans.extend(others.map(|address| (address, address, index)));
    }
    spans.sort();
    let mut rivals = vec![BTreeSet::new(); snapshots.len()];
    for (position, &(_, last, one)) in spans.iter().enumerate() {
        let later = spans[position + 1..].iter();
        for &(.., other) in later.take_while(|(first, ..)| *first <= last) {
            rivals[one.min(other)].extend((one != other).then_some(one.max(other)));
        }
    }
    rivals
}

pub fn check<'a>(
    snapshot: &Snapshot<'_>,
    rivals: impl Iterator<Item = &'a Snapshot<'a>>,
    runtime: &Runtime,
    findings: &mut Findings<'_>,
) {
    let ours = BTreeSet::from_iter(snapshot.leased());
    for other in rivals {
        let both = [snapshot, other];
        let specs = both.map(|network| network.pool.spec());
        let are_cluster_wide = specs.iter().all(|spec| spec.is_cluster_wide());
        // Their claims keep them apart.
        if are_cluster_wide && specs[0].space == specs[1].space {
            continue;
        }
        let names = format!("{} and {}", snapshot.network.name, other.network.name);
        let spans = offered_by_both(snapshot, other);
        // The ranges of one may be unknown, or no longer those that its leases came from.
        let theirs = BTreeSet::from_iter(other.leased());
        let claimed: Vec<_> = (ours.union(&theirs))
            .filter(|it| ours.contains(it) || snapshot.pool.offers(**it))
            .filter(|it| theirs.contains(it) || other.pool.offers(**it))
            .collect();
        let message = match (&spans[..], &claimed[..]) {
            ([], []) => continue,
            ([], _) => format!("{names} both lease or offer {}", some_of(&claimed, |it| it)),
            _ => format!("{names} both lease from {}", some_of(&spans, |it| it)),
        };
        if are_cluster_wide {
            let advice = "nothing, if they are separate segments, as their network_names say; otherwise give both one network_name";
            findings.note(Check::SharedSubnet, message, advice);
            continue;
        }
        // Packages leave configs that nothing uses, and those of CRI-O and podman can be alike.
        let is_idle = |it: &&Snapshot<'_>| !runtime.uses(it) && it.leased().next().is_none();
        findings.add(
            problem_if(both.iter().any(|it| runtime.has_chosen(it)) || !both.iter().any(is_idle)),
            Check::SharedSubnet,
            message,
            "unless they are separate segments, give each its own range, or remove the old one's config and free its leases",
        );
    }
}

/// An empty directory with no config is what a renamed network leaves behind.
/// A rootless network shares no segment with the others.
fn is_in_use(snapshot: &Snapshot<'_>) -> bool {
    let network = snapshot.network;
    !network.is_rootless && (network.config().is_some() || snapshot.leased().next().is_some())
}

fn offered_by_both(a: &Snapshot<'_>, b: &Snapshot<'_>) -> Vec<Span> {
    let mut common = Vec::new();
    for ours in a.pool.sets().iter().flat_map(RangeSet::usable) {
        let theirs = b.pool.sets().iter().flat_map(RangeSet::usable);
        common.extend(theirs.filter_map(|theirs| ours.intersection(theirs)));
    }
    common
}
