//! One look at the node. It runs in a process of its own, and asks the rules for every decision.

mod checkup;
mod claims;
mod history;
mod host_local;
mod judgement;
mod mounts;
mod notices;
mod plugin_dirs;
mod pod_network;
mod runtime_dirs;
mod summary;
mod sweep;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use podlease_core::look::{LostMount, OwnClaims, Question, Report};

use crate::facts::Reclaims;
use crate::inventory::{
    Choice, Inventory, KnownVersions, Network, Scope, Snapshot, add_claimed, unserved,
};
use crate::ipam::Observer;
use crate::kernel::{Hung, Watchdog};
use crate::{doctor, store};
use checkup::Checkup;
use history::Bookmarks;
use host_local::HostLocal;
use mounts::Mounts;
use notices::Notices;
pub use pod_network::PodNetwork;
use sweep::Sweeper;

/// A lock that is busy for longer counts against the store, and must not delay the condition.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

/// What one look leaves for the next.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    hung: Vec<Hung>,
    bookmarks: Bookmarks,
    notices: Notices,
    checkup: Checkup,
    sweeper: Sweeper,
    host_local: HostLocal,
    versions: KnownVersions,
    mounts: Mounts,
    /// The pod network's name, from when its config could last be read.
    pod_network: Option<String>,
}

type Taken<'a> = Vec<(&'a Network, Result<Snapshot<'a>>)>;

pub fn main() -> u8 {
    let failure = answer().err();
    failure
        .inspect(|error| crate::text::log(format_args!("{error:#}")))
        .map_or(0, |_| 2)
}

fn answer() -> Result<()> {
    let (question, memory): (Question, Option<Memory>) =
        serde_json::from_reader(io::stdin().lock())?;
    let mut memory = memory.unwrap_or_default();
    let report = look(&question, &mut memory);
    let mut stdout = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut stdout, &(report, memory))?;
    Ok(stdout.flush()?)
}

fn look(question: &Question, memory: &mut Memory) -> Result<Report, LostMount> {
    let mut remarks = Vec::new();
    let mut watchdog = Watchdog::after(memory.hung.clone());
    watchdog.be_patient();
    let mut observer = Observer { watchdog };
    let scope = Scope {
        conf_dir: question.conf_dir.as_deref(),
        data_dir: None,
        network: None,
    };
    let (inventory, stores) = inventory(
        scope,
        question.claims.as_ref(),
        &mut observer.watchdog,
        &mut remarks,
    );
    let networks = &inventory.networks;
    memory.mounts.check(question, networks)?;
    let dirs = question.runtime_dirs.as_ref().map(runtime_dirs::Found::of);
    let dirs = dirs.unwrap_or_default();
    let plugin_dirs = plugin_dirs::of(question, &dirs, memory);
    let choice = Choice::under(
        question.runtime_name.as_deref(),
        scope.conf_dir,
        &plugin_dirs,
    );
    let pod_network = PodNetwork::find(&choice, networks);
    remarks.extend(pod_network.remark());

    let mut taken = Snapshot::take_all_by(&mut observer, networks, false);
    let Memory {
        sweeper, bookmarks, ..
    } = memory;
    let swept = sweeper.sweep(question, &taken, &pod_network, bookmarks, &mut remarks);
    let upkept = (question.claims.as_ref())
        .map(|own| claims::keep_up(own, &stores, &taken, &mut observer, &mut remarks))
        .unwrap_or_default();
    if swept.has_changed || upkept.has_changed {
        // Or both would be in memory at once.
        drop(taken);
        taken = Snapshot::take_all_by(&mut observer, networks, false);
    }
    memory.hung = observer.watchdog.remembered();
    remarks.extend(taken.iter().filter_map(remark_on));

    let (condition, mut metrics) =
        judgement::of(&taken, &pod_network, &swept, &plugin_dirs, memory);
    // If one was lost meanwhile, what has been found is not the node's.
    memory.mounts.check(question, networks)?;
    let (history, reclaims, has_more_history) = log(question, &taken, memory, &mut remarks);

    let leaks = &swept.leaks;
    let mut node_report = summary::of(&taken, &pod_network, leaks, &plugin_dirs, &mut metrics);
    let conflicts = || question.claims.iter().flat_map(|own| &own.conflicts);
    let signs = store::fingerprint(&(
        &condition.message,
        node_report.leaked,
        &question.runtime_name,
        Vec::from_iter(conflicts().map(|conflict| conflict.address)),
    ));
    let examine = || {
        let report =
            doctor::examine_taken(scope, &inventory, taken, &plugin_dirs, leaks, Some(&choice));
        conflicts()
            .map(claims::finding)
            .chain(report.findings)
            .collect()
    };
    memory.checkup.refresh(signs, examine);
    memory.checkup.add_to(&mut metrics, &mut node_report);
    node_report.fit();
    Ok(Report {
        condition,
        metrics,
        node_report,
        history,
        has_more_history,
        reclaims,
        next_sweep: swept.next,
        doubt: swept.doubt,
        wrong_directory: dirs.fault(question),
        unclaimed: upkept.unclaimed,
        outlived: upkept.outlived,
        remarks,
    })
}

/// The new lines for stdout, the reclaims among them, and whether there are more to come.
fn log(
    question: &Question,
    taken: &Taken<'_>,
    memory: &mut Memory,
    remarks: &mut Vec<String>,
) -> (String, Reclaims, bool) {
    // A network that could not be read may be on a mount that hangs.
    let readable = Vec::from_iter(taken.iter().flat_map(|(_, snapshot)| snapshot));
    let networks = Vec::from_iter(readable.iter().map(|snapshot| snapshot.network));
    let (node, bookmarks) = (&question.node_name, &mut memory.bookmarks);
    let (mut lines, reclaims) = bookmarks.advance(node, &networks, remarks);
    let is_behind = |network: &&Network| bookmarks.is_behind(network);
    // What is there now must come after all that was before.
    for snapshot in readable
        .iter()
        .filter(|snapshot| !is_behind(&snapshot.network))
    {
        for entry in memory.notices.of(snapshot) {
            history::write_line(&mut lines, node, &snapshot.network.name, entry);
        }
    }
    let lines = String::from_utf8(lines).unwrap_or_default();
    (lines, reclaims, networks.iter().any(is_behind))
}

/// Its networks include those that only share a `dataDir` with a config, as Multus's secondary ones do.
/// Also gives the index of the network that has each claimed store.
fn inventory(
    scope: Scope<'_>,
    own_claims: Option<&OwnClaims>,
    watchdog: &mut Watchdog,
    remarks: &mut Vec<String>,
) -> (Inventory, BTreeMap<String, usize>) {
    let found =
        Inventory::find_by(watchdog, scope).inspect_err(|error| remarks.push(format!("{error:#}")));
    let mut inventory = found.unwrap_or_default();
    remarks.extend(inventory.unlisted.iter().map(|error| format!("{error:#}")));
    inventory.networks.append(&mut inventory.others);
    let claimed = own_claims.map(|own| claims::stores(own, watchdog, &inventory.networks));
    let indexes = add_claimed(
        watchdog,
        &mut inventory.networks,
        claimed.unwrap_or_default(),
    );
    let unserved = unserved(watchdog, &inventory.networks);
    inventory.networks.extend(unserved);
    for network in &mut inventory.networks {
        network.patience = LOCK_PATIENCE;
    }
    (inventory, indexes)
}

fn remark_on((network, snapshot): &(&Network, Result<Snapshot<'_>>)) -> Option<String> {
    match snapshot {
        Err(error) => Some(format!("network {}: {error:#}", network.name)),
        Ok(snapshot) if snapshot.closed_namespaces() > 0 => Some(
            "cannot enter every network namespace, so a live lease may show as unknown".to_owned(),
        ),
        Ok(snapshot) => judgement::blind_spot(network).or_else(|| {
            let why = "cannot see every process and link, so only leases that are proved dead go";
            (!snapshot.is_complete()).then(|| why.to_owned())
        }),
    }
}
