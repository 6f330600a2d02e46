//! What tells one file from another. `std` has the time of birth only with glibc.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statat, statx};
use rustix::io::Errno;

#[derive(Debug, PartialEq)]
pub struct Inode {
    pub device: u64,
    pub number: u64,
    pub size: u64,
    pub modified: SystemTime,
    /// Not every filesystem keeps it.
    pub born: Option<SystemTime>,
}

impl Inode {
    pub fn of(file: impl AsFd) -> io::Result<Self> {
        Self::look_up(file.as_fd(), Path::new(""), AtFlags::EMPTY_PATH)
    }

    /// Follows a symlink.
    pub fn at(path: &Path) -> io::Result<Self> {
        Self::look_up(CWD, path, AtFlags::empty())
    }

    fn look_up(from: BorrowedFd<'_>, path: &Path, flags: AtFlags) -> io::Result<Self> {
        let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME;
        let found = match statx(from, path, flags, wanted) {
            // The kernel is older than 4.11, or a seccomp filter refuses the call.
            Err(Errno::NOSYS) => return Self::without_birth(from, path, flags),
            found => found?,
        };
        let has_birth = found.stx_mask & StatxFlags::BTIME.bits() != 0;
        Ok(Self {
            device: makedev(found.stx_dev_major, found.stx_dev_minor),
            number: found.stx_ino,
            size: found.stx_size,
            modified: time(found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec.into()),
            born: has_birth.then(|| time(found.stx_btime.tv_sec, found.stx_btime.tv_nsec.into())),
        })
    }

    fn without_birth(from: BorrowedFd<'_>, path: &Path, flags: AtFlags) -> io::Result<Self> {
        let found = statat(from, path, flags)?;
        Ok(Self {
            device: found.st_dev,
            number: found.st_ino,
            size: found.st_size as u64,
            // Its type is signed on some architectures.
            modified: time(found.st_mtime, found.st_mtime_nsec as _),
            born: None,
        })
    }
}

/// A time before 1970 counts as the start of that year.
fn time(seconds: i64, nanos: u64) -> SystemTime {
    let since = u64::try_from(seconds).map(Duration::from_secs);
    let since = since.map_or(Duration::ZERO, |it| it + Duration::from_nanos(nanos));
    UNIX_EPOCH.checked_add(since).unwrap_or(UNIX_EPOCH)
}

#[cfg(all(test, target_env = "gnu"))]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    /// 0.1.0 wrote what `std` told it into its notes.
    #[test]
    #[expect(clippy::disallowed_methods, reason = "this test runs only with glibc")]
    fn it_agrees_with_std() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "lease").unwrap();
        // The second has no time of birth.
        for path in [file.path(), Path::new("/proc/sys")] {
            let open = std::fs::File::open(path).unwrap();
            let by_std = open.metadata().unwrap();
            let mut expected = Inode {
                device: by_std.dev(),
                number: by_std.ino(),
                size: by_std.len(),
                modified: by_std.modified().unwrap(),
                born: by_std.created().ok(),
            };
            assert_eq!(Inode::at(path).unwrap(), expected);
            assert_eq!(Inode::of(&open).unwrap(), expected);
            expected.born = None;
            let without = Inode::without_birth(CWD, path, AtFlags::empty());
            assert_eq!(without.unwrap(), expected);
        }
    }
}
