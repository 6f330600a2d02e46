//! Keeping the node's leases and its claims the same. The agent makes and returns the claims.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use anyhow::Result;
use podlease_core::claims::{Claimant, Machine, Review, range_of};
use podlease_core::look::{Conflict, OwnClaims, Unclaimed};

use super::Taken;
use crate::claims::socket;
use crate::claims::stores::{self, ServedStore};
use crate::claims::tombstones::Key;
use crate::facts::{Action, Attachment};
use crate::inventory::{Network, Snapshot, with_shares};
use crate::ipam::Observer;
use crate::kernel::Watchdog;
use crate::report::{Claim, Finding};
use crate::rules::{Change, Occasion, Reclaim, State};
use crate::text::Severity;
use crate::{cni, kernel};

/// An ADD that has its claim writes the lease well within this time.
const TIME_TO_LEASE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Upkept {
    pub unclaimed: Vec<Unclaimed>,
    pub outlived: Vec<Claim>,
    pub has_changed: bool,
}

/// The lease directories that have claims, or should have.
pub fn stores(own: &OwnClaims, watchdog: &mut Watchdog, known: &[Network]) -> BTreeSet<String> {
    let holders = own.current.iter().flat_map(|claim| &claim.holder);
    let of_claims = holders.map(|holder| holder.store.clone());
    let served = ServedStore::all().into_iter().map(|store| store.path);
    of_claims
        .chain(served)
        .chain(with_shares(watchdog, known))
        .collect()
}

/// `stores` gives the index in `taken` of each claim's store.
pub fn keep_up(
    own: &OwnClaims,
    stores: &BTreeMap<String, usize>,
    taken: &Taken<'_>,
    observer: &mut Observer,
    remarks: &mut Vec<String>,
) -> Upkept {
    let mut by_network = BTreeMap::<_, Vec<_>>::new();
    for claim in &own.current {
        let index = (claim.holder.as_ref()).and_then(|holder| stores.get(&*holder.store).copied());
        by_network.entry(index).or_default().push(claim);
    }
    let mut upkept = Upkept::default();
    for (index, (network, snapshot)) in taken.iter().enumerate() {
        let claims = by_network.remove(&Some(index)).unwrap_or_default();
        let (Ok(snapshot), None) = (snapshot, network.out_of_sight()) else {
            continue;
        };
        // The directory may only have been replaced during an ADD.
        if network.lease_dir().is_dir() {
            ServedStore::forget_if_unseen(&stores::path_of(&network.location));
        }
        if let Err(error) = upkept.add(snapshot, &own.machine, &claims, observer) {
            remarks.push(format!("network {}: {error:#}", network.name));
        }
    }
    upkept
}

impl Upkept {
    fn add(
        &mut self,
        snapshot: &Snapshot<'_>,
        machine: &Machine,
        claims: &[&Claim],
        observer: &mut Observer,
    ) -> Result<()> {
        let network = &snapshot.network.location.network;
        let tombstone_of = |owner: &_| Key::of(network, owner).latest();
        let review = Review::of(&snapshot.entries, claims, machine, tombstone_of);

        let store = stores::path_of(&snapshot.network.location);
        for &(address, lease, state) in &review.unclaimed {
            let reclaim = snapshot.settings.reclaim;
            let claimant = Claimant::of_lease(lease, network, &store, reclaim);
            self.unclaimed.extend(claimant.map(|claimant| Unclaimed {
                claimant,
                address,
                range: range_of(address, &snapshot.pool),
                is_live: state == State::Live,
            }));
        }
        let leases = snapshot
            .entries
            .values()
            .filter_map(|judged| judged.entry.attachment());
        let occasion = Occasion::Return(&review.ended);
        // Taking the lock for nothing would delay an ADD.
        if leases.filter_map(Attachment::nonce).next().is_some()
            && !snapshot.rehearse(occasion).freed.is_empty()
        {
            self.carry_out(snapshot, occasion)?;
        }
        self.outlived.extend(review.outlived);
        self.see_to_lost(snapshot, &review.lost, observer)
    }

    /// Ends the claims whose sandboxes are dead, and writes the leases of the others again.
    fn see_to_lost(
        &mut self,
        snapshot: &Snapshot<'_>,
        lost: &[(Attachment, Reclaim)],
        observer: &mut Observer,
    ) -> Result<()> {
        let is_settled = |lease: &Attachment| {
            let begun = Duration::from_nanos(lease.nonce().unwrap_or_default().0);
            kernel::uptime().abs_diff(begun) > TIME_TO_LEASE
        };
        let settled = || lost.iter().filter(|(lease, _)| is_settled(lease));
        // Any other `reclaim` says that a pod may outlive its network namespace.
        let mortal = settled().filter(|(_, reclaim)| *reclaim == Reclaim::Auto);
        let dead = match &Vec::from_iter(mortal.map(|(lease, _)| lease))[..] {
            [] => Vec::new(),
            mortal => snapshot.dead_among(observer, mortal)?,
        };
        dead.iter().for_each(|lease| end_claims(snapshot, lease));
        let rest = settled().map(|(lease, _)| lease);
        let rest = Vec::from_iter(rest.filter(|lease| !dead.contains(lease)).cloned());
        let occasion = Occasion::Restore(&rest);
        let restores = |change: &Change| {
            (change.event.as_ref()).is_some_and(|event| event.action == Action::Lease)
        };
        if !rest.is_empty() && snapshot.rehearse(occasion).changes.iter().any(restores) {
            fs::create_dir_all(snapshot.network.lease_dir())?;
            self.carry_out(snapshot, occasion)?;
        }
        Ok(())
    }

    fn carry_out(&mut self, snapshot: &Snapshot<'_>, occasion: Occasion<'_>) -> Result<()> {
        self.has_changed = true;
        let (_, failure) = snapshot.carry_out(occasion)?;
        failure.map_or(Ok(()), |failure| Err(cni::Error::from(failure).into()))
    }
}

fn end_claims(snapshot: &Snapshot<'_>, lease: &Attachment) {
    let key = Key::of(&snapshot.network.location.network, &lease.id);
    key.end(lease.nonce().unwrap_or_default());
    socket::nudge();
}

pub fn finding(conflict: &Conflict) -> Finding {
    Finding {
        network: Some(conflict.network.clone()),
        advice: "delete one of the two pods; its successor gets an address of its own".to_owned(),
        addresses: vec![conflict.address],
        ..Finding::new(Severity::Problem, "duplicate-address", conflict.to_string())
    }
}
