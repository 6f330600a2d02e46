//! `kubectl podlease doctor`.

use anyhow::Result;
use podlease_report::Finding;
use podlease_text::{Output, Severity, count};
use serde::{Deserialize, Serialize};

use super::Common;
use super::rows::{self, Row};
use crate::Outcome;
use crate::cluster::{Cluster, Fleet, Request, Round};

/// Check each node's configs, leases, bridges and routes, and say what to do about each finding
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease doctor
  kubectl podlease doctor --node worker-1

Exit status: 0 if no problem was found, 1 if one was, 2 if a node could not be checked.")]
pub struct Args {
    #[command(flatten)]
    common: Common,
}

#[derive(Deserialize)]
struct NodeReport {
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Report<'a> {
    /// Those that answered.
    nodes: Vec<&'a str>,
    problems: usize,
    notes: usize,
    findings: &'a [Finding],
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    let mut fleet = cluster.select(&args.common.nodes)?;
    let (findings, round) = examine(&fleet, &args.common.network.request("doctor"))?;
    fleet.keep_those_that_answered(&round);
    let problems = findings
        .iter()
        .filter(|it| it.severity == Severity::Problem)
        .count();
    let report = Report {
        nodes: fleet.nodes.iter().map(|it| it.name()).collect(),
        problems,
        notes: findings.len() - problems,
        findings: &findings,
    };
    let screen = args.common.format.screen();
    let summary = screen.prose(format_args!(
        "Checked {}: {}, {}.",
        count(round.answered.len(), "node"),
        count(report.problems, "problem"),
        count(report.notes, "note")
    ));
    let text = || match &findings[..] {
        [] => summary,
        _ => Finding::table(&findings, screen) + "\n" + &summary,
    };
    rows::finish(&report, text, args.common.format, round, out)
}

/// The problems come first, by node.
pub fn examine(fleet: &Fleet<'_>, request: &Request) -> Result<(Vec<Finding>, Round)> {
    let mut findings = Vec::new();
    let round = fleet.ask(request, |node, mut report: NodeReport| {
        report.findings.iter_mut().for_each(|it| it.place(node));
        findings.extend(report.findings);
    })?;
    findings.sort_by(|a, b| (a.severity, &a.node).cmp(&(b.severity, &b.node)));
    Ok((findings, round))
}
