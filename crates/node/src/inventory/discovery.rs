//! Finding the networks, in config files and in a `dataDir`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::network::{ConfigEntry, Network};
use super::probe::{self, Probed};
use crate::config::{DEFAULT_DATA_DIR, Location, file, listing};
use crate::kernel::Watchdog;

mod places;

/// A network that is in both goes by k3s's config, as its runtime does.
const CONF_DIRS: [&str; 2] = [file::K3S_CONF_DIR, file::DEFAULT_CONF_DIR];

/// Where to look. Naming either directory leaves out the networks that are not in it.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub data_dir: Option<&'a Path>,
    pub conf_dir: Option<&'a Path>,
    pub network: Option<&'a str>,
}

#[derive(Default)]
pub struct Inventory {
    pub networks: Vec<Network>,
    /// Those that [`Scope::network`] rules out, and those that only share a `dataDir` with a config.
    pub others: Vec<Network>,
    /// The directories that were searched for configs.
    pub conf_dirs: Vec<PathBuf>,
    /// Each config that could be read, with its text, whatever IPAM it uses.
    pub files: Vec<(PathBuf, String)>,
    /// Config files and directories that cannot be read, each with the cause.
    pub unreadable: Vec<(PathBuf, String)>,
    /// Why a usual `dataDir` cannot be listed. The networks that configs name are still found.
    pub unlisted: Option<anyhow::Error>,
}

impl Inventory {
    pub const NOTHING_FOUND: &str = "found no network that uses podlease or host-local; --conf-dir and --data-dir say where to look";

    pub fn find(scope: Scope<'_>) -> Result<Self> {
        Self::find_by(&mut Watchdog::default(), scope)
    }

    pub fn find_by(watchdog: &mut Watchdog, scope: Scope<'_>) -> Result<Self> {
        let mut search = Search::new(watchdog);
        search.add_scope(scope)?;
        let asked_for = search.found.networks.iter().map(Network::lease_dir);
        let asked_for = BTreeSet::from_iter(asked_for);
        search.add_neighbours();

        let mut found = search.found;
        found.name_apart();
        match scope.network {
            Some(name) => found.narrow(name)?,
            None => found.keep(|network| asked_for.contains(&network.lease_dir())),
        }
        Ok(found)
    }

    /// Networks that share a name go by their directories.
    fn name_apart(&mut self) {
        self.networks.sort_by(|a, b| a.name.cmp(&b.name));
        let by_name = self.networks.chunk_by_mut(|a, b| a.name == b.name);
        for network in by_name.filter(|namesakes| namesakes.len() > 1).flatten() {
            network.name = network.lease_dir().display().to_string();
        }
        self.networks.sort_by(|a, b| a.name.cmp(&b.name));
    }

    fn keep(&mut self, is_wanted: impl Fn(&Network) -> bool) {
        (self.networks, self.others) = self.networks.drain(..).partition(is_wanted);
    }

    fn narrow(&mut self, name: &str) -> Result<()> {
        self.keep(|it| it.name == name || it.location.network == name);
        if !self.networks.is_empty() {
            return Ok(());
        }
        let mut message = format!("there is no network {name}");
        if !self.others.is_empty() {
            message += &format!("; found {}", Network::names(&self.others));
        }
        for (path, cause) in &self.unreadable {
            message += &format!("; cannot read {}: {cause}", path.display());
        }
        bail!(message)
    }
}

/// An inventory in the making.
struct Search<'a> {
    found: Inventory,
    watchdog: &'a mut Watchdog,
    /// The index of each network, by its lease directory with symlinks resolved.
    by_directory: BTreeMap<PathBuf, usize>,
    /// Each `dataDir` that it has tried to list.
    listed: BTreeSet<PathBuf>,
}

impl<'a> Search<'a> {
    fn new(watchdog: &'a mut Watchdog) -> Self {
        Self {
            found: Inventory::default(),
            watchdog,
            by_directory: BTreeMap::new(),
            listed: BTreeSet::new(),
        }
    }

    fn add_scope(&mut self, scope: Scope<'_>) -> Result<()> {
        if scope.data_dir.is_none() && scope.conf_dir.is_none() {
            self.add_defaults()?;
        }
        if let Some(dir) = scope.conf_dir {
            fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))?;
            self.add_configs(dir, scope.data_dir)?;
            let is_empty = self.found.files.is_empty() && self.found.unreadable.is_empty();
            if is_empty && scope.data_dir.is_none() {
                // That is how Nomad's directory looks. Most nodes lack this one, which is no error.
                let _ = self.add_directories(Path::new(places::NOMAD));
            }
        }
        if let Some(dir) = scope.data_dir {
            self.add_directories(dir)?;
            if scope.conf_dir.is_none() {
                self.adopt_default_configs();
            }
            ensure!(
                !self.found.networks.is_empty() || !probe::holds_leases(self.watchdog, dir),
                "{} is one network's directory: give its parent as --data-dir, and its name as --network",
                dir.display()
            );
        }
        Ok(())
    }

    fn add_default_configs(&mut self) {
        for dir in CONF_DIRS.map(Path::new) {
            if let Err(error) = self.add_configs(dir, None) {
                let cause = error.root_cause().to_string();
                self.found.unreadable.push((dir.to_owned(), cause));
            }
        }
    }

    fn add_defaults(&mut self) -> Result<()> {
        self.add_default_configs();
        for place in places::present(self.watchdog) {
            let known = self.found.networks.len();
            if let Err(error) = self.add_directories(&place.data_dir) {
                self.found.unlisted = Some(error);
            }
            for network in &mut self.found.networks[known..] {
                network.is_rootless = place.is_rootless;
            }
        }
        let Err(error) = self.add_directories(Path::new(DEFAULT_DATA_DIR)) else {
            return Ok(());
        };
        match error.downcast_ref().map(io::Error::kind) {
            Some(ErrorKind::NotFound) => {}
            _ if self.found.networks.is_empty() => return Err(error),
            _ => self.found.unlisted = Some(error),
        }
        Ok(())
    }

    /// Gives the networks found so far those of the node's configs that name their directories.
    fn adopt_default_configs(&mut self) {
        let mut node = Search::new(self.watchdog);
        node.add_default_configs();
        let mut configured = Vec::from_iter(node.found.networks.into_iter().map(Some));
        for (directory, theirs) in node.by_directory {
            if let Some((&ours, network)) = self
                .by_directory
                .get(&directory)
                .zip(configured[theirs].take())
            {
                self.found.networks[ours] = network;
            }
        }
    }

    /// A renamed network's leases lie beside the new one's, with no config to name them.
    fn add_neighbours(&mut self) {
        let locations = self.found.networks.iter().map(|network| &network.location);
        let data_dirs = BTreeSet::from_iter(locations.map(|location| location.data_dir.clone()));
        for data_dir in &data_dirs - &self.listed {
            // Nobody asked for these, so a `dataDir` that cannot be listed is no error.
            let _ = self.add_directories(&data_dir);
        }
    }

    /// `data_dir` stands in for the `dataDir` of every config.
    fn add_configs(&mut self, conf_dir: &Path, data_dir: Option<&Path>) -> Result<()> {
        // People link k3s's directory to the usual one.
        let is_same = |other: &PathBuf| other.canonicalize().ok() == conf_dir.canonicalize().ok();
        if self.found.conf_dirs.iter().any(is_same) {
            return Ok(());
        }
        let paths = listing::with_nested(conf_dir)?;
        self.found.conf_dirs.push(conf_dir.to_owned());
        let (mut locations, mut configs) = (Vec::new(), Vec::new());
        for path in paths {
            let read = file::read_text(&path).and_then(|text| Ok((file::parse(&text)?, text)));
            let (networks, text) = match read {
                Ok(read) => read,
                Err(error) => {
                    self.found.unreadable.push((path, error.to_string()));
                    continue;
                }
            };
            for network in networks {
                let mut location = places::of(&network);
                location.data_dir = data_dir.map_or(location.data_dir, Path::to_owned);
                let file = path.clone();
                locations.push(location);
                configs.push(ConfigEntry { file, network });
            }
            self.found.files.push((path, text));
        }
        let probed = probe::all(self.watchdog, &locations);
        for ((location, probed), config) in locations.into_iter().zip(probed).zip(configs) {
            self.network_at(location, probed).configs.push(config);
        }
        Ok(())
    }

    fn add_directories(&mut self, data_dir: &Path) -> Result<()> {
        self.listed.insert(data_dir.to_owned());
        let names = probe::names_in(self.watchdog, data_dir)
            .with_context(|| format!("cannot read {}", data_dir.display()))?;
        let location = |network| Location {
            data_dir: data_dir.to_owned(),
            network,
        };
        let locations = Vec::from_iter(names.into_iter().map(location));
        let probed = probe::all(self.watchdog, &locations);
        let mut directories = Vec::from_iter(locations.into_iter().zip(probed));
        directories.retain(|(_, probed)| probed.may_hold_leases);
        // Of two names for one directory, the one with notes is the one that the plugin uses.
        directories.sort_by_key(|(_, probed)| !probed.has_notes);
        for (location, probed) in directories {
            self.network_at(location, probed);
        }
        Ok(())
    }

    /// Finds the network that has this lease directory, by whatever path. Adds it if it is new.
    fn network_at(&mut self, location: Location, probed: Probed) -> &mut Network {
        let networks = &mut self.found.networks;
        let index = self
            .by_directory
            .entry(probed.directory)
            .or_insert_with(|| {
                networks.push(Network::at(location, probed.hung));
                networks.len() - 1
            });
        &mut networks[*index]
    }
}
