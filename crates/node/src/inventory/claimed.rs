//! The networks for which the agent has made claims. Their `dataDir` may be in no config on the node.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use super::{Network, probe};
use crate::claims::stores;
use crate::config::{DEFAULT_DATA_DIR, Location};
use crate::kernel::Watchdog;
use crate::store::{self, Role};

/// Adds a network for each of the lease directories that `networks` lacks. Gives each one's index.
pub fn add_claimed(
    watchdog: &mut Watchdog,
    networks: &mut Vec<Network>,
    stores: BTreeSet<String>,
) -> BTreeMap<String, usize> {
    let located = stores
        .into_iter()
        .filter_map(|store| location_of(&store).map(|location| (store, location)));
    let (stores, locations): (Vec<_>, Vec<_>) = located.unzip();
    if stores.is_empty() {
        return BTreeMap::new();
    }
    let known = networks.iter().map(|network| network.location.clone());
    let mut probed = probe::all(watchdog, &Vec::from_iter(known.chain(locations.clone())));
    let of_stores = probed.split_off(networks.len());
    let directories = probed.into_iter().map(|probed| probed.directory);
    let mut by_directory = BTreeMap::from_iter(directories.zip(0..));

    let mut indexes = BTreeMap::new();
    for ((store, location), probed) in stores.into_iter().zip(locations).zip(of_stores) {
        let index = by_directory.entry(probed.directory).or_insert_with(|| {
            let mut network = Network::at(location, probed.hung);
            if networks.iter().any(|other| other.name == network.name) {
                store.clone_into(&mut network.name);
            }
            networks.push(network);
            networks.len() - 1
        });
        indexes.insert(store, *index);
    }
    indexes
}

/// The stores of `perNode` networks that no config on the node leads to. Their leases may be older than
/// the agent, and need claims all the same.
pub fn with_shares(watchdog: &mut Watchdog, known: &[Network]) -> Vec<String> {
    let usual = Path::new(DEFAULT_DATA_DIR);
    let names = probe::names_in(watchdog, usual).unwrap_or_default();
    let in_usual = names.into_iter().map(|name| usual.join(name));
    let mut lease_dirs = BTreeSet::from_iter(in_usual.chain(store::lease_dirs_in_roster(None)));
    for network in known {
        lease_dirs.remove(&network.lease_dir());
    }
    let locations = Vec::from_iter(
        lease_dirs
            .iter()
            .filter_map(|dir| location_of(dir.to_str()?)),
    );
    let probed = probe::all(watchdog, &locations);
    let has_shares = |network: &Network| {
        let pool = network
            .open(Role::Reader)
            .ok()
            .flatten()
            .and_then(|store| store.last_pool());
        pool.is_some_and(|pool| !pool.divisions.is_empty())
    };
    let networks = (locations.into_iter().zip(probed)).map(|(location, probed)| Network {
        patience: Duration::ZERO,
        ..Network::at(location, probed.hung)
    });
    networks
        .filter(has_shares)
        .map(|network| stores::path_of(&network.location))
        .collect()
}

pub(crate) fn location_of(store: &str) -> Option<Location> {
    let path = Some(Path::new(store)).filter(|path| path.is_absolute())?;
    let network = path.file_name()?.to_str()?;
    crate::cni::is_valid_name(network).then_some(Location {
        data_dir: path.parent()?.to_owned(),
        network: network.to_owned(),
    })
}
