//! Open namespaces and their identities.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::OnceLock;

use nix::libc;
use nix::sched::{CloneFlags, setns};
use nix::sys::statfs::{NSFS_MAGIC, fstatfs};
use serde::{Deserialize, Serialize};

pub const OWN_NETWORK: &str = "/proc/self/ns/net";
pub const OWN_MOUNTS: &str = "/proc/self/ns/mnt";

/// The requests of ioctl_nsfs(2).
const NSIO: u8 = 0xb7;
const NS_GET_NSTYPE: u8 = 3;
const NS_GET_MNTNS_ID: u8 = 5;
const NS_GET_ID: u8 = 13;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// Passes to a new namespace as soon as this one is gone.
    pub inode: u64,
    /// Never reused within a boot. Network namespaces have one from Linux 6.18.
    pub id: Option<u64>,
}

impl Identity {
    pub fn may_be(self, other: Self) -> bool {
        self.inode == other.inode && self.id.zip(other.id).is_none_or(|(a, b)| a == b)
    }
}

pub struct Namespace {
    file: File,
    inode: u64,
}

impl Namespace {
    /// The network namespace at `path`, or `None` if what is there is something else.
    pub fn open_network(path: &Path) -> io::Result<Option<Self>> {
        // Looking first, because opening a device can have effects.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Ok(None);
        }
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        if fstatfs(&file)?.filesystem_type() != NSFS_MAGIC {
            return Ok(None);
        }
        let namespace = Self {
            file,
            inode: metadata.ino(),
        };
        // Kernels before 4.11 cannot say, and the caller said that it is one.
        let kind = namespace.ask(nix::request_code_none!(NSIO, NS_GET_NSTYPE));
        Ok(kind
            .is_none_or(|(kind, _)| kind == libc::CLONE_NEWNET)
            .then_some(namespace))
    }

    /// The id of this process's mount namespace, from Linux 6.11.
    pub fn own_mounts_id() -> Option<u64> {
        static ID: OnceLock<Option<u64>> = OnceLock::new();
        *ID.get_or_init(|| {
            let file = File::open(OWN_MOUNTS).ok()?;
            Self { file, inode: 0 }.id(NS_GET_MNTNS_ID)
        })
    }

    pub fn identity(&self) -> Identity {
        Identity {
            inode: self.inode,
            id: self.id(NS_GET_ID),
        }
    }

    /// Moves the calling thread into this network namespace.
    pub fn enter(&self) -> io::Result<()> {
        Ok(setns(&self.file, CloneFlags::CLONE_NEWNET)?)
    }

    fn id(&self, number: u8) -> Option<u64> {
        let (_, id) = self.ask(nix::request_code_read!(NSIO, number, size_of::<u64>()))?;
        Some(id)
    }

    /// The call's return value, and what it wrote.
    #[expect(unsafe_code, reason = "no safe wrapper exists for the nsfs ioctls")]
    fn ask(&self, request: nix::sys::ioctl::ioctl_num_type) -> Option<(i32, u64)> {
        let mut answer: u64 = 0;
        // SAFETY: the file is on nsfs, where each of our requests writes one u64 at most.
        let result = unsafe { libc::ioctl(self.file.as_raw_fd(), request, &raw mut answer) };
        (result >= 0).then_some((result, answer))
    }
}
