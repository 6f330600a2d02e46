//! `doctor`'s checks, which the agent runs about once a minute.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::kernel;
use crate::report::{Finding, Metric, Metrics, NodeReport};
use crate::text::Severity;

/// A little under a minute, so that every sixth look has it.
const PERIOD: Duration = Duration::from_secs(55);

/// As many as a report shows of one finding.
const MAX_ADDRESSES: usize = 16;

const PROBLEMS: Metric = (
    "problems",
    "How many problems each of doctor's checks finds.",
);

/// What the last one found.
#[derive(Default, Serialize, Deserialize)]
pub struct Checkup {
    /// The node's uptime then, and a fingerprint of how the node seemed.
    last: Option<(Duration, u64)>,
    findings: Vec<Finding>,
}

impl Checkup {
    /// A change in `signs` calls for a checkup at once, so that the findings explain the condition.
    pub fn refresh(&mut self, signs: u64, examine: impl FnOnce() -> Vec<Finding>) {
        let now = kernel::uptime();
        let is_fresh = |(then, seen)| seen == signs && now.saturating_sub(then) < PERIOD;
        if self.last.is_some_and(is_fresh) {
            return;
        }
        (self.last, self.findings) = (Some((now, signs)), examine());
        for finding in &mut self.findings {
            finding.addresses.truncate(MAX_ADDRESSES);
        }
    }

    pub fn add_to(&self, metrics: &mut Metrics, report: &mut NodeReport) {
        let mut counts = BTreeMap::<_, usize>::new();
        for finding in (self.findings.iter()).filter(|one| one.severity == Severity::Problem) {
            let network = finding.network.as_deref().unwrap_or_default();
            *counts.entry((finding.check.as_str(), network)).or_default() += 1;
        }
        for (&(check, network), &count) in &counts {
            let labels = [("check", check), ("network", network)];
            metrics.add(PROBLEMS, &labels, count as u128);
        }
        report.problems = Some(counts.values().sum());
        report.findings.clone_from(&self.findings);
    }
}
