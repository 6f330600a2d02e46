//! Putting the original host-local back, unless that would strand a pod.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::bin_dir::{BinDir, ORIGINAL, Receipt};
use super::plugins::Supported;
use super::references::{self, Reference};
use super::{BEYOND_HOST_LOCAL, Declined, Reporter, Step};
use crate::config::file::K3S_CONF_DIR;
use crate::files::occupant::{HOST_LOCAL, Occupant, PODLEASE};

const K3S_DIR: &str = "/var/lib/rancher/k3s";

pub struct Uninstall<'a> {
    pub bin_dir: &'a Path,
    pub conf_dir: &'a Path,
    pub cache_dir: &'a Path,
    /// Where the node's root is, if this runs in a container.
    pub node_root: Option<&'a Path>,
    pub purge: bool,
    pub force: bool,
}

impl Uninstall<'_> {
    pub fn run(&self, report: Reporter) -> Result<()> {
        self.run_in(&BinDir::open(self.bin_dir)?, report)
    }

    pub(super) fn run_in(&self, dir: &BinDir, report: Reporter) -> Result<()> {
        let host_local = dir.occupant(HOST_LOCAL)?;
        let has_original = dir.has_original()?;
        let holds_name = host_local == Occupant::Podlease;
        let is_installed = dir.occupant(PODLEASE)? == Occupant::Podlease;

        if holds_name && has_original {
            let harm = format!("host-local cannot serve a config that has {BEYOND_HOST_LOCAL}");
            self.refuse_if(Reference::defeats_host_local, &harm)?;
        }
        if self.purge && holds_name && !has_original {
            let harm = "there is no original host-local to put back, and a config calls one";
            self.refuse_if(|call| call.plugin == HOST_LOCAL, harm)?;
        }
        if self.purge && is_installed {
            self.require_unused(&[])?;
        }

        if host_local != Occupant::Other {
            dir.follow_upgrade(report)?;
        }
        if holds_name
            && !self.force
            && let Some(target) = dir.lost_original()?
        {
            return Err(Declined(format!(
                "the original host-local was a link to {}, which is gone, so no pod could start; \
                 install host-local in {} again, or give --force to put the link back anyway",
                target.display(),
                self.bin_dir.display()
            ))
            .into());
        }
        if holds_name && has_original {
            self.require_versions(dir, report)?;
        }

        match (host_local, has_original) {
            // Its package has written host-local since, so the kept one is the older.
            (Occupant::Other, true) if is_installed => dir.discard_original(report)?,
            // With no sign of podlease, it is somebody's own backup.
            (Occupant::Other, true) => {}
            (_, true) => dir.restore_original(report)?,
            (Occupant::Podlease, false) if self.purge => dir.remove(HOST_LOCAL, report)?,
            (Occupant::Podlease, false) => report(Step::Remark(format!(
                "left {}, which is podlease: there was no original to put back",
                dir.path(HOST_LOCAL).display()
            ))),
            (_, false) => {}
        }
        if has_original || !holds_name || self.purge {
            dir.drop_receipt(Receipt::Swap)?;
        }
        if self.purge {
            dir.drop_receipt(Receipt::Config)?;
        }
        if is_installed && self.purge {
            dir.remove(PODLEASE, report)?;
        } else if is_installed && dir.receipt(Receipt::Plugin)?.is_none() {
            // Callers keep configs in memory and in places of their own, so no search can prove
            // that no DEL will come for this name.
            report(Step::Remark(format!(
                "left {}: deleting a pod that it served may still call it; --purge removes it",
                dir.path(PODLEASE).display()
            )));
        }
        if self.purge {
            dir.drop_receipt(Receipt::Plugin)?;
        }
        Ok(())
    }

    /// The configs, current and saved, that call podlease by its own name.
    pub(super) fn callers(&self) -> Result<Vec<PathBuf>> {
        self.files_with(|call| call.plugin == PODLEASE)
    }

    /// Declines while any config calls podlease, other than those that are about to go.
    pub(super) fn require_unused(&self, going: &[PathBuf]) -> Result<()> {
        let mut files = self.callers()?;
        files.retain(|file| !going.contains(file));
        refuse_for(files, "a config still calls podlease")
    }

    /// podlease may have been serving a newer version than the original knows.
    fn require_versions(&self, dir: &BinDir, report: Reporter) -> Result<()> {
        let version_needed =
            |reference: &Reference| (reference.version).filter(|_| reference.plugin == HOST_LOCAL);
        if (self.files_with(|reference| version_needed(reference).is_some())?).is_empty() {
            return Ok(());
        }
        let original = dir.path(ORIGINAL);
        let Some(supported) = Supported::by(&original, HOST_LOCAL, self.node_root, report) else {
            return Ok(());
        };
        let harm = format!(
            "{} lacks a config's cniVersion ({})",
            original.display(),
            supported.in_words()
        );
        let is_lacking = |version| !supported.has(version);
        self.refuse_if(|call| version_needed(call).is_some_and(is_lacking), &harm)
    }

    /// The configs, current and saved, that make such a call. With `force` there are none.
    fn files_with(&self, is_such: impl Fn(&Reference) -> bool) -> Result<Vec<PathBuf>> {
        if self.force {
            return Ok(Vec::new());
        }
        let mut conf_dirs = vec![self.conf_dir];
        let k3s = Path::new(K3S_CONF_DIR);
        conf_dirs
            .extend((self.bin_dir.starts_with(K3S_DIR) && self.conf_dir != k3s).then_some(k3s));
        let files = references::on_node(&conf_dirs, self.cache_dir)?.into_iter();
        Ok(files
            .filter_map(|(file, found)| found.iter().any(&is_such).then_some(file))
            .collect())
    }

    fn refuse_if(&self, harmed: impl Fn(&Reference) -> bool, harm: &str) -> Result<()> {
        refuse_for(self.files_with(harmed)?, harm)
    }
}

fn refuse_for(mut files: Vec<PathBuf>, harm: &str) -> Result<()> {
    let more = match files.len() {
        0 => return Ok(()),
        1 => String::new(),
        count => format!(" and {} more", count - 1),
    };
    Err(Declined(format!(
        "{harm}: {}{more}; change the config and replace the pods that were started with it, \
             or run `podlease uninstall --force` if those are gone",
        files.swap_remove(0).display()
    ))
    .into())
}
