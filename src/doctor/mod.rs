//! Checks one node. Each finding says what is wrong and what to do. Nothing is changed.

mod addresses;
mod configs;
mod leases;
mod overlap;
mod report;
mod wiring;

pub use report::Report;
use report::{Check, Findings};

use crate::inventory::{Inventory, Scope, Snapshot};

pub fn examine(scope: Scope<'_>) -> anyhow::Result<Report> {
    let inventory = Inventory::find(scope)?;
    let mut report = Report::default();
    configs::check_files(&inventory, &mut Findings::of_node(&mut report));

    // Networks that were not asked about still explain, or clash with, those that were.
    let mut taken = Snapshot::take_all(inventory.networks.iter().chain(&inventory.others), false);
    let others = taken.split_off(inventory.networks.len());
    let mut snapshots = Vec::new();
    for (network, snapshot) in taken {
        report.networks.push(network.name.clone());
        let findings = &mut Findings::of_network(&mut report, network, scope);
        configs::check(network, findings);
        match snapshot {
            Ok(snapshot) => snapshots.push(snapshot),
            Err(error) => findings.problem(
                Check::UnreadableStore,
                format!("{error:#}"),
                "run as root; if the lock is busy, `lslocks` shows who holds it",
            ),
        }
    }

    let examined = snapshots.len();
    snapshots.extend(others.into_iter().flat_map(|(_, snapshot)| snapshot));
    for (index, snapshot) in snapshots[..examined].iter().enumerate() {
        let findings = &mut Findings::of_network(&mut report, snapshot.network, scope);
        addresses::check(snapshot, &snapshots, findings);
        leases::check(snapshot, findings);
        overlap::check(snapshot, &snapshots[index + 1..], findings);
        wiring::check(snapshot, &snapshots, findings);
    }
    report.findings.sort_by_key(|finding| finding.severity);
    Ok(report)
}
