//! The little that the audit remembers of each object.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{DefaultHasher, Hasher};
use std::net::IpAddr;
use std::rc::Rc;

use ipnet::IpNet;
use podlease_report::AddressSpace;
use serde::{Serialize, Serializer};

use crate::Lease;
use crate::definition::{Definition, Unreadable};
use crate::whereabouts::{Allocation, IpPool};

/// Objects are keyed by name, so one that is in the input twice counts once, as its last copy.
#[derive(Default)]
pub struct Cluster {
    pub nodes: BTreeMap<Name, AuditedNode>,
    pub pods: BTreeMap<Name, Pod>,
    /// Endpoints and EndpointSlices, each with those of its addresses that name a pod.
    pub endpoints: BTreeMap<Name, Vec<Endpoint>>,
    /// Each with its cluster IPs.
    pub services: BTreeMap<Name, Vec<IpAddr>>,
    /// NetworkAttachmentDefinitions.
    pub definitions: BTreeMap<Name, Result<Definition, Unreadable>>,
    pub claims: BTreeMap<Name, AuditedClaim>,
    /// Whereabouts' objects.
    pub ip_pools: BTreeMap<Name, IpPool>,
    pub reservations: BTreeMap<Name, Allocation>,
    /// The kinds of which no object is missing. A dump cannot tell that of itself.
    pub whole_kinds: BTreeSet<Kind>,
    /// The pods that a later dump shows to be new, or to have other addresses.
    pub newer_pods: BTreeSet<Name>,
    /// A second dump of the claims and of Whereabouts' objects.
    pub later_records: Option<Box<Cluster>>,
    /// By node. Only a caller that can reach the nodes has any.
    pub leases: BTreeMap<Name, Vec<Lease>>,
    /// The secondary networks that each node has for itself, as the user says.
    pub node_local: Vec<String>,
    /// How many objects were of other kinds.
    pub skipped: usize,
    pub words: Words,
}

impl Cluster {
    /// Adds the objects of another dump, as if that had followed this one.
    pub fn absorb(&mut self, later: Self) {
        self.nodes.extend(later.nodes);
        self.pods.extend(later.pods);
        self.endpoints.extend(later.endpoints);
        self.services.extend(later.services);
        self.definitions.extend(later.definitions);
        self.claims.extend(later.claims);
        self.ip_pools.extend(later.ip_pools);
        self.reservations.extend(later.reservations);
        self.skipped += later.skipped;
    }

    /// Whether an address with no claim in the input has none. A dump with one claim has them all.
    pub(crate) fn knows_claims(&self) -> bool {
        self.whole_kinds.contains(&Kind::AddressClaim) || !self.claims.is_empty()
    }

    pub(crate) fn knows_ip_pools(&self) -> bool {
        self.whole_kinds.contains(&Kind::IpPool) || !self.ip_pools.is_empty()
    }

    /// Whether a second dump, if there is one, has what `object` says of `address` too.
    pub(crate) fn still_says(&self, object: &Name, address: IpAddr) -> bool {
        self.later_records.as_deref().is_none_or(|later| {
            let [first, second] = [self, later].map(|dump| {
                let pool = dump.ip_pools.get(object);
                let entry = pool.and_then(|pool| pool.allocation_of(address));
                (
                    dump.claims.get(object),
                    dump.reservations.get(object),
                    entry,
                )
            });
            first == second
        })
    }
}

/// Keeps each name once, however many pods and endpoints repeat it.
#[derive(Default)]
pub struct Words(BTreeSet<Rc<str>>);

impl Words {
    pub fn name(&mut self, kind: Kind, namespace: Option<&str>, name: &str) -> Name {
        Name {
            kind,
            namespace: namespace.map(|namespace| self.share(namespace)),
            name: self.share(name),
        }
    }

    pub fn share(&mut self, text: &str) -> Word {
        Word(self.0.get(text).cloned().unwrap_or_else(|| {
            let new = Rc::<str>::from(text);
            self.0.insert(new.clone());
            new
        }))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word(pub Rc<str>);

impl Serialize for Word {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// A digest of a UID, which is only ever compared, to word a finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Uid(u32);

impl Uid {
    pub fn of(uid: &str) -> Self {
        let mut digest = DefaultHasher::new();
        digest.write(uid.as_bytes());
        Self(digest.finish() as u32)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize)]
pub enum Kind {
    Node,
    Pod,
    EndpointSlice,
    Endpoints,
    Service,
    NetworkAttachmentDefinition,
    AddressClaim,
    #[serde(rename = "IPPool")]
    IpPool,
    #[serde(rename = "OverlappingRangeIPReservation")]
    Reservation,
}

/// Identifies an object, and shows as `namespace/name`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name {
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Word>,
    pub name: Word,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{}", namespace.0, self.name.0),
            None => f.write_str(&self.name.0),
        }
    }
}

pub struct AuditedNode {
    /// With host bits cleared.
    pub pod_cidrs: Vec<IpNet>,
    /// Its own: the internal ones first, in the order of its status.
    pub addresses: Vec<IpAddr>,
    /// How many pods the node admits.
    pub max_pods: Option<u64>,
}

#[derive(PartialEq)]
pub struct AuditedClaim {
    pub space: AddressSpace,
    pub address: IpAddr,
    /// Otherwise it is of a `perNode` range.
    pub is_cluster_wide: bool,
    /// `None` if it is free.
    pub node: Option<Name>,
    pub pod: Option<Name>,
    pub container_id: Option<Box<str>>,
}

pub struct Pod {
    pub uid: Option<Uid>,
    pub node: Option<Name>,
    pub addresses: Box<[IpAddr]>,
    /// Those on Multus's other networks, each with the network's name.
    pub secondary: Box<[(Word, IpAddr)]>,
    pub host_network: bool,
    pub stage: Stage,
    /// Whether a later dump shows it gone, going or with other addresses.
    pub has_changed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Running, or about to: a pod has its addresses before its init containers start.
    Active,
    /// Being deleted. Its status can still show addresses that it has given back.
    Terminating,
    /// Succeeded or failed. Its status keeps the addresses that it once had.
    Finished,
}

impl Pod {
    /// The addresses that the pod may be using now.
    pub fn held(&self) -> &[IpAddr] {
        match self.stage {
            Stage::Active | Stage::Terminating => &self.addresses,
            Stage::Finished => &[],
        }
    }

    /// Whether it may be using `address` now, on any network.
    pub fn holds(&self, address: IpAddr) -> bool {
        let is_secondary = self.secondary.iter().any(|(_, it)| *it == address);
        self.held().contains(&address) || is_secondary && self.stage != Stage::Finished
    }
}

/// An address that a Service sends traffic to, and the pod that is meant to receive it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    pub address: IpAddr,
    pub pod: Name,
    pub pod_uid: Option<Uid>,
    pub ready: bool,
}
