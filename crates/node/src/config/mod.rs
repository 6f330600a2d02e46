//! Turns a network's JSON config, and the files that it names, into validated types.

mod address;
mod cluster_wide;
pub mod file;
mod json;
pub mod listing;
mod per_node;
pub mod pod_cidrs;
mod ranges;
pub mod resolv_conf;
mod settings;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;

pub use address::{parse_address, parse_host};
pub use cluster_wide::ClusterWide;
use json::{Object, Value};
use per_node::PerNode;
pub use settings::{DEFAULT_DATA_DIR, Location, Settings, StatusWhenFull};

use crate::cni::{self, Args, AttachmentId, Code, Dns, Error, Route, Version};
use crate::files::occupant::HOST_LOCAL;
use crate::pool::{Gateway, Pool, PoolSpec, RangeSpec};
use crate::report::AddressSpace;
use crate::{claims, text};

pub const DEFAULT_BIN_DIR: &str = "/opt/cni/bin";

pub const MAX_CONFIG: usize = 4 << 20;

/// Why a config has no pool today.
pub struct PoolFault {
    pub error: Error,
    /// The Node for whose sake the `podCIDRFile` is empty.
    pub rival: Option<pod_cidrs::Rival>,
}

impl From<Error> for PoolFault {
    fn from(error: Error) -> Self {
        Self { error, rival: None }
    }
}

fn invalid(msg: impl Into<String>) -> Error {
    Error::new(Code::InvalidConfig, msg)
}

/// A config that is JSON. An error can be answered in its version.
pub struct Document<'a> {
    root: Object<'a>,
    version: Option<Cow<'a, str>>,
    /// The name of the program, which the config need not repeat.
    pub is_started_as_host_local: bool,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let root = Object::parse(text)?;
        let version = root.get("cniVersion").string();
        let version = version.map_err(|it| it.after("decoding version from network config"))?;
        Ok(Self {
            root,
            version,
            is_started_as_host_local: false,
        })
    }

    pub fn version(&self) -> Result<Version, Error> {
        Version::parse(self.version.as_deref())
    }

    pub fn states_version(&self) -> bool {
        self.version.is_some()
    }

    /// Refuses a verb that the version does not have. A fault in the name comes first.
    pub fn admit(self, verb: &str) -> Result<Self, Error> {
        match Version::admit(verb, self.version.as_deref()) {
            Ok(()) => Ok(self),
            Err(error) => network_name(&self.root).and(Err(error)),
        }
    }

    pub fn check_name_and_version(&self) -> Result<(), Error> {
        network_name(&self.root).and(self.version().map(drop))
    }

    pub fn is_for_host_local(&self) -> bool {
        let ipam_type = self.root.get("ipam").member("type");
        let name = ipam_type.and_then(|value| value.string());
        self.is_started_as_host_local || name.is_ok_and(|name| name.as_deref() == Some(HOST_LOCAL))
    }

    pub fn into_config(self) -> Result<Config<'a>, Error> {
        let network = network_name(&self.root)?;
        Ok(Config {
            omits_version: !self.states_version(),
            is_started_as_host_local: self.is_started_as_host_local,
            ..Config::new(network, self.version()?, self.root)?
        })
    }
}

fn network_name(root: &Object<'_>) -> Result<String, Error> {
    let name = root.get("name").string();
    match name.map_err(|error| error.after(json::UNDECODABLE))? {
        None => Err(invalid("missing network name")),
        Some(name) if cni::is_valid_name(&name) => Ok(name.into_owned()),
        Some(name) => Err(invalid("invalid characters found in network name")
            .details(format!("{name}; use letters, digits, '_', '.' and '-'"))),
    }
}

/// One plugin's config. Only what every verb needs is checked at first; each verb asks for the
/// rest, so that a fault in what it does not use cannot fail it.
pub struct Config<'a> {
    pub version: Version,
    omits_version: bool,
    is_started_as_host_local: bool,
    pub location: Location,
    plugin: Object<'a>,
    ipam: Object<'a>,
}

impl<'a> Config<'a> {
    fn new(network: String, version: Version, plugin: Object<'a>) -> Result<Self, Error> {
        let ipam = plugin.get("ipam").object()?;
        let ipam = ipam.ok_or_else(|| invalid("IPAM config missing 'ipam' key"))?;
        Self::with_ipam(network, version, plugin, ipam)
    }

    fn with_ipam(
        network: String,
        version: Version,
        plugin: Object<'a>,
        ipam: Object<'a>,
    ) -> Result<Self, Error> {
        let data_dir = path(&ipam.get("dataDir"))?.unwrap_or_else(|| DEFAULT_DATA_DIR.into());
        let location = Location { data_dir, network };
        Ok(Self {
            version,
            omits_version: false,
            is_started_as_host_local: false,
            location,
            plugin,
            ipam,
        })
    }

    pub fn settings(&self) -> Result<Settings, Error> {
        Settings::read(&self.ipam)
    }

    pub fn lock_timeout(&self) -> Result<Duration, Error> {
        settings::lock_timeout(&self.ipam)
    }

    pub fn pod_cidr_file(&self) -> Result<Option<PathBuf>, Error> {
        path(&self.ipam.get("podCIDRFile"))
    }

    /// host-local ignores Whereabouts' keys, so they count only under another name.
    fn may_be_cluster_wide(&self) -> bool {
        let is_own = |name: Cow<'_, str>| name != HOST_LOCAL && !self.is_started_as_host_local;
        ClusterWide::may_be(&self.ipam)
            && (self.ipam.get("type").string()).is_ok_and(|name| name.is_some_and(is_own))
    }

    /// It reads no value, so that a DEL cannot fail on one.
    pub fn may_have_claims(&self) -> bool {
        self.ipam.has("perNode") || self.may_be_cluster_wide()
    }

    pub fn cluster_wide(&self) -> Result<Option<ClusterWide>, Error> {
        match self.may_be_cluster_wide() {
            true => ClusterWide::read(&self.ipam, self.router()?.is_some()),
            false => Ok(None),
        }
    }

    /// Today's pool, which may have no ranges.
    pub fn pool(&self) -> Result<Pool, Error> {
        self.pool_by(pod_cidrs::read).map_err(|fault| fault.error)
    }

    /// `read` gives the CIDRs of a `podCIDRFile`.
    pub fn pool_by(
        &self,
        read: impl Fn(&Path) -> Result<Vec<IpNet>, PoolFault>,
    ) -> Result<Pool, PoolFault> {
        // A fault in the config is named before one in a file that may yet appear.
        let (written, per_node) = self.written()?;
        let file = self.pod_cidr_file()?;
        if file.is_none() && per_node.is_none() {
            return Ok(written);
        }
        let mut spec = written.spec().clone();
        if let Some(file) = file {
            spec.sets.extend(pod_cidrs::by_family(&read(&file)?));
        }
        if let Some(per_node) = per_node {
            per_node.add_shares(&read(&per_node.pod_cidr_file)?, &mut spec)?;
            spec.space = claims::are_served_for(&self.location)
                .then(|| AddressSpace::of_network(&self.location.network));
        }
        Ok(self.checked(spec)?)
    }

    /// The pool of the ranges that need no file. Fails for any fault in the config's own ranges.
    pub fn written_pool(&self) -> Result<Pool, Error> {
        self.written().map(|(pool, _)| pool)
    }

    /// Its own `podCIDRFile`, and that of `perNode`.
    pub fn pod_cidr_files(&self) -> Result<Vec<PathBuf>, Error> {
        let of_per_node = PerNode::read(&self.ipam)?.map(|it| it.pod_cidr_file);
        Ok(self
            .pod_cidr_file()?
            .into_iter()
            .chain(of_per_node)
            .collect())
    }

    fn written(&self) -> Result<(Pool, Option<PerNode>), Error> {
        if let Some(ClusterWide { spec, .. }) = self.cluster_wide()? {
            return match self.runtime("ipRanges")? {
                of_runtime if of_runtime.is_empty() => Ok((self.checked(spec)?, None)),
                of_runtime => Err(cluster_wide::mixed(of_runtime.path())),
            };
        }
        let mut spec = PoolSpec::default();
        ranges::append_sets(self.runtime("ipRanges")?, &mut spec.sets)?;
        spec.sets
            .extend(ranges::range(&self.ipam)?.map(|flat| vec![flat]));
        ranges::append_sets(self.ipam.get("ranges"), &mut spec.sets)?;
        spec.exclude = ranges::exclusions(self.ipam.get("exclude"))?;
        let per_node = PerNode::read(&self.ipam)?;
        if let Some(per_node) = &per_node {
            // No other range may reach into any node's share.
            let mut whole = spec.clone();
            whole.sets.extend(per_node.sets.clone());
            self.checked(whole)?;
        }
        Ok((self.checked(spec)?, per_node))
    }

    /// `ptp` and a bridge that is the gateway take the subnet's first address if they are given none.
    fn router(&self) -> Result<Option<&'static str>, Error> {
        let is_set = |key| self.plugin.get(key).is_true();
        Ok(match self.plugin.get("type").string()?.as_deref() {
            Some("ptp") => Some("ptp, which routes through a gateway"),
            Some("bridge") if is_set("isGateway") || is_set("isDefaultGateway") => {
                Some("a bridge that is the gateway, which would take the first pod's address")
            }
            _ => None,
        })
    }

    fn require_no_router(&self) -> Result<(), Error> {
        let Some(router) = self.router()? else {
            return Ok(());
        };
        Err(invalid(format!(
            "\"gateway\": \"none\" cannot be used under {router}"
        ))
        .details("remove it, or use macvlan, ipvlan or a bridge without isGateway"))
    }

    fn checked(&self, mut spec: PoolSpec) -> Result<Pool, Error> {
        ranges::inherit_no_gateway(&self.ipam, &mut spec.sets);
        let has_no_gateway = |range: &RangeSpec| range.gateway == Gateway::None;
        if !spec.is_cluster_wide() && spec.sets.iter().flatten().any(has_no_gateway) {
            self.require_no_router()?;
        }
        let key = if spec.is_cluster_wide() {
            "ipam.range or ipam.ipRanges: "
        } else {
            ""
        };
        let pool = Pool::new(spec).map_err(|error| invalid(format!("{key}{error}")))?;
        let ipv4 = pool.sets().iter().filter(|set| set.is_ipv4()).count();
        if !self.version.has_address_list() && ipv4.max(pool.sets().len() - ipv4) > 1 {
            let version = match self.omits_version {
                true => "",
                false => self.version.into(),
            };
            return Err(invalid(format!(
                "CNI version {version} does not support more than 1 address per family"
            )));
        }
        Ok(pool)
    }

    /// Whether a subnet is one of the words that Calico replaces at call time.
    pub fn has_placeholder_ranges(&self) -> Result<bool, Error> {
        for range in ranges::range_objects(&self.ipam)?
            .iter()
            .chain([&self.ipam])
        {
            let subnet = range
                .get("subnet")
                .string()?
                .unwrap_or_default()
                .to_ascii_lowercase();
            if matches!(subnet.as_str(), "usepodcidr" | "usepodcidripv6") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn runtime(&self, capability: &str) -> Result<Value<'a>, Error> {
        self.plugin
            .get("runtimeConfig")
            .without_nulls()
            .member(capability)
    }

    pub fn routes(&self) -> Result<Vec<Route>, Error> {
        match self.cluster_wide()? {
            Some(cluster_wide) => Ok(cluster_wide.routes),
            None => ranges::routes(self.ipam.get("routes")),
        }
    }

    pub fn dns(&self) -> Result<Dns, Error> {
        let Some(path) = path(&self.ipam.get("resolvConf"))? else {
            return Ok(self
                .cluster_wide()?
                .map(|pool| pool.dns)
                .unwrap_or_default());
        };
        let text = text::read_file(&path, text::MAX_NAMED_FILE).map_err(|error| {
            let action = if error.kind() == io::ErrorKind::IsADirectory {
                "read"
            } else {
                "open"
            };
            let msg = format!("{action} {}: {}", path.display(), cni::os_reason(&error));
            Error::new(Code::for_reading(&error), msg)
                .details("ipam.resolvConf must name a readable file")
        })?;
        Ok(resolv_conf::parse(&text))
    }

    /// The addresses asked for in `CNI_ARGS`, `args` and `runtimeConfig`, each once.
    pub fn requests(&self, args: Args<'_>) -> Result<Vec<IpAddr>, Error> {
        let in_args: Option<Vec<_>> = args.ips().map(parse_host).collect();
        let mut requests = in_args.ok_or_else(|| {
            let value = Vec::from_iter(args.ips()).join(",");
            let pair = Error::quote(&format!("IP={value}"));
            let msg =
                format!("ARGS: error parsing value of pair {pair}: invalid IP address {value}");
            Error::new(Code::InvalidEnvironment, msg)
        })?;
        for list in [
            self.plugin.get("args").member("cni")?.member("ips")?,
            self.runtime("ips")?,
        ] {
            for item in list.items()? {
                requests.push(ranges::host(&item.last_only())?);
            }
        }
        let mut seen = BTreeSet::new();
        requests.retain(|&address| seen.insert(address));
        Ok(requests)
    }

    /// The addresses in `prevResult`, if there is one.
    pub fn previous_addresses(&self) -> Result<Option<BTreeSet<IpAddr>>, Error> {
        let Some(result) = self.plugin.get("prevResult").object()? else {
            return Ok(None);
        };
        let ips = result.get("ips").items()?;
        ips.map(|ip| ranges::host(&ip.member("address")?).map(Some))
            .collect()
    }

    /// GC's list of attachments to keep, under either of its names. `null` is an empty list.
    pub fn valid_attachments(&self) -> Result<Option<Vec<AttachmentId>>, Error> {
        let lists =
            ["cni.dev/valid-attachments", "cni.dev/attachments"].map(|key| self.plugin.get(key));
        if !lists.iter().any(Value::is_given) {
            return Ok(None);
        }
        let mut valid = Vec::new();
        for list in lists {
            for item in list.items()? {
                // Skipping an entry that cannot be read would free the lease that it protects.
                let incomplete = invalid(format!("{} has no containerID", item.path()));
                let Some(entry) = item.object()? else {
                    return Err(incomplete);
                };
                valid.push(AttachmentId {
                    container: entry
                        .get("containerID")
                        .string()?
                        .ok_or(incomplete)?
                        .into_owned(),
                    ifname: entry.get("ifname").string()?.map(String::from),
                });
            }
        }
        Ok(Some(valid))
    }
}

/// Fails for a pool that ADD could lease nothing from.
pub fn require_ranges(pool: &Pool) -> Result<(), Error> {
    if pool.sets().is_empty() {
        return Err(invalid("no IP ranges specified").details(
            "give ipam a subnet, ranges or a podCIDRFile, or have the runtime pass ipRanges",
        ));
    }
    Ok(())
}

fn path(value: &Value<'_>) -> Result<Option<PathBuf>, Error> {
    match value.string()? {
        Some(text) if text.contains('\0') => {
            Err(invalid(format!("{} contains a NUL", value.path())))
        }
        text => Ok(text.map(|text| Path::new(&*text).to_owned())),
    }
}
