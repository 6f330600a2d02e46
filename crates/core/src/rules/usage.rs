//! How full a network is.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::{Judged, State, Verdict};
use crate::pool::{Pool, RangeSet};

/// Counts of the addresses that one set offers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub size: u128,
    /// Those with a lease file, by state.
    pub live: usize,
    pub stale: usize,
    pub unknown: usize,
    /// Those kept back with no lease file.
    pub held: usize,
}

impl Usage {
    pub fn used(&self) -> usize {
        self.live + self.stale + self.unknown + self.held
    }

    pub fn free(&self) -> u128 {
        self.size.saturating_sub(self.used() as u128)
    }

    /// One entry for each of `pool`'s sets, and one for the addresses that no set offers.
    pub fn of(pool: &Pool, entries: &BTreeMap<IpAddr, Judged>) -> (Vec<Self>, Self) {
        let empty = |set: &RangeSet| Self {
            size: set.size(),
            ..Self::default()
        };
        let mut sets: Vec<_> = pool.sets().iter().map(empty).collect();
        let mut outside = Self::default();
        for (&address, Judged { entry, verdict, .. }) in entries {
            let set = pool.set_offering(address);
            let usage = set.map_or(&mut outside, |set| &mut sets[set]);
            *match verdict.state() {
                _ if entry.is_hold() => &mut usage.held,
                State::Live => &mut usage.live,
                State::Stale => &mut usage.stale,
                State::Unknown => &mut usage.unknown,
            } += 1;
        }
        (sets, outside)
    }
}

/// How many attachments `maxLeases` would count after an ADD had freed what it can.
pub fn attachments_staying(entries: &BTreeMap<IpAddr, Judged>) -> usize {
    let stays =
        |it: &&Judged| it.verdict.state() != State::Stale && it.verdict != Verdict::Doubtful;
    let owners = entries
        .values()
        .filter(stays)
        .filter_map(|it| it.entry.owner());
    BTreeSet::from_iter(owners).len()
}
