//! `podlease metrics`: Prometheus' text format.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::bin_dirs::BinDirArgs;
use super::scope::{self, ScopeArgs};
use super::{Outcome, Output};
use crate::files::atomic;
use crate::inventory::forecast;
use crate::inventory::metrics::add_network;
use crate::report::Metrics;

/// Print Prometheus metrics, or write them for node-exporter's textfile collector
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease metrics
  podlease metrics --output /var/lib/prometheus/node-exporter/podlease.prom")]
pub struct Args {
    /// Replace this file atomically. The collector reads only names that end in .prom
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    output: Option<PathBuf>,
    #[command(flatten)]
    bin_dirs: BinDirArgs,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    let plugin_dirs = args.bin_dirs.plugin_dirs()?;
    let networks = args.scope.networks()?;
    let (snapshots, outcome) = scope::snapshots(&networks, false);
    let mut metrics = Metrics::default();
    // They are in the order of the networks, less those that cannot be read.
    let mut snapshots = snapshots.iter().peekable();
    for network in &networks {
        let snapshot = snapshots.next_if(|snapshot| snapshot.network.name == network.name);
        let forecast = snapshot.map(|snapshot| forecast(network, Ok(snapshot), &plugin_dirs));
        let is_short = forecast.is_some_and(|forecast| forecast.shortage().is_some());
        add_network(&mut metrics, network, snapshot, is_short);
    }
    let text = metrics.to_string();
    match args
        .output
        .as_deref()
        .filter(|path| *path != Path::new("-"))
    {
        Some(path) => {
            write(path, &text).with_context(|| format!("cannot write {}", path.display()))?
        }
        None => out.write_all(text.as_bytes())?,
    }
    Ok(outcome)
}

fn write(path: &Path, text: &str) -> Result<()> {
    // The rename would replace a link or a device itself, such as /dev/stdout.
    let is_replaceable = path
        .symlink_metadata()
        .map_or(true, |found| found.is_file());
    ensure!(is_replaceable, "it is not a regular file");
    // node-exporter does not run as root.
    Ok(atomic::replace(path, text.as_bytes(), 0o644)?)
}
