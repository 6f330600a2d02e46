//! `kubectl podlease why`: gathers the evidence, makes a diagnosis of it, and shows both.

mod diagnosis;
mod evidence;
mod report;
mod rivals;
mod step;

use std::io::Write;

use anyhow::{Result, bail};
use podlease_text::{Format, Output};

use crate::Outcome;
use crate::cluster::{Cluster, PodName};
use evidence::Evidence;
use report::Report;

/// Say why a pod has no address, or how it got the one that it has
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl podlease why web-0 -n shop
  kubectl podlease why shop/web-0 --json | jq -r .next

Exit status: 0 if nothing is wrong with the pod's address, 1 if something is, 2 if there is no such
pod or some of the evidence cannot be had.")]
pub struct Args {
    /// NAME or NAMESPACE/NAME. The pod may have been deleted
    pod: String,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args, cluster: &Cluster, out: &mut Output) -> Result<Outcome> {
    let evidence = Evidence::gather(PodName::parse(&args.pod, &cluster.kubectl)?, cluster)?;
    if evidence.is_empty() {
        evidence.round.conclude();
        bail!(
            "there is no pod {}, and no record of one; is it in another namespace?",
            evidence.name
        );
    }
    let diagnosis = diagnosis::diagnose(&evidence);
    let outcome =
        Outcome::problem_if(diagnosis.verdict.is_address_trouble() || evidence.problem().is_some());
    let report = Report::new(&evidence, diagnosis);
    if args.format.is_json() {
        out.json(&report)?;
    } else {
        write!(out, "{}", report.text(args.format.screen()))?;
    }
    out.flush()?;
    Ok(outcome.max(evidence.round.conclude()))
}

/// Gives what would be printed.
#[cfg(any(fuzzing, test))]
pub fn fuzz(answers: crate::fuzz::Answers) -> String {
    let evidence = Evidence::of_answers(answers);
    let report = Report::new(&evidence, diagnosis::diagnose(&evidence));
    serde_json::to_vec(&report).unwrap();
    report.text(podlease_text::Screen::default())
}
