//! Comparing one store's leases with the claims that the node has made for it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use podlease_report::Claim;

use super::{Claimant, Machine};
use crate::cni::AttachmentId;
use crate::facts::{Attachment, Nonce};
use crate::pool::is_claimed;
use crate::rules::{Judged, Reclaim, State};

#[derive(Debug, Default)]
pub struct Review<'a> {
    /// The tombstones that end a lease which is still there.
    pub ended: BTreeMap<AttachmentId, Nonce>,
    /// The leased addresses that have no claim, or only that of an earlier ADD.
    pub unclaimed: Vec<(IpAddr, &'a Attachment, State)>,
    /// What the claims that have no lease say of it, and what their config takes for proof of death.
    pub lost: Vec<(Attachment, Reclaim)>,
    /// The claims of an earlier boot that have no lease. The DEL may have come before there was a place
    /// for its tombstone, and none can be written now: that nonce could end this boot's ADDs too.
    pub outlived: Vec<Claim>,
}

impl<'a> Review<'a> {
    /// `tombstone_of` gives an attachment's latest.
    pub fn of(
        entries: &'a BTreeMap<IpAddr, Judged>,
        claims: &[&Claim],
        machine: &Machine,
        tombstone_of: impl Fn(&AttachmentId) -> Option<Nonce>,
    ) -> Self {
        let mut review = Self::default();
        let mut claimed = BTreeMap::new();
        let mut lost = BTreeMap::<_, (Attachment, Reclaim)>::new();
        for (&claim, claimant) in claims
            .iter()
            .filter_map(|claim| Some((claim, Claimant::of_claim(claim)?)))
        {
            let (owner, nonce) = (claimant.owner.clone(), claimant.note.nonce);
            claimed.insert((claim.address, owner.clone()), nonce);
            let entry = entries.get(&claim.address).map(|judged| &judged.entry);
            let lease = entry.filter(|entry| !entry.is_hold());
            let lease = lease.and_then(|entry| entry.attachment());
            let is_backed =
                lease.is_some_and(|lease| lease.id == owner && lease.nonce() >= Some(nonce));
            if is_backed || nonce.is_ended_by(tombstone_of(&owner)) {
                continue;
            }
            if (claim.holder.iter()).any(|holder| machine.has_booted_since(holder)) {
                review.outlived.push(claim.clone());
            } else {
                let reclaim = claimant.evidence.reclaim;
                let new = || (claimant.lease(Vec::new(), claim.since.0.into()), reclaim);
                let (attachment, _) = lost.entry((owner, nonce)).or_insert_with(new);
                attachment.addresses.push(claim.address);
            }
        }
        review.lost.extend(lost.into_values());

        for (&address, judged) in entries {
            let Some((lease, nonce)) =
                (judged.entry.attachment()).and_then(|lease| Some((lease, lease.nonce()?)))
            else {
                continue;
            };
            let (tombstone, state) = (tombstone_of(&lease.id), judged.verdict.state());
            if lease.is_ended_by(tombstone) {
                review
                    .ended
                    .extend(tombstone.map(|last| (lease.id.clone(), last)));
            } else if state != State::Stale
                && is_claimed(address, &lease.divisions)
                && claimed.get(&(address, lease.id.clone())) < Some(&nonce)
            {
                review.unclaimed.push((address, lease, state));
            }
        }
        review
    }
}
