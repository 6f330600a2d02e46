//! Rebuilding the notes from the lease files. This one path serves first use, takeover from
//! host-local, a crash, a reboot and an operator's `rm`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use super::leases::{Entry, FileId, address_named};
use super::{Action, Claim, Error, Event, Holder, Origin, Record, Role, Store, Time, notes};
use crate::cni::AttachmentId;

type Entries = BTreeMap<IpAddr, Entry>;
type Files = BTreeMap<IpAddr, FileId>;

impl Store {
    /// Reads everything, mends the notes, and returns a record for all that has an address.
    /// If anything was amiss, the next ADD owes a survey.
    pub fn reconcile(&mut self) -> Result<Vec<Record>, Error> {
        let entries = self.leases.scan()?;
        if !self.in_step {
            self.start_mending();
            if self.role != Role::Reader {
                self.leases.remove_draft();
            }
        }
        let names = self.notes.names();
        let mut records = self.attachments(&entries, &names);

        let claimed: BTreeSet<_> = records.iter().flat_map(Record::addresses).collect();
        let is_spare =
            |address: &IpAddr| !claimed.contains(address) && !entries.contains_key(address);
        let spare = names
            .iter()
            .filter(|name| address_named(name).as_ref().is_some_and(is_spare));
        self.state.attachments = records.len();
        let mut owners = records.iter().filter_map(Record::owner);
        self.state.has_bare_ids = owners.any(|owner| owner.ifname.is_none());
        records.extend(spare.filter_map(|name| self.notes.record_named(name)));

        let links = claimed.iter().map(IpAddr::to_string);
        let wanted: BTreeSet<_> = records.iter().map(notes::name_of).chain(links).collect();
        for name in names.difference(&wanted) {
            self.start_mending();
            self.notes.remove(name);
        }
        // Since the notes were last whole, another program may have leased a released address.
        if self.state.surveys.is_empty() {
            self.released(Duration::from_millis(u64::MAX))
                .forget(|address| entries.contains_key(&address));
        }

        self.held = Some(records.iter().flat_map(Record::held).collect());
        self.in_step = !entries
            .values()
            .any(|entry| matches!(entry, Entry::Unreadable(_)));
        records.extend(
            entries
                .iter()
                .filter_map(|(&address, entry)| ownerless(address, entry)),
        );
        Ok(records)
    }

    fn start_mending(&mut self) {
        self.unstamp();
        self.state.surveys.clear();
        self.state.pool = None;
        self.state.crowded.clear();
    }

    /// A record for each owner that a lease file or a note names.
    fn attachments(&mut self, entries: &Entries, names: &BTreeSet<String>) -> Vec<Record> {
        let mut files: BTreeMap<&AttachmentId, Files> = BTreeMap::new();
        for (&address, entry) in entries {
            if let Entry::Lease(owner, file) = entry {
                files.entry(owner).or_default().insert(address, *file);
            }
        }
        let of_owners = names.iter().filter(|name| address_named(name).is_none());
        let mut noted: Vec<_> = of_owners
            .filter_map(|name| self.notes.record_named(name))
            .collect();
        // Should two notes claim an address that has no file, the newer one has it.
        noted.sort_by_key(|record| Reverse(record.since));

        let mut held = BTreeSet::new();
        let mut may_hold = |address| {
            !matches!(entries.get(&address), Some(Entry::Lease(..))) && held.insert(address)
        };
        let mut records = Vec::new();
        for note in noted {
            let Some(owner) = note.owner() else { continue };
            let own = files.remove(owner).unwrap_or_default();
            let lost: BTreeSet<_> = note
                .addresses()
                .filter(|a| !own.contains_key(a) && !may_hold(*a))
                .collect();
            let is_linked = note
                .addresses()
                .all(|address| names.contains(&address.to_string()));
            records.extend(self.mend(&note, own, lost, is_linked));
        }
        for (owner, own) in files {
            let since = own
                .values()
                .map(|file| file.modified())
                .min()
                .unwrap_or(Time::now());
            let blank = Record::new(Holder::Attachment(owner.clone()), Vec::new(), since);
            records.extend(self.mend(&blank, own, BTreeSet::new(), false));
        }
        records
    }

    /// Brings `note` into line with its owner's files, less the addresses `lost` to other owners.
    fn mend(
        &mut self,
        note: &Record,
        mut own: Files,
        lost: BTreeSet<IpAddr>,
        is_linked: bool,
    ) -> Option<Record> {
        let mut record = note.clone();
        let mut unexplained = Vec::new();
        record.claims.retain(|claim| !lost.contains(&claim.address));
        for claim in &mut record.claims {
            let file = own.remove(&claim.address);
            if file.is_some_and(|file| !claim.file.is_some_and(|noted| noted.is_same_file(file))) {
                unexplained.push(claim.address);
            }
            claim.file = file;
        }
        unexplained.extend(own.keys());
        record
            .claims
            .extend(own.into_iter().map(|(address, file)| Claim {
                address,
                file: Some(file),
            }));

        if !unexplained.is_empty() {
            // The note was written for other files.
            record.origin = Some(Origin::TakenOver);
            record.sandbox = note.sign_of_life(self.state.boot.as_ref());
            record.boot = None;
        }
        if self.role == Role::Plugin && record.boot.is_none() {
            record.boot.clone_from(&self.state.boot);
        }
        if record == *note && is_linked {
            return Some(record).filter(|record| !record.claims.is_empty());
        }

        self.start_mending();
        // If the notes cannot be written, every call would report the same again.
        let is_news = record.claims.is_empty() || self.notes.write(&record);
        if is_news && !lost.is_empty() {
            let reason = "released by another program, and leased again since";
            self.log(Event::new(
                Action::Release,
                note,
                Vec::from_iter(lost),
                reason,
            ));
        }
        if is_news && !unexplained.is_empty() {
            self.log(Event::new(
                Action::Takeover,
                &record,
                unexplained,
                "found a lease file with no note",
            ));
        }
        Some(record).filter(|record| !record.claims.is_empty())
    }
}

fn ownerless(address: IpAddr, entry: &Entry) -> Option<Record> {
    let (holder, file) = match *entry {
        Entry::Lease(..) => return None,
        Entry::Blank(file) => (Holder::Nobody, Some(file)),
        Entry::Odd => (Holder::OddEntry, None),
        Entry::Unreadable(errno) => (Holder::Unreadable(errno), None),
    };
    let since = file.map_or(Time::now(), FileId::modified);
    Some(Record::new(holder, vec![Claim { address, file }], since))
}
