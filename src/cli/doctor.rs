//! `podlease doctor`: its arguments, and the findings as people read them.

use std::io::{self, Write};

use super::scope::ScopeArgs;
use super::{Outcome, Output};
use crate::doctor::{self, Report};
use crate::text::Table;
use crate::text::count;

/// Check this node's configs, leases, bridges and routes, and say what to do about each finding
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  podlease doctor
  podlease doctor --json | jq '.findings[] | select(.severity == \"problem\")'

Exit status: 0 if no problem was found, 1 if one was, 2 if a network's leases cannot be read.")]
pub struct Args {
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: ScopeArgs,
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    let report = doctor::examine(args.scope.scope())?;
    if args.json {
        out.json(&report)?;
    } else {
        print(&report, out)?;
    }
    Ok(match report.problems {
        _ if report.is_incomplete() => Outcome::Incomplete,
        0 => Outcome::Fine,
        _ => Outcome::Problem,
    })
}

fn print(report: &Report, out: &mut Output) -> io::Result<()> {
    let mut table = Table::new(["SEVERITY", "CHECK", "NETWORK", "FINDING"]);
    for finding in &report.findings {
        let network = finding.network.as_deref().unwrap_or("-");
        table.row([
            &finding.severity,
            &finding.check,
            &network,
            &finding.message,
        ]);
        table.row([&"", &"", &"", &format_args!("-> {}", finding.advice)]);
    }
    if !report.findings.is_empty() {
        writeln!(out, "{table}")?;
    }
    writeln!(
        out,
        "Checked {}: {}, {}.",
        count(report.networks.len(), "network"),
        count(report.problems, "problem"),
        count(report.notes, "note")
    )
}
