//! Finding the networks, in config files and in a `dataDir`.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::network::{ConfigEntry, Network};
use crate::config::{DEFAULT_DATA_DIR, Location, file, listing};
use crate::store;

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
}

impl Inventory {
    pub const NOTHING_FOUND: &str = "found no network that uses podlease or host-local; --conf-dir and --data-dir say where to look";

    pub fn find(scope: Scope<'_>) -> Result<Self> {
        let mut found = Self::default();
        if scope.data_dir.is_none() && scope.conf_dir.is_none() {
            found.add_defaults()?;
        }
        if let Some(dir) = scope.conf_dir {
            fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))?;
            found.add_configs(dir, scope.data_dir)?;
        }
        if let Some(dir) = scope.data_dir {
            found.add_directories(dir)?;
            if scope.conf_dir.is_none() {
                found.adopt_default_configs();
            }
            ensure!(
                !found.networks.is_empty() || !holds_leases(dir),
                "{} is one network's directory: give its parent as --data-dir, and its name as --network",
                dir.display()
            );
        }
        let asked_for: Vec<_> = found.networks.iter().map(Network::lease_dir).collect();
        found.add_neighbours();
        found.name_apart();
        match scope.network {
            Some(name) => found.narrow(name)?,
            None => found.keep(|network| asked_for.contains(&network.lease_dir())),
        }
        Ok(found)
    }

    fn add_default_configs(&mut self) {
        for dir in CONF_DIRS.map(Path::new) {
            if let Err(error) = self.add_configs(dir, None) {
                let cause = error.root_cause().to_string();
                self.unreadable.push((dir.to_owned(), cause));
            }
        }
    }

    fn add_defaults(&mut self) -> Result<()> {
        self.add_default_configs();
        match fs::metadata(DEFAULT_DATA_DIR) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            _ => self.add_directories(Path::new(DEFAULT_DATA_DIR)),
        }
    }

    /// Gives the networks found so far those of the node's configs that name their directories.
    fn adopt_default_configs(&mut self) {
        let mut node = Self::default();
        node.add_default_configs();
        for configured in node.networks {
            if let Some(index) = self.index_of(&configured.location) {
                self.networks[index] = configured;
            }
        }
    }

    /// A renamed network's leases lie beside the new one's, with no config to name them.
    fn add_neighbours(&mut self) {
        let data_dirs = self.networks.iter().map(|it| it.location.data_dir.clone());
        for data_dir in BTreeSet::from_iter(data_dirs) {
            // Nobody asked for these, so a `dataDir` that cannot be listed is no error.
            let _ = self.add_directories(&data_dir);
        }
    }

    /// `data_dir` stands in for the `dataDir` of every config.
    fn add_configs(&mut self, conf_dir: &Path, data_dir: Option<&Path>) -> Result<()> {
        // People link k3s's directory to the usual one.
        let is_same = |other: &PathBuf| other.canonicalize().ok() == conf_dir.canonicalize().ok();
        if self.conf_dirs.iter().any(is_same) {
            return Ok(());
        }
        let paths = listing::with_nested(conf_dir)?;
        self.conf_dirs.push(conf_dir.to_owned());
        for path in paths {
            let read = file::read_text(&path).and_then(|text| Ok((file::parse(&text)?, text)));
            let (networks, text) = match read {
                Ok(read) => read,
                Err(error) => {
                    self.unreadable.push((path, error.to_string()));
                    continue;
                }
            };
            for network in networks {
                let mut location = network.location.clone();
                location.data_dir = data_dir.map_or(location.data_dir, Path::to_owned);
                let file = path.clone();
                self.network_at(location)
                    .configs
                    .push(ConfigEntry { file, network });
            }
            self.files.push((path, text));
        }
        Ok(())
    }

    fn add_directories(&mut self, data_dir: &Path) -> Result<()> {
        let mut names = store::names_in(data_dir)
            .with_context(|| format!("cannot read {}", data_dir.display()))?;
        names.retain(|name| data_dir.join(name).is_dir());
        // Of two names for one directory, the one with notes is the one that the plugin uses.
        let location = |network: &str| Location {
            data_dir: data_dir.to_owned(),
            network: network.to_owned(),
        };
        names.sort_by_cached_key(|name| !store::notes_dir(&location(name)).exists());
        for location in names.iter().map(|name| location(name)) {
            if holds_leases(&store::lease_dir(&location)) {
                self.network_at(location);
            }
        }
        Ok(())
    }

    /// Finds the network that has this lease directory, by whatever path.
    fn index_of(&self, location: &Location) -> Option<usize> {
        let resolved = |location: &Location| {
            let path = store::lease_dir(location);
            path.canonicalize().unwrap_or(path)
        };
        let path = resolved(location);
        (self.networks.iter()).position(|other| resolved(&other.location) == path)
    }

    /// Adds the network if it is new.
    fn network_at(&mut self, location: Location) -> &mut Network {
        let index = self.index_of(&location).unwrap_or_else(|| {
            self.networks.push(Network::at(location));
            self.networks.len() - 1
        });
        &mut self.networks[index]
    }

    /// Networks that share a name go by their directories.
    fn name_apart(&mut self) {
        let names: Vec<_> = self.networks.iter().map(|it| it.name.clone()).collect();
        for network in &mut self.networks {
            if names.iter().filter(|name| **name == network.name).count() > 1 {
                network.name = network.lease_dir().display().to_string();
            }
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

/// Whether a plugin may have used this directory. A `dataDir` can be shared with other programs,
/// in whose directories `gc` must not make a lock.
fn holds_leases(dir: &Path) -> bool {
    let is_ours = |name: &str| {
        name == "lock"
            || name.starts_with("last_reserved_ip")
            || store::address_named(name).is_some()
    };
    // One that cannot be read counts, so that the command says why.
    fs::read_dir(dir).map_or(true, |entries| {
        let mut names = entries.flatten().map(|entry| entry.file_name());
        names.any(|name| name.to_str().is_some_and(is_ours))
    })
}
