//! The runtime's plugin directory.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::executable::{self, Executable};
use super::step::{Reporter, Step};
use crate::{atomic_file, managed_file};

pub const PODLEASE: &str = "podlease";
pub const HOST_LOCAL: &str = "host-local";

/// In the same directory, so that a relative symlink keeps its meaning.
const ORIGINAL: &str = "host-local.original";

#[derive(Clone, Copy, PartialEq)]
pub enum Occupant {
    Nothing,
    /// Any version.
    Podlease,
    Other,
}

impl Occupant {
    pub fn of(path: &Path) -> Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let ours = match fs::metadata(path) {
            // What a copy in place leaves when it fails. It must not displace a kept original.
            Ok(file) if file.is_file() && file.len() == 0 => return Ok(Self::Nothing),
            Ok(file) if file.is_file() => executable::is_podlease(path),
            Ok(_) => bail!("{} is not a file", path.display()),
            Err(error) if error.kind() == ErrorKind::NotFound => match fs::read_link(path) {
                // From inside a container, a symlink's target on the host is out of sight.
                Ok(target) => Ok(target.ends_with(PODLEASE)),
                Err(_) => return Ok(Self::Nothing),
            },
            Err(error) => Err(error),
        };
        Ok(match ours.with_context(unreadable)? {
            true => Self::Podlease,
            false => Self::Other,
        })
    }
}

/// The directory, locked against other installers until this is dropped.
pub struct BinDir {
    path: PathBuf,
    handle: File,
}

impl BinDir {
    pub fn create(path: &Path) -> Result<Self> {
        managed_file::create_dir(path)
            .with_context(|| format!("cannot create {}", path.display()))?;
        Self::open(path)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let entries = fs::read_dir(path)?;
            let handle = File::open(path)?;
            handle.lock()?;
            // With the lock held, any of these is from an installer that was killed.
            for entry in entries.flatten() {
                if atomic_file::is_unfinished(&entry.file_name()) {
                    let _ = fs::remove_file(entry.path());
                }
            }
            let path = path.to_owned();
            Ok(Self { path, handle })
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn occupant(&self, name: &str) -> Result<Occupant> {
        Occupant::of(&self.path(name))
    }

    pub fn has_original(&self) -> Result<bool> {
        Ok(self.occupant(ORIGINAL)? == Occupant::Other)
    }

    /// Each name gets a copy of its own. Other installers write over host-local in place, and
    /// through a link they would overwrite `podlease` too.
    pub fn place(&self, name: &str, executable: &Executable, report: Reporter) -> Result<()> {
        let path = self.path(name);
        if managed_file::ensure(&path, executable.bytes(), 0o755)? {
            report(Step::installed(&path));
        }
        Ok(())
    }

    /// Gives host-local a second name. It has its own until podlease is renamed over it.
    pub fn keep_original(&self, report: Reporter) -> Result<()> {
        let (from, to) = (self.path(HOST_LOCAL), self.path(ORIGINAL));
        let copy = || match fs::read_link(&from) {
            Ok(target) => std::os::unix::fs::symlink(target, &to),
            Err(_) => {
                let file = File::open(&from)?;
                atomic_file::replace(&to, &file, file.metadata()?.mode() & 0o777)
            }
        };
        let keep = || {
            match fs::remove_file(&to) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
            // A link also keeps the owner, the label and the times, where one is allowed.
            fs::hard_link(&from, &to).or_else(|_| copy())
        };
        self.change(
            keep(),
            format!("kept the original as {}", to.display()),
            report,
        )
        .with_context(|| format!("cannot keep {} as {}", from.display(), to.display()))
    }

    pub fn restore_original(&self, report: Reporter) -> Result<()> {
        let path = self.path(HOST_LOCAL);
        let renamed = fs::rename(self.path(ORIGINAL), &path);
        self.change(renamed, format!("restored {}", path.display()), report)
            .with_context(|| format!("cannot restore {}", path.display()))
    }

    pub fn discard_original(&self, report: Reporter) -> Result<()> {
        self.remove(ORIGINAL, report)
    }

    pub fn remove(&self, name: &str, report: Reporter) -> Result<()> {
        let path = self.path(name);
        let removed = fs::remove_file(&path);
        self.change(removed, format!("removed {}", path.display()), report)
            .with_context(|| format!("cannot remove {}", path.display()))
    }

    /// Makes a change durable before the next one, which may depend on it.
    fn change(&self, made: io::Result<()>, what: String, report: Reporter) -> io::Result<()> {
        made?;
        self.handle.sync_all()?;
        report(Step::Changed(what));
        Ok(())
    }
}
