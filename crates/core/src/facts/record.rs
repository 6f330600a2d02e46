//! A note as it is on disk. Notes that earlier releases wrote must still be read.

use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::{BootId, ClaimNote, FileId, MountNamespace, Name, Recorder, Sandbox, Time};
use crate::cni::{AttachmentId, Pod, Starter};
use crate::pool::Division;

#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub holder: Holder,
    #[serde(rename = "claims")]
    pub noted: Vec<NotedAddress>,
    pub since: Time,
    pub boot: Option<BootId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<Pod>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starter: Option<Starter>,
    #[serde(rename = "perNode", default, skip_serializing_if = "Vec::is_empty")]
    pub divisions: Vec<Division>,
    #[serde(
        rename = "addressClaim",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    pub claim: Option<Box<ClaimNote>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorder: Option<Recorder>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(rename = "heldBy", default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<Box<Seen>>,
    #[serde(rename = "dead", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_marked_dead: bool,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holder {
    Attachment(AttachmentId),
    /// The address is in use there, with no lease.
    #[serde(rename = "stranger")]
    Unleased(Place),
    /// The address is in use there, and another network on the node leases it.
    Neighbour {
        place: Place,
        network: String,
    },
}

/// Why an attachment's addresses may be in use by someone else too.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    /// A lease file was found with no note: host-local wrote it, or the notes were lost.
    TakenOver,
    /// An address was in use on another network when it was leased.
    Shared,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct NotedAddress {
    pub address: IpAddr,
    /// The lease file that this note was written for. Without one, the address is merely held.
    pub file: Option<FileId>,
}

/// When, where and by whom a hold was last seen to be live.
#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub boot: Option<BootId>,
    /// Stands in for `recorder` where there is none, as in the notes of 0.1.0.
    #[serde(rename = "vantage", skip_serializing_if = "Option::is_none")]
    pub mounts: Option<MountNamespace>,
    /// Where the address was up. `None` if only the sandbox was seen.
    pub place: Option<Place>,
    /// The namespace at `place`, if it had a name. 0.1.0 noted neither this nor the following.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorder: Option<Recorder>,
}

/// A network namespace in which an address is up.
#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Node,
    /// One that only the node's links lead to has a description for a path, and the inode 0.
    Namespace {
        path: String,
        inode: u64,
    },
}

impl Place {
    pub fn at_far_end(nsid: i32) -> Self {
        Self::Namespace {
            path: format!("a network namespace that is linked to the node (nsid {nsid})"),
            inode: 0,
        }
    }

    pub fn inode(&self) -> Option<u64> {
        match *self {
            Self::Namespace { inode, .. } => Some(inode),
            Self::Node => None,
        }
    }

    pub fn is_at_far_end(&self) -> bool {
        self.inode() == Some(0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node => f.write_str("on one of the node's interfaces"),
            Self::Namespace { path, .. } => write!(f, "in {path}"),
        }
    }
}

impl Record {
    pub fn new(holder: Holder, noted: Vec<NotedAddress>, since: Time) -> Self {
        Self {
            holder,
            noted,
            since,
            boot: None,
            pod: None,
            starter: None,
            divisions: Vec::new(),
            claim: None,
            sandbox: None,
            recorder: None,
            origin: None,
            seen: None,
            is_marked_dead: false,
        }
    }

    pub fn owner(&self) -> Option<&AttachmentId> {
        match &self.holder {
            Holder::Attachment(owner) => Some(owner),
            Holder::Unleased(_) | Holder::Neighbour { .. } => None,
        }
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.noted.iter().map(|noted| noted.address)
    }

    /// An attachment's record is named for its owner, any other for its one address.
    pub fn name(&self) -> Option<Name> {
        let by_address = || self.addresses().next().map(Name::Address);
        self.owner().map(Name::of).or_else(by_address)
    }
}
