//! The note `full`: the last refusal that rested on nothing but the store and its pods' namespaces.
//!
//! The kubelet retries each pod that does not fit. While none of those has changed, the rules would
//! refuse again, so a retry need not read every record.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::leases::address_named;
use super::{Stamp, Store, fingerprint};
use crate::cni;
use crate::facts::{BoundNamespace, Entries};

const NAME: &str = "full";

#[derive(Serialize, Deserialize)]
pub struct EarlierRefusal {
    stamp: Stamp,
    /// The fingerprint of the leased addresses, since a stamp is never proof.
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
        let leased = entries.iter().filter(|(_, entry)| entry.file().is_some());
        let refusal = EarlierRefusal {
            stamp,
            leases: fingerprint_of(leased.map(|(&address, _)| address)),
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
        if (earlier.stamp, earlier.call) != (stamp, call) {
            return None;
        }
        let names = self.leases.dir().names().ok()?;
        let leased = names.iter().filter_map(|(name, _)| address_named(name));
        (earlier.leases == fingerprint_of(leased)).then_some(earlier)
    }

    fn unchanged_stamp(&self) -> Option<Stamp> {
        self.found.filter(|_| self.in_step && !self.has_changed)
    }
}

fn fingerprint_of(addresses: impl Iterator<Item = IpAddr>) -> u64 {
    fingerprint(&BTreeSet::from_iter(addresses))
}
