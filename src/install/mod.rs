//! Putting podlease on a running node, and taking it off again.
//!
//! Every step is one atomic change to a directory, and after each the node can start and stop
//! pods. A run that was killed is finished by the next.

mod bin_dir;
mod conf;
mod references;
mod step;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::file::K3S_CONF_DIR;
use crate::files::executable::Executable;
use crate::files::occupant::{HOST_LOCAL, Occupant, PODLEASE};
use bin_dir::BinDir;
use conf::Conf;
use references::Reference;
pub use step::{Reporter, Step};

const K3S_DIR: &str = "/var/lib/rancher/k3s";
const BEYOND_HOST_LOCAL: &str =
    r#"a podCIDRFile, perNode, "gateway": "none", or a subnet of one or two addresses"#;

/// Going on would break pods. Nothing that they use has been changed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Declined(String);

pub struct Install<'a> {
    pub bin_dir: &'a Path,
    pub as_host_local: bool,
    pub conf: Option<&'a Path>,
    pub conf_dir: &'a Path,
}

impl Install<'_> {
    pub fn run(&self, report: Reporter) -> Result<()> {
        let conf = self.conf.map(Conf::load).transpose()?;
        let executable = Executable::own()?;
        let dir = BinDir::create(self.bin_dir)?;
        let host_local = dir.occupant(HOST_LOCAL)?;
        // A podlease that has the name already is upgraded too: one store, one version.
        let take_name = self.as_host_local || host_local == Occupant::Podlease;
        if let Some(conf) = &conf
            && !take_name
            && references::in_text(conf.text())
                .iter()
                .any(Reference::defeats_host_local)
        {
            return Err(Declined(format!(
                "{} gives host-local what only podlease can use ({BEYOND_HOST_LOCAL}); \
                 add --as-host-local, or set ipam.type to \"podlease\"",
                conf.path().display()
            ))
            .into());
        }

        dir.place(PODLEASE, &executable, report)?;
        if take_name {
            match host_local {
                Occupant::Other => dir.keep_original(report)?,
                _ => dir.follow_upgrade(report)?,
            }
            dir.place(HOST_LOCAL, &executable, report)?;
            // In the wrong directory, a swap would otherwise look just like a success.
            if host_local == Occupant::Nothing && !dir.has_original()? {
                report(Step::Remark(format!(
                    "there was no host-local in {}; check that the runtime looks for plugins there",
                    self.bin_dir.display()
                )));
            }
        }
        // Last: a runtime calls the plugin as soon as it sees a config.
        conf.map_or(Ok(()), |conf| conf.place(self.conf_dir, report))
    }
}

pub struct Uninstall<'a> {
    pub bin_dir: &'a Path,
    pub conf_dir: &'a Path,
    pub cache_dir: &'a Path,
    pub purge: bool,
    pub force: bool,
}

impl Uninstall<'_> {
    pub fn run(&self, report: Reporter) -> Result<()> {
        let dir = BinDir::open(self.bin_dir)?;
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
            self.refuse_if(|it| it.plugin == HOST_LOCAL, harm)?;
        }
        if self.purge && is_installed {
            self.refuse_if(|it| it.plugin == PODLEASE, "a config still calls podlease")?;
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
        if is_installed && self.purge {
            dir.remove(PODLEASE, report)?;
        } else if is_installed {
            // Callers keep configs in memory and in places of their own, so no search can prove
            // that no DEL will come for this name.
            report(Step::Remark(format!(
                "left {}: deleting a pod that it served may still call it; --purge removes it",
                dir.path(PODLEASE).display()
            )));
        }
        Ok(())
    }

    fn refuse_if(&self, harmed: impl Fn(&Reference) -> bool, harm: &str) -> Result<()> {
        if self.force {
            return Ok(());
        }
        let mut conf_dirs = vec![self.conf_dir];
        let k3s = Path::new(K3S_CONF_DIR);
        conf_dirs
            .extend((self.bin_dir.starts_with(K3S_DIR) && self.conf_dir != k3s).then_some(k3s));
        let mut files: Vec<PathBuf> = references::on_node(&conf_dirs, self.cache_dir)?
            .into_iter()
            .filter_map(|(file, found)| found.iter().any(&harmed).then_some(file))
            .collect();
        let more = match files.len() {
            0 => return Ok(()),
            1 => String::new(),
            count => format!(" and {} more", count - 1),
        };
        Err(Declined(format!(
            "{harm}: {}{more}; change the config and replace the pods that were started with it, \
             or give --force if those are gone",
            files.swap_remove(0).display()
        ))
        .into())
    }
}
