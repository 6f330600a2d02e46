//! `kubectl podlease doctor`.

use anyhow::Result;
use podlease_report::{Finding, Moment};
use podlease_text::{Output, Severity, count, warn};
use serde::{Deserialize, Serialize};

use super::rows::{self, Row};
use super::{Common, NetworkFlag};
use crate::Outcome;
use crate::cluster::objects::Node;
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
struct Examined {
    findings: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    /// Those that answered.
    nodes: Vec<String>,
    /// `None` if the nodes were asked.
    oldest_report: Option<Moment>,
    problems: usize,
    notes: usize,
    findings: &'a [Finding],
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    let (nodes, network) = (cluster.nodes(&args.common.nodes)?, &args.common.network);
    let (findings, round) = match from_reports(cluster, &nodes, network)? {
        Some(read) => read,
        None => {
            let fleet = cluster.fleet(nodes)?;
            match fleet.silence() {
                Some(round) => (Vec::new(), round),
                None => examine(&fleet, &network.request("doctor"))?,
            }
        }
    };
    let problems = findings
        .iter()
        .filter(|it| it.severity == Severity::Problem)
        .count();
    let report = Report {
        nodes: round.answered.iter().cloned().collect(),
        oldest_report: round.oldest_report,
        problems,
        notes: findings.len() - problems,
        findings: &findings,
    };
    let screen = args.common.format.screen();
    let summary = screen.prose(format_args!(
        "Checked {}: {}, {}.{}",
        count(round.answered.len(), "node"),
        count(report.problems, "problem"),
        count(report.notes, "note"),
        round.age_in_words()
    ));
    let text = || match &findings[..] {
        [] => summary,
        _ => Finding::table(&findings, screen) + "\n" + &summary,
    };
    rows::finish(&report, text, args.common.format, round, out)
}

fn from_reports(
    cluster: &Cluster,
    nodes: &[Node],
    network: &NetworkFlag,
) -> Result<Option<(Vec<Finding>, Round)>> {
    let (mut findings, mut omitted) = (Vec::new(), 0_usize);
    let mut blank = Vec::new();
    let round = cluster.read_reports(nodes, |node, mut report| {
        report.findings.retain(|one| network.admits_finding(one));
        let is_explained = (report.findings.iter()).any(|one| one.severity == Severity::Problem);
        if !is_explained
            && !report
                .pools
                .iter()
                .any(|pool| network.admits(&pool.network))
        {
            blank.push(node.to_owned());
        }
        report.findings.iter_mut().for_each(|one| one.place(node));
        findings.extend(report.findings);
        omitted = omitted.saturating_add(report.omitted.findings);
    })?;
    if omitted > 0 {
        let omitted = count(omitted, "more finding");
        warn(format_args!(
            "the reports leave out {omitted}, which --live shows"
        ));
    }
    sort(&mut findings);
    let unchecked = network.warn_of_none(&Vec::from_iter(blank.iter().map(String::as_str)));
    Ok(round.map(|mut round| {
        round.outcome =
            (findings.iter().map(outcome_of)).fold(round.outcome.max(unchecked), Outcome::max);
        (findings, round)
    }))
}

/// The exit status that the finding gives `doctor` on a node.
fn outcome_of(finding: &Finding) -> Outcome {
    match &*finding.check {
        "unreadable-store" => Outcome::Incomplete,
        _ => Outcome::problem_if(finding.severity == Severity::Problem),
    }
}

/// The problems come first, by node.
fn sort(findings: &mut [Finding]) {
    findings.sort_by(|a, b| (a.severity, &a.node).cmp(&(b.severity, &b.node)));
}

pub fn examine(fleet: &Fleet<'_>, request: &Request) -> Result<(Vec<Finding>, Round)> {
    let mut findings = Vec::new();
    let round = fleet.ask(request, |node, mut report: Examined| {
        report.findings.iter_mut().for_each(|it| it.place(node));
        findings.extend(report.findings);
    })?;
    sort(&mut findings);
    Ok((findings, round))
}
