//! Putting podlease on a running node, and taking it off again.
//!
//! Every step is one atomic change to a directory, and after each the node can start and stop
//! pods. A run that was killed is finished by the next.

mod bin_dir;
mod conf;
pub mod ensure;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod plugins;
mod references;
mod step;
mod traces;
mod uninstall;

use std::path::Path;

use anyhow::Result;

use crate::files::executable::Executable;
use crate::files::occupant::{HOST_LOCAL, Occupant, PODLEASE};
use bin_dir::{BinDir, Receipt};
use conf::Conf;
use references::Reference;
pub use step::{Reporter, Step};
pub use uninstall::Uninstall;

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
    /// Where the node's root is, if this runs in a container.
    pub node_root: Option<&'a Path>,
}

impl Install<'_> {
    pub fn run(&self, report: Reporter) -> Result<()> {
        let conf = self.conf.map(Conf::load).transpose()?;
        let dir = BinDir::create(self.bin_dir)?;
        // A swap that is made here is not the chart's, even if an earlier one was.
        if self.as_host_local && dir.occupant(HOST_LOCAL)? != Occupant::Podlease {
            dir.drop_receipt(Receipt::Swap)?;
        }
        // Nor may the chart remove a plugin that someone has asked for here.
        dir.drop_receipt(Receipt::Plugin)?;
        self.run_in(&dir, conf.as_ref(), report)
    }

    fn run_in(&self, dir: &BinDir, conf: Option<&Conf>, report: Reporter) -> Result<()> {
        let executable = Executable::own()?;
        let host_local = dir.occupant(HOST_LOCAL)?;
        // A podlease that has the name already is upgraded too: one store, one version.
        let take_name = self.as_host_local || host_local == Occupant::Podlease;
        if let Some(conf) = conf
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
        if let Some(conf) = conf {
            conf.require_version(dir, take_name.then_some(HOST_LOCAL), self.node_root, report)?;
        }

        dir.place(PODLEASE, &executable, report)?;
        if take_name {
            // A package takes no lock. In this order, what it writes meanwhile is not overwritten unkept.
            let is_current = dir.has_copy(HOST_LOCAL, &executable);
            match dir.occupant(HOST_LOCAL)? {
                Occupant::Other => dir.keep_original(report)?,
                _ => dir.follow_upgrade(report)?,
            }
            if !is_current {
                dir.place(HOST_LOCAL, &executable, report)?;
            }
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
