//! What the rules answer.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::Verdict;
use crate::cni::{AttachmentId, Pod};
use crate::facts::{Entry, Event, Name, Nonce, OsError, Place, Record, Remember};

pub struct Plan {
    pub answer: Answer,
    /// Where the round-robin of each of these range sets now stands.
    pub cursors: Vec<(usize, IpAddr)>,
    /// To be applied in order. There are none if the answer is a need.
    pub changes: Vec<Change>,
    /// Whether the survey stands for later calls that see what this one does.
    pub settles_survey: bool,
    /// The free addresses that the survey saw up where that does not count.
    pub leased_last: Vec<IpAddr>,
    /// How many attachments there are afterwards.
    pub attachments: usize,
    /// The entries that are left afterwards, less an ADD's new ones.
    pub left: BTreeMap<IpAddr, Judged>,
    /// The entries that the occasion frees. Holds that have merely ended are not among them.
    pub freed: BTreeMap<IpAddr, Judged>,
    /// The attachments that it would free but for what they have left behind.
    pub kept: BTreeMap<AttachmentId, Hindrance>,
}

/// What could not be removed, with the reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hindrance {
    HostPorts(String),
    CachedResult(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Judged {
    pub entry: Entry,
    pub verdict: Verdict,
    /// host-local notes no pod, but the runtime's cache does. It is shown, and decides nothing.
    pub cached_pod: Option<Arc<Pod>>,
}

impl Judged {
    pub fn pod(&self) -> Option<&Pod> {
        self.entry.pod().or(self.cached_pod.as_deref())
    }

    /// Who has the address, for people.
    pub fn holder(&self) -> String {
        self.entry.holder(self.pod())
    }
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Answer {
    Need(Need),
    Done,
    /// An address from each range set.
    Leased(Vec<IpAddr>),
    Refused(Refusal),
    Objected(Objection),
}

/// What the caller must do before it asks again. All but the first are done outside the lock.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Need {
    WholeLedger,
    /// Look at the path of each sandbox in the ledger.
    Paths,
    /// The same, and list the addresses in those sandboxes, in the call's own and on the node.
    Addresses,
    Survey,
    /// A namespace that has just died may still show at the far end of a link.
    PauseAndSurvey,
    /// Read what the runtime's cache says of these, which was postponed.
    Cache(Vec<AttachmentId>),
    RemovePorts(Vec<AttachmentId>),
    /// Remove the cached results that would make their late DELs harmful.
    RemoveResults(Vec<AttachmentId>),
    /// Wait until the other call has removed this container's old host ports or result.
    AwaitPorts,
}

/// Why an ADD is refused. A number is that of a range set.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Refusal {
    Exhausted(usize),
    TooManyLeases(NonZeroUsize),
    /// A repeated ADD, whose address is up.
    Duplicate(usize, IpAddr, Place),
    Gateway(usize, IpAddr),
    Unavailable(usize, IpAddr),
    Unplaced(Vec<IpAddr>),
    /// These leases lie in a `perNode` range, and were made under other values.
    SharesMoved(Vec<IpAddr>),
    /// A later ADD of the same attachment has been served.
    Overtaken,
}

/// Why nothing is freed.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Objection {
    /// The notes give the file to the attachment that a DEL is for.
    Unreadable(IpAddr, OsError),
    /// The list may lack another host's containers.
    SharedFilesystem,
    /// The list names none of the live leases.
    OtherIds,
    /// The address may be up in a namespace that the caller may not enter.
    MayBeLive,
    Live,
    /// The address is up, and has no lease to free.
    Unleased,
    Obstacle,
    /// The entry is gone, or is not the one that was looked at.
    Changed,
}

/// The writes for one holder. If one of a lease file fails, the notes are left as they are.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Change {
    pub writes: Vec<Write>,
    pub event: Option<Event>,
}

/// A call may be killed between any two.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Write {
    CreateLease(IpAddr, AttachmentId),
    /// Swaps the file for a new one, to which no note written so far can apply.
    RenewLease(IpAddr, AttachmentId),
    RemoveLease(IpAddr),
    /// An address whose file this change has written gets that file's identity.
    SaveNote(Box<Record>),
    /// Lets a call that tries the address find that an attachment has a note on it.
    Link(IpAddr, Name),
    RemoveNote(Name),
    /// Leaves an empty note, so that the address is not leased without a survey.
    AskForSurvey(IpAddr),
    Remember(Remember),
    /// Lets the agent return the attachment's claims, up to the ADD that had this nonce.
    Tombstone(AttachmentId, Nonce),
}

impl Write {
    /// Saves `record`, under every name that it goes by.
    pub fn saving(record: Record) -> Vec<Self> {
        let (name, addresses) = (record.name(), Vec::from_iter(record.addresses()));
        let save = Self::SaveNote(record.into());
        match name {
            Some(owner @ Name::Owner(_)) => {
                let links = addresses.into_iter().map(|it| Self::Link(it, owner));
                [save].into_iter().chain(links).collect()
            }
            // The name may still be a link to some attachment's record.
            _ => name
                .map(Self::RemoveNote)
                .into_iter()
                .chain([save])
                .collect(),
        }
    }
}
