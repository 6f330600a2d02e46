//! `perNode`. Editing a range or `clusterCIDR` moves every node's share, and an address that a pod
//! here still has may then be another node's to lease. So where no claims prevent that, a node
//! leases nothing until its own have gone.

use std::net::IpAddr;

use super::{Draft, State, Verdict};
use crate::facts::{Attachment, Entry};
use crate::pool::{Division, Pool};

/// Whether the entry lies in a divided range, and was leased under other values than today's.
pub fn has_moved(pool: &Pool, address: IpAddr, entry: &Entry) -> bool {
    let Some((division, attachment)) = pool.division_of(address).zip(entry.attachment()) else {
        return false;
    };
    match &attachment.divisions[..] {
        [_, ..] if pool.spec().space.is_some() => false,
        // It is host-local's, or from a range written by hand.
        [] => pool.set_of(address).is_none(),
        noted => !noted.contains(division),
    }
}

/// The addresses that keep this node from leasing.
pub fn moved(draft: &Draft<'_>) -> Vec<IpAddr> {
    let entries = draft.entries.iter();
    let kept = entries.filter(|(_, judged)| match judged.entry.attachment() {
        // No edit was made that could be put back, so only a pod that is seen to run is in the way.
        Some(attachment) if attachment.divisions.is_empty() => {
            judged.verdict.state() == State::Live
        }
        // As everywhere, `rm` frees a lease whose pod cannot be seen.
        _ => judged.verdict != Verdict::Doubtful,
    });
    let moved = kept.filter(|&(&at, it)| has_moved(draft.terms.pool, at, &it.entry));
    moved.map(|(&at, _)| at).collect()
}

/// What to note for an attachment that gets `leased`, and keeps the addresses that it had `earlier`.
pub fn to_note(pool: &Pool, leased: &[IpAddr], earlier: Option<&Attachment>) -> Vec<Division> {
    let mut divisions = Vec::from_iter(
        leased
            .iter()
            .filter_map(|&it| pool.division_of(it))
            .copied(),
    );
    divisions.extend(earlier.iter().flat_map(|it| &it.divisions));
    divisions.sort();
    divisions.dedup();
    divisions
}
