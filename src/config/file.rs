//! A file in a CNI config directory: one plugin's config, or a list of plugins.
//!
//! A file holds less than a call does. flannel, Calico and some runtimes add the ranges only then.

use std::path::{Path, PathBuf};

pub use super::json::Object;
use super::ranges::{self, RANGE_KEYS, ROUTE_KEYS};
use super::{Config, Location, MAX_CONFIG, Settings, network_name, require_ranges};
use crate::cni::{self, Code, Error, Version};
use crate::pool::{Pool, Span};
use crate::text;

pub const DEFAULT_CONF_DIR: &str = "/etc/cni/net.d";
pub const K3S_CONF_DIR: &str = "/var/lib/rancher/k3s/agent/etc/cni/net.d";

const FLANNEL_SUBNET_FILE: &str = "/run/flannel/subnet.env";

const IPAM_KEYS: [&str; 12] = [
    "type",
    "ranges",
    "routes",
    "resolvConf",
    "dataDir",
    "podCIDRFile",
    "exclude",
    "maxLeases",
    "reuseDelay",
    "reclaim",
    "statusWhenFull",
    "lockTimeout",
];

/// A plugin in a file whose addresses come from podlease or host-local.
pub struct Network {
    pub location: Location,
    /// The `type` of the plugin that calls us, such as `bridge`.
    pub plugin_type: String,
    /// `podlease` or `host-local`.
    pub ipam_type: String,
    /// Whether the real host-local would accept the ranges and routes.
    pub suits_host_local: bool,
    /// The device that the `bridge` plugin would use, directly or for flannel.
    pub bridge: Option<String>,
    /// Whether the plugin gives that device the gateway's address.
    pub is_gateway: bool,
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
    pub pool: Result<Option<Pool>, Error>,
}

pub struct UnknownKey {
    /// The object that holds the key, such as `plugins[0].ipam`.
    pub parent: String,
    pub key: String,
    /// The keys that would be read there.
    pub known: Vec<&'static str>,
}

pub fn read(path: &Path) -> Result<Vec<Network>, Error> {
    let text = text::read_file(path, MAX_CONFIG);
    parse(&text.map_err(|error| Error::new(Code::Io, cni::os_reason(&error)))?)
}

/// Whether the file's main plugin is Multus.
pub fn is_multus(path: &Path) -> bool {
    let text = text::read_file(path, MAX_CONFIG).unwrap_or_default();
    let main_type = || {
        let main = plugins(Object::parse(&text).ok()?)
            .ok()?
            .into_iter()
            .next()?;
        main.get("type").string().ok()?.map(String::from)
    };
    matches!(main_type().as_deref(), Some("multus" | "multus-shim"))
}

fn plugins(root: Object<'_>) -> Result<Vec<Object<'_>>, Error> {
    if !root.get("plugins").is_given() {
        return Ok(vec![root]);
    }
    let mut plugins = Vec::new();
    for item in root.get("plugins").items()? {
        plugins.extend(item.object()?);
    }
    Ok(plugins)
}

/// The networks in a file. One that uses another IPAM plugin has none.
pub fn parse(text: &str) -> Result<Vec<Network>, Error> {
    let root = Object::parse(text)?;
    let (name, version) = (network_name(&root), version(&root));
    let mut ours = Vec::new();
    for plugin in plugins(root)? {
        ours.extend(Caller::of(plugin)?);
    }
    if ours.is_empty() {
        return Ok(Vec::new());
    }
    let (name, version) = (name?, version?);
    ours.into_iter()
        .map(|caller| caller.into_network(name.clone(), version))
        .collect()
}

/// A runtime uses the newest that it knows of `cniVersion` and `cniVersions`.
fn version(root: &Object<'_>) -> Result<Version, Error> {
    let mut newest = None;
    for item in root.get("cniVersions").items()? {
        newest = newest.max(Version::parse(item.string()?.as_deref()).ok());
    }
    let single = Version::parse(root.get("cniVersion").string()?.as_deref());
    single
        .map(|single| newest.unwrap_or(single).max(single))
        .or_else(|error| newest.ok_or(error))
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
        let is_tiny = |object: &Object<'_>| {
            let subnet = ranges::range(object).ok().flatten().map(|it| it.subnet);
            subnet.is_some_and(|it| it.max_prefix_len() - it.prefix_len() < 2)
        };
        super::path(&self.ipam.get("podCIDRFile")).is_ok_and(|file| file.is_some())
            || is_tiny(&self.ipam)
            || ranges::range_objects(&self.ipam).is_ok_and(|all| all.iter().any(is_tiny))
    }

    fn into_network(self, name: String, version: Version) -> Result<Network, Error> {
        let bridge = self.bridge()?;
        let is_beyond_host_local = self.is_beyond_host_local();
        let is_flannel = self.plugin_type == "flannel";
        let is_set = |key| self.plugin.get(key).is_true();
        let is_gateway = is_flannel || is_set("isGateway") || is_set("isDefaultGateway");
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
        Ok(Network {
            plugin_type: self.plugin_type,
            ipam_type: self.ipam_type,
            suits_host_local: !is_beyond_host_local
                && completed_by_caller.as_ref().is_ok_and(has_ranges),
            bridge,
            is_gateway,
            subnet_file,
            // A list of the wrong shape is reported as a fault in `ipam`.
            unknown_keys: unknown_keys(&config.ipam).unwrap_or_default(),
            ipam: completed_by_caller.and_then(|completed| Ipam::read(&config, completed)),
            location: config.location,
        })
    }

    fn bridge(&self) -> Result<Option<String>, Error> {
        let delegate = self.plugin.get("delegate").object()?;
        let (plugin, default_type) = match self.plugin_type.as_str() {
            "flannel" => (delegate.as_ref(), "bridge"),
            other => (Some(&self.plugin), other),
        };
        let string = |key| plugin.map_or(Ok(None), |plugin| plugin.get(key).string());
        let is_bridge = string("type")?.as_deref().unwrap_or(default_type) == "bridge";
        let device = string("bridge")?.unwrap_or("cni0".into());
        Ok(is_bridge.then(|| device.into_owned()))
    }
}

impl Ipam {
    fn read(config: &Config<'_>, completed_by_caller: bool) -> Result<Self, Error> {
        let settings = config.settings()?;
        config.pod_cidr_file()?;
        config.routes()?;
        config.ipam.get("resolvConf").string()?;
        let exclude = ranges::exclusions(config.ipam.get("exclude"))?;
        let pool = match completed_by_caller {
            true => Ok(None),
            false => Self::pool(config)?,
        };
        Ok(Self {
            settings,
            exclude,
            pool,
        })
    }

    /// The outer error is a fault in the config, and the inner one in its `podCIDRFile`.
    fn pool(config: &Config<'_>) -> Result<Result<Option<Pool>, Error>, Error> {
        let written = config.pool_with(Vec::new())?;
        let capabilities = config.plugin.get("capabilities");
        let from_runtime = capabilities.member("ipRanges")?.is_true();
        Ok(if config.pod_cidr_file()?.is_some() {
            config.pool().map(Some)
        } else if from_runtime {
            Ok(None)
        } else {
            require_ranges(&written)?;
            Ok(Some(written))
        })
    }
}

fn unknown_keys(ipam: &Object<'_>) -> Result<Vec<UnknownKey>, Error> {
    let mut unknown = Vec::new();
    let mut check = |object: &Object<'_>, known: &[&'static str]| {
        unknown.extend(object.other_keys(known).map(|key| UnknownKey {
            parent: object.path().to_owned(),
            key: key.to_owned(),
            known: known.to_vec(),
        }));
    };
    check(ipam, &[&IPAM_KEYS[..], &RANGE_KEYS].concat());
    for range in ranges::range_objects(ipam)? {
        check(&range, &RANGE_KEYS);
    }
    for item in ipam.get("routes").items()? {
        item.object()?
            .iter()
            .for_each(|route| check(route, &ROUTE_KEYS));
    }
    Ok(unknown)
}
