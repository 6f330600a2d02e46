//! This node's share of a `perNode` range.

use super::report::{Check, Findings};
use crate::inventory::Snapshot;
use crate::pool::RangeSet;
use crate::report::Fault;
use crate::rules::Refusal;
use crate::text::some_of;

pub fn check(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    for division in &snapshot.pool.spec().divisions {
        let share = match &snapshot.pool.shares_of(division)[..] {
            [] => "no address".to_owned(),
            shares => some_of(shares, |it| it),
        };
        let message = format!("this node's share of {division} is {share}");
        findings.note(
            Check::Share,
            message,
            "nothing; do not edit either under running pods",
        );
    }
    moved_shares(snapshot, findings);
    addresses_in_other_shares(snapshot, findings);
}

/// ADD passes over its own node's addresses, but knows nothing of another node's.
fn addresses_in_other_shares(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    let pool = &snapshot.pool;
    let ranges = || pool.sets().iter().flat_map(RangeSet::ranges);
    for &address in snapshot.node_addresses() {
        let is_spared = pool.spec().exclude.iter().any(|it| it.contains(address))
            || ranges().any(|it| it.gateway() == Some(address));
        if pool.division_of(address).is_some() && pool.set_of(address).is_none() && !is_spared {
            findings.problem(
                Check::AddressInOtherShare,
                format!(
                    "this node has the address {address}, which another node may lease to a pod"
                ),
                "put the address of every host on the segment in ipam.exclude",
            );
        }
    }
}

/// The range or `clusterCIDR` was edited under running pods.
fn moved_shares(snapshot: &Snapshot<'_>, findings: &mut Findings<'_>) {
    if let Some(Refusal::SharesMoved(addresses)) = snapshot.next_refusal.clone() {
        let network = snapshot.network.name.clone();
        let fault = Fault::SharesMoved { network };
        let named = some_of(&addresses, |address| address);
        findings.problem(
            Check::MovedShare,
            format!("{}: {named}", fault.words()),
            fault.cure(),
        );
        findings.about(addresses);
    }
}
