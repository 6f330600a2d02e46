//! From lease files and notes to the ledger. The files are the truth, and the notes are mended to
//! agree. This one path serves first use, takeover from host-local, a crash, a reboot and `rm`.
//!
//! What cannot be read is left exactly as it is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::{Change, Write};
use crate::cni::AttachmentId;
use crate::facts::{
    Action, Attachment, Caller, Contents, Entries, Entry, File, FileId, Hold, Holder, Lease, Name,
    Note, Obstacle, Origin, Record, Sandbox,
};

type Files = BTreeMap<IpAddr, FileId>;

/// The entries, and the changes that make the notes say the same.
pub fn reconcile(contents: Contents, caller: &Caller) -> (Entries, Vec<Change>) {
    run(contents, caller, Some(Vec::new()))
}

/// For a caller that mends no note. The changes would take more memory than the entries.
pub fn entries_in(contents: Contents, caller: &Caller) -> Entries {
    run(contents, caller, None).0
}

fn run(
    mut contents: Contents,
    caller: &Caller,
    repairs: Option<Vec<Change>>,
) -> (Entries, Vec<Change>) {
    // Taken out, so that each record's memory serves the next attachment.
    let mut records = Vec::new();
    for note in contents.notes.values_mut() {
        match std::mem::replace(note, Note::Empty) {
            Note::Record(record) if record.owner().is_some() => records.push(record),
            other => *note = other,
        }
    }
    let contents = &contents;
    let mut files: BTreeMap<&AttachmentId, Vec<_>> = BTreeMap::new();
    for (&address, file) in &contents.files {
        if let File::Lease(owner, id) = file {
            let own = files.entry(owner).or_insert_with(|| Vec::with_capacity(1));
            own.push((address, id));
        }
    }
    // Should two notes name an address that has no file, the newer one has it.
    records.sort_by_key(|record| Reverse(record.since));

    let mut ledger = Reconciler {
        contents,
        caller,
        entries: Entries::new(),
        repairs,
        names: BTreeSet::new(),
    };
    for record in records {
        if let Some(owner) = record.owner() {
            ledger.attachment(owner, &record, &files.remove(owner).unwrap_or_default());
        }
    }
    for (owner, own) in files {
        let since = own.iter().map(|(_, file)| file.modified()).min();
        let holder = Holder::Attachment(owner.clone());
        let blank = Record::new(holder, Vec::new(), since.unwrap_or(caller.now));
        ledger.attachment(owner, &blank, &own);
    }
    ledger.ownerless_files();
    ledger.other_notes();
    (ledger.entries, ledger.repairs.unwrap_or_default())
}

struct Reconciler<'a> {
    contents: &'a Contents,
    caller: &'a Caller,
    entries: Entries,
    repairs: Option<Vec<Change>>,
    /// The notes that stay.
    names: BTreeSet<Name>,
}

impl Reconciler<'_> {
    /// Enters `owner`, whose note is `record` and whose lease files are `own`.
    fn attachment(&mut self, owner: &AttachmentId, record: &Record, own: &[(IpAddr, &FileId)]) {
        let mut own = Files::from_iter(own.iter().map(|&(address, &file)| (address, file)));
        let name = Name::of(owner);
        let mut attachment = Attachment::from_record(owner.clone(), record.clone());
        if let Some(Note::Unreadable(error)) = self.contents.notes.get(&name) {
            attachment.unreadable = Some(*error);
        }
        let is_current = !self.caller.is_after(record.boot.as_ref());
        let (mut unexplained, mut lost) = (own.clone(), Vec::new());
        attachment.addresses.clear();
        for noted in &record.noted {
            let address = noted.address;
            let is_noted = |file: &FileId| noted.file.is_some_and(|it| it.is_same_file(*file));
            match self.contents.files.get(&address) {
                Some(File::Lease(named, file)) if named == owner && is_noted(file) => {
                    unexplained.remove(&address);
                }
                Some(File::Lease(named, _)) if named == owner => {}
                _ if self.entries.contains_key(&address) => continue,
                None => {}
                // A file that was emptied under a running pod is still that pod's.
                Some(File::Blank(file)) if is_current && record.sandbox.is_some() => {
                    own.insert(address, noted.file.unwrap_or(*file));
                }
                Some(File::Blank(_) | File::Odd) => continue,
                Some(File::Lease(..)) => {
                    lost.push(address);
                    continue;
                }
                Some(File::Unreadable(error)) => {
                    attachment.unreadable = Some(*error);
                    let obstacle = Obstacle::UnreadableFile(*error, Some(owner.clone()));
                    self.entries.insert(address, Entry::Obstacle(obstacle));
                    self.names.extend([name, Name::Address(address)]);
                    continue;
                }
            }
            attachment.addresses.push(address);
        }
        let noted = BTreeSet::from_iter(record.addresses());
        let unnoted = own.keys().filter(|it| !noted.contains(it));
        attachment.addresses.extend(unnoted);

        if !unexplained.is_empty() {
            // The note was written for other files. It may still show life, but not death.
            attachment.recorder = attachment.recorder().filter(|_| is_current);
            let sandbox = attachment.sandbox.take().filter(|_| is_current);
            attachment.sandbox =
                sandbox.map(|it| Sandbox::sign_of_life(it.path, it.identity).into());
            attachment.origin = Some(Origin::TakenOver);
            attachment.is_marked_dead = false;
            attachment.boot = None;
        }
        if self.caller.is_runtime && attachment.boot.is_none() {
            attachment.boot.clone_from(&self.caller.boot);
        }
        if attachment.addresses.iter().all(|it| own.contains_key(it)) {
            attachment.seen = None;
        }
        attachment.addresses.shrink_to_fit();
        let attachment = Arc::new(attachment);
        for &address in &attachment.addresses {
            let entry = Entry::of(attachment.clone(), own.get(&address).copied());
            self.entries.insert(address, entry);
            self.names.extend([name, Name::Address(address)]);
        }
        if attachment.unreadable.is_none() && self.repairs.is_some() {
            let mended = attachment.record(|address| own.get(&address).copied());
            let unexplained = Vec::from_iter(unexplained.into_keys());
            self.mend(attachment, record, mended, &lost, &unexplained);
        }
    }

    fn mend(
        &mut self,
        attachment: Arc<Attachment>,
        record: &Record,
        mended: Record,
        lost: &[IpAddr],
        unexplained: &[IpAddr],
    ) {
        let has_link = |address| self.contents.notes.contains_key(&Name::Address(address));
        let is_sound = mended == *record && mended.addresses().all(has_link);
        let entry = Entry::of(attachment, None);
        let event = |action, addresses: &[IpAddr], reason| {
            (!addresses.is_empty()).then(|| entry.event(self.caller.now, action, addresses, reason))
        };
        let reason = "released by another program, and leased again since";
        let released = event(Action::Release, lost, reason).map(|event| Change {
            event: Some(event),
            ..Change::default()
        });
        let saved = (!is_sound && !mended.noted.is_empty()).then(|| Change {
            writes: Write::saving(mended),
            event: event(
                Action::Takeover,
                unexplained,
                "found a lease file with no note",
            ),
        });
        if let Some(repairs) = &mut self.repairs {
            repairs.extend(released.into_iter().chain(saved));
        }
    }

    fn ownerless_files(&mut self) {
        for (&address, file) in &self.contents.files {
            let entry = match *file {
                File::Lease(..) => continue,
                File::Blank(file) => Entry::Lease(Lease {
                    attachment: None,
                    file,
                }),
                File::Odd => Entry::Obstacle(Obstacle::NotAFile),
                File::Unreadable(error) => Entry::Obstacle(Obstacle::UnreadableFile(error, None)),
            };
            self.entries.entry(address).or_insert(entry);
        }
    }

    /// Enters the holds that have no attachment, and removes the notes that say nothing any more.
    fn other_notes(&mut self) {
        let notes = &self.contents.notes;
        let unreadable_record = notes.iter().find_map(|(name, note)| match (name, note) {
            (Name::Owner(_), Note::Unreadable(error)) => Some(*error),
            _ => None,
        });
        let mut writes = Vec::new();
        for (&name, note) in notes.iter().filter(|(name, _)| !self.names.contains(name)) {
            let unreadable = |error| Entry::Obstacle(Obstacle::UnreadableNote(error));
            let entry = match note {
                Note::Unreadable(error) => Some(unreadable(*error)),
                Note::Empty => None,
                // It may be a link to that record.
                Note::Other => unreadable_record.map(unreadable),
                Note::Record(record) => unleased(record),
            };
            match (name, entry) {
                (Name::Address(address), Some(entry)) if !self.entries.contains_key(&address) => {
                    self.entries.insert(address, entry);
                }
                (_, Some(Entry::Obstacle(_))) => {}
                _ => writes.push(Write::RemoveNote(name)),
            }
        }
        if let Some(repairs) = self.repairs.as_mut().filter(|_| !writes.is_empty()) {
            repairs.push(Change {
                writes,
                ..Change::default()
            });
        }
    }
}

fn unleased(record: &Record) -> Option<Entry> {
    let (place, neighbour) = match &record.holder {
        Holder::Attachment(_) => return None,
        Holder::Unleased(place) => (place, None),
        Holder::Neighbour { place, network } => (place, Some(network.clone())),
    };
    Some(Entry::Hold(Hold::Unleased {
        place: place.clone(),
        neighbour,
        since: record.since,
        seen: record.seen.clone()?,
    }))
}
