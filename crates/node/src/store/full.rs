//! The note `full`: the last refusal that rested on nothing but the store and its pods' namespaces.
//!
//! The kubelet retries each pod that does not fit. While none of those has changed, the rules would
//! refuse again, so a retry need not read every record.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::leases::address_named;
use super::{Stamp, Store, fingerprint};
use crate::facts::{BoundNamespace, Entries, Time};
use crate::{cni, kernel};

const NAME: &str = "full";

/// A stamp is never proof, so this bounds the harm of any change that nothing here notices.
const LIFETIME_MILLIS: u64 = 60_000;

/// A lease file's address, inode and modification time. Emptying a file changes no directory.
type LeaseFile = (IpAddr, u64, u64);

#[derive(Serialize, Deserialize)]
pub struct EarlierRefusal {
    time: Time,
    stamp: Stamp,
    /// The fingerprint of the lease files.
    leases: u64,
    /// The fingerprint of the call.
    call: u64,
    pub error: cni::Error,
    pub namespaces: Vec<BoundNamespace>,
}

impl Store {
    /// `call` is a fingerprint of all that the refusal depends on, other than the store and the node.
    pub fn note_refusal(
        &mut self,
        call: u64,
        entries: &Entries,
        namespaces: Vec<BoundNamespace>,
        error: cni::Error,
    ) {
        let Some(stamp) = self.unchanged_stamp() else {
            return;
        };
        let files = (entries.iter()).filter_map(|(&address, entry)| {
            entry
                .file()
                .map(|file| (address, file.inode, file.modified))
        });
        let refusal = EarlierRefusal {
            time: kernel::now(),
            stamp,
            leases: fingerprint(&BTreeSet::<LeaseFile>::from_iter(files)),
            call,
            error,
            namespaces,
        };
        self.notes.write_if_possible(NAME, &refusal);
    }

    /// The refusal of a like call, if the store is still as that found it.
    pub fn earlier_refusal(&self, call: u64) -> Option<EarlierRefusal> {
        let stamp = self.unchanged_stamp()?;
        let earlier: EarlierRefusal = self.notes.read_if_whole(NAME)?;
        let age = kernel::now().millis().checked_sub(earlier.time.millis())?;
        let holds = (earlier.stamp, earlier.call) == (stamp, call)
            && age < LIFETIME_MILLIS
            && earlier.leases == fingerprint(&self.lease_files()?);
        holds.then_some(earlier)
    }

    fn lease_files(&self) -> Option<BTreeSet<LeaseFile>> {
        let dir = self.leases.dir();
        let identify = |name: &str, address| {
            let file = dir.stat(name).ok()??;
            let nanos = i128::from(file.st_mtime) * 1_000_000_000 + i128::from(file.st_mtime_nsec);
            Some((address, file.st_ino, nanos.try_into().ok()?))
        };
        let names = dir.names().ok()?;
        (names.iter())
            .filter_map(|(name, _)| Some(identify(name, address_named(name)?)))
            .collect()
    }

    fn unchanged_stamp(&self) -> Option<Stamp> {
        self.found.filter(|_| self.in_step && !self.has_changed)
    }
}
