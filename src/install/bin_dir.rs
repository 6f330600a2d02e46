//! The runtime's plugin directory.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::step::{Reporter, Step};
use crate::config::listing::entries;
use crate::files::executable::Executable;
use crate::files::occupant::{HOST_LOCAL, Occupant};
use crate::files::{atomic, managed};

/// In the same directory, so that a relative symlink keeps its meaning.
pub const ORIGINAL: &str = "host-local.original";

/// A link on its way to that name. Only the holder of the lock makes one.
const UNFINISHED_LINK: &str = ".host-local.original.new";

const PROGRAM_MODE: u32 = 0o755;

/// What the chart has done to a node, so that other values can undo that and nothing else.
#[derive(Clone, Copy)]
pub enum Receipt {
    Swap,
    /// It holds the config as it was installed.
    Config,
    /// The node had no podlease until the chart put it there for cluster-wide pools.
    Plugin,
}

/// The directory, locked against other installers until this is dropped.
pub struct BinDir {
    path: PathBuf,
    handle: File,
}

impl BinDir {
    pub fn create(path: &Path) -> Result<Self> {
        managed::create_dir(path).with_context(|| format!("cannot create {}", path.display()))?;
        Self::open(path)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let entries = fs::read_dir(path)?;
            let handle = File::open(path)?;
            handle.lock()?;
            // With the lock held, any of these is from an installer that was killed.
            for entry in entries.flatten() {
                let name = entry.file_name();
                if atomic::is_unfinished(&name) || name == UNFINISHED_LINK {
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

    pub fn has_copy(&self, name: &str, executable: &Executable) -> bool {
        managed::has(&self.path(name), executable.bytes(), PROGRAM_MODE)
    }

    /// Each name gets a copy of its own. Other installers write over host-local in place, and
    /// through a link they would overwrite `podlease` too.
    pub fn place(&self, name: &str, executable: &Executable, report: Reporter) -> Result<()> {
        let path = self.path(name);
        if managed::ensure(&path, executable.bytes(), PROGRAM_MODE)? {
            report(Step::installed(&path));
        }
        Ok(())
    }

    /// Gives host-local a second name. It has its own until podlease is renamed over it.
    pub fn keep_original(&self, report: Reporter) -> Result<()> {
        let (from, to) = (self.path(HOST_LOCAL), self.path(ORIGINAL));
        let copy = || match fs::read_link(&from) {
            Ok(target) => symlink(target, &to),
            Err(_) => {
                let file = File::open(&from)?;
                atomic::replace(&to, &file, file.metadata()?.mode() & 0o777)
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

    /// k3s links each plugin to a binary that serves them all, and that binary's own name too. An
    /// upgrade moves the links that it knows, and the older binary may be removed. Ours must follow.
    pub fn follow_upgrade(&self, report: Reporter) -> Result<()> {
        let path = self.path(ORIGINAL);
        let upgraded = || {
            let kept = fs::read_link(&path).ok()?;
            let name = kept.file_name().filter(|name| *name != HOST_LOCAL)?;
            let current = fs::read_link(self.path.join(name)).ok()?;
            // A link to the binary's name in this directory follows by itself.
            let is_moved = current.ends_with(name) && current != kept;
            (is_moved && !self.is_in_here(&kept)).then_some(current)
        };
        let Some(target) = upgraded() else {
            return Ok(());
        };
        let what = format!("linked {} to {}", path.display(), target.display());
        self.change(self.relink(&path, &target), what, report)
            .with_context(|| format!("cannot link {} to {}", path.display(), target.display()))
    }

    fn relink(&self, path: &Path, target: &Path) -> io::Result<()> {
        let unfinished = self.path(UNFINISHED_LINK);
        symlink(target, &unfinished)?;
        fs::rename(unfinished, path)
    }

    /// Whether a link to `target` leads to a name in this directory.
    fn is_in_here(&self, target: &Path) -> bool {
        let real = |dir: &Path| fs::canonicalize(dir).ok();
        self.path.join(target).parent().and_then(real) == real(&self.path)
    }

    /// The target of the kept original, if that is a link to a file that is known to be gone.
    pub fn lost_original(&self) -> Result<Option<PathBuf>> {
        let path = self.path(ORIGINAL);
        let Some(target) = fs::read_link(&path).ok().filter(|_| !path.exists()) else {
            return Ok(None);
        };
        // From inside a container, every link that leaves the directory seems broken.
        let leads_out = |link: &PathBuf| {
            link.exists() && fs::read_link(link).is_ok_and(|to| !self.is_in_here(&to))
        };
        let ends_here = self.is_in_here(&target) && !self.path.join(&target).is_symlink();
        let is_in_sight = ends_here || entries(&self.path)?.iter().any(leads_out);
        Ok(is_in_sight.then_some(target))
    }

    pub fn restore_original(&self, report: Reporter) -> Result<()> {
        let path = self.path(HOST_LOCAL);
        let renamed = fs::rename(self.path(ORIGINAL), &path);
        self.change(renamed, format!("restored {}", path.display()), report)
            .with_context(|| format!("cannot restore {}", path.display()))?;
        if let Some(target) = fs::read_link(&path).ok().filter(|_| !path.exists()) {
            report(Step::Remark(format!(
                "it is a link to {}, which cannot be seen from here; no pod can start unless the node has that file",
                target.display()
            )));
        }
        Ok(())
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

    /// Its content, if there is one.
    pub fn receipt(&self, receipt: Receipt) -> Result<Option<Vec<u8>>> {
        let path = self.path_of(receipt);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => (read.map(Some)).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    pub fn keep_receipt(&self, receipt: Receipt, content: &[u8]) -> Result<()> {
        managed::ensure(&self.path_of(receipt), content, 0o644).map(drop)
    }

    pub fn drop_receipt(&self, receipt: Receipt) -> Result<()> {
        let path = self.path_of(receipt);
        // The directory may be read-only, which is no fault while there is nothing to remove.
        if !path.exists() {
            return Ok(());
        }
        (fs::remove_file(&path).and_then(|()| self.handle.sync_all()))
            .with_context(|| format!("cannot remove {}", path.display()))
    }

    fn path_of(&self, receipt: Receipt) -> PathBuf {
        self.path(match receipt {
            Receipt::Swap => ".podlease-chart-swap",
            Receipt::Config => ".podlease-chart-config",
            Receipt::Plugin => ".podlease-chart-plugin",
        })
    }

    /// Makes a change durable before the next one, which may depend on it.
    fn change(&self, made: io::Result<()>, what: String, report: Reporter) -> io::Result<()> {
        made?;
        self.handle.sync_all()?;
        report(Step::Changed(what));
        Ok(())
    }
}
