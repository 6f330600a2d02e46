//! `podlease metrics`: Prometheus' text format. docs/metrics.md describes each metric.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::scope::{self, ScopeArgs};
use super::{Outcome, Output};
use crate::atomic_file;
use crate::facts::{FailureCause, ReclaimCause};
use crate::inventory::{Counts, Network, Snapshot};
use crate::rules::State;
use crate::text::Printable;

/// A metric's name after `podlease_`, and its help text.
type Metric = (&'static str, &'static str);

const READABLE: Metric = (
    "store_readable",
    "Whether the network's leases could be read.",
);
const CAPACITY: Metric = ("capacity_addresses", "Addresses that the range set offers.");
const FREE: Metric = (
    "free_addresses",
    "Addresses that are neither leased nor held.",
);
const HELD: Metric = (
    "held_addresses",
    "Addresses that are kept back with no lease file.",
);
const LEASES: Metric = ("leases", "Leased addresses, by state.");
const ATTACHMENTS: Metric = ("attachments", "Attachments that cannot be reclaimed.");
const MAX_LEASES: Metric = ("max_leases", "The most attachments that maxLeases allows.");
const RECLAIMS: Metric = (
    "reclaims_total",
    "Attachments freed without a DEL, by cause.",
);
const FAILED_ADDS: Metric = ("failed_adds_total", "ADD calls that failed, by cause.");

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
    scope: ScopeArgs,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Outcome> {
    let networks = args.scope.networks()?;
    let (snapshots, outcome) = scope::snapshots(&networks, false);
    let mut page = Page::default();
    for Network { name, .. } in &networks {
        let snapshot = snapshots.iter().find(|it| it.network.name == *name);
        page.add(READABLE, &[("network", name)], u8::from(snapshot.is_some()));
        snapshot.inspect(|snapshot| page.add_network(snapshot));
    }
    let text = page.into_text();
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
    Ok(atomic_file::replace(path, text.as_bytes(), 0o644)?)
}

/// The samples of each metric, which the format wants together.
#[derive(Default)]
struct Page(BTreeMap<Metric, String>);

impl Page {
    fn add(&mut self, metric: Metric, labels: &[(&str, &str)], value: impl Display) {
        let label = |(name, value): &(&str, &str)| {
            let value = Printable(value).to_string();
            format!(
                "{name}=\"{}\"",
                value.replace('\\', r"\\").replace('"', "\\\"")
            )
        };
        let labels: Vec<_> = labels.iter().map(label).collect();
        let sample = format!("podlease_{}{{{}}} {value}\n", metric.0, labels.join(","));
        self.0.entry(metric).or_default().push_str(&sample);
    }

    fn add_network(&mut self, snapshot: &Snapshot<'_>) {
        let network = ("network", snapshot.network.name.as_str());
        for counts in snapshot.counts() {
            self.add_set(network, &counts);
        }
        self.add(ATTACHMENTS, &[network], snapshot.attachments());
        if let Some(max) = snapshot.settings.max_leases {
            self.add(MAX_LEASES, &[network], max);
        }
        for (metric, causes, counted) in [
            (
                RECLAIMS,
                &ReclaimCause::ALL.map(ReclaimCause::label)[..],
                &snapshot.state.reclaims,
            ),
            (
                FAILED_ADDS,
                &FailureCause::ALL.map(FailureCause::label)[..],
                &snapshot.state.failed_adds,
            ),
        ] {
            // `increase()` misses the first event of a series that is born at 1.
            let mut all: BTreeMap<_, _> = causes.iter().map(|&cause| (cause, 0)).collect();
            all.extend(counted.iter().map(|(cause, &n)| (cause.as_str(), n)));
            for (cause, n) in all {
                self.add(metric, &[network, ("cause", cause)], n);
            }
        }
    }

    fn add_set(&mut self, network: (&str, &str), counts: &Counts<'_>) {
        let index = counts
            .set
            .map_or("none".to_owned(), |(index, _)| index.to_string());
        let set = ("range_set", index.as_str());
        if let Some((size, free)) = counts.size().zip(counts.free()) {
            self.add(CAPACITY, &[network, set], size);
            self.add(FREE, &[network, set], free);
        }
        self.add(HELD, &[network, set], counts.usage.held);
        for (state, n) in [
            (State::Live, counts.usage.live),
            (State::Stale, counts.usage.stale),
            (State::Unknown, counts.usage.unknown),
        ] {
            self.add(LEASES, &[network, set, ("state", &state.to_string())], n);
        }
    }

    fn into_text(self) -> String {
        let family = |((name, help), samples): (Metric, String)| {
            let kind = if name.ends_with("_total") {
                "counter"
            } else {
                "gauge"
            };
            format!("# HELP podlease_{name} {help}\n# TYPE podlease_{name} {kind}\n{samples}")
        };
        self.0.into_iter().map(family).collect()
    }
}
