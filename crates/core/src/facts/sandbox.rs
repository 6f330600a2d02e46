//! What ADD notes of a pod's network namespace, so that a later call can look for it.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// The kernel's random id for one boot.
#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct BootId(pub String);

/// A network namespace that was seen to exist, other than the caller's own.
///
/// With neither `mounts` nor `directory`, the path can show life but never death.
#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sandbox {
    pub path: String,
    pub identity: Identity,
    /// The mount namespace from which the path was seen.
    #[serde(rename = "vantage", skip_serializing_if = "Option::is_none")]
    pub mounts: Option<MountNamespace>,
    /// The directory that holds the name. 0.1.0 noted neither this nor the following.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directory: Option<Directory>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Directory>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorder: Option<Recorder>,
}

impl Sandbox {
    /// One that can show life, but never death.
    pub fn sign_of_life(path: String, identity: Identity) -> Self {
        Self {
            path,
            identity,
            mounts: None,
            directory: None,
            parent: None,
            recorder: None,
        }
    }

    pub fn can_show_death(&self) -> bool {
        self.mounts.is_some() || self.directory.is_some()
    }
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Passes to a new namespace as soon as this one is gone.
    pub inode: u64,
    /// Never reused within a boot. There is none before Linux 5.14.
    pub id: Option<u64>,
    /// When the inode was made. That stays the same for as long as it is bound, and needs no opening.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub born: Option<u64>,
}

impl Identity {
    /// That of a namespace that could not be opened. It may be any.
    pub const UNKNOWN: Self = Self {
        inode: 0,
        id: None,
        born: None,
    };

    pub fn may_be(self, other: Self) -> bool {
        [self, other].contains(&Self::UNKNOWN)
            || self.inode == other.inode && self.id.zip(other.id).is_none_or(|(a, b)| a == b)
    }

    pub fn is(self, other: Self) -> bool {
        let has_more_than_inode =
            self.id.and(other.id).is_some() || self.born.is_some() && self.born == other.born;
        self.may_be(other) && has_more_than_inode
    }
}

/// Tells a directory from any other in this boot. tmpfs reuses device and inode numbers.
#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Directory {
    /// Device, inode, and birth in nanoseconds.
    Born(u64, u64, u64),
    /// Device and file handle, where there is no time of birth.
    Handle(u64, Vec<u8>),
    /// `/proc`, by the inode of the PID namespace that it shows.
    Processes(u64),
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MountNamespace {
    Id(u64),
    /// How 0.1.0 noted one before Linux 6.11: by its inode, and by a directory as mounted in it.
    Inode {
        inode: u64,
        mount: u64,
        device: u64,
        directory: u64,
        born: Option<SystemTime>,
    },
}

/// The inodes of the namespaces in which a call ran. They decide which processes and links it saw.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recorder {
    pub pids: u64,
    pub network: u64,
    pub network_id: Option<u64>,
}

impl Recorder {
    /// The machine's first PID namespace, from which every process is seen.
    pub const FIRST_PIDS: u64 = 0xefff_fffc;

    pub fn network(self) -> Identity {
        Identity {
            inode: self.network,
            id: self.network_id,
            born: None,
        }
    }
}
