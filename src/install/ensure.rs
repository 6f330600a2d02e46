//! Making a node what the chart's values say, whatever earlier values made of it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::bin_dir::{BinDir, Receipt};
use super::conf::Conf;
use super::{Declined, Install, Reporter, Step, Uninstall, traces};
use crate::config::file::{self, Chain};
use crate::config::listing;
use crate::files::occupant::{HOST_LOCAL, Occupant, PODLEASE};

/// Which program is to have the name host-local.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum HostLocal {
    /// podlease, and a swap that is found becomes the chart's
    Swap,
    /// The original, unless the swap was made by hand
    Revert,
    /// The original, whoever made the swap
    Restore,
}

/// What is to become of the chart's network config.
#[derive(Clone, Copy)]
pub enum Network<'a> {
    Install(&'a Path),
    Withdraw,
    AsItIs,
}

pub struct Ensure<'a> {
    pub bin_dir: &'a Path,
    pub conf_dir: &'a Path,
    pub cache_dir: &'a Path,
    pub node_root: Option<&'a Path>,
    pub host_local: HostLocal,
    pub network: Network<'a>,
    /// Whether configs that are not on the node, as Multus's are not, may call podlease.
    pub keeps_plugin: bool,
    /// The node's /run/podlease, if no agent is to serve claims there.
    pub end_claims: Option<&'a Path>,
    /// If there are any, podlease is removed from the node, and its notes from these directories.
    pub purge: &'a [PathBuf],
}

impl Ensure<'_> {
    pub fn run(&self, report: Reporter) -> Result<()> {
        // First, since perNode networks wait for an agent until then, whatever is refused below.
        if let Some(run_dir) = self.end_claims {
            traces::remove_claims(run_dir, report)?;
        }
        let dir = BinDir::open(self.bin_dir)?;
        match self.host_local {
            HostLocal::Swap => self.swap(&dir, report)?,
            HostLocal::Revert if dir.receipt(Receipt::Swap)?.is_none() => {}
            HostLocal::Revert | HostLocal::Restore => self.restore(&dir, report)?,
        }
        match self.network {
            Network::Install(file) => self.install_network(&dir, file, report)?,
            Network::Withdraw => self.withdraw_network(&dir, report)?,
            Network::AsItIs => {}
        }
        if !self.purge.is_empty() {
            self.uninstall(true).run_in(&dir, report)?;
            traces::remove(self.purge, report)
        } else if self.keeps_plugin {
            self.install_plugin(&dir, report)
        } else {
            self.withdraw_plugin(&dir, report)
        }
    }

    fn install_plugin(&self, dir: &BinDir, report: Reporter) -> Result<()> {
        if dir.occupant(PODLEASE)? == Occupant::Nothing {
            dir.keep_receipt(Receipt::Plugin, b"")?;
        }
        self.install(false).run_in(dir, None, report)
    }

    /// A pod's DEL fails without the plugin, so it stays until the last saved config has gone.
    fn withdraw_plugin(&self, dir: &BinDir, report: Reporter) -> Result<()> {
        let is_swapped = dir.occupant(HOST_LOCAL)? == Occupant::Podlease;
        if is_swapped || dir.receipt(Receipt::Plugin)?.is_none() {
            return Ok(());
        }
        if let Some(caller) = self.uninstall(false).callers()?.first() {
            report(Step::Remark(format!(
                "left {} for as long as a config calls it, as {} does",
                dir.path(PODLEASE).display(),
                caller.display()
            )));
            return Ok(());
        }
        if dir.occupant(PODLEASE)? == Occupant::Podlease {
            dir.remove(PODLEASE, report)?;
        }
        dir.drop_receipt(Receipt::Plugin)
    }

    fn swap(&self, dir: &BinDir, report: Reporter) -> Result<()> {
        if dir.occupant(HOST_LOCAL)? != Occupant::Other && !dir.has_original()? {
            bail!(Declined(format!(
                "there is no real host-local in {}; \
                 set binDir or preset, so that it is where the runtime finds that plugin",
                self.bin_dir.display()
            )));
        }
        // First, so that no swap of the chart's is ever without it.
        dir.keep_receipt(Receipt::Swap, b"")?;
        self.install(true).run_in(dir, None, report)
    }

    fn restore(&self, dir: &BinDir, report: Reporter) -> Result<()> {
        // A purge can do without an original, if nothing calls host-local.
        if dir.occupant(HOST_LOCAL)? == Occupant::Podlease
            && !dir.has_original()?
            && self.purge.is_empty()
        {
            bail!(Declined(format!(
                "{} is podlease, and there is no original to put back; \
                 install host-local there, or remove that file if the runtime has another",
                dir.path(HOST_LOCAL).display()
            )));
        }
        self.uninstall(false).run_in(dir, report)
    }

    fn install_network(&self, dir: &BinDir, file: &Path, report: Reporter) -> Result<()> {
        let conf = Conf::load(file)?;
        conf.require_plugins(dir)?;
        conf.require_first_place(self.conf_dir)?;
        self.install(false).run_in(dir, Some(&conf), report)?;
        dir.keep_receipt(Receipt::Config, conf.text().as_bytes())
    }

    /// A config that someone has edited is no longer the chart's.
    fn withdraw_network(&self, dir: &BinDir, report: Reporter) -> Result<()> {
        let Some(installed) = dir.receipt(Receipt::Config)? else {
            return Ok(());
        };
        let is_charts = |file: &PathBuf| fs::read(file).is_ok_and(|text| text == installed);
        let (own, others): (Vec<_>, Vec<_>) = listing::files(self.conf_dir)?
            .into_iter()
            .partition(is_charts);
        if !self.purge.is_empty() {
            self.uninstall(true).require_unused(&own)?;
        }
        for file in own {
            // A forgotten value leads here on every node at once, so a leftover must not do.
            if !others.first().is_some_and(|next| is_for_pods(next)) {
                bail!(Declined(format!(
                    "mode standalone installed {}, and no other pod network would take its place; \
                     keep that mode, or give the node another config first",
                    file.display()
                )));
            }
            match fs::remove_file(&file) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot remove {}", file.display()))?,
            }
            report(Step::removed(&file));
        }
        dir.drop_receipt(Receipt::Config)
    }

    fn install(&self, as_host_local: bool) -> Install<'_> {
        Install {
            bin_dir: self.bin_dir,
            as_host_local,
            conf: None,
            conf_dir: self.conf_dir,
            node_root: self.node_root,
        }
    }

    fn uninstall(&self, purge: bool) -> Uninstall<'_> {
        Uninstall {
            bin_dir: self.bin_dir,
            conf_dir: self.conf_dir,
            cache_dir: self.cache_dir,
            node_root: self.node_root,
            purge,
            force: false,
        }
    }
}

/// Whether a runtime could give pods a network by this file, and it is not that of another program.
fn is_for_pods(path: &Path) -> bool {
    let text = file::read_text(path).unwrap_or_default();
    let chains = Chain::all_in(&text).unwrap_or_default();
    chains.first().is_some_and(|own| {
        own.main_type().is_some_and(|main| main != "loopback")
            && own.name.as_ref().is_ok_and(|name| name != "podman")
            && !listing::is_nerdctls(path)
            && file::misnamed(path, own).is_none()
    })
}
