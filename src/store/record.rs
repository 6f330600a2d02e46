//! What is known about the holder of some addresses.

use std::net::IpAddr;

use nix::errno::Errno;
use serde::{Deserialize, Serialize};

use super::leases::FileId;
use super::time::Time;
use crate::cni::{AttachmentId, Pod};
use crate::node::{BootId, Place, Sandbox, Vantage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub holder: Holder,
    pub claims: Vec<Claim>,
    pub since: Time,
    /// The boot in which the holder was last known to exist.
    pub boot: Option<BootId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<Pod>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The survey that found the claims without a file to be live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_by: Option<Witness>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holder {
    Attachment(AttachmentId),
    /// The address is in use there, with no lease.
    Stranger(Place),
    /// The address is in use there, and another network in this `dataDir` leases it.
    Neighbour {
        place: Place,
        network: String,
    },
    /// The lease file names no owner. This and the following are found by scanning, never noted.
    #[serde(skip)]
    Nobody,
    /// The entry is not a regular file.
    #[serde(skip)]
    OddEntry,
    /// The lease file cannot be read, for this reason.
    #[serde(skip)]
    Unreadable(Errno),
}

/// Why an attachment's addresses may be in use by someone else too. Once they are freed, they are
/// leased again only after a survey.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    /// A lease file was found with no note: host-local wrote it, or the notes were lost.
    TakenOver,
    /// An address was in use on another network when it was leased.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub address: IpAddr,
    /// The lease file that this note was written for. Without one, the address is merely held.
    pub file: Option<FileId>,
}

/// When and from where something was seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    pub boot: Option<BootId>,
    pub vantage: Option<Vantage>,
    /// Where the address was last seen to be up, if it ever was.
    pub place: Option<Place>,
}

impl Record {
    pub fn new(holder: Holder, claims: Vec<Claim>, since: Time) -> Self {
        Self {
            holder,
            claims,
            since,
            boot: None,
            pod: None,
            sandbox: None,
            origin: None,
            held_by: None,
        }
    }

    pub fn owner(&self) -> Option<&AttachmentId> {
        match &self.holder {
            Holder::Attachment(owner) => Some(owner),
            _ => None,
        }
    }

    /// The attachment's own record, or else one that names its container alone.
    pub fn find<'a>(
        mut records: impl Iterator<Item = &'a Self> + Clone,
        owner: &AttachmentId,
    ) -> Option<&'a Self> {
        let bare = owner.without_ifname();
        let exact = records.clone().find(|record| record.owner() == Some(owner));
        exact.or_else(|| records.find(|record| record.owner() == Some(&bare)))
    }

    /// Where an address with no owner here was seen in use.
    pub fn place(&self) -> Option<&Place> {
        match &self.holder {
            Holder::Stranger(place) | Holder::Neighbour { place, .. } => Some(place),
            _ => None,
        }
    }

    /// The sandbox, for a note that takes this one's place. It may still show life, but not death.
    pub fn sign_of_life(&self, boot: Option<&BootId>) -> Option<Sandbox> {
        let sandbox = self
            .sandbox
            .clone()
            .filter(|_| self.boot.as_ref() == boot)?;
        Some(Sandbox {
            vantage: None,
            ..sandbox
        })
    }

    /// Whether records of this kind are kept in the notes.
    pub fn is_noted(&self) -> bool {
        matches!(
            self.holder,
            Holder::Attachment(_) | Holder::Stranger(_) | Holder::Neighbour { .. }
        )
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.claims.iter().map(|claim| claim.address)
    }

    /// The addresses that have a lease file.
    pub fn leased(&self) -> impl Iterator<Item = IpAddr> {
        self.claims
            .iter()
            .filter(|claim| claim.file.is_some())
            .map(|claim| claim.address)
    }

    /// The addresses that only the notes keep from being leased.
    pub fn held(&self) -> impl Iterator<Item = IpAddr> {
        let without_file = self
            .claims
            .iter()
            .filter(|claim| claim.file.is_none() && self.is_noted());
        without_file.map(|claim| claim.address)
    }

    /// The holder, for people.
    pub fn describe_holder(&self) -> String {
        match (&self.holder, &self.pod) {
            (Holder::Attachment(owner), Some(pod)) => format!("pod {pod}, {owner}"),
            (Holder::Attachment(owner), None) => owner.to_string(),
            (Holder::Stranger(place), _) => format!("something {place}"),
            (Holder::Neighbour { network, .. }, _) => format!("network {network}"),
            (Holder::Nobody, _) => "nobody".to_owned(),
            (Holder::OddEntry, _) => "an entry that is not a regular file".to_owned(),
            (Holder::Unreadable(_), _) => "a lease file that cannot be read".to_owned(),
        }
    }
}
