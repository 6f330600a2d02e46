//! Reading only what the usual ADD and DEL need, at a cost that does not grow with the leases.
//!
//! It is sound only while the stamp says that the notes describe the lease
//! files, and at any surprise it leaves the answer to a whole read.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::cni::AttachmentId;
use crate::facts::{Caller, Contents, Entries, Entry, File, Ledger, Name, Note, PodKey};
use crate::pool::Pool;
use crate::rules;

/// A store, one name at a time.
pub trait Lookup {
    fn file(&self, address: IpAddr) -> Option<File>;
    fn note(&self, name: Name) -> Option<Note>;
    fn try_address(&self, address: IpAddr) -> Tried;
}

pub enum Tried {
    Free,
    Taken,
    /// It has a note but no file, or cannot be looked up.
    Surprise,
}

/// Which addresses a call would lease.
pub struct Wish<'a> {
    pub pool: &'a Pool,
    /// For each range set, the address that was asked for. It may be empty.
    pub requested: Vec<Option<IpAddr>>,
    /// The pod whose last address comes first.
    pub returning: Option<PodKey>,
    pub leased_elsewhere: &'a BTreeSet<IpAddr>,
}

#[derive(Default)]
pub struct PlainlyFree {
    /// At most one in each range set.
    pub addresses: BTreeSet<IpAddr>,
    /// The sets in which a whole lap found no address but a resting or a remembered one.
    pub lapped: Vec<usize>,
}

/// The addresses that the usual ADD gets. `part` has the caller's own entries, and `leased_last` are
/// those that the last survey saw up.
pub fn plainly_free(
    store: &impl Lookup,
    wish: &Wish<'_>,
    part: &Ledger,
    leased_last: &[IpAddr],
) -> PlainlyFree {
    let (pool, rotation, mut free) = (wish.pool, &part.rotation, PlainlyFree::default());
    let owned = BTreeSet::from_iter(
        part.entries
            .keys()
            .filter_map(|&own| pool.set_offering(own)),
    );
    let is_unused = |address: &IpAddr| {
        !leased_last.contains(address) && !wish.leased_elsewhere.contains(address)
    };
    for (index, set) in pool.sets().iter().enumerate() {
        let last_had = |pod| rules::remembered_for(pod, set, rotation);
        if let Some(&Some(requested)) = wish.requested.get(index) {
            free.addresses.extend(first_free(store, [requested]));
        } else if let Some(own) = wish.returning.and_then(last_had) {
            free.addresses
                .extend(first_free(store, Some(own).filter(is_unused)));
        } else if !owned.contains(&index)
            && let candidates = rules::candidates(pool, index, rotation).filter(is_unused)
            && let Some(found) = first_free(store, candidates)
        {
            let mut remembered = rotation.remembered.addresses();
            if rotation.resting.contains(&found) || remembered.any(|address| address == found) {
                free.lapped.push(index);
            }
            free.addresses.insert(found);
        }
    }
    free
}

/// The entries of `owner`, if its note and its lease files agree.
pub fn entries_of(store: &impl Lookup, owner: &AttachmentId, caller: &Caller) -> Option<Entries> {
    let name = Name::of(owner);
    let record = match store.note(name) {
        None => return Some(Entries::new()),
        Some(Note::Record(record)) => record,
        Some(_) => return None,
    };
    let mut contents = Contents::default();
    for address in record.addresses() {
        contents.files.insert(address, store.file(address)?);
        contents.notes.insert(Name::Address(address), Note::Other);
    }
    contents.notes.insert(name, Note::Record(record));
    let (entries, repairs) = rules::reconcile(contents, caller);
    (repairs.is_empty() && entries.values().all(Entry::is_owned_lease)).then_some(entries)
}

/// The first of `candidates` that is free, unless a surprise comes before it.
fn first_free(store: &impl Lookup, candidates: impl IntoIterator<Item = IpAddr>) -> Option<IpAddr> {
    for address in candidates {
        match store.try_address(address) {
            Tried::Free => return Some(address),
            Tried::Taken => {}
            Tried::Surprise => break,
        }
    }
    None
}
