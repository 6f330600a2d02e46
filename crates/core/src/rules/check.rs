//! CHECK, which leases and frees nothing.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::free::attachment_of;
use crate::cni::AttachmentId;
use crate::facts::{Entries, Entry};
use crate::pool::Pool;

#[derive(Debug, PartialEq)]
pub enum Mismatch {
    NoLease,
    /// It is in `prevResult`.
    NotLeased(IpAddr),
    /// It is leased.
    NotInResult(IpAddr),
}

/// `previous` holds the addresses of `prevResult`, which may include other plugins'.
pub fn check(
    entries: &Entries,
    pool: &Pool,
    owner: &AttachmentId,
    previous: Option<&BTreeSet<IpAddr>>,
) -> Result<(), Mismatch> {
    let own = attachment_of(entries, owner);
    let mut leased = BTreeSet::from_iter(own.iter().flat_map(|it| it.addresses.clone()));
    leased.retain(|address| entries.get(address).and_then(Entry::file).is_some());
    if leased.is_empty() {
        return Err(Mismatch::NoLease);
    }
    let Some(previous) = previous else {
        return Ok(());
    };
    let mut unleased = previous.difference(&leased);
    if let Some(&address) = unleased.find(|&&address| pool.set_of(address).is_some()) {
        return Err(Mismatch::NotLeased(address));
    }
    // A lease from an earlier range lasts until the DEL, but a repeated ADD does not return it.
    let has_current = leased.iter().any(|&address| pool.offers(address));
    let mut missing = leased.difference(previous);
    match missing.find(|&&address| !has_current || pool.offers(address)) {
        Some(&address) => Err(Mismatch::NotInResult(address)),
        None => Ok(()),
    }
}
