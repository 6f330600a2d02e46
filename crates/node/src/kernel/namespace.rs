//! Open namespaces and their identities.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::sync::LazyLock;

use nix::sched::{CloneFlags, setns};
use nix::sys::socket::getsockopt;
use nix::sys::statfs::{NSFS_MAGIC, fstatfs};
use nix::{getsockopt_impl, libc, sockopt_impl};

use crate::facts::Identity;

pub const OWN_NETWORK: &str = "/proc/self/ns/net";
pub const OWN_MOUNTS: &str = "/proc/self/ns/mnt";

/// The requests of ioctl_nsfs(2).
const NSIO: u8 = 0xb7;
const NS_GET_NSTYPE: u8 = 3;
const NS_GET_MNTNS_ID: u8 = 5;
const NS_GET_ID: u8 = 13;

sockopt_impl!(
    Cookie,
    GetOnly,
    libc::SOL_SOCKET,
    libc::SO_NETNS_COOKIE,
    u64
);

/// The id of this process's mount namespace, from Linux 6.11.
pub fn own_mounts_id() -> Option<u64> {
    static ID: LazyLock<Option<u64>> =
        LazyLock::new(|| id(&File::open(OWN_MOUNTS).ok()?, NS_GET_MNTNS_ID));
    *ID
}

/// The inode and id of this process's network namespace.
pub fn own_network() -> Option<(u64, Option<u64>)> {
    let file = File::open(OWN_NETWORK).ok()?;
    let cookie = || getsockopt(&UnixDatagram::unbound().ok()?, Cookie).ok();
    Some((
        file.metadata().ok()?.ino(),
        id(&file, NS_GET_ID).or_else(cookie),
    ))
}

/// When the inode of a namespace was made.
pub fn born(metadata: &Metadata) -> Option<u64> {
    let seconds = u64::try_from(metadata.ctime()).ok()?;
    let nanos = seconds
        .checked_mul(1_000_000_000)?
        .checked_add(metadata.ctime_nsec() as u64);
    nanos.filter(|&it| it > 0)
}

pub struct OpenNamespace {
    file: File,
    metadata: Metadata,
}

impl OpenNamespace {
    /// The network namespace at `path`, or `None` if what is there is something else.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        // Looking first, because opening a device can have effects.
        if !fs::metadata(path)?.is_file() {
            return Ok(None);
        }
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        if fstatfs(&file)?.filesystem_type() != NSFS_MAGIC {
            return Ok(None);
        }
        // Kernels before 4.11 cannot say, and the caller said that it is one.
        let kind = ask(&file, nix::request_code_none!(NSIO, NS_GET_NSTYPE));
        let is_network = kind.is_none_or(|(kind, _)| kind == libc::CLONE_NEWNET);
        let metadata = file.metadata()?;
        Ok(is_network.then_some(Self { file, metadata }))
    }

    pub fn inode(&self) -> u64 {
        self.metadata.ino()
    }

    pub fn identity(&self) -> Identity {
        // From Linux 5.14 a socket's cookie is the id that the ioctl gives from 6.18.
        let cookie = || getsockopt(&self.inside(UnixDatagram::unbound).ok()?, Cookie).ok();
        let id = id(&self.file, NS_GET_ID).or_else(cookie);
        Identity {
            inode: self.inode(),
            id,
            born: born(&self.metadata),
        }
    }

    /// Makes something, such as a socket, in this namespace.
    pub fn inside<T>(&self, make: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let enter = |file: &File| setns(file, CloneFlags::CLONE_NEWNET);
        let own = File::open(OWN_NETWORK)?;
        // A process that leaves its namespace may lack the right to return, so that is tried first.
        enter(&own)?;
        enter(&self.file)?;
        let made = make();
        enter(&own)?;
        made
    }
}

impl AsFd for OpenNamespace {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

fn id(file: &File, number: u8) -> Option<u64> {
    let (_, id) = ask(
        file,
        nix::request_code_read!(NSIO, number, size_of::<u64>()),
    )?;
    Some(id)
}

/// The call's return value, and what it wrote.
#[expect(unsafe_code, reason = "no safe wrapper exists for the nsfs ioctls")]
fn ask(file: &File, request: nix::sys::ioctl::ioctl_num_type) -> Option<(i32, u64)> {
    let mut answer: u64 = 0;
    // SAFETY: the file is on nsfs, where each of our requests writes one u64 at most.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), request, &raw mut answer) };
    (result >= 0).then_some((result, answer))
}
