//! `podlease install`, `podlease uninstall`, and the chart's `podlease ensure`.

use std::io::Write;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::{Outcome, Output};
use crate::config::file::DEFAULT_CONF_DIR;
use crate::daemon::{self, ChangeLog};
use crate::install::ensure::{Ensure, HostLocal, Network};
use crate::install::{Declined, Install, Reporter, Step, Uninstall};
use crate::text::{self, Printable};

const DEFAULT_CACHE_DIR: &str = "/var/lib/cni";

const INSTALL_EXAMPLES: &str = "\
Examples:
  podlease install --conf 10-pods.conflist    the plugin, then a config that calls it
  podlease install --as-host-local            under flannel or Calico, with no change of config";

const UNINSTALL_EXAMPLES: &str = "\
Examples:
  podlease uninstall            put host-local back; podlease stays, for the pods that it served
  podlease uninstall --purge    remove podlease too, once no config calls it";

/// Copy this program into the runtime's plugin directory, safely under running pods
#[derive(Args)]
#[command(after_help = INSTALL_EXAMPLES)]
pub struct InstallArgs {
    /// Take the name host-local too, and keep the original for uninstall
    #[arg(long)]
    as_host_local: bool,

    /// Validate this network config, and copy it into the config directory
    #[arg(long, value_name = "FILE")]
    conf: Option<PathBuf>,

    #[command(flatten)]
    common: Common,
}

/// Put the original host-local back, unless that would strand a pod
#[derive(Args)]
#[command(after_help = UNINSTALL_EXAMPLES)]
pub struct UninstallArgs {
    /// Remove podlease itself too. Refused while a config, current or saved, calls it
    #[arg(long)]
    purge: bool,

    /// Go on even though a config needs podlease, or the original is a link that leads nowhere
    #[arg(long)]
    force: bool,

    /// Where runtimes, flannel and Multus save the configs of running pods
    #[arg(long, value_name = "DIR", default_value = DEFAULT_CACHE_DIR)]
    cache_dir: PathBuf,

    #[command(flatten)]
    common: Common,
}

/// Make the node what the chart's values say, and undo what earlier values did
#[derive(Args)]
pub struct EnsureArgs {
    /// Which program is to have the name host-local
    #[arg(long, value_name = "ACTION")]
    host_local: HostLocal,

    /// Install podlease with this network config
    #[arg(long, value_name = "FILE")]
    conf: Option<PathBuf>,

    /// Remove the config that --conf has installed
    #[arg(long, conflicts_with = "conf")]
    withdraw_conf: bool,

    /// Install podlease under its own name. Without this, that is undone once no config calls it
    #[arg(long, conflicts_with = "purge")]
    plugin: bool,

    /// Remove what an agent that served claims has left in this directory, the node's /run/podlease
    #[arg(long, value_name = "DIR")]
    end_claims: Option<PathBuf>,

    /// Remove podlease, and its notes under this directory; may be repeated
    #[arg(long, value_name = "DIR", conflicts_with = "conf")]
    purge: Vec<PathBuf>,

    /// Where the node's root is mounted, for asking its plugins which versions they support
    #[arg(long, value_name = "DIR")]
    node_root: Option<PathBuf>,

    /// Where runtimes, flannel and Multus save the configs of running pods
    #[arg(long, value_name = "DIR", default_value = DEFAULT_CACHE_DIR)]
    cache_dir: PathBuf,

    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Common {
    /// The runtime's plugin directory
    #[arg(long, value_name = "DIR", default_value = crate::config::DEFAULT_BIN_DIR)]
    bin_dir: PathBuf,

    /// The runtime's config directory
    #[arg(long, value_name = "DIR", default_value = DEFAULT_CONF_DIR)]
    conf_dir: PathBuf,

    /// Keep running, and do it again this often. For a DaemonSet
    #[arg(long, value_name = "DURATION", value_parser = daemon::parse_interval)]
    interval: Option<Duration>,
}

impl InstallArgs {
    pub(super) fn run(self, out: &mut Output) -> Result<Outcome> {
        let install = Install {
            bin_dir: &self.common.bin_dir,
            as_host_local: self.as_host_local,
            conf: self.conf.as_deref(),
            conf_dir: &self.common.conf_dir,
            node_root: None,
        };
        self.common.carry_out(|report| install.run(report), out)
    }
}

impl UninstallArgs {
    pub(super) fn run(self, out: &mut Output) -> Result<Outcome> {
        let uninstall = Uninstall {
            bin_dir: &self.common.bin_dir,
            conf_dir: &self.common.conf_dir,
            cache_dir: &self.cache_dir,
            node_root: None,
            purge: self.purge,
            force: self.force,
        };
        self.common.carry_out(|report| uninstall.run(report), out)
    }
}

impl EnsureArgs {
    pub(super) fn run(self, out: &mut Output) -> Result<Outcome> {
        let ensure = Ensure {
            bin_dir: &self.common.bin_dir,
            conf_dir: &self.common.conf_dir,
            cache_dir: &self.cache_dir,
            node_root: self.node_root.as_deref(),
            host_local: self.host_local,
            network: match &self.conf {
                Some(file) => Network::Install(file),
                None if self.withdraw_conf => Network::Withdraw,
                None => Network::AsItIs,
            },
            keeps_plugin: self.plugin,
            end_claims: self.end_claims.as_deref(),
            purge: &self.purge,
        };
        self.common.carry_out(|report| ensure.run(report), out)
    }
}

impl Common {
    fn carry_out(&self, job: impl Fn(Reporter) -> Result<()>, out: &mut Output) -> Result<Outcome> {
        match self.interval {
            None => once(job, out),
            Some(interval) => repeat(job, interval),
        }
    }
}

fn once(job: impl Fn(Reporter) -> Result<()>, out: &mut Output) -> Result<Outcome> {
    let mut steps = Vec::new();
    let result = job(&mut |step| steps.push(step));
    if result.is_ok() && steps.is_empty() {
        writeln!(out, "nothing to do")?;
    }
    for Step::Changed(line) | Step::Remark(line) in steps {
        writeln!(out, "{}", Printable(line))?;
    }
    match result {
        Err(error) if error.is::<Declined>() => {
            text::log(error);
            Ok(Outcome::Problem)
        }
        other => other.map(|()| Outcome::Fine),
    }
}

fn repeat(job: impl Fn(Reporter) -> Result<()>, interval: Duration) -> Result<Outcome> {
    daemon::exit_on_termination(0)?;
    let mut log = ChangeLog::default();
    loop {
        let mut remarks = Vec::new();
        let result = job(&mut |step| match step {
            Step::Changed(line) => text::log(line),
            Step::Remark(line) => remarks.push(line),
        });
        log.note(match result {
            Err(error) => format!("{error:#}"),
            Ok(()) if remarks.is_empty() => "up to date".to_owned(),
            Ok(()) => remarks.join("; "),
        });
        thread::sleep(interval);
    }
}
