//! A file in a CNI config directory: one plugin's config, or a list of plugins.
//!
//! A file holds less than a call does. flannel, Calico and some runtimes add the ranges only then.

mod bridge;
mod chain;
mod keys;
mod needs;

use std::fmt;
use std::path::{Path, PathBuf};

pub use bridge::Bridge;
pub use chain::{Chain, object_at, programs_of, text_at, version_of};
pub use keys::UnknownKey;
pub use needs::{Needs, PluginCall};

pub use super::json::Object;
use super::{
    ClusterWide, Config, Location, MAX_CONFIG, PoolFault, Settings, pod_cidrs, ranges,
    require_ranges,
};
use crate::cni::{self, Code, Error, Version};
use crate::pool::{Pool, Span};
use crate::text;

pub const DEFAULT_CONF_DIR: &str = "/etc/cni/net.d";
pub const K3S_CONF_DIR: &str = "/var/lib/rancher/k3s/agent/etc/cni/net.d";

const FLANNEL_SUBNET_FILE: &str = "/run/flannel/subnet.env";

/// A plugin in a file whose addresses come from podlease or host-local.
pub struct NetworkConfig {
    pub location: Location,
    /// The `type` of the plugin that calls us, such as `bridge`.
    pub plugin_type: String,
    /// `podlease` or `host-local`.
    pub ipam_type: String,
    /// Whether the real host-local would accept the ranges and routes.
    pub suits_host_local: bool,
    /// See [`Chain::delegate`].
    pub delegate: Option<usize>,
    /// See [`Chain::is_helper`].
    pub is_helper: bool,
    pub needs: Needs,
    pub bridge: Option<Bridge>,
    pub routes: Vec<cni::Route>,
    /// Whether pods get a route through the range's gateway.
    pub routes_via_gateway: bool,
    /// Where flannel finds the ranges that it adds to a call.
    pub subnet_file: Option<PathBuf>,
    /// Keys under `ipam` that nothing reads.
    pub unknown_keys: Vec<UnknownKey>,
    /// The rest of `ipam`, or what is wrong with it.
    pub ipam: Result<Ipam, Error>,
}

pub struct Ipam {
    pub settings: Settings,
    pub exclude: Vec<Span>,
    /// Today's ranges: `None` if some arrive only with a call, an error if the `podCIDRFile` gives none.
    pub pool: Result<Option<Pool>, PoolFault>,
    pub pod_cidr_files: Vec<PathBuf>,
    pub resolv_conf: Option<PathBuf>,
}

/// A runtime goes by the file's name alone to tell a list from a single plugin.
#[derive(Clone, Copy)]
pub enum Misnamed {
    List,
    Plugin,
}

impl Misnamed {
    pub fn extension(self) -> &'static str {
        match self {
            Self::List => "conflist",
            Self::Plugin => "conf",
        }
    }
}

impl fmt::Display for Misnamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = match self {
            Self::List => "a list",
            Self::Plugin => "no list",
        };
        let extension = self.extension();
        write!(
            f,
            "it has {list} of plugins, so its name must end in .{extension}"
        )
    }
}

/// `own` is the file's own chain.
pub fn misnamed(path: &Path, own: &Chain<'_>) -> Option<Misnamed> {
    match (
        own.is_list,
        path.extension().is_some_and(|it| it == "conflist"),
    ) {
        (true, false) => Some(Misnamed::List),
        (false, true) if !has_drop_ins(path, own) => Some(Misnamed::Plugin),
        _ => None,
    }
}

/// From libcni 1.3, a list's plugins may be files in a directory that has the network's name.
pub fn has_drop_ins(path: &Path, own: &Chain<'_>) -> bool {
    let is_dir = |name: &String| path.with_file_name(name).is_dir();
    !own.is_list && own.main_type().is_none() && own.name.as_ref().is_ok_and(is_dir)
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    text::read_file(path, MAX_CONFIG).map_err(|error| Error::new(Code::Io, cni::os_reason(&error)))
}

/// The networks in a file. One that uses another IPAM plugin has none.
pub fn parse(text: &str) -> Result<Vec<NetworkConfig>, Error> {
    let mut networks = Vec::new();
    let chains = Chain::all_in(text)?;
    let of_file = chains.first().map(Needs::of).unwrap_or_default();
    for chain in chains {
        let needs = match chain.delegate {
            Some(_) => of_file.clone().then(Needs::of(&chain)),
            None => of_file.clone(),
        };
        let place = |index| Place {
            delegate: chain.delegate,
            is_helper: chain.is_helper(index),
            needs: needs.clone().with_own(&chain, index),
        };
        let places = Vec::from_iter((0..chain.plugins.len()).map(place));
        for (plugin, place) in chain.plugins.into_iter().zip(places) {
            if let Some(caller) = Caller::of(plugin)? {
                let (name, version) = (chain.name.clone()?, chain.version.clone()?);
                networks.push(caller.into_network(name, version, place)?);
            }
        }
    }
    Ok(networks)
}

/// What a plugin's place in its file gives to its [`NetworkConfig`].
struct Place {
    delegate: Option<usize>,
    is_helper: bool,
    needs: Needs,
}

/// A plugin that calls podlease or host-local.
pub struct Caller<'a> {
    plugin_type: String,
    pub ipam_type: String,
    plugin: Object<'a>,
    ipam: Object<'a>,
}

impl<'a> Caller<'a> {
    pub fn of(plugin: Object<'a>) -> Result<Option<Self>, Error> {
        let plugin_type = plugin
            .get("type")
            .string()?
            .unwrap_or_default()
            .into_owned();
        let is_flannel = plugin_type == "flannel";
        let ipam = match plugin.get("ipam").object()? {
            Some(ipam) => ipam,
            None => Object::parse("{}")?,
        };
        let ipam_type = match ipam.get("type").string()?.as_deref() {
            Some(ours @ ("podlease" | "host-local")) => ours.to_owned(),
            None if is_flannel => "host-local".to_owned(),
            _ => return Ok(None),
        };
        Ok(Some(Self {
            plugin_type,
            ipam_type,
            plugin,
            ipam,
        }))
    }

    /// Whether the real host-local could not serve this config. Its DEL may then fail too.
    pub fn is_beyond_host_local(&self) -> bool {
        let is_beyond = |object: &Object<'_>| {
            let subnet = ranges::range(object).ok().flatten().map(|it| it.subnet);
            let is_tiny = subnet.is_some_and(|it| it.max_prefix_len() - it.prefix_len() < 2);
            is_tiny || ranges::has_no_gateway(object)
        };
        super::path(&self.ipam.get("podCIDRFile")).is_ok_and(|file| file.is_some())
            || object_at(&self.ipam, "perNode").is_some()
            || self.is_cluster_wide()
            || is_beyond(&self.ipam)
            || ranges::range_objects(&self.ipam).is_ok_and(|all| all.iter().any(is_beyond))
    }

    fn is_cluster_wide(&self) -> bool {
        self.ipam_type != "host-local" && ClusterWide::may_be(&self.ipam)
    }

    fn into_network(
        self,
        name: String,
        version: Version,
        place: Place,
    ) -> Result<NetworkConfig, Error> {
        let bridge = Bridge::of(&self.plugin, &self.plugin_type)?;
        let is_beyond_host_local = self.is_beyond_host_local();
        let is_flannel = self.plugin_type == "flannel";
        let subnet_file = super::path(&self.plugin.get("subnetFile"))?
            .or_else(|| Some(FLANNEL_SUBNET_FILE.into()))
            .filter(|_| is_flannel);
        let config = Config::with_ipam(name, version, self.plugin, self.ipam)?;
        // Calico fills its placeholders in only for a plugin that is named host-local.
        let completed_by_caller = config.has_placeholder_ranges().map(|has_placeholder| {
            has_placeholder && self.ipam_type == "host-local"
                || matches!(self.plugin_type.as_str(), "flannel" | "antrea")
        });
        let has_ranges = |completed: &bool| {
            config.routes().is_ok() && (*completed || Ipam::pool(&config).is_ok())
        };
        let routes = config.routes().unwrap_or_default();
        Ok(NetworkConfig {
            // A list of the wrong shape is reported as a fault in `ipam`.
            unknown_keys: keys::unknown(
                &config.ipam,
                &self.plugin_type,
                config.may_be_cluster_wide(),
            )
            .unwrap_or_default(),
            plugin_type: self.plugin_type,
            ipam_type: self.ipam_type,
            suits_host_local: !is_beyond_host_local
                && completed_by_caller.as_ref().is_ok_and(has_ranges),
            bridge,
            delegate: place.delegate,
            is_helper: place.is_helper,
            needs: place.needs,
            routes_via_gateway: is_flannel || routes.iter().any(|route| route.gw.is_none()),
            routes,
            subnet_file,
            ipam: completed_by_caller.and_then(|completed| Ipam::read(&config, completed)),
            location: config.location,
        })
    }
}

impl Ipam {
    fn read(config: &Config<'_>, completed_by_caller: bool) -> Result<Self, Error> {
        let settings = config.settings()?;
        let pod_cidr_files = config.pod_cidr_files()?;
        config.routes()?;
        let resolv_conf = super::path(&config.ipam.get("resolvConf"))?;
        let exclude = match config.cluster_wide()? {
            Some(cluster_wide) => cluster_wide.spec.exclude,
            None => ranges::exclusions(config.ipam.get("exclude"))?,
        };
        let pool = match completed_by_caller {
            // The caller's ranges do not make up for an empty share, or a file that gives none.
            true if config.written_pool().is_ok() => config.pool_by(pod_cidrs::read).map(|_| None),
            true => Ok(None),
            false => Self::pool(config)?,
        };
        Ok(Self {
            settings,
            exclude,
            pool,
            pod_cidr_files,
            resolv_conf,
        })
    }

    /// The outer error is a fault in the config, and the inner one in its `podCIDRFile`.
    fn pool(config: &Config<'_>) -> Result<Result<Option<Pool>, PoolFault>, Error> {
        let written = config.written_pool()?;
        let capabilities = config.plugin.get("capabilities");
        let from_runtime = capabilities.member("ipRanges")?.is_true();
        Ok(if !config.pod_cidr_files()?.is_empty() {
            config.pool_by(pod_cidrs::read).map(Some)
        } else if from_runtime {
            Ok(None)
        } else {
            require_ranges(&written)?;
            Ok(Some(written))
        })
    }
}
