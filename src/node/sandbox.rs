//! The evidence that ADD records of a pod's network namespace, and what becomes of it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::namespace::{Identity, Namespace, OWN_MOUNTS, OWN_NETWORK};

/// A network namespace that was seen to exist, other than the plugin's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    pub path: String,
    pub identity: Identity,
    /// Where the path's absence would mean something. Without it, only its presence counts.
    pub vantage: Option<Vantage>,
}

pub enum Fate {
    Exists,
    /// The path names it no longer, seen from where it once did.
    Gone,
    /// Not visible from here, which proves nothing.
    OutOfSight,
}

impl Sandbox {
    pub fn observe(path: &str) -> Option<Self> {
        let identity = Namespace::open_network(Path::new(path)).ok()??.identity();
        if fs::metadata(OWN_NETWORK).ok()?.ino() == identity.inode {
            return None;
        }
        let vantage = anchor_of(Path::new(path)).and_then(Vantage::here);
        Some(Self {
            path: path.to_owned(),
            identity,
            vantage,
        })
    }

    /// Meaningful only within the boot in which the sandbox was observed.
    pub fn fate(&self) -> Fate {
        let path = Path::new(&self.path);
        match Namespace::open_network(path) {
            Ok(Some(found)) if found.identity().may_be(self.identity) => return Fate::Exists,
            Ok(_) => {}
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(_) => return Fate::OutOfSight,
        }
        match self.vantage.as_ref().zip(anchor_of(path)) {
            Some((vantage, anchor)) if vantage.is_here(anchor) => Fate::Gone,
            _ => Fate::OutOfSight,
        }
    }
}

/// The directory that outlasts the namespace at `path`. There is none for a path that means
/// something else to each process, or names a descriptor, which may close while the pod runs on.
fn anchor_of(path: &Path) -> Option<&Path> {
    if path.is_relative() || path.starts_with("/dev") && !path.starts_with("/dev/shm") {
        return None;
    }
    let Ok(in_proc) = path.strip_prefix("/proc") else {
        return path.parent();
    };
    let names_a_process = in_proc.to_str()?.starts_with(|c: char| c.is_ascii_digit());
    (names_a_process && path.ends_with("ns/net")).then_some(Path::new("/proc"))
}

/// A mount namespace, from which paths were looked at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Vantage {
    Id(u64),
    /// For kernels without ids. A new container often inherits the inode number of the last one's
    /// namespace, so the directory that was looked at must be the same one too.
    Inode {
        inode: u64,
        mount: u64,
        device: u64,
        directory: u64,
        born: Option<SystemTime>,
    },
}

impl Vantage {
    pub fn here(anchor: &Path) -> Option<Self> {
        Namespace::own_mounts_id()
            .map(Self::Id)
            .or_else(|| Self::by_inode(anchor))
    }

    pub fn is_here(&self, anchor: &Path) -> bool {
        Self::here(anchor).as_ref() == Some(self)
    }

    /// A number for this mount namespace that is cheap to get, but on older kernels may be reused.
    pub fn number() -> Option<u64> {
        Namespace::own_mounts_id().or_else(|| Some(fs::metadata(OWN_MOUNTS).ok()?.ino()))
    }

    fn by_inode(anchor: &Path) -> Option<Self> {
        let directory = File::open(anchor).ok()?;
        let metadata = directory.metadata().ok()?;
        let info =
            fs::read_to_string(format!("/proc/self/fdinfo/{}", directory.as_raw_fd())).ok()?;
        let mount = info.lines().find_map(|line| line.strip_prefix("mnt_id:"))?;
        Some(Self::Inode {
            inode: fs::metadata(OWN_MOUNTS).ok()?.ino(),
            mount: mount.trim().parse().ok()?,
            device: metadata.dev(),
            directory: metadata.ino(),
            born: metadata.created().ok(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_lasts_as_long_as_its_pod_can_prove_it_gone() {
        for (path, anchor) in [
            ("/var/run/netns/cni-1", Some("/var/run/netns")),
            ("/proc/41/ns/net", Some("/proc")),
            ("/proc/41/task/42/ns/net", Some("/proc")),
            ("/proc/41/fd/3", None),
            ("/proc/self/fd/3", None),
            ("/proc/thread-self/ns/net", None),
            ("/dev/fd/3", None),
            ("netns/pod", None),
        ] {
            assert_eq!(anchor_of(Path::new(path)), anchor.map(Path::new), "{path}");
        }
    }
}
