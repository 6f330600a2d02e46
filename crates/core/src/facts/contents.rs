//! A store's files as they were read, before anything is made of them.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use siphasher::sip128::SipHasher13;

use super::{OsError, Record, Time};
use crate::cni::AttachmentId;

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Contents {
    pub files: BTreeMap<IpAddr, File>,
    pub notes: BTreeMap<Name, Note>,
}

/// What has an address for its name in the lease directory.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum File {
    Lease(AttachmentId, FileId),
    /// Empty or full of NULs, as a crash of host-local or a power cut leaves it.
    Blank(FileId),
    /// A directory, a symlink, a FIFO or a device.
    Odd,
    Unreadable(OsError),
}

/// Tells a lease file from a later one with the same name and content.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileId {
    pub inode: u64,
    /// Nanoseconds since 1970, like `modified`.
    pub born: Option<u64>,
    pub modified: u64,
}

impl FileId {
    /// True also after `touch`, which keeps the inode, and after `cp -a`, which keeps the time.
    pub fn is_same_file(self, other: Self) -> bool {
        self.modified == other.modified
            || self.born.is_some() && (self.inode, self.born) == (other.inode, other.born)
    }

    pub fn modified(self) -> Time {
        Time::from_millis(self.modified / 1_000_000)
    }
}

/// A name in the directory of records.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// A hash, since container ids are too long for file names.
    Owner(u128),
    Address(IpAddr),
}

impl Name {
    pub fn of(owner: &AttachmentId) -> Self {
        let content = owner.lease_content();
        Self::Owner(SipHasher13::new().hash(content.as_bytes()).as_u128())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Owner(hash) => write!(f, "{hash:032x}"),
            Self::Address(address) => address.fmt(f),
        }
    }
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub enum Note {
    /// The record that is filed under this name.
    Record(Box<Record>),
    /// A request for a survey.
    Empty,
    /// A link to an attachment's record, or a note that is torn.
    Other,
    Unreadable(OsError),
}
