//! One network: where its leases are, and what its config says.

use std::path::PathBuf;
use std::time::Duration;

use crate::cni::Error;
use crate::config::file::{self, Ipam};
use crate::config::{Location, Settings, pod_cidrs};
use crate::pool::{Pool, PoolSpec};
use crate::store::{self, NetworkState, Role, Store};

pub struct Network {
    /// The network's name, or its directory if another network has the same name.
    pub name: String,
    pub location: Location,
    /// In the order in which a runtime reads them. Empty if only the directory was found.
    pub configs: Vec<ConfigEntry>,
    /// The longest wait for the store's lock, where `lockTimeout` allows more.
    pub patience: Duration,
    /// One of its directories that gave no answer. Whoever touches the store may never return.
    pub hung: Option<PathBuf>,
    /// Whether it is a rootless runtime's, which has a network namespace in place of the node's.
    pub is_rootless: bool,
}

pub struct ConfigEntry {
    pub file: PathBuf,
    pub network: file::NetworkConfig,
}

impl ConfigEntry {
    pub fn pool(&self) -> Option<&Pool> {
        self.network
            .ipam
            .as_ref()
            .ok()?
            .pool
            .as_ref()
            .ok()?
            .as_ref()
    }

    /// Whether its `ipam` is invalid, or a file that should give its ranges does not.
    pub fn has_fault(&self) -> bool {
        let ipam = self.network.ipam.as_ref();
        !ipam.is_ok_and(|it| it.pool.is_ok()) || self.flannel_fault().is_some()
    }

    /// Why flannel's plugin could not learn the ranges now.
    pub fn flannel_fault(&self) -> Option<Error> {
        let mut error = pod_cidrs::range_sets(self.network.subnet_file.as_ref()?).err()?;
        error.msg = error
            .msg
            .replacen("podCIDRFile", "flannel's subnet file", 1);
        error.details = "flannel writes it when it starts; see that its pod runs on this node, and read its log".into();
        Some(error)
    }

    /// The ranges that flannel would add to a call now.
    pub(super) fn flannel_pool(&self) -> Option<PoolSpec> {
        let mut sets = pod_cidrs::range_sets(self.network.subnet_file.as_ref()?).ok()?;
        // Of several lines for one family, flannel's plugin goes by the last.
        for set in &mut sets {
            *set = Vec::from_iter(set.pop());
        }
        Some(PoolSpec {
            sets,
            exclude: self.network.ipam.as_ref().ok()?.exclude.clone(),
            ..PoolSpec::default()
        })
    }
}

impl Network {
    pub(super) fn at(location: Location, hung: Option<PathBuf>) -> Self {
        Self {
            name: location.network.clone(),
            location,
            configs: Vec::new(),
            patience: Duration::MAX,
            hung,
            is_rootless: false,
        }
    }

    pub fn names<'a>(networks: impl IntoIterator<Item = &'a Self>) -> String {
        let names: Vec<_> = networks.into_iter().map(|it| it.name.as_str()).collect();
        names.join(", ")
    }

    pub fn lease_dir(&self) -> PathBuf {
        store::lease_dir(&self.location)
    }

    /// The files from which its config takes the node's ranges.
    pub fn range_files(&self) -> Vec<PathBuf> {
        let config = self.config().map(|it| &it.network);
        let ipam = config.and_then(|it| it.ipam.as_ref().ok());
        let mut files = Vec::from_iter(config.and_then(|it| it.subnet_file.clone()));
        files.extend(ipam.iter().flat_map(|it| it.pod_cidr_files.clone()));
        files
    }

    /// One of its files that the node has, but that this caller's container was not given.
    pub fn out_of_sight(&self) -> Option<PathBuf> {
        let mut needed = self.range_files();
        needed.extend(self.hung.is_none().then(|| self.lease_dir()));
        needed
            .into_iter()
            .find(|it| crate::kernel::is_out_of_sight(it))
    }

    /// Why nobody could make a lease file, as far as can be told without waiting.
    pub fn why_unwritable(&self) -> Option<&'static str> {
        let answers = self.hung.is_none();
        answers.then(|| crate::kernel::why_unwritable(&self.lease_dir()))?
    }

    /// The config that a runtime would find under the network's name.
    pub fn config(&self) -> Option<&ConfigEntry> {
        self.configs.first()
    }

    pub(super) fn configured(&self) -> Settings {
        let ipam = self.config().and_then(|it| it.network.ipam.as_ref().ok());
        ipam.map(|Ipam { settings, .. }| *settings)
            .unwrap_or_default()
    }

    /// The config's settings, overridden by those that the plugin was last called with. Either
    /// may be the newer, so the stricter `reclaim` holds.
    pub(super) fn settings(&self, state: &NetworkState) -> Settings {
        state.reclaim.map_or(self.configured(), |reclaim| Settings {
            reclaim: reclaim.max(self.configured().reclaim),
            max_leases: state.max_leases,
            is_sticky: state.is_sticky,
            ..self.configured()
        })
    }

    /// `None` if there is no store, which is then not made.
    pub(super) fn open(&self, role: Role) -> anyhow::Result<Option<Store>> {
        if let Some(path) = &self.hung {
            anyhow::bail!(
                "{} gives no answer; its filesystem may hang",
                path.display()
            );
        }
        if !Store::may_exist(&self.location) {
            return Ok(None);
        }
        let timeout = self.configured().lock_timeout.min(self.patience);
        Ok(Some(Store::open(&self.location, role, timeout)?))
    }
}
