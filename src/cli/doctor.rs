//! `podlease doctor`: its arguments, and the findings as people read them.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::scope::ScopeArgs;
use super::{Outcome, Output};
use crate::doctor::{self, PluginDirs, Report};
use crate::install::Occupant;
use crate::text::{Format, Screen, count};
use crate::view::Finding;

/// Check this node's configs, plugins, leases, bridges and routes, and say what to do about each finding
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease doctor
  podlease doctor --json | jq '.findings[] | select(.severity == \"problem\")'

Exit status: 0 if no problem was found, 1 if one was, 2 if no network was found or
a network's leases cannot be read.")]
pub struct Args {
    #[command(flatten)]
    format: Format,
    /// Look for plugins only here; may be repeated [default: CNI_PATH, else the usual directories]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    bin_dir: Vec<PathBuf>,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    for dir in &args.bin_dir {
        fs::metadata(dir).with_context(|| format!("cannot read {}", dir.display()))?;
    }
    let is_podlease = |path: &Path| Some(Occupant::of(path).ok()? == Occupant::Podlease);
    let plugin_dirs = PluginDirs::new(&args.bin_dir, is_podlease);
    let report = doctor::examine(args.scope.scope(), &plugin_dirs)?;
    if args.format.is_json() {
        out.json(&report)?;
    } else {
        print(&report, args.format.screen(), out)?;
    }
    Ok(match report.problems {
        _ if report.is_incomplete() => Outcome::Incomplete,
        0 => Outcome::Fine,
        _ => Outcome::Problem,
    })
}

fn print(report: &Report, screen: Screen, out: &mut Output) -> io::Result<()> {
    if !report.findings.is_empty() {
        writeln!(out, "{}", Finding::table(&report.findings, screen))?;
    }
    let summary = format!(
        "Checked {}: {}, {}.",
        count(report.networks.len(), "network"),
        count(report.problems, "problem"),
        count(report.notes, "note")
    );
    write!(out, "{}", screen.prose(summary))
}
