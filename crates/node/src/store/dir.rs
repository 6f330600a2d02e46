//! An open directory. Names resolve against it, wherever its path leads later, and no entry is
//! followed or waited for.

use std::fs::{DirBuilder, File, FileTimes};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, renameat};
use nix::libc;
use nix::sys::stat::{FileStat, Mode, fstat, fstatat};
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};
use rustix::fs::RawDir;
use serde::{Deserialize, Serialize};

/// Longer than the tick of any filesystem's clock.
const BACKDATE: Duration = Duration::from_secs(2);

/// A directory's inode and times. Any change to its entries changes it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub inode: u64,
    pub seconds: i64,
    pub nanos: i64,
    /// Unlike the modification time, it cannot be brought back from a backup.
    pub ctime: Option<(i64, i64)>,
}

impl From<FileStat> for Version {
    fn from(stat: FileStat) -> Self {
        Self {
            inode: stat.st_ino,
            seconds: stat.st_mtime,
            nanos: stat.st_mtime_nsec,
            ctime: Some((stat.st_ctime, stat.st_ctime_nsec)),
        }
    }
}

pub fn is_regular(stat: &FileStat) -> bool {
    stat.st_mode & libc::S_IFMT == libc::S_IFREG
}

pub struct Dir(File);

impl Dir {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options()
            .read(true)
            .custom_flags(libc::O_DIRECTORY)
            .open(path)
            .map(Self)
    }

    pub fn create(path: &Path, mode: u32) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(mode).create(path)
    }

    pub fn subdirectory(&self, name: &str) -> io::Result<Self> {
        self.file(name, OFlag::O_RDONLY | OFlag::O_DIRECTORY)
            .map(Self)
    }

    /// Opens `name`. If `flags` create it, it is private to its owner.
    pub fn file(&self, name: &str, flags: OFlag) -> io::Result<File> {
        let mode = Mode::S_IRUSR | Mode::S_IWUSR;
        let always = OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
        // Noting the time of a read would cost a write. Only the file's owner may forgo it.
        let opened = match openat(&self.0, name, flags | always | OFlag::O_NOATIME, mode) {
            Err(Errno::EPERM) => openat(&self.0, name, flags | always, mode),
            opened => opened,
        };
        Ok(opened?.into())
    }

    pub fn stat(&self, name: &str) -> io::Result<Option<FileStat>> {
        match fstatat(&self.0, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
            Err(Errno::ENOENT) => Ok(None),
            other => Ok(Some(other?)),
        }
    }

    pub fn link(&self, existing: &str, new: &str) -> io::Result<()> {
        Ok(linkat(&self.0, existing, &self.0, new, AtFlags::empty())?)
    }

    pub fn rename(&self, old: &str, new: &str) -> io::Result<()> {
        Ok(renameat(&self.0, old, &self.0, new)?)
    }

    /// Succeeds if `name` is gone already.
    pub fn remove(&self, name: &str) -> io::Result<()> {
        match unlinkat(&self.0, name, UnlinkatFlags::NoRemoveDir) {
            Err(Errno::ENOENT) => Ok(()),
            other => Ok(other?),
        }
    }

    /// The entries whose names are UTF-8, as all that matter are. Each comes with whether it is
    /// known to be a regular file. nix's iterator would take an error for the end of the directory.
    pub fn names(&self) -> io::Result<Vec<(String, bool)>> {
        let listed = self.file(".", OFlag::O_RDONLY | OFlag::O_DIRECTORY)?;
        let mut buffer = Vec::with_capacity(32 << 10);
        let mut entries = RawDir::new(listed, buffer.spare_capacity_mut());
        let mut names = Vec::new();
        while let Some(entry) = entries.next().transpose()? {
            let name = entry.file_name().to_str().map(str::to_owned);
            names.extend(name.map(|name| (name, entry.file_type().is_file())));
        }
        Ok(names)
    }

    pub fn version(&self) -> io::Result<Version> {
        Ok(fstat(&self.0)?.into())
    }

    /// Moves the modification time into the past, so that even a change within this tick of the
    /// kernel's coarse clock moves it again.
    pub fn backdate(&self) -> io::Result<Version> {
        let past = SystemTime::now()
            .checked_sub(BACKDATE)
            .ok_or(ErrorKind::InvalidInput)?;
        self.0.set_times(FileTimes::new().set_modified(past))?;
        self.version()
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Up to `length` bytes from the start of a regular file.
pub fn read_start(file: &File, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let mut filled = 0;
    while filled < length {
        match file.read_at(&mut bytes[filled..], filled as u64)? {
            0 => break,
            count => filled += count,
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

/// The content of a regular file, or its first `limit` bytes.
pub fn read_whole(file: &File, limit: usize) -> io::Result<Vec<u8>> {
    read_start(file, size_within(&fstat(file)?, limit))
}

/// A size from `stat`, but no more than `limit`.
pub fn size_within(stat: &FileStat, limit: usize) -> usize {
    usize::try_from(stat.st_size).map_or(limit, |size| size.min(limit))
}
