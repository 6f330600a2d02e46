//! `perNode`. Editing a range or `clusterCIDR` moves every node's share, and an address that a pod
//! here still has may then be another node's to lease. So no node leases until its own have gone.

use std::net::IpAddr;

use crate::facts::{Attachment, Entry, Origin};
use crate::pool::{Division, Pool};

/// Whether the entry lies in a divided range, and was leased under other values than today's.
pub fn has_moved(pool: &Pool, address: IpAddr, entry: &Entry) -> bool {
    let Some((division, attachment)) = pool.division_of(address).zip(entry.attachment()) else {
        return false;
    };
    let has_own_note = attachment.starter.is_some() && attachment.origin != Some(Origin::TakenOver);
    // Where no note tells the values, only an address outside this node's share does.
    !attachment.divisions.contains(division) && (has_own_note || pool.set_of(address).is_none())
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
