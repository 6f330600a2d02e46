//! Every change to a store. The order is the same throughout: the stamp is removed, the lease files
//! change, and the notes follow. A call that dies half way is then mended by the next one's scan.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::net::IpAddr;

use super::dir::Dir;
use super::leases::{self, Entry, LeaseDir};
use super::lock::Lock;
use super::{Action, Claim, Error, Event, Record, Store, notes};
use crate::cni::AttachmentId;
use crate::config::Location;
use crate::pool::PoolSpec;

const REMEMBERED_SURVEYS: usize = 8;

impl Store {
    pub(super) fn unstamp(&mut self) {
        if self.saved.stamp.take().is_some() {
            self.notes.write_state(&self.saved);
        }
    }

    /// Adds to the history when the store is closed.
    pub fn log(&mut self, event: Event) {
        self.events.push(event);
    }

    /// Remembers, until the notes are next rebuilt, that the survey which `key` describes was made.
    pub fn note_survey(&mut self, key: &impl Hash) {
        if !self.has_survey(key) {
            self.state.surveys.insert(0, notes::fingerprint(key));
            self.state.surveys.truncate(REMEMBERED_SURVEYS);
        }
        // The survey may have ended holds.
        self.state.crowded.clear();
    }

    /// Keeps an ADD's pool, which the operator's commands may find in no config.
    pub fn note_pool(&mut self, pool: &PoolSpec) {
        let fingerprint = Some(notes::fingerprint(pool));
        if self.state.pool != fingerprint {
            self.notes.write_pool(pool);
            self.state.pool = fingerprint.filter(|_| !self.notes.has_failed());
            self.state.crowded.clear();
        }
    }

    /// Losing the cursor costs only the round-robin's place, so it cannot fail a call.
    pub fn set_cursor(&mut self, set: usize, address: IpAddr) {
        self.unstamp();
        let _ = self.leases.set_cursor(set, address);
    }

    /// Writes `owner`'s lease files: `new` ones, all or none, and afresh those that it has already.
    pub fn write_leases(
        &mut self,
        owner: &AttachmentId,
        new: &BTreeSet<IpAddr>,
        existing: &[IpAddr],
    ) -> Result<Vec<Claim>, Error> {
        self.unstamp();
        let mut claims = Vec::new();
        for (index, &address) in new.iter().chain(existing).enumerate() {
            let write = if index < new.len() {
                LeaseDir::create
            } else {
                LeaseDir::renew
            };
            match write(&self.leases, address, owner) {
                Ok(file) => claims.push(Claim {
                    address,
                    file: Some(file),
                }),
                Err(error) => {
                    self.in_step = false;
                    // The runtime's DEL removes whatever cannot be removed now.
                    new.iter()
                        .take(index)
                        .for_each(|&address| _ = self.leases.remove(address));
                    return self.check_still_locked().and(Err(error));
                }
            }
        }
        Ok(claims)
    }

    /// Fails if the directory was removed under the lock, since another call may then be running.
    pub fn check_still_locked(&mut self) -> Result<(), Error> {
        if self.lock.as_ref().is_none_or(Lock::is_in_place) {
            return Ok(());
        }
        self.in_step = false;
        Err(Error::Removed(leases::path_of(&self.location)))
    }

    /// Notes `record` in place of `earlier`. Addresses that it no longer claims are free.
    pub fn save(&mut self, earlier: Option<&Record>, record: &Record) {
        self.replace(earlier, Some(record));
    }

    /// Removes `record` and its lease files.
    pub fn free(&mut self, record: &Record, action: Action, reason: &str) -> Result<(), Error> {
        self.unstamp();
        // On past a failure, so that one bad file does not keep the others.
        let removals: Vec<_> = record
            .leased()
            .map(|address| self.leases.remove(address))
            .collect();
        if let Some(error) = removals.into_iter().find_map(Result::err) {
            self.in_step = false;
            return Err(error);
        }
        if record.is_noted() {
            self.replace(Some(record), None);
        } else {
            self.add_released(&Vec::from_iter(record.addresses()));
        }
        self.log(Event::new(
            action,
            record,
            record.addresses().collect(),
            reason,
        ));
        Ok(())
    }

    /// Has the next ADD that wants one of these free addresses survey the node first.
    pub fn cast_doubt_on(&mut self, addresses: impl Iterator<Item = IpAddr>) {
        self.unstamp();
        addresses.for_each(|address| self.notes.cast_doubt_on(address));
    }

    fn replace(&mut self, old: Option<&Record>, new: Option<&Record>) {
        self.unstamp();
        let attachments =
            |record: Option<&Record>| usize::from(record.and_then(Record::owner).is_some());
        self.state.attachments =
            (self.state.attachments + attachments(new)).saturating_sub(attachments(old));

        let new_name = new.map(notes::name_of);
        if let Some(record) = new {
            self.notes.write(record);
            self.held
                .iter_mut()
                .for_each(|held| held.extend(record.held()));
        }
        let Some(old) = old else { return };
        let mut kept = BTreeSet::new();
        kept.extend(new.into_iter().flat_map(Record::addresses));
        let freed: Vec<_> = old
            .addresses()
            .filter(|address| !kept.contains(address))
            .collect();
        for address in &freed {
            self.notes.remove(&address.to_string());
            self.held
                .iter_mut()
                .for_each(|held| _ = held.remove(address));
        }
        let old_name = notes::name_of(old);
        if old.owner().is_some() && new_name.as_ref() != Some(&old_name) {
            self.notes.remove(&old_name);
        }
        self.add_released(&freed);
    }

    fn add_released(&mut self, addresses: &[IpAddr]) {
        if !addresses.is_empty() && self.notes.add_released(addresses) {
            self.state.crowded.clear();
        }
    }
}

/// DEL for a disk so full that a missing lock file cannot be made, and so nobody can hold it.
pub fn free_without_lock(location: &Location, owner: &AttachmentId) -> Result<(), Error> {
    let path = leases::path_of(location);
    let leases = match Dir::open(&path).map_err(|cause| Error::io("open", &path, cause)) {
        Err(error) if error.is_missing() => return Ok(()),
        opened => LeaseDir::new(opened?, path),
    };
    leases
        .scan()?
        .into_iter()
        .try_for_each(|(address, entry)| match entry {
            Entry::Lease(named, _) if named.is_owner_for(owner) => leases.remove(address),
            _ => Ok(()),
        })
}
