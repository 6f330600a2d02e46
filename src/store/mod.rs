//! A network's store: host-local's lease files, which are the truth, and our notes beside them.
//! docs/store.md describes both.
//!
//! A [`Store`] holds the lock. Failing to write a note never fails a call: it leaves the stamp
//! unset, so that the next call rebuilds the notes from the lease files.

mod changes;
mod dir;
mod error;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod history;
mod leases;
mod lock;
mod neighbours;
mod notes;
mod reconcile;
mod record;
mod released;
mod state;
mod time;

use std::collections::BTreeSet;
use std::hash::Hash;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::time::Duration;

pub use changes::free_without_lock;
use dir::Dir;
pub use error::Error;
pub use history::{Action, Event};
use leases::{Entry, LeaseDir};
pub use leases::{address_named, path_of as lease_dir};
use lock::Lock;
pub use neighbours::{Neighbours, networks_in};
use notes::Notes;
pub use notes::path_of as notes_dir;
pub use record::{Claim, Holder, Origin, Record, Witness};
pub use released::Released;
pub use state::NetworkState;
use state::Stamp;
pub use time::Time;

use crate::cni::AttachmentId;
use crate::config::Location;
use crate::node::{self, BootId};
use crate::pool::PoolSpec;

/// Who opens the store.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Is the authority on which boot this is, and on what the node's namespaces show.
    Plugin,
    /// May free leases, but may be in a container with a boot id of its own.
    Operator,
    /// Changes nothing.
    Reader,
}

/// What the index says of an attachment.
pub enum Lookup {
    /// Its record, which the lease files bear out.
    Found(Box<Record>),
    Absent,
    /// Only [`Store::reconcile`] can tell.
    Unsure,
}

pub struct Store {
    pub state: NetworkState,
    /// `state` as it is on disk.
    saved: NetworkState,
    role: Role,
    location: Location,
    leases: LeaseDir,
    notes: Notes,
    /// Whether the notes are known to describe the lease files.
    in_step: bool,
    /// After a scan, the addresses that have a record but no file. The notes may be unwritable.
    held: Option<BTreeSet<IpAddr>>,
    events: Vec<Event>,
    lock: Option<Lock>,
}

impl Store {
    pub fn open(location: &Location, role: Role, timeout: Duration) -> Result<Self, Error> {
        // Read before waiting, to hold the lock for less time.
        let own_boot = (role == Role::Plugin).then(BootId::current);
        let path = leases::path_of(location);
        let (dir, lock) = match lock::acquire(&path, role, timeout) {
            // The notes may have outlived the leases. Their directory, which has no entry named
            // for an address, stands in for the empty one that a reader must not create.
            Err(error) if error.is_missing() && role == Role::Reader => {
                (Dir::open(&notes::path_of(location)).or(Err(error))?, None)
            }
            acquired => acquired?,
        };
        let leases = LeaseDir::new(dir, path);
        let notes = Notes::open(location, role);

        let saved = notes.read_state().unwrap_or_default();
        let boot = own_boot.unwrap_or_else(|| saved.boot.clone());
        let marks = leases.dir().mark().ok().zip(notes.mark());
        let stamp = marks.map(|(leases, records)| Stamp { leases, records });
        Ok(Self {
            in_step: stamp.is_some() && stamp == saved.stamp && boot == saved.boot,
            state: NetworkState {
                boot,
                ..saved.clone()
            },
            saved,
            role,
            location: location.clone(),
            leases,
            notes,
            held: None,
            events: Vec::new(),
            lock,
        })
    }

    /// Whether there may be a lease directory, or notes that outlived one.
    pub fn may_exist(location: &Location) -> bool {
        use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        [leases::path_of(location), notes::path_of(location)]
            .iter()
            .any(|path| match path.metadata() {
                Ok(found) => found.is_dir(),
                Err(error) => !matches!(error.kind(), NotFound | NotADirectory | InvalidFilename),
            })
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn is_on_shared_filesystem(&self) -> bool {
        node::is_shared_filesystem(self.leases.dir())
    }

    /// Fails if a lease could not be created, as far as can be told without trying.
    pub fn check_writable(&self) -> Result<(), Error> {
        self.leases.check_writable()
    }

    pub fn neighbours(&self) -> Neighbours {
        Neighbours::of(&leases::path_of(&self.location), &self.location.data_dir)
    }

    pub fn has_file(&self, address: IpAddr) -> Result<bool, Error> {
        self.leases.has(address)
    }

    /// Whether the notes have something to say against leasing `address`, which has no file.
    pub fn has_note(&self, address: IpAddr) -> bool {
        match &self.held {
            Some(held) => held.contains(&address),
            None => self.notes.has(address),
        }
    }

    /// Costs the same however many leases there are.
    pub fn look_up(&self, owner: &AttachmentId) -> Lookup {
        let is_borne_out = |claim: &Claim| match (self.leases.entry(claim.address), claim.file) {
            (Some(Entry::Lease(named, file)), Some(noted)) => {
                named == *owner && file.is_same_file(noted)
            }
            _ => false,
        };
        match self.in_step.then(|| self.notes.record_of(owner)) {
            Some(Ok(None)) => Lookup::Absent,
            Some(Ok(Some(record)))
                if record.owner() == Some(owner) && record.claims.iter().all(is_borne_out) =>
            {
                Lookup::Found(record.into())
            }
            _ => Lookup::Unsure,
        }
    }

    /// Reads every lease file, and none of the notes.
    pub fn may_have_lease_of(&self, owner: &AttachmentId) -> Result<bool, Error> {
        Ok(self.leases.scan()?.values().any(|entry| match entry {
            Entry::Lease(named, _) => named.is_owner_for(owner),
            Entry::Unreadable(_) => true,
            Entry::Blank(_) | Entry::Odd => false,
        }))
    }

    pub fn cursor(&self, set: usize) -> Option<IpAddr> {
        self.leases.cursor(set)
    }

    /// The addresses released last, of which those younger than `delay` are resting.
    pub fn released(&mut self, delay: Duration) -> Released {
        let (released, forgot_some) = self.notes.released(Time::now(), delay);
        if forgot_some {
            self.state.crowded.clear();
        }
        released
    }

    pub fn history(&self) -> Result<Vec<Event>, Error> {
        let failed =
            |cause| Error::io("read the history in", notes::path_of(&self.location), cause);
        self.notes.history().map_err(failed)
    }

    /// The pool of the last ADD.
    pub fn last_pool(&self) -> Option<PoolSpec> {
        self.notes.read_pool()
    }

    /// Whether the notes are up to date, so that nothing calls for a scan.
    pub fn is_in_step(&self) -> bool {
        self.in_step
    }

    /// Whether the survey that `key` describes has been made since the notes were rebuilt.
    pub fn has_survey(&self, key: &impl Hash) -> bool {
        self.in_step && self.state.surveys.contains(&notes::fingerprint(key))
    }
}

impl Drop for Store {
    /// Writes the history and the stamp. The lock, a field, is released afterwards.
    fn drop(&mut self) {
        self.notes.append_history(&self.events);
        let lacks_stamp = self.saved.stamp.is_none();
        let notes_are_whole = self.in_step && !self.notes.has_failed();
        // An operator's command leaves holds unsettled, so the plugin must look again after it.
        let awaits_plugin = lacks_stamp && self.role != Role::Plugin;
        if !notes_are_whole || awaits_plugin {
            self.state.stamp = None;
        } else if lacks_stamp {
            let marks = self.leases.dir().backdate().ok().zip(self.notes.backdate());
            self.state.stamp = marks.map(|(leases, records)| Stamp { leases, records });
        }
        if self.state != self.saved {
            self.notes.write_state(&self.state);
        }
    }
}
