//! A network's store: host-local's lease files, which are the truth, and our notes beside them.
//! docs/store.md describes both.
//!
//! A writer's [`Store`] holds the lock, so nothing here may wait for the outside world, not even for
//! stderr. Failing to write a note never fails a call: it leaves the stamp unset, so that the next
//! call rebuilds the notes from the lease files.

mod apply;
mod dir;
mod error;
mod failures;
mod full;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod history;
mod leases;
mod lock;
mod neighbours;
mod notes;
mod own_lock;
mod read;
mod refusals;
mod released;
mod reservation;
mod roster;
mod state;
mod sticky;
#[cfg(test)]
mod tests;
mod turn;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::time::Duration;

pub use apply::free_without_lock;
use dir::Dir;
pub use error::Error;
pub use failures::note_failed_add;
pub use full::EarlierRefusal;
pub use history::{Bookmark, history_after};
use leases::LeaseDir;
pub use leases::{address_named, path_of as lease_dir};
use lock::Lock;
pub use neighbours::{DirectoryId, directory_id, lease_dirs_in_roster, leases_in, names_in};
use notes::Notes;
pub use notes::{DIRECTORY as NOTES_DIRECTORY, fingerprint, path_of as notes_dir};
pub use read::Wanted;
pub use refusals::record_refusal;
use released::Released;
pub use reservation::Reservation;
pub use state::{LastRefusal, NetworkState, Stamp};
use sticky::Sticky;
pub use turn::{Task, Turn};

use crate::config::Location;
use crate::facts::{Caller, Event, FailureCause, RefusedAdd};
use crate::pool::PoolSpec;
use crate::{claims, kernel};

/// Who opens the store.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The runtime's own call.
    Plugin,
    /// A command that may free leases. It leaves no stamp, so the plugin looks again after it.
    Operator,
    /// Changes nothing. It waits for the lock, but does not keep it.
    Reader,
}

pub struct Store {
    pub state: NetworkState,
    /// `state` as it is on disk.
    saved: NetworkState,
    role: Role,
    location: Location,
    leases: LeaseDir,
    notes: Notes,
    /// The two directories as they were found.
    found: Option<Stamp>,
    /// Whether the notes are known to describe the lease files.
    in_step: bool,
    /// Whether the stamp on disk no longer holds.
    has_changed: bool,
    /// Whether it has left a tombstone, of which the agent should hear.
    has_ended_claims: bool,
    released: Option<Released>,
    sticky: Option<Sticky>,
    events: Vec<Event>,
    lock: Option<Lock>,
}

/// What is left of a store once it is unlocked.
pub struct Closed {
    /// While a store is found with this stamp, it is as it was left.
    pub stamp: Option<Stamp>,
    /// For stderr.
    pub warning: Option<String>,
}

impl Store {
    pub fn open(location: &Location, role: Role, timeout: Duration) -> Result<Self, Error> {
        // Read before waiting, to hold the lock for less time.
        let own_boot = (role == Role::Plugin).then(kernel::boot);
        let path = leases::path_of(location);
        let (dir, lock) = match lock::acquire(&path, role, timeout) {
            // The notes may have outlived the leases. Their directory, which has no entry named
            // for an address, stands in for the empty one that a reader must not create.
            Err(error) if error.is_missing() && role == Role::Reader => {
                (Dir::open(&notes::path_of(location)).or(Err(error))?, None)
            }
            acquired => acquired?,
        };
        let lock = lock.filter(|_| role != Role::Reader);
        let leases = LeaseDir::new(dir, path);
        let mut notes = Notes::open(location, role);

        let found = leases.dir().version().ok().map(|leases| Stamp {
            leases,
            records: notes.version(),
        });
        let saved = notes.read_state().unwrap_or_default();
        let boot = own_boot.unwrap_or_else(|| saved.boot.clone());
        Ok(Self {
            in_step: found.is_some() && found == saved.stamp && boot == saved.boot,
            state: NetworkState {
                boot,
                ..saved.clone()
            },
            saved,
            role,
            location: location.clone(),
            leases,
            notes,
            found,
            has_changed: false,
            has_ended_claims: false,
            released: None,
            sticky: None,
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

    /// Only a whole read can free a lease unasked, so only that pays to learn the kind of filesystem.
    pub fn caller(&self, is_for_whole_read: bool) -> Caller {
        Caller {
            is_runtime: self.role == Role::Plugin,
            boot: self.state.boot.clone(),
            may_share_filesystem: !is_for_whole_read
                || kernel::is_shared_filesystem(self.leases.dir()),
            expects_cache: self.state.has_cache,
            now: kernel::now(),
        }
    }

    /// Fails if a lease could not be created, as far as can be told without trying.
    pub fn check_writable(&self) -> Result<(), Error> {
        self.leases.check_writable()
    }

    pub fn history(&self) -> Result<Vec<Event>, Error> {
        let failed = |cause| Error::io("read the history in", self.notes.path(), cause);
        self.notes.history().map_err(failed)
    }

    /// The pool of the last ADD.
    pub fn last_pool(&self) -> Option<PoolSpec> {
        self.notes.read_pool()
    }

    /// Whether the notes are up to date, so that nothing calls for a whole read.
    pub fn is_in_step(&self) -> bool {
        self.in_step
    }

    /// The two directories as they were found. Nearly every change to a store changes it.
    pub fn found(&self) -> Option<Stamp> {
        self.found
    }

    pub fn count_failed_add(&mut self, cause: FailureCause) {
        state::count(&mut self.state.failed_adds, cause.label());
    }

    /// By cause, with the lock or without it.
    pub fn failed_adds(&self) -> BTreeMap<String, u64> {
        let mut all = failures::read(&self.location);
        for (cause, &count) in &self.state.failed_adds {
            let sum = all.entry(cause.clone()).or_default();
            *sum = sum.saturating_add(count);
        }
        all
    }

    /// The one that was refused last comes last.
    pub fn refused_adds(&self) -> Vec<RefusedAdd> {
        refusals::read(&self.location)
    }

    /// Writes the history and the stamp, and unlocks. A store that is dropped is as one whose call
    /// was killed.
    pub fn close(mut self) -> Closed {
        self.notes.append_history(&self.events);
        let is_whole = self.in_step && self.notes.failure().is_none();
        if !is_whole || self.has_changed && self.role != Role::Plugin {
            self.state.stamp = None;
        } else if self.has_changed {
            let versions = self.leases.dir().backdate().ok().zip(self.notes.backdate());
            self.state.stamp = versions.map(|(leases, records)| Stamp {
                leases,
                records: Some(records),
            });
        }
        if self.state != self.saved {
            self.notes.write_state(&self.state);
        }
        if self.has_ended_claims {
            claims::socket::nudge();
        }
        let path = self.notes.path().display();
        let failure = self.notes.failure().filter(|_| self.role != Role::Reader);
        Closed {
            stamp: self.state.stamp,
            warning: failure.map(|error| format!("cannot keep notes in {path}: {error}")),
        }
    }
}
