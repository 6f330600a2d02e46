//! `podlease doctor`: its arguments, and the findings as people read them.

use std::io::{self, Write};

use super::bin_dirs::BinDirArgs;
use super::scope::ScopeArgs;
use super::{Outcome, Output};
use crate::doctor::{self, Report};
use crate::leaks::NodeLeaks;
use crate::report::Finding;
use crate::text::{Format, Screen, count};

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
    #[command(flatten)]
    bin_dirs: BinDirArgs,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    let plugin_dirs = args.bin_dirs.plugin_dirs()?;
    let leaks = NodeLeaks::by_usual_grace()?;
    let report = doctor::examine(args.scope.scope(), &plugin_dirs, &leaks)?;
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
