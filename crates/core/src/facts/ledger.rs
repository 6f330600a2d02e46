//! The ledger: for each address that is taken, a lease, a hold or an obstacle.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::{
    Action, BootId, ClaimNote, Event, FileId, Holder, Nonce, NotedAddress, Origin, OsError, Place,
    PodKey, Record, Recorder, Remembered, Sandbox, Seen, Time,
};
use crate::cni::{AttachmentId, Pod, Starter};
use crate::pool::Division;

pub type Entries = BTreeMap<IpAddr, Entry>;

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Ledger {
    pub entries: Entries,
    pub extent: Extent,
    /// How many attachments the network has, also where only some were read.
    pub attachments: usize,
    pub rotation: Rotation,
    /// Changes whenever the notes are rebuilt, as they are after a change by another program.
    /// `None` if the notes cannot be kept.
    pub generation: Option<u64>,
    /// The containers whose host ports another call is removing now.
    pub removing_ports_of: BTreeSet<String>,
}

/// How much of the store was read.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub enum Extent {
    #[default]
    Whole,
    /// The caller's own attachment, and for each range set the requested or first address,
    /// if that is plainly free.
    Part {
        free: BTreeSet<IpAddr>,
        /// Whether a caller that sees what this one does has surveyed in this generation.
        is_surveyed: bool,
    },
}

/// What decides the order in which free addresses are leased.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Rotation {
    /// For each range set, the address leased last.
    pub cursors: Vec<Option<IpAddr>>,
    /// The addresses whose `reuseDelay` is still running, longest-free first.
    pub resting: Vec<IpAddr>,
    /// Whether there is a `reuseDelay`, so that a hold that ends now will rest too.
    pub has_delay: bool,
    /// Empty unless the network is `sticky`.
    pub remembered: Remembered,
    /// The range sets in which every free address is known to be resting or remembered.
    pub all_resting: Vec<usize>,
    /// Addresses that this call has found another network to have, beyond what a survey shows.
    pub leased_elsewhere: BTreeSet<IpAddr>,
}

impl Ledger {
    pub fn is_whole(&self) -> bool {
        self.extent == Extent::Whole
    }

    /// Whether a free address may be in use, with no entry to say so.
    pub fn awaits_survey(&self) -> bool {
        matches!(
            self.extent,
            Extent::Part {
                is_surveyed: false,
                ..
            }
        )
    }

    /// Whether `address` is known to have no entry.
    pub fn is_free(&self, address: IpAddr) -> bool {
        match &self.extent {
            Extent::Whole => !self.entries.contains_key(&address),
            Extent::Part { free, .. } => free.contains(&address),
        }
    }

    /// The same with only the entries at `addresses`.
    pub fn only(&self, addresses: &BTreeSet<IpAddr>) -> Self {
        let entry = |&address: &IpAddr| Some((address, self.entries.get(&address)?.clone()));
        Self {
            entries: addresses.iter().filter_map(entry).collect(),
            generation: self.generation,
            ..Self::default()
        }
    }

    /// Each attachment once.
    pub fn each_attachment(&self) -> impl Iterator<Item = &Attachment> {
        self.entries.iter().filter_map(|(address, entry)| {
            let attachment = entry.attachment()?;
            (attachment.addresses.first() == Some(address)).then_some(attachment)
        })
    }
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Entry {
    Lease(Lease),
    Hold(Hold),
    Obstacle(Obstacle),
}

/// An address that has a lease file.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Lease {
    /// `None` if the file is blank.
    pub attachment: Option<Arc<Attachment>>,
    pub file: FileId,
}

/// An address that has no lease file, but must not be leased.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Hold {
    /// Someone removed this attachment's lease file.
    Removed(Arc<Attachment>),
    /// A survey found it up.
    Unleased {
        place: Place,
        /// Another network whose lease accounts for that.
        neighbour: Option<String>,
        since: Time,
        seen: Box<Seen>,
    },
}

/// Something that keeps an address taken, and that podlease never removes.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Obstacle {
    NotAFile,
    /// With the attachment whose note names the address.
    UnreadableFile(OsError, Option<AttachmentId>),
    UnreadableNote(OsError),
}

/// One interface of one container, with what is known of it.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Attachment {
    pub id: AttachmentId,
    /// Those that it leases and those that are held for it.
    pub addresses: Vec<IpAddr>,
    pub since: Time,
    /// The boot in which it was last known to exist.
    pub boot: Option<BootId>,
    pub pod: Option<Pod>,
    /// Neither host-local nor 0.1.0 noted it.
    pub starter: Option<Starter>,
    /// The `perNode` values under which its addresses were leased.
    pub divisions: Vec<Division>,
    /// If its ADD asked for claims.
    pub claim: Option<Box<ClaimNote>>,
    /// Boxed like `seen`, since host-local may have left tens of thousands that have neither.
    pub sandbox: Option<Box<Sandbox>>,
    /// Where its ADD ran, if `sandbox` does not say.
    pub recorder: Option<Recorder>,
    pub origin: Option<Origin>,
    /// Since one of its lease files was removed.
    pub seen: Option<Box<Seen>>,
    /// A command would have freed it, but for what it has left behind.
    pub is_marked_dead: bool,
    /// Its note or one of its files could not be read, so all this may be incomplete.
    pub unreadable: Option<OsError>,
}

impl Attachment {
    pub fn pod_key(&self) -> Option<PodKey> {
        PodKey::of(self.pod.as_ref(), &self.id)
    }

    /// `None` if it should have no claim. The agent claims a `perNode` lease that was made without it.
    pub fn nonce(&self) -> Option<Nonce> {
        let of_share = (!self.divisions.is_empty()).then(Nonce::default);
        self.claim.as_ref().map(|note| note.nonce).or(of_share)
    }

    /// `tombstone` is its latest. A lease that was made without a claim may be later than any.
    pub fn is_ended_by(&self, tombstone: Option<Nonce>) -> bool {
        (self.claim.as_ref()).is_some_and(|note| note.nonce.is_ended_by(tombstone))
    }

    /// Whether the ADD that wrote its lease files noted a sandbox.
    pub fn has_own_sandbox(&self) -> bool {
        self.sandbox.is_some() && self.origin != Some(Origin::TakenOver)
    }

    pub fn recorder(&self) -> Option<Recorder> {
        let of_sandbox = self.sandbox.as_ref().and_then(|sandbox| sandbox.recorder);
        of_sandbox.or(self.recorder)
    }

    /// `file_of` gives the lease file of each address that has one.
    pub fn record(&self, file_of: impl Fn(IpAddr) -> Option<FileId>) -> Record {
        let noted = |&address: &IpAddr| NotedAddress {
            address,
            file: file_of(address),
        };
        Record {
            holder: Holder::Attachment(self.id.clone()),
            noted: self.addresses.iter().map(noted).collect(),
            since: self.since,
            boot: self.boot.clone(),
            pod: self.pod.clone(),
            starter: self.starter,
            divisions: self.divisions.clone(),
            claim: self.claim.clone(),
            sandbox: self.sandbox.as_deref().cloned(),
            recorder: self.recorder,
            origin: self.origin,
            seen: self.seen.clone(),
            is_marked_dead: self.is_marked_dead,
        }
    }

    pub fn from_record(id: AttachmentId, record: Record) -> Self {
        Self {
            id,
            addresses: record.addresses().collect(),
            since: record.since,
            boot: record.boot,
            pod: record.pod,
            starter: record.starter,
            divisions: record.divisions,
            claim: record.claim,
            sandbox: record.sandbox.map(Box::new),
            recorder: record.recorder,
            origin: record.origin,
            seen: record.seen,
            is_marked_dead: record.is_marked_dead,
            unreadable: None,
        }
    }
}

impl Entry {
    /// A lease if there is a file, and otherwise a hold.
    pub fn of(attachment: Arc<Attachment>, file: Option<FileId>) -> Self {
        match file {
            Some(file) => Self::Lease(Lease {
                attachment: Some(attachment),
                file,
            }),
            None => Self::Hold(Hold::Removed(attachment)),
        }
    }

    pub fn attachment(&self) -> Option<&Attachment> {
        match self {
            Self::Lease(lease) => lease.attachment.as_deref(),
            Self::Hold(Hold::Removed(attachment)) => Some(attachment),
            Self::Hold(Hold::Unleased { .. }) | Self::Obstacle(_) => None,
        }
    }

    pub fn owner(&self) -> Option<&AttachmentId> {
        self.attachment().map(|attachment| &attachment.id)
    }

    pub fn pod(&self) -> Option<&Pod> {
        self.attachment()?.pod.as_ref()
    }

    pub fn file(&self) -> Option<FileId> {
        match self {
            Self::Lease(lease) => Some(lease.file),
            Self::Hold(_) | Self::Obstacle(_) => None,
        }
    }

    pub fn is_hold(&self) -> bool {
        matches!(self, Self::Hold(_))
    }

    /// Whether it is a lease file that names an owner.
    pub fn is_owned_lease(&self) -> bool {
        self.file().is_some() && self.attachment().is_some()
    }

    /// Whether it is a hold that no attachment of this network accounts for.
    pub fn is_unleased(&self) -> bool {
        matches!(self, Self::Hold(Hold::Unleased { .. }))
    }

    /// The other network whose lease accounts for this hold.
    pub fn neighbour(&self) -> Option<&str> {
        match self {
            Self::Hold(Hold::Unleased { neighbour, .. }) => neighbour.as_deref(),
            _ => None,
        }
    }

    pub fn seen(&self) -> Option<&Seen> {
        match self {
            Self::Hold(Hold::Unleased { seen, .. }) => Some(seen),
            _ => self.attachment()?.seen.as_deref(),
        }
    }

    /// When the address was taken. That is not known of an obstacle.
    pub fn since(&self) -> Option<Time> {
        match self {
            Self::Hold(Hold::Unleased { since, .. }) => Some(*since),
            _ => (self.attachment().map(|it| it.since)).or(self.file().map(FileId::modified)),
        }
    }

    pub fn event(&self, time: Time, action: Action, addresses: &[IpAddr], reason: &str) -> Event {
        Event {
            time,
            action,
            addresses: addresses.to_vec(),
            owner: self.owner().cloned(),
            pod: self.pod().cloned(),
            since: self.since().unwrap_or(time),
            reason: reason.to_owned(),
            cause: None,
        }
    }

    /// Who has the address, for people.
    pub fn holder(&self, pod: Option<&Pod>) -> String {
        match (self, self.owner(), pod) {
            // Beside a pod's name, "container" would be taken for one of the pod's containers.
            (_, Some(AttachmentId { container, ifname }), Some(pod)) => {
                let ifname = ifname.as_ref().map(|it| format!(" ({it})"));
                format!(
                    "pod {pod}, sandbox {container}{}",
                    ifname.unwrap_or_default()
                )
            }
            (_, Some(owner), None) => owner.to_string(),
            (Self::Hold(Hold::Unleased { place, .. }), ..) => match self.neighbour() {
                Some(network) => format!("network {network}"),
                None => format!("something {place}"),
            },
            (Self::Obstacle(obstacle), ..) => match obstacle {
                Obstacle::NotAFile => "an entry that is not a regular file",
                Obstacle::UnreadableFile(..) => "a lease file that cannot be read",
                Obstacle::UnreadableNote(_) => "a note that cannot be read",
            }
            .to_owned(),
            _ => "nobody".to_owned(),
        }
    }
}
