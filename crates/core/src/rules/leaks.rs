//! Which of a network's leases are of pods that are gone, whether or not anything may free them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::{Judged, Sandboxes, Sighting, State};

#[derive(Debug, Default, PartialEq)]
pub struct Leaks {
    pub addresses: BTreeSet<IpAddr>,
    /// The addresses that may be leaks too.
    pub undecided: BTreeSet<IpAddr>,
}

impl Leaks {
    /// With no list from the runtime, only proof tells.
    pub fn proved(entries: &BTreeMap<IpAddr, Judged>) -> Self {
        Self::of(entries, |_| None)
    }

    pub fn by_list(sandboxes: &Sandboxes<'_>, network: &Sighting<'_>) -> Self {
        Self::of(network.entries, |judged| {
            sandboxes.has_leaked(judged, network)
        })
    }

    fn of(
        entries: &BTreeMap<IpAddr, Judged>,
        has_leaked: impl Fn(&Judged) -> Option<bool>,
    ) -> Self {
        let mut leaks = Self::default();
        for (&address, judged) in entries.iter().filter(|(_, judged)| !judged.entry.is_hold()) {
            match judged.verdict.state() {
                State::Live => {}
                State::Stale => _ = leaks.addresses.insert(address),
                State::Unknown => match has_leaked(judged) {
                    Some(true) => _ = leaks.addresses.insert(address),
                    Some(false) => {}
                    None => _ = leaks.undecided.insert(address),
                },
            }
        }
        leaks
    }

    /// How many there are at least, among the addresses that are `wanted`. It is zero only if no
    /// lease is in doubt.
    pub fn count(&self, wanted: impl Fn(IpAddr) -> bool) -> Option<usize> {
        let among =
            |addresses: &BTreeSet<IpAddr>| addresses.iter().filter(|&&one| wanted(one)).count();
        let leaked = among(&self.addresses);
        (leaked > 0 || among(&self.undecided) == 0).then_some(leaked)
    }
}
