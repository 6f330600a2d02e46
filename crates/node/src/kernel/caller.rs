//! Where this process runs, which decides what it can see.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use super::Inode;
use super::namespace::{OWN_MOUNTS, own_mounts_id, own_network};
use crate::facts::{MountNamespace, Recorder};

/// The inode of the machine's first user namespace.
const FIRST_USERS: u64 = 0xefff_fffd;

/// Reading the link is cheaper than following it.
fn inode(path: &str) -> Option<u64> {
    let link = fs::read_link(path).ok()?;
    link.to_str()?
        .split_once('[')?
        .1
        .strip_suffix(']')?
        .parse()
        .ok()
}

pub fn recorder() -> Option<Recorder> {
    static RECORDER: LazyLock<Option<Recorder>> = LazyLock::new(|| {
        let (network, network_id) = own_network()?;
        Some(Recorder {
            pids: inode("/proc/self/ns/pid")?,
            network,
            network_id,
        })
    });
    *RECORDER
}

/// Such a caller, like rootless podman, is always denied the rest of the machine.
pub fn is_in_user_namespace() -> bool {
    inode("/proc/self/ns/user").is_some_and(|users| users != FIRST_USERS)
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root() && !is_in_user_namespace()
}

/// Where the kernel gives no id, it has the form in which 0.1.0 noted it, so that those notes can
/// still prove a pod dead. `anchor` is the directory that was looked at.
pub fn mount_namespace(anchor: &Path) -> Option<MountNamespace> {
    own_mounts_id().map(MountNamespace::Id).or_else(|| {
        let directory = File::open(anchor).ok()?;
        let found = Inode::of(&directory).ok()?;
        let info = format!("/proc/self/fdinfo/{}", directory.as_raw_fd());
        let info = fs::read_to_string(info).ok()?;
        let mount = info.lines().find_map(|line| line.strip_prefix("mnt_id:"))?;
        Some(MountNamespace::Inode {
            inode: inode(OWN_MOUNTS)?,
            mount: mount.trim().parse().ok()?,
            device: found.device,
            directory: found.number,
            born: found.born,
        })
    })
}

/// Callers with the same view see the same, so that the survey of one stands for the others.
#[derive(Hash)]
pub struct View {
    mounts: Option<u64>,
    recorder: Option<Recorder>,
    root: Option<(u64, u64)>,
    capabilities: Option<u64>,
}

impl View {
    pub fn own() -> Self {
        Self {
            mounts: own_mounts_id().or_else(|| inode(OWN_MOUNTS)),
            recorder: recorder(),
            root: fs::metadata("/").ok().map(|root| (root.dev(), root.ino())),
            capabilities: rustix::thread::capabilities(None)
                .ok()
                .map(|sets| sets.effective.bits()),
        }
    }
}
