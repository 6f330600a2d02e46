//! The store's files. This stands in for `crates/node/src/store`, but for its shortcut, which is the real one.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::view::View;
use crate::cni::AttachmentId;
use crate::facts::{BootId, Contents, File, FileId, Name, Note, OsError, Record, Remembered};
use crate::rules::Write;
use crate::shortcut::{Lookup, Tried};

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Disk {
    pub contents: Contents,
    pub state: State,
    pub remembered: Remembered,
    /// The lease file that gives an error when it is read.
    pub unreadable: Option<IpAddr>,
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct State {
    /// Whether the stamp matches both directories.
    pub is_stamped: bool,
    pub boot: Option<BootId>,
    pub generation: u64,
    /// Each with whether an ADD made it, and whether `perNode` had been edited.
    pub surveys: BTreeSet<(View, bool, bool)>,
    pub attachments: usize,
}

impl Disk {
    pub fn is_readable(&self) -> bool {
        self.unreadable
            .is_none_or(|address| !self.contents.files.contains_key(&address))
    }

    /// As a call finds it.
    pub fn read(&self) -> Contents {
        let mut contents = self.contents.clone();
        let broken = self
            .unreadable
            .and_then(|address| Some((address, self.file(address)?)));
        contents.files.extend(broken);
        contents
    }

    pub fn write(&mut self, write: &Write) {
        let Contents { files, notes } = &mut self.contents;
        let mut is_in_place = false;
        match write {
            // The model of claims has those.
            Write::Tombstone(..) => {}
            Write::CreateLease(address, owner) | Write::RenewLease(address, owner) => {
                let earlier = files
                    .get(address)
                    .and_then(id_of)
                    .map_or(0, |it| it.modified);
                let file = FileId {
                    modified: earlier + 1,
                    ..FileId::default()
                };
                let replaced = files.insert(*address, File::Lease(owner.clone(), file));
                assert!(replaced.is_none() || matches!(write, Write::RenewLease(..)));
            }
            Write::RemoveLease(address) => _ = files.remove(address),
            Write::SaveNote(record) => {
                let mut record = record.clone();
                for noted in record
                    .noted
                    .iter_mut()
                    .filter(|it| it.file == Some(FileId::default()))
                {
                    noted.file = files.get(&noted.address).and_then(id_of).or(noted.file);
                }
                is_in_place = notes
                    .insert(record.name().unwrap(), Note::Record(record))
                    .is_some();
            }
            Write::Link(address, _) | Write::AskForSurvey(address) => {
                notes.insert(Name::Address(*address), Note::Other);
            }
            Write::RemoveNote(name) => is_in_place = notes.remove(name).is_none(),
            Write::Remember(news) => {
                self.remembered.note(news);
                is_in_place = true;
            }
        }
        self.state.is_stamped &= is_in_place;
    }

    pub fn owner_of(&self, address: IpAddr) -> Option<&AttachmentId> {
        match self.contents.files.get(&address)? {
            File::Lease(owner, _) => Some(owner),
            _ => None,
        }
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.contents.notes.values().filter_map(|note| match note {
            Note::Record(record) => Some(&**record),
            _ => None,
        })
    }

    /// The note that was written for the lease file of `address`.
    pub fn record_of_file(&self, address: IpAddr) -> Option<&Record> {
        let file = self.contents.files.get(&address).and_then(id_of)?;
        let is_for_file = |record: &&Record| {
            record.owner() == self.owner_of(address)
                && record
                    .noted
                    .iter()
                    .any(|it| it.address == address && it.file == Some(file))
        };
        self.records().find(is_for_file)
    }
}

fn id_of(file: &File) -> Option<FileId> {
    match file {
        File::Lease(_, id) | File::Blank(id) => Some(*id),
        _ => None,
    }
}

impl Lookup for Disk {
    fn file(&self, address: IpAddr) -> Option<File> {
        let file = self.contents.files.get(&address)?;
        Some(match self.unreadable == Some(address) {
            true => File::Unreadable(OsError::TIMEOUT),
            false => file.clone(),
        })
    }

    fn note(&self, name: Name) -> Option<Note> {
        self.contents.notes.get(&name).cloned()
    }

    fn try_address(&self, address: IpAddr) -> Tried {
        match (self.file(address), self.note(Name::Address(address))) {
            (Some(_), _) => Tried::Taken,
            (None, Some(_)) => Tried::Surprise,
            (None, None) => Tried::Free,
        }
    }
}
