//! Reading the ledger: whole, or only as far as the shortcut goes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use podlease_core::shortcut::{self, Lookup, Tried, Wish};

use super::released::Released;
use super::{Error, Role, Store, Task, Turn};
use crate::cni::AttachmentId;
use crate::facts::{
    Caller, Contents, Entries, Entry, Extent, File, Ledger, Name, Note, NotedAddress, Obstacle,
    Record, Remembered, Rotation,
};
use crate::kernel;
use crate::rules;

/// What a call that may lease needs beyond the entries.
pub struct Wanted<'a> {
    pub wish: Wish<'a>,
    pub reuse_delay: Duration,
    pub is_sticky: bool,
    /// The fingerprints of the surveys that would stand for this call.
    pub surveys: &'a [u64],
}

impl Store {
    /// Reads every lease file and every note, and has the notes mended to agree.
    pub fn read_entries(&mut self, caller: &Caller) -> Result<Entries, Error> {
        let (notes, files) = (self.notes.all()?, self.leases.scan()?);
        Ok(self.reconcile(Contents { files, notes }, caller))
    }

    /// For a call that has not surveyed, and so will free nothing. While the stamp holds, it takes
    /// a note's word for the lease files of a sandbox, which would be that sandbox's even if emptied.
    pub fn read_entries_quickly(&mut self, caller: &Caller) -> Result<Entries, Error> {
        let (notes, mut known) = (self.notes.all()?, BTreeMap::new());
        for note in notes.values().filter(|_| self.in_step) {
            if let Note::Record(record) = note
                && let (Some(owner), Some(_)) = (record.owner(), &record.sandbox)
                && record.boot == caller.boot
            {
                let file = |noted: &NotedAddress| {
                    Some((noted.address, File::Lease(owner.clone(), noted.file?)))
                };
                known.extend(record.noted.iter().filter_map(file));
            }
        }
        let files = self.leases.scan_knowing(known)?;
        Ok(self.reconcile(Contents { files, notes }, caller))
    }

    /// Reads only the entries at `addresses`, and mends no note. An entry that has changed since it
    /// was seen may come out incomplete, so this serves only to act on those that have not.
    pub fn read_entries_at(&mut self, addresses: &BTreeSet<IpAddr>, caller: &Caller) -> Entries {
        let mut contents = Contents::default();
        for &address in addresses {
            let file = self.leases.file(address);
            let owner = match &file {
                Some(File::Lease(owner, _)) => Some(Name::of(owner)),
                _ => None,
            };
            for name in owner.into_iter().chain([Name::Address(address)]) {
                contents
                    .notes
                    .extend(self.notes.note(name).map(|note| (name, note)));
            }
            contents.files.extend(file.map(|file| (address, file)));
        }
        self.in_step = false;
        rules::entries_in(contents, caller)
    }

    /// For DEL and CHECK, which must work whatever has become of the notes.
    pub fn read_entries_anyhow(&mut self, caller: &Caller) -> Result<Entries, Error> {
        let mut files = self.leases.scan()?;
        let Ok(notes) = self.notes.all() else {
            self.in_step = false;
            let notes = BTreeMap::new();
            return Ok(rules::entries_in(Contents { files, notes }, caller));
        };
        // A note tells whose a file is that cannot be read, if it was written for that very file.
        for note in notes.values() {
            if let Note::Record(record) = note
                && let Some(owner) = record.owner()
            {
                for &NotedAddress { address, file } in &record.noted {
                    if let (Some(unread @ File::Unreadable(_)), Some(id)) =
                        (files.get_mut(&address), file)
                        && self.leases.identify(address).is_ok_and(|found| found == id)
                    {
                        *unread = File::Lease(owner.clone(), id);
                    }
                }
            }
        }
        Ok(self.reconcile(Contents { files, notes }, caller))
    }

    fn reconcile(&mut self, contents: Contents, caller: &Caller) -> Entries {
        let (entries, repairs) = match self.role {
            Role::Reader => (rules::entries_in(contents, caller), Vec::new()),
            Role::Plugin | Role::Operator => rules::reconcile(contents, caller),
        };
        if self.role != Role::Reader && (!self.in_step || !repairs.is_empty()) {
            self.rebuild(&entries, &repairs);
        }
        let is_unread = |entry: &Entry| match entry {
            Entry::Obstacle(obstacle) => *obstacle != Obstacle::NotAFile,
            _ => entry.attachment().is_some_and(|it| it.unreadable.is_some()),
        };
        self.in_step = !entries.values().any(is_unread);
        let owners = BTreeSet::from_iter(entries.values().filter_map(Entry::owner));
        self.state.attachments = owners.len();
        self.state.has_bare_ids = owners.iter().any(|owner| owner.ifname.is_none());
        entries
    }

    /// The whole ledger, around entries that were read while the store was as it is now.
    pub fn ledger(&mut self, entries: Entries, wanted: Option<&Wanted<'_>>) -> Ledger {
        let is_kept = self.in_step && self.notes.failure().is_none();
        if !self.state.removing_ports_of.is_empty()
            && !Turn::is_taken(&self.location, Task::RemovePorts)
        {
            self.state.removing_ports_of.clear();
        }
        Ledger {
            entries,
            extent: Extent::Whole,
            attachments: self.state.attachments,
            rotation: wanted.map(|it| self.rotation(it)).unwrap_or_default(),
            generation: is_kept.then_some(self.state.generation),
            removing_ports_of: self.state.removing_ports_of.clone(),
        }
    }

    /// The shortcut for DEL and CHECK. `None` if only a whole read can tell.
    pub fn read_part_of(&mut self, owner: &AttachmentId, caller: &Caller) -> Option<Ledger> {
        let entries = self.entries_of(owner, caller)?;
        // A lease must not outlive its DEL for a change that the stamp missed.
        if entries.is_empty() && self.may_have_file_of(owner) {
            return None;
        }
        Some(Ledger {
            extent: Extent::Part {
                free: BTreeSet::new(),
                is_surveyed: false,
            },
            ..self.ledger(entries, None)
        })
    }

    /// What is noted of `owner`, whether or not the lease files agree.
    pub fn record_of(&self, owner: &AttachmentId) -> Option<Box<Record>> {
        match self.notes.note(Name::of(owner))? {
            Note::Record(record) => Some(record),
            _ => None,
        }
    }

    /// The shortcut for ADD and, with no `owner`, for STATUS. `None` if only a whole read can tell.
    pub fn read_part(
        &mut self,
        owner: Option<&AttachmentId>,
        wanted: &Wanted<'_>,
        caller: &Caller,
    ) -> Option<Ledger> {
        let entries = match owner {
            Some(owner) => self.entries_of(owner, caller)?,
            None => self.in_step.then(Entries::new)?,
        };
        let mut ledger = self.ledger(entries, Some(wanted));
        let (pool, is_surveyed) = (wanted.wish.pool, self.is_surveyed(wanted));
        let is_last_pool = self.state.pool == Some(super::fingerprint(pool.spec()));
        // Without this, a busy node would go round its whole pool on every ADD.
        let mut all_resting = self.state.all_released.clone();
        let remembered = BTreeSet::from_iter(ledger.rotation.remembered.addresses());
        let released = self.released(wanted.reuse_delay);
        all_resting.retain(|&index| {
            let set = pool.sets().get(index).filter(|_| is_last_pool);
            set.is_some_and(|set| {
                let is_other = |it| set.offers(it) && !remembered.contains(&it);
                released
                    .first_is_resting(is_other)
                    .unwrap_or(wanted.is_sticky)
            })
        });
        ledger.rotation.all_resting = all_resting;

        let found = match is_surveyed {
            true => shortcut::plainly_free(self, &wanted.wish, &ledger, &self.state.leased_last),
            false => Default::default(),
        };
        for set in found.lapped {
            if is_last_pool && !self.state.all_released.contains(&set) {
                self.state.all_released.push(set);
            }
        }
        let free = found.addresses;
        ledger.extent = Extent::Part { free, is_surveyed };
        Some(ledger)
    }

    /// Whether one of the surveys that would do has been made since the notes were rebuilt.
    pub fn is_surveyed(&self, wanted: &Wanted<'_>) -> bool {
        self.in_step
            && wanted
                .surveys
                .iter()
                .any(|it| self.state.surveys.contains(it))
    }

    fn entries_of(&self, owner: &AttachmentId, caller: &Caller) -> Option<Entries> {
        let bare = || self.notes.note(Name::of(&owner.without_ifname()));
        if !self.in_step || self.state.has_bare_ids && bare().is_some() {
            return None;
        }
        shortcut::entries_of(self, owner, caller)
    }

    /// Reads every lease file, and none of the notes.
    fn may_have_file_of(&self, owner: &AttachmentId) -> bool {
        let may_be_own = |file: &File| match file {
            File::Lease(named, _) => named.is_owner_for(owner),
            File::Unreadable(_) => true,
            File::Blank(_) | File::Odd => false,
        };
        self.leases
            .scan()
            .map_or(true, |files| files.values().any(may_be_own))
    }

    fn rotation(&mut self, wanted: &Wanted<'_>) -> Rotation {
        let sets = 0..wanted.wish.pool.sets().len();
        Rotation {
            cursors: sets.map(|set| self.leases.cursor(set)).collect(),
            resting: self.released(wanted.reuse_delay).resting(),
            has_delay: !wanted.reuse_delay.is_zero(),
            remembered: match wanted.is_sticky {
                true => self.remembered().clone(),
                false => Default::default(),
            },
            ..Rotation::default()
        }
    }

    pub(super) fn remembered(&mut self) -> &mut Remembered {
        &mut self
            .sticky
            .get_or_insert_with(|| self.notes.read_sticky())
            .remembered
    }

    /// The addresses released last, of which those younger than `delay` are resting.
    fn released(&mut self, delay: Duration) -> &Released {
        self.released.get_or_insert_with(|| {
            let (released, forgot_some) = self.notes.released(kernel::now(), delay);
            if forgot_some {
                self.state.all_released.clear();
            }
            released
        })
    }
}

impl Lookup for Store {
    fn file(&self, address: IpAddr) -> Option<File> {
        self.leases.file(address)
    }

    fn note(&self, name: Name) -> Option<Note> {
        self.notes.note(name)
    }

    fn try_address(&self, address: IpAddr) -> Tried {
        match self.leases.has(address) {
            Ok(true) => Tried::Taken,
            Err(_) => Tried::Surprise,
            Ok(false) if self.notes.has(address) => Tried::Surprise,
            Ok(false) => match kernel::is_own_address(address) {
                Ok(true) => Tried::Taken,
                Ok(false) => Tried::Free,
                Err(_) => Tried::Surprise,
            },
        }
    }
}
