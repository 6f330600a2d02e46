//! Carrying out what the rules have planned. Nothing else changes a lease file or a record.
//!
//! Whatever is added to or removed from either directory spoils the stamp, so a call that dies half
//! way is mended by the next one's whole read.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::dir::Dir;
use super::leases::{self, LeaseDir};
use super::lock::Lock;
use super::{Error, Store, notes, state};
use crate::claims::tombstones::Key;
use crate::cni::AttachmentId;
use crate::config::{Location, Settings};
use crate::facts::{Action, Entries, Event, FileId};
use crate::kernel;
use crate::pool::PoolSpec;
use crate::rules::{self, Change, Plan, Write};

const REMEMBERED_SURVEYS: usize = 8;
/// Every call reads this list, and any user can lengthen it.
const MAX_LEASED_LAST: usize = 256;

#[derive(Default)]
pub struct Applied {
    /// The addresses of the changes that failed.
    pub failed: BTreeSet<IpAddr>,
    pub first_failure: Option<Error>,
    pub reclaimed: Vec<Event>,
}

impl Store {
    /// Goes on past a change that fails, so that one bad file does not keep the others.
    pub fn apply(&mut self, plan: &Plan) -> Applied {
        if !plan.cursors.is_empty() || !plan.changes.is_empty() {
            self.note_change();
        }
        // Losing a cursor costs only the round-robin's place, so it cannot fail a call.
        for &(set, address) in &plan.cursors {
            let _ = self.leases.set_cursor(set, address);
        }
        self.state.attachments = plan.attachments;
        let (mut applied, mut released) = (Applied::default(), Vec::new());
        for change in &plan.changes {
            let addresses = change.event.iter().flat_map(|it| &it.addresses);
            if let Err(error) = self.write(change) {
                self.in_step = false;
                applied.failed.extend(addresses);
                applied.first_failure.get_or_insert(error);
                continue;
            }
            match change.event.as_ref().map(|it| it.action) {
                Some(Action::Release | Action::Reclaim) => released.extend(addresses),
                Some(Action::Lease) => {
                    let leased = BTreeSet::from_iter(addresses);
                    released.retain(|it| !leased.contains(it));
                    let list = self.released.iter_mut();
                    list.for_each(|list| list.forget(|it| leased.contains(&it)));
                }
                _ => {}
            }
            if let Some(cause) = change.event.as_ref().and_then(|it| it.cause) {
                state::count(&mut self.state.reclaims, cause.label());
                applied.reclaimed.extend(change.event.clone());
            }
            self.events.extend(change.event.clone());
        }
        if let Some(sticky) = &mut self.sticky {
            self.notes.write_sticky(sticky);
        }
        if !released.is_empty() && self.notes.add_released(&released, kernel::now()) {
            self.state.all_released.clear();
        }
        applied
    }

    /// Begins a new generation, in which no survey has been made.
    pub(super) fn rebuild(&mut self, entries: &Entries, repairs: &[Change]) {
        self.note_change();
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        self.state.generation = (now.as_nanos() as u64).max(self.state.generation.wrapping_add(1));
        self.state.surveys.clear();
        self.state.pool = None;
        self.state.all_released.clear();
        self.leases.remove_draft();
        for repair in repairs {
            // If the notes cannot be written, every call would report the same again.
            if self.write(repair).unwrap_or(false) {
                self.events.extend(repair.event.clone());
            }
        }
        // Another program may have leased an address that we released.
        let (mut released, _) = self
            .notes
            .released(kernel::now(), Duration::from_millis(u64::MAX));
        released.forget(|address| entries.get(&address).is_some_and(|it| !it.is_hold()));
        self.released = None;
    }

    fn note_change(&mut self) {
        self.has_changed = true;
        self.state.last_refusal = None;
    }

    /// Tells whether every record was saved.
    fn write(&mut self, change: &Change) -> Result<bool, Error> {
        let written = self.write_lease_files(change)?;
        let mut all_saved = true;
        for write in &change.writes {
            match write {
                Write::CreateLease(..) | Write::RenewLease(..) | Write::RemoveLease(_) => {}
                Write::SaveNote(record) => {
                    let mut record = record.clone();
                    for noted in &mut record.noted {
                        noted.file = written.get(&noted.address).copied().or(noted.file);
                    }
                    all_saved &= self.notes.save(&record);
                }
                Write::Link(address, record) => self.notes.link(*address, *record),
                Write::RemoveNote(name) => self.notes.remove(*name),
                Write::AskForSurvey(address) => self.notes.leave_empty(*address),
                Write::Tombstone(owner, nonce) => {
                    Key::of(&self.location.network, owner).end(*nonce);
                    self.has_ended_claims = true;
                }
                Write::Remember(news) => {
                    if self.remembered().note(news) {
                        self.state.all_released.clear();
                    }
                }
            }
        }
        Ok(all_saved)
    }

    /// Creates all or none, and removes as many as it can.
    fn write_lease_files(&mut self, change: &Change) -> Result<BTreeMap<IpAddr, FileId>, Error> {
        let (mut written, mut created, mut removed) = (BTreeMap::new(), Vec::new(), Ok(()));
        for write in &change.writes {
            let (address, file) = match write {
                Write::CreateLease(address, owner) => {
                    (*address, self.leases.create(*address, owner))
                }
                Write::RenewLease(address, owner) => (*address, self.leases.renew(*address, owner)),
                Write::RemoveLease(address) => {
                    removed = removed.and(self.leases.remove(*address));
                    continue;
                }
                _ => continue,
            };
            match file {
                Ok(file) => _ = written.insert(address, file),
                Err(error) => {
                    // The runtime's DEL removes whatever cannot be removed now.
                    created
                        .into_iter()
                        .for_each(|it| _ = self.leases.remove(it));
                    return self.check_still_locked().and(Err(error));
                }
            }
            created.extend(matches!(write, Write::CreateLease(..)).then_some(address));
        }
        removed.map(|()| written)
    }

    /// Fails if the directory was removed under the lock, since another call may then be running.
    pub fn check_still_locked(&mut self) -> Result<(), Error> {
        if self.lock.as_ref().is_none_or(Lock::is_in_place) {
            return Ok(());
        }
        self.in_step = false;
        Err(Error::Removed(leases::path_of(&self.location)))
    }

    /// Remembers for this generation the survey that `plan` went by, under its `fingerprint`.
    pub fn note_survey(&mut self, fingerprint: u64, plan: &Plan) {
        self.state.surveys.retain(|&other| other != fingerprint);
        self.state.surveys.insert(0, fingerprint);
        self.state.surveys.truncate(REMEMBERED_SURVEYS);
        self.state.leased_last = plan
            .leased_last
            .iter()
            .copied()
            .take(MAX_LEASED_LAST)
            .collect();
        // An address that was the node's may be free now.
        self.state.all_released.clear();
    }

    /// Leaves a call's settings for the commands to find.
    pub fn note_settings(&mut self, settings: Settings) {
        self.state.reclaim = Some(settings.reclaim);
        self.state.max_leases = settings.max_leases;
        if std::mem::replace(&mut self.state.is_sticky, settings.is_sticky) != settings.is_sticky {
            self.state.all_released.clear();
        }
    }

    /// Keeps an ADD's pool, which the operator's commands may find in no config.
    pub fn note_pool(&mut self, pool: &PoolSpec) {
        let fingerprint = Some(notes::fingerprint(pool));
        if self.state.pool != fingerprint {
            let divisions =
                (!pool.divisions.is_empty()).then(|| notes::fingerprint(&pool.divisions));
            // A survey also stood for there being no lease that was made under other values.
            if std::mem::replace(&mut self.state.divisions, divisions) != divisions {
                self.state.surveys.clear();
            }
            self.notes.write_pool(pool);
            self.state.pool = fingerprint.filter(|_| self.notes.failure().is_none());
            self.state.all_released.clear();
        }
    }

    /// Keeps an ADD for one of `containers` waiting, for as long as the caller has the turn.
    pub fn note_removing_ports_of(&mut self, containers: BTreeSet<String>) {
        self.state.removing_ports_of = containers;
    }
}

/// DEL for a disk so full that a missing lock file cannot be made, and so nobody can hold it.
pub fn free_without_lock(location: &Location, owner: &AttachmentId) -> Result<(), Error> {
    let path = leases::path_of(location);
    let leases = match Dir::open(&path).map_err(|cause| Error::io("open", &path, cause)) {
        Err(error) if error.is_missing() => return Ok(()),
        opened => LeaseDir::new(opened?, path),
    };
    let own = rules::leases_of(leases.scan()?, owner);
    own.into_iter()
        .try_for_each(|address| leases.remove(address))
}
