//! The networks for which the agent has made claims. Their `dataDir` may be in no config on the node.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Network, probe};
use crate::config::Location;
use crate::kernel::Watchdog;

/// Adds a network for each of the lease directories that `networks` lacks. Gives each one's index.
pub fn add_claimed<'a>(
    watchdog: &mut Watchdog,
    networks: &mut Vec<Network>,
    stores: BTreeSet<&'a str>,
) -> BTreeMap<&'a str, usize> {
    let located = stores
        .into_iter()
        .filter_map(|store| Some((store, location_of(store)?)));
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

fn location_of(store: &str) -> Option<Location> {
    let path = Some(Path::new(store)).filter(|path| path.is_absolute())?;
    let network = path.file_name()?.to_str()?;
    crate::cni::is_valid_name(network).then_some(Location {
        data_dir: path.parent()?.to_owned(),
        network: network.to_owned(),
    })
}
