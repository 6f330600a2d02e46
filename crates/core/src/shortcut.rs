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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::{FileId, Holder, NotedAddress, Record, Remember, Time};
    use crate::pool::PoolSpec;

    const POD: PodKey = PodKey(1);

    impl Lookup for Contents {
        fn file(&self, address: IpAddr) -> Option<File> {
            self.files.get(&address).cloned()
        }

        fn note(&self, name: Name) -> Option<Note> {
            self.notes.get(&name).cloned()
        }

        fn try_address(&self, address: IpAddr) -> Tried {
            match (self.file(address), self.note(Name::Address(address))) {
                (Some(_), _) => Tried::Taken,
                (None, Some(_)) => Tried::Surprise,
                (None, None) => Tried::Free,
            }
        }
    }

    fn ip(host: u8) -> IpAddr {
        [10, 0, 0, host].into()
    }

    fn owner() -> AttachmentId {
        AttachmentId::new("old", "eth0").unwrap()
    }

    /// A store in which `owner` leases host 2. Its note has `noted` for that file.
    fn store(noted: Option<FileId>) -> Contents {
        let noted = NotedAddress {
            address: ip(2),
            file: noted,
        };
        let record = Record::new(Holder::Attachment(owner()), vec![noted], Time::default());
        Contents {
            files: [(ip(2), File::Lease(owner(), FileId::default()))].into(),
            notes: [(Name::of(&owner()), Note::Record(record.into()))].into(),
        }
    }

    /// A call on a pool of hosts 2 to 6, of which 2 is leased.
    #[derive(Default)]
    struct Case {
        store: Contents,
        part: Ledger,
        requested: Option<IpAddr>,
        returning: Option<PodKey>,
        leased_last: Vec<IpAddr>,
        leased_elsewhere: BTreeSet<IpAddr>,
    }

    impl Case {
        fn remember(&mut self, hosts: &[u8]) {
            let news = Remember::Freed(POD, hosts.iter().copied().map(ip).collect());
            self.part.rotation.remembered.note(&news);
        }

        fn come_back_to(&mut self, host: u8) {
            self.remember(&[host]);
            self.returning = Some(POD);
        }
    }

    /// Asserts which host is plainly free after `change`, and whether it took a whole lap.
    #[track_caller]
    fn assert_free(change: impl FnOnce(&mut Case), host: Option<u8>, is_lapped: bool) {
        let mut case = Case {
            store: store(Some(FileId::default())),
            ..Case::default()
        };
        change(&mut case);
        let subnet = ipnet::IpNet::new(ip(0), 29).unwrap();
        let pool = Pool::new(PoolSpec {
            sets: vec![vec![subnet.into()]],
            ..PoolSpec::default()
        });
        let wish = Wish {
            pool: &pool.unwrap(),
            requested: vec![case.requested],
            returning: case.returning,
            leased_elsewhere: &case.leased_elsewhere,
        };
        let free = plainly_free(&case.store, &wish, &case.part, &case.leased_last);
        assert_eq!(free.addresses, BTreeSet::from_iter(host.map(ip)));
        assert_eq!(free.lapped, Vec::from_iter(is_lapped.then_some(0)));
    }

    #[test]
    fn the_next_address_is_plainly_free_unless_a_surprise_comes_first() {
        assert_free(|_| (), Some(3), false);
        assert_free(|case| case.leased_last = vec![ip(3)], Some(4), false);
        assert_free(
            |case| case.leased_elsewhere = [ip(3)].into(),
            Some(4),
            false,
        );
        let ask_for_survey =
            |case: &mut Case| _ = case.store.notes.insert(Name::Address(ip(3)), Note::Empty);
        assert_free(ask_for_survey, None, false);
        let repeat = |case: &mut Case| {
            case.part.entries = entries_of(&case.store, &owner(), &Caller::default()).unwrap();
        };
        assert_free(repeat, None, false);
    }

    #[test]
    fn a_request_or_a_returning_pod_gets_its_address_or_none() {
        assert_free(|case| case.requested = Some(ip(5)), Some(5), false);
        assert_free(|case| case.requested = Some(ip(2)), None, false);
        assert_free(|case| case.come_back_to(5), Some(5), false);
        assert_free(|case| case.come_back_to(2), None, false);
        let up_elsewhere = |case: &mut Case| {
            case.come_back_to(5);
            case.leased_last = vec![ip(5)];
        };
        assert_free(up_elsewhere, None, false);
    }

    #[test]
    fn a_resting_or_remembered_address_is_found_only_after_a_whole_lap() {
        let rest = |case: &mut Case| case.part.rotation.resting = [5, 3, 4, 6].map(ip).into();
        assert_free(rest, Some(5), true);
        assert_free(|case| case.remember(&[5, 3, 4, 6]), Some(5), true);
        assert_free(|case| case.remember(&[3]), Some(4), false);
    }

    #[test]
    fn an_attachment_is_read_alone_only_if_its_note_and_its_files_agree() {
        let read = |store: &Contents| {
            let entries = entries_of(store, &owner(), &Caller::default());
            entries.map(|entries| Vec::from_iter(entries.into_keys()))
        };
        let mut sound = store(Some(FileId::default()));
        assert_eq!(read(&sound), Some(vec![ip(2)]));
        assert_eq!(read(&Contents::default()), Some(vec![]));
        assert_eq!(read(&store(None)), None, "noted for another file");
        let unreadable = File::Unreadable(nix::errno::Errno::EIO.into());
        sound.files.insert(ip(2), unreadable);
        assert_eq!(read(&sound), None, "unreadable");
        sound.files.clear();
        assert_eq!(read(&sound), None, "removed");
        sound.notes.insert(Name::of(&owner()), Note::Other);
        assert_eq!(read(&sound), None, "a torn note");
    }
}
