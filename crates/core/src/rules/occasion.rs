//! What the rules are asked.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::Sandboxes;
use crate::cni::{AttachmentId, Pod, Starter};
use crate::facts::{Attachment, ClaimNote, Nonce, PodKey, Recorder, Sandbox, Time};
use crate::pool::Pool;

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Add(&'a Request),
    /// Could an ADD be served?
    Status,
    Del(&'a AttachmentId),
    /// The runtime's GC, with its list if it gave one.
    Gc(Option<&'a List>),
    /// `podlease gc`.
    GcCommand(Option<Keep<'a>>),
    /// The agent, with the runtime's list.
    Agent(Sandboxes<'a>),
    /// `podlease release`.
    Release {
        address: IpAddr,
        force: bool,
    },
    /// Of the leases that have claims, those that these tombstones end, and any that is seen to be stale.
    Return(&'a BTreeMap<AttachmentId, Nonce>),
    /// The agent, with what the node's claims say of leases that are missing.
    Restore(&'a [Attachment]),
    /// A command that only looks.
    Look,
}

/// `gc --keep`. The list speaks only for lease files that are no newer than `older_than`.
#[derive(Clone, Copy)]
pub struct Keep<'a> {
    pub list: &'a List,
    pub older_than: Time,
    pub force: bool,
}

/// What the rules need of a network's config.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub pool: &'a Pool,
    pub reclaim: Reclaim,
    pub max_leases: Option<NonZeroUsize>,
    pub is_sticky: bool,
    /// Whether this call tries for the pod's own address. It gives up if that is slow to be had.
    pub takes_back: bool,
}

/// What counts as proof that a lease is dead. The later is the stricter.
#[derive(
    Clone, Copy, Debug, Default, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Reclaim {
    #[default]
    Auto,
    Reboot,
    Never,
}

#[derive(Clone)]
pub struct Request {
    pub owner: AttachmentId,
    pub pod: Option<Pod>,
    pub starter: Starter,
    pub sandbox: Option<Sandbox>,
    /// Where the call runs.
    pub recorder: Option<Recorder>,
    /// The particular addresses asked for.
    pub addresses: Vec<IpAddr>,
    pub claim: Option<ClaimNote>,
}

impl Request {
    pub fn pod_key(&self) -> Option<PodKey> {
        PodKey::of(self.pod.as_ref(), &self.owner)
    }

    /// The address asked for in each range set, and those that have no set of their own.
    pub fn by_set(&self, pool: &Pool) -> (Vec<Option<IpAddr>>, Vec<IpAddr>) {
        let (mut placed, mut unplaced) = (vec![None; pool.sets().len()], Vec::new());
        for &address in &self.addresses {
            match pool.set_of(address).map(|set| &mut placed[set]) {
                Some(slot @ None) => *slot = Some(address),
                _ => unplaced.push(address),
            }
        }
        (placed, unplaced)
    }
}

/// The attachments that a runtime knows. One with no interface name stands for all of a container's.
pub struct List(BTreeMap<String, Vec<AttachmentId>>);

impl List {
    pub fn containers(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn has(&self, owner: &AttachmentId) -> bool {
        let mut of_container = self.0.get(&owner.container).into_iter().flatten();
        of_container.any(|listed| listed.may_be(owner))
    }
}

impl FromIterator<AttachmentId> for List {
    fn from_iter<I: IntoIterator<Item = AttachmentId>>(ids: I) -> Self {
        let mut list: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for id in ids {
            list.entry(id.container.clone()).or_default().push(id);
        }
        Self(list)
    }
}
