//! host-local's directory: a file per address that names its owner, and a cursor per range set.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::net::IpAddr;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::SystemTime;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag};
use nix::sys::statvfs::fstatvfs;
use nix::unistd::{AccessFlags, faccessat, linkat};

use super::Error;
use super::dir::{self, Dir};
use crate::cni::AttachmentId;
use crate::config::{self, Location};
use crate::facts::{File, FileId};
use crate::kernel::{self, Inode};

/// Room for the longest container id and an interface name.
const MAX_LEASE: u64 = 4352;
const MAX_CURSOR: usize = 64;

/// Where a lease is written first when an unnamed file will not do. Other programs that read the
/// directory pass over names like a cursor's.
const DRAFT: &str = "last_reserved_ip.draft";

pub fn path_of(location: &Location) -> PathBuf {
    location.data_dir.join(&location.network)
}

fn identify(inode: &Inode) -> FileId {
    let nanos = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH)
            .map_or(0, |since| since.as_nanos() as u64)
    };
    FileId {
        inode: inode.number,
        born: inode.born.map(nanos),
        modified: nanos(inode.modified),
    }
}

pub struct LeaseDir {
    dir: Dir,
    path: PathBuf,
}

impl LeaseDir {
    pub fn new(dir: Dir, path: PathBuf) -> Self {
        Self { dir, path }
    }

    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    fn failure(&self, action: &'static str, address: IpAddr, cause: io::Error) -> Error {
        Error::io(action, self.path.join(address.to_string()), cause)
    }

    pub fn check_writable(&self) -> Result<(), Error> {
        let checked =
            faccessat(&self.dir, ".", AccessFlags::W_OK, AtFlags::empty()).and_then(|()| {
                kernel::why_full(&fstatvfs(&self.dir)?).map_or(Ok(()), |_| Err(Errno::ENOSPC))
            });
        checked.map_err(|errno| Error::io("write to", &self.path, errno.into()))
    }

    pub fn has(&self, address: IpAddr) -> io::Result<bool> {
        Ok(self.dir.stat(&address.to_string())?.is_some())
    }

    pub fn file(&self, address: IpAddr) -> Option<File> {
        self.file_named(&address.to_string(), false)
    }

    /// Reads nothing of the file.
    pub fn identify(&self, address: IpAddr) -> io::Result<FileId> {
        let file = self.dir.file(&address.to_string(), OFlag::O_PATH)?;
        Ok(identify(&Inode::of(&file)?))
    }

    fn file_named(&self, name: &str, is_regular: bool) -> Option<File> {
        match self.read(name, is_regular) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.unwrap_or_else(|error| File::Unreadable(error.into()))),
        }
    }

    fn read(&self, name: &str, is_regular: bool) -> io::Result<File> {
        if !is_regular && !dir::is_regular(&self.dir.stat(name)?.ok_or(ErrorKind::NotFound)?) {
            return Ok(File::Odd);
        }
        let file = self.dir.file(name, OFlag::O_RDONLY)?;
        let inode = Inode::of(&file)?;
        let content = dir::read_start(&file, inode.size.min(MAX_LEASE) as usize)?;
        let id = identify(&inode);
        Ok(parse_owner(&content).map_or(File::Blank(id), |owner| File::Lease(owner, id)))
    }

    pub fn scan(&self) -> Result<BTreeMap<IpAddr, File>, Error> {
        self.scan_knowing(BTreeMap::new())
    }

    /// Opens only the files that are not `known`.
    pub fn scan_knowing(
        &self,
        mut known: BTreeMap<IpAddr, File>,
    ) -> Result<BTreeMap<IpAddr, File>, Error> {
        let names = self
            .dir
            .names()
            .map_err(|error| Error::io("read", &self.path, error))?;
        let read = |(name, is_regular): &(String, bool)| {
            let address = address_named(name)?;
            let known = known.remove(&address).filter(|_| *is_regular);
            Some((
                address,
                known.or_else(|| self.file_named(name, *is_regular))?,
            ))
        };
        Ok(names.iter().filter_map(read).collect())
    }

    /// The file appears whole or not at all, and never replaces another.
    pub fn create(&self, address: IpAddr, owner: &AttachmentId) -> Result<FileId, Error> {
        let name = address.to_string();
        let unnamed = self.write(".", OFlag::O_TMPFILE, owner).and_then(|file| {
            let id = identify(&Inode::of(&file)?);
            linkat(&file, "", &self.dir, name.as_str(), AtFlags::AT_EMPTY_PATH)?;
            Ok(id)
        });
        let link_or_rename = || match self.dir.link(DRAFT, &name) {
            // That is how a filesystem without hard links refuses.
            Err(error)
                if error.kind() == ErrorKind::PermissionDenied
                    && self.dir.stat(&name)?.is_none() =>
            {
                self.dir.rename(DRAFT, &name)
            }
            linked => linked,
        };
        // Besides some filesystems, kernels before 6.10 refuse the above to a rootless caller.
        let created = unnamed.or_else(|_| self.by_draft(owner, link_or_rename));
        created.map_err(|error| self.failure("create", address, error))
    }

    /// Swaps a lease for a new file, to which no note written so far can apply.
    pub fn renew(&self, address: IpAddr, owner: &AttachmentId) -> Result<FileId, Error> {
        let renewed = self.by_draft(owner, || self.dir.rename(DRAFT, &address.to_string()));
        renewed.map_err(|error| self.failure("renew", address, error))
    }

    fn by_draft(
        &self,
        owner: &AttachmentId,
        publish: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<FileId> {
        self.dir.remove(DRAFT)?;
        let published = self
            .write(DRAFT, OFlag::O_CREAT | OFlag::O_EXCL, owner)
            .and_then(|file| {
                // The kernel's own time is too coarse to tell this file from one written just before.
                file.set_modified(SystemTime::now())?;
                let id = identify(&Inode::of(&file)?);
                publish().map(|()| id)
            });
        self.remove_draft();
        published
    }

    fn write(&self, name: &str, flags: OFlag, owner: &AttachmentId) -> io::Result<fs::File> {
        let mut file = self.dir.file(name, OFlag::O_WRONLY | flags)?;
        file.write_all(owner.lease_content().as_bytes())?;
        Ok(file)
    }

    /// A draft that cannot be removed is no lease, and the next scan tries again.
    pub fn remove_draft(&self) {
        let _ = self.dir.remove(DRAFT);
    }

    pub fn remove(&self, address: IpAddr) -> Result<(), Error> {
        self.dir
            .remove(&address.to_string())
            .map_err(|error| self.failure("remove", address, error))
    }

    pub fn cursor(&self, set: usize) -> Option<IpAddr> {
        let name = cursor_name(set);
        let stat = self.dir.stat(&name).ok()?.filter(dir::is_regular)?;
        let file = self.dir.file(&name, OFlag::O_RDONLY).ok()?;
        let content = dir::read_start(&file, dir::size_within(&stat, MAX_CURSOR)).ok()?;
        config::parse_address(str::from_utf8(&content).ok()?)
    }

    /// In place: on ext4, emptying a file or renaming over one forces a flush.
    pub fn set_cursor(&self, set: usize, address: IpAddr) -> io::Result<()> {
        let (name, text) = (cursor_name(set), address.to_string());
        let earlier = self.dir.stat(&name)?;
        if earlier.is_some_and(|stat| !dir::is_regular(&stat)) {
            return Ok(());
        }
        let file = self.dir.file(&name, OFlag::O_WRONLY | OFlag::O_CREAT)?;
        file.write_all_at(text.as_bytes(), 0)?;
        if earlier.is_some_and(|stat| dir::size_within(&stat, MAX_CURSOR) > text.len()) {
            file.set_len(text.len() as u64)?;
        }
        Ok(())
    }
}

fn cursor_name(set: usize) -> String {
    format!("last_reserved_ip.{set}")
}

/// Only the one spelling that host-local gives an address makes it taken. IPv4 parses in no other.
pub fn address_named(name: &str) -> Option<IpAddr> {
    name.parse()
        .ok()
        .filter(|address: &IpAddr| address.is_ipv4() || address.to_string() == name)
}

/// As for host-local, content of any other form is an id that no DEL will match.
pub fn parse_owner(content: &[u8]) -> Option<AttachmentId> {
    let text = String::from_utf8_lossy(content);
    let text = text.trim();
    if text.chars().all(|c| c == '\0' || c.is_whitespace()) {
        return None;
    }
    let (container, ifname) = text
        .split_once("\r\n")
        .map_or((text, None), |(id, name)| (id, Some(name)));
    Some(AttachmentId {
        container: container.to_owned(),
        ifname: ifname.map(str::to_owned),
    })
}
