//! `podlease audit`: its arguments, and the report as people read it.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::Outcome;
use super::output::Output;
use super::table::Table;
use crate::audit::{self, ClusterCidrs, Report};
use crate::text::{Printable, count};

/// The most rows that the table gives to one check and severity.
const MAX_ROWS: usize = 50;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl get nodes,pods,endpointslices -A -o json | podlease audit -
  podlease audit cluster.json --cluster-cidr 10.244.0.0/16,fd00:244::/56
  podlease audit cluster.json --json | jq '.findings[] | select(.severity == \"problem\")'

Exit status: 0 if no problem was found, 1 if one was, 2 if the input cannot be read.")]
pub struct Args {
    /// Nodes, Pods, EndpointSlices or Endpoints, from `kubectl get -o json`; - for standard input
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    /// Also say how many more nodes fit in this CIDR, or in this IPv4,IPv6 pair
    #[arg(long, value_name = "CIDR[,CIDR]")]
    cluster_cidr: Option<ClusterCidrs>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<Outcome> {
    let cluster = if args.file == Path::new("-") {
        audit::read(io::stdin().lock()).context("cannot read standard input")?
    } else {
        let file = File::open(&args.file).map_err(anyhow::Error::from);
        let cluster = file.and_then(audit::read);
        cluster.with_context(|| format!("cannot read {}", args.file.display()))?
    };
    let report = audit::check(&cluster, args.cluster_cidr.as_ref());
    if args.json {
        out.json(&report)?;
    } else {
        print_findings(&report, out)?;
        print_summary(&report, out)?;
    }
    Ok(if report.problems == 0 {
        Outcome::Fine
    } else {
        Outcome::Problem
    })
}

fn print_findings(report: &Report, out: &mut Output) -> io::Result<()> {
    if report.findings.is_empty() {
        return Ok(());
    }
    let mut table = Table::new(["SEVERITY", "CHECK", "FINDING"]);
    for (&(severity, check), &total) in &report.totals {
        let findings = report
            .findings
            .iter()
            .filter(|f| (f.severity, f.check) == (severity, check));
        for finding in findings.take(MAX_ROWS) {
            table.row([&severity, &check, &finding.message]);
        }
        if total > MAX_ROWS {
            let rest = format!("and {} more like these; see --json", total - MAX_ROWS);
            table.row([&severity, &check, &rest]);
        }
    }
    writeln!(out, "{table}")
}

fn print_summary(report: &Report, out: &mut Output) -> io::Result<()> {
    for gap in &report.not_checked {
        writeln!(out, "Could not check {}", Printable(gap))?;
    }
    let read = &report.read;
    let kinds = [
        (read.nodes, "Node"),
        (read.pods, "Pod"),
        (read.endpoint_slices, "EndpointSlice"),
        (read.endpoints, "Endpoints object"),
        (read.other, "unrelated object"),
    ];
    let kinds = kinds.into_iter().filter(|&(n, _)| n > 0);
    let kinds: Vec<String> = kinds.map(|(n, kind)| count(n, kind)).collect();
    if kinds.is_empty() {
        return writeln!(out, "The input lists no objects, so nothing was checked.");
    }
    let (problems, notes) = (
        count(report.problems, "problem"),
        count(report.notes, "note"),
    );
    writeln!(out, "Read {}: {problems}, {notes}.", kinds.join(", "))
}
