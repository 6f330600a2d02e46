//! The figures and rows of the node's report, and the gauge of its leaks.

use std::cmp::Reverse;
use std::time::{Duration, SystemTime};

use super::{PodNetwork, Taken};
use crate::inventory::{PluginDirs, Server, Snapshot};
use crate::leaks::NodeLeaks;
use crate::report::{Metric, Metrics, NodeReport};
use crate::rows;
use crate::rules::{Leaks, State};

const RECENT: Duration = Duration::from_secs(60 * 60);

const LEAKED: Metric = (
    "leaked_leases",
    "Leased addresses whose pods are gone. It is missing while that cannot be told.",
);

pub fn of(
    taken: &Taken<'_>,
    pod_network: &PodNetwork<'_>,
    node_leaks: &NodeLeaks,
    plugin_dirs: &PluginDirs,
    metrics: &mut Metrics,
) -> NodeReport {
    let now = SystemTime::now();
    let mut report = NodeReport::empty(now);
    let mut networks = Vec::from_iter(taken);
    networks.sort_by_key(|(network, _)| !pod_network.is(network));
    let (mut counts, mut readable) = (Vec::new(), Vec::new());
    for (network, snapshot) in networks {
        // It would take a file that it cannot see for a missing one.
        let Some(snapshot) = (snapshot.as_ref().ok()).filter(|_| network.out_of_sight().is_none())
        else {
            counts.push(None);
            continue;
        };
        let leaks = node_leaks.of(snapshot);
        let leaked = leaks.count(|_| true);
        if let Some(leaked) = leaked {
            metrics.add(LEAKED, &[("network", &network.name)], leaked as u128);
        }
        counts.push(leaked);

        let pools = rows::pools(snapshot, plugin_dirs, &leaks);
        if pod_network.is(network) {
            report.pod_network = Some(network.name.clone());
            report.server = Some(match plugin_dirs.server_of(network, Some(snapshot)) {
                Server::Podlease => "podlease".to_owned(),
                Server::HostLocal => "host-local".to_owned(),
            });
            let free = pools.iter().filter_map(|pool| pool.free).min();
            report.free = free.map(|free| u32::try_from(free.0).unwrap_or(u32::MAX));
        }
        report.pools.extend(pools);
        let is_recent = |last: SystemTime| last + RECENT > now;
        (report.refusals).extend(rows::refusals(snapshot).filter(|row| is_recent(row.last.0)));
        readable.push((snapshot, leaks));
    }
    for has_leaked in [true, false] {
        for (snapshot, leaks) in &readable {
            add_leases(snapshot, leaks, has_leaked, &mut report);
        }
    }
    report.refusals.sort_by_key(|row| Reverse(row.last));
    let leaked = counts.iter().flatten().sum();
    let is_whole = !counts.is_empty() && counts.iter().all(Option::is_some);
    report.leaked = (leaked > 0 || is_whole).then_some(leaked);
    report
}

/// Only as many are made into rows as a report can have.
fn add_leases(snapshot: &Snapshot<'_>, leaks: &Leaks, has_leaked: bool, report: &mut NodeReport) {
    for (address, judged) in &snapshot.entries {
        if judged.verdict.state() == State::Live || leaks.addresses.contains(address) != has_leaked
        {
            continue;
        }
        if report.leases.len() < NodeReport::MAX_ROWS {
            let mut lease = rows::lease(snapshot, *address, judged);
            if has_leaked && judged.verdict.state() == State::Unknown {
                lease.reason = format!(
                    "leaked, since the runtime does not list it; {}",
                    lease.reason
                );
            }
            report.leases.push(lease);
        } else {
            report.omitted.leases += 1;
        }
    }
}
