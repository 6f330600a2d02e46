//! One look at the node. It runs in a process of its own, and asks the rules for every decision.

mod history;
mod host_local;
mod judgement;
mod mounts;
mod plugin_dirs;
mod pod_network;
mod runtime_dirs;
mod sweep;

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use podlease_core::look::{LostMount, Question, Report};

use crate::inventory::{Inventory, KnownVersions, Network, Scope, Snapshot, unserved};
use crate::ipam::Observer;
use crate::kernel::{Hung, Watchdog};
use history::Bookmarks;
use host_local::HostLocal;
use mounts::Mounts;
use pod_network::PodNetwork;
use sweep::Sweeper;

/// A lock that is busy for longer counts against the store, and must not delay the condition.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

/// What one look leaves for the next.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    hung: Vec<Hung>,
    bookmarks: Bookmarks,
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
    let networks = networks(question, &mut observer.watchdog, &mut remarks);
    memory.mounts.check(question, &networks)?;
    let dirs = question.runtime_dirs.as_ref().map(runtime_dirs::Found::of);
    let dirs = dirs.unwrap_or_default();
    let plugin_dirs = plugin_dirs::of(question, &dirs, memory);
    let pod_network = PodNetwork::find(question, &networks, &plugin_dirs);

    let mut taken = Snapshot::take_all_by(&mut observer, &networks, false);
    let Memory {
        sweeper, bookmarks, ..
    } = memory;
    let swept = sweeper.sweep(question, &taken, &pod_network, bookmarks, &mut remarks);
    if swept.has_changed {
        // Or both would be in memory at once.
        drop(taken);
        taken = Snapshot::take_all_by(&mut observer, &networks, false);
    }
    memory.hung = observer.watchdog.remembered();
    remarks.extend(taken.iter().filter_map(remark_on));

    let (condition, metrics) = judgement::of(&taken, &pod_network, &swept, &plugin_dirs, memory);
    // If one was lost meanwhile, what has been found is not the node's.
    memory.mounts.check(question, &networks)?;
    // A network that could not be read may be on a mount that hangs.
    let readable = taken.into_iter().filter(|(_, snapshot)| snapshot.is_ok());
    let readable = Vec::from_iter(readable.map(|(network, _)| network));
    let bookmarks = &mut memory.bookmarks;
    let (history, reclaims) = bookmarks.advance(&question.node_name, &readable, &mut remarks);
    Ok(Report {
        condition,
        metrics,
        history,
        has_more_history: readable.iter().any(|network| bookmarks.is_behind(network)),
        reclaims,
        next_sweep: swept.next,
        doubt: swept.doubt,
        wrong_directory: dirs.fault(question),
        remarks,
    })
}

/// With those that only share a `dataDir` with a config, as Multus's secondary networks do.
fn networks(
    question: &Question,
    watchdog: &mut Watchdog,
    remarks: &mut Vec<String>,
) -> Vec<Network> {
    let scope = Scope {
        conf_dir: question.conf_dir.as_deref(),
        data_dir: None,
        network: None,
    };
    let found =
        Inventory::find_by(watchdog, scope).inspect_err(|error| remarks.push(format!("{error:#}")));
    let Inventory {
        mut networks,
        others,
        unlisted,
        ..
    } = found.unwrap_or_default();
    remarks.extend(unlisted.map(|error| format!("{error:#}")));
    networks.extend(others);
    networks.extend(unserved(watchdog, &networks));
    networks
        .iter_mut()
        .for_each(|it| it.patience = LOCK_PATIENCE);
    networks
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
