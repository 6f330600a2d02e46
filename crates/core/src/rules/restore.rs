//! Writing a lease again that only its claim remembers, as after `rm -rf /var/lib/cni`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::presence::{Presence, presence};
use super::{Answer, Change, Draft, Judged, State, Write, free};
use crate::facts::{Action, Attachment, Entry, FileId, Observation};

/// `judged` has `lost` as if it were a lease, and `stored` is what the store has. Where the store leases
/// an address to another pod, its being up says nothing of this one, and the sandbox alone decides.
pub fn is_lost_lease_dead(
    lost: &Attachment,
    judged: &BTreeMap<IpAddr, Judged>,
    stored: &BTreeMap<IpAddr, Judged>,
    observation: &Observation,
) -> bool {
    let is_stale = |address| {
        let own = judged
            .get(address)
            .filter(|own| own.entry.attachment() == Some(lost));
        own.is_some_and(|own| own.verdict.state() == State::Stale)
    };
    let is_anothers = |address| {
        let lease = stored
            .get(address)
            .filter(|stored| stored.entry.is_owned_lease());
        lease.is_some_and(|lease| lease.entry.owner() != Some(&lost.id))
    };
    let survey = observation.survey.as_deref();
    let is_absent = |sandbox| presence(sandbox, observation, survey) == Presence::Absent;
    lost.addresses.iter().all(is_stale)
        || lost.addresses.iter().all(is_anothers) && lost.sandbox.as_deref().is_some_and(is_absent)
}

pub fn all(draft: &mut Draft<'_>, lost: &[Attachment]) -> Answer {
    // An attachment has one record. A lease file that it does not name could never be proved dead.
    let mut in_order = Vec::from_iter(lost);
    in_order.sort_by_key(|lost| lost.nonce());
    let latest = BTreeMap::from_iter(in_order.into_iter().map(|lost| (&lost.id, lost)));
    let mut given = BTreeSet::new();
    for lost in latest.into_values() {
        one(draft, lost, &mut given);
    }
    Answer::Done
}

/// `given` has what this plan has restored, since claims of two address spaces can name one address.
fn one(draft: &mut Draft<'_>, lost: &Attachment, given: &mut BTreeSet<IpAddr>) {
    let known = free::attachment_of(&draft.ledger.entries, &lost.id);
    // The record of a later ADD must stay as it is. One with no nonce was made when the notes were lost.
    let nonce = known.and_then(Attachment::nonce);
    if known.is_some_and(|known| known.id != lost.id) || nonce > lost.nonce() {
        return;
    }
    let may_take = |address: &IpAddr| {
        let entry = draft.ledger.entries.get(address);
        !given.contains(address)
            && entry.is_none_or(|entry| entry.is_unleased() || entry.owner() == Some(&lost.id))
    };
    let restored = Vec::from_iter(lost.addresses.iter().copied().filter(may_take));
    let lacks_file = |&address: &IpAddr| draft.file_of(address).is_none();
    let unwritten = Vec::from_iter(restored.iter().copied().filter(lacks_file));
    if restored.is_empty() || unwritten.is_empty() && nonce == lost.nonce() {
        return;
    }
    given.extend(&restored);
    let kept = known.iter().flat_map(|known| &known.addresses);
    let attachment = Attachment {
        addresses: Vec::from_iter(BTreeSet::from_iter(kept.chain(&restored).copied())),
        ..lost.clone()
    };
    let create = |&address: &IpAddr| Write::CreateLease(address, lost.id.clone());
    let mut writes = Vec::from_iter(unwritten.iter().map(create));
    let new_file = |address| unwritten.contains(&address).then(FileId::default);
    let record = attachment.record(|address| draft.file_of(address).or(new_file(address)));
    writes.extend(Write::saving(record));

    let entry = Entry::of(Arc::new(attachment), None);
    let event = Some(draft.event(&entry, Action::Lease, &restored, "restored from its claim"));
    draft.attachments += usize::from(known.is_none());
    draft.changes.push(Change { writes, event });
}
