//! Reading only what the usual ADD and DEL need, at a cost that does not grow with the leases.
//!
//! It decides nothing. It is sound only while the stamp says that the notes describe the lease
//! files, and at any surprise it leaves the answer to a whole read.

use std::net::IpAddr;

use crate::cni::AttachmentId;
use crate::facts::{Caller, Contents, Entries, Entry, File, Name, Note};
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
pub fn first_free(store: &impl Lookup, candidates: impl Iterator<Item = IpAddr>) -> Option<IpAddr> {
    for address in candidates {
        match store.try_address(address) {
            Tried::Free => return Some(address),
            Tried::Taken => {}
            Tried::Surprise => break,
        }
    }
    None
}
