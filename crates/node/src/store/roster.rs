//! The roster: which lease directories of this node have addresses in which spans. It lets an ADD
//! find the networks that overlap its own without touching any other, which may be on a hung mount.
//!
//! A line is the first address, the last address and the directory. Every ADD checks that its own
//! line is there, so the file may be lost at any time.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use rustix::fs::{Mode, OFlags};

use super::dir::{self, Dir};
use super::notes;
use crate::pool::Span;

const OF_NODE: &str = "/run/podlease/roster";
/// No network's name begins with a dot.
const IN_DATA_DIR: &str = ".roster";

/// A longer roster is begun again, which drops the networks that are no longer used.
const MAX_FILE: usize = 64 << 10;

/// Dropping it ends its reservations.
pub struct Roster(File);

pub struct Line {
    pub span: Span,
    pub lease_dir: PathBuf,
}

impl Roster {
    pub fn of_node() -> io::Result<Self> {
        match Self::create(Path::new(OF_NODE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Dir::create(Path::new(OF_NODE).parent().unwrap_or(Path::new("/")), 0o755)?;
                Self::create(Path::new(OF_NODE))
            }
            opened => opened,
        }
    }

    pub fn of_data_dir(data_dir: &Path) -> io::Result<Self> {
        Self::create(&data_dir.join(notes::DIRECTORY).join(IN_DATA_DIR))
    }

    /// For a caller that changes nothing.
    pub fn lines_of_node() -> io::Result<Vec<Line>> {
        Self::open(Path::new(OF_NODE), OFlags::RDONLY)?.lines()
    }

    fn create(path: &Path) -> io::Result<Self> {
        Self::open(path, OFlags::RDWR | OFlags::APPEND | OFlags::CREATE)
    }

    fn open(path: &Path, access: OFlags) -> io::Result<Self> {
        let flags = access | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let file = rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?;
        Ok(Self(file.into()))
    }

    /// Tells `false` if another network's ADD is leasing `address` just now. It never waits.
    pub fn reserve(&self, address: IpAddr) -> bool {
        let byte = libc::flock {
            l_type: libc::F_WRLCK as _,
            l_whence: libc::SEEK_SET as _,
            l_start: (notes::fingerprint(&address) >> 2) as _,
            l_len: 1,
            l_pid: 0,
        };
        fcntl(&self.0, FcntlArg::F_OFD_SETLK(&byte)) != Err(Errno::EAGAIN)
    }

    pub fn lines(&self) -> io::Result<Vec<Line>> {
        Ok(parse(&dir::read_whole(&self.0, MAX_FILE)?))
    }

    pub fn add(&mut self, span: Span, lease_dir: &Path) -> io::Result<()> {
        let path = lease_dir.as_os_str().as_bytes();
        if path.contains(&b'\n') {
            return Err(ErrorKind::InvalidFilename.into());
        }
        let addresses = format!("{} {} ", span.first(), span.last());
        let line = [addresses.as_bytes(), path, b"\n"].concat();
        if self.0.metadata()?.len() > MAX_FILE.saturating_sub(line.len()) as u64 {
            self.0.set_len(0)?;
        }
        self.0.write_all(&line)
    }
}

pub fn parse(bytes: &[u8]) -> Vec<Line> {
    let line = |line: &[u8]| {
        let mut fields = line.splitn(3, |&byte| byte == b' ');
        let mut address = || str::from_utf8(fields.next()?).ok()?.parse().ok();
        Some(Line {
            span: Span::new(address()?, address()?)?,
            lease_dir: OsStr::from_bytes(fields.next()?).into(),
        })
    };
    bytes
        .split(|&byte| byte == b'\n')
        .filter_map(line)
        .collect()
}
