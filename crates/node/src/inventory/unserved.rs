//! Networks that have refused every ADD, and so have notes but no lease directory. If their config
//! is not on the node either, as under Multus, nothing else shows them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::contents::StoreContents;
use super::{Network, probe};
use crate::config::{DEFAULT_DATA_DIR, Location};
use crate::kernel::{self, Watchdog};
use crate::store;
use crate::text::time;

/// Notes outlive their network, so only one that a pod has lately asked for counts.
const ASKED_WITHIN: Duration = Duration::from_secs(5 * 60);

/// Those in the usual `dataDir`, and in that of any of the `known`.
pub fn unserved(watchdog: &mut Watchdog, known: &[Network]) -> Vec<Network> {
    let data_dirs = known.iter().map(|network| &network.location.data_dir);
    let mut data_dirs = BTreeSet::from_iter(data_dirs.cloned());
    data_dirs.insert(DEFAULT_DATA_DIR.into());
    let mut locations = Vec::new();
    for data_dir in data_dirs {
        locations.extend(with_notes_in(watchdog, data_dir));
    }
    // The same network may be known by another path, and a name must stand for one network.
    let mut names = BTreeSet::from_iter(known.iter().map(|known| known.location.network.clone()));
    locations.retain(|location| names.insert(location.network.clone()));
    let probed = probe::all(watchdog, &locations);
    let answering = (locations.into_iter().zip(probed))
        .filter(|(_, probed)| probed.hung.is_none() && !probed.may_hold_leases);
    let networks = answering.map(|(location, _)| Network::at(location, None));
    networks.filter(has_lately_refused).collect()
}

fn with_notes_in(watchdog: &mut Watchdog, data_dir: PathBuf) -> Vec<Location> {
    let location = |network| Location {
        data_dir: data_dir.clone(),
        network,
    };
    let of_any = store::notes_dir(&location("any".to_owned()));
    // Above the directories of the format and of the network.
    let of_all = of_any.ancestors().nth(2);
    let names = of_all.and_then(|dir| probe::names_in(watchdog, dir).ok());
    names.into_iter().flatten().map(location).collect()
}

fn has_lately_refused(network: &Network) -> bool {
    let contents = StoreContents::of(network, false, None).ok().flatten();
    let latest = contents.and_then(|mut contents| contents.refused_adds.pop());
    latest.is_some_and(|refused| time::between(refused.last, kernel::now()) < ASKED_WITHIN)
}
