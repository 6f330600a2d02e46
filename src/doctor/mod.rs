//! Checks one node. Each finding says what is wrong and what to do. Nothing is changed.

mod addresses;
mod claims;
mod configs;
mod files;
mod leases;
mod overlap;
mod refusals;
mod report;
mod room;
mod runtime;
mod shares;
mod spelling;
pub mod subnet_env;
pub mod subnet_files;
mod wiring;

pub use report::Report;
use report::{Check, Findings};
use runtime::Runtime;

use anyhow::Result;

use crate::inventory::{Choice, Inventory, Network, PluginDirs, Scope, Snapshot};
use crate::leaks::NodeLeaks;

pub fn examine(scope: Scope<'_>, plugin_dirs: &PluginDirs, leaks: &NodeLeaks) -> Result<Report> {
    let inventory = Inventory::find(scope)?;
    // Networks that were not asked about still explain, or clash with, those that were.
    let taken = Snapshot::take_all(inventory.networks.iter().chain(&inventory.others), false);
    Ok(examine_taken(
        scope,
        &inventory,
        taken,
        plugin_dirs,
        leaks,
        None,
    ))
}

/// `taken` has the inventory's networks, and then its others. The agent gives its runtime's `choice`.
pub fn examine_taken(
    scope: Scope<'_>,
    inventory: &Inventory,
    mut taken: Vec<(&Network, Result<Snapshot<'_>>)>,
    plugin_dirs: &PluginDirs,
    leaks: &NodeLeaks,
    choice: Option<&Choice>,
) -> Report {
    let mut report = Report::default();
    let snapshots = taken.iter().flat_map(|(_, snapshot)| snapshot);
    let runtime = Runtime::of(scope, inventory, snapshots, choice);
    let others = taken.split_off(inventory.networks.len());

    let findings = &mut Findings::of_node(&mut report);
    files::check(scope, inventory, &runtime, plugin_dirs, findings);
    if let Some(error) = &inventory.unlisted {
        let advice = "run as root; if it gives no answer, check what is mounted there";
        findings.problem(Check::UnreadableStore, format!("{error:#}"), advice);
    }
    let node = wiring::Node::look(findings);

    let mut snapshots = Vec::new();
    for (network, snapshot) in taken {
        report.networks.push(network.name.clone());
        let findings = &mut Findings::of_network(&mut report, network, scope);
        // A file that cannot be seen would be taken for a missing one.
        if let Some(path) = network.out_of_sight() {
            let message = format!("this container cannot see {}", path.display());
            let advice = "add its directory to the chart's extraDataDirs";
            findings.note(Check::NotChecked, message, advice);
            continue;
        }
        configs::check(network, &runtime, plugin_dirs, findings);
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
    let rivals = overlap::rivals(&snapshots);
    for (snapshot, rivals) in snapshots[..examined].iter().zip(rivals) {
        let findings = &mut Findings::of_network(&mut report, snapshot.network, scope);
        let config = snapshot.network.config();
        findings.is_picked_by_name = config.is_some_and(|it| runtime.picks_by_name(&it.file));
        findings.is_picked_by_name |= snapshot.network.is_rootless;
        findings.is_unused = config.is_some_and(|config| runtime.is_of_no_pod(&config.file));
        findings.is_nomads = runtime::is_nomads(snapshot.network);
        findings.has_kubelet = runtime.has_kubelet_for(snapshot);
        let server = plugin_dirs.server_of(snapshot.network, Some(snapshot));
        configs::none_left(snapshot, inventory, findings);
        claims::check(snapshot, &runtime, findings);
        addresses::check(snapshot, &snapshots, findings);
        findings.has_runtime_list = leaks.has_list_for(snapshot);
        leases::check(snapshot, server, &leaks.of(snapshot), findings);
        room::check(snapshot, server, findings);
        shares::check(snapshot, findings);
        let rivals = rivals.into_iter().map(|index| &snapshots[index]);
        overlap::check(snapshot, rivals, &runtime, findings);
        subnet_files::check(snapshot, &snapshots, &runtime, findings);
        if let Some(node) = &node {
            wiring::check(snapshot, &snapshots, &runtime, node, findings);
        }
        refusals::check(snapshot, server, findings);
    }
    report.findings.sort_by_key(|finding| finding.severity);
    report
}
