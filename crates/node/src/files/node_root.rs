//! The node's own files, from a container.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, chroot};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};
use nix::unistd::fchdir;

/// The node's root, for a container that shares its processes.
pub const OF_FIRST_PROCESS: &str = "/proc/1/root";

/// A directory, as the node's first process would find it.
pub struct NodeDir(File);

impl NodeDir {
    /// An absolute link on the way must be followed from the node's root, and not the container's.
    pub fn open(path: &Path) -> io::Result<Self> {
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT);
        Ok(Self(
            openat2(File::open(OF_FIRST_PROCESS)?, path, how)?.into(),
        ))
    }

    /// Leads to it from this process, until it is dropped.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    /// Whether this process has the same directory at `own`.
    pub fn is(&self, own: &Path) -> bool {
        let both = self.0.metadata().ok().zip(own.metadata().ok());
        both.is_some_and(|(one, other)| (one.dev(), one.ino()) == (other.dev(), other.ino()))
    }
}

/// Does `work` with `root` as the whole process's root. The node's programs need its libraries, and
/// may be links to anywhere in it.
pub fn within<T>(root: &Path, work: impl FnOnce() -> T) -> io::Result<T> {
    let (own_root, own_dir) = (File::open("/")?, File::open(".")?);
    chroot(root)?;
    let done = std::env::set_current_dir("/").map(|()| work());
    fchdir(own_root)?;
    chroot(".")?;
    fchdir(own_dir)?;
    done
}
