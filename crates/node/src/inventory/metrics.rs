//! A network's metrics. docs/metrics.md describes each.

use std::collections::BTreeMap;

use strum::VariantNames;

use super::{Counts, Network, Snapshot};
use crate::facts::{FailureCause, ReclaimCause};
use crate::report::{Metric, Metrics};
use crate::rules::State;

const READABLE: Metric = (
    "store_readable",
    "Whether the network's leases could be read.",
);
const CAPACITY: Metric = ("capacity_addresses", "Addresses that the range set offers.");
const FREE: Metric = (
    "free_addresses",
    "Addresses that are neither leased nor held; 0 while no ADD can succeed.",
);
const HELD: Metric = (
    "held_addresses",
    "Addresses that are kept back with no lease file.",
);
const LEASES: Metric = ("leases", "Leased addresses, by state.");
const SHARE: Metric = ("share_info", "This node's share of a perNode range.");
const ATTACHMENTS: Metric = ("attachments", "Attachments that cannot be reclaimed.");
const MAX_LEASES: Metric = ("max_leases", "The most attachments that maxLeases allows.");
const RECLAIMS: Metric = (
    "reclaims_total",
    "Attachments freed without a DEL, by cause.",
);
const FAILED_ADDS: Metric = ("failed_adds_total", "ADD calls that failed, by cause.");

/// `snapshot` is `None` if the network cannot be read.
pub fn add_network(
    metrics: &mut Metrics,
    network: &Network,
    snapshot: Option<&Snapshot<'_>>,
    is_short: bool,
) {
    let network = ("network", network.name.as_str());
    metrics.add(READABLE, &[network], snapshot.is_some().into());
    let Some(snapshot) = snapshot else { return };
    for counts in snapshot.counts() {
        add_set(metrics, network, &counts, is_short);
    }
    for division in &snapshot.pool.spec().divisions {
        let (range, cluster) = (division.range.to_string(), division.cluster.to_string());
        for share in snapshot.pool.shares_of(division) {
            let share = ("share", &*share.to_string());
            metrics.add(
                SHARE,
                &[
                    network,
                    ("range", &range),
                    ("cluster_cidr", &cluster),
                    share,
                ],
                1,
            );
        }
    }
    metrics.add(ATTACHMENTS, &[network], snapshot.attachments() as u128);
    if let Some(max) = snapshot.settings.max_leases {
        metrics.add(MAX_LEASES, &[network], max.get() as u128);
    }
    for (metric, causes, counted) in [
        (RECLAIMS, ReclaimCause::VARIANTS, &snapshot.state.reclaims),
        (FAILED_ADDS, FailureCause::VARIANTS, &snapshot.failed_adds),
    ] {
        // `increase()` misses the first event of a series that is born at 1.
        let mut all: BTreeMap<_, _> = causes.iter().map(|&cause| (cause, 0)).collect();
        all.extend(counted.iter().map(|(cause, &n)| (cause.as_str(), n)));
        for (cause, n) in all {
            metrics.add(metric, &[network, ("cause", cause)], n.into());
        }
    }
}

fn add_set(metrics: &mut Metrics, network: (&str, &str), counts: &Counts<'_>, is_short: bool) {
    let index = counts
        .set
        .map_or("none".to_owned(), |(index, _)| index.to_string());
    let set = ("range_set", index.as_str());
    if let Some((size, free)) = counts.size().zip(counts.on_offer(is_short)) {
        metrics.add(CAPACITY, &[network, set], size);
        metrics.add(FREE, &[network, set], free);
    }
    metrics.add(HELD, &[network, set], counts.usage.held as u128);
    for (state, n) in [
        (State::Live, counts.usage.live),
        (State::Stale, counts.usage.stale),
        (State::Unknown, counts.usage.unknown),
    ] {
        metrics.add(
            LEASES,
            &[network, set, ("state", &state.to_string())],
            n as u128,
        );
    }
}
