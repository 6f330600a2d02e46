//! Who has each address of a cluster-wide pool, by podlease's claims and by Whereabouts' objects.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;

use podlease_report::AddressSpace;

use super::group;
use crate::cluster::{Cluster, Kind, Name, Word};
use crate::whereabouts::{Allocation, spaces_in};

/// A held claim, an IPPool's entry, or a reservation that says what no entry does.
pub struct Record<'a> {
    pub object: &'a Name,
    /// podlease's entries and reservations name none, and nor may an operator's.
    pub pod: Option<Name>,
    pub container_id: Option<&'a str>,
}

/// By address space and address.
pub struct Records<'a>(pub BTreeMap<(AddressSpace, IpAddr), Vec<Record<'a>>>);

impl<'a> Records<'a> {
    pub fn of(cluster: &'a Cluster) -> Self {
        let held = (cluster.claims.iter()).filter(|(_, claim)| claim.node.is_some());
        let mut records = Self(group(held.map(|(object, claim)| {
            let (pod, container_id) = (claim.pod.clone(), claim.container_id.as_deref());
            (
                (claim.space.clone(), claim.address),
                Record {
                    object,
                    pod,
                    container_id,
                },
            )
        })));
        let nodes = BTreeSet::from_iter(cluster.nodes.keys().map(|node| &*node.name.0));
        let mut spaces = BTreeSet::new();
        for (object, pool) in &cluster.ip_pools {
            let name = &*object.name.0;
            let is_its =
                |space: &AddressSpace| pool.is_of(name, space, |node| nodes.contains(node));
            // Neither program reads a pool whose name does not fit its range.
            let Some(space) = spaces_in(name).map(|(space, _)| space).find(is_its) else {
                continue;
            };
            for (address, entry) in pool.entries() {
                records.add((space.clone(), address), object, entry);
            }
            spaces.insert(space);
        }
        for (object, reservation) in &cluster.reservations {
            let readings = spaces_in(&object.name.0)
                .filter_map(|(space, rest)| Some((space, rest.replace('-', ":").parse().ok()?)));
            // A network_name such as `cafe` can also be read as the start of an IPv6 address.
            let likeliest =
                readings.min_by_key(|key| (!records.0.contains_key(key), !spaces.contains(&key.0)));
            if let Some(key) = likeliest {
                records.add(key, object, reservation);
            }
        }
        records
    }

    fn add(&mut self, key: (AddressSpace, IpAddr), object: &'a Name, entry: &'a Allocation) {
        let (namespace, name) = entry.podref.split_once('/').unwrap_or(("", &entry.podref));
        let pod = (!entry.podref.is_empty()).then(|| Name {
            kind: Kind::Pod,
            namespace: Some(Word(namespace.into())),
            name: Word(name.into()),
        });
        let known = self.0.entry(key).or_default();
        let says_it = |other: &Record<'_>| !other.is_claim() && other.pod == pod;
        if object.kind == Kind::IpPool || !known.iter().any(says_it) {
            known.push(Record {
                object,
                pod,
                container_id: Some(&entry.id),
            });
        }
    }

    /// Less those that a second dump shows to have been passing.
    pub fn lasting(mut self, cluster: &Cluster) -> Self {
        for (&(_, address), same) in &mut self.0 {
            same.retain(|record| cluster.still_says(record.object, address));
        }
        self
    }

    pub fn at(&self, space: &str, address: IpAddr) -> &[Record<'a>] {
        let key = (AddressSpace::of_network(space), address);
        self.0.get(&key).map_or(&[], Vec::as_slice)
    }
}

impl Record<'_> {
    pub fn is_claim(&self) -> bool {
        self.object.kind == Kind::AddressClaim
    }

    /// Whether it is an entry or a reservation that names no pod, as those that mirror a claim do.
    pub fn may_be_mirror(&self) -> bool {
        !self.is_claim() && self.pod.is_none()
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.object.kind {
            Kind::AddressClaim => "AddressClaim",
            Kind::IpPool => "IPPool",
            _ => "reservation",
        };
        match &self.pod {
            Some(pod) => write!(f, "pod {pod} by {kind} {}", self.object),
            None if self.is_claim() => write!(f, "a container by {kind} {}", self.object),
            None => write!(f, "no pod by {kind} {}", self.object),
        }
    }
}
